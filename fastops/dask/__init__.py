"""The filters, morphology, interpolation and measurements of `ndimage` and `image`, on Dask arrays.

Each function has the arguments and the results of its namesake, and returns Dask arrays in the input's
chunks. It checks its arguments at once, and reads no pixel until the result is computed. What differs:

- `output` may be a dtype but not an array, and there is no `out`.
- An argument other than the input and `mask` that is a Dask array is computed by the call.
- A chunk with masked elements, or of another dtype than declared, raises an error when it is computed.
- `convolve` is that of `ndimage`; that of `image` is `convolve_image`.
- `iterations` below 1 need a single chunk along the axes that they spread along.
- Positions and centres of mass are arrays, and lists and tables are `Delayed`.

A task runs on one thread, and on the tier that its worker has chosen. See docs/dask.md.

`_halo` works out the halos, `_spans` what they take from which chunk, and `_blocks` makes the tasks.
`_components` joins objects across chunks, and `_tables` merges what is measured of each label.
`_graphs` makes arrays of tasks under both of Dask's backends. Interpolation goes from `_geometry` through
`_footprints` to `_warps`, and a fused function from `_fused` through `_filter_terms` to `_stages`.
"""

from fastops.dask._distances import distance_transform_edt
from fastops.dask._generic import generic_gradient_magnitude, generic_laplace
from fastops.dask._geometry import affine_transform, rotate, shift, zoom
from fastops.dask._normalization import normalize, standardize, statistics
from fastops.dask._objects import binary_fill_holes, binary_propagation, label, remove_small_objects
from fastops.dask._regionprops import find_objects, regionprops_table
from fastops.dask._statistics import (
    center_of_mass,
    extrema,
    histogram,
    maximum,
    maximum_position,
    mean,
    minimum,
    minimum_position,
    standard_deviation,
    sum,
    sum_labels,
    variance,
)
from fastops.dask._windowed import (
    binary_closing,
    binary_dilation,
    binary_erosion,
    binary_hit_or_miss,
    binary_opening,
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
    "affine_transform",
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_fill_holes",
    "binary_hit_or_miss",
    "binary_opening",
    "binary_propagation",
    "black_tophat",
    "box_blur",
    "center_of_mass",
    "convolve",
    "convolve1d",
    "convolve_image",
    "correlate",
    "correlate1d",
    "distance_transform_edt",
    "extrema",
    "find_objects",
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
    "histogram",
    "label",
    "laplace",
    "maximum",
    "maximum_filter",
    "maximum_filter1d",
    "maximum_position",
    "mean",
    "median_filter",
    "minimum",
    "minimum_filter",
    "minimum_filter1d",
    "minimum_position",
    "morphological_gradient",
    "morphological_laplace",
    "non_maximum_suppression",
    "normalize",
    "percentile_filter",
    "prewitt",
    "rank_filter",
    "regionprops_table",
    "remove_small_objects",
    "rotate",
    "shift",
    "sobel",
    "sobel_gradients",
    "standard_deviation",
    "standardize",
    "statistics",
    "sum",
    "sum_labels",
    "uniform_filter",
    "uniform_filter1d",
    "variance",
    "white_tophat",
    "zoom",
]
