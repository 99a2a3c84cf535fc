"""Activation functions and softmax."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import (
    FLOAT32,
    Array,
    check_out,
    deliver,
    output_for,
    real_number,
    same_memory,
    whole_number,
)
from fastops._kernels.nn import drivers
from fastops._support.enums import Name
from fastops.nn._arguments import as_float32

ActivationSpec = tuple[int, float]  # as the drivers take it: a value of their ACTIVATIONS, and a slope


class Activation(Name):
    """What a layer can apply to its result: the functions of these names, with their defaults."""

    IDENTITY = "identity"
    RELU = "relu"
    RELU6 = "relu6"
    LEAKY_RELU = "leaky_relu"
    SIGMOID = "sigmoid"
    TANH = "tanh"
    SILU = "silu"
    HARDSWISH = "hardswish"
    GELU = "gelu"
    GELU_TANH = "gelu_tanh"
    HARDSIGMOID = "hardsigmoid"


_SPECS: dict[str, ActivationSpec] = {name: (drivers.ACTIVATIONS[name], 0.01) for name in Activation}


def activation_spec(activation: Activation | str | None) -> ActivationSpec:
    return _SPECS["identity" if activation is None else Activation.parse(activation, "activation")]


def activation_name(spec: ActivationSpec) -> str:
    """Return the name for which `activation_spec` gives this result."""
    return next(str(name) for name, one in _SPECS.items() if one == spec)


def _operands(x: Array, out: Array | None) -> tuple[Array, Array]:
    """Return a contiguous source, and the result.

    The drivers can work in place, so a copy goes into the result.
    """
    in_place = isinstance(out, np.ndarray) and same_memory(x, out)
    result = output_for(out, x.shape, FLOAT32, None if in_place else x)
    flags = x.flags
    if flags.c_contiguous and flags.aligned and x.dtype.isnative:
        return x, result
    result[...] = x
    return result, result


def _memory_order(x: Array, out: Array) -> list[int] | None:
    """Return the order of axes that makes both contiguous; None if there is none, or `x` is so already."""
    if x.flags.c_contiguous:
        return None
    order = sorted(range(x.ndim), key=lambda axis: -x.strides[axis])
    both = x, check_out(out, x.shape, FLOAT32)
    return order if all(one.transpose(order).flags.c_contiguous for one in both) else None


def _activate(x: ArrayLike, activation: ActivationSpec, out: Array | None) -> Array:
    x = as_float32(x, "x")
    if out is not None and (order := _memory_order(x, out)):
        _activate(x.transpose(order), activation, out.transpose(order))
        return out
    x, result = _operands(x, out)
    drivers.activate(x, activation, result)
    return deliver(result, out)


def relu(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return max(x, 0). A NaN stays, as in every activation.

    Examples
    --------
    >>> relu([-1, 2])
    array([0., 2.], dtype=float32)
    """
    return _activate(x, _SPECS["relu"], out)


def relu6(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return min(max(x, 0), 6)."""
    return _activate(x, _SPECS["relu6"], out)


def leaky_relu(x: ArrayLike, negative_slope: float = 0.01, *, out: Array | None = None) -> Array:
    """Return x where it is positive, and negative_slope * x elsewhere."""
    return _activate(x, (_SPECS["leaky_relu"][0], real_number(negative_slope, "negative_slope")), out)


def sigmoid(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return 1 / (1 + exp(-x))."""
    return _activate(x, _SPECS["sigmoid"], out)


def tanh(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the hyperbolic tangent."""
    return _activate(x, _SPECS["tanh"], out)


def silu(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return x * sigmoid(x)."""
    return _activate(x, _SPECS["silu"], out)


def hardsigmoid(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return relu6(x + 3) / 6.

    Examples
    --------
    >>> hardsigmoid([-4, 0, 4])
    array([0. , 0.5, 1. ], dtype=float32)
    """
    return _activate(x, _SPECS["hardsigmoid"], out)


def hardswish(x: ArrayLike, *, out: Array | None = None) -> Array:
    """Return x * relu6(x + 3) / 6."""
    return _activate(x, _SPECS["hardswish"], out)


def gelu(x: ArrayLike, *, approximate: str = "none", out: Array | None = None) -> Array:
    """Return x times the normal distribution function of x, or its stand-in for `approximate="tanh"`."""
    form = approximate.lower() if isinstance(approximate, str) else None
    if form not in ("none", "tanh"):
        raise ValueError(f"approximate is {approximate!r}, not 'none' or 'tanh'")
    return _activate(x, _SPECS["gelu" if form == "none" else "gelu_tanh"], out)


def _softmax(x: ArrayLike, axis: int, log: bool, out: Array | None) -> Array:
    x = as_float32(x, "x")
    shape = x.shape or (1,)
    axis = whole_number(axis, "axis", -len(shape), len(shape) - 1) % len(shape)
    if out is not None and (order := _memory_order(x, out)):
        _softmax(x.transpose(order), order.index(axis), log, out.transpose(order))
        return out
    x, result = _operands(x, out)
    if x.size:
        drivers.softmax(x, result, (math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])), log)
    return deliver(result, out)


def softmax(x: ArrayLike, axis: int = -1, *, out: Array | None = None) -> Array:
    """Return exp(x) / sum(exp(x)) along `axis`, with no overflow.

    Examples
    --------
    >>> softmax([1e8, 1e8, -float("inf")])
    array([0.5, 0.5, 0. ], dtype=float32)
    """
    return _softmax(x, axis, False, out)


def log_softmax(x: ArrayLike, axis: int = -1, *, out: Array | None = None) -> Array:
    """Return the logarithm of `softmax`, accurate where that would round to 0."""
    return _softmax(x, axis, True, out)
