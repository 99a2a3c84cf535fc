"""Times fastops.dask against dask-image, from building the graph to the stored result. Prints Markdown."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from itertools import islice
from typing import Any

import dask
import dask.array as da
import numpy as np
import zarr
from dask_image import ndfilters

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
CODECS: dict[str, Any] = {"zstd": "auto", "raw": None}


def specimen(shape: tuple[int, ...], dtype: Any) -> Any:
    """Make smooth blobs with a camera's noise, in 8 or 12 bits."""
    rng = np.random.default_rng(0)
    blobs = fastops.image.normalize(fastops.ndimage.gaussian_filter(rng.random(shape, np.float32), 4))
    return rng.poisson(blobs * (180 if dtype == np.uint8 else 3500)).astype(dtype)


def timed(function: Callable[..., Any], window: int, source: Any, target: Any) -> float:
    start = time.perf_counter()
    da.store(function(da.from_zarr(source), window), target, lock=False)  # type: ignore[no-untyped-call]
    return time.perf_counter() - start


def compare(name: str, window: int, values: Any, chunks: tuple[int, ...], codec: str, rounds: int) -> Any:
    """Return the median seconds of dask-image and of fastops."""
    with tempfile.TemporaryDirectory() as folder:
        source, theirs, ours = (
            zarr.create_array(
                f"{folder}/{one}",
                shape=values.shape,
                dtype=values.dtype,
                chunks=chunks,
                compressors=CODECS[codec],
            )
            for one in ("source", "theirs", "ours")
        )
        source[...] = values
        samplers = [
            partial(timed, getattr(module, name), window, source, target)
            for module, target in ((ndfilters, theirs), (fastops.dask, ours))
        ]
        seconds = np.median(list(islice(interleave(samplers), rounds)), axis=0)
        if not np.allclose(ours[...], theirs[...], rtol=1e-5 if values.dtype.kind == "f" else 0, atol=0):
            sys.exit(f"{name} of {values.dtype} gives another result than dask-image's")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=fastops.get_num_threads(), help="Dask's, for both")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="of each side of the arrays and their chunks")
    parser.add_argument("--filter", default="", help="run only the cases whose name holds this")
    options = parser.parse_args()
    packages = ", ".join(f"{one} {version(one)}" for one in ("dask", "dask-image", "scipy", "zarr"))
    print(f"{options.threads} threads, {fastops.active_tier()}, median of {options.rounds}; {packages}\n")
    print("| work | Zarr | dask-image, ms | fastops, ms | speedup |\n|---|---|--:|--:|--:|")
    dask.config.set(scheduler="threads", num_workers=options.threads)
    for title, (name, window, dtype, layout) in CASES.items():
        if options.filter not in title:
            continue
        shape, chunks = (tuple(round(options.scale * side) for side in sides) for sides in layout)
        values = specimen(shape, dtype)
        for codec in CODECS:
            slow, fast = compare(name, window, values, chunks, codec, options.rounds)
            print(
                f"| {title} | {codec} | {1e3 * slow:.0f} | {1e3 * fast:.0f} | {slow / fast:.1f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
