"""Spline interpolation in plain NumPy. It covers real input, in the modes that the runner's cases use."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from fastops.runtime.timing import Call

_BLOCK = 1 << 14  # outputs at a time, so that they stay in cache
_SLACK = 1e-11  # a computed coordinate that lies no farther outside was pushed there by rounding
_MODES = ("constant", "mirror")
_REST_OF_PERIOD = {
    "mirror": slice(-2, 0, -1),
    "reflect": slice(None, None, -1),
    "nearest": slice(None, None, -1),
    "grid-wrap": slice(0),
}


def _spline(x: Any, order: int) -> Any:
    """Evaluate the B-spline as a sum of truncated powers."""
    reach = (order + 1) / 2 - np.abs(x)
    total = sum(
        (-1) ** k * math.comb(order + 1, k) * math.prod([np.maximum(reach - k, 0)] * order)
        for k in range(order // 2 + 1)
    )
    return total / math.factorial(order)


def spline_coefficients(array: Any, order: int, axes: Iterable[int], mode: str = "mirror") -> Any:
    """Return the B-spline coefficients: the spectrum of one period of each line, divided by the spline's."""
    result = array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
    for axis in axes if order > 1 else ():
        lines = np.atleast_2d(np.moveaxis(result, axis, -1))
        if (n := lines.shape[-1]) > 1:
            back = _REST_OF_PERIOD.get(mode, _REST_OF_PERIOD["mirror"])
            period = n + len(range(n)[back])
            angles = 2 * np.pi * np.fft.rfftfreq(period)
            response = sum(_spline(k, order) * np.cos(k * angles) for k in range(-2, 3))
            for block in np.array_split(lines, min(len(lines), 1 + lines.size // _BLOCK)):
                for part in (block.real, block.imag) if array.dtype.kind == "c" else (block,):
                    spectrum = np.fft.rfft(np.concatenate([part, part[..., back]], -1))
                    part[...] = np.fft.irfft(spectrum / response, period)[..., :n]
    return result


def _taps(at: Any, n: int, order: int, mode: str, slack: float) -> list[tuple[Any, Any]]:
    """Return the indices and weights of each tap. Outside, in mode "constant", the weights are zero."""
    period, counts = max(2 * n - 2, 1), (mode == "mirror") | ((at >= -slack) & (at <= n - 1 + slack))
    first = np.floor(at + 0.5 * (order % 2 == 0)).astype(np.intp) - order // 2
    taps = [(first + k, (first + k) % period) for k in range(order + 1)]
    if mode == "grid-constant":
        return [(k.clip(0, n - 1), (k == k.clip(0, n - 1)) * _spline(at - k, order)) for k, _ in taps]
    return [(np.minimum(i, period - i), counts * (_spline(at - k, order) if order else 1)) for k, i in taps]


def _like(values: Any, dtype: Any) -> Any:
    if dtype.kind == "f":
        return values.astype(dtype, order="C")
    limits = np.iinfo(dtype)
    return np.clip(values + np.copysign(0.5, values), limits.min, limits.max).astype(dtype, order="C")


def _on_grid(array: Any, places: list[Any], order: int, mode: str) -> Any:
    values = spline_coefficients(array, order, range(array.ndim))
    for axis, at in enumerate(places):
        lines = np.moveaxis(values, axis, 0)
        values = np.zeros((len(at), *lines.shape[1:]))
        step = max(1, 16 * _BLOCK // lines[0].size)
        for top in range(0, len(at), step):
            for indices, weights in _taps(at[top : top + step], len(lines), order, mode, _SLACK):
                values[top : top + step] += (lines[indices].T * weights).T
        values = np.moveaxis(values, 0, axis)
    return _like(values, array.dtype)


def _summed(values: Any, taps: list[list[tuple[Any, Any]]], offsets: Any = 0) -> Any:
    if not taps:
        return values.take(offsets)
    return sum(weights * _summed(values, taps[1:], offsets + steps) for steps, weights in taps[0])


def _at_points(
    array: Any, shape: Any, places: Callable[[Any], Any], slack: float, order: int, mode: str
) -> Any:
    """Interpolate an output of `shape`. `places` turns indices of outputs into coordinates of the input."""
    values = np.ascontiguousarray(spline_coefficients(array, order, range(array.ndim)))
    result = np.empty(math.prod(shape), array.dtype)
    for start in range(0, result.size, _BLOCK):
        indices = np.unravel_index(np.arange(start, min(start + _BLOCK, result.size)), shape)
        taps = [
            [(i * (stride // 8), weights) for i, weights in _taps(at, n, order, mode, slack)]
            for at, n, stride in zip(places(indices), values.shape, values.strides, strict=True)
        ]
        result[start : start + _BLOCK] = _like(_summed(values, taps), array.dtype)
    return result.reshape(shape)


def _affine(array: Any, matrix: Any, offset: Any, shape: Any, order: int, mode: str) -> Any:
    return _at_points(array, shape, lambda indices: matrix @ indices + offset[:, None], _SLACK, order, mode)


def _rotated(array: Any, angle: float, axes: list[int], reshape: bool, order: int, mode: str) -> Any:
    cosine, sine = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    matrix, planes = np.array([[cosine, sine], [-sine, cosine]]), np.moveaxis(array, axes, (-2, -1))
    sides = np.array(planes.shape[-2:])
    shape = (np.abs(matrix) @ sides + 0.5).astype(int) if reshape else sides
    offset = (sides - 1) / 2 - matrix @ ((shape - 1) / 2)
    result = np.empty((*planes.shape[:-2], *shape), array.dtype)
    for index in np.ndindex(planes.shape[:-2]):
        result[index] = _affine(planes[index], matrix, offset, tuple(shape), order, mode)
    return np.moveaxis(result, (-2, -1), axes)


def _if_covered(input: Any, mode: str, function: Callable[..., Any], *arguments: Any) -> Call | None:
    """Return the call if the mode is covered at the order, which is the last of the `arguments`."""
    covered = mode in _MODES or (mode, arguments[-1]) == ("grid-constant", 1)
    return partial(function, input, *arguments, mode) if covered and input.dtype.kind in "iuf" else None


class NumpyGeometry:
    def ndimage_spline_filter(self, input: Any, order: int = 3) -> Call:
        return partial(spline_coefficients, input, order, range(input.ndim))

    def ndimage_spline_filter1d(self, input: Any, order: int = 3, axis: int = -1) -> Call:
        return partial(spline_coefficients, input, order, [axis])

    def ndimage_zoom(
        self, input: Any, zoom: Any, order: int = 3, mode: str = "constant", grid_mode: bool = False
    ) -> Call | None:
        sizes = [
            (n, round(n * z)) for n, z in zip(input.shape, np.broadcast_to(zoom, input.ndim), strict=True)
        ]
        places = [
            (np.arange(m) + 0.5) * (n / m) - 0.5 if grid_mode else np.arange(m) * ((n - 1) / max(m - 1, 1))
            for n, m in sizes
        ]
        return _if_covered(input, mode, _on_grid, places, order)

    def ndimage_shift(self, input: Any, shift: Any, order: int = 3, mode: str = "constant") -> Call | None:
        places = [
            np.arange(n) - s for n, s in zip(input.shape, np.broadcast_to(shift, input.ndim), strict=True)
        ]
        return _if_covered(input, mode, _on_grid, places, order)

    def ndimage_rotate(
        self,
        input: Any,
        angle: float,
        axes: Any = (1, 0),
        reshape: bool = True,
        order: int = 3,
        mode: str = "constant",
    ) -> Call | None:
        return _if_covered(input, mode, _rotated, angle, sorted(a % input.ndim for a in axes), reshape, order)

    def ndimage_affine_transform(
        self, input: Any, matrix: Any, offset: Any = 0.0, order: int = 3, mode: str = "constant"
    ) -> Call | None:
        if np.shape(matrix) != (input.ndim, input.ndim):
            return None
        offsets = np.broadcast_to(offset, input.ndim)
        return _if_covered(input, mode, _affine, np.asarray(matrix), offsets, input.shape, order)

    def ndimage_map_coordinates(
        self, input: Any, coordinates: Any, order: int = 3, mode: str = "constant"
    ) -> Call | None:
        shape = coordinates.shape[1:]
        return _if_covered(input, mode, _at_points, shape, lambda indices: coordinates[:, *indices], 0, order)
