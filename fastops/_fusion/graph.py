"""The recorded graph: its nodes, their layouts in memory, and its structure."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from fastops._arrays import Array, overlap
from fastops._fusion.views import Shape, View, apply, strides_through
from fastops._kernels.tensor.drivers import BINARY_MATH, UNARY_MATH

Dtype = np.dtype[Any]
Kind = Literal["array", "view", "cast", "ufunc", "where", "stack", "filter"]

FUSED_DTYPES = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))
# Before NumPy 2, a result's dtype depends on the values of scalars, which a schedule must not.
PROMOTES_BY_TYPE = np.lib.NumpyVersion(np.__version__) >= "2.0.0"
_COSTLY_LOOPS = "exp2 expm1 log2 log10 log1p sinh cosh arcsinh arccosh arctanh floor_divide remainder fmod"
COSTLY_UFUNCS = frozenset([*_COSTLY_LOOPS.split(), *UNARY_MATH, *BINARY_MATH])
_COSTLY_DEPTH = 12  # so many cheap operations take about as long as storing an array and reading it back


class Node:
    """An array's value. It is pending until `array` is set, and from then on it has no inputs.

    `strides` are those that NumPy would have given it. `run(target, *inputs)` computes it without fusion.
    """

    __slots__ = (
        "array", "borrowed", "costly", "depth", "dtype", "held", "inputs", "kind", "parameters", "run",
        "shape", "size", "strides", "was_computed",
    )  # fmt: skip

    def __init__(
        self,
        kind: Kind,
        parameters: Any,
        inputs: Sequence["Node"],
        shape: Shape,
        dtype: Dtype,
        strides: Shape,
        run: Callable[..., object] | None = None,
    ) -> None:
        self.kind, self.parameters, self.inputs, self.run = kind, parameters, tuple(inputs), run
        self.shape, self.dtype, self.strides = shape, dtype, strides
        self.array: Array | None = None
        self.was_computed = False  # by a stage that did not store it
        self.size = math.prod(shape)
        self.assess()

    def assess(self) -> None:
        """Sum up what a pending node takes to compute, which gets less as its inputs are settled."""
        depth, costly, borrowed = 0, self.kind == "filter", False
        held: frozenset[int] = frozenset()
        for one in self.inputs:
            depth = one.depth + 1 if one.depth >= depth else depth
            costly, borrowed = costly or one.costly, borrowed or one.borrowed
            held = held | one.held if one.held else held
        if self.kind == "ufunc" and self.parameters[0].__name__ in COSTLY_UFUNCS:
            costly = True
        self.depth: int = depth
        self.held: frozenset[int] = held  # the ids of the large temporaries that it keeps alive
        self.costly: bool = costly or depth > _COSTLY_DEPTH  # whether it is dearer to repeat than to store
        self.borrowed: bool = borrowed  # whether it reads memory that could change unnoticed

    def settle(self, array: Array) -> None:
        """Give the node its value, and let go of what it was computed from."""
        self.kind, self.parameters, self.inputs, self.run = "array", None, (), None
        self.array, self.strides = array, array.strides
        self.depth, self.held = 0, frozenset([id(array)])
        self.costly = self.borrowed = self.was_computed = False


def fused_dtype(dtype: Any) -> Dtype | None:
    """Return a `dtype` argument as a dtype; None unless a stage can hold it."""
    try:
        return np.dtype(dtype) if np.dtype(dtype) in FUSED_DTYPES else None
    except (TypeError, ValueError):
        return None


def is_fusable(value: Any) -> bool:
    """Whether a stage can read this as it lies."""
    if type(value) is not np.ndarray or value.dtype not in FUSED_DTYPES or not value.size:
        return False
    return bool(value.flags.aligned) and not any(stride % value.itemsize for stride in value.strides)


def leaf(array: Array) -> Node:
    node = Node("array", None, (), array.shape, array.dtype, array.strides)
    node.array = array
    return node


def view_of(source: Node, view: View) -> Node:
    if source.array is not None:
        node = leaf(apply(view, source.array))
        node.borrowed, node.held = source.borrowed, source.held
        return node
    strides = strides_through(view.axes, source.strides, len(view.shape))
    return Node("view", view, [source], view.shape, source.dtype, strides)


@lru_cache(maxsize=256)
def memory_order(strides: Shape) -> Shape:
    """Return the axes from the outermost to the innermost."""
    return tuple(sorted(range(len(strides)), key=lambda axis: -abs(strides[axis])))


@lru_cache(maxsize=256)
def packed_strides(shape: Shape, itemsize: int, order: Shape | None = None) -> Shape:
    """Return the strides of an array without gaps, whose axes lie in C's order unless one is given."""
    strides = [0] * len(shape)
    for axis in reversed(order or range(len(shape))):
        strides[axis], itemsize = itemsize, itemsize * shape[axis]
    return tuple(strides)


