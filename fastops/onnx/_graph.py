"""A model as the passes see it: nodes in running order."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

import numpy as np

from fastops._arrays import Array

MOST_VALUES = 2**31  # in one tensor
MOST_AXES = 16
MOST_PLACES = 2**24  # along an axis, where a plan holds a table of them

_NARROW_BITS = {"int4": 4, "uint4": 4, "int2": 2, "uint2": 2}


def _narrow_dtypes() -> dict[str, np.dtype[Any]]:
    """Return the integers of under 8 bits, as the onnx package holds them: in a byte each."""
    if find_spec("ml_dtypes") is None:  # it comes with onnx, without which no model is read
        return {}
    module = import_module("ml_dtypes")
    return {f"tensor({name})": np.dtype(getattr(module, name)) for name in _NARROW_BITS}


DTYPES: dict[str, np.dtype[Any]] = {
    "tensor(float)": np.dtype("float32"),
    "tensor(float16)": np.dtype("float16"),  # only at the model's ends; it is computed in float32
    "tensor(double)": np.dtype("float64"),
    "tensor(bool)": np.dtype("bool"),
    **{
        f"tensor({name})": np.dtype(name)
        for bits in (8, 16, 32, 64)
        for name in (f"int{bits}", f"uint{bits}")
    },
    **_narrow_dtypes(),
}

OBJECT = np.dtype(object)  # of a sequence, which is a list, and of an optional, which may be None

Shape = tuple[int, ...]


class ModelError(ValueError):
    """The model is damaged, or needs something that fastops lacks."""


def bits_of(dtype: np.dtype[Any]) -> int:
    """Return the bits that a value takes in a file."""
    return _NARROW_BITS.get(dtype.name, 8 * dtype.itemsize)


def checked_shape(lengths: Iterable[int]) -> Shape:
    return _checked_shape(tuple(lengths))


@lru_cache(maxsize=1024)
def _checked_shape(lengths: Shape) -> Shape:
    shape = tuple(map(int, lengths))
    if len(shape) > MOST_AXES:
        raise ValueError(f"a tensor of {len(shape)} axes is beyond the limit of {MOST_AXES}")
    if min(shape, default=0) < 0:
        raise ValueError(f"the shape {shape} has a negative length")
    if math.prod(filter(None, shape)) > MOST_VALUES:
        raise ValueError(f"a tensor of shape {shape} is beyond the limit of {MOST_VALUES:,} values")
    return shape


class Tensor:
    """What is known of a value before the run. Its shape is ONNX's, whatever its layout.

    It is never changed. Every new shape makes and reads hundreds, so it is no frozen dataclass.
    """

    __slots__ = ("dtype", "ndim", "shape", "size", "value")

    def __init__(self, shape: Shape, dtype: np.dtype[Any], value: Array | None = None) -> None:
        self.shape, self.dtype, self.value = shape, dtype, value
        self.ndim, self.size = len(shape), math.prod(shape)

    @classmethod
    def of(cls, value: Array) -> "Tensor":
        return cls(value.shape, value.dtype, value)

    def __bool__(self) -> Literal[True]:
        """Return True, which tells a tensor from an input that is left out."""
        return True

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def known(self) -> Array:
        """The value of an input that its operator `reads`."""
        assert self.value is not None
        return self.value


class Result(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    place: int  # among the operator's outputs


@dataclass(frozen=True)
class Node:
    """A step of the graph.

    An ONNX node with several outputs is read as one of these for each. If one kernel makes them all, the
    first then takes the others as its `siblings`.
    """

    op: str
    inputs: tuple[str, ...]  # "" for one that is left out
    output: str
    dtype: np.dtype[Any]  # of the output
    attributes: Mapping[str, Any] = field(default_factory=dict)  # with the defaults of its version
    name: str = ""
    version: int = 0  # the opset that last changed the operator; 0 if a pass made the node
    place: int = 0  # among the outputs
    places: int = 1
    absorbed: tuple[str, ...] = ()  # the operators that were fused into it
    channels_last: bool = False  # whether its images or volumes are channels-last in memory
    siblings: tuple[Result, ...] = ()

    @property
    def results(self) -> tuple[Result, ...]:
        return Result(self.output, self.dtype, self.place), *self.siblings

    @property
    def wanted(self) -> tuple[int, ...]:
        """The places of the operator's outputs that this node gives."""
        return self.place, *(one.place for one in self.siblings)

    def __str__(self) -> str:
        return f"{self.op} node {self.name or self.output!r}"

    def reading(self, renamed: Mapping[str, str]) -> "Node":
        """Return this node with other names for some of its inputs."""
        if renamed.keys().isdisjoint(self.inputs):
            return self
        return replace(self, inputs=tuple(renamed.get(name, name) for name in self.inputs))

    def absorbing(self, follower: "Node", **changes: Any) -> "Node":
        """Return this node fused with `follower`, whose result it now gives."""
        return replace(self, output=follower.output, absorbed=(*self.absorbed, follower.op), **changes)


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    constants: Mapping[str, Array]
    outputs: Mapping[str, str]  # the value behind each of the model's output names
    tensors: Mapping[str, Tensor] = field(default_factory=dict)  # of all values, once shapes are known
    # The constants on whose values a rewrite relies. One that is computed from shapes must keep its value.
    taken: set[str] = field(default_factory=set)

    def uses(self) -> Counter[str]:
        return Counter([*(name for node in self.nodes for name in node.inputs), *self.outputs.values()])

    def producers(self) -> dict[str, Node]:
        return {node.output: node for node in self.nodes}

    def with_nodes(self, nodes: Iterable[Node], **changes: Any) -> "Graph":
        """Return the graph with these nodes, less the nodes and constants on which no output depends."""
        graph = replace(self, nodes=tuple(nodes), **changes)
        wanted, kept = set(graph.outputs.values()), []
        for node in reversed(graph.nodes):
            if node.output in wanted or any(one.name in wanted for one in node.siblings):
                wanted.update(node.inputs)
                kept.append(node)
        constants = {name: value for name, value in graph.constants.items() if name in wanted}
        return replace(graph, nodes=tuple(reversed(kept)), constants=constants)


@dataclass(frozen=True)
class Subgraph:
    """A branch or a loop's body. Its node has what it captures as further inputs, under the same names."""

    graph: Graph
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    captured: tuple[str, ...]  # the values of the graphs around it that it reads
    shapes: Mapping[str, list[int | str | None] | None]  # as declared for the inputs and outputs


@dataclass(frozen=True)
class NodeArg:
    """An input or output of a model, as ONNX Runtime describes it.

    `type` is such as "tensor(float)". A length in `shape` that is not fixed is a name or None.
    """

    name: str
    type: str
    shape: list[int | str | None]


def new_name(base: str, *taken: Container[str]) -> str:
    while any(base in names for names in taken):
        base += "'"
    return base
