"""The two filters that are made of the caller's own derivative, whose halo only the derivative knows."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops import ndimage
from fastops._arrays import Array
from fastops.dask import _windowed
from fastops.dask._blocks import map_with_halos
from fastops.dask._inputs import DaskArray, as_lazy, dask_module
from fastops.dask._lazy import refuse_arrays
from fastops.ndimage._arguments import Axes, Modes, as_axes, as_input, as_output, per_axis
from fastops.ndimage._derivatives import _sum_terms


def _refuse(argument: str, block_id: Any = None) -> Array:
    raise TypeError(
        f"{argument} must return a Dask array of the input's shape without computing it; "
        "make it of the functions of fastops.dask"
    )


def _lazily(derivative: Callable[..., Any]) -> Callable[..., Any]:
    name = getattr(derivative, "__name__", "")
    return getattr(_windowed, name, derivative) if vars(ndimage).get(name) is derivative else derivative


def _add_up(dtype: np.dtype[Any], magnitude: bool, source: Array, *terms: Array) -> Array:
    def term(source: Array, i: int, output: Any) -> Array:
        target = as_output(output, source)
        np.copyto(target, terms[i], casting="unsafe")
        return target

    return _sum_terms(term, len(terms), source, np.empty(source.shape, dtype), magnitude)


def _generic(
    input: ArrayLike,
    derivative: Callable[..., Any],
    output: DTypeLike | None,
    mode: Modes,
    extra: tuple[Any, ...],
    keywords: Mapping[str, Any] | None,
    axes: Axes,
    magnitude: bool,
) -> Any:
    array, da = as_lazy(input, "input"), dask_module("array")
    refuse_arrays(output)
    pixel = as_input(np.zeros((), array.dtype))
    dtype, chosen = as_output(output, pixel).dtype, as_axes(axes, array.ndim)
    refuse = partial(_refuse, "derivative" if magnitude else "derivative2")
    # A derivative that is not lazy meets this first, and so cannot load the whole input.
    decoy = da.map_blocks(refuse, chunks=[(n,) for n in array.shape], meta=da.utils.meta_from_array(array))
    terms = []
    for axis, one in zip(chosen, per_axis(mode, len(chosen), "mode"), strict=True):
        for source in decoy, array:
            term = _lazily(derivative)(source, axis, dtype, one, *extra, **(keywords or {}))
            if not isinstance(term, da.Array) or term.shape != array.shape:
                refuse()
        terms.append(term)
    # The first array only lends its chunks. Naming the input again would keep its own alive.
    arrays = [next((term for term in terms if term.chunks == array.chunks), array), *terms]
    _add_up(dtype, magnitude, *(np.zeros(1, one.dtype) for one in arrays))
    name = f"sum_of_terms-{dask_module('base').tokenize(arrays, dtype, magnitude)}"
    add_up = partial(_add_up, dtype, magnitude)
    named = {"input": arrays[0]} | {
        f"the derivative along axis {a}": t for a, t in zip(chosen, terms, strict=True)
    }
    return map_with_halos(name, add_up, named, [0] * array.ndim, False, [dtype])[0]


def generic_laplace(
    input: ArrayLike,
    derivative2: Callable[..., Any],
    output: DTypeLike | None = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    extra_arguments: Sequence[Any] = (),
    extra_keywords: Mapping[str, Any] | None = None,
    *,
    axes: Axes = None,
) -> DaskArray:
    """Apply `fastops.ndimage.generic_laplace` to a Dask array, lazily.

    `derivative2` gets a Dask array, and a dtype as its `output`, and must return a Dask array. A function
    of `fastops.ndimage` stands for its namesake here.
    """
    extra = (cval, *extra_arguments)
    result: DaskArray = _generic(input, derivative2, output, mode, extra, extra_keywords, axes, False)
    return result


def generic_gradient_magnitude(
    input: ArrayLike,
    derivative: Callable[..., Any],
    output: DTypeLike | None = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    extra_arguments: Sequence[Any] = (),
    extra_keywords: Mapping[str, Any] | None = None,
    *,
    axes: Axes = None,
) -> DaskArray:
    """Apply `fastops.ndimage.generic_gradient_magnitude` to a Dask array, by `generic_laplace`'s rules."""
    extra = (cval, *extra_arguments)
    result: DaskArray = _generic(input, derivative, output, mode, extra, extra_keywords, axes, True)
    return result
