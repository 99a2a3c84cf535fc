"""The statistics of a single region, with the bits that `Regions` gives but in Python's own numbers.

In a loop over small objects, NumPy's calls on tables of one row would take most of the time. A method returns
None where the region is empty or needs more care, and `Regions` then does the work.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from fastops._arrays import Array, in_a_row
from fastops._kernels.measure import drivers
from fastops.ndimage._regions import (
    EXACT_FLOAT32_TERMS,
    MOST_AXES,
    NO_LABELS,
    NOWHERE,
    SHORT_ROW,
    Regions,
    Rule,
    added,
    largest,
    may_have_rounded,
)

_FEW = (
    4096  # pixels, an estimate; so many are quicker to sort, or to read row by row, than to prepare for more
)
_PLAIN = frozenset(np.dtype(kind).char for kind in ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"))
_NO_EXTREMES = np.array([[[np.inf, -np.inf, 0, 0]] * 2])
_NO_EXTREMES.view(np.int64)[..., 2:] = NOWHERE


@cache
def _type_of_sum(char: str) -> Any:
    return type(np.empty(0, char).sum())


class OneRegion:
    __slots__ = ("labels", "rule", "values")

    def __init__(self, values: Array, labels: Array | None, rule: Rule) -> None:
        self.values, self.labels, self.rule = values, labels, rule

    def _tables(self, statistic: int, cells: int, given: Array | None = None) -> Array:
        bands = 1 if self.values.size <= _FEW else drivers.count_bands(statistic, self.values.size, 2, cells)
        tables = np.zeros((bands, 2, cells))
        drivers.accumulate_by_label(statistic, self.values, self.labels, self.rule, tables, given, None)
        return tables

    def _count_and_sum(self) -> Any:
        if self.values.itemsize < 8:
            count, total = added(self._tables(drivers.SUMS, 2)).tolist()[0]
            return (count, total) if count and (self.values.dtype.kind == "f" or abs(total) < 2**53) else None
        tables = self._tables(drivers.SAMPLED_SUMS, 3)
        count, total, sample = added(tables).tolist()[0]
        if len(tables) > 1:
            sample = max(tables[:, 0].tolist(), key=lambda cells: cells[0])[2]
        return (count, total) if count and not may_have_rounded(count, total, sample) else None

    def sum(self) -> Any:
        kind = _type_of_sum(self.values.dtype.char)
        if self.values.itemsize == 8:
            found = self._count_and_sum()
            return found and kind(found[1])
        tables = self._tables(drivers.TOTALS, 1)
        if kind is np.float32:
            return added(tables)[0, 0].astype(kind)
        return kind(sum(map(int, tables[:, 0, 0].tolist())))

    def mean(self) -> Any:
        found = self._count_and_sum()
        return found and np.float64(found[1] / found[0])

    def variance(self) -> Any:
        if (found := self._count_and_sum()) is None:
            return None
        count, total = found
        drift, squares = added(self._tables(drivers.DEVIATIONS, 2, np.array([total / count, 0]))).tolist()[0]
        return (
            np.float64(max(squares - drift * (drift / count), 0) / count) if math.isfinite(squares) else None
        )

    def extremes(self) -> list[Any] | None:
        """Return the minimum, the maximum, and the first flat position of each."""
        if self.values.size > _FEW and drivers.count_bands(drivers.EXTREMES, self.values.size, 2, 4) > 1:
            return None
        tables, kind = _NO_EXTREMES.copy(), self.values.dtype.type
        drivers.accumulate_by_label(drivers.EXTREMES, self.values, self.labels, self.rule, tables, None, None)
        (least, most, _, _), places = tables.tolist()[0][0], tables.view(np.int64).tolist()[0][0][2:]
        return None if places[0] == NOWHERE else [kind(least), kind(most), *places]

    def median(self) -> Any:
        assert self.labels is not None
        if self.rule[0] != drivers.APART:
            return None
        picked = self.values[self.labels == self.rule[1]]
        if not picked.size:
            return None
        if picked.size <= _FEW:
            picked.sort()
            lower, upper, last = (
                picked.item((picked.size - 1) // 2),
                picked.item(picked.size // 2),
                picked[-1],
            )
        else:
            lower, upper = (one.item(0) for one in Regions(picked, None, None).middles()[1:])
            last = upper
        middle = (lower + upper) / 2
        kind = picked.dtype.type if picked.dtype.kind == "f" else np.float64
        return kind(middle) if last == last and math.isfinite(middle) else None


def _rule_for(labels: Array, index: Any) -> Rule | None:
    kind = labels.dtype.kind
    if kind not in "biu" or not (index is None or isinstance(index, int | np.integer)):
        return None
    if kind == "b":  # Pillow's True is 255
        return (drivers.TOGETHER, 1, 255) if index is None or index == 1 else None
    if index is None:
        return drivers.TOGETHER, 1, largest(labels.dtype)
    return (drivers.APART, int(index), 1) if 0 <= index <= largest(labels.dtype) else None


def one_region(values: Any, labels: Any, index: Any, any_order: bool = True) -> OneRegion | None:
    """Return the region if plain arrays of one shape select just one. `any_order` is as in `Regions`."""
    if type(values) is not np.ndarray or values.dtype.char not in _PLAIN:
        return None
    if not (0 < values.ndim <= MOST_AXES and 0 < values.size <= EXACT_FLOAT32_TERMS):
        return None
    if labels is None:
        rule: Rule | None = NO_LABELS
    else:
        rule = (
            _rule_for(labels, index) if type(labels) is np.ndarray and labels.shape == values.shape else None
        )
    if rule is None:
        return None
    if values.shape[-1] < SHORT_ROW and (values.size > _FEW or values.flags.fnc):
        values, labels = in_a_row(values), None if labels is None else in_a_row(labels)
    if any_order and values.flags.fnc and (labels is None or labels.flags.fnc):
        values, labels = values.T, None if labels is None else labels.T
    return OneRegion(values, labels, rule)
