"""Reduces any axes of a contiguous array, in one pass for each run of neighbouring axes."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial, reduce
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fastops._arrays import FLOAT32, Array, output_for
from fastops._kernels.nn import drivers
from fastops.onnx._graph import Shape
from fastops.onnx._operators.registry import around, stored_order
from fastops.runtime.timing import Call

Pass = tuple[int, int, int]  # the numbers of values before the reduced run, in it, and after it

# Estimates.
_LEAST_AVERAGED = 128  # values in a row from which `global_average` is the quicker
_SHORT = 16  # values in a row, with fewer of which NumPy spends its time on starting rows
_WIDE = 1024  # values in a row that hide that time


class Fold(NamedTuple):
    """What the first pass over float32 does, and each later one. They are keys of `drivers.FOLDS`."""

    first: str
    later: str
    averages: bool = False
    root: bool = False


@lru_cache(maxsize=1024)
def passes_over(shape: Shape, axes: tuple[int, ...], channels_last: bool = False) -> tuple[Pass, ...]:
    """Return at least one pass. The longest run goes first, as it leaves the least for the others."""
    long = [axis for axis in stored_order(len(shape), channels_last) if shape[axis] != 1]
    runs = [
        (reduced, math.prod(shape[axis] for axis in run)) for reduced, run in groupby(long, axes.__contains__)
    ]
    lengths, passes = [length for _, length in runs], []
    for i in sorted((i for i, run in enumerate(runs) if run[0]), key=lengths.__getitem__, reverse=True):
        passes.append(around(tuple(lengths), i))
        lengths[i] = 1
    return tuple(passes) or ((1, 1, math.prod(shape)),)


def _run_passes(x: Array, passes: Sequence[Pass], out: Array, fold: Fold) -> None:
    for i, (outer, length, inner) in enumerate(passes, 1):
        made = out if i == len(passes) else output_for(None, (outer, inner), FLOAT32)
        if fold.averages and (inner if inner > 1 else length) >= _LEAST_AVERAGED:
            drivers.global_average(x, made, (outer, inner, length), inner > 1)
        else:
            code, scale = (
                drivers.FOLDS[fold.first if i == 1 else fold.later],
                1 / length if fold.averages else 1,
            )
            drivers.reduce_axis(x, made, (outer, length, inner), code, scale, fold.root)
        x = made


def bind_fold(x: Array, passes: Sequence[Pass], out: Array, fold: Fold) -> Call:
    """Return a call that reduces float32 that is not empty."""
    return partial(_run_passes, x, passes, out, fold)


def folded(function: np.ufunc, x: Array, passes: Sequence[Pass], start: float) -> Array:
    """Return the reduction of any dtype by NumPy, which is given long rows. `start` is that of no values."""
    along_middle = partial(function.reduce, axis=1, dtype=x.dtype, initial=start)
    for outer, length, inner in passes:
        x = x.reshape(outer, length, inner)
        if 0 < length < _SHORT and inner < _SHORT:
            x = reduce(function, x.swapaxes(0, 1))
            continue
        if 1 < inner < _SHORT and length >= 2 * (rows := _WIDE // inner):
            wide = x[:, : length - length % rows].reshape(outer, length // rows, rows * inner)
            x = np.concatenate(
                [along_middle(wide).reshape(outer, rows, inner), x[:, length - length % rows :]], 1
            )
        x = along_middle(x)
    return x
