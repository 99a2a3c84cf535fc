"""LSTM, GRU and RNN.

One matrix product projects the inputs of all time steps. Each step then adds the state's product to that, and
applies the gates' function while the sums are in registers.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array
from fastops._kernels.nn import drivers
from fastops.nn._activations import activation_spec
from fastops.nn._matrices import LinearWeights
from fastops.onnx._graph import Node, Shape, Tensor, checked_shape
from fastops.onnx._operators.arguments import by_place, unknown_choice
from fastops.onnx._operators.registry import Kernel, operator
from fastops.runtime.timing import Call

Step = Callable[..., object]  # advances the states, given one time step of each group's projected input

_IDENTITY = activation_spec(None)
_FUSED = {name: activation_spec(name) for name in ("relu", "sigmoid", "tanh")}
# The other functions, each with the defaults of the alpha and beta that it takes.
_FORMULAS: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = {
    "affine": (lambda x, alpha, beta: alpha * x + beta, (1, 0)),
    "leakyrelu": (lambda x, alpha: np.where(x < 0, alpha * x, x), (0.01,)),
    "thresholdedrelu": (lambda x, alpha: np.where(x > alpha, x, 0), (1,)),
    "scaledtanh": (lambda x, alpha, beta: alpha * np.tanh(beta * x), (1, 1)),
    "hardsigmoid": (lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1), (0.2, 0.5)),
    "elu": (lambda x, alpha: np.where(x < 0, alpha * np.expm1(x), x), (1,)),
    "softsign": (lambda x: x / (1 + np.abs(x)), ()),
    "softplus": (lambda x: np.logaddexp(x, 0), ()),
}
# How many gates share each matrix product, and the default functions.
_GROUPS = {"LSTM": (3, 1), "GRU": (2, 1), "RNN": (1,)}
_FUNCTIONS = {"LSTM": ("sigmoid", "tanh", "tanh"), "GRU": ("sigmoid", "tanh"), "RNN": ("tanh",)}
_BACKWARDS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}


@dataclass(frozen=True)
class _Function:
    name: str
    parameters: tuple[float, ...]
    clip: float | None  # of its argument

    def __call__(self, x: Array) -> Array:
        """Apply the function to `x`, in place, and return `x`."""
        if self.clip is not None:
            np.clip(x, -self.clip, self.clip, out=x)
        if self.name in _FUSED and x.flags.c_contiguous:
            drivers.activate(x, _FUSED[self.name], x)
        elif self.name in _FUSED:
            x[...] = self(x.copy())
        else:
            x[...] = _FORMULAS[self.name][0](x, *self.parameters)
        return x


@dataclass(frozen=True)
class _Cell:
    """The weights of one direction. There is one of `inputs` and of `states` for each group of gates."""

    inputs: tuple[LinearWeights, ...]
    states: tuple[LinearWeights, ...]
    functions: tuple[_Function, ...]

    def gates(self, group: int, batch: int) -> Callable[[Array, Array, Array], object]:
        """Return a function of (state, projected input, out) that computes a group of gates."""
        function, weights = self.functions[group], self.states[group]
        if function.name in _FUSED and function.clip is None:
            return weights.prepared(batch, _FUSED[function.name])
        product = weights.prepared(batch, _IDENTITY)
        return lambda state, projected, out: (product(state, projected, out), function(out))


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
        defaults = _FORMULAS[name][1] if name in _FORMULAS else ()
        of_cell_state = node.op == "LSTM" and place % 3 == 2
        clip = None if of_cell_state else node.attributes.get("clip")
        yield _Function(name, tuple(map(next, values, defaults)), clip)


def _lacks(node: Node, _: object) -> str | None:
    unknown = [name for name in _names(node) if name not in _FUSED and name not in _FORMULAS]
    return f"the activation {unknown[0]!r}" if unknown else unknown_choice(node, {"direction": _BACKWARDS})


def _sizes(node: Node, w: Shape, r: Shape, b: Shape | None) -> tuple[int, int]:
    """Check the weights' shapes, and return the widths of the input and of the state."""
    directions = len(_BACKWARDS[node.attributes["direction"]])
    hidden = node.attributes.get("hidden_size", r[-1] if r else 0)
    rows = sum(_GROUPS[node.op]) * hidden
    if hidden < 1 or len(w) != 3 or w[:2] != (directions, rows) or r != (directions, rows, hidden):
        raise ValueError(f"W and R do not suit hidden_size {hidden} and {directions} direction(s)")
    if b not in (None, (directions, 2 * rows)):
        raise ValueError(f"B must have the shape {directions, 2 * rows}")
    if len(_names(node)) < directions * len(_FUNCTIONS[node.op]):
        raise ValueError(f"activations must name {len(_FUNCTIONS[node.op])} for each direction")
    return w[2], hidden


