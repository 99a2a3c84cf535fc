"""Filters, morphology, interpolation and measurements with the signatures and results of `scipy.ndimage`.

Filters give SciPy's results bit for bit, so integers are truncated and wrap around; for rounded, saturated
images use `fastops.image`. One table in the manual lists every difference.
`__all__` lists what fastops implements. Any other name of `scipy.ndimage` is SciPy's own, if that is
installed, and `accelerate_scipy` puts our functions in the place of SciPy's; see docs/scipy.md.

Every filter shares these arguments:

output : array or dtype, optional
    Where the result goes, or its dtype; by default the input's. It may be, or overlap, the input.
mode : str, or one per filtered axis where the filter is separable
    How the input continues past its edge, here for ``a b c``: "reflect" or "grid-mirror" (``c b a``),
    "mirror" (``b a``), "nearest" (``c c c``), "wrap" or "grid-wrap" (``a b c``), and "constant" or
    "grid-constant" (`cval`).
origin : int, or one per filtered axis
    Shifts the window; a positive value shifts a correlation's window towards lower indices.
axes : sequence of int, optional
    The axes to filter; by default all.

Some functions have a keyword that SciPy's lack; see docs/missing-data.md.

nan_policy : {"propagate", "omit", "raise"}
    Whether a NaN spoils the windows and regions that hold it, is left out of them, or is an error.
periodic : bool, or one per axis
    Whether opposite faces of the array touch, in `label` and binary morphology.
"""

import sys as _sys
from typing import Any as _Any

from fastops.ndimage import _scipy
from fastops.ndimage._binary import (
    binary_closing,
    binary_dilation,
    binary_erosion,
    binary_fill_holes,
    binary_hit_or_miss,
    binary_opening,
    binary_propagation,
    generate_binary_structure,
    iterate_structure,
)
from fastops.ndimage._components import find_objects, label
from fastops.ndimage._correlation import convolve, convolve1d, correlate, correlate1d
from fastops.ndimage._derivatives import (
    gaussian_gradient_magnitude,
    gaussian_laplace,
    generic_gradient_magnitude,
    generic_laplace,
    laplace,
    prewitt,
    sobel,
)
from fastops.ndimage._distances import distance_transform_edt
from fastops.ndimage._generic import generic_filter, vectorized_filter
from fastops.ndimage._geometry import affine_transform, map_coordinates, rotate, shift, zoom
from fastops.ndimage._grey import (
    black_tophat,
    grey_closing,
    grey_dilation,
    grey_erosion,
    grey_opening,
    morphological_gradient,
    morphological_laplace,
    white_tophat,
)
from fastops.ndimage._rank import (
    maximum_filter,
    maximum_filter1d,
    median_filter,
    minimum_filter,
    minimum_filter1d,
    percentile_filter,
    rank_filter,
)
from fastops.ndimage._scipy import accelerate_scipy
from fastops.ndimage._smoothing import gaussian_filter, gaussian_filter1d, uniform_filter, uniform_filter1d
from fastops.ndimage._splines import spline_filter, spline_filter1d
from fastops.ndimage._statistics import (
    center_of_mass,
    extrema,
    histogram,
    maximum,
    maximum_position,
    mean,
    median,
    minimum,
    minimum_position,
    standard_deviation,
    sum,
    sum_labels,
    variance,
)

__all__ = [
    "accelerate_scipy",
    "affine_transform",
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_fill_holes",
    "binary_hit_or_miss",
    "binary_opening",
    "binary_propagation",
    "black_tophat",
    "center_of_mass",
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "distance_transform_edt",
    "extrema",
    "find_objects",
    "gaussian_filter",
    "gaussian_filter1d",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "generate_binary_structure",
    "generic_filter",
    "generic_gradient_magnitude",
    "generic_laplace",
    "grey_closing",
    "grey_dilation",
    "grey_erosion",
    "grey_opening",
    "histogram",
    "iterate_structure",
    "label",
    "laplace",
    "map_coordinates",
    "maximum",
    "maximum_filter",
    "maximum_filter1d",
    "maximum_position",
    "mean",
    "median",
    "median_filter",
    "minimum",
    "minimum_filter",
    "minimum_filter1d",
    "minimum_position",
    "morphological_gradient",
    "morphological_laplace",
    "percentile_filter",
    "prewitt",
    "rank_filter",
    "rotate",
    "shift",
    "sobel",
    "spline_filter",
    "spline_filter1d",
    "standard_deviation",
    "sum",
    "sum_labels",
    "uniform_filter",
    "uniform_filter1d",
    "variance",
    "vectorized_filter",
    "white_tophat",
    "zoom",
]


def __getattr__(name: str) -> _Any:
    return _scipy.scipy_attribute(name, _sys._getframe().f_back)


def __dir__() -> list[str]:
    return sorted({*globals(), *_scipy.scipy_names()})
