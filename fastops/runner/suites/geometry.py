"""The cases for ndimage's interpolation. Each of the first two groups has a speed target."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from fastops.runner.engine.config import DatasetMode
from fastops.runner.suites.cases import Case
from fastops.runner.suites.pictures import NOISE, picture

Shape = tuple[int, ...]

_ALIGNED, _WARPS = "zoom and shift", "rotate, affine_transform and map_coordinates"
_RESIZE, _PREFILTER = "zoom, as scikit-image resizes RGB", "spline prefilter"
_ZOOMS = {2: 1.5, 3: (1.5, 0.75, 0.75)}  # the volume's voxels become cubes
_SHIFTS = {2: (10.3, -4.6), 3: (2.4, 10.3, -4.6)}


def _tilt(shape: Shape) -> tuple[Any, Any]:
    """Return the matrix and offset that turn, shear and enlarge about the centre."""
    turn = np.array([[0.913, 0.071, -0.043], [-0.127, 0.887, 0.293], [0.059, -0.311, 0.941]])
    matrix, centre = turn[-len(shape) :, -len(shape) :], (np.array(shape) - 1) / 2
    return matrix, centre - matrix @ centre


def _ripples(shape: Shape) -> Any:
    """Return a smooth field of displacements of up to five samples, as registration gives."""
    places = np.indices(shape, np.float64)
    grid = np.indices(shape, np.float64, sparse=True)
    for axis, along in enumerate(places):
        along += 3 * np.sin(grid[axis - 1] / 37 + 1) + 2 * np.cos(grid[axis] / 23)
    return places


def _inputs(name: str, shape: Shape, dtype: str, rng: np.random.Generator) -> tuple[Any, ...]:
    pixels = picture(NOISE, shape, dtype, rng)
    if name == "affine_transform":
        return pixels, *_tilt(shape)
    return (pixels, _ripples(shape)) if name == "map_coordinates" else (pixels,)


def _case(mode: DatasetMode, group: str, name: str, shape: Shape, dtype: str, /, **keywords: Any) -> Case:
    return Case(
        f"ndimage/{name}",
        {"shape": shape, "dtype": dtype, **keywords},
        partial(_inputs, name, shape, dtype),
        mode=mode,
        group=group,
        atol=1 if dtype == "uint8" and keywords["order"] else 0,  # at a tie
    )


def _precommit() -> Iterator[Case]:
    case, shape = partial(_case, DatasetMode.PRECOMMIT), (96, 160)
    yield case(
        _RESIZE, "zoom", (*shape, 3), "uint8", zoom=(1.5, 1.5, 1), order=1, mode="mirror", grid_mode=True
    )
    yield case(_ALIGNED, "shift", shape, "float32", shift=_SHIFTS[2], order=3)
    yield case(_WARPS, "rotate", shape, "float32", angle=25, order=3)
    yield case(_WARPS, "affine_transform", (12, 32, 40), "float32", order=1)
    yield case(_WARPS, "map_coordinates", shape, "float64", order=1)
    yield case(_PREFILTER, "spline_filter", shape, "float64", order=3)
    yield case(_PREFILTER, "spline_filter1d", shape, "float32", order=5, axis=0)


def _nightly() -> Iterator[Case]:
    case, image = partial(_case, DatasetMode.NIGHTLY), (2048, 2048)
    for shape in (image, (128, 256, 256)):
        for order in (0, 1, 3):
            yield case(_ALIGNED, "zoom", shape, "float32", zoom=_ZOOMS[len(shape)], order=order)
            yield case(_ALIGNED, "shift", shape, "float32", shift=_SHIFTS[len(shape)], order=order)
        for order in (1, 3):
            yield case(
                _WARPS, "rotate", shape, "float32", angle=25, axes=(-2, -1), reshape=False, order=order
            )
            yield case(_WARPS, "affine_transform", shape, "float32", order=order)
            yield case(_WARPS, "map_coordinates", shape, "float32", order=order)
    for dtype, factor, order in (("uint8", 1.5, 0), ("float64", 0.4, 1), ("float32", 0.75, 3)):
        options = {"zoom": (factor, factor, 1), "order": order, "mode": "mirror", "grid_mode": True}
        yield case(_RESIZE, "zoom", (1080, 1920, 3), dtype, **options)
    yield case(_PREFILTER, "spline_filter", image, "float64", order=3)
    yield case(_PREFILTER, "spline_filter1d", image, "float32", order=5, axis=0)


def geometry_cases() -> Iterator[Case]:
    yield from _precommit()
    yield from _nightly()
