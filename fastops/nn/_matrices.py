"""Matrix products and fully connected layers."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, Array, deliver, in_a_row, output_for
from fastops._kernels.drivers import matrices
from fastops.nn._activations import Activation, Curve, curve_of
from fastops.nn._arguments import as_float32, kept, optional, realigned
from fastops.runtime.tiers import Tier, active_tier

_FEW_ROWS = 6  # up to here, dot products beat packing a transposed matrix
_NO_CURVE = curve_of(None)


def _by_rows(array: Array) -> bool:
    return array.flags.aligned and (array.strides[-1] == 4 or array.shape[-1] == 1)


def _readable(array: Array) -> Array:
    """A copy with contiguous rows, in which the matrices that are repeated stay shared."""
    return in_a_row(array[tuple(slice(None if step else 1) for step in array.strides[:-2])])


def _multiply(left: Array, right: Array, bias: Array | None, curve: Curve, out: Array) -> None:
    """All three have at least two axes."""
    if out.size == 0:
        return
    if not _by_rows(left):
        left = _readable(left)
    if not _by_rows(right) and not _by_rows(right.swapaxes(-1, -2)):
        right = _readable(right)
    if right.ndim == 2 and left.flags.c_contiguous and left.size and left.shape[:-1] == out.shape[:-1]:
        left, out = left.reshape(-1, left.shape[-1]), out.reshape(-1, out.shape[-1])
        if right.shape[1] == 1 and bias is None:
            return matrices.by_vectors(in_a_row(right.T), left, None, curve, out)
        if len(left) <= _FEW_ROWS and right.flags.f_contiguous:
            return matrices.by_vectors(left, right.T, bias, curve, out)
    if left.shape[-1] == 0:  # an empty sum; the driver needs something to multiply
        left, right = np.zeros((out.shape[-2], 1), FLOAT32), np.zeros((1, out.shape[-1]), FLOAT32)
    return matrices.by_matrix(left, right, bias, curve, out)


def product_shape(a: Array, b: Array) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """That of the batch, and the whole."""
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError(f"a has shape {a.shape} and b has shape {b.shape}, but each needs an axis")
    left, right = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    if left.shape[-1] != right.shape[-2]:
        raise ValueError(
            f"a has shape {a.shape} and b has shape {b.shape}: "
            f"{left.shape[-1]} columns do not match {right.shape[-2]} rows"
        )
    batch = left.shape[:-2]
    if right.ndim > 2 and right.shape[:-2] != batch:
        try:
            batch = np.broadcast_shapes(batch, right.shape[:-2])
        except ValueError:
            raise ValueError(
                f"a has shape {a.shape} and b has shape {b.shape}, which do not broadcast"
            ) from None
    return batch, batch + a.shape[-2:-1] + b.shape[1:][-1:]


def matmul(a: ArrayLike, b: ArrayLike, *, out: Array | None = None) -> Array:
    """a @ b, with NumPy's broadcasting. A transposed `b`, and slices of whole rows, are not copied.

    Examples
    --------
    >>> matmul([[1, 2], [3, 4]], [1, 1])
    array([3., 7.], dtype=float32)
    """
    a, b = as_float32(a, "a"), as_float32(b, "b")
    batch, shape = product_shape(a, b)
    left, right = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    result = output_for(out, shape, FLOAT32, a, b)
    _multiply(left, right, None, _NO_CURVE, result.reshape(*batch, left.shape[-2], right.shape[-1]))
    return deliver(result, out)


def _parameters(weight: ArrayLike, bias: ArrayLike | None) -> tuple[Array, Array | None]:
    weight = as_float32(weight, "weight")
    if weight.ndim != 2:
        raise ValueError(f"weight has shape {weight.shape}, not (outputs, inputs)")
    return weight, optional(bias, "bias", len(weight), "output")


def _operands(
    x: ArrayLike, weight: Array, bias: Array | None, out: Array | None
) -> tuple[Array, Array, Array]:
    """The input and the result as matrices, and the result in its own shape."""
    x = in_a_row(as_float32(x, "x"))
    outputs, inputs = weight.shape
    if x.shape[-1:] != (inputs,):
        raise ValueError(f"x has shape {x.shape}, but weight takes {inputs} inputs on the last axis")
    result, rows = (
        output_for(out, (*x.shape[:-1], outputs), FLOAT32, x, weight, bias),
        math.prod(x.shape[:-1]),
    )
    return x.reshape(rows, inputs), result.reshape(rows, outputs), result


def linear(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    activation: Activation | str | None = None,
    out: Array | None = None,
) -> Array:
    """activation(x @ weight.T + bias), where `weight` is (outputs, inputs)."""
    weight, bias = _parameters(weight, bias)
    rows, products, result = _operands(x, weight, bias, out)
    _multiply(rows, weight.T, bias, curve_of(activation), products)
    return deliver(result, out)


class Linear:
    """`linear` with weights that are copied now, and packed once on first use.

    Examples
    --------
    >>> Linear([[1, 1], [1, -1]], [0.5, 0.5], activation="relu")([1, 2])
    array([3.5, 0. ], dtype=float32)
    """

    def __init__(
        self, weight: ArrayLike, bias: ArrayLike | None = None, *, activation: Activation | str | None = None
    ) -> None:
        weight, bias = _parameters(weight, bias)
        self._weight, self._bias = kept(weight), None if bias is None else kept(bias)
        self._curve = curve_of(activation)
        self._packed: dict[Tier, Array] = {}

    def __getstate__(self) -> dict[str, object]:
        """Without the packed weights, which the tier that loads it makes for itself."""
        return {**vars(self), "_packed": {}}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(realigned(state))

    def __call__(self, x: ArrayLike, *, out: Array | None = None) -> Array:
        rows, products, result = _operands(x, self._weight, self._bias, out)
        if len(rows) <= 1 or self._weight.size == 0:
            _multiply(rows, self._weight.T, self._bias, self._curve, products)
        else:
            if (tier := active_tier()) not in self._packed:
                self._packed[tier] = matrices.pack(self._weight[None])
            matrices.by_packed(rows, self._packed[tier], self._bias, self._curve, products)
        return deliver(result, out)
