"""`generic_filter` and `vectorized_filter`: NumPy's reductions run natively, and the rest in SciPy.

Each has a `plan_` function that checks the arguments and writes nothing. It refuses what we do not cover.
"""

import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, not_lazy, overlap, stand_in, unmasked
from fastops._filtering.borders import CONSTANT
from fastops._filtering.nan_policy import holds_nan
from fastops._filtering.ordering import cast_constant, holds, rank_over_footprint, store
from fastops._kernels.morphology.drivers import WINDOW_MOMENTS, moment_filter
from fastops._refusals import Refusal, RefusedValue, Uncovered
from fastops.ndimage._arguments import Axes, Output, as_axes, as_input, as_integer, as_output, per_axis
from fastops.ndimage._footprints import (
    Neighbourhood,
    Origins,
    Sizes,
    as_ordered,
    expand_footprint,
    irregular,
    warn_if_both,
)
from fastops.ndimage._gaps import extreme_of_present, rank_by_table
from fastops.ndimage._rank import as_cells

_STATISTICS = ("mean", "median", "std", "var", "sum", "min", "max")
_REDUCTIONS = [
    *((getattr(np, name), name, False) for name in _STATISTICS),
    *((getattr(np, f"nan{name}"), name, True) for name in _STATISTICS),
    (np.amin, "min", False),
    (np.amax, "max", False),
]
# SciPy pads for `vectorized_filter` with NumPy, and reads "grid-mirror" there as "mirror".
_PADDING_MODES = {
    **{mode: mode for mode in ("reflect", "mirror", "nearest", "wrap", "constant")},
    **{"grid-mirror": "mirror", "grid-wrap": "wrap", "grid-constant": "constant", "valid": "nearest"},
}


