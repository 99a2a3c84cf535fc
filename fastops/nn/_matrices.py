"""Matrix products and fully connected layers."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, Array, deliver, in_a_row, output_for
from fastops._kernels.nn import drivers
from fastops.formats import transpose
from fastops.nn._activations import Activation, ActivationSpec, activation_spec
from fastops.nn._arguments import as_float32, as_tensor, kept, optional
from fastops.nn._packed_weights import PackedWeights
from fastops.runtime.timing import Call

_IDENTITY = activation_spec(None)
_FEW_COLUMNS = 6  # the rows of a GEMM's tile


def _by_rows(array: Array) -> bool:
    return array.flags.aligned and (array.strides[-1] == 4 or array.shape[-1] == 1)


def with_rows(array: Array) -> Array:
    """Return `array`, copied unless its rows are contiguous. The matrices that are repeated stay shared."""
    if _by_rows(array):
        return array
    return in_a_row(array[tuple(slice(None if step else 1) for step in array.strides[:-2])])


def _multiply(left: Array, right: Array, bias: Array | None, activation: ActivationSpec, out: Array) -> None:
    """Set out = activation(left @ right + bias). The three have at least two axes."""
    if out.size:
        right = right if _by_rows(right.swapaxes(-1, -2)) else with_rows(right)
        drivers.matmul(with_rows(left), right, bias, activation, out)


def product_shape(a: Array, b: Array) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the broadcast batch shape and the product's full shape."""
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
    """Return a @ b, with NumPy's broadcasting. A transposed `b`, and slices of whole rows, are not copied.

    Examples
    --------
    >>> matmul([[1, 2], [3, 4]], [1, 1])
    array([3., 7.], dtype=float32)
    """
    a, b = as_float32(a, "a"), as_float32(b, "b")
    batch, shape = product_shape(a, b)
    left, right = a if a.ndim > 1 else a[None], b if b.ndim > 1 else b[:, None]
    result = output_for(out, shape, FLOAT32, a, b)
    if not batch and right.shape[1] <= _FEW_COLUMNS < len(left) and left.flags.fnc and result.size:
        # The transposed product reads `a` where it lies.
        turned = result if right.shape[1] == 1 else np.empty(shape[::-1], FLOAT32)
        _multiply(right.T, left.T, None, _IDENTITY, turned.reshape(-1, len(left)))
        return deliver(result if turned is result else transpose(turned, out=result), out)
    _multiply(left, right, None, _IDENTITY, result.reshape(*batch, left.shape[-2], right.shape[-1]))
    return deliver(result, out)


def _parameters(weight: ArrayLike, bias: ArrayLike | None) -> tuple[Array, Array | None]:
    weight = as_float32(weight, "weight")
    if weight.ndim != 2:
        raise ValueError(f"weight has shape {weight.shape}, not (outputs, inputs)")
    return weight, optional(bias, "bias", len(weight), "output")


def _checked_input(x: ArrayLike, outputs: int, inputs: int) -> tuple[Array, tuple[int, ...]]:
    """Return a layer's input as a contiguous array, and the shape of the result."""
    x = as_tensor(x, "x")
    if x.shape[-1:] != (inputs,):
        raise ValueError(f"x has shape {x.shape}, but weight takes {inputs} inputs on the last axis")
    return x, (*x.shape[:-1], outputs)


def linear(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    activation: Activation | str | None = None,
    out: Array | None = None,
) -> Array:
    """Return activation(x @ weight.T + bias), where `weight` is (outputs, inputs)."""
    weight, bias = _parameters(weight, bias)
    x, shape = _checked_input(x, *weight.shape)
    rows = x.reshape(math.prod(shape[:-1]), x.shape[-1])
    result = output_for(out, shape, FLOAT32, rows, weight, bias)
    _multiply(rows, weight.T, bias, activation_spec(activation), result.reshape(len(rows), len(weight)))
    return deliver(result, out)


