"""The linear filters: Gaussians, boxes, derivatives, and correlation with any weights.

What a filter is, for Python, the C interface and Dask alike:

windows          where a window lies around its output, how long it may be, and the halo that follows
weights          one-dimensional weights, prepared for float32 and float64; the derivatives' own
gaussian         a Gaussian's radius and weights
arithmetic       the choice between float32, float64 and SciPy's exact sums

The prepared operators, each with its plan in a .pxd of the same name:

separable        a chain of passes, each along one axis
two_terms        the sum or hypotenuse of two short chains, as in a Laplacian
correlate_nd     weights over any number of axes
box_integer      the box filter of uint8 and uint16 images
sobel            both Sobel gradients of an image, and their magnitude
inspection       how those would round, for `fusion`

What they are made of:

stage            a row pipeline, with the copy of its source that working in place may need
separable_steps  what a pipeline of one or two terms does with each strip
correlate1d      one pass along a strip's rows or down its columns
box              the sums of a box, by additions alone
micro/           the arithmetic on contiguous rows, compiled for each tier

A Gaussian filter is a pass for each axis, with weights from `fill_gaussian` and `prepare_weights`.
`prepare_separable` chooses the arithmetic and pairs the passes up into stages, and `run_separable` hands each
stage to core's `run_pipeline`. That calls `one_term` for every four rows, which runs the micro-kernels
`fold_columns` and then `fold_row`.
"""
