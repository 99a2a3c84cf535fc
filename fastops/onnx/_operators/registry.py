"""The table of operators, and what an entry promises.

An operator's `build(node, *inputs)` gets a `Tensor` for each input, or None for one that is left out. It
checks the shapes, raising a ValueError with the cause, and returns a `Kernel`, or the result if that is known
already. Dtypes, attributes' types and the number of inputs have been checked against ONNX's schema.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

from fastops._arrays import Array
from fastops.onnx._graph import Node, Shape
from fastops.runtime.timing import Call

Bind = Callable[[Any, Sequence[Any], bool], Call]


class Cost(NamedTuple):
    """The arguments of a layout `Operation`, which only the first plan makes."""

    op_type: str
    shape: Shape
    options: Mapping[str, int]


@dataclass(slots=True)  # a frozen one takes four times as long to make, for every new shape
class Kernel:
    """A node for given shapes.

    Attributes
    ----------
    shape
        Of the result.
    bind
        `bind(out, inputs, channels_last)` returns a call that fills `out`, and is repeated on every run with
        new contents in the same arrays. So it prepares views, but reads no value and makes no copy. The
        arrays have ONNX's shapes, and `out` overlaps no input. They are contiguous, except that with
        `channels_last` images and volumes are so with the channels last. None means that the result is the
        first input, reshaped.
    operation
        What a kernel costs, if it makes images or volumes and works in both layouts. Otherwise this is
        None, and `channels_last` is false.
    method
        The algorithm's name, given `channels_last`.
    overwrites
        Given `channels_last`: whether `out` may after all be the very array of the last input, a residual.
    others
        For a `joint` operator, the shapes of all its outputs after the first. `out` is then a list with an
        array for each place in `node.wanted`, and None for the others. Such a kernel has no `operation`.
    """

    shape: Shape
    bind: Bind | None
    operation: Cost | None = None
    method: Callable[[bool], str] = lambda _: ""
    overwrites: Callable[[bool], bool] = lambda _: False
    others: tuple[Shape, ...] = ()

    def shape_at(self, place: int) -> Shape:
        return self.others[place - 1] if place and self.others else self.shape


@dataclass(frozen=True)
class Signature:
    """What stands in for ONNX's schema, for an operator that has none, such as "com.microsoft.FusedConv".

    Attributes
    ----------
    inputs
        The dtypes that each may have, as in "float float? int32|int64?". A "?" marks an optional input.
    outputs
        The dtype of each, as in "float int32".
    attributes
        The default of each. A type, such as `int` or `tuple`, stands for one that has no default, which
        `required` may name. A node with any other attribute is refused.
    """

    inputs: str
    outputs: str = "float"
    attributes: Mapping[str, Any] = field(default_factory=dict)
    required: tuple[str, ...] = ()


class Writer(Protocol):
    """Adds nodes to a graph, in the place of one that is lowered."""

    @property
    def constants(self) -> Mapping[str, Array]: ...

    def __call__(self, op: str, *inputs: str | Array, **attributes: Any) -> str:
        """Add a node of the operator's newest version, and return its result's name.

        An array is a constant input. `dtype`, float32 by default, and `place` and `places` are the node's.
        """


@dataclass(frozen=True)
class Operator:
    build: Callable[..., Kernel | Array]
    reads: tuple[int, ...] = ()  # the inputs whose values `build` needs
    shapes_only: bool = False  # the result does not depend on the inputs' values
    # Its result's lengths are among its inputs', and it takes any that are equal, or 1, where those were.
    passes_lengths: bool = False
    float32_only: bool = False  # its first input
    outputs: int | None = 1  # how many it can give; None for any number
    # Its results' shapes depend on data, or it works on sequences. `build(node, *values)` then runs between
    # the planned parts of the model, and returns a list with a value for each output.
    dynamic: bool = False
    joint: bool = False  # one kernel makes all its outputs; otherwise there is a node for each
    lower: Callable[..., str] | None = None  # writes other nodes in its place at load; see `lowered`
    random: bool = False  # its result differs from run to run, so it is never computed beforehand
    # Once at load, given the model's constants: the node with what all its kernels share, as attributes.
    prepare: Callable[[Node, Mapping[str, Array]], Node] | None = None
    # Of a quantized operator, at load: `check(node, *inputs)` raises a ValueError. Only constants are given.
    check: Callable[..., None] | None = None
    # `bind` gets the node after its inputs. `build` reads no value and none of the LAYER_ATTRIBUTES, so all
    # the layers of one shape share a kernel.
    binds_node: bool = False
    channels_last: bool = False  # its kernel has that layout only, and so no `operation`
    # At load, given the model's constants: what the node asks for that is not supported, if anything.
    lacks: Callable[[Node, Mapping[str, Array]], str | None] = lambda *_: None
    limits: str = ""  # the same for the manual
    internal: bool = False  # made by a pass, and not part of ONNX
    signature: Signature | None = None  # if ONNX has no schema for it; another domain's is "domain.Op"
    # The outputs' dtypes, where an attribute decides them. It gets the attributes and the inputs' dtypes, and
    # returns ONNX's numbers for dtypes, or NumPy's dtypes; None leaves an output to the schema.
    result_types: Callable[[Mapping[str, Any], Sequence[Any]], Sequence[Any]] = lambda *_: ()


OPERATORS: dict[str, Operator] = {}
LAYER_ATTRIBUTES = ("packed", "epilogue")
Lower = TypeVar("Lower", bound=Callable[..., str])
Build = TypeVar("Build", bound=Callable[..., Kernel | Array])


def operator(*names: str, **traits: Any) -> Callable[[Build], Build]:
    """Enter a `build` function in the table; `traits` are the other fields of `Operator`."""

    def enter(build: Build) -> Build:
        OPERATORS.update(dict.fromkeys(names, Operator(build, **traits)))
        return build

    return enter


def bind_node(node: Node, kernel: Kernel, arrays: Mapping[str, Array], channels_last: bool) -> Call:
    """Bind a node's kernel to the arrays of its results and its inputs."""
    assert kernel.bind is not None
    out: Any = arrays[node.output]
    inputs: list[Any] = [arrays[name] if name else None for name in node.inputs]
    if (traits := OPERATORS[node.op]).binds_node:
        inputs.append(node)
    if traits.joint:
        by_place = {one.place: arrays[one.name] for one in node.results}
        out = [by_place.get(place) for place in range(1 + len(kernel.others))]
    return kernel.bind(out, inputs, channels_last)


