"""Runs a linear filter: settles overlap, calls its driver, and calls it again if float32 would not do.

With `rounds`, as `image` wants, integer results are rounded and saturated, and sums take the narrowest
arithmetic that keeps the promised accuracy. Without it they round exactly as SciPy's do, unless the precision
is "fast" and both arrays are floats. The driver's plan makes that choice.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fastops._arrays import Array, in_c_order, is_fortran, overlap, same_memory
from fastops._kernels.filters import drivers
from fastops._kernels.filters.drivers import Weights1D
from fastops._lazy import fusable
from fastops.runtime.precision import Precision, active_precision

AxisPass = tuple[int, Weights1D, int, int]  # axis, weights, origin, mode

_Filter = TypeVar("_Filter")
_FAST = Precision.FAST


def detached(source: Array, target: Array) -> Array:
    """Return `source`, copied unless it is either apart from `target` or the very same memory."""
    if overlap(source, target) and not same_memory(source, target):
        return source.copy("K")
    return source


def ordered_as(source: Array, target: Array) -> Array:
    """Return `source`, in C's order if the target is so and it is in Fortran's.

    The rows follow the target's memory, and each of their pixels would come from another cache line.
    """
    return in_c_order(source) if is_fortran(source) and target.flags.c_contiguous else source


def _run(
    driver: Callable[[Array, Array, _Filter, float, bool, bool, bool, bool], bool | None],
    source: Array,
    target: Array,
    filter: _Filter,
    cval: float,
    rounds: bool,
) -> bool:
    """Apply the filter, and return whether the driver took it.

    A driver returns None if it does not, and True if a float32 sum has overflowed or might have.
    """
    source = ordered_as(source, target)
    shared = overlap(source, target)
    if shared:
        source = detached(source, target)
    fast = active_precision() is _FAST
    needs_float64 = driver(source, target, filter, cval, rounds, fast, shared, False)
    if needs_float64:
        needs_float64 = driver(source, target, filter, cval, rounds, fast, shared, True)
    return needs_float64 is not None


@fusable
def run_passes(
    source: Array, target: Array, passes: list[AxisPass], cval: float, rounds: bool = False
) -> None:
    """Filter along one axis after another."""
    if passes:
        _run(drivers.correlate_separable, source, target, passes, cval, rounds)
    else:
        np.copyto(target, source, casting="unsafe")


@fusable
def run_two_terms(
    source: Array, target: Array, first: list[AxisPass], second: list[AxisPass], hypot: bool, cval: float
) -> bool:
    """Combine two chains of passes with no array between; False, and nothing done, if they do not suit."""
    terms = first + second, hypot
    return len(first) == len(second) and _run(drivers.combine_two_terms, source, target, terms, cval, False)


@fusable
def run_dense(
    source: Array,
    target: Array,
    weights: NDArray[np.float64],
    origins: Sequence[int],
    mode: int,
    cval: float,
    rounds: bool = False,
) -> None:
    """Correlate with weights that have an axis for each of the source's."""
    _run(drivers.correlate_nd, source, target, (weights, origins, mode), cval, rounds)