def _cells(node: Node, w: Array, r: Array, b: Array | None) -> list[_Cell]:
    cuts, count = np.cumsum(_GROUPS[node.op])[:-1] * r.shape[2], len(_FUNCTIONS[node.op])
    biases = np.zeros((len(w), 2, w.shape[1]), FLOAT32) if b is None else b.reshape(len(w), 2, -1)
    functions = tuple(_functions(node))

    def layers(weight: Array, bias: Array) -> tuple[LinearWeights, ...]:
        return tuple(map(LinearWeights, np.split(weight, cuts), np.split(bias, cuts)))

    return [
        _Cell(layers(w[i], biases[i, 0]), layers(r[i], biases[i, 1]), functions[i * count :][:count])
        for i in range(len(w))
    ]


def _packed(node: Node, constants: Mapping[str, Array]) -> Node:
    """Move constant weights from the node's inputs to its attribute "cells"."""
    if not all(name in constants for name in node.inputs[1:4] if name):
        return node
    w, r = (constants[name] for name in node.inputs[1:3])
    b = constants[node.inputs[3]] if any(node.inputs[3:4]) else None
    sizes = _sizes(node, w.shape, r.shape, None if b is None else b.shape)
    attributes = {**node.attributes, "cells": _cells(node, w, r, b), "sizes": sizes}
    return replace(node, inputs=(node.inputs[0], "", "", "", *node.inputs[4:]), attributes=attributes)


def _rnn(_: Node, cell: _Cell, states: Array, peepholes: None) -> Step:
    h, gates = states[0], cell.gates(0, states.shape[1])
    new = np.empty_like(h)

    def step(projected: Array) -> None:
        gates(h, projected, new)
        h[...] = new

    return step


def _gru(node: Node, cell: _Cell, states: Array, peepholes: None) -> Step:
    h, (_, batch, hidden) = states[0], states.shape
    both, new, gated = np.empty((batch, 2 * hidden), FLOAT32), np.empty_like(h), np.empty_like(h)
    update, reset = both[:, :hidden], both[:, hidden:]
    gates, candidate = cell.gates(0, batch), cell.gates(1, batch)
    product, resets_last = (
        cell.states[1].prepared(batch, _IDENTITY),
        node.attributes.get("linear_before_reset"),
    )

    def step(for_gates: Array, for_candidate: Array) -> None:
        gates(h, for_gates, both)
        if resets_last:
            product(h, None, new)
            np.add(np.multiply(new, reset, new), for_candidate, new)
            cell.functions[1](new)
        else:
            candidate(np.multiply(h, reset, gated), for_candidate, new)
        np.add(np.multiply(np.subtract(h, new, h), update, h), new, h)

    return step


def _lstm(node: Node, cell: _Cell, states: Array, peepholes: Array | None) -> Step:
    (h, c), (_, batch, hidden) = states, states.shape
    three, new = np.empty((batch, 3 * hidden), FLOAT32), np.empty_like(h)
    admit, emit, keep = three[:, :hidden], three[:, hidden:-hidden], three[:, -hidden:]
    gates = cell.gates(0, batch) if peepholes is None else cell.states[0].prepared(batch, _IDENTITY)
    candidate, coupled = cell.gates(1, batch), node.attributes["input_forget"]
    gate_function, _, squash = cell.functions

    def peep(gate: Array, weights: Array) -> None:
        gate_function(np.add(gate, weights * c, gate))

    def step(for_gates: Array, for_candidate: Array) -> None:
        gates(h, for_gates, three)
        candidate(h, for_candidate, new)
        if peepholes is not None:
            peep(admit, peepholes[:hidden])
            peep(keep, peepholes[-hidden:])
        if coupled:
            np.subtract(1, admit, keep)
        np.add(np.multiply(c, keep, c), np.multiply(new, admit, new), c)
        if peepholes is not None:
            peep(emit, peepholes[hidden:-hidden])
        h[...] = c
        squash(h)
        np.multiply(h, emit, h)

    return step


