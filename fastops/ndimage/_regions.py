"""The regions that `labels` and `index` select, and the passes over them.

Each label that is asked for has a slot, a row in a table of results. A last slot takes all other pixels.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops._arrays import FLOAT64, Array, in_a_row, unmasked
from fastops._kernels.measure import drivers
from fastops._refusals import RefusedCall, RefusedType, RefusedValue

Rule = tuple[int, Any, Any]

MOST_AXES = 32  # of np.broadcast
SHORT_ROW = 32  # an estimate; NumPy gathers shorter ones quicker than the driver does
_FEW_LABELS = 24  # an estimate; up to here Python's own arithmetic is quicker than NumPy's calls
_FEW_PIXELS = 4096  # an estimate; a pass over so many takes less time than finding the means
_EPSILON = 2.0**-52  # bounds the relative error that each term adds to a sum of equal values
EXACT_FLOAT32_TERMS = 1 << 29  # float64 has so many times the precision
NOWHERE = np.iinfo(np.int64).max
NO_LABELS: Rule = (drivers.TOGETHER, 0, 0)


def as_real(given: ArrayLike, argument: str) -> Array:
    array = unmasked(given, argument)
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        raise RefusedType(f"{argument} has dtype {array.dtype}; use bool, an integer type or at most float64")
    return array


def _for_kernels(array: Array) -> Array:
    if array.dtype.kind == "b":
        return np.asarray(array.view(np.uint8) != 0)  # Pillow's True is 255
    return array.astype(np.float32) if array.dtype.char == "e" else array


def _as_rows(array: Array, shape: tuple[int, ...]) -> Array:
    """Return the array broadcast to `shape`, with at least one axis, and copied if its rows are short."""
    if array.shape != shape or not shape:
        array = np.broadcast_to(array, shape or (1,))
    return in_a_row(array) if array.shape[-1] < SHORT_ROW else array


def as_labels(index: Any, dtype: np.dtype[Any]) -> tuple[Array, Array]:
    """Return `index` in the labels' type, and where that kept its value."""
    if type(index) is float and dtype.kind == "f":  # rounded, as by NumPy's ==
        with np.errstate(over="ignore"):
            index = dtype.type(index)
    given = listed = unmasked(index, "index")
    if isinstance(index, list | tuple) and given.dtype == np.float64 and (abs(given) >= 2**53).any():
        listed = np.asarray(index, object)  # NumPy rounds a mixture of signed and unsigned 64-bit integers
    if listed.dtype == object and all(isinstance(one, int | np.integer) for one in listed.flat):
        parts = [as_labels(one if -(2**63) <= one < 2**64 else np.nan, dtype) for one in listed.flat]
        wanted, exact = (np.reshape([part[i] for part in parts], given.shape) for i in (0, 1))
        return wanted.astype(dtype), exact.astype(bool)
    given = as_real(given, "index")
    with np.errstate(all="ignore"):
        wanted = given.astype(dtype)
        exact = (wanted == given) & (wanted.astype(given.dtype) == given)
    for whole, real in ((wanted, given), (given, wanted)):
        if whole.dtype.kind in "iu" and real.dtype.kind == "f":  # some processors saturate the cast
            exact &= real < np.float64(largest(whole.dtype) + 1)
    return wanted, np.asarray(exact)


@cache
def largest(dtype: np.dtype[Any]) -> int:
    return 1 if dtype.kind == "b" else int(np.iinfo(dtype).max)


def _positive(dtype: np.dtype[Any]) -> Rule:
    """Return the rule that puts all positive labels in one slot. Their bits are a range, even for floats."""
    if dtype.kind == "f":
        return drivers.TOGETHER, 1, int(np.array(np.inf, dtype.char).view(f"u{dtype.itemsize}"))
    return drivers.TOGETHER, 1, largest(dtype)


