"""Times fastops.dask against dask-image, from building the graph to the stored result.

It prints the tables of the sections "Speed" in docs/dask.md and docs/dask-objects.md.
"""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from itertools import islice
from typing import Any

import dask
import dask.array as da
import dask.callbacks
import numpy as np
import scipy.ndimage
import zarr
from dask_image import ndfilters, ndinterp, ndmeasure
from scipy.spatial.transform import Rotation

import fastops
from fastops.runtime.timing import interleave

# Shape and chunks, for --scale 1.
VOLUME, IMAGE = ((256, 256, 256), (128, 128, 128)), ((4096, 4096), (1024, 1024))
CASES = {
    "median 3x3x3, uint16": ("median_filter", 3, np.uint16, VOLUME),
    "median 5x5, uint8": ("median_filter", 5, np.uint8, IMAGE),
    "3-D Gaussian, sigma 2, float32": ("gaussian_filter", 2, np.float32, VOLUME),
    "3-D Gaussian, sigma 2, uint16": ("gaussian_filter", 2, np.uint16, VOLUME),
    "2-D Gaussian, sigma 2, float32": ("gaussian_filter", 2, np.float32, IMAGE),
}
# Rotations by 22 and by 30 degrees. With round factors, some coordinates would miss an edge by rounding
# alone, where SciPy gives the constant and fastops the sample.
TURNS = {
    3: Rotation.from_euler("xy", (-20, -10), degrees=True).as_matrix(),
    2: Rotation.from_euler("z", 30, degrees=True).as_matrix()[:2, :2],
}
CASES |= {
    "3-D affine, order 1, float32": ("affine_transform", 1, np.float32, VOLUME),
    "3-D affine, order 1, uint16": ("affine_transform", 1, np.uint16, VOLUME),
    "2-D affine, order 1, float32": ("affine_transform", 1, np.float32, IMAGE),
}
OBJECTS, PEER_OBJECTS = 10_000, 25  # dask-image passes over the whole array for each label
CODECS: dict[str, Any] = {"raw": None, "zstd": "auto"}
SLOW_SECONDS = 1.5  # a peer that takes longer is timed only once


@cache
def specimen(shape: tuple[int, ...], dtype: Any) -> Any:
    """Make smooth blobs with a camera's noise, in 8 or 12 bits."""
    rng = np.random.default_rng(0)
    blobs = fastops.image.normalize(fastops.ndimage.gaussian_filter(rng.random(shape, np.float32), 4))
    return rng.poisson(blobs * (180 if dtype == np.uint8 else 3500)).astype(dtype)


def turned(module: Any, array: Any, order: int) -> Any:
    matrix, centre = TURNS[array.ndim], (np.array(array.shape) - 1) / 2
    offset = centre - matrix @ centre
    return module.affine_transform(array, matrix, offset, order=order, output_chunks=array.chunksize)


def contenders(name: str) -> list[Callable[..., Any]]:
    """Return dask-image's function and ours, of an array and a window or an order."""
    if name == "affine_transform":
        return [partial(turned, module) for module in (ndinterp, fastops.dask)]
    return [getattr(module, name) for module in (ndfilters, fastops.dask)]


def timed(function: Callable[..., Any], window: int, source: Any, target: Any) -> float:
    start = time.perf_counter()
    da.store(function(da.from_zarr(source), window), target, lock=False)  # type: ignore[no-untyped-call]
    return time.perf_counter() - start


def stored(path: str, shape: Any, dtype: Any, chunks: Any, codec: str) -> Any:
    return zarr.create_array(
        path, shape=shape, dtype=dtype, chunks=chunks, compressors=CODECS[codec], overwrite=True
    )


def medians(theirs: Callable[[], float], ours: Callable[[], float], rounds: int) -> Any:
    """Return the median seconds of two samplers, which alternate unless the first is slow."""
    fast, slow = ours(), theirs()
    if slow > SLOW_SECONDS:
        return slow, np.median([fast, *(ours() for _ in range(rounds - 1))])
    return np.median([[slow, fast], *islice(interleave([theirs, ours]), rounds - 1)], axis=0)


