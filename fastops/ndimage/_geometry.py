"""Resizing, shifting, rotating and warping by spline interpolation. docs/geometry.md has the details."""

import math
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import FLOAT64, Array, overlap, real_number, stand_in, unmasked
from fastops._refusals import RefusedCall, RefusedSize, RefusedType, RefusedValue
from fastops.ndimage._arguments import Output, as_input, as_integer, as_output, per_axis
from fastops.ndimage._degrees import cosine_and_sine
from fastops.ndimage._footprints import as_array
from fastops.ndimage._resampling import Scale, Spline, looked_up, resample, stretched, transformed
from fastops.ndimage._splines import CUT_OFF, ENDS_SHARED, as_mode, as_order

_MOST_AXES = 31  # the drivers add one, and NumPy 1 allows 32


def _checked(input: ArrayLike, order: int, mode: str, prefilter: bool) -> tuple[Array, Spline]:
    order, array = as_order(order), as_input(input)
    _check_rank(array.ndim, "input")
    return array, Spline(order, as_mode(mode), bool(prefilter) and order > 1)


def _check_rank(ndim: int, argument: str) -> None:
    if not 0 < ndim <= _MOST_AXES:
        raise RefusedCall(
            f"input and output rank must be > 0 and at most {_MOST_AXES}, but {argument} has {ndim} axes"
        )


def _output(output: Output, input: Array, shape: Sequence[int]) -> Array:
    _check_rank(len(shape), "output")
    if min(shape) < 0:
        raise RefusedValue(f"negative dimensions are not allowed, but the output's shape is {tuple(shape)}")
    if output is None:
        return np.empty(shape, input.dtype.char)
    if isinstance(output, np.ndarray) and output.shape != tuple(shape):
        raise RefusedCall(f"output shape not correct: output is {output.shape}, the result {tuple(shape)}")
    return as_output(output, stand_in(tuple(shape), input.dtype), promote=True)


def _numbers(values: Any, count: int, argument: str) -> list[float]:
    return [real_number(value, argument) for value in per_axis(values, count, argument)]


def _listed(values: Any, argument: str) -> list[Any]:
    if not np.iterable(values):
        raise RefusedType(f"{argument} must be a sequence of integers, not {values!r:.80}")
    return list(values)


def _copied(input: Array, output: Array) -> Array:
    """Copy without interpolating, but round and saturate integers as interpolation does."""
    if output.dtype.kind not in "iu" or np.can_cast(input.dtype, output.dtype):
        output[...] = input
    elif input.dtype.kind == "f":
        resample(partial(stretched, [Scale()] * input.ndim), input, output, Spline(0, CUT_OFF, False), 0)
    else:
        held, allowed = np.iinfo(input.dtype), np.iinfo(output.dtype)
        output[...] = input.clip(max(held.min, allowed.min), min(held.max, allowed.max))
    return output


def zoomed_shape(given: Sequence[int], zoom: Any) -> tuple[Sequence[Any], list[int]]:
    """Return a factor for each axis, and the result's shape."""
    factors = per_axis(zoom, len(given), "zoom")
    for factor in factors:
        if not math.isfinite(value := real_number(factor, "zoom")):
            raise (RefusedValue if math.isnan(value) else RefusedSize)(f"zoom must be finite, not {value}")
    shape = [int(round(n * factor)) for n, factor in zip(given, factors, strict=True)]  # noqa: RUF046
    return factors, shape


def zoom_scales(given: Sequence[int], shape: Sequence[int], grid_mode: bool) -> list[Scale]:
    half, less = (0.5, 0) if grid_mode else (0.0, 1)
    return [
        Scale(half, (n - less) / (m - less) if m != less else 1.0, -half)
        for n, m in zip(given, shape, strict=True)
    ]