def dynamic(*names: str, **traits: Any) -> Callable[[Callable[..., Sequence[Any]]], Any]:
    """Enter a function on values in the table. It writes to none of them, and its results may be views."""
    return operator(*names, dynamic=True, **traits)


def lowered(name: str, signature: Signature | None, **traits: Any) -> Callable[[Lower], Lower]:
    """Enter `lower(writer, node, *input_names)`, which returns the name of the result at `node.place`."""

    def never_built(node: Node, *_: object) -> Kernel:
        raise AssertionError(f"{node} should have been lowered")

    traits.setdefault("outputs", None)

    def enter(lower: Lower) -> Lower:
        OPERATORS[name] = Operator(never_built, signature=signature, lower=lower, **traits)
        return lower

    return enter


def calling(function: Callable[..., object], **options: Any) -> Bind:
    """Return a `Bind` that calls `function(*inputs, out=out, **options)`."""
    return lambda out, inputs, _: partial(function, *inputs, out=out, **options)


def costs_as(op_type: str, shape: Shape, *, volumes: bool = False, **options: int) -> Cost | None:
    """Return the value for `Kernel.operation`, which is None unless `shape` is that of some images.

    With `volumes`, the kernel takes five axes in both layouts too.
    """
    return Cost(op_type, shape, options) if 4 <= len(shape) <= 4 + volumes and 0 not in shape else None


def stored_order(ndim: int, channels_last: bool) -> tuple[int, ...]:
    """Return ONNX's axes in the order of memory."""
    return (0, *range(2, ndim), 1) if channels_last else tuple(range(ndim))


def as_stored(array: Array, channels_last: bool, ndim: int = 4) -> Array:
    """Return a view with the axes in memory order. With `channels_last`, it has at least `ndim`."""
    if not channels_last:
        return array
    array = array[(None,) * (ndim - array.ndim)]
    return array.transpose(stored_order(array.ndim, True))


def around(shape: Shape, axis: int) -> tuple[int, int, int]:
    """Return the number of values before an axis, its length, and the number after it."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def axis_of(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise ValueError(f"axis {axis} is not one of {ndim} axes")
    return int(axis) % ndim
