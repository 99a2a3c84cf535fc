"""LSTM, GRU and RNN.

One matrix product projects the inputs of all time steps. Each step then adds the state's product to that, and
computes the new states from the sums. A driver runs all steps of the usual cells. With a clip, peepholes,
coupled gates, a rare function or large quantized weights, Python starts each step, whose gates are one fused
stage.

An LSTM with the attribute "quantized" has bytes for W and R, with their last two axes swapped, and a scale
and a zero point for each as four more inputs.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array, output_for
from fastops._fusion.prepared import prepare
from fastops._kernels.operators import drivers
from fastops.nn._activations import activation_spec
from fastops.nn._block_weights import BlockWeights, by_output
from fastops.nn._matrices import LinearWeights
from fastops.onnx._graph import Node, Shape, Tensor, checked_shape
from fastops.onnx._operators.arguments import by_place, unknown_choice
from fastops.onnx._operators.quantization import check_pair, check_scale
from fastops.onnx._operators.registry import Kernel, operator
from fastops.runtime.timing import Call

Step = Callable[[Array], object]  # computes the next states, given one time step of the projected input

_IDENTITY = activation_spec(None)
# The activations, each with the defaults of the alpha and beta that it takes.
_FORMULAS: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = {
    "relu": (lambda x: np.maximum(x, 0.0), ()),
    "sigmoid": (lambda x: 1.0 / (1.0 + np.exp(x * -1.0)), ()),
    "tanh": (np.tanh, ()),
    "affine": (lambda x, alpha, beta: alpha * x + beta, (1.0, 0.0)),
    "leakyrelu": (lambda x, alpha: np.where(x < 0.0, alpha * x, x), (0.01,)),
    "thresholdedrelu": (lambda x, alpha: np.where(x > alpha, x, 0.0), (1.0,)),
    "scaledtanh": (lambda x, alpha, beta: alpha * np.tanh(beta * x), (1.0, 1.0)),
    "hardsigmoid": (lambda x, alpha, beta: np.minimum(np.maximum(alpha * x + beta, 0.0), 1.0), (0.2, 0.5)),
    "elu": (lambda x, alpha: np.where(x < 0.0, alpha * np.expm1(x), x), (1.0,)),
    "softsign": (lambda x: x / (1.0 + np.abs(x)), ()),
    "softplus": (lambda x: np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x))), ()),
}
_COMPILED = {name: activation_spec(name) for name in ("relu", "sigmoid", "tanh")}
_MOST_WIDENED = 2**17  # weights; with fewer, starting each step from Python takes longer than reading them
_GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
_FUNCTIONS = {"LSTM": ("sigmoid", "tanh", "tanh"), "GRU": ("sigmoid", "tanh"), "RNN": ("tanh",)}
_BACKWARDS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}


@dataclass(frozen=True)
class _Function:
    name: str
    parameters: tuple[float, ...]
    clip: float | None  # of its argument

    def __call__(self, x: Any) -> Any:
        if self.clip is not None:
            x = np.minimum(np.maximum(x, -self.clip), self.clip)
        return _FORMULAS[self.name][0](x, *self.parameters)


Functions = tuple[_Function, ...]


@dataclass(frozen=True)
class _Cell:
    """The weights of one direction. A GRU that resets its state before the product has two `states`."""

    inputs: LinearWeights | BlockWeights
    states: tuple[LinearWeights | BlockWeights, ...]
    functions: Functions


def _names(node: Node) -> list[str]:
    """Return the names of the functions of all directions."""
    given = [
        one.decode(errors="replace") if isinstance(one, bytes) else one
        for one in node.attributes.get("activations", ())
    ]
    return [name.lower() for name in given or _FUNCTIONS[node.op] * 2]


def _functions(node: Node) -> Iterator[_Function]:
    """Yield the functions, of which only those that take an alpha or a beta use one up."""
    values = [iter(node.attributes.get(f"activation_{which}", ())) for which in ("alpha", "beta")]
    for place, name in enumerate(_names(node)):
        defaults = _FORMULAS[name][1]
        of_cell_state = node.op == "LSTM" and place % 3 == 2
        clip = None if of_cell_state else node.attributes.get("clip")
        yield _Function(name, tuple(map(next, values, defaults)), clip)


def _lacks(node: Node, _: object) -> str | None:
    unknown = [name for name in _names(node) if name not in _FORMULAS]
    return f"the activation {unknown[0]!r}" if unknown else unknown_choice(node, {"direction": _BACKWARDS})


def _sizes(node: Node, w: Shape, r: Shape, b: Shape | None) -> tuple[int, int]:
    """Check the weights' shapes, and return the widths of the input and of the state."""
    directions = len(_BACKWARDS[node.attributes["direction"]])
    if node.attributes.get("quantized"):
        w, r = ((*one[:1], *one[:0:-1]) for one in (w, r))
    hidden = node.attributes.get("hidden_size", r[-1] if r else 0)
    rows = _GATES[node.op] * hidden
    if hidden < 1 or len(w) != 3 or w[:2] != (directions, rows) or r != (directions, rows, hidden):
        raise ValueError(f"W and R do not suit hidden_size {hidden} and {directions} direction(s)")
    if b not in (None, (directions, 2 * rows)):
        raise ValueError(f"B must have the shape {directions, 2 * rows}")
    if len(_names(node)) < directions * len(_FUNCTIONS[node.op]):
        raise ValueError(f"activations must name {len(_FUNCTIONS[node.op])} for each direction")
    return w[2], hidden


