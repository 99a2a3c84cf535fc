"""Makes the lazy form of a windowed operator, from the operator and the rule for its halo."""

import inspect
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ParamSpec

import numpy as np

from fastops._arrays import Array, stand_in, unmasked
from fastops.dask._blocks import map_with_halos
from fastops.dask._halo import Halo, HaloRule
from fastops.dask._inputs import DaskArray, as_lazy, dask_module
from fastops.runtime.precision import Precision, active_precision, use_precision

Parameters = ParamSpec("Parameters")
Arguments = dict[str, Any]


def refuse_arrays(output: Any) -> None:
    if hasattr(output, "shape") and not isinstance(output, type | np.dtype):
        raise TypeError(
            f"output must be a dtype, not an array ({type(output).__name__}): "
            "the result is a new Dask array, which dask.array.store can write to yours"
        )


def frozen_copy(value: Any, argument: str) -> Any:
    """Return a copy that the caller cannot change, and that tasks can pickle and read again at no cost."""
    if value is None or isinstance(value, int | float | str | bytes | np.generic | type | np.dtype):
        return value
    if dask_module("base").is_dask_collection(value):
        return frozen_copy(value.compute(), argument)
    if hasattr(value, "__array__") or isinstance(value, memoryview):
        # Dask hashes the bytes in memory order, which would give a square array and its transpose one token.
        return unmasked(value, argument).copy(order="C")
    return tuple(frozen_copy(one, argument) for one in value) if isinstance(value, Iterable) else value


def _call(
    function: Callable[..., Any],
    arguments: Arguments,
    precision: Precision,
    block: Array,
    mask: Array | None = None,
) -> Any:
    with use_precision(precision):
        return function(block, **arguments) if mask is None else function(block, **arguments, mask=mask)


def dry_run(function: Callable[..., Any], arguments: Arguments, arrays: list[Any]) -> Any:
    """Run on one pixel, which checks the arguments and shows the dtype of the result."""
    shape = [min(length, 1) for length in arrays[0].shape]
    try:
        return _call(function, arguments, active_precision(), *(np.zeros(shape, one.dtype) for one in arrays))
    except Exception as error:
        error.add_note(f"The call was checked on one pixel of the array of shape {arrays[0].shape}.")
        raise


def _bounded(name: str, halo: Halo, array: Any) -> list[int]:
    cut = [
        axis for axis, far in halo.items() if far == math.inf and max(array.chunks[axis]) < array.shape[axis]
    ]
    if cut and array.size:
        raise ValueError(
            f"{name} repeats until nothing changes, so it has no bounded window, but the input has several "
            f"chunks along the axes {tuple(cut)}; join them with .rechunk({dict.fromkeys(cut, -1)}), leave "
            "them out of `axes`, or use a positive number of iterations of an erosion or a dilation. "
            "binary_propagation and binary_fill_holes cross chunks if the structure is symmetric, holds its "
            "centre and extends one pixel from it"
        )
    return [int(min(halo.get(axis, 0), length)) for axis, length in enumerate(array.shape)]


def _wraps(mode: Any) -> bool:
    modes = mode if np.iterable(mode) and not isinstance(mode, str) else [mode]
    return any(isinstance(one, str) and one.lower().endswith("wrap") for one in modes)


def _build(name: str, function: Callable[..., Any], rule: HaloRule, first: str, arguments: Arguments) -> Any:
    """Return the lazy result. `first` is the name of the input among the `arguments`."""
    array = as_lazy(arguments.pop(first), first)
    refuse_arrays(arguments.get("output"))
    mask = arguments.pop("mask", None)
    arrays = [array] if mask is None else [array, as_lazy(mask, "mask")]
    if arrays[-1].shape != array.shape:
        raise RuntimeError(f"mask and input must have equal sizes, not {arrays[-1].shape} and {array.shape}")
    arguments = {key: frozen_copy(value, key) for key, value in arguments.items()}
    sample = dry_run(function, arguments, arrays)
    is_single = isinstance(sample, np.ndarray)
    # The rehearsal has warned of these two, which the tasks must not repeat.
    if arguments.get("footprint") is not None:
        arguments["size"] = None
    if arguments.get("output") is not None:
        arguments["output"] = sample.dtype
    results = map_with_halos(
        f"{name}-{dask_module('base').tokenize(name, arrays, arguments, str(active_precision()))}",
        partial(_call, function, arguments, active_precision()),
        dict(zip((first, "mask"), arrays, strict=False)),
        _bounded(name, rule(stand_in(array.shape, np.float32), **arguments), array),
        _wraps(arguments.get("mode")) or bool(np.any(arguments.get("periodic"))),
        [one.dtype for one in ([sample] if is_single else sample)],
    )
    return results[0] if is_single else type(sample)(*results)


def lazy(
    function: Callable[Parameters, Any], rule: HaloRule, name: str = ""
) -> Callable[Parameters, DaskArray]:
    """Return the form of `function` for Dask arrays, exported as `name`, by default the function's."""
    name = name or function.__name__
    whole = inspect.signature(function)
    signature = inspect.Signature([one for one in whole.parameters.values() if one.name != "out"])
    first = next(iter(signature.parameters))

    def on_chunks(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Any:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{name}(): {error}") from None
        bound.apply_defaults()
        arguments = dict(bound.arguments)
        arguments |= arguments.pop("kwargs", {})
        return _build(name, function, rule, first, arguments)

    original = f"{function.__module__.rpartition('.')[0]}.{function.__name__}"
    on_chunks.__doc__ = f"`{original}` on a Dask array, lazily. See `fastops.dask` for what differs."
    on_chunks.__module__, on_chunks.__name__, on_chunks.__qualname__ = "fastops.dask", name, name
    on_chunks.__signature__ = signature  # type: ignore[attr-defined]
    return on_chunks
