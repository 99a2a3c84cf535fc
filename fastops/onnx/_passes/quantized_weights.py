"""Gives each layer with constant quantized weights, and each table of embeddings, a node that keeps them so.

A layer comes out as "QuantizedConv", "QuantizedConvTranspose" or "QuantizedLinear" if its input is bytes, and
as a "Linear" or "BlockConv" in blocks if it is floats. For `fold_affine`, its attribute "layer" is a `Layer`.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import FLOAT32, Array, in_a_row, stand_in
from fastops.onnx._graph import Graph, Node, Shape, Tensor, bits_of
from fastops.onnx._operators.arguments import by_place
from fastops.onnx._operators.convolution import check_filters
from fastops.onnx._operators.integer_layers import INT32, block_weights, byte_weights
from fastops.onnx._operators.quantization import (
    BYTES,
    INT8,
    UINT8,
    integer_range,
    packed_in_pairs,
    real_values,
    scaled_axis,
)
from fastops.onnx._operators.transposed import check_transposed, swap_channels_and_filters, transposed_steps
from fastops.onnx._passes.conversions import DEQUANTIZE, Conversions
from fastops.onnx._passes.fold_affine import Layer, StoredLayer, for_each_output
from fastops.onnx._passes.folding import node_errors

_GATHER = "com.microsoft.GatherBlockQuantized"
_LAYERS = ("QuantizedConv", "QuantizedLinear")
_BLOCK = 128  # for weights with one scale to a row: its copies then add 4% to bytes
_ROUNDING = 3e-7  # of a bias's scale, which is a float32 product, and of the bias


def _identity(array: Array | None) -> Hashable:
    return None if array is None else (array.ctypes.data, array.shape, array.strides)


@dataclass(frozen=True)
class _ByteLayer(StoredLayer):
    zero_point: Array | None
    groups: int
    input_scale: float | None  # if it is constant
    steps: tuple[Shape, ...]  # the strides and dilations, if it is a transposed convolution

    def identity(self) -> Hashable:
        zeros = None if self.zero_point is None else self.zero_point.tobytes()
        return self.weight.dtype, zeros, self.input_scale, self.steps

    def _bias(self) -> Array | None:
        """Return the shift in the units of the sums if it is whole there, as a file's integer bias is."""
        if not self.shift.any():
            return None
        sums = self.shift / (self.scale * (self.input_scale or np.nan))
        whole = np.rint(sums)
        is_whole = (np.abs(sums - whole) <= _ROUNDING * np.abs(sums)) & (np.abs(sums) < 2**24)
        return np.asarray(whole, INT32) if is_whole.all() else self.shift.astype(FLOAT32)

    def packed(self) -> object:
        return byte_weights(
            self.weight, self.scale.astype(FLOAT32), self.zero_point, self._bias(), self.groups, self.steps
        )


@dataclass(frozen=True)
class _BlockLayer(StoredLayer):
    """The attributes and the inputs of a MatMulNBits. Of `weight`, only the shape counts."""

    form: Mapping[str, int]
    blocks: Array
    scales: Array
    zero_points: Array | None
    places: Array | None  # g_idx

    def identity(self) -> Hashable:
        arrays = self.blocks, self.scales, self.zero_points, self.places
        return *map(_identity, arrays), *self.form.items()

    def packed(self) -> object:
        scales = self.scales.reshape(len(self.scale), -1)
        if (self.scale != 1).any():
            scales = (scales * self.scale[:, None]).astype(FLOAT32)
        bias = self.shift.astype(FLOAT32) if self.shift.any() else None
        return block_weights(self.form, self.blocks, scales, self.zero_points, self.places, bias)


def _block_layer(
    form: Mapping[str, int],
    blocks: Array,
    scales: Array,
    zero_points: Array | None,
    places: Array | None = None,
) -> Layer:
    shape = form["N"], form["K"]
    return _BlockLayer(
        stand_in(shape, UINT8),
        np.ones(shape[0]),
        np.zeros(shape[0]),
        form,
        blocks,
        scales,
        zero_points,
        places,
    )


class _Weight(NamedTuple):
    """The inputs of a constant DequantizeLinear. The scale and zero point have all the values' axes."""

    values: Array
    scale: Array
    zero_point: Array
    axis: int  # along which `block` values share a scale; on the others, all do or none
    block: int

    def transposed(self, order: tuple[int, ...]) -> "_Weight":
        values, scale, zero_point = (one.transpose(order) for one in self[:3])
        return _Weight(values, scale, zero_point, order.index(self.axis), self.block)

    @property
    def is_by_output(self) -> bool:
        """Whether each place on the first axis has one scale."""
        return self.scale.size == len(self.scale) and (
            self.axis > 0 or self.block == 1 or self.scale.size == 1
        )


