"""Checks the arguments of a run against what the model declares."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fastops._arrays import Array, unmasked
from fastops.onnx._graph import DTYPES, NodeArg, checked_shape
from fastops.onnx._reading import Model
from fastops.onnx._types import element_type, unwrapped


def _listed(names: Iterable[object]) -> str:
    return ", ".join(map(repr, names)) or "none"


def _converts(numbers: Array, dtype: np.dtype[Any]) -> bool:
    """Whether Python's numbers are taken for this dtype: any for bool, but no fractions for an integer."""
    widest = {"b": np.float64, "u": np.int64}.get(dtype.kind, dtype)
    return not numbers.size or np.can_cast(numbers.dtype, widest, "same_kind")


def _checked_input(wanted: NodeArg, value: Any, any_rank: bool) -> Array:
    label, dtype = f"input_feed[{wanted.name!r}]", DTYPES[wanted.type]
    array = unmasked(value, label)
    try:
        if type(value) in (list, tuple, int, float, bool) and _converts(array, dtype):
            array = np.array(value, dtype)
        checked_shape(array.shape)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{label} is no {wanted.type}: {error}") from None
    if array.dtype != dtype and array.dtype.newbyteorder("=") != dtype:
        raise TypeError(f"{label} has dtype {array.dtype}, but the model takes {dtype}")
    fits = array.ndim == len(wanted.shape) and all(
        length == given
        for length, given in zip(wanted.shape, array.shape, strict=True)
        if type(length) is int
    )
    if not fits and not any_rank:
        raise ValueError(f"{label} has shape {array.shape}, but the model takes {tuple(wanted.shape)}")
    return array.astype(dtype, copy=False)


def _checked_container(wanted: NodeArg, value: Any) -> Any:
    """Check a sequence, which is a list of arrays, or an optional, which may be None."""
    kind, tensor = unwrapped(wanted.type, "optional"), replace(wanted, type=element_type(wanted.type))
    if value is None and kind != wanted.type:
        return None
    if kind in DTYPES:
        return _checked_input(tensor, value, True)
    if not isinstance(value, list | tuple):
        raise TypeError(f"input_feed[{wanted.name!r}] must be a list of arrays, not a {type(value).__name__}")
    return [_checked_input(tensor, one, True) for one in value]


def checked_feed(model: Model, feed: Mapping[str, Any]) -> dict[str, Array]:
    """Check the inputs, and return them in the model's order.

    Lists and numbers are converted, as by ONNX Runtime.
    """
    if not isinstance(feed, Mapping):
        raise TypeError(f"input_feed must map the inputs' names to arrays, not be a {type(feed).__name__}")
    names = [one.name for one in model.inputs]
    if unknown := [name for name in feed if name not in names]:
        raise ValueError(f"input_feed has {_listed(unknown)}, but the model's inputs are {_listed(names)}")
    if absent := [one.name for one in model.inputs if one.name not in feed and "optional" not in one.type]:
        raise ValueError(f"input_feed lacks {_listed(absent)}")
    return {
        one.name: _checked_input(one, feed[one.name], one.name in model.any_rank)
        if one.type in DTYPES
        else _checked_container(one, feed.get(one.name))
        for one in model.inputs
    }


def form_of(feed: object) -> list[tuple[str, tuple[int, ...], np.dtype[Any]]] | None:
    """Return each input's name, shape and dtype, if the feed is a plain dict of plain arrays."""
    if type(feed) is not dict:
        return None
    form = [(name, one.shape, one.dtype) for name, one in feed.items() if type(one) is np.ndarray]
    return form if len(form) == len(feed) else None


def checked_outputs(model: Model, names: Iterable[str] | None) -> list[str]:
    if names is None:
        return [one.name for one in model.outputs]
    if isinstance(names, str | Mapping) or not isinstance(names, Iterable):
        raise TypeError(f"output_names must be a list of names or None, not a {type(names).__name__}")
    chosen, every = list(names or ()), [one.name for one in model.outputs]
    if unknown := [name for name in chosen if name not in every]:
        raise ValueError(f"output_names has {_listed(unknown)}, but the model's outputs are {_listed(every)}")
    return chosen or every


def typical_shape(wanted: NodeArg) -> tuple[int, ...]:
    """Fill in an input's free lengths as for a batch of one, of images 224 pixels square or 128 tokens."""
    usual = [1, 3, 224, 224] if len(wanted.shape) == 4 else [1, *[128] * len(wanted.shape)]
    return tuple(one if isinstance(one, int) else usual[axis] for axis, one in enumerate(wanted.shape))
