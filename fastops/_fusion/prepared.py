"""Elementwise functions with several results, prepared for arrays of given strides, for `fastops.onnx`.

A call costs about a microsecond, so one fits in a loop over time steps. A new layout takes a millisecond.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from fastops._arrays import Array, stand_in
from fastops._fusion.graph import PROMOTES_BY_TYPE, Dtype, flatten, leaf
from fastops._fusion.planning import Schedule, plan
from fastops._fusion.pointwise import ufunc_node, where_node
from fastops._fusion.views import Shape
from fastops.runtime.threads import get_num_threads
from fastops.runtime.tiers import active_tier

Function = Callable[..., Sequence[Any]]
Layout = tuple[Shape, Shape, Dtype]


class _Recorded(NDArrayOperatorsMixin):
    """Stands for an array in operators, ufuncs and `np.where`."""

    def __init__(self, node: Any) -> None:
        self.node = node

    def __array_ufunc__(self, ufunc: np.ufunc, _: str, *operands: Any) -> "_Recorded":
        return _Recorded(ufunc_node(ufunc, [getattr(one, "node", one) for one in operands]))

    def __array_function__(self, function: Any, _: Any, operands: Sequence[Any], __: Any) -> "_Recorded":
        assert function is np.where
        return _Recorded(where_node(*(getattr(one, "node", one) for one in operands)))


@lru_cache(maxsize=256)
def _schedule(
    function: Function,
    option: Hashable,
    inputs: tuple[Layout, ...],
    outputs: tuple[Shape, ...],
    *setting: Any,
) -> tuple[Schedule, list[int], list[Array]] | None:
    """Return the schedule, its sources as numbers of the constants and then the inputs, and the constants."""
    if not PROMOTES_BY_TYPE:
        return None
    leaves = [leaf(stand_in(shape, dtype)) for shape, _, dtype in inputs]
    for node, (_, strides, _) in zip(leaves, inputs, strict=True):
        node.strides = strides
    graph = flatten([one.node for one in function(option, *map(_Recorded, leaves))])
    if not isinstance(schedule := plan(graph, outputs, None, setting[1]), Schedule):
        return None
    sources = [graph.nodes[number] for number in schedule.sources]
    constants: list[Any] = [node for node in sources if node not in leaves]
    return schedule, list(map([*constants, *leaves].index, sources)), [node.array for node in constants]


def _unprepared(function: Function, option: Hashable, *arrays: Array, results: int) -> None:
    """Do by NumPy what `prepare` does."""
    for out, value in zip(arrays[-results:], function(option, *arrays[:-results]), strict=True):
        out[...] = value


def prepare(
    function: Function, option: Hashable, inputs: Sequence[Array], outs: Sequence[Array]
) -> Callable[..., object]:
    """Return a function of (*inputs, *outs) that stores `function(option, *inputs)` in the outs.

    It checks nothing: its arrays must be aligned, not empty, and have these shapes, strides and dtypes.
    Each result must have its out's dtype and shape, which is the same for all. No out may overlap an input.
    """
    layouts = tuple((one.shape, one.strides, one.dtype) for one in inputs)
    strides = tuple(one.strides for one in outs)
    if (found := _schedule(function, option, layouts, strides, active_tier(), get_num_threads())) is None:
        return partial(_unprepared, function, option, results=len(outs))
    schedule, sources, constants = found
    first = len(constants) + len(inputs)
    pick, run = itemgetter(*sources, *range(first, first + len(outs))), schedule.stage.run
    return lambda *arrays: run(list(pick((*constants, *arrays))), schedule.threads)