def _byte_layers(
    name: str, weight: Array, scale: Array, zero_point: Array, biases: Array
) -> Sequence[LinearWeights | BlockWeights]:
    """Return a layer for each direction of a quantized weight. A small R is widened for the compiled loop."""
    check_pair(Tensor.of(weight), Tensor.of(scale), Tensor.of(zero_point))
    check_scale(Tensor.of(scale), f"{name}'s scale", zeros=scale.ndim > 1)
    if scale.shape not in (weight.shape[:1], weight.shape[::2]):
        raise ValueError(
            f"{name}'s scale has shape {scale.shape}, not {weight.shape[:1]} or {weight.shape[::2]}"
        )
    scale, zero_point = (one.reshape(len(weight), -1) for one in (scale, zero_point))
    if name == "R" and weight[0].size <= _MOST_WIDENED:
        real = (weight.astype(FLOAT32) - zero_point[:, None]) * scale[:, None]
        return list(map(LinearWeights, real.swapaxes(1, 2), biases))
    return list(map(by_output, weight.swapaxes(1, 2), scale, zero_point, biases))


def _cells(node: Node, w: Array, r: Array, b: Array | None, *scaling: Any) -> list[_Cell]:
    resets_first = node.op == "GRU" and not node.attributes.get("linear_before_reset")
    cuts, count = [2 * r.shape[2]] * resets_first, len(_FUNCTIONS[node.op])
    biases = (
        np.zeros((len(w), 2, w.shape[2 if scaling else 1]), FLOAT32)
        if b is None
        else b.reshape(len(w), 2, -1)
    )
    functions = tuple(_functions(node))
    if scaling:
        inputs = _byte_layers("W", w, scaling[0], scaling[1], biases[:, 0])
        states = _byte_layers("R", r, scaling[2], scaling[3], biases[:, 1])
        return [_Cell(inputs[i], (states[i],), functions[i * count :][:count]) for i in range(len(w))]

    def layers(weight: Array, bias: Array) -> tuple[LinearWeights, ...]:
        return tuple(map(LinearWeights, np.split(weight, cuts), np.split(bias, cuts)))

    return [
        _Cell(LinearWeights(w[i], biases[i, 0]), layers(r[i], biases[i, 1]), functions[i * count :][:count])
        for i in range(len(w))
    ]


def _packed(node: Node, constants: Mapping[str, Array]) -> Node:
    """Move constant weights from the node's inputs to its attribute "cells"."""
    if not all(name in constants for name in (*node.inputs[1:4], *node.inputs[8:]) if name):
        return node
    w, r = (constants[name] for name in node.inputs[1:3])
    b = constants[node.inputs[3]] if any(node.inputs[3:4]) else None
    sizes = _sizes(node, w.shape, r.shape, None if b is None else b.shape)
    cells = _cells(node, w, r, b, *(constants[name] for name in node.inputs[8:]))
    attributes = {**node.attributes, "cells": cells, "sizes": sizes}
    return replace(node, inputs=(node.inputs[0], "", "", "", *node.inputs[4:8]), attributes=attributes)


def _activated(functions: Functions, sums: Any) -> tuple[Any]:
    return (functions[0](sums),)


def _reset_state(functions: Functions, by_input: Any, by_state: Any, h: Any) -> tuple[Any]:
    return (functions[0](by_input + by_state) * h,)


