"""Picking features from a detector's response, and matching their descriptors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import (
    Array,
    check_out,
    deliver,
    in_a_row,
    output_for,
    real_number,
    unmasked,
    whole_number,
)
from fastops._kernels.measure import drivers
from fastops.image._batches import as_batch, as_images, narrowed, needs_conversion, widened

_MOST_BYTES = 1 << 21  # in a binary descriptor: its distances are exact in float32
_SHIFT = 600  # of the exponent: it brings any float64 whose square is out of range back into it


@dataclass(frozen=True, eq=False)
class Matches:
    """Pairs of descriptors: `a[index_a[k]]` matches `b[index_b[k]]` at `distance[k]`. `index_a` ascends."""

    index_a: Array
    index_b: Array
    distance: Array

    def __iter__(self) -> Iterator[Array]:
        return iter((self.index_a, self.index_b, self.distance))


def _not_nan(value: Any, argument: str) -> float:
    if math.isnan(number := real_number(value, argument)):
        raise ValueError(f"{argument} must not be NaN")
    return number


def non_maximum_suppression(
    response: ArrayLike, *, threshold: float, radius: int, out: Array | None = None
) -> Array:
    """Keep the values that exceed `threshold` and all others within `radius`, and set the rest to 0.

    The neighbours fill a square of side 2 * radius + 1, as far as it lies inside the image. Equal neighbours
    suppress each other. A NaN becomes 0 and suppresses its neighbours. `out` may be, or overlap, `response`.

    Examples
    --------
    >>> non_maximum_suppression(np.array([[9, 1, 5, 5, 1, 2, 0, 7]], np.uint8), threshold=2, radius=1)
    array([[9, 0, 0, 0, 0, 0, 0, 7]], dtype=uint8)
    """
    given, halo = as_images(response, "response"), whole_number(radius, "radius", 0)
    if needs_conversion(given):
        out = None if out is None else check_out(out, given.shape, given.dtype)
        peaks = non_maximum_suppression(widened(given), threshold=threshold, radius=halo)
        return narrowed(peaks, np.dtype(given.dtype.char), out)
    limit, source = _not_nan(threshold, "threshold"), in_a_row(given)
    target = output_for(out, source.shape, source.dtype, source)
    if source.size:
        for one, peaks in zip(as_batch(source), as_batch(target), strict=True):
            drivers.suppress_non_maxima(one, peaks, limit, halo)
    return deliver(target, out)


def _as_descriptors(given: ArrayLike, argument: str) -> Array:
    array = unmasked(given, argument)
    if array.dtype.char not in "Bfd":
        raise TypeError(
            f"{argument} has dtype {array.dtype}, not float32 or float64 (for L2 distances) "
            "or uint8 (for Hamming distances between packed bits)"
        )
    if array.ndim != 2 or array.shape[1] == 0:
        raise ValueError(
            f"{argument} has shape {array.shape}, not (descriptors, values) with at least one value"
        )
    if array.dtype.char == "B" and array.shape[1] > _MOST_BYTES:
        raise ValueError(f"{argument} has descriptors of {array.shape[1]} bytes; the limit is {_MOST_BYTES}")
    return array


def _as_words(bits: Array) -> Array:
    words = np.zeros((len(bits), -(-bits.shape[1] // 4)), np.int32)
    words.view(np.uint8)[:, : bits.shape[1]] = bits
    return words


def _nearest_floats(a: Array, b: Array) -> tuple[Array, Array]:
    """Return the distance from each row of `a` to the nearest row of `b`, and that row's index.

    Where squares overflow or underflow, a search on scaled copies replaces those results and no others.
    """
    dtype, count = np.result_type(a.dtype.char, b.dtype.char), len(a)
    a, b = (in_a_row(one.astype(dtype, copy=False)) for one in (a, b))
    squares, nearest = drivers.nearest_descriptors(a, b)
    distances, limits = np.sqrt(squares), np.finfo(dtype)
    far, close = nearest < 0, squares < limits.tiny / limits.eps

    def search_again(doubtful: Array, shift: int) -> None:
        scaled, found = drivers.nearest_descriptors(*(np.ldexp(one.astype(float), shift) for one in (a, b)))
        settled = doubtful & (found >= 0)
        distances[settled], nearest[settled] = np.ldexp(np.sqrt(scaled[settled]), -shift), found[settled]

    rows, shift = np.flatnonzero(close[:count]), _SHIFT if dtype.itemsize == 8 else 0
    with np.errstate(all="ignore"):
        if np.isfinite(a[far[:count]]).all(1).any():
            search_again(far, -shift)
        if (a[rows] != b[nearest[rows]]).any():
            search_again(close, shift)
        return distances[:count].astype(dtype), nearest


def match_features(
    a: ArrayLike, b: ArrayLike, *, max_distance: float | None = None, mutual: bool = True
) -> Matches:
    """Pair each row of `a` with the nearest row of `b`; of equally near rows, the first.

    Floats are compared by Euclidean distance, and a row with a NaN or an infinity matches nothing. uint8 rows
    are packed bits, compared by Hamming distance, which is returned as int32.

    Parameters
    ----------
    max_distance : float, optional
        Leave out the pairs that are farther apart.
    mutual : bool
        Keep a pair only if its row of `a` is also the nearest to its row of `b`.

    Examples
    --------
    >>> match_features([[0.0, 0], [5, 5], [9, 9]], [[9.0, 9], [3, 4]])
    Matches(index_a=array([1, 2]), index_b=array([1, 0]), distance=array([2.23606798, 0.        ]))
    """
    first, second = _as_descriptors(a, "a"), _as_descriptors(b, "b")
    if first.shape[1] != second.shape[1]:
        raise ValueError(f"a has descriptors of {first.shape[1]} values, but b of {second.shape[1]}")
    if first.dtype.kind != second.dtype.kind:
        raise TypeError(f"a has dtype {first.dtype} and b {second.dtype}; both must be floats, or both uint8")
    limit = math.inf if max_distance is None else _not_nan(max_distance, "max_distance")
    if limit < 0:
        raise ValueError(f"max_distance is {max_distance}, but it must be 0 or more")
    count = len(first)
    if first.dtype.kind == "f":
        distances, nearest = _nearest_floats(first, second)
    else:
        distances, nearest = drivers.nearest_descriptors(_as_words(first), _as_words(second))
        distances = distances[:count].clip(max=8 * _MOST_BYTES).astype(np.int32)  # infinite if `b` is empty
    kept = np.flatnonzero((nearest[:count] >= 0) & (distances.astype(float) <= limit))
    if mutual:
        kept = kept[nearest[count + nearest[kept]] == kept]
    return Matches(kept, nearest[kept], distances[kept])