def zoom(
    input: ArrayLike,
    zoom: float | Sequence[float],
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> Array:
    """Resize by `zoom`, one factor for all axes or one for each, with a spline of `order` 0 to 5.

    With `grid_mode` the outer edges of the outermost pixels keep their places, and otherwise their centres.
    Nothing is smoothed before shrinking. Without `prefilter` the input is taken as the spline's coefficients.

    Examples
    --------
    >>> zoom([0.0, 4.0], 2.5, order=1)
    array([0., 1., 2., 3., 4.])
    >>> zoom([0.0, 4.0], 2, order=1, mode="nearest", grid_mode=True)
    array([0., 1., 3., 4.])
    """
    array, spline = _checked(input, order, mode, prefilter)
    factors, shape = zoomed_shape(array.shape, zoom)
    result = _output(output, array, shape)
    if prefilter and all(factor == 1 for factor in factors):
        return _copied(array, result)
    if grid_mode and spline.mode in (CUT_OFF, ENDS_SHARED):
        warnings.warn(
            f"It is recommended to use mode = grid-{mode} with grid_mode, since {mode!r} ends at the centres "
            "of the outermost pixels",
            stacklevel=2,
        )
    scales = zoom_scales(array.shape, shape, grid_mode)
    return resample(partial(stretched, scales), array, result, spline, cval)


def shift(
    input: ArrayLike,
    shift: float | Sequence[float],
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> Array:
    """Move the content towards higher indices by `shift`, one distance for all axes or one for each.

    Examples
    --------
    >>> shift([2.0, 4.0, 8.0], 0.5, order=1, mode="nearest")
    array([2., 3., 6.])
    """
    array, spline = _checked(input, order, mode, prefilter)
    scales = [Scale(-distance) for distance in _numbers(shift, array.ndim, "shift")]
    return resample(partial(stretched, scales), array, _output(output, array, array.shape), spline, cval)


def map_coordinates(
    input: ArrayLike,
    coordinates: ArrayLike,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> Array:
    """Interpolate the input at the given places: ``coordinates[axis]`` has the output's shape.

    Examples
    --------
    >>> map_coordinates([[0.0, 1.0], [2.0, 3.0]], [[0.5, 1, 9], [0.5, 0, 0]], order=1, cval=-1)
    array([ 1.5,  2. , -1. ])
    """
    array, spline = _checked(input, order, mode, prefilter)
    places = unmasked(coordinates, "coordinates")
    if places.dtype.kind not in "biuf" or places.dtype.char == "e" or places.itemsize > 8:
        raise (RefusedType if places.dtype.kind == "c" else RefusedCall)(
            f"data type not supported: coordinates has dtype {places.dtype}; use integers, float32 or float64"
        )
    if places.ndim < 2 or len(places) != array.ndim:
        raise RefusedCall(
            f"invalid shape for coordinate array: coordinates is {places.shape}, "
            f"but must be {array.ndim}, the input's rank, followed by the output's shape"
        )
    result = _output(output, array, places.shape[1:])
    places = places.copy() if output is not None and overlap(places, np.asarray(result)) else places
    return resample(partial(looked_up, places), array, result, spline, cval)


def _linear_part(matrix: ArrayLike, offset: Any, rank: int, out_rank: int) -> tuple[Array, Array]:
    """Return the matrix and the offset, taken apart if they came in homogeneous form."""
    factors = as_array(matrix, float, "matrix")
    if factors.ndim not in (1, 2) or len(factors) == 0:
        raise RefusedCall(f"no proper affine matrix provided: matrix has shape {factors.shape}")
    if factors.shape in ((rank, rank + 1), (rank + 1, rank + 1)):
        if len(factors) > rank and factors[rank].tolist() != (bottom := [0] * rank + [1]):
            raise RefusedValue(f"a homogeneous matrix must end in the row {bottom}, not {factors[rank]}")
        factors, offset = factors[:rank, :rank], factors[:rank, rank]
    if len(factors) != rank:
        raise RefusedCall(f"affine matrix has wrong number of rows: {len(factors)} for {rank} input axes")
    if factors.shape[-1] != out_rank:
        raise RefusedCall(
            f"affine matrix has wrong number of columns: {factors.shape[-1]} for {out_rank} output axes"
        )
    offsets = np.asarray(per_axis(offset, rank, "offset"), FLOAT64)
    if offsets.ndim != 1:
        raise RefusedCall(f"no proper offset provided: offset has shape {offsets.shape}")
    return factors, offsets


def diagonal_scales(factors: Array, offsets: Array) -> list[Scale]:
    pairs = zip(factors.tolist(), offsets.tolist(), strict=True)
    return [Scale(start / factor, factor) if factor else Scale(0.0, 0.0, start) for factor, start in pairs]


def affine_transform(
    input: ArrayLike,
    matrix: ArrayLike,
    offset: float | Sequence[float] = 0.0,
    output_shape: Sequence[int] | None = None,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> Array:
    """Warp the input so that output `i` is its value at ``matrix @ i + offset``.

    `matrix` may also be its diagonal alone, or hold the offset as one more column, with or without the last
    row of homogeneous coordinates. `output_shape` is by default that of `output`, or else of the input.

    Examples
    --------
    >>> affine_transform([[1, 2], [3, 4]], [[0, 1], [1, 0]], order=0)
    array([[1, 3],
           [2, 4]])
    """
    array, spline = _checked(input, order, mode, prefilter)
    if output_shape is None:
        output_shape = (output if isinstance(output, np.ndarray) else array).shape
    shape = [as_integer(n, "output_shape") for n in _listed(output_shape, "output_shape")]
    result = _output(output, array, shape)
    factors, offsets = _linear_part(matrix, offset, array.ndim, result.ndim)
    if factors.ndim == 2:
        return resample(partial(transformed, factors, offsets), array, result, spline, cval)
    return resample(partial(stretched, diagonal_scales(factors, offsets)), array, result, spline, cval)


def _plane(axes: Sequence[int], ndim: int) -> list[int]:
    if ndim < 2:
        raise RefusedValue(f"input array should be at least 2D, not {ndim}D")
    given = _listed(axes, "axes")
    if len(given) != 2 or not all(float(axis).is_integer() for axis in given):
        raise RefusedValue(f"axes must be two integers, not {axes!r:.80}")
    if not all(-ndim <= axis < ndim for axis in given) or (given[0] - given[1]) % ndim == 0:
        raise RefusedValue(f"invalid rotation plane specified: axes is {axes}, and the input has {ndim} axes")
    return sorted(int(axis) % ndim for axis in given)


def _rotation(angle: float) -> Array:
    if not math.isfinite(degrees := real_number(angle, "angle")):
        raise RefusedValue(f"angle must be finite, not {degrees}")
    cosine, sine = cosine_and_sine(degrees)
    # As SciPy's ufuncs choose their loop:
    narrow = type(angle) not in (int, float) and np.can_cast(np.asarray(angle).dtype, np.float32)
    return np.array([[cosine, sine], [-sine, cosine]], np.float32 if narrow else FLOAT64).astype(FLOAT64)


def rotated_frame(
    given: Sequence[int], plane: list[int], matrix: Array, reshape: bool
) -> tuple[list[int], Array]:
    """Return the result's shape, and the offset that keeps the centre of the plane in its place."""
    shape, (down, across) = list(given), plane
    height, width = shape[down], shape[across]
    if reshape:
        corners = (matrix @ np.array([[0, 0, height, height], [0, width, 0, width]], FLOAT64)).tolist()
        shape[down], shape[across] = (int(max(along) - min(along) + 0.5) for along in corners)
    centre = matrix @ np.array([(shape[down] - 1) / 2, (shape[across] - 1) / 2])
    return shape, np.array([(height - 1) / 2, (width - 1) / 2]) - centre


def rotate(
    input: ArrayLike,
    angle: float,
    axes: Sequence[int] = (1, 0),
    reshape: bool = True,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> Array:
    """Turn each plane of the two `axes` about its centre, anticlockwise by `angle` degrees.

    With `reshape` the output grows to hold the whole input.

    Examples
    --------
    >>> rotate([[1, 2, 3], [4, 5, 6]], 90, order=1)
    array([[3, 6],
           [2, 5],
           [1, 4]])
    """
    array = unmasked(input, "input")
    plane, matrix = _plane(axes, array.ndim), _rotation(angle)
    array, spline = _checked(array, order, mode, prefilter)
    shape, offset = rotated_frame(array.shape, plane, matrix, reshape)
    result = _output(output, array, shape)
    axes = plane + [axis for axis in range(array.ndim) if axis not in plane]
    source, target = array.transpose(axes), np.asarray(result).transpose(axes)
    resample(partial(transformed, matrix, offset), source, target, spline, cval)
    return result
