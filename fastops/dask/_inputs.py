"""Takes in arrays, and is the one place that imports Dask's."""

import math
from typing import TYPE_CHECKING, Any, TypeAlias

from fastops.runtime.extras import require

if TYPE_CHECKING:
    import dask.array

DaskArray: TypeAlias = "dask.array.Array"


def dask_module(name: str) -> Any:
    return require(f"dask.{name}", "fastops.dask", "dask")


def as_lazy(values: Any, argument: str) -> Any:
    """A Dask array with known chunks. Any other array-like is cut into chunks by Dask."""
    array = dask_module("array").asarray(values)
    if any(map(math.isnan, array.shape)):
        raise ValueError(f"{argument} has chunks of unknown size; call its compute_chunk_sizes() first")
    return array