def _unsigned(values: Array) -> Array:
    """Return integers of up to 8 bits as bytes that count from their dtype's least value."""
    return values.astype(INT8).view(UINT8) + UINT8.type(-integer_range(values.dtype)[0])


def _in_blocks(weight: _Weight) -> Layer | None:
    """Return a weight of (outputs, inputs) as MatMulNBits has it, or None if its scales do not suit."""
    (outputs, depth), bits = weight.values.shape, max(bits_of(weight.values.dtype), 4)
    block = _BLOCK if weight.is_by_output else weight.block
    if not weight.is_by_output and (weight.axis != 1 or block % 8):
        return None
    shape = outputs, -(-depth // block)
    values = np.zeros((outputs, shape[1] * block), UINT8)
    values[:, :depth] = _unsigned(weight.values)
    zeros: Any = np.broadcast_to(_unsigned(weight.zero_point), shape)
    if (zeros == 1 << (bits - 1)).all():
        zeros = None
    elif bits == 4:
        zeros = packed_in_pairs(np.pad(zeros, [(0, 0), (0, shape[1] % 2)]))
    form = {"N": outputs, "K": depth, "bits": bits, "block_size": block}
    scales = in_a_row(np.broadcast_to(weight.scale, shape))
    return _block_layer(form, packed_in_pairs(values) if bits == 4 else values, scales, zeros)


def _pointwise_in_blocks(node: Node, weight: _Weight) -> Layer | None:
    """Return a convolution's weight as `_in_blocks` does, if each output pixel sees only its own input."""
    shape, attributes = weight.values.shape, node.attributes
    ones = {*shape[2:], *attributes.get("strides", ()), attributes["group"]}
    if ones != {1} or any(attributes.get("pads", ())) or weight.axis > 1:
        return None
    values, scale, zero_point = (one.reshape(one.shape[:2]) for one in weight[:3])
    layer = _in_blocks(_Weight(values, scale, zero_point, weight.axis, weight.block))
    return layer and replace(layer, weight=stand_in(shape, UINT8))


def _byte_layer(node: Node, weight: Array, scale: Any, zero_point: Any, input_scale: float | None) -> Layer:
    scales = np.broadcast_to(np.ravel(1 if scale is None else scale), len(weight)).astype(np.float64)
    groups = node.attributes.get("group", 1)
    steps = transposed_steps(node, weight.ndim - 2) if node.op == "ConvTranspose" else ()
    return _ByteLayer(weight, scales, np.zeros(len(weight)), zero_point, groups, input_scale, steps)


def _with_layer(node: Node, op: str, inputs: tuple[str, ...], layer: Layer) -> Node:
    return replace(node, op=op, inputs=inputs, attributes={**node.attributes, "layer": layer})


class _Rewriter(Conversions):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.uses, self.added = graph.uses(), dict[str, Array]()
        self.fixed = {"", *graph.constants}  # what depends on no input, and is left to be folded
        self.measured: set[str] = set()  # the scales and zero points that each run works out
        for node in graph.nodes:
            if self.fixed.issuperset(node.inputs):
                self.fixed.update(one.name for one in node.results)
            if node.op == "DynamicQuantizeLinear":
                self.measured.update(one.name for one in node.results if one.place)

    def arrays(self, names: tuple[str, ...], count: int) -> tuple[Any, ...] | None:
        """Return the values of `count` inputs, None for those left out; or None unless all are constant."""
        if not all(name in self.constants for name in names if name):
            return None
        return by_place([self.constants.get(name) for name in names], count)

    def weight(self, name: str) -> _Weight | None:
        """Return the constant of up to 8 bits that a value is dequantized from, and perhaps transposed."""
        transpose = self.made_by(name, "Transpose")
        node = self.made_by(transpose.inputs[0] if transpose else name, DEQUANTIZE)
        if not node or not (arrays := self.arrays(node.inputs, 3)):
            return None
        values, scale, zero_point = arrays
        if values.itemsize > 1 or not values.size or not values.ndim:
            return None
        with node_errors(node, {}):
            axis = scaled_axis(node, values.shape, scale.shape) or 0
        block = node.attributes.get("block_size", 0)
        shape = scale.shape if block else [scale.size if i == axis else 1 for i in range(values.ndim)]
        zeros = np.zeros(shape, values.dtype) if zero_point is None else zero_point.reshape(shape)
        block = min(block or values.shape[axis] // scale.size, -(-values.shape[axis] // 8) * 8)
        weight = _Weight(values, scale.reshape(shape), zeros, axis, block)
        if not transpose:
            return weight
        order = tuple(transpose.attributes.get("perm") or range(values.ndim)[::-1])
        return weight.transposed(order) if sorted(order) == list(range(values.ndim)) else None

    def real_constant(self, name: str) -> Array | None:
        node = self.made_by(name, DEQUANTIZE)
        if node and (arrays := self.arrays(node.inputs, 3)):
            with node_errors(node, {}):
                return real_values(node, *arrays)
        return self.constants.get(name)

    def layer_on_floats(self, node: Node) -> Node | None:
        """Rewrite a Conv, Gemm or MatMul whose weight is dequantized."""
        weight, source, convolves = (
            self.weight(node.inputs[1]),
            self.dequantized(node.inputs[0]),
            node.op == "Conv",
        )
        bias = self.real_constant(node.inputs[2]) if node.inputs[2:] else np.zeros(())
        if not weight or bias is None or node.attributes.get("transA"):
            return None
        if weight.values.ndim not in ((3, 4, 5) if convolves else (2,)):
            return None
        if weight.values.ndim == 5 and weight.values.shape[1] == 1 < node.attributes["group"]:
            return None  # a depthwise layer of volumes is small, and far faster in float32
        if convolves:
            with node_errors(node, {node.inputs[1]: Tensor.of(weight.values)}):
                check_filters(node, weight.values.shape, bias.shape if node.inputs[2:] else None)
        elif not node.attributes.get("transB"):
            weight = weight.transposed((1, 0))
        if (shift := bias if convolves else for_each_output(bias, node, weight.values)) is None:
            return None
        values, zeros = weight.values, weight.zero_point
        layer: Layer | None
        if source and weight.is_by_output and (convolves or values.dtype in BYTES):
            if values.dtype not in BYTES:
                values, zeros = values.astype(INT8), zeros.astype(INT8)
            layer = _byte_layer(node, values, weight.scale, zeros, source.quantization.scale.item())
            op, inputs = _LAYERS[not convolves], (*self.nodes[node.inputs[0]].inputs, "")[:3]
        elif convolves:
            layer, op, inputs = _pointwise_in_blocks(node, weight), "BlockConv", node.inputs[:1]
        else:
            layer, op, inputs = _in_blocks(weight), "Linear", node.inputs[:1]
        alpha, beta = (node.attributes.get(name, 1.0) for name in ("alpha", "beta"))
        return _with_layer(node, op, inputs, layer.then(alpha, beta * shift)) if layer else None

    def transposed_layer(self, node: Node) -> Node | None:
        """Rewrite a ConvTranspose of dequantized signals or images whose weight is dequantized."""
        weight, source = self.weight(node.inputs[1]), self.dequantized(node.inputs[0])
        bias = self.real_constant(node.inputs[2]) if node.inputs[2:] else np.zeros(())
        if not weight or not source or bias is None or weight.values.ndim not in (3, 4):
            return None
        with node_errors(node, {node.inputs[1]: Tensor.of(weight.values)}):
            shape = check_transposed(node, weight.values.shape, bias.shape if node.inputs[2:] else None)
        swapped = weight.transposed((1, 0, *range(2, len(shape))))
        if not swapped.is_by_output or weight.values.dtype not in BYTES:
            return None
        scale, zeros = (np.resize(one, shape[0]) for one in (swapped.scale, swapped.zero_point))
        values = swap_channels_and_filters(weight.values, node.attributes["group"])
        layer = _byte_layer(node, values, scale, zeros, source.quantization.scale.item())
        inputs = (*self.nodes[node.inputs[0]].inputs, "")[:3]
        return _with_layer(node, "QuantizedConvTranspose", inputs, layer.then(1, bias))

    def layer_on_integers(self, node: Node) -> Node | None:
        """Rewrite an IntegerConv or IntegerMatMul whose weight is constant and whose input has one scale."""
        inputs, convolves = (*node.inputs[:3],), node.op == "IntegerConv"
        singles = (not one or one in self.measured or self.is_single_constant(one) for one in inputs[1:])
        if not all(singles) or not (arrays := self.arrays(node.inputs[3:], 4)):
            return None
        weight, scale, zero_point, bias = arrays
        if (
            weight.ndim not in ((3, 4, 5) if convolves else (2,))
            or not weight.size
            or node.attributes.get("transA")
        ):
            return None
        by_rows = convolves or node.attributes.get("transB")
        input_scale = self.constants[inputs[1]].item() if inputs[1] in self.constants else None
        layer = _byte_layer(node, weight if by_rows else weight.T, scale, zero_point, input_scale)
        if bias is not None:
            sums = bias if convolves else for_each_output(bias, node, layer.weight)
            if sums is None or input_scale is None:
                return None
            layer = layer.then(1, sums * layer.scale * input_scale)
        return _with_layer(node, _LAYERS[not convolves], inputs, layer)

    def layer_in_blocks(self, node: Node) -> Node | None:
        if not (arrays := self.arrays(node.inputs[1:], 5)):
            return None
        layer = _block_layer(node.attributes, *arrays[:4])
        shift = 0 if arrays[4] is None else arrays[4].reshape(-1)
        return _with_layer(node, "Linear", node.inputs[:1], layer.then(1, shift))

    def sums_before(self, name: str) -> Node | None:
        """Return the layer that makes a value for one reader, if its input's scale is not yet applied."""
        node = self.nodes.get(name)
        return node if node and node.op in _LAYERS and not node.inputs[1] and self.uses[name] == 1 else None

    def cast_sums(self, node: Node) -> Node | None:
        maker = self.sums_before(node.inputs[0])
        return maker.absorbing(node, dtype=FLOAT32) if maker and node.dtype == FLOAT32 else None

    def scaled_sums(self, node: Node) -> Node | None:
        """Take in the Mul by the scales that follows an integer layer in a dynamically quantized file."""
        for sums, factor in (node.inputs, node.inputs[::-1]):
            product = self.made_by(factor, "Mul")
            names = sorted(product.inputs if product else (factor,), key=self.measured.__contains__)
            if (
                not (maker := self.sums_before(sums))
                or maker.dtype != FLOAT32
                or names[-1] not in self.measured
            ):
                continue
            layer, others = (
                maker.attributes["layer"],
                self.constants.get(names[0]) if product else np.ones(()),
            )
            if others is not None and (scale := for_each_output(others, maker, layer.weight)) is not None:
                inputs = maker.inputs[0], names[-1], maker.inputs[2]
                return _with_layer(maker, maker.op, inputs, layer.then(scale, 0)).absorbing(node)
        return None

    def constant(self, base: str, value: Array) -> str:
        self.added[name := self.new_name(base)] = in_a_row(value)
        return name

    def gathered(self, node: Node) -> Node | None:
        """Rewrite a Gather from a dequantized table, so that it dequantizes only what it picks."""
        if not (weight := self.weight(node.inputs[0])):
            return None
        values, scale, zeros, axis, block = weight
        if (
            scale.size == values.shape[axis] and values.ndim > 1 == block
        ):  # a scale for each place on one axis: a block along another
            axis = values.ndim - 1 if axis < values.ndim - 1 else 0
            block = values.shape[axis]
        shape = [-(-length // block) if i == axis else length for i, length in enumerate(values.shape)]
        arrays = values, np.broadcast_to(scale, shape), np.broadcast_to(zeros, shape)
        data, *others = (self.constant(node.inputs[0], one) for one in arrays)
        form = {"bits": 8, "block_size": block, "quantize_axis": axis, "gather_axis": node.attributes["axis"]}
        node = replace(node, op=_GATHER, inputs=(data, node.inputs[1], *others), attributes=form)
        return self.table_in_pairs(node) or node

    def table_in_pairs(self, node: Node) -> Node | None:
        """Pack a table of 4-bit values, which NumPy holds in a byte each."""
        data, _, scales, zeros = (
            self.added.get(one, self.constants.get(one)) for one in by_place(node.inputs, 4)
        )
        if data is None or scales is None or bits_of(data.dtype) != 4 or (zeros is None and node.inputs[3:]):
            return None
        if data.shape[-1] % 2 or node.attributes["gather_axis"] in (-1, data.ndim - 1):
            return None
        inputs = [self.constant(node.inputs[0], packed_in_pairs(_unsigned(data))), *node.inputs[1:3]]
        zeros = _unsigned(np.zeros(scales.shape, data.dtype) if zeros is None else zeros)
        if (zeros != 8).any():
            inputs.append(self.constant(f"{node.inputs[0]} zero points", zeros.view(INT8)))
        return replace(node, inputs=tuple(inputs), attributes={**node.attributes, "bits": 4})


_RULES = {
    **dict.fromkeys(("Conv", "Gemm", "MatMul"), _Rewriter.layer_on_floats),
    **dict.fromkeys(("IntegerConv", "IntegerMatMul"), _Rewriter.layer_on_integers),
    "ConvTranspose": _Rewriter.transposed_layer,
    "com.microsoft.MatMulNBits": _Rewriter.layer_in_blocks,
    "Cast": _Rewriter.cast_sums,
    "Mul": _Rewriter.scaled_sums,
    "Gather": _Rewriter.gathered,
    _GATHER: _Rewriter.table_in_pairs,
}


def keep_weights_quantized(graph: Graph) -> Graph:
    rewriter = _Rewriter(graph)
    for node in graph.nodes:
        if node.op in _RULES and node.output not in rewriter.fixed:
            rewriter.nodes[node.output] = _RULES[node.op](rewriter, node) or node
    return graph.with_nodes(rewriter.nodes.values(), constants={**graph.constants, **rewriter.added})