_STEPS: dict[str, Callable[..., Step]] = {"LSTM": _lstm, "GRU": _gru, "RNN": _rnn}


def _scan(
    step: Step, projected: Sequence[Array], states: Array, y: Array | None, ended: Array | None
) -> None:
    """Run the time steps in order. Where `ended[time]` is true, the states stay and the output is zero."""
    h = states[0]
    for time, inputs in enumerate(zip(*projected, strict=True)):
        if ended is None:
            step(*inputs)
        else:
            before = states.copy()
            step(*inputs)
            np.copyto(states, before, where=ended[time])
        if y is not None:
            y[time] = h
    if y is not None and ended is not None:
        np.copyto(y, 0, where=ended)


def _bind_direction(
    node: Node, cell: _Cell, direction: int, out: Sequence[Any], inputs: Sequence[Any]
) -> Call:
    """Bind one direction. The arrays are time-major, and all inputs and outputs have their places."""
    x, lengths, initial, peepholes = inputs[0], inputs[4], inputs[5:7], inputs[7]
    (steps, batch, _), hidden = x.shape, cell.states[0].inputs
    order = slice(None, None, -1 if _BACKWARDS[node.attributes["direction"]][direction] else 1)
    states = np.empty((len(out) - 1, batch, hidden), FLOAT32)
    step = _STEPS[node.op](node, cell, states, None if peepholes is None else peepholes[direction])
    layers = [(one.prepared(steps * batch, _IDENTITY), (steps, batch, one.outputs)) for one in cell.inputs]
    y = None if out[0] is None else out[0][order, direction]
    starts = [
        (state, 0 if one is None else one[direction]) for state, one in zip(states, initial, strict=False)
    ]
    ends = [(one[direction], state) for state, one in zip(states, out[1:], strict=True) if one is not None]

    def run() -> None:
        ended, source, projected = None, np.ascontiguousarray(x), []
        if lengths is not None and (lengths != steps).any():
            if lengths.min() < 0 or lengths.max() > steps:
                raise ValueError(f"sequence_lens must be from 0 to {steps}")
            ended = (np.arange(steps)[order, None] >= lengths)[..., None]
        for layer, shape in layers:
            layer(source, None, sums := np.empty(shape, FLOAT32))
            projected.append(sums[order])
        for state, start in starts:
            state[...] = start
        _scan(step, projected, states, y, ended)
        if ended is not None:
            states[:, lengths == 0] = 0
        for end, state in ends:
            end[...] = state

    return run


def _time_major(array: Array | None) -> Array | None:
    """Return a view of an input or output of a node whose `layout` puts the batch first."""
    return array if array is None or array.ndim < 3 else np.moveaxis(array, 0, -2)


_recurrent = partial(operator, float32_only=True, joint=True, lacks=_lacks, prepare=_packed)


@_recurrent("LSTM", outputs=3)
@_recurrent("GRU", "RNN", outputs=2)
def recurrent(node: Node, x: Tensor, *others: Any) -> Kernel:
    w, r, b, lengths, *initial, peepholes = by_place(others, 7)
    width, hidden = node.attributes.get("sizes") or _sizes(node, w.shape, r.shape, b and b.shape)
    if x.ndim != 3 or x.shape[2] != width or not x.size:
        raise ValueError(f"X must have three axes, none of them empty, and {width} values on the last")
    batch_first, directions = node.attributes.get("layout"), len(_BACKWARDS[node.attributes["direction"]])
    steps, batch = x.shape[1::-1] if batch_first else x.shape[:2]
    checked_shape((steps, batch, sum(_GROUPS[node.op]), hidden))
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
        arrays = by_place(inputs, 8)
        weights = arrays[1:4]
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
