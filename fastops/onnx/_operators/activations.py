"""Activation functions and softmax."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops import nn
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
    return activation_spec(name) if name and node.dtype == FLOAT32 else None


def _activation(
    node: Node, x: Tensor, others: Sequence[Tensor | None], plain: Callable[..., object]
) -> Kernel:
    """Build an activation's kernel.

    `plain(*inputs, out=out)` serves where the driver has no such function.
    """
    activation = activation_for(node, others)

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        source, target = as_stored(inputs[0], channels_last), as_stored(out, channels_last)
        if activation is None:
            return partial(plain, source, *inputs[1:], out=target)
        return partial(drivers.activate, source, activation, target)

    return Kernel(x.shape, bind, costs_as("activation", x.shape, volumes=True))


def _hard_sigmoid(node: Node, x: Array, *, out: Array) -> None:
    np.clip(x * np.float32(node.attributes["alpha"]) + np.float32(node.attributes["beta"]), 0, 1, out=out)


def _swish(node: Node, x: Array, *, out: Array) -> None:
    np.multiply(x, nn.sigmoid(x * np.float32(node.attributes["alpha"])), out=out)


def _lacks_form(node: Node, _: object) -> str | None:
    form = node.attributes.get("approximate", "none")
    return None if form in _GELUS else f"approximate={form!r}"


@operator(*_PLAIN, "LeakyRelu", "Gelu", "HardSigmoid", "Swish", float32_only=True, lacks=_lacks_form)
def activation(node: Node, x: Tensor) -> Kernel:
    return _activation(node, x, (), partial(_swish if node.op == "Swish" else _hard_sigmoid, node))


def _clip(x: Array, least: Array | None = None, most: Array | None = None, *, out: Array) -> None:
    np.maximum(x, x if least is None else least.reshape(()), out=out)
    if most is not None:
        np.minimum(out, most.reshape(()), out=out)


@operator("Clip")
def clip(node: Node, x: Tensor, *limits: Tensor | None) -> Kernel:
    if any(limit and limit.size != 1 for limit in limits):
        raise ValueError("min and max must be single numbers")
    return _activation(node, x, limits, _clip)


@operator("Softmax", "LogSoftmax", float32_only=True)
def softmax(node: Node, x: Tensor) -> Kernel:
    """Build Softmax or LogSoftmax, which before opset 13 run over all axes from `axis` on."""
    first = axis_of(node.attributes["axis"], x.ndim)
    end = x.ndim if node.version < 13 else first + 1
    shape = math.prod(x.shape[:first]), math.prod(x.shape[first:end]), math.prod(x.shape[end:])
    return Kernel(x.shape, calling(drivers.softmax, shape=shape, log=node.op == "LogSoftmax"))
