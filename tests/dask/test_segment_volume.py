"""The example that goes from Zarr to labels and a table, on threads and on a cluster."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from fastops import ndimage
from fastops.skimage import morphology
from tests.dask.chunking import expressions
from tests.dask.cluster import LIMIT
from tests.dask.segmenting_cluster import EXAMPLE
from tests.outcomes import NIGHTLY
from tests.processes import ROOT

pytestmark = pytest.mark.peer

CELL, SIGMA, HALO, THRESHOLD, SPECK = 11, 1, 4, 0.5, 1500  # a speck is a single cell
OPTIONS = ["--sigma", str(SIGMA), "--threshold", str(THRESHOLD), "--max-speck", str(SPECK)]


def slabs(volume):
    return [slice(top, top + volume.chunks[0]) for top in range(0, volume.shape[0], volume.chunks[0])]


def write_volume(folder, shape, chunks):
    """Noisy cubes, so many of them bright that some objects wind through the whole volume."""
    import zarr

    volume = zarr.create_array(
        folder / "volume.zarr", shape=shape, chunks=chunks, dtype="f8", compressors=None
    )
    rng = np.random.default_rng(0)
    cells, noise = rng.random([n // CELL + 1 for n in shape]) < 0.33, rng.normal(0, 0.1, shape[1:])
    z, y, x = (np.arange(n) // CELL for n in shape)
    for slab in slabs(volume):
        volume[slab] = cells[:, y][:, :, x][z[slab]] + noise
    return volume


def check_results(folder, volume):
    """Compare with the whole volume's labels in memory, and return how many chunks the widest box spans."""
    import zarr

    mask = np.empty(volume.shape, bool)
    for slab in slabs(volume):
        above = min(slab.start, HALO)
        smooth = ndimage.gaussian_filter(volume[slab.start - above : slab.stop + HALO], SIGMA, output="f4")
        mask[slab] = smooth[above : above + volume.chunks[0]] > THRESHOLD
    labels, count = ndimage.label(morphology.remove_small_objects(mask, max_size=SPECK))
    stored, sizes, sums = zarr.open_array(folder / "labels.zarr"), 0, 0
    for slab in slabs(volume):
        assert np.array_equal(stored[slab], labels[slab]), slab
        sizes += np.bincount(labels[slab].ravel(), minlength=count + 1)
        sums += np.bincount(labels[slab].ravel(), volume[slab].ravel(), count + 1)
    table = np.genfromtxt(folder / "objects.csv", delimiter=",", names=True)
    assert table["label"].tolist() == list(range(1, count + 1))
    assert table["num_pixels"].tolist() == sizes[1:].tolist()
    np.testing.assert_allclose(table["intensity_mean"], sums[1:] / sizes[1:], rtol=1e-9)
    boxes = np.array([table[f"bbox{i}"] for i in range(6)]).T
    assert [tuple(map(slice, box[:3], box[3:])) for box in boxes] == ndimage.find_objects(labels)
    return ((boxes[:, 3:] - boxes[:, :3]) / volume.chunks).prod(1).max()


def test_on_threads(tmp_path):
    if expressions():
        pytest.skip("Dask's expressions have no from_zarr")

    def example(*arguments):
        command = [sys.executable, EXAMPLE, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    volume = write_volume(tmp_path, (70, 60, 65), (32, 32, 32))
    assert "100% Completed" in example("volume.zarr", *OPTIONS).stdout
    check_results(tmp_path, volume)
    assert "labels.zarr exists" in example("volume.zarr").stderr


@pytest.mark.skipif(os.name != "posix", reason="kills a process")
def test_on_a_cluster_with_a_worker_killed(tmp_path):
    try:
        layout = ((1050, 710, 721), (64, 96, 96)) if NIGHTLY else ((200, 150, 170), (40, 40, 48))
        volume = write_volume(tmp_path, *layout)
        assert volume.nbytes >= 8 * 2 * LIMIT or not NIGHTLY
        command = [sys.executable, "-m", "tests.dask.segmenting_cluster", tmp_path, "volume.zarr", *OPTIONS]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=1500)
        assert done.returncode == 0, done.stderr
        report = json.loads(done.stdout)
        assert report["status"] == 0, done.stderr
        assert 0 < report["written"] < volume.nchunks
        assert len(set(report["before"]) - set(report["after"])) == 1, done.stderr  # none ran out of memory
        assert "100% Completed" in (tmp_path / "printed.txt").read_text()
        assert check_results(tmp_path, volume) > volume.nchunks / 4
    finally:
        shutil.rmtree(tmp_path)  # gigabytes