def _assign(wanted: Array) -> tuple[Rule, int, Array]:
    """Return the rule that gives pixels their slots, the number of slots, and each wanted label's slot."""
    if wanted.size and wanted.dtype.kind != "f":
        least = wanted.min(keepdims=True)
        span = int(wanted.max()) - int(least[0]) + 1
        if span <= 2 * wanted.size + 8:
            slots = wanted.astype(np.int64) - least.astype(np.int64)
            return (drivers.APART, int(least[0]), span), span + 1, slots
    listed, slots = np.unique(wanted, return_inverse=True)
    count, numbers = listed.size + 1, np.arange(listed.size, dtype=np.uint32)
    if listed.dtype.kind == "f":  # zero has two spellings
        listed, numbers = np.append(listed, -listed[listed == 0]), np.append(numbers, numbers[listed == 0])
    return (drivers.LISTED, listed, numbers), count, slots


def _few_integers(index: Any) -> list[int] | None:
    """Return the index as a list if it is a short sequence of integers."""
    if type(index) is np.ndarray and index.ndim == 1 and index.dtype.kind in "iu":
        return index.tolist() if len(index) <= _FEW_LABELS else None
    is_short = type(index) in (list, tuple, range) and len(index[: _FEW_LABELS + 1]) <= _FEW_LABELS
    return list(index) if is_short and all(type(one) is int for one in index) else None


def _from_keys(keys: Array, dtype: np.dtype[Any]) -> Array:
    """Return the values that have these sorting keys."""
    bits = keys.astype(f"u{dtype.itemsize}")
    sign = bits.dtype.type(1 << (8 * dtype.itemsize - 1))
    if dtype.kind == "f":
        bits = np.where(bits & sign, bits ^ sign, ~bits)
    return (bits ^ sign if dtype.kind == "i" else bits).view(dtype.char)


def added(tables: Array) -> Any:
    if len(tables) == 1:
        return tables[0]
    with np.errstate(all="ignore"):
        return tables.sum(0)


def may_have_rounded(count: Any, total: Any, sample: Any) -> Any:
    """Whether a sum is only rounding away from that of so many equal samples. It takes arrays or floats."""
    product = count * sample
    near = (abs(total - product) <= count * _EPSILON * abs(product)) | (abs(total) == np.inf)
    return near & ((total != product) | (total / (count + (count == 0)) != sample))