def compare(name: str, window: int, values: Any, chunks: tuple[int, ...], codec: str, rounds: int) -> Any:
    """Return the median seconds of dask-image and of fastops."""
    with tempfile.TemporaryDirectory() as folder:
        source, theirs, ours = (
            stored(f"{folder}/{one}", values.shape, values.dtype, chunks, codec)
            for one in ("source", "theirs", "ours")
        )
        source[...] = values
        samplers = [
            partial(timed, function, window, source, target)
            for function, target in zip(contenders(name), (theirs, ours), strict=True)
        ]
        seconds = medians(samplers[0], samplers[1], rounds)
        found, wanted = (np.asarray(one, np.float32) for one in (ours, theirs))
        is_float, has_ties = values.dtype.kind == "f", name == "affine_transform"
        if not np.allclose(found, wanted, rtol=1e-5 * is_float, atol=int(has_ties and not is_float)):
            sys.exit(f"{name} of {values.dtype} gives another result than dask-image's")
    return seconds


@cache
def cells(shape: tuple[int, ...]) -> Any:
    """Make a mask of blobs that cover a fifth of it: 3,000 in the volume, and over 10,000 in the image."""
    noise = np.random.default_rng(0).random(shape, np.float32)
    smooth = fastops.ndimage.gaussian_filter(noise, 2 if len(shape) == 3 else 5.5)
    return smooth > np.quantile(smooth[::3, ::3], 0.8)


def compare_labels(mask: Any, chunks: tuple[int, ...], rounds: int) -> Any:
    """Return the median seconds of dask-image's `label` and of ours. Only ours has SciPy's numbers."""

    def labels_by(module: Any, array: Any, _: int) -> Any:
        return module.label(array)[0]

    with tempfile.TemporaryDirectory() as folder:
        source = stored(f"{folder}/source", mask.shape, bool, chunks, "raw")
        source[...] = mask
        targets = [
            stored(f"{folder}/{one}", mask.shape, np.int32, chunks, "raw") for one in ("theirs", "ours")
        ]
        samplers = [
            partial(timed, partial(labels_by, module), 0, source, target)
            for module, target in zip((ndmeasure, fastops.dask), targets, strict=True)
        ]
        seconds = medians(samplers[0], samplers[1], rounds)
        theirs, ours = (np.asarray(one) for one in targets)
    wanted, count = scipy.ndimage.label(mask)
    renumbered = np.zeros(count + 1, np.int32)
    renumbered[ours] = theirs
    if not (
        np.array_equal(ours, wanted) and np.array_equal(renumbered[ours], theirs) and theirs.max() == count
    ):
        sys.exit("label gives other objects than SciPy's or dask-image's")
    return seconds


def compare_means(mask: Any, chunks: tuple[int, ...], rounds: int) -> Any:
    """Return the seconds of dask-image for `PEER_OBJECTS` means, and our median for all `OBJECTS`."""
    labels, values = fastops.ndimage.label(mask)[0], specimen(mask.shape, np.float32)
    index = np.arange(1, min(OBJECTS, labels.max()) + 1)
    found: dict[Any, Any] = {}

    def timed_means(module: Any, count: int) -> float:
        start = time.perf_counter()
        found[module] = module.mean(*map(da.from_zarr, sources), index[:count]).compute()
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        sources = [
            stored(f"{folder}/{one.dtype}", one.shape, one.dtype, chunks, "raw") for one in (values, labels)
        ]
        sources[0][...], sources[1][...] = values, labels
        slow = timed_means(ndmeasure, PEER_OBJECTS)
        fast = np.median([timed_means(fastops.dask, OBJECTS) for _ in range(rounds)])
    wanted = scipy.ndimage.mean(values, labels, index)
    if not all(np.allclose(means, wanted[: len(means)], rtol=1e-5) for means in found.values()):
        sys.exit("mean gives other results than SciPy's")
    return slow, fast


OBJECT_CASES = {
    "3-D label": (compare_labels, VOLUME),
    "2-D label": (compare_labels, IMAGE),
    f"means of {OBJECTS:,} objects, against dask-image's of {PEER_OBJECTS}": (compare_means, IMAGE),
}


def typeset(title: str) -> str:
    return re.sub(r"(?<=\d)x(?=\d)", "\N{MULTIPLICATION SIGN}", title)


def speedup(slow: float, fast: float) -> str:
    return f"{slow / fast:.{int(slow < 9.95 * fast)}f}x"


def scaled(layout: Any, scale: float) -> list[tuple[int, ...]]:
    return [tuple(round(scale * side) for side in sides) for sides in layout]


@fastops.fuse
def edges(array: Any) -> Any:
    smooth = fastops.ndimage.gaussian_filter(array, 1)
    return abs(smooth - array) > 30