def _gru_state(option: tuple[Functions, bool], h: Any, *products: Any) -> tuple[Any]:
    """Return the next h. The products are the input's with the three gates, and then the state's."""
    ((gate, candidate), resets_last), by_input, (update, reset, new) = option, products[:3], products[3:]
    new = candidate(by_input[2] + (gate(by_input[1] + reset) * new if resets_last else new))
    return (new + gate(by_input[0] + update) * (h - new),)


def _lstm_states(option: tuple[Functions, bool], c: Any, *arrays: Any) -> tuple[Any, Any]:
    """Return the next h and c. The arrays are the four gates' sums, and then any peepholes."""
    ((gate, candidate, squash), coupled), (admit, emit, keep, new, *peepholes) = option, arrays
    if peepholes:
        admit, keep = admit + peepholes[0] * c, keep + peepholes[2] * c
    admit = gate(admit)
    c = (1.0 - admit if coupled else gate(keep)) * c + admit * candidate(new)
    return gate(emit + peepholes[1] * c if peepholes else emit) * squash(c), c


def _stage(function: Callable[..., Any], option: Any, inputs: Sequence[Array], outs: Sequence[Array]) -> Call:
    return partial(prepare(function, option, inputs, outs), *inputs, *outs)


def _gates_of(sums: Array, hidden: int) -> list[Array]:
    return [sums[:, first : first + hidden] for first in range(0, sums.shape[1], hidden)]


def _one_product(node: Node, cell: _Cell, old: Array, new: Array, peepholes: Array | None) -> Step:
    """Return the step of an RNN or an LSTM, from the states `old` to `new`."""
    h, (_, batch, hidden) = old[0], old.shape
    product, sums = cell.states[0].prepared(batch, _IDENTITY), np.empty((batch, cell.inputs.outputs), FLOAT32)
    if node.op == "RNN":
        finish = _stage(_activated, cell.functions, [sums], list(new))
    else:
        inputs = [old[1], *_gates_of(sums, hidden), *(() if peepholes is None else peepholes.reshape(3, -1))]
        finish = _stage(_lstm_states, (cell.functions, node.attributes["input_forget"]), inputs, list(new))
    return lambda projected: (product(h, projected, sums), finish())


def _gru(_: Node, cell: _Cell, old: Array, new: Array, peepholes: Array | None) -> Step:
    h, (batch, hidden) = old[0], old.shape[1:]
    products = [one.prepared(batch, _IDENTITY) for one in cell.states]
    sums = [np.empty((batch, one.outputs), FLOAT32) for one in cell.states]
    projected, gated = np.empty((batch, 3 * hidden), FLOAT32), np.empty_like(h)
    calls: list[Call] = [partial(products[0], h, None, sums[0])]
    by_input, by_state = (
        _gates_of(projected, hidden),
        [gate for one in sums for gate in _gates_of(one, hidden)],
    )
    if len(products) == 2:
        calls.append(_stage(_reset_state, cell.functions, [by_input[1], by_state[1], h], [gated]))
        calls.append(partial(products[1], gated, None, sums[1]))
    calls.append(
        _stage(_gru_state, (cell.functions, len(products) == 1), [h, *by_input, *by_state], list(new))
    )

    def step(given: Array) -> None:
        projected[...] = given
        for call in calls:
            call()

    return step


def _stepped(
    steps: Sequence[Step],
    states: Array,
    projected: Array,
    lengths: Array | None,
    y: Array | None,
    backwards: bool,
) -> None:
    """Advance `states[0]` over the time steps, which take turns between the two sets of states.

    Beyond the end of a sequence, its states stay and its output is zero.
    """
    times = range(len(projected))[:: -1 if backwards else 1]
    ended = None if lengths is None else (np.arange(len(times))[:, None] >= lengths)[..., None]
    for done, time in enumerate(times):
        steps[turn := done % 2](projected[time])
        if ended is not None:
            np.copyto(states[1 - turn], states[turn], where=ended[time])
        if y is not None:
            y[time] = states[1 - turn, 0]
    if y is not None and ended is not None:
        np.copyto(y, 0, where=ended)
    states[0] = states[len(times) % 2]


def _bind_steps(node: Node, cell: _Cell, states: Array, peepholes: Array | None) -> Callable[..., None]:
    """Return a function that advances `states[0]`, given the last four arguments of `_stepped`."""
    plain = all(one.name in _COMPILED and one.clip is None for one in cell.functions)
    layers = [one.operands() for one in cell.states if isinstance(one, LinearWeights)]
    if plain and layers and peepholes is None and not node.attributes.get("input_forget"):
        functions = [_COMPILED[one.name] for one in cell.functions]
        return partial(drivers.run_recurrence, layers, functions, states[0])
    make_step = _gru if node.op == "GRU" else _one_product
    return partial(
        _stepped, [make_step(node, cell, states[i], states[1 - i], peepholes) for i in (0, 1)], states
    )


