"""Filters that leave NaN out of their windows.

A window without a NaN gives the very bits of the plain filter. So an input that has none takes the plain
filter, and a result does not depend on how the input was cut into chunks.
"""

import math
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array, not_lazy, overlap
from fastops._filtering.borders import CONSTANT, NEAREST
from fastops._filtering.execution import AxisPass, run_passes
from fastops._filtering.nan_policy import holds_nan
from fastops._filtering.ordering import cast_constant
from fastops._kernels.morphology.drivers import gapped_rank_filter
from fastops._refusals import RefusedValue
from fastops.ndimage._complex import apply_passes
from fastops.ndimage._footprints import Neighbourhood

_LEAST_FLOAT32_WEIGHT = 1e-20  # below this, its products with ordinary values near the end of the range


def _has_gaps(source: Array, target: Array, nan_border: bool) -> bool:
    """Whether a window may hold a NaN. Refuses an output that could not show an empty one."""
    if target.dtype.kind not in "fc" and (nan_border or source.dtype.kind in "fc"):
        raise RefusedValue(
            f"output has dtype {target.dtype}, but nan_policy='omit' gives NaN for an empty window: "
            "ask for float32 or float64"
        )
    return nan_border or holds_nan(source)


def _filled(source: Array, missing: Array, value: float, dtype: Any) -> Array:
    filled = source.astype(dtype)
    np.copyto(filled, value, where=missing)
    return filled


def _least_weight(passes: list[AxisPass]) -> float:
    """Return the weight in a corner of the window, which is the least of a box or a Gaussian."""
    least = 1.0
    for _, weights, _, _ in passes:
        if not weights.is_box:
            impulse = np.ones(1)
            run_passes(impulse, impulse, [(0, weights, weights.size // 2, CONSTANT)], 0.0)
            least *= impulse[0]
    return least


def _sum_of_weights(passes: list[AxisPass], ndim: int, dtype: np.dtype[Any]) -> Any:
    """Return what the passes make of a window of ones, which is 1 only to rounding."""
    one = np.ones((1,) * ndim, dtype)
    run_passes(one, one, [(axis, weights, origin, NEAREST) for axis, weights, origin, _ in passes], 0.0)
    return one.flat[0]


def smooth_over_gaps(source: Array, target: Array, passes: list[AxisPass], cval: Any) -> Array:
    """Smooth with weights that are renormalized over the values present, and return `target`."""
    source, result = not_lazy(source), np.asarray(target)
    is_nan = np.ndim(cval) == 0 and bool(cval != cval)
    nan_border = is_nan and any(mode == CONSTANT for *_, mode in passes)
    gapped = _has_gaps(source, result, nan_border)
    if result.dtype.char in "fF" and _least_weight(passes) < _LEAST_FLOAT32_WEIGHT:
        wide = np.empty(result.shape, np.promote_types(result.dtype, np.float64))
        result[...] = smooth_over_gaps(source, wide, passes, cval)
    elif not gapped or not passes:
        apply_passes(source, result, passes, cval)
    else:
        missing, weights = np.isnan(source), np.empty(source.shape, result.real.dtype.char)
        filled = _filled(source, missing, 0, source.dtype.char)
        apply_passes(filled, result, passes, 0.0 if is_nan else cval)
        del filled
        run_passes(np.logical_not(missing, out=missing), weights, passes, float(not is_nan))
        weights /= _sum_of_weights(passes, source.ndim, weights.dtype)
        if not is_nan and any(mode == CONSTANT for *_, mode in passes):
            # Each pass pads with an exact 1, so a whole window at the border adds up a little differently.
            weights[weights > 1 - 4 * len(passes) * np.finfo(weights.dtype).eps] = 1
        with np.errstate(all="ignore"):  # an empty window is 0 / 0
            for part in (result.real, result.imag) if result.dtype.kind == "c" else (result,):
                np.divide(part, weights, out=part)
    return target


def _nan_border(around: Neighbourhood) -> bool:
    windows = around.windows.values()
    return around.cval != around.cval and any(mode == CONSTANT and a + b for a, b, mode in windows)


def has_gaps(source: Array, target: Array, around: Neighbourhood) -> bool:
    """Whether a neighbourhood may hold a NaN."""
    return _has_gaps(not_lazy(source), target, _nan_border(around))


def extreme_of_present(source: Array, target: Array, around: Neighbourhood, largest: bool) -> bool:
    """Write each window's minimum or maximum among the values present. Return whether one is empty."""
    source, target, nan_border = not_lazy(source), np.asarray(target), _nan_border(around)
    if not _has_gaps(source, target, nan_border):
        around.minmax(source, target, largest)
        return False
    missing, loser = np.asarray(np.isnan(source)), -math.inf if largest else math.inf
    filled = _filled(source, missing, loser, source.dtype.char if source.dtype.kind == "f" else np.float64)
    around._replace(cval=loser if nan_border else around.cval).minmax(filled, target, largest)
    if not target.size or (target.min() if largest else target.max()) != loser:
        return False
    empty = around._replace(cval=int(nan_border)).minmax(missing, missing, False)
    np.copyto(target, np.nan, where=empty)
    return bool(empty.any())


def rank_by_table(source: Array, target: Array, around: Neighbourhood, ranks: Array, halves: bool) -> bool:
    """Write each footprint's value of rank `ranks[m]` among its m numbers. Return whether one is NaN.

    A negative rank gives NaN. With `halves`, an even m gives the mean of that value and the next.
    """
    assert around.cells is not None
    source, target, cval = not_lazy(source), np.asarray(target), float(around.cval)
    is_exact = cval != cval or cast_constant(cval, FLOAT32).item() == cval
    in_float32 = is_exact and np.can_cast(source.dtype, FLOAT32)
    source = source.copy("K") if overlap(source, target) else source
    windows, table = list(around.windows.values()), ranks.astype(np.int32)
    return gapped_rank_filter(source, target, windows, around.cells, cval, table, halves, in_float32)


def ranks_among(wanted: Any, count: int) -> Array:
    """Return the rank that a percentile, or an integer rank, stands for among 0 to `count` values."""
    present = np.arange(count + 1)
    if isinstance(wanted, int):
        ranks: Any = np.maximum(present + wanted, 0) if wanted < 0 else wanted
    else:
        ranks = (present.astype(np.result_type(wanted)) * wanted / 100).astype(np.intp)
    return np.asarray(np.minimum(ranks, present - 1))
