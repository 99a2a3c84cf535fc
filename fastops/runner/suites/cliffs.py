"""The cases on which an operator's usual method would be slow. `tools/cliffs.py` tries many more."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastops.runner.engine.config import DatasetMode
from fastops.runner.suites.cases import Case, Label
from fastops.runner.suites.pictures import NOISE, PHOTO, picture

Shape = tuple[int, ...]
Inputs = Callable[[Shape, str, np.random.Generator], tuple[Any, ...]]

_BLOCK = 16  # the side of a labelled region


def blocks(shape: Shape) -> Any:
    """Return int32 labels from 0 on, one for each block."""
    places = np.indices(shape, sparse=True)
    labels = np.ravel_multi_index([one // _BLOCK for one in places], [math.ceil(n / _BLOCK) for n in shape])
    return labels.astype(np.int32)


def _noise(shape: Shape, dtype: str, rng: np.random.Generator) -> tuple[Any, ...]:
    return (picture(NOISE, shape, dtype, rng),)


def _photo(shape: Shape, dtype: str, rng: np.random.Generator) -> tuple[Any, ...]:
    return (picture(PHOTO, shape, dtype, rng),)


def _regions(shape: Shape, dtype: str, rng: np.random.Generator) -> tuple[Any, ...]:
    return (blocks(shape).astype(dtype),)


def _labelled(shape: Shape, dtype: str, rng: np.random.Generator) -> tuple[Any, ...]:
    return picture(NOISE, shape, dtype, rng), blocks(shape)


def _sampled(count: int, shape: Shape, dtype: str, rng: np.random.Generator) -> tuple[Any, ...]:
    return picture(NOISE, shape, dtype, rng), rng.uniform(1, min(shape) - 2, (len(shape), count))


def _operands(others: list[Shape], shape: Shape, dtype: str, rng: np.random.Generator) -> tuple[Any, ...]:
    return tuple(rng.standard_normal(one, np.dtype(dtype)) for one in (shape, *others))


def _running_mean(size: int, line: Any) -> Any:
    """Return `uniform_filter1d` by a cumulative sum; the usual reference takes a pass for each tap."""
    totals = np.pad(line, (size // 2 + 1, (size - 1) // 2), "symmetric").cumsum()
    return (totals[size:] - totals[:-size]) / size


def _case(group: str, op: str, shape: Shape, dtype: str, inputs: Inputs = _noise, **params: Any) -> Case:
    def make(rng: np.random.Generator) -> tuple[Any, ...]:
        first, *others = inputs(shape, dtype, rng)
        if params.get("memory") == "swapped":
            first = first.astype(first.dtype.newbyteorder())
        return np.asfortranarray(first) if params.get("memory") == "fortran" else first, *others

    return Case(
        op,
        {"shape": shape, "dtype": dtype, **params},
        make,
        mode=DatasetMode.NIGHTLY,
        group=group,
        rtol=1e-4 if op == "nn/Conv2d" else None,
        atol=1 if op == "ndimage/rotate" and dtype == "uint8" else 0,  # at a tie
    )


def _on_images() -> Iterator[Case]:
    long_box = _case("long windows", "ndimage/uniform_filter1d", (10**6,), "float64", size=10**5)
    yield replace(long_box, reference=partial(_running_mean, 10**5))
    options = {"angle": 25, "reshape": False, "order": 1, "mode": "grid-constant"}
    yield _case("interleaved channels", "ndimage/rotate", (1080, 1920, 3), "uint8", _photo, **options)
    for dtype in ("uint8", "uint16"):
        yield _case(
            "small medians", "ndimage/median_filter", (768, 1024), dtype, _photo, size=3, mode="nearest"
        )
    for name in ("maximum", "mean"):
        yield _case("one label", f"ndimage/{name}", (1024, 1024), "float64", _labelled, index=3)
    for name in ("sum_labels", "mean", "variance", "maximum", "median", "center_of_mass"):
        yield _case("tiny arrays", f"ndimage/{name}", (23, 23), "float64", _labelled, index=1)
    yield _case("tiny arrays", "ndimage/binary_erosion", (23, 23), "bool")
    yield _case("tiny arrays", "ndimage/rotate", (23, 23), "float64", angle=25, order=1)
    yield _case("tiny arrays", "ndimage/map_coordinates", (23, 23), "float64", partial(_sampled, 50), order=1)
    fortran = partial(_case, "Fortran order", shape=(96, 112, 128), memory=Label("fortran"))
    yield fortran("ndimage/find_objects", dtype="int32", inputs=_regions)
    yield fortran("ndimage/binary_erosion", dtype="bool", inputs=_photo)
    yield fortran("ndimage/label", dtype="bool", inputs=_photo)
    yield fortran("ndimage/zoom", dtype="float32", zoom=0.75, order=1)
    swapped = partial(_case, "another byte order", memory=Label("swapped"))
    yield swapped("ndimage/map_coordinates", (4096, 4096), "float32", partial(_sampled, 1), order=1)
    yield _case("a short or outer axis", "image/standardize", (4, 512, 512), "float32", axis=0)


def _on_tensors() -> Iterator[Case]:
    layers = ("narrow feature maps", (256, 64, 2, 2), 1), ("small groups", (1, 128, 56, 56), 32)
    for group, shape, groups in layers:
        weight = shape[1], shape[1] // groups, 3, 3
        inputs = partial(_operands, [weight, weight[:1]])
        for layout in ("NCHW", "best"):
            options: dict[str, Any] = {"window": weight, "padding": 1, "groups": groups, "layout": layout}
            yield _case(group, "nn/Conv2d", shape, "float32", inputs, **options)
    for left, right in (((20000, 4, 4), (20000, 4, 1)), ((1024,), (1024, 1024))):
        yield _case("thin products", "nn/matmul", left, "float32", partial(_operands, [right]), window=right)


def cliff_cases() -> Iterator[Case]:
    yield from _on_images()
    yield from _on_tensors()
