"""The cases for ndimage's per-label statistics."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from fastops.runner.engine.config import DatasetMode
from fastops.runner.suites.cases import Case, Label
from fastops.runner.suites.pictures import NOISE, picture

Shape = tuple[int, ...]

_SMALL, _IMAGE, _VOLUME = (96, 160), (2048, 2048), (128, 256, 256)
_COMPACT, _SCATTERED = Label("compact"), Label("scattered")
_SUMS = ("sum_labels", "sum", "mean", "variance", "standard_deviation", "center_of_mass")
_ORDERS = ("minimum", "maximum", "median", "histogram")
_POSITIONS = ("minimum_position", "maximum_position", "extrema")


def _compact(shape: Shape, count: int, rng: np.random.Generator) -> Any:
    """Return a grid of cells with wavy walls, in which those beyond `count` are background."""
    across = math.ceil((count + 1) ** (1 / len(shape)))
    grids, cells = np.indices(shape, sparse=True), np.zeros(shape, np.int32)
    for axis, length in enumerate(shape):
        wave = 0.3 * np.sin(grids[axis - 1] * (5 * across / shape[axis - 1]))
        cells = cells * across + (grids[axis] * (across / length) + wave + 1).astype(np.int32) % across
    numbers = rng.permutation(across ** len(shape)).astype(np.int32) + 1
    return np.where(numbers <= count, numbers, 0)[cells]


def _inputs(
    name: str, shape: Shape, dtype: str, regions: str, count: int, rng: np.random.Generator
) -> tuple[Any, ...]:
    if name in _POSITIONS:  # all different, as SciPy chooses any of equal values
        values = rng.permutation(math.prod(shape)).reshape(shape).astype(dtype)
    else:
        values = picture(NOISE, shape, dtype, rng)
    scattered = regions == _SCATTERED
    labels = rng.integers(count + 1, size=shape, dtype=np.int32) if scattered else _compact(shape, count, rng)
    bins = (0, 1 if values.dtype.kind == "f" else 256**values.itemsize, 64) if name == "histogram" else ()
    return values, *bins, labels, np.arange(1, count + 1)


def _case(mode: DatasetMode, name: str, shape: Shape, dtype: str, regions: Label, count: int) -> Case:
    return Case(
        f"ndimage/{name}",
        {"shape": shape, "dtype": dtype, "regions": regions, "labels": Label(count)},
        partial(_inputs, name, shape, dtype, regions, count),
        mode=mode,
        group="per-label statistics",
    )


def label_cases() -> Iterator[Case]:
    names = (*_SUMS, *_ORDERS, *_POSITIONS)
    for i, name in enumerate(names):
        yield _case(DatasetMode.PRECOMMIT, name, _SMALL, "float32", (_COMPACT, _SCATTERED)[i % 2], 20)
    case = partial(_case, DatasetMode.NIGHTLY, count=1000)
    for i, name in enumerate(_SUMS):
        first, second = (_COMPACT, _SCATTERED)[:: -1 if i % 2 else 1]
        yield case(name, _IMAGE, "float64", first)
        yield case(name, _VOLUME, "float32", second)
        yield case(name, _IMAGE, "uint16", second)
    # SciPy sorts the whole array for these, which takes it a second or more, so each has one case.
    yield case("minimum", _IMAGE, "float64", _COMPACT)
    yield case("maximum", _VOLUME, "uint8", _SCATTERED)
    yield case("median", _IMAGE, "float32", _COMPACT)
    yield case("histogram", _IMAGE, "float64", _COMPACT)
    yield case("minimum_position", _IMAGE, "float32", _SCATTERED)
    yield case("maximum_position", _IMAGE, "float32", _COMPACT)
    yield case("extrema", _IMAGE, "float64", _SCATTERED)