GROWING: dict[str, Callable[[Any], Any]] = {
    "affine_transform": lambda array: turned(fastops.dask, array, 1),
    "zoom": lambda array: fastops.dask.zoom(array, 0.8, order=1),
    "distance_transform_edt": lambda array: fastops.dask.distance_transform_edt(array > 1500),
    "a fused function": edges,
    "label of one stored object": lambda array: fastops.dask.label(array)[0],
    "label of a threshold": lambda array: fastops.dask.label(array > 2400)[0],
    "means by label": lambda array: fastops.dask.mean(array, array // 256, range(16)),
}


def held_bytes(value: Any) -> int:
    if isinstance(value, dict | list | tuple):
        return sum(map(held_bytes, value.values() if isinstance(value, dict) else value))
    return value.nbytes if isinstance(value, np.ndarray) else len(value) if isinstance(value, bytes) else 0


class Tiled:
    """A store that repeats one tile and drops what is written, so that no disk adds to the time."""

    def __init__(self, tile: Any, counts: tuple[int, ...]) -> None:
        self.values = np.tile(tile, counts)
        self.shape, self.dtype, self.ndim = self.values.shape, tile.dtype, tile.ndim

    def __getitem__(self, place: Any) -> Any:
        return self.values[place].copy()

    def __setitem__(self, place: Any, chunk: Any) -> None:
        """Drop the chunk."""


def cost(function: Callable[[Any], Any], source: Any, target: Any) -> tuple[int, float, int]:
    """Return the tasks and the seconds of a job whose result is dropped, and the most bytes that waited."""
    start, result = time.perf_counter(), function(source)
    sizes: dict[Any, int] = {}
    held = [0]

    def note(key: Any, value: Any, graph: Any, state: Any, worker: Any) -> None:
        sizes[key] = held_bytes(value)
        freed = [one for one in state["dependencies"][key] if one not in state["cache"]]
        held.append(held[-1] + sizes[key] - sum(sizes.pop(one, 0) for one in freed))

    with dask.callbacks.Callback(posttask=note):  # type: ignore[no-untyped-call]
        da.store(result, target, lock=False)
    return len(result.__dask_graph__()), time.perf_counter() - start, max(held)


def print_growth(side: int, chosen: str) -> None:
    """Print how the costs grow from 4x4x4 chunks to 10x8x8, which are ten times as many."""
    print("\nFor docs/dask.md:\n")
    print(typeset(f"| 64 to 640 chunks of {side}x{side}x{side} | tasks | time | memory | MB held for 640 |"))
    print("|---|--:|--:|--:|--:|")
    tile = specimen((2 * side,) * 3, np.uint16)
    stores = [Tiled(tile, counts) for counts in ((2, 2, 2), (5, 4, 4))]
    sources = [da.from_array(one, side, name=f"tiled-{i}") for i, one in enumerate(stores)]  # type: ignore[no-untyped-call]
    for title in (title for title in GROWING if chosen in f"growth of {title}"):
        small, large = (np.array(cost(GROWING[title], source, stores[0])) for source in sources)
        ratios = " | ".join(f"{ratio:.1f}x" for ratio in large / small)
        print(f"| {title} | {ratios} | {large[2] / 1e6:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=fastops.get_num_threads(), help="Dask's, for both")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="of each side of the arrays and their chunks")
    parser.add_argument("--filter", default="", help="run only the cases whose name holds this")
    options = parser.parse_args()
    packages = ", ".join(f"{one} {version(one)}" for one in ("dask", "dask-image", "scipy", "zarr"))
    print(f"{options.threads} threads, {fastops.active_tier()}, median of {options.rounds}; {packages}\n")
    dask.config.set(scheduler="threads", num_workers=options.threads)
    print("For docs/dask.md:\n\n| work | uncompressed | with Zarr's default zstd |\n|---|--:|--:|")
    for title, (name, window, dtype, layout) in CASES.items():
        if options.filter in title:
            shape, chunks = scaled(layout, options.scale)
            values = specimen(shape, dtype)
            found = [speedup(*compare(name, window, values, chunks, one, options.rounds)) for one in CODECS]
            print(f"| {typeset(title)} | {' | '.join(found)} |", flush=True)
    print(
        "\nFor docs/dask-objects.md:\n\n| work | dask-image, ms | fastops, ms | speedup |\n|---|--:|--:|--:|"
    )
    for title, (comparison, layout) in OBJECT_CASES.items():
        if options.filter in title:
            shape, chunks = scaled(layout, options.scale)
            slow, fast = comparison(cells(shape), chunks, options.rounds)
            print(f"| {title} | {1e3 * slow:.0f} | {1e3 * fast:.0f} | {speedup(slow, fast)} |", flush=True)
    if any(options.filter in f"growth of {title}" for title in GROWING):
        print_growth(round(48 * options.scale), options.filter)


if __name__ == "__main__":
    main()
