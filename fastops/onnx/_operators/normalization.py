"""Normalization by channel, by group of channels and by row."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops import elementwise
from fastops._arrays import FLOAT32, FLOAT64, Array
from fastops._kernels.nn import drivers
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.arguments import broadcasts_to, unknown_choice
from fastops.onnx._operators.registry import Kernel, as_stored, axis_of, calling, costs_as, operator
from fastops.runtime.timing import Call


def _planes(x: Tensor) -> tuple[int, int, int]:
    """Return the numbers of images, channels and pixels."""
    if not x.ndim:
        raise ValueError("the input is a single number")
    return x.shape[0], math.prod(x.shape[1:2]), math.prod(x.shape[2:])


def _check_parameters(parameters: Sequence[Tensor], count: int) -> None:
    if any(one.shape != (count,) for one in parameters):
        raise ValueError(f"each input after the first must be {count} values")


def _all_float32(*tensors: Tensor) -> bool:
    """Whether the drivers take these. For the others, NumPy computes in float64."""
    return all(one.dtype == FLOAT32 for one in tensors)


def _standardized(rows: Array, epsilon: float, centred: bool = True) -> Any:
    rows = rows - (rows.mean(-1, FLOAT64, keepdims=True) if centred else np.zeros(1))
    return rows / np.sqrt(np.square(rows).mean(-1, keepdims=True) + epsilon)


def _lacks_training(node: Node, _: object) -> str | None:
    trains = node.attributes.get("training_mode") or (node.version < 14 and node.places > 1)
    return "training_mode" if trains else None


@operator("BatchNormalization", lacks=_lacks_training, limits="inference only")
def batch_norm(node: Node, x: Tensor, *parameters: Tensor) -> Kernel:
    planes, epsilon = _planes(x), node.attributes["epsilon"]
    _check_parameters(parameters, planes[1])

    def run(data: Array, *given: Array, out: Array) -> None:
        scale, bias, mean, variance = (one.astype(FLOAT64)[:, None] for one in given)
        out.reshape(planes)[...] = (data.reshape(planes) - mean) * (
            scale / np.sqrt(variance + epsilon)
        ) + bias

    if not _all_float32(x, *parameters):
        return Kernel(x.shape, calling(run))

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        source, (scale, bias, mean, variance) = as_stored(inputs[0], channels_last), inputs[1:]
        arrays = source, mean, variance, scale, bias, as_stored(out, channels_last)
        return partial(drivers.batch_norm, *arrays, planes, epsilon, channels_last)

    return Kernel(x.shape, bind, costs_as("normalization", x.shape, volumes=True))


@operator("InstanceNormalization")
@operator("GroupNormalization", limits="from opset 21; ONNX withdrew the first version")
def group_norm(node: Node, x: Tensor, scale: Tensor, bias: Tensor) -> Kernel:
    planes, epsilon = _planes(x), node.attributes["epsilon"]
    groups = node.attributes.get("num_groups", planes[1] or 1)
    if groups < 1 or planes[1] % groups:
        raise ValueError(f"num_groups is {groups}, which does not divide {planes[1]} channels")
    _check_parameters((scale, bias), planes[1])

    def run(data: Array, scales: Array, biases: Array, *, out: Array) -> None:
        values = _standardized(data.reshape(planes[0], groups, -1), epsilon).reshape(planes)
        out.reshape(planes)[...] = values * scales[:, None] + biases[:, None]

    if not _all_float32(x):
        return Kernel(x.shape, calling(run))

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        source, target = as_stored(inputs[0], channels_last), as_stored(out, channels_last)
        return partial(
            drivers.normalize, source, inputs[1], inputs[2], target, planes, groups, epsilon, channels_last
        )

    return Kernel(x.shape, bind, costs_as("normalization", x.shape, volumes=True, groups=groups))


def _statistic(node: Node, x: Tensor, first: int) -> Kernel:
    """Build LayerNormalization's second or third output: the mean, or the reciprocal of the deviation."""
    axes = tuple(range(first, x.ndim))

    def run(data: Array, *_: Array, out: Array) -> None:
        if node.place == 1:
            out[...] = data.mean(axes, FLOAT64, keepdims=True)
        else:
            out[...] = (data.var(axes, FLOAT64, keepdims=True) + node.attributes["epsilon"]) ** -0.5

    return Kernel((*x.shape[:first], *(1,) * len(axes)), calling(run))


@operator("LayerNormalization", outputs=3)
@operator("RMSNormalization")
def layer_norm(node: Node, x: Tensor, *parameters: Tensor | None) -> Kernel:
    first, given = axis_of(node.attributes["axis"], x.ndim), [one for one in parameters if one]
    rows = math.prod(x.shape[:first]), math.prod(x.shape[first:]), 1
    if not rows[1]:
        raise ValueError("there are no values to normalize over")
    if not all([broadcasts_to(one.shape, x.shape) for one in given]):
        raise ValueError("scale and bias must broadcast to the input's shape")
    if node.place:
        return _statistic(node, x, first)
    fused = _all_float32(x, *given) and all(
        one.size == rows[1] == math.prod(one.shape[first - x.ndim :]) for one in given
    )
    options = rows, 1, node.attributes["epsilon"], False, node.op == "LayerNormalization"

    def bind(out: Array, inputs: Sequence[Any], _: bool) -> Call:
        source, (scale, bias) = inputs[0], (*inputs, None, None)[1:3]
        if fused:
            return partial(drivers.normalize, source, scale, bias, out, *options)

        def run() -> None:
            if x.dtype == out.dtype == FLOAT32:
                drivers.normalize(source, None, None, values := out, *options)
            else:
                values = _standardized(source.reshape(rows[:2]), options[2], options[4]).reshape(x.shape)
            np.add(values * (1 if scale is None else scale), 0 if bias is None else bias, out=out)

        return run

    return Kernel(x.shape, bind)


@operator("LpNormalization", lacks=lambda node, _: unknown_choice(node, {"p": (1, 2)}))
def lp_norm(node: Node, x: Tensor) -> Kernel:
    """Build LpNormalization, which leaves a vector of zeros as it is."""
    axis = axis_of(node.attributes["axis"], x.ndim)

    def run(data: Array, *, out: Array) -> None:
        if node.attributes["p"] == 1:
            norms = np.abs(data, out=out).sum(axis, keepdims=True)
        else:
            norms = np.sqrt(np.square(data, out=out).sum(axis, keepdims=True))
        np.divide(data, np.where(norms == 0, np.inf, norms), out=out)

    return Kernel(x.shape, calling(run))


@operator("LRN")
def local_response_norm(node: Node, x: Tensor) -> Kernel:
    size, alpha, beta, bias = (node.attributes[name] for name in ("size", "alpha", "beta", "bias"))
    if size < 1 or x.ndim < 2:
        raise ValueError(f"size is {size}, but it must be positive, and the input have channels")

    def run(data: Array, *, out: Array) -> None:
        squares = np.square(data)
        out[...] = squares
        for distance in range(1, min(size // 2 + 1, x.shape[1])):
            out[:, :-distance] += squares[:, distance:]
            if 2 * distance < size:
                out[:, distance:] += squares[:, :-distance]
        out *= alpha / size
        out += bias
        np.multiply(elementwise.power(out, -beta, out=out), data, out=out)

    return Kernel(x.shape, calling(run))
