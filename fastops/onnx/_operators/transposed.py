"""ConvTranspose, and what packing makes of it."""

from collections.abc import Sequence
from typing import Any

from fastops._arrays import Array
from fastops.nn._activations import activation_spec
from fastops.nn._geometry import LONGEST
from fastops.nn._transposed_weights import TransposedConvWeights
from fastops.nn._volume_weights import VolumeTransposedWeights
from fastops.onnx._graph import Node, Shape, Tensor, checked_shape
from fastops.onnx._operators.convolution import check_filters
from fastops.onnx._operators.registry import Cost, Kernel, costs_as, operator
from fastops.onnx._operators.sliding import (
    UP_TO_THREE,
    as_images,
    at_least_two,
    auto_pad,
    lacks_rank,
    per_axis,
)
from fastops.runtime.timing import Call


def swap_channels_and_filters(weight: Array, groups: int) -> Array:
    """Reorder a weight from ConvTranspose's order of channels and filters to Conv's, or back."""
    by_group = weight.reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    return by_group.reshape(-1, *by_group.shape[2:])


def check_transposed(node: Node, weight: Shape, bias: Shape | None) -> Shape:
    """Check a ConvTranspose's weight, bias and steps, and return the weight's shape in Conv's order."""
    groups = node.attributes["group"]
    if len(weight) < 3 or groups < 1 or weight[0] % groups:
        raise ValueError(f"the weight has shape {weight}, not (channels, filters, ...) in {groups} groups")
    check_filters(node, shape := (weight[1] * groups, weight[0] // groups, *weight[2:]), bias)
    transposed_steps(node, len(weight) - 2)
    return shape


def transposed_steps(node: Node, rank: int) -> tuple[Shape, Shape]:
    strides, dilations = per_axis(node, "strides", rank, 1), per_axis(node, "dilations", rank, 1)
    if not all(1 <= step <= LONGEST for step in strides + dilations):
        raise ValueError(f"strides is {strides} and dilations is {dilations}, not all from 1 to {LONGEST}")
    return strides, dilations


def transposed_conv_weights(
    node: Node, weight: Array, bias: Array | None = None
) -> TransposedConvWeights | VolumeTransposedWeights:
    strides, dilations = (at_least_two(steps, 1) for steps in transposed_steps(node, weight.ndim - 2))
    kind = VolumeTransposedWeights if weight.ndim == 5 else TransposedConvWeights
    return kind(as_images(weight, False), bias, node.attributes["group"], strides, dilations)


def transposed_geometry(node: Node, x: Tensor, weight: Shape) -> tuple[Shape, Shape, Cost | None]:
    """Return what is cut off before the result on each axis, its shape and the cost.

    `weight` is in Conv's order.
    """
    rank, groups, auto = len(weight) - 2, node.attributes["group"], auto_pad(node)
    if x.ndim != rank + 2 or x.shape[1] != weight[1] * groups or 0 in x.shape[2:]:
        raise ValueError(f"the weight takes {weight[1] * groups} channels and {rank} axes that are not empty")
    (strides, dilations), extra = transposed_steps(node, rank), per_axis(node, "output_padding", rank, 0)
    pads = per_axis(node, "pads", 2 * rank, 0) if auto == "NOTSET" else (0,) * (2 * rank)
    asked = tuple(node.attributes.get("output_shape") or ())
    if len(asked) not in (0, rank, rank + 2) or not all(0 <= one <= LONGEST for one in pads + extra):
        raise ValueError(
            f"output_shape {asked}, pads {pads} and output_padding {extra} do not all make sense"
        )
    before, lengths = [], []
    for i, length in enumerate(x.shape[2:]):
        full = strides[i] * (length - 1) + extra[i] + (weight[2 + i] - 1) * dilations[i] + 1
        if asked or auto.startswith("SAME"):
            lengths.append(asked[i - rank] if asked else length * strides[i])
            before.append((max(full - lengths[i], 0) + (auto != "SAME_UPPER")) // 2)
        else:
            lengths.append(full - pads[i] - pads[rank + i])
            before.append(pads[i])
    shape = checked_shape((x.shape[0], weight[0], *lengths))
    return (
        at_least_two(before, 0),
        shape,
        costs_as("convolution", x.shape, volumes=True, out_channels=weight[0], kernel_size=2),
    )


@operator("ConvTranspose", float32_only=True, lacks=lacks_rank, limits=UP_TO_THREE)
def conv_transpose(node: Node, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Kernel:
    """Build a ConvTranspose whose weights may differ on every run."""
    before, shape, cost = transposed_geometry(
        node, x, check_transposed(node, weight.shape, bias and bias.shape)
    )

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        arguments = (
            as_images(inputs[0], channels_last),
            as_images(out, channels_last),
            before,
            channels_last,
            activation_spec(None),
        )
        return lambda: transposed_conv_weights(node, *inputs[1:]).bind(*arguments)()

    return Kernel(shape, bind, cost, lambda _: "packed on every run")


@operator("PackedConvTranspose", internal=True)
def packed_conv_transpose(node: Node, x: Tensor) -> Kernel:
    filters: TransposedConvWeights | VolumeTransposedWeights = node.attributes["packed"]
    before, shape, cost = transposed_geometry(node, x, node.attributes["weight_shape"])

    def bind(out: Array, inputs: Sequence[Any], channels_last: bool) -> Call:
        activation = node.attributes.get("activation", activation_spec(None))
        return filters.bind(
            as_images(inputs[0], channels_last),
            as_images(out, channels_last),
            before,
            channels_last,
            activation,
        )

    return Kernel(shape, bind, cost, lambda _: "in phases")