class WindowReduction(NamedTuple):
    """A checked call."""

    statistic: str
    omits: bool
    source: Array
    target: Array
    around: Neighbourhood
    keep: Any = ...  # the part of the target that is the result

    def run(self) -> None:
        """Fill the target, and warn as NumPy does if a window has no number."""
        method = {"min": self._extreme, "max": self._extreme, "median": self._median}
        target = np.asarray(self.target)
        gave_nan = method.get(self.statistic, self._moment)(target)
        if gave_nan and self.omits and (self.keep is ... or holds_nan(target[self.keep])):
            message = f"nan{self.statistic} has met a window of NaN alone, or of opposite infinities"
            warnings.warn(message, RuntimeWarning, stacklevel=3)

    def _moment(self, target: Array) -> bool:
        source = self.source.copy("K") if overlap(self.source, target) else self.source
        windows, cval, cells, _ = self.around
        assert cells is not None
        moment = WINDOW_MOMENTS[self.statistic]
        return moment_filter(source, target, list(windows.values()), cells, cval, moment, self.omits)

    def _cval_fits(self) -> bool:
        """Whether the border can be ranked in the source's type."""
        cval, dtype = self.around.cval, self.source.dtype
        return (cval != cval and dtype.kind == "f") or cast_constant(cval, dtype).item() == cval

    def _median(self, target: Array) -> bool:
        windows, cval, cells, _ = self.around
        assert cells is not None
        count = int(np.count_nonzero(cells))
        if count % 2 and self._cval_fits() and not (self.omits and (cval != cval or holds_nan(self.source))):
            rank_over_footprint(self.source, target, list(windows.values()), cells, cval, count // 2)
            return False
        ranks = (np.arange(count + 1) - 1) // 2
        if not self.omits:
            ranks[:-1] = -1
        return rank_by_table(self.source, target, self.around, ranks, halves=True)

    def _extreme(self, target: Array) -> bool:
        source = self.source if self._cval_fits() else self.source.astype(np.float64)
        around, largest = self.around, self.statistic == "max"
        if around.cells is not None and around.cells.all() and around.cells.size > 1:
            around = around._replace(cells=None)
        result = target if source.dtype == target.dtype else np.empty(source.shape, source.dtype.char)
        is_empty = self.omits and extreme_of_present(source, result, around, largest)
        if not self.omits:
            around.minmax(source, result, largest)
        if result is not target:
            store(result, target)
        return is_empty


def _reduction_of(function: Any) -> tuple[str, bool]:
    for known, statistic, omits in _REDUCTIONS:
        if function is known:
            return statistic, omits
    raise Uncovered(f"function is not NumPy's {', '.join(_STATISTICS)} or a nan form of one")


def _with_used_border(around: Neighbourhood) -> Neighbourhood:
    used = any(mode == CONSTANT and before + after for before, after, mode in around.windows.values())
    return around if used else around._replace(cval=0)


def _check_covered(source: Array, cells: Array) -> None:
    if not source.ndim or not source.size or not cells.any():
        raise Uncovered("the input has no axis or no element, or the footprint has no member")


def plan_generic_filter(
    input: ArrayLike,
    function: Any,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    extra_arguments: Any = (),
    extra_keywords: Any = None,
    axes: Axes = None,
) -> WindowReduction:
    statistic, omits = _reduction_of(function)
    is_usual = type(extra_arguments) is tuple and isinstance(extra_keywords, dict | None)
    if not is_usual or extra_arguments or extra_keywords:
        raise Uncovered("the function has extra arguments")
    source = not_lazy(as_ordered(input))
    chosen = as_axes(axes, source.ndim)
    cells, origins = expand_footprint(as_cells(size, footprint, len(chosen)), chosen, source.ndim, origin)
    _check_covered(source, cells)
    around = _with_used_border(irregular(cells, origins, mode, cval))
    return WindowReduction(statistic, omits, source, as_output(output, source), around)


def _padded_window(
    source: Array, size: Any, footprint: Any, mode: Any, cval: Any, origin: Any, axes: Any
) -> Neighbourhood:
    """Check the window of `vectorized_filter`, whose axes stand for `axes` in the order given."""
    if (size is None) == (footprint is None):
        raise RefusedValue("give either size or footprint")
    if not isinstance(mode, str) or mode not in _PADDING_MODES:
        raise RefusedValue(f"mode is {mode!r}, not one of {', '.join(_PADDING_MODES)}")
    if cval is not None and _PADDING_MODES[mode] != "constant":
        raise RefusedValue(f"cval is given, but mode is {mode!r}")
    chosen = list(as_axes(axes, source.ndim))
    cells = as_cells(size, footprint, len(chosen))
    origins = per_axis(0 if origin is None else origin, len(chosen), "origin")
    if cells.ndim != len(chosen) or not chosen or (mode == "valid" and any(origins)):
        raise RefusedValue("the window must have an axis for each of axes, and no origin in mode 'valid'")
    order = np.argsort(chosen)
    cells, origins = expand_footprint(
        cells.transpose(order), sorted(chosen), source.ndim, [origins[i] for i in order]
    )
    _check_covered(source, cells)
    if isinstance(cval, bool | np.bool_) or np.ndim(cval):
        raise Uncovered("cval is not one number")
    around = irregular(cells, origins, _PADDING_MODES[mode], 0 if cval is None else cval)
    if (source.dtype.kind == "b" and around.cval not in (0, 1)) or not holds(source.dtype, around.cval):
        raise Uncovered(f"cval is not a value of {source.dtype}")
    return _with_used_border(around._replace(cval=cast_constant(around.cval, source.dtype).item()))


def _check_exact_in_float64(source: Array, around: Neighbourhood) -> None:
    """Refuse integers whose sums over a window float64 would round."""
    if source.dtype.kind in "iu" and around.cells is not None:
        peak = 256**source.itemsize
        if peak * around.cells.size > 2**53:
            peak = max(-int(source.min()), int(source.max()), abs(int(around.cval)))
        if peak * around.cells.size > 2**53:
            raise Uncovered("a window's sum may be beyond 2**53")


def plan_vectorized_filter(
    input: ArrayLike,
    function: Any,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    output: Array | None = None,
    mode: str = "reflect",
    cval: float | None = None,
    origin: Origins | None = None,
    axes: Axes = None,
    batch_memory: int = 2**30,
) -> WindowReduction:
    statistic, omits = _reduction_of(function)
    source = as_input(input)
    if source.dtype.kind == "c":
        raise Uncovered("the input is complex")
    around = _padded_window(source, size, footprint, mode, cval, origin, axes)
    if as_integer(batch_memory, "batch_memory") < 1:
        raise RefusedValue(f"batch_memory must be positive, not {batch_memory}")
    if statistic == "sum":
        _check_exact_in_float64(source, around)
    keep: Any = ...
    if mode == "valid":
        windows = zip(source.shape, around.windows.values(), strict=True)
        keep = tuple(slice(before, max(length - after, 0)) for length, (before, after, _) in windows)
    shape = source[keep].shape
    if not all(shape):
        raise RefusedValue(f"the window is larger than the input {source.shape}, and mode is 'valid'")
    dtype = function(np.ones(1, source.dtype.char)).dtype
    if output is not None and not (isinstance(output, np.ndarray) and output.shape == shape):
        raise RefusedValue(f"output must be an array of shape {shape}")
    is_direct = output is not None and keep is ... and output.dtype == dtype
    target = as_output(output if is_direct else None, stand_in(source.shape, dtype))
    return WindowReduction(statistic, omits, source, target, around, keep)


def _scipys(name: str, refusal: Refusal) -> Any:
    """Return SciPy's own function, from the module in which no acceleration replaces it."""
    try:
        return getattr(import_module("scipy.ndimage._filters"), name)
    except (ImportError, AttributeError):
        if isinstance(refusal, Uncovered):
            refusal.add_note(f"The call needs SciPy's {name}, which cannot be imported.")
        raise refusal from None


def generic_filter(
    input: ArrayLike,
    function: Callable[..., Any],
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Origins = 0,
    extra_arguments: tuple[Any, ...] = (),
    extra_keywords: dict[str, Any] | None = None,
    *,
    axes: Axes = None,
) -> Any:
    """Return `function` of each window's values, which it gets as a line of float64.

    NumPy's `mean`, `median`, `std`, `var`, `sum`, `min` and `max`, and their `nan` forms, are not called but
    computed natively, with the same bits. Any other function, or extra arguments, go to SciPy's filter.

    Examples
    --------
    >>> generic_filter([1.0, np.nan, 5.0, 7.0], np.nanmean, 3)
    array([1.        , 3.        , 6.        , 6.33333333])
    """
    given = size, footprint, output, mode, cval, origin, extra_arguments, extra_keywords
    try:
        reduction = plan_generic_filter(input, function, *given, axes)
    except Uncovered as refusal:
        theirs = _scipys("generic_filter", refusal)
    else:
        warn_if_both(size, footprint, 1)
        reduction.run()
        return reduction.target
    return theirs(unmasked(input, "input"), function, *given, **({} if axes is None else {"axes": axes}))


def vectorized_filter(
    input: ArrayLike,
    function: Callable[..., Any],
    *,
    size: Sizes = None,
    footprint: ArrayLike | None = None,
    output: Array | None = None,
    mode: str = "reflect",
    cval: float | None = None,
    origin: Origins | None = None,
    axes: Axes = None,
    batch_memory: int = 2**30,
) -> Any:
    """Return `function(windows, axis=...)`, in the dtype that the function gives.

    The reductions that `generic_filter` lists are computed natively, in float64 and with no copy of the
    windows. Any other call goes to SciPy's filter. Mode "valid" leaves out the windows that cross an edge.

    Examples
    --------
    >>> vectorized_filter([1, 2, 6, 7], np.median, size=2, mode="valid")
    array([1.5, 4. , 6.5])
    """
    given: dict[str, Any] = {"size": size, "footprint": footprint, "output": output, "mode": mode}
    given |= {"cval": cval, "origin": origin, "axes": axes, "batch_memory": batch_memory}
    for argument, value in (("input", input), ("footprint", footprint), ("output", output)):
        if isinstance(value, np.ndarray | list | tuple):
            unmasked(value, argument)
    try:
        reduction = plan_vectorized_filter(input, function, **given)
    except Refusal as refusal:
        theirs = _scipys("vectorized_filter", refusal)
    else:
        reduction.run()
        result = reduction.target[reduction.keep]
        if output is None:
            return np.ascontiguousarray(result)
        if reduction.target is not output:
            output[...] = result
        return output
    return theirs(input, function, **given)
