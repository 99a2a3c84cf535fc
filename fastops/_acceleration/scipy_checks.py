"""The accelerated calls that go to SciPy although fastops takes them, because its answer would differ.

Each check only reads the arguments, so it comes before anything is written.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import unmasked
from fastops._filtering.nan_policy import holds_nan
from fastops._lazy import Lazy
from fastops.ndimage._distances import as_spacings, rounds_distances
from fastops.ndimage._footprints import as_array
from fastops.ndimage._generic import plan_generic_filter, plan_vectorized_filter
from fastops.ndimage._statistics import maximum

Arguments = Mapping[str, Any]

_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_namespace__", "__cuda_array_interface__")


@lru_cache(maxsize=256)
def is_foreign(kind: type) -> bool:
    """Whether this is an array with its own rules, such as a mask, or an iterator that we would use up."""
    if kind is np.ndarray or kind is np.memmap or issubclass(kind, np.generic | Lazy):
        return False
    return issubclass(kind, Iterator) or any(hasattr(kind, protocol) for protocol in _ARRAY_PROTOCOLS)


def _ranks_a_nan(given: Arguments) -> bool:
    """Whether a window may hold a NaN: from the input, from `cval`, or from an infinite height."""
    cval, heights = given.get("cval"), given.get("structure")
    if isinstance(cval, float | np.floating | np.ndarray) and holds_nan(np.asarray(cval)):
        return True
    if heights is not None and not np.isfinite(as_array(heights, float, "structure")).all():
        return True
    return holds_nan(unmasked(given.get("input"), "input"))


def _ranks_a_nan_or_names_a_dtype(given: Arguments) -> bool:
    """Whether a window may hold a NaN or `output` is a dtype, which SciPy's function ignores."""
    return not isinstance(given.get("output"), np.ndarray | None) or _ranks_a_nan(given)


def _orders_a_nan(given: Arguments) -> bool:
    """Whether a region that is asked for holds a NaN. One in the background does not count."""
    values = unmasked(given.get("input"), "input")
    return holds_nan(values) and bool(
        np.isnan(maximum(values, given.get("labels"), given.get("index"))).any()
    )


def _rounds_distances(given: Arguments) -> bool:
    """Whether rounding would choose between equally near points, and so set the distances' last digits."""
    if given.get("sampling") is None:
        return False
    pixels = np.atleast_1d(unmasked(given.get("input"), "input"))
    spacings = as_spacings(given["sampling"], pixels.ndim)
    if min(spacings) <= 0:  # SciPy may then choose a point that is not the nearest
        return False
    return rounds_distances(spacings, pixels.shape) and (pixels.dtype.kind not in "biufc" or not pixels.all())


def _by_refusal(plan: Callable[..., Any]) -> Callable[[Arguments], bool]:
    """Return a check that lets the plan's refusal through, which a direct call would hide."""
    return lambda given: plan(**given) is None


class Check(NamedTuple):
    applies: Callable[[Arguments], bool]
    reason: str


_FUNCTIONS = {
    Check(_ranks_a_nan, "a window may hold a NaN"): (
        "minimum_filter minimum_filter1d maximum_filter maximum_filter1d median_filter rank_filter "
        "percentile_filter grey_erosion grey_dilation grey_opening grey_closing white_tophat black_tophat"
    ),
    Check(_ranks_a_nan_or_names_a_dtype, "a window may hold a NaN, or output is a dtype"): (
        "morphological_gradient morphological_laplace"
    ),
    Check(_orders_a_nan, "a region holds a NaN"): (
        "minimum maximum minimum_position maximum_position extrema median"
    ),
    Check(_rounds_distances, "rounding would choose between equally near points"): "distance_transform_edt",
    Check(_by_refusal(plan_generic_filter), ""): "generic_filter",
    Check(_by_refusal(plan_vectorized_filter), ""): "vectorized_filter",
}
CHECKS = {name: check for check, names in _FUNCTIONS.items() for name in names.split()}
