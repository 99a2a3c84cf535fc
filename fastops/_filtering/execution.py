"""Runs a filter: settles overlap, and picks the arithmetic.

With `rounds`, as `image` wants, integer results are rounded and saturated, and sums take the narrowest
arithmetic that keeps the promised accuracy. Without it they round exactly as SciPy's do, unless the precision
is "fast" and both arrays are floats.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from fastops._arrays import Array, overlap, same_memory
from fastops._kernels.filters import drivers
from fastops._kernels.filters.drivers import Line
from fastops.runtime.precision import Precision, active_precision

Pass = tuple[int, Line, int, int]  # axis, line, origin, mode

FLOAT32_ROOM = 1e38
LEVELS_ROOM = 2.0**19  # float32 keeps five bits below the grey level in sums up to this


def detached(source: Array, target: Array) -> Array:
    """Return `source`, copied unless it is either apart from `target` or the very same memory."""
    if overlap(source, target) and not same_memory(source, target):
        return source.copy("K")
    return source


def _too_large(source: Array, room: float) -> bool:
    return source.size > 0 and not (
        -room < float(np.fmin.reduce(source, axis=None)) and float(np.fmax.reduce(source, axis=None)) < room
    )


def _run(
    driver: Callable[[Array, bool, bool], bool | None],
    source: Array,
    target: Array,
    find_gain: Callable[[], float],
    cval: float,
    rounds: bool,
) -> bool:
    """Call driver(source, in_float64, exact). The gain bounds how much any partial sum can exceed the values.

    A float32 sum can overflow where SciPy's float64 one does not, as next to a no-data value of -3.4e38.
    The call is then repeated in float64 or, if that cannot be done because it is in place, foreseen.
    """
    given, wanted = source.dtype, target.dtype
    shared = overlap(source, target)
    if shared:
        source = detached(source, target)
    if not rounds and (active_precision() is Precision.EXACT or not given.kind == wanted.kind == "f"):
        return driver(source, True, True) is not None
    gain = find_gain()
    if wanted.kind == "f":
        in_float32 = given.itemsize <= 4 and wanted.itemsize == 4 and gain * (abs(cval) + 1) < FLOAT32_ROOM
        in_float32 = in_float32 and not (shared and _too_large(source, FLOAT32_ROOM / gain))
    else:
        in_float32 = gain * (abs(cval) + 256**given.itemsize) <= LEVELS_ROOM
    overflowed = driver(source, not in_float32, False)
    if overflowed and in_float32 and not shared:
        driver(source, True, False)
    return overflowed is not None


def _gain(passes: Sequence[Pass]) -> float:
    gain = 2.0  # symmetric weights add two values before they multiply
    for _, line, _, _ in passes:
        gain *= max(line.gain, 1.0) if line.fits_float32 else np.inf
    return gain


def run_passes(source: Array, target: Array, passes: list[Pass], cval: float, rounds: bool = False) -> None:
    """Filter along one axis after another."""
    if not passes:
        np.copyto(target, source, casting="unsafe")
        return

    def driver(source: Array, in_float64: bool, exact: bool) -> bool:
        return drivers.correlate_separable(source, target, passes, cval, in_float64, exact, rounds)

    _run(driver, source, target, lambda: _gain(passes), cval, rounds)


def run_two_terms(
    source: Array, target: Array, first: list[Pass], second: list[Pass], hypot: bool, cval: float
) -> bool:
    """Combine two chains of passes with no array between; False, and nothing done, if they do not suit."""

    def driver(source: Array, in_float64: bool, exact: bool) -> bool | None:
        return drivers.combine_separable(source, target, first + second, hypot, cval, in_float64, exact)

    def gain() -> float:
        return _gain(first) + _gain(second)

    return len(first) == len(second) and _run(driver, source, target, gain, cval, False)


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

    def driver(source: Array, in_float64: bool, exact: bool) -> bool:
        return drivers.correlate_nd(source, target, weights, origins, mode, cval, in_float64, exact, rounds)

    _run(driver, source, target, lambda: max(drivers.weights_gain(weights), 1.0), cval, rounds)
