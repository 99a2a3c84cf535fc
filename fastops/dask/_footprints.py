"""Along one axis: the samples that a spline reads for a range of coordinates, in each mode.

As in `_spans`, a block ends where the array does, and the two ends of a wrapped range keep the array's order.
"""

import math

from fastops._filtering.borders import CONSTANT, NEAREST, REFLECT, WRAP
from fastops.ndimage._resampling import Cut, Spline
from fastops.ndimage._splines import CUT_OFF, ENDS_SHARED

Ranges = list[tuple[int, int]]

# By order: over so many samples, the powers of the prefilter's largest pole fall below 1e-14.
PREFILTER_HALO = {2: 19, 3: 25, 4: 32, 5: 39}
_FARTHEST = 2.0**40  # beyond this, folding a coordinate may round it by a part of a sample


def _taps(low: float, high: float, spline: Spline) -> tuple[int, int]:
    """Return the range of the taps and of the samples beside the coordinates, with the prefilter's halo."""
    order, halo = spline.order, PREFILTER_HALO[spline.order] if spline.prefilter else 0
    first, last = (math.floor(at if order % 2 else at + 0.5) - order // 2 for at in (low, high))
    return min(first, math.floor(low)) - halo, max(last + order, math.ceil(high)) + 1 + halo


def _clipped(start: int, stop: int, length: int, order: int) -> Ranges:
    """Return the part inside the axis, with the samples that taps beyond an end are mirrored onto."""
    return [(max(min(start, length - order - 1), 0), min(max(stop, order + 1), length))]


def _wrapped(start: int, stop: int, length: int, period: int, order: int) -> Ranges:
    start, stop = start % period, start % period + stop - start
    if stop <= period:
        return _clipped(start, stop, length, order)
    head, tail = max(stop - period, order + 1), min(start, length - order - 1)
    return [(0, head), (tail, length)] if head < tail else [(0, length)]


def _mirrored(start: int, stop: int, length: int, repeats_ends: bool, order: int) -> Ranges:
    half = length - (not repeats_ends)
    if stop - start >= 2 * half:
        return [(0, length)]
    turns = range(-(-start // half) * half, stop, half)
    places = [index % (2 * half) for index in (start, stop - 1, *turns)]
    folded = [min(place, 2 * half - repeats_ends - place) for place in places]
    return _clipped(min(folded), max(folded) + 1, length, order)


def footprint(low: float, high: float, length: int, spline: Spline) -> Ranges:
    """Return one or two ranges with all that is read for the coordinates from `low` to `high`."""
    last, mode = length - 1, spline.mode
    if length < 2 or not -_FARTHEST < low <= high < _FARTHEST:
        return [(0, length)]
    is_inside = low >= 0 and high <= last
    if mode in (NEAREST, CONSTANT, CUT_OFF) or (is_inside and mode != WRAP):
        low, high = (min(max(at, 0), last) for at in (low, high))
        return _clipped(*_taps(low, high, spline), length, spline.order)
    start, stop = (
        _taps(low, high, spline) if is_inside else _taps(low - 1, high + 1, spline)
    )  # folding rounds
    if mode in (WRAP, ENDS_SHARED):
        return _wrapped(start, stop, length, length - (mode == ENDS_SHARED), spline.order)
    return _mirrored(start, stop, length, mode == REFLECT, spline.order)


def lies_outside(low: float, high: float, length: int, spline: Spline) -> bool:
    """Whether all these coordinates give `cval`, whatever the samples."""
    reach = {CUT_OFF: 0.001, CONSTANT: spline.padding + spline.order / 2 + 1}.get(spline.mode, math.inf)
    return high < -reach or low > length - 1 + reach


def cut_of(ranges: Ranges, length: int) -> Cut:
    """Describe to the drivers the block that joins these ranges."""
    missing = length - sum(stop - start for start, stop in ranges)
    if len(ranges) == 1:
        return Cut(missing, 0, ranges[0][0], ranges[0][0])
    return Cut(missing, (ranges[0][1] + ranges[1][0] - 1) / 2, 0, missing)
