"""Operators that change each pixel's colour or tone, for `fastops.skimage`.

spaces              RGB to and from HSV and Lab, on pieces that stay in the first-level cache
tone_curves         a table for each level, and a piecewise linear curve for floats
adaptive_histogram  contrast-limited equalization in up to four dimensions, with scikit-image's roundings

These wait for memory, for tables or for the elementary functions of `tensor`, so the subject has no
micro-kernels. All arrays are contiguous, and a piece's scratch memory is on the stack.

The path of one call: `skimage.color.rgb2lab` hands its matrix to `convert_space`, whose tasks each load
pieces as float64, take them through `lab_from_light`, and store them in the result's type.
"""
