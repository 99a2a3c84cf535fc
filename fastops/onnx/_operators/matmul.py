"""Matrix products, and what packing makes of them."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops import nn
from fastops._arrays import FLOAT32, Array, stand_in
from fastops._kernels.operators.drivers import MOST_DETERMINANT_ROWS, determinants
from fastops.nn._activations import activation_spec
from fastops.nn._matrices import LinearWeights, product_shape
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.registry import Kernel, calling, operator
from fastops.runtime.timing import Call

ANY_RANK = 29  # the opset from which Gemm's A need not be a matrix


def takes_matrices(node: Node) -> bool:
    return "transB" in node.attributes and node.version < ANY_RANK


def multiply(a: Array, b: Array, *, out: Array) -> None:
    """Set out = a @ b, in any dtype."""
    (nn.matmul if out.dtype == FLOAT32 else np.matmul)(a, b, out=out)


@operator("MatMul", passes_lengths=True)
def matmul(node: Node, a: Tensor, b: Tensor) -> Kernel:
    """Build MatMul. A pass may have given it `orders`, by which it transposes its operands."""
    orders = node.attributes.get("orders", ((), ()))

    def operands(arrays: Sequence[Array]) -> list[Array]:
        return [one.transpose(order) if order else one for one, order in zip(arrays, orders, strict=True)]

    shape = product_shape(*operands([stand_in(a.shape, FLOAT32), stand_in(b.shape, FLOAT32)]))[1]
    return Kernel(shape, lambda out, inputs, _: partial(multiply, *operands(inputs), out=out))


@operator("Gemm")
def gemm(node: Node, a: Tensor, b: Tensor, c: Tensor | None = None) -> Kernel:
    if (a.ndim != 2 and node.version < ANY_RANK) or b.ndim != 2:
        raise ValueError("A and B must be matrices")
    alpha, beta = np.float32(node.attributes["alpha"]), np.float32(node.attributes["beta"])

    def transposed(a: Array, b: Array) -> tuple[Array, Array]:
        a = a.swapaxes(-1, -2) if node.attributes["transA"] and a.ndim > 1 else a
        return a, b.T if node.attributes["transB"] else b

    shape = product_shape(*transposed(stand_in(a.shape, FLOAT32), stand_in(b.shape, FLOAT32)))[1]
    if c and np.broadcast_shapes(c.shape, shape) != shape:
        raise ValueError(f"C does not broadcast to the product's shape, {shape}")

    def run(a: Array, b: Array, c: Array | None = None, *, out: Array) -> None:
        multiply(*transposed(a, b), out=out)
        if alpha != 1:
            np.multiply(out, alpha, out=out, casting="unsafe")
        if c is not None and beta:
            np.add(out, c if beta == 1 else beta * c, out=out, casting="unsafe")

    return Kernel(shape, calling(run))


@operator("Linear", internal=True, binds_node=True)
def linear(node: Node, x: Tensor, residual: Tensor | None = None) -> Kernel:
    outputs, depth = node.attributes["weight_shape"]
    if x.shape[-1:] != (depth,) or (takes_matrices(node) and x.ndim != 2):
        raise ValueError(f"the weight takes rows of {depth} values")
    rows = math.prod(x.shape[:-1])

    def bind(out: Array, inputs: Sequence[Any], _: bool) -> Call:
        weights: LinearWeights = inputs[-1].attributes["packed"]
        added = residual and inputs[1].reshape(rows, outputs)
        activation = node.attributes.get("activation", activation_spec(None))
        return weights.bind(inputs[0].reshape(rows, depth), added, out.reshape(rows, outputs), activation)

    return Kernel((*x.shape[:-1], outputs), bind, overwrites=lambda _: bool(residual))


@operator("Det")
def determinant(_: Node, x: Tensor) -> Kernel:
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ValueError("the input must be square matrices")
    if x.dtype == FLOAT32 and x.shape[-1] <= MOST_DETERMINANT_ROWS:
        return Kernel(x.shape[:-2], calling(lambda data, out: determinants(data, x.shape[-1], out)))
    return Kernel(x.shape[:-2], calling(lambda data, out: np.copyto(out, np.linalg.det(data))))
