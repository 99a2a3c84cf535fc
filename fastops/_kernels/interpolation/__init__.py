"""Spline interpolation, for `ndimage`, and the resizing of images.

=================  ========================================================================================
`prefilter`        turns samples into B-spline coefficients, along one axis
`zoom_shift`       interpolates on a grid along the source's own axes, one axis after the other
`map_coordinates`  interpolates at points that an affine map or an array gives
`spline_sampler`   what those two share: coordinates beyond the borders, and loading and storing any dtype
`resize`           `image.resize`, by weighted sums down and then across bands of rows
`resize_weights`   its filters, and the window and weights of each output
`resize_gather`    copies the pixels that a nearest or sparse resize needs
`micro/`           the vector loops: `bspline`, `map_coordinates`, its `byte_pixels`, and `resize`
=================  ========================================================================================

An operator's plan is in its `.pxd`, its loops are in its `.pxi`, and `drivers.pxd` declares its `prepare`
and `run`.

`ndimage.zoom` calls `prefilter_axis` for each axis that changes, and then `zoom_shift`. There
`prepare_zoom_shift` cuts the output into tiles and bands, and `run_zoom_shift` hands those to the threads.
Each fills a ring with source rows, and makes an output row with the micro-kernels `blend` and `resample`.
"""
