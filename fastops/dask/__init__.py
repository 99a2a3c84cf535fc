"""The windowed filters, morphology and statistics of `fastops.ndimage` and `fastops.image`, on Dask arrays.

Each function has the arguments and the results of its namesake, and returns Dask arrays in the input's
chunks. It checks its arguments at once, and reads no pixel until the result is computed. What differs:

- `output` may be a dtype but not an array, and there is no `out`.
- An argument other than the input and `mask` that is a Dask array is computed by the call.
- A chunk with masked elements, or of another dtype than declared, raises an error when it is computed.
- `convolve` is that of `ndimage`; that of `image` is `convolve_image`.
- Morphology that repeats until nothing changes needs a single chunk along the axes that it spreads along.

A task runs on one thread, and on the tier that its worker has chosen. See docs/dask.md.

`_halo` works out the halos, `_spans` what they take from which chunk, and `_blocks` makes the tasks.
"""

from fastops.dask._generic import generic_gradient_magnitude, generic_laplace
from fastops.dask._normalization import normalize, standardize, statistics
from fastops.dask._windowed import (
    binary_closing,
    binary_dilation,
    binary_erosion,
    binary_fill_holes,
    binary_hit_or_miss,
    binary_opening,
    binary_propagation,
    black_tophat,
    box_blur,
    convolve,
    convolve1d,
    convolve_image,
    correlate,
    correlate1d,
    gaussian_blur,
    gaussian_filter,
    gaussian_filter1d,
    gaussian_gradient_magnitude,
    gaussian_laplace,
    grey_closing,
    grey_dilation,
    grey_erosion,
    grey_opening,
    laplace,
    maximum_filter,
    maximum_filter1d,
    median_filter,
    minimum_filter,
    minimum_filter1d,
    morphological_gradient,
    morphological_laplace,
    non_maximum_suppression,
    percentile_filter,
    prewitt,
    rank_filter,
    sobel,
    sobel_gradients,
    uniform_filter,
    uniform_filter1d,
    white_tophat,
)

__all__ = [
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_fill_holes",
    "binary_hit_or_miss",
    "binary_opening",
    "binary_propagation",
    "black_tophat",
    "box_blur",
    "convolve",
    "convolve1d",
    "convolve_image",
    "correlate",
    "correlate1d",
    "gaussian_blur",
    "gaussian_filter",
    "gaussian_filter1d",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "generic_gradient_magnitude",
    "generic_laplace",
    "grey_closing",
    "grey_dilation",
    "grey_erosion",
    "grey_opening",
    "laplace",
    "maximum_filter",
    "maximum_filter1d",
    "median_filter",
    "minimum_filter",
    "minimum_filter1d",
    "morphological_gradient",
    "morphological_laplace",
    "non_maximum_suppression",
    "normalize",
    "percentile_filter",
    "prewitt",
    "rank_filter",
    "sobel",
    "sobel_gradients",
    "standardize",
    "statistics",
    "uniform_filter",
    "uniform_filter1d",
    "white_tophat",
]
