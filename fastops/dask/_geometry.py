"""`zoom`, `shift`, `rotate` and `affine_transform`: their checks, and the `Warp` that each describes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops import ndimage
from fastops._arrays import Array, whole_numbers
from fastops.dask._inputs import DaskArray, as_lazy, dask_module
from fastops.dask._lazy import dry_run, frozen_copy, refuse_arrays
from fastops.dask._warps import Job, Warp, default_chunks, warped
from fastops.ndimage import _geometry as in_memory
from fastops.ndimage._resampling import Scale, as_scales


class _Call:
    """A call whose arguments the function in memory has accepted, on one pixel."""

    def __init__(self, function: Callable[..., Array], input: ArrayLike, **arguments: Any) -> None:
        self.label, self.array = function.__name__, as_lazy(input, "input")
        refuse_arrays(arguments["output"])
        self.given = {key: frozen_copy(value, key) for key, value in arguments.items()}
        self.dtype = dry_run(function, self.given, [self.array]).dtype

    def result(self, warp: Warp, chunks: Any) -> DaskArray:
        array, given = self.array, self.given
        if min(warp.shape) < 0:
            raise ValueError(f"negative dimensions are not allowed, but the output's shape is {warp.shape}")
        pixel = np.zeros([1] * array.ndim, array.dtype)
        _, spline = in_memory._checked(pixel, given["order"], given["mode"], given["prefilter"])
        cval = complex(given["cval"]) if array.dtype.kind == "c" else float(given["cval"])
        chunks = default_chunks(warp, array) if chunks is None else chunks
        try:
            chunks = dask_module("array.core").normalize_chunks(chunks, warp.shape, dtype=self.dtype)
        except (TypeError, ValueError, ZeroDivisionError) as error:
            raise ValueError(f"output_chunks does not fit the shape {warp.shape}: {error}") from None
        job = Job(warp, spline, cval, self.dtype, array.shape, array.dtype)
        result: DaskArray = warped(self.label, job, array, chunks)
        return result


def _by_matrix(
    shape: Sequence[int], ndim: int, matrix: Array, offset: Array, plane: Sequence[int] = ()
) -> Warp:
    if matrix.shape == (ndim, ndim) and (scales := as_scales(matrix.tolist(), offset)):
        return Warp(tuple(shape), scales)
    return Warp(tuple(shape), (), matrix.tolist(), offset.tolist(), plane)


def zoom(
    input: ArrayLike,
    zoom: float | Sequence[float],
    output: DTypeLike | None = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
    output_chunks: Any = None,
) -> DaskArray:
    """Apply `fastops.ndimage.zoom` to a Dask array, lazily. See `affine_transform` for `output_chunks`."""
    options = {"output": output, "order": order, "mode": mode, "cval": cval, "prefilter": prefilter}
    call = _Call(ndimage.zoom, input, zoom=zoom, grid_mode=grid_mode, **options)
    factors, shape = in_memory.zoomed_shape(call.array.shape, call.given["zoom"])
    copies = prefilter and all(factor == 1 for factor in factors)
    scales = [] if copies else in_memory.zoom_scales(call.array.shape, shape, grid_mode)
    return call.result(Warp(tuple(shape), scales), output_chunks)


def shift(
    input: ArrayLike,
    shift: float | Sequence[float],
    output: DTypeLike | None = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    output_chunks: Any = None,
) -> DaskArray:
    """Apply `fastops.ndimage.shift` to a Dask array, lazily. See `affine_transform` for `output_chunks`."""
    options = {"output": output, "order": order, "mode": mode, "cval": cval, "prefilter": prefilter}
    call = _Call(ndimage.shift, input, shift=shift, **options)
    distances = in_memory._numbers(call.given["shift"], call.array.ndim, "shift")
    return call.result(Warp(call.array.shape, [Scale(-one) for one in distances]), output_chunks)


def rotate(
    input: ArrayLike,
    angle: float,
    axes: Sequence[int] = (1, 0),
    reshape: bool = True,
    output: DTypeLike | None = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    output_chunks: Any = None,
) -> DaskArray:
    """Apply `fastops.ndimage.rotate` to a Dask array, lazily. See `affine_transform` for `output_chunks`."""
    options = {"output": output, "order": order, "mode": mode, "cval": cval, "prefilter": prefilter}
    call = _Call(ndimage.rotate, input, angle=angle, axes=axes, **options)
    plane, matrix = (
        in_memory._plane(call.given["axes"], call.array.ndim),
        in_memory._rotation(call.given["angle"]),
    )
    shape, offset = in_memory.rotated_frame(call.array.shape, plane, matrix, reshape)
    return call.result(_by_matrix(shape, call.array.ndim, matrix, offset, plane), output_chunks)


def affine_transform(
    input: ArrayLike,
    matrix: ArrayLike,
    offset: float | Sequence[float] = 0.0,
    output_shape: Sequence[int] | None = None,
    output: DTypeLike | None = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    output_chunks: Any = None,
) -> DaskArray:
    """Apply `fastops.ndimage.affine_transform` to a Dask array, lazily.

    `output_chunks` are the result's, in any form that Dask takes. By default they are like the input's, but
    smaller where the result shrinks so much that one would need many chunks of the input.
    """
    array = as_lazy(input, "input")
    shape = array.shape if output_shape is None else whole_numbers(output_shape, "output_shape", 0)
    options = {"output": output, "order": order, "mode": mode, "cval": cval, "prefilter": prefilter}
    pixel = [min(length, 1) for length in shape]
    call = _Call(ndimage.affine_transform, array, matrix=matrix, offset=offset, output_shape=pixel, **options)
    factors, offsets = in_memory._linear_part(
        call.given["matrix"], call.given["offset"], array.ndim, len(shape)
    )
    if factors.ndim == 1:
        return call.result(Warp(shape, in_memory.diagonal_scales(factors, offsets)), output_chunks)
    return call.result(_by_matrix(shape, array.ndim, factors, offsets), output_chunks)
