"""Activation functions and softmax."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops import elementwise, nn
from fastops._arrays import FLOAT32, Array
from fastops._kernels.nn import drivers
from fastops.nn._activations import ActivationSpec, activation_spec
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.registry import Kernel, as_stored, axis_of, calling, costs_as, operator
from fastops.runtime.timing import Call

_PLAIN = {"Relu": "relu", "Sigmoid": "sigmoid", "Tanh": "tanh", "HardSwish": "hardswish"}
_GELUS = {"none": "gelu", "tanh": "gelu_tanh"}


def _bounds(limits: Sequence[Tensor | None]) -> tuple[float | None, ...]:
    """Return a Clip's lower and upper bound; None for one that only the run will tell."""
    return tuple(
        default if limit is None else None if limit.value is None else limit.value.item()
        for limit, default in zip((*limits, None, None), (-math.inf, math.inf), strict=False)
    )


def activation_for(node: Node, others: Sequence[Tensor | None]) -> ActivationSpec | None:
    """Return the node as an activation that a layer can apply, or None.

    `others` are its inputs after the first.
    """
    attributes, name = node.attributes, _PLAIN.get(node.op)
    if node.dtype != FLOAT32:
        return None
    if node.op == "LeakyRelu":
        return activation_spec("leaky_relu")[0], attributes["alpha"]
    if node.op == "Gelu":
        name = _GELUS.get(attributes["approximate"])
    elif node.op == "Swish" and attributes["alpha"] == 1:
        name = "silu"
    elif node.op == "HardSigmoid" and abs(6 * attributes["alpha"] - 1) < 1e-6 and attributes["beta"] == 0.5:
        name = "hardsigmoid"
    elif node.op == "Clip":
        name = {(0, 6): "relu6", (0, math.inf): "relu"}.get(_bounds(others))  # type: ignore[arg-type]
    return activation_spec(name) if name else None


def _activation(
    node: Node, x: Tensor, others: Sequence[Tensor | None], plain: Callable[..., object]
) -> Kernel:
    """Build an activation's kernel.

    `plain(*inputs, out=out)` serves where the driver has no such function.
    """
    activation = activation_for(node, others)

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        source, target = (as_stored(one, channels_last, out.ndim) for one in (inputs[0], out))
        if activation is None:
            return partial(plain, source, *inputs[1:], out=target)
        return partial(drivers.activate, source, activation, target)

    return Kernel(x.shape, bind, costs_as("activation", x.shape, volumes=True))


def _sigmoid(x: Array) -> Any:
    return nn.sigmoid(x) if x.dtype == FLOAT32 else 1 / (1 + elementwise.exp(-x))


def _gelu(x: Array, approximate: str, **_: object) -> Any:
    if approximate == "tanh":
        return x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x))
    return x / 2 * (1 + elementwise.erf(x / math.sqrt(2)))


# Functions of the input and the node's attributes, for the dtypes and the forms that the driver lacks.
_FORMULAS: dict[str, Callable[..., Any]] = {
    "Relu": lambda x, **_: np.maximum(x, 0),
    "Sigmoid": lambda x, **_: _sigmoid(x),
    "Tanh": lambda x, **_: elementwise.tanh(x),
    "HardSwish": lambda x, **_: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu": lambda x, alpha, **_: np.where(x < 0, alpha * x, x),
    "Gelu": _gelu,
    "HardSigmoid": lambda x, alpha, beta, **_: np.clip(x * alpha + beta, 0, 1),
    "Swish": lambda x, alpha, **_: x * _sigmoid(x * alpha),
}


def _lacks_form(node: Node, _: object) -> str | None:
    form = node.attributes.get("approximate", "none")
    return None if form in _GELUS else f"approximate={form!r}"


@operator(*_FORMULAS, lacks=_lacks_form, passes_lengths=True)
def activation(node: Node, x: Tensor) -> Kernel:
    return _activation(node, x, (), lambda x, out: np.copyto(out, _FORMULAS[node.op](x, **node.attributes)))


def _clip(x: Array, least: Array | None = None, most: Array | None = None, *, out: Array) -> None:
    np.maximum(x, x if least is None else least.reshape(()), out=out)
    if most is not None:
        np.minimum(out, most.reshape(()), out=out)


@operator("Clip")
def clip(node: Node, x: Tensor, *limits: Tensor | None) -> Kernel:
    if any(limit and limit.size != 1 for limit in limits):
        raise ValueError("min and max must be single numbers")
    return _activation(node, x, limits, _clip)


def _plain_softmax(x: Array, axis: int, log: bool) -> Any:
    """Return the softmax, or its logarithm, in any float dtype."""
    shifted = x - x.max(axis, keepdims=True)
    powers = elementwise.exp(shifted)
    if not log:
        return powers / powers.sum(axis, keepdims=True)
    np.put_along_axis(powers, x.argmax(axis, keepdims=True), 0, axis)  # its 1 would swamp small terms
    return shifted - np.log1p(powers.sum(axis, keepdims=True))


def softmax_into(x: Array, shape: tuple[int, int, int], log: bool, *, out: Array) -> None:
    """Write the softmax, or its logarithm, along the middle axis of `shape`."""
    if x.dtype == FLOAT32:
        drivers.softmax(x, out=out, shape=shape, log=log)
    else:
        out.reshape(shape)[...] = _plain_softmax(x.reshape(shape), 1, log)


def _hardmax(x: Array, out: Array) -> None:
    out.fill(0)
    np.put_along_axis(out, x.argmax(1, keepdims=True), 1, 1)


@operator("Softmax", "LogSoftmax", "Hardmax", passes_lengths=True)
def softmax(node: Node, x: Tensor) -> Kernel:
    """Build Softmax, LogSoftmax or Hardmax, which before opset 13 run over all axes from `axis` on."""
    first, log = axis_of(node.attributes["axis"], x.ndim), node.op == "LogSoftmax"
    end = x.ndim if node.version < 13 else first + 1
    shape = math.prod(x.shape[:first]), math.prod(x.shape[first:end]), math.prod(x.shape[end:])
    if node.op == "Hardmax":
        return Kernel(x.shape, calling(lambda data, out: _hardmax(data.reshape(shape), out.reshape(shape))))
    return Kernel(x.shape, calling(softmax_into, shape=shape, log=log))