class LinearWeights(PackedWeights):
    """An (outputs, inputs) matrix and its bias, which must not change from now on.

    A matrix that is contiguous, or whose transpose is, is not copied. The first packed copy replaces it.
    """

    def __init__(self, weight: Array, bias: Array | None) -> None:
        weight, self._bias = _parameters(weight, bias)
        self.outputs, self.inputs = weight.shape
        super().__init__(weight if weight.flags.f_contiguous and weight.flags.aligned else in_a_row(weight))

    def _pack(self, weight: Array, by_tap: bool) -> Array:
        matrix = weight if self.inputs else np.zeros((self.outputs, 1), FLOAT32)
        return drivers.pack_matrix(matrix if matrix.flags.forc else matrix.copy())

    def _unpack(self, packed: Array, by_tap: bool) -> Array:
        _, panels, depth, panel = packed.shape
        return packed.swapaxes(2, 3).reshape(panels * panel, depth)[: self.outputs, : self.inputs]

    def bind(self, x: Array, residual: Array | None, out: Array, activation: ActivationSpec) -> Call:
        """Return a call, for the active tier, that sets out = activation(x @ weight.T + bias + residual).

        All are contiguous matrices. `out` overlaps nothing, except that it may be `residual`.
        """
        if x.shape[1:] != (self.inputs,) or out.shape != (len(x), self.outputs):
            raise ValueError(
                f"x has shape {x.shape} and out has shape {out.shape}, "
                f"but weight has shape {self.outputs, self.inputs}"
            )
        return self.bind_rows(len(x), x, residual, out, activation)

    def bind_rows(
        self, rows: int, x: Array, residual: Array | None, out: Array, activation: ActivationSpec
    ) -> Call:
        """Do as `bind` does, for arrays of any shapes that hold so many rows."""
        if self.inputs == 0:  # an empty sum; the driver needs something to multiply
            x = np.zeros(rows, FLOAT32)
        layer = drivers.PreparedLinear(rows, self.inputs or 1, self.outputs, activation)
        return partial(layer, x, self.packed(), self._bias, residual, out)

    def operands(self) -> tuple[Array, Array | None]:
        """Return the active tier's packed weight and the bias, for a driver that makes its own plan."""
        return self.packed(), self._bias

    def prepared(
        self, rows: int, activation: ActivationSpec
    ) -> Callable[[Array, Array | None, Array], object]:
        """Return a function of (x, residual, out) that does what `bind_rows` binds. `inputs` is not 0."""
        layer = drivers.PreparedLinear(rows, self.inputs, self.outputs, activation)
        packed, bias = self.operands()
        return lambda x, residual, out: layer(x, packed, bias, residual, out)


class Linear:
    """A layer that applies `linear`, with weights that are copied now and packed once on first use.

    A call's `residual` has the result's shape, and is added before the activation.

    Examples
    --------
    >>> Linear([[1, 1], [1, -1]], [0.5, 0.5], activation="relu")([1, 2])
    array([3.5, 0. ], dtype=float32)
    """

    def __init__(
        self, weight: ArrayLike, bias: ArrayLike | None = None, *, activation: Activation | str | None = None
    ) -> None:
        weight, bias = _parameters(weight, bias)
        self._weights = LinearWeights(kept(weight), None if bias is None else kept(bias))
        self._activation = activation_spec(activation)

    def __call__(self, x: ArrayLike, *, residual: ArrayLike | None = None, out: Array | None = None) -> Array:
        x, shape = _checked_input(x, self._weights.outputs, self._weights.inputs)
        residual = None if residual is None else as_tensor(residual, "residual")
        if residual is not None and residual.shape != shape:
            raise ValueError(f"residual has shape {residual.shape}, but the result has shape {shape}")
        result = output_for(out, shape, FLOAT32, x, residual)
        self._weights.bind_rows(math.prod(shape[:-1]), x, residual, result, self._activation)()
        return deliver(result, out)
