"""The cases for ndimage's distance transform, connected components and bounding boxes."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from fastops.runner.engine.config import DatasetMode
from fastops.runner.references.morphology import neighbours
from fastops.runner.suites.cases import Case, Label
from fastops.runner.suites.pictures import CONTENTS, NOISE, PHOTO, picture

Shape = tuple[int, ...]

_SMALL, _IMAGE, _VOLUME = (128, 160), (2048, 2048), (128, 256, 256)
_EDT = "distance_transform_edt"
_TILE = 32


def _mask(shape: Shape, content: str, connectivity: int, rng: np.random.Generator) -> tuple[Any, ...]:
    pixels = picture(content, shape, bool, rng)
    return (pixels, neighbours(len(shape), connectivity)) if connectivity else (pixels,)


def _labels(shape: Shape, content: str, rng: np.random.Generator) -> Any:
    """Return labels in which the foreground of each tile is one object."""
    tiles = np.ix_(*(np.arange(n) // _TILE for n in shape))
    numbers = np.ravel_multi_index(tiles, [n // _TILE + 1 for n in shape]).astype(np.int32) + 1
    return numbers * picture(content, shape, bool, rng)


def _case(
    mode: DatasetMode, name: str, shape: Shape, content: str, connectivity: int = 0, **keywords: Any
) -> Case:
    structure = {"connectivity": Label(connectivity)} if connectivity else {}
    return Case(
        f"ndimage/{name}",
        {"shape": shape, "dtype": "bool", "content": content, **structure, **keywords},
        partial(_mask, shape, content, connectivity),
        mode=mode,
        rtol=1e-6 if name == _EDT else None,  # OpenCV and the edt package give float32
        group=f"{name}, with indices" if "return_indices" in keywords else name,
    )


def _boxes(mode: DatasetMode, shape: Shape, content: str) -> Case:
    params = {"shape": shape, "dtype": "int32", "content": content}
    return Case(
        "ndimage/find_objects", params, partial(_labels, shape, content), mode=mode, group="find_objects"
    )


def region_cases() -> Iterator[Case]:
    case = partial(_case, DatasetMode.PRECOMMIT)
    yield case(_EDT, _SMALL, NOISE)
    yield case("label", _SMALL, NOISE, 1)
    yield _boxes(DatasetMode.PRECOMMIT, _SMALL, NOISE)
    case = partial(_case, DatasetMode.NIGHTLY)
    for shape, content in product((_IMAGE, _VOLUME), CONTENTS):
        yield case(_EDT, shape, content)
        yield from (case("label", shape, content, connectivity) for connectivity in (1, len(shape)))
    yield case(_EDT, _VOLUME, PHOTO, sampling=(2.5, 0.7, 0.7))
    yield case(_EDT, _IMAGE, PHOTO, return_indices=True)
    yield from (_boxes(DatasetMode.NIGHTLY, shape, PHOTO) for shape in (_IMAGE, _VOLUME))
