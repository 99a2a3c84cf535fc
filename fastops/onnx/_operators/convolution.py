"""Conv, and what packing makes of it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from fastops._arrays import Array, in_a_row
from fastops.nn._activations import activation_spec
from fastops.nn._conv_weights import GEMM_METHODS, ConvWeights
from fastops.nn._geometry import ConvAxis
from fastops.nn._volume_weights import VolumeConvWeights
from fastops.onnx._graph import Node, Shape, Tensor
from fastops.onnx._operators.registry import Cost, Kernel, costs_as, operator
from fastops.onnx._operators.sliding import (
    UP_TO_THREE,
    as_images,
    axes_of,
    lacks_rank,
    result_shape,
    window_side,
)
from fastops.runtime.timing import Call


def check_filters(node: Node, weight: Shape, bias: Shape | None) -> None:
    groups, size = node.attributes["group"], tuple(node.attributes.get("kernel_shape") or weight[2:])
    if len(weight) not in (3, 4, 5) or 0 in weight:
        raise ValueError(f"the weight has shape {weight}, not (filters, channels) and {UP_TO_THREE}")
    if size != weight[2:]:
        raise ValueError(f"kernel_shape is {size}, but the weight has shape {weight}")
    if groups < 1 or weight[0] % groups:
        raise ValueError(f"group is {groups}, which does not divide {weight[0]} filters")
    if bias not in (None, weight[:1]):
        raise ValueError(f"the bias has shape {bias}, but there are {weight[0]} filters")


def conv_weights(node: Node, weight: Array, bias: Array | None = None) -> ConvWeights | VolumeConvWeights:
    kind = VolumeConvWeights if weight.ndim == 5 else ConvWeights
    return kind(in_a_row(as_images(weight, False)), bias, node.attributes["group"])


def conv_geometry(node: Node, x: Tensor, weight: Shape) -> tuple[tuple[ConvAxis, ...], Shape, Cost | None]:
    axes, groups = axes_of(node, x.shape, weight[2:]), node.attributes["group"]
    if x.shape[1] != weight[1] * groups:
        raise ValueError(f"the input has {x.shape[1]} channels, but the weight takes {weight[1] * groups}")
    size, stride = window_side(weight[2:]), axes[-1].stride
    cost = costs_as(
        "convolution",
        x.shape,
        volumes=True,
        out_channels=weight[0],
        kernel_size=size,
        stride=stride,
        groups=groups,
    )
    return axes, result_shape(x.shape, weight[0], axes), cost


@operator("Conv", float32_only=True, lacks=lacks_rank, limits=UP_TO_THREE)
def conv(node: Node, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Kernel:
    """Build a Conv whose weights may differ on every run."""
    check_filters(node, weight.shape, bias and bias.shape)
    axes, shape, cost = conv_geometry(node, x, weight.shape)

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        source, target = as_images(inputs[0], channels_last), as_images(out, channels_last)
        return lambda: conv_weights(node, *inputs[1:]).bind(
            source, None, target, axes, channels_last, activation_spec(None)
        )()

    return Kernel(shape, bind, cost, lambda _: "packed on every run")


@operator("PackedConv", internal=True)
def packed_conv(node: Node, x: Tensor, residual: Tensor | None = None) -> Kernel:
    filters: ConvWeights | VolumeConvWeights = node.attributes["packed"]
    axes, shape, cost = conv_geometry(node, x, node.attributes["weight_shape"])

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        added = residual and as_images(inputs[1], channels_last)
        activation = node.attributes.get("activation", activation_spec(None))
        return filters.bind(
            as_images(inputs[0], channels_last),
            added,
            as_images(out, channels_last),
            axes,
            channels_last,
            activation,
        )

    method = partial(filters.method, shape[0], axes)
    return Kernel(
        shape,
        bind,
        cost,
        lambda channels_last: method(channels_last).replace("winograd", "Winograd 4x4"),
        lambda channels_last: bool(residual) and x.ndim < 5 and method(channels_last) in GEMM_METHODS,
    )