class Regions:
    """Reduces an array over its labelled regions. Every method but `pick` returns a row for each slot.

    With `any_order`, positions do not matter, so that transposed arrays can be read along their memory.
    """

    def __init__(
        self, input: ArrayLike, labels: ArrayLike | None, index: Any, any_order: bool = False
    ) -> None:
        values = as_real(input, "input")
        self.dtype = np.dtype(values.dtype.char)
        self.shape, self.labels = values.shape, None
        self.single = labels is None or index is None or bool(np.isscalar(index))
        self.rule = NO_LABELS
        self.count, self.slots = 2, np.zeros((), np.intp)
        if labels is not None:
            given = as_real(labels, "labels")
            if (ndim := max(values.ndim, given.ndim)) > MOST_AXES:
                raise RefusedCall(f"input and labels span {ndim} axes, but the most is {MOST_AXES}")
            try:
                self.shape = (
                    values.shape if values.shape == given.shape else np.broadcast(values, given).shape
                )
            except ValueError:
                raise RefusedValue(
                    f"input has shape {values.shape} and labels {given.shape}, which cannot be broadcast"
                ) from None
            self.labels = _as_rows(_for_kernels(given), self.shape)
            self._select(index, given.dtype, self.labels.dtype)
        self.values = _as_rows(_for_kernels(values), self.shape)
        self.whole = self.dtype.kind in "iu" and self.dtype.itemsize == 8
        if any_order and self.values.flags.fnc and (self.labels is None or self.labels.flags.fnc):
            self.values, self.labels = self.values.T, None if self.labels is None else self.labels.T

    def _select(self, index: Any, given: np.dtype[Any], read: np.dtype[Any]) -> None:
        if index is None:
            self.rule = _positive(read)
            return
        if isinstance(index, int | np.integer) and read.kind in "iu" and 0 <= index <= largest(read):
            self.rule = drivers.APART, int(index), 1  # as below, but quicker in a loop over small objects
            return
        if read.kind in "iu" and (numbers := _few_integers(index)):  # likewise
            least, most = min(numbers), max(numbers)
            if least >= 0 and most <= largest(read) and most - least < 2 * len(numbers) + 8:
                self.rule, self.count = (drivers.APART, least, most - least + 1), most - least + 2
                self.slots = np.array([number - least for number in numbers])
                return
        wanted, exact = as_labels(index, given)
        self.rule, self.count, slots = _assign(wanted[exact].astype(read.char))
        self.slots = np.full(wanted.shape, self.count - 1)
        self.slots[exact] = slots

    def pick(self, rows: Array) -> Any:
        """Return the results in the shape of `index`, with zeros for the labels that the type cannot hold."""
        rows[-1] = 0
        return rows[self.slots]

    def _tables(self, statistic: int, cells: int, dtype: DTypeLike) -> Array:
        """Return zeroed tables with `cells` values for each band of pixels and each slot."""
        bands = drivers.count_bands(statistic, self.values.size, self.count, cells)
        return np.zeros((bands, self.count, cells), dtype)

    def _accumulate(self, statistic: int, tables: Array, given: Any = None, bases: Any = None) -> Array:
        """Add the pixels to `tables` and return them, with the last slot cleared."""
        drivers.accumulate_by_label(statistic, self.values, self.labels, self.rule, tables, given, bases)
        tables[:, -1] = 0
        return tables

    def _by_band(
        self, statistic: int, cells: int, dtype: DTypeLike, given: Any = None, bases: Any = None
    ) -> Array:
        """Return each band's table of a statistic that starts from zeros."""
        return self._accumulate(statistic, self._tables(statistic, cells, dtype), given, bases)

    def _totals(self, statistic: int, cells: int, given: Any = None, bases: Any = None) -> Any:
        """Return a table of float64 sums over all bands."""
        return added(self._by_band(statistic, cells, np.float64, given, bases))

    def _halves(self) -> tuple[Array, Array, Array]:
        """Return each band's counts, and its sums of 64-bit integers as multiples of 2**32 and remainders."""
        counts, low, high = np.moveaxis(self._by_band(drivers.HALVES, 3, np.int64), 2, 0)
        return counts, high + (low >> 32), low & 0xFFFFFFFF

    def sums(self) -> Any:
        """Return the sums in float64."""
        if self.dtype == FLOAT64 and self.values.size < _FEW_PIXELS and self.count <= _FEW_LABELS:
            _, sums, doubtful = self._sampled_sums()
            if not doubtful:
                return sums
        return self.averages()[1] if self.dtype.itemsize == 8 else self._totals(drivers.TOTALS, 1)[:, 0]

    def averages(self) -> tuple[Array, Array, Array]:
        """Return the counts, sums and means, which are 0 for an empty region.

        The mean of equal values is that value, and their sum is rounded once, wherever the pixels lie. Only
        if a sum may have missed that does a second pass look for the regions that are constant.
        """
        with np.errstate(all="ignore"):
            counts, sums, doubtful = self._sampled_sums() if self.dtype == FLOAT64 else self._plain_sums()
            means = sums / np.maximum(counts, 1)
            if doubtful:
                least, most = self.extremes()[:2]
                constant, value = least == most, least.astype(np.float64)
                sums, means = np.where(constant, counts * value, sums), np.where(constant, value, means)
        return counts, sums, means

    def _sampled_sums(self) -> tuple[Array, Array, bool]:
        """Return the counts and sums of float64, and whether a mean is only rounding away from a sample."""
        tables = self._by_band(drivers.SAMPLED_SUMS, 3, np.float64)
        counts, sums, samples = added(tables).T
        if len(tables) > 1:
            samples = tables[tables[..., 0].argmax(0), np.arange(self.count), 2]
        if self.count <= _FEW_LABELS:
            return counts, sums, any(map(may_have_rounded, counts.tolist(), sums.tolist(), samples.tolist()))
        return counts, sums, bool(may_have_rounded(counts, sums, samples).any())

    def _plain_sums(self) -> tuple[Array, Array, bool]:
        """Return the counts and sums of another type, and whether a sum of equal values may have rounded."""
        if self.whole:
            counts, high, low = (part.sum(0, np.float64) for part in self._halves())
            sums = high * 2.0**32 + low
        else:
            counts, sums = self._totals(drivers.SUMS, 2).T
        if self.dtype.kind == "f":
            return counts, sums, self.values.size > EXACT_FLOAT32_TERMS
        return counts, sums, self.dtype.itemsize > 2 and bool(abs(sums).max() >= 2.0**53)

    def wrapped_sums(self) -> Any:
        """Return the sums of integers, modulo 2**64. Exact for a single region."""
        if not self.whole:
            return self._by_band(drivers.TOTALS, 1, np.float64)[..., 0].astype(np.int64).sum(0)
        _, high, low = self._halves()
        return ((high << 32) + low).sum(0)

    def deviations(self) -> tuple[Array, Array | None, Array, Array, Array]:
        """Return counts, bases, means, and sums of deviations and of their squares, in two passes.

        Only 64-bit integers have bases, their minima, which are subtracted first. The squares are corrected
        for the rounding of the means.
        """
        bases = np.ascontiguousarray(self.extremes()[0]) if self.whole else None
        if self.whole:
            counts, sums = self._totals(drivers.SUMS, 2, bases=bases).T
            means = sums / np.maximum(counts, 1)
        else:
            counts, _, means = self.averages()
        with np.errstate(all="ignore"):
            drift, squares = self._totals(drivers.DEVIATIONS, 2, means, bases).T
            corrected = np.maximum(squares - drift * (drift / np.maximum(counts, 1)), 0)
        return counts, bases, means, drift, np.where(np.isinf(squares), squares, corrected)

    def squares(self) -> tuple[Array, Array]:
        """Return the counts and sums of squared deviations."""
        counts, *_, squares = self.deviations()
        return counts, squares

    def moments(self) -> Any:
        """Return the sum of the values, and then that of value times coordinate for each axis."""
        return self._totals(drivers.MOMENTS, 1 + self.values.ndim)

    def extremes(self) -> tuple[Array, Array, Array, Array, Array]:
        """Return the minima, maxima, the first flat position of each, and whether the region has pixels.

        A region without any has zeros.
        """
        tables = self._tables(drivers.EXTREMES, 4, self.dtype if self.whole else np.float64)
        ends = (np.iinfo(self.dtype).max, np.iinfo(self.dtype).min) if self.whole else (np.inf, -np.inf)
        places = tables.view(np.int64)[..., 2:]
        (tables[..., 0], tables[..., 1]), places[...] = ends, NOWHERE
        found = self._accumulate(drivers.EXTREMES, tables)[..., :2]
        best, first = found[0], places[0]
        if len(tables) > 1:
            best = np.stack([found[..., 0].min(0), found[..., 1].max(0)], 1)
            band = np.where((found == best) | (found != found), places, NOWHERE).argmin(0, keepdims=True)
            best, first = (np.take_along_axis(one, band, 0)[0] for one in (found, places))  # -0.0 == 0.0
        present = first[:, 0] != NOWHERE
        present[-1] = False
        best[~present] = first[~present] = 0
        best = best.astype(self.dtype)
        return best[:, 0], best[:, 1], first[:, 0], first[:, 1], present

    def counts(self) -> Any:
        """Return the number of pixels in each region."""
        return added(self._by_band(drivers.COUNTS, 1, np.int64))[:, 0]

    def bins(self, edges: Array) -> Any:
        """Return the counts between at least two `edges`, and then that of the region's other pixels."""
        return added(self._by_band(drivers.BINS, edges.size, np.int64, edges))

    def middles(self) -> tuple[Array, Array, Array]:
        """Return the counts, and the lower and upper middle values, both NaN for a region that holds one."""
        by_band = self._by_band(drivers.COUNTS, 1, np.int64)
        counts = by_band.sum(0)
        starts = counts.cumsum(0) - counts + by_band.cumsum(0) - by_band
        keys = np.empty(counts.sum(), f"u{max(self.values.itemsize, 4)}")
        starts[:, -1] = keys.size
        self._accumulate(drivers.KEYS, starts, keys)
        found = _from_keys(drivers.segment_median(keys, counts[:, 0]), self.values.dtype)
        if self.dtype.kind == "f":
            found[np.isnan(found).any(1)] = np.nan
        return counts[:, 0], found[:, 0], found[:, 1]