def _uneven(lengths: Array | None, steps: int) -> Array | None:
    """Check the sequences' lengths, and return them unless all are whole."""
    if lengths is None or (lengths == steps).all():
        return None
    if lengths.min() < 0 or lengths.max() > steps:
        raise ValueError(f"sequence_lens must be from 0 to {steps}")
    return lengths


def _bind_direction(
    node: Node, cell: _Cell, direction: int, out: Sequence[Any], inputs: Sequence[Any]
) -> Call:
    """Bind one direction. The arrays are time-major, and all inputs and outputs have their places."""
    x, lengths, (count, batch, _) = inputs[0], inputs[4], inputs[0].shape
    *initial, peepholes = (None if one is None else one[direction] for one in inputs[5:8])
    backwards = _BACKWARDS[node.attributes["direction"]][direction]
    states = np.empty((2, len(out) - 1, batch, cell.states[0].inputs), FLOAT32)
    advance, project = (
        _bind_steps(node, cell, states, peepholes),
        cell.inputs.prepared(count * batch, _IDENTITY),
    )
    y = None if out[0] is None else out[0][:, direction]
    starts = [(state, 0 if one is None else one) for state, one in zip(states[0], initial, strict=False)]
    ends = [(one[direction], place) for place, one in enumerate(out[1:]) if one is not None]

    def run() -> None:
        projected = output_for(None, (count, batch, cell.inputs.outputs), FLOAT32)
        project(np.ascontiguousarray(x), None, projected)
        for state, start in starts:
            state[...] = start
        advance(projected, uneven := _uneven(lengths, count), y, backwards)
        if uneven is not None:
            states[0][:, uneven == 0] = 0
        for end, place in ends:
            end[...] = states[0, place]

    return run


def _time_major(array: Array | None) -> Array | None:
    """Return a view of an input or output of a node whose `layout` puts the batch first."""
    return array if array is None or array.ndim < 3 else np.moveaxis(array, 0, -2)


_recurrent = partial(operator, float32_only=True, joint=True, lacks=_lacks, prepare=_packed)


@_recurrent("LSTM", outputs=3)
@_recurrent("GRU", "RNN", outputs=2)
def recurrent(node: Node, x: Tensor, *others: Any) -> Kernel:
    w, r, b, lengths, *initial, peepholes = by_place(others[:7], 7)
    width, hidden = node.attributes.get("sizes") or _sizes(node, w.shape, r.shape, b and b.shape)
    if x.ndim != 3 or x.shape[2] != width or not x.size:
        raise ValueError(f"X must have three axes, none of them empty, and {width} values on the last")
    batch_first, directions = node.attributes.get("layout"), len(_BACKWARDS[node.attributes["direction"]])
    steps, batch = x.shape[1::-1] if batch_first else x.shape[:2]
    checked_shape((steps, batch, _GATES[node.op], hidden))
    state = (batch, directions, hidden) if batch_first else (directions, batch, hidden)
    wanted = {
        "sequence_lens": (batch,),
        "initial_h": state,
        "initial_c": state,
        "P": (directions, 3 * hidden),
    }
    for (name, shape), given in zip(wanted.items(), (lengths, *initial, peepholes), strict=True):
        if given and given.shape != shape:
            raise ValueError(f"{name} must have the shape {shape}")

    def bind(out: Sequence[Any], inputs: Sequence[Any], _: bool) -> Call:
        arrays = by_place(inputs[:8], 8)
        weights = *arrays[1:4], *inputs[8:]
        if batch_first:
            out, arrays = tuple(map(_time_major, out)), tuple(map(_time_major, arrays))

        def bound(cells: Sequence[_Cell]) -> list[Call]:
            return [_bind_direction(node, cell, i, out, arrays) for i, cell in enumerate(cells)]

        if "cells" not in node.attributes:  # the weights come with the run
            return lambda: [call() for call in bound(_cells(node, *weights))]
        calls = bound(node.attributes["cells"])
        return lambda: [call() for call in calls]

    sequence = (batch, steps, directions, hidden) if batch_first else (steps, *state)
    return Kernel(sequence, bind, others=(state,) * (1 + (node.op == "LSTM")))
