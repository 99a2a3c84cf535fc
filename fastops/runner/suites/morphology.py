"""The cases for ndimage's rank filters and morphology. Each group is held against one peer."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from fastops.runner.engine.config import DatasetMode
from fastops.runner.references.morphology import ball
from fastops.runner.suites.cases import Case, Label
from fastops.runner.suites.pictures import CONTENTS, NOISE, picture

Shape = tuple[int, ...]

_SMALL, _HD, _VOLUME = (96, 160), (1080, 1920), (64, 256, 256)
_NARROW, _WIDE = ("uint8", "uint16", "float32"), ("uint16", "float32")
_EXTREMES, _BINARY = "minimum and maximum", "binary morphology"
_OTHER_MEDIANS = "median, wider types, disks and volumes"
_GREY = (
    "grey_erosion",
    "grey_dilation",
    "grey_opening",
    "grey_closing",
    "morphological_gradient",
    "morphological_laplace",
    "white_tophat",
    "black_tophat",
)


def _inputs(
    name: str, shape: Shape, dtype: str, content: str, radius: int, rng: np.random.Generator
) -> tuple[Any, ...]:
    pixels = picture(content, shape, dtype, rng)
    disk = ball(radius, len(shape)) if radius else None
    if name == "binary_propagation":
        return pixels & (rng.random(shape, np.float32) < 1e-3), disk, pixels
    if disk is None:
        return (pixels,)
    return (pixels, disk) if name.startswith("binary") else (pixels, None, disk)


def _case(
    mode: DatasetMode,
    group: str,
    name: str,
    shape: Shape,
    dtype: str,
    content: str,
    /,
    radius: int = 0,
    **keywords: Any,
) -> Case:
    """Make a case whose footprint or structure, if there is a `radius`, is a disk or a ball."""
    window = {"radius": Label(radius)} if radius else {}
    return Case(
        f"ndimage/{name}",
        {"shape": shape, "dtype": dtype, "content": content, **window, **keywords},
        partial(_inputs, name, shape, dtype, content, radius),
        mode=mode,
        group=group,
    )


def _others(mode: DatasetMode, shape: Shape, iterations: int) -> Iterator[Case]:
    """Yield one case for each function that has no speed target of its own."""
    case = partial(_case, mode, "other rank filters and grey morphology")
    yield case("minimum_filter1d", shape, "float32", NOISE, size=9, axis=0)
    yield case("maximum_filter1d", shape, "uint8", NOISE, size=9, axis=1)
    yield case("rank_filter", shape, "uint8", NOISE, rank=2, size=3)
    yield case("percentile_filter", shape, "float32", NOISE, percentile=25, size=3)
    yield from (case(name, shape, "uint8", NOISE, radius=2) for name in _GREY[::2])
    yield from (case(name, shape, "float32", NOISE, size=5) for name in _GREY[1::2])
    structures = partial(Case, mode=mode, group="binary structures")
    params = {"rank": 2 if mode == DatasetMode.PRECOMMIT else 3, "connectivity": 2}
    yield structures("ndimage/generate_binary_structure", params, lambda rng: ())
    yield structures("ndimage/iterate_structure", {"iterations": iterations}, lambda rng: ball(1, 2))


def _binary(case: Callable[..., Case], shape: Shape, content: str, radii: Shape) -> Iterator[Case]:
    for radius, name in product(radii, ("binary_erosion", "binary_dilation")):
        yield case(name, shape, "bool", content, radius)
    yield case("binary_opening", shape, "bool", content, 2)
    yield case("binary_closing", shape, "bool", content, iterations=3)
    for name in ("binary_hit_or_miss", "binary_propagation", "binary_fill_holes"):
        yield case(name, shape, "bool", content)


def _precommit() -> Iterator[Case]:
    case = partial(_case, DatasetMode.PRECOMMIT)
    yield case(_EXTREMES, "minimum_filter", _SMALL, "uint8", NOISE, size=15)
    yield case(_EXTREMES, "maximum_filter", _SMALL, "float32", NOISE, radius=4)
    yield case("median, 3x3 and 5x5", "median_filter", _SMALL, "uint16", NOISE, size=5, mode="nearest")
    yield case("median, uint8", "median_filter", _SMALL, "uint8", NOISE, size=9, mode="nearest")
    yield case(_OTHER_MEDIANS, "median_filter", _SMALL, "float32", NOISE, size=7)
    yield from _binary(partial(case, _BINARY), (256, 320), NOISE, (1,))
    yield from _others(DatasetMode.PRECOMMIT, _SMALL, 3)


def _extremes(case: Callable[..., Case], content: str) -> Iterator[Case]:
    """Yield the cases of the minimum filter for noise, or else of the maximum, which is the same kernel."""
    name = "minimum_filter" if content == NOISE else "maximum_filter"
    for dtype in _NARROW:
        yield from (case(_EXTREMES, name, _HD, dtype, content, size=n) for n in (3, 5, 9, 21, 51))
        yield from (case(_EXTREMES, name, _HD, dtype, content, radius=n) for n in (2, 4, 8, 15))
    for dtype in ("float64", "bool"):
        wide = partial(case, f"{_EXTREMES}, float64 and bool", name)
        yield from (wide(_HD, dtype, content, size=n) for n in (3, 15, 51))
        yield from (wide(_HD, dtype, content, radius=n) for n in (2, 5))
        yield wide((360, 640), dtype, content, radius=15)


def _medians(case: Callable[..., Case], content: str) -> Iterator[Case]:
    def median(group: str, shape: Shape, dtype: str, **keywords: Any) -> Case:
        return case(group, "median_filter", shape, dtype, content, **keywords)

    # OpenCV's median has this border alone.
    for dtype, size in product(_NARROW, (3, 5)):
        yield median("median, 3x3 and 5x5", _HD, dtype, size=size, mode="nearest")
    for size in (7, 9, 11, 15, 25, 51):
        yield median("median, uint8", _HD, "uint8", size=size, mode="nearest")
    # SciPy's time grows with the window, to minutes at full size. These take it about a second at most.
    for dtype in _WIDE:
        for size, shape in ((7, (720, 1280)), (15, (270, 480)), (31, (160, 240)), (51, (128, 160))):
            yield median(_OTHER_MEDIANS, shape, dtype, size=size)
    for dtype in ("uint8", "float32"):
        yield median(_OTHER_MEDIANS, (720, 1280), dtype, radius=3)
        yield median(_OTHER_MEDIANS, (270, 480), dtype, radius=7)
    for dtype in _WIDE:
        yield median(_OTHER_MEDIANS, (32, 128, 256), dtype, size=3)
        yield median(_OTHER_MEDIANS, (16, 128, 128), dtype, size=5)
    for dtype, size in product(_WIDE, (7, 15, 51)):
        yield median("median, wider types at full size", _HD, dtype, size=size)


def _nightly() -> Iterator[Case]:
    case = partial(_case, DatasetMode.NIGHTLY)
    for content in CONTENTS:
        yield from _extremes(case, content)
        yield from _medians(case, content)
        yield from _binary(partial(case, _BINARY), _HD, content, (1, 5, 15))
        yield from _binary(partial(case, f"{_BINARY}, 3-D"), _VOLUME, content, (1, 3))
    yield from _others(DatasetMode.NIGHTLY, _HD, 15)


def _gapped(shape: Shape, dtype: str, function: Any, rng: np.random.Generator) -> tuple[Any, ...]:
    pixels = picture(NOISE, shape, dtype, rng)
    pixels[:-1][rng.random(shape)[:-1] < 0.01] = np.nan
    return pixels, function


def reduction_cases() -> Iterator[Case]:
    """Yield NumPy's reductions over windows with gaps. SciPy takes up to 30 microseconds for each pixel."""
    for mode, shape, sizes in (
        (DatasetMode.PRECOMMIT, (24, 32), (5,)),
        (DatasetMode.NIGHTLY, (160, 160), (5, 15)),
    ):
        for name, function, size in product(("generic", "vectorized"), (np.nanmean, np.nanmedian), sizes):
            yield Case(
                f"ndimage/{name}_filter",
                {"shape": shape, "dtype": "float32", "function": Label(function.__name__), "size": size},
                partial(_gapped, shape, "float32", function),
                mode=mode,
                group=f"{name}_filter with NaN",
            )


def morphology_cases() -> Iterator[Case]:
    yield from _precommit()
    yield from _nightly()