@lru_cache(maxsize=256)
def in_c_order(shape: Shape, strides: Shape) -> bool:
    """Whether no axis along which the array moves lies inside a later one."""
    moving = [abs(stride) for length, stride in zip(shape, strides, strict=True) if length > 1 and stride]
    return moving == sorted(moving, reverse=True)


def empty_in_order(shape: Shape, dtype: Dtype, order: Shape) -> Array:
    return np.ndarray(shape, dtype, strides=packed_strides(shape, dtype.itemsize, order))


def miniature(shape: Shape, strides: Shape) -> Array:
    """Return a tiny array with this order of axes, on which NumPy can show a result's layout."""
    tiny = tuple(min(length, 2) for length in shape)
    own = tuple(length if stride else 1 for length, stride in zip(tiny, strides, strict=True))
    return np.broadcast_to(empty_in_order(own, np.dtype(bool), memory_order(strides)), tiny)


class Graph(NamedTuple):
    """The nodes behind some roots, each after its inputs. Equal computations are listed once."""

    nodes: list[Node]
    inputs: list[tuple[int, ...]]
    roots: tuple[int, ...]
    structure: Hashable  # all that a schedule depends on: no pixel, and no scalar's value


def _after_inputs(node: Node, ordered: dict[Node, None]) -> None:
    if node not in ordered:
        for one in node.inputs:
            _after_inputs(one, ordered)
        ordered[node] = None


def _in_order(roots: Sequence[Node]) -> dict[Node, None]:
    """Return the nodes behind some roots, each after its inputs."""
    ordered: dict[Node, None] = {}
    for root in roots:
        _after_inputs(root, ordered)
    return ordered


def flatten(roots: Sequence[Node]) -> Graph:
    nodes: list[Node] = []
    inputs: list[tuple[int, ...]] = []
    entries: list[Hashable] = []
    numbers: dict[Node, int] = {}
    by_meaning: dict[Hashable, int] = {}
    for node in _in_order(roots):
        if node.array is None:
            node.assess()  # so that `costly`, on which a schedule depends, follows from the structure alone
        sources = tuple([numbers[one] for one in node.inputs])
        entry = node.kind, node.parameters, sources, node.shape, node.dtype, node.strides
        numbers[node] = by_meaning.setdefault(entry if node.array is None else id(node.array), len(nodes))
        if numbers[node] == len(nodes):
            nodes.append(node)
            inputs.append(sources)
            entries.append(entry)
    wanted = tuple(numbers[root] for root in roots)
    return Graph(nodes, inputs, wanted, (tuple(entries), wanted))


def related(roots: Sequence[Node]) -> list[list[Node]]:
    """Return the roots in groups that have no node in common."""
    groups: list[tuple[list[Node], set[Node]]] = []  # each with all the nodes behind it
    for root in roots:
        members, behind = [root], set(_in_order([root]))
        for group in [group for group in groups if group[1] & behind]:
            groups.remove(group)
            members, behind = group[0] + members, group[1] | behind
        groups.append((members, behind))
    return [members for members, _ in groups]


def reads(node: Node, memory: Array, known: dict[Node, bool]) -> bool:
    """Whether the node's value comes from anything in `memory`. `known` keeps the answers so far."""
    if node not in known:
        if node.array is not None:
            known[node] = overlap(node.array, memory)
        else:
            known[node] = any(reads(one, memory, known) for one in node.inputs)
    return known[node]
