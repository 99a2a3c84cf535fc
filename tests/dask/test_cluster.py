import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import fastops
from fastops import image, ndimage
from tests.dask.cluster import LIMIT, SIZE
from tests.outcomes import NIGHTLY
from tests.processes import ROOT

pytestmark = [pytest.mark.peer, pytest.mark.skipif(os.name != "posix", reason="kills a process")]

SHAPE, CHUNKS = (1550, 500, 520) if NIGHTLY else (520, 250, 260), (64, 128, 128)


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)  # gigabytes


def test_a_volume_beyond_the_workers_memory_with_one_of_them_killed(folder):
    import zarr

    source, target = (
        zarr.create_array(folder / name, shape=SHAPE, chunks=CHUNKS, dtype="f4", compressors=None)
        for name in ("source.zarr", "target.zarr")
    )
    assert source.nbytes > 3 * 2 * LIMIT or not NIGHTLY
    slabs = [range(top, min(top + 2 * CHUNKS[0], SHAPE[0])) for top in range(0, SHAPE[0], 2 * CHUNKS[0])]
    rng = np.random.default_rng(0)
    for slab in slabs:
        source[slab.start : slab.stop] = rng.random((len(slab), *SHAPE[1:]), np.float32)

    command = [sys.executable, "-m", "tests.dask.cluster", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert 0 < report["written"] < target.nchunks
    assert report["before"][0]["pid"] not in [worker["pid"] for worker in report["after"]]
    assert {worker["tier"] for worker in report["before"]} == {"scalar", str(fastops.active_tier())}

    parts = []
    for slab in slabs:
        here = slice(slab.start, slab.stop)
        padded = np.concatenate(
            [source[slab.start - 1][None], source[here], source[slab.stop % SHAPE[0]][None]]
        )
        wanted = ndimage.morphological_gradient(padded, SIZE, mode="wrap")[1:-1]
        assert np.array_equal(target[here], wanted), slab
        parts.append(image.statistics(wanted))
    lows, highs, means, stds = np.array([list(part) for part in parts]).T
    weights = [len(slab) for slab in slabs]
    mean = np.average(means, weights=weights)
    std = np.average(stds**2 + (means - mean) ** 2, weights=weights) ** 0.5
    assert report["found"] == pytest.approx([lows.min(), highs.max(), mean, std], rel=1e-9)
