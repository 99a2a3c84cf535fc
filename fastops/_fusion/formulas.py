"""Elementwise formulas that are bound to arrays once and run many times, for the nodes of ONNX models.

A schedule suits one shape, and takes over a millisecond to make. So a formula runs over pieces whose numbers
of rows are powers of two, and a new length almost never needs a new schedule.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import Array, stand_in
from fastops._fusion.graph import PROMOTES_BY_TYPE, Dtype, Node, flatten, leaf, packed_strides
from fastops._fusion.planning import Schedule, plan
from fastops._fusion.pointwise import elementwise_node, ufunc_node, where_node
from fastops._fusion.views import Shape
from fastops.runtime.threads import get_num_threads
from fastops.runtime.tiers import active_tier
from fastops.runtime.timing import Call

_SHORTEST_PIECE = 1 << 12  # elements; the last piece overlaps the one before it by less than this


class Term(NamedTuple):
    """A ufunc, `np.where` or a function of `fastops.elementwise`, and its operands.

    An int is the number of an input or, counting on, of an earlier term. A float is itself.
    """

    function: Callable[..., Any]
    operands: tuple[int | float, ...]


def _result(terms: Sequence[Term], inputs: Sequence[Any], apply: Callable[..., Any]) -> Any:
    values = list(inputs)
    for function, operands in terms:
        values.append(apply(function, *(values[one] if isinstance(one, int) else one for one in operands)))
    return values[-1]


def _recorded(function: Callable[..., Any], *operands: Any) -> Node | None:
    if function is np.where:
        return where_node(*operands)
    return (
        ufunc_node(function, operands)
        if isinstance(function, np.ufunc)
        else elementwise_node(function, operands)
    )


@lru_cache(maxsize=512)
def _schedule(
    terms: tuple[Term, ...], layouts: tuple[tuple[Shape, Dtype], ...], _tier: object, threads: int
) -> tuple[Schedule, list[int | Array]] | None:
    """Return the schedule for contiguous inputs, and its sources: the numbers of inputs, and constants."""
    if not PROMOTES_BY_TYPE:
        return None
    inputs = [leaf(stand_in(shape, dtype)) for shape, dtype in layouts]
    for node in inputs:
        node.strides = packed_strides(node.shape, node.dtype.itemsize)
    root = _result(terms, inputs, _recorded)
    graph = flatten([root])
    schedule = plan(graph, [packed_strides(root.shape, root.dtype.itemsize)], None, threads)
    if not isinstance(schedule, Schedule):
        return None
    sources: list[Any] = [graph.nodes[number] for number in schedule.sources]
    return schedule, [inputs.index(node) if node in inputs else node.array for node in sources]


def _pieces(rows: int, width: int) -> Iterator[slice]:
    """Yield ranges that cover the rows; none if they are fewer than the shortest piece has."""
    shortest, start = 1 << (_SHORTEST_PIECE // width).bit_length(), 0
    while start < rows >= shortest:
        length = max(shortest, 1 << (rows - start).bit_length() - 1)
        yield slice(min(start, rows - length), min(start + length, rows))
        start += length


def _term_by_term(terms: Sequence[Term], inputs: Sequence[Array], out: Array) -> None:
    out[...] = _result(terms, inputs, lambda function, *operands: function(*operands))


def bind_formula(terms: tuple[Term, ...], inputs: Sequence[Array], out: Array) -> Call:
    """Return a call that fills the matrix `out` from whatever the inputs, which lie apart from it, then hold.

    All are contiguous. An input has the shape of `out`, or is one row for all, or one value of shape (1,).
    """
    calls, setting = [], (active_tier(), get_num_threads())
    for piece in _pieces(*out.shape):
        parts = [one[piece] if one.ndim == 2 else one for one in inputs]
        if (found := _schedule(terms, tuple((one.shape, one.dtype) for one in parts), *setting)) is None:
            return partial(_term_by_term, terms, inputs, out)
        schedule, sources = found
        arrays = [parts[one] if isinstance(one, int) else one for one in sources]
        calls.append(partial(schedule.stage.run, [*arrays, out[piece]], schedule.threads))
    return (lambda: [call() for call in calls]) if calls else partial(_term_by_term, terms, inputs, out)
