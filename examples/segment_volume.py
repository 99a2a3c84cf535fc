"""Segments a Zarr volume of any size, and writes its labels to Zarr and a table of its objects to CSV."""

# mypy: allow-untyped-calls

import argparse
import csv
import math
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import zarr
from dask.diagnostics.progress import ProgressBar

import fastops.dask as lazy

PROPERTIES = ("label", "num_pixels", "bbox", "centroid", "intensity_mean", "intensity_max")


def compute(title: str, work: Any, client: Any) -> Any:
    """Return the result of lazy work, with a progress bar."""
    print(title, flush=True)
    if client is None:
        with ProgressBar():
            return work.compute()
    from distributed import progress

    future = client.compute(work)
    progress(future, notebook=False)
    print()
    return future.result()


def find_labels(volume: Any, sigma: float, threshold: float, max_speck: int) -> Any:
    """Return the lazy labels of the bright objects."""
    mask = lazy.gaussian_filter(volume, sigma, output=np.float32) > threshold
    labels, _count = lazy.label(lazy.remove_small_objects(mask, max_size=max_speck))
    return labels


def write_csv(table: dict[str, Any], path: Path) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(table)
        writer.writerows(zip(*(column.tolist() for column in table.values()), strict=True))


def segment(options: argparse.Namespace, client: Any) -> None:
    volume = da.from_zarr(zarr.open_array(options.volume.resolve(), mode="r"))
    if volume.ndim not in (2, 3):
        raise ValueError(f"{options.volume} has the shape {volume.shape}, but it needs two or three axes")
    print(f"{volume.shape} {volume.dtype} in {volume.npartitions} chunks, {volume.nbytes / 1e9:.3g} GB")
    threshold = options.threshold
    if threshold is None:
        threshold = compute(
            "choosing a threshold", lazy.mean(volume) + lazy.standard_deviation(volume), client
        )
        print(f"the threshold is {threshold:.6g}")
    if not math.isfinite(threshold):
        raise ValueError(f"the threshold is {threshold}; give a finite one with --threshold")

    labels = find_labels(volume, options.sigma, threshold, options.max_speck)
    target: Any = zarr.create_array(
        options.labels.resolve(), shape=labels.shape, chunks=labels.chunksize, dtype=labels.dtype
    )
    compute("labelling", da.store(labels, target, lock=False, compute=False), client)

    # Measuring the stored labels is a step of its own, or Dask would hold the volume until they are known.
    table = compute("measuring", lazy.regionprops_table(da.from_zarr(target), volume, PROPERTIES), client)
    write_csv(table, options.table)
    print(f"wrote {len(table['label'])} objects to {options.labels} and {options.table}")


def connect(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    from distributed import Client

    return Client(address)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("volume", type=Path, help="a Zarr array of two or three axes")
    parser.add_argument("--sigma", type=float, default=2, help="of the smoothing, in pixels; default: 2")
    parser.add_argument("--threshold", type=float, help="default: the mean plus one standard deviation")
    parser.add_argument("--max-speck", type=int, default=20, help="drop objects up to this size; default: 20")
    parser.add_argument("--labels", type=Path, default=Path("labels.zarr"), help="default: labels.zarr")
    parser.add_argument("--table", type=Path, default=Path("objects.csv"), help="default: objects.csv")
    parser.add_argument("--scheduler", help="the address of a distributed cluster; default: local threads")
    options = parser.parse_args()
    if dask.config.get("array.query-planning", False):
        parser.error("Dask's expression backend has no from_zarr or store; turn array.query-planning off")
    if options.labels.exists():
        parser.error(f"{options.labels} exists; remove it, or name another with --labels")
    if not options.table.parent.is_dir():
        parser.error(f"there is no folder {options.table.parent} for --table")
    try:
        with connect(options.scheduler) as client:
            segment(options, client)
    except (OSError, TypeError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
