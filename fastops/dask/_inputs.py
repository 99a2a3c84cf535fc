"""Takes in arrays, and is the one place that imports Dask's."""

import math
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fastops._arrays import Array, unmasked
from fastops._support.extras import require

if TYPE_CHECKING:
    import dask.array
    from dask.delayed import Delayed as _Delayed

DaskArray: TypeAlias = "dask.array.Array"
Delayed: TypeAlias = "_Delayed"


def dask_module(name: str) -> Any:
    return require(f"dask.{name}", "fastops.dask", "dask")


def as_lazy(values: Any, argument: str) -> Any:
    """Return `values` as a Dask array with known chunks. Any other array-like is cut into chunks by Dask."""
    if isinstance(values, np.ma.MaskedArray):
        values = unmasked(values, argument)
    array = dask_module("array").asarray(values)
    if any(map(math.isnan, array.shape)):
        raise ValueError(f"{argument} has chunks of unknown size; call its compute_chunk_sizes() first")
    return array


def checked_chunk(chunk: Any, dtype: np.dtype[Any], shape: tuple[int, ...], argument: str) -> Array:
    """Return a chunk as a NumPy array, unless it has masked elements or is not what Dask declares."""
    array = unmasked(chunk, f"a chunk of {argument}")
    if array.shape != shape:
        raise ValueError(
            f"a chunk of {argument} has shape {array.shape}, but the Dask array declares {shape}; "
            "give the step that makes it, such as map_blocks, the right chunks="
        )
    if array.size and array.dtype != dtype and array.dtype.newbyteorder("=") != dtype.newbyteorder("="):
        raise TypeError(
            f"a chunk of {argument} has dtype {array.dtype}, but the Dask array declares {dtype}; "
            f"give the step that makes it, such as map_blocks, dtype={array.dtype.name!r}"
        )
    return array
