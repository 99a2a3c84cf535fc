"""Scaled dot-product attention."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, Array, deliver, in_a_row, output_for, real_number, unmasked
from fastops._kernels.nn.drivers import attend
from fastops.nn._arguments import as_float32
from fastops.nn._matrices import with_rows
from fastops.runtime.timing import Call


def _broadcast(array: Array, shape: tuple[int, ...]) -> Array:
    return array if array.shape == shape else np.broadcast_to(array, shape)


def bind_attention(
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    scale: float,
    out: Array,
    *,
    empty_rows_are_zero: bool = False,
) -> Call:
    """Return a call that attends to whatever the arrays then hold. `out` overlaps none of the others.

    They are (batch, heads, tokens, depth), with any strides whose last is contiguous. The inputs and the mask
    broadcast to the batch and heads of `out`. A query whose scores are all -inf gives NaN, or else zeros.
    """
    query, key, value = (_broadcast(one, out.shape[:2] + one.shape[-2:]) for one in (query, key, value))
    mask = None if mask is None else _broadcast(mask, (*out.shape[:3], key.shape[2]))
    return partial(attend, query, key, value, mask, scale, empty_rows_are_zero, out)


def _batch_shape(query: Array, key: Array, value: Array) -> tuple[int, ...]:
    if min(query.ndim, key.ndim, value.ndim) < 2:
        problem = "each must be (..., tokens, depth)"
    elif query.shape[-1] != key.shape[-1]:
        problem = "query and key must have the same depth"
    elif key.shape[-2] != value.shape[-2]:
        problem = "key and value must have the same number of tokens"
    elif query.shape[:-2] == key.shape[:-2] == value.shape[:-2]:
        return query.shape[:-2]
    else:
        try:
            return np.broadcast_shapes(query.shape[:-2], key.shape[:-2], value.shape[:-2])
        except ValueError:
            problem = "their leading axes do not broadcast"
    raise ValueError(
        f"query, key and value have shapes {query.shape}, {key.shape} and {value.shape}: {problem}"
    )


def _as_mask(mask: ArrayLike, shape: tuple[int, ...]) -> Array:
    array = unmasked(mask, "mask")
    if array.dtype.kind in "iu":  # zeros and ones could be meant either way
        raise TypeError(f"mask has dtype {array.dtype}, not bool or float32")
    if array.dtype != bool:
        array = as_float32(mask, "mask")
    try:
        return _broadcast(array if array.flags.aligned else in_a_row(array), shape)
    except ValueError:
        raise ValueError(
            f"mask has shape {array.shape}, which does not broadcast to the scores' {shape}"
        ) from None


def attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    scale: float | None = None,
    out: Array | None = None,
) -> Array:
    """Return softmax(query @ key.mT * scale + mask) @ value, without ever holding the scores.

    Parameters
    ----------
    query, key, value : array
        (..., heads, tokens, depth). The leading axes broadcast, and `value` may have a depth of its own.
    mask : array, optional
        Broadcasts to (..., heads, queries, keys). It is added to the scores, or if boolean says which keys a
        query may see. A query that may see none gives zeros.
    scale : float, optional
        By default 1 / sqrt(depth).

    Examples
    --------
    >>> attention([[0, 0], [50, 0]], [[1, 0], [0, 1], [9, 9]], [[2], [4], [100]], [True, True, False])
    array([[3.],
           [2.]], dtype=float32)
    """
    query, key, value = as_float32(query, "query"), as_float32(key, "key"), as_float32(value, "value")
    batch = _batch_shape(query, key, value)
    mask = None if mask is None else _as_mask(mask, (*batch, query.shape[-2], key.shape[-2]))
    scale = 1 / math.sqrt(query.shape[-1] or 1) if scale is None else real_number(scale, "scale")
    result = output_for(out, (*batch, query.shape[-2], value.shape[-1]), FLOAT32, query, key, value, mask)
    query, key, value = (_broadcast(with_rows(one), batch + one.shape[-2:]) for one in (query, key, value))
    if result.size:
        for at in np.ndindex(batch[:-2]) if len(batch) > 2 else [(None,) * (2 - len(batch))]:
            attend(query[at], key[at], value[at], None if mask is None else mask[at], scale, True, result[at])
    return deliver(result, out)
