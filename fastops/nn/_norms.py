"""Normalizations. All subtract the mean before they scale, so a large mean costs no precision."""

import math
from functools import partial

from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, Array, deliver, in_a_row, output_for, real_number, whole_number
from fastops._kernels.nn import drivers
from fastops.formats import DataLayout
from fastops.nn._arguments import as_channels, as_tensor, one_each, optional
from fastops.nn._memory_format import other_memory_format


def _epsilon(eps: float) -> float:
    eps = real_number(eps, "eps")
    if not 0 <= eps < math.inf:
        raise ValueError(f"eps is {eps}, but it must be finite and not negative")
    return eps


def batch_norm(
    x: ArrayLike,
    mean: ArrayLike,
    var: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    eps: float = 1e-5,
    layout: DataLayout | str = "NCHW",
    out: Array | None = None,
) -> Array:
    """Return (x - mean) / sqrt(var + eps) * weight + bias, with one of each for a channel.

    `layout` is any `DataLayout`. An `x` with two axes is (N, C).
    """
    x, shape, channels_last = as_channels(x, layout)
    if stored := other_memory_format(x, channels_last, batched=True):
        return stored.run(
            partial(batch_norm, mean=mean, var=var, weight=weight, bias=bias, eps=eps), x, x.shape, out
        )
    x = in_a_row(x)
    mean, var = one_each(mean, "mean", shape[1], "channel"), one_each(var, "var", shape[1], "channel")
    weight, bias = (
        optional(weight, "weight", shape[1], "channel"),
        optional(bias, "bias", shape[1], "channel"),
    )
    eps, result = _epsilon(eps), output_for(out, x.shape, FLOAT32, x, mean, var, weight, bias)
    if x.size:
        drivers.batch_norm(x, mean, var, weight, bias, result, shape, eps, channels_last)
    return deliver(result, out)


def group_norm(
    x: ArrayLike,
    num_groups: int,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    eps: float = 1e-5,
    layout: DataLayout | str = "NCHW",
    out: Array | None = None,
) -> Array:
    """Give each image's groups of neighbouring channels mean 0 and variance 1, then weigh each channel.

    `layout` is any `DataLayout`. An `x` with two axes is (N, C).
    """
    x, shape, channels_last = as_channels(x, layout)
    if stored := other_memory_format(x, channels_last, batched=True):
        return stored.run(
            partial(group_norm, num_groups=num_groups, weight=weight, bias=bias, eps=eps), x, x.shape, out
        )
    x, groups = in_a_row(x), whole_number(num_groups, "num_groups", 1)
    if shape[1] % groups:
        raise ValueError(f"num_groups is {groups}, which does not divide the {shape[1]} channels of x")
    weight, bias = (
        optional(weight, "weight", shape[1], "channel"),
        optional(bias, "bias", shape[1], "channel"),
    )
    eps, result = _epsilon(eps), output_for(out, x.shape, FLOAT32, x, weight, bias)
    if x.size:
        drivers.normalize(x, weight, bias, result, shape, groups, eps, channels_last)
    return deliver(result, out)


def _along_rows(
    x: ArrayLike,
    weight: ArrayLike | None,
    bias: ArrayLike | None,
    eps: float,
    centred: bool,
    out: Array | None,
) -> Array:
    x = as_tensor(x, "x")
    if x.ndim == 0:
        raise ValueError("x is a single number, with no axis to normalize")
    length, what = x.shape[-1], "place on the last axis of x"
    weight, bias = optional(weight, "weight", length, what), optional(bias, "bias", length, what)
    eps, result = _epsilon(eps), output_for(out, x.shape, FLOAT32, x, weight, bias)
    if x.size:
        drivers.normalize(x, weight, bias, result, (x.size // length, length, 1), 1, eps, False, centred)
    return deliver(result, out)


def layer_norm(
    x: ArrayLike,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    eps: float = 1e-5,
    out: Array | None = None,
) -> Array:
    """Return (x - mean) / sqrt(variance + eps) * weight + bias, over the last axis.

    Examples
    --------
    >>> layer_norm([1e5, 1e5 + 1, 1e5 + 2]).round(3)
    array([-1.225,  0.   ,  1.225], dtype=float32)
    """
    return _along_rows(x, weight, bias, eps, True, out)


def rms_norm(
    x: ArrayLike, weight: ArrayLike | None = None, *, eps: float = 1e-6, out: Array | None = None
) -> Array:
    """Return x / sqrt(mean(x**2) + eps) * weight, over the last axis."""
    return _along_rows(x, weight, None, eps, False, out)
