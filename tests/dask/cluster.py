"""Filters a stored volume on a cluster of local processes, and prints what happened as JSON.

    python -m tests.dask.cluster FOLDER

The folder holds `source.zarr` and an empty `target.zarr`. A worker is killed once a third is written.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

LIMIT = 256 << 20  # bytes, for each of two workers
SIZE = (3, 5, 5)


def state():
    import fastops  # not above, where a worker would import it before it has its environment

    return {"pid": os.getpid(), "tier": str(fastops.active_tier())}


def main(folder):
    import dask.array as da
    import zarr
    from distributed import Client, Nanny, Scheduler, SpecCluster

    import fastops

    def worker(**env):
        options = {"nthreads": 1, "memory_limit": LIMIT, "local_directory": folder, "host": "127.0.0.1"}
        return {"cls": Nanny, "options": {"env": env, **options}}

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    scheduler = {"cls": Scheduler, "options": local}
    workers = {"best": worker(), "plain": worker(FASTOPS_TIER="scalar")}
    with SpecCluster(workers, scheduler) as cluster, Client(cluster) as client:
        before = list(client.run(state).values())
        source, target = da.from_zarr(folder / "source.zarr"), zarr.open_array(folder / "target.zarr")
        edges = fastops.dask.morphological_gradient(source, SIZE, mode="wrap")
        job = client.compute(da.store(edges, target, lock=False, compute=False))
        while (written := target.nchunks_initialized) < target.nchunks / 3 and not job.done():
            time.sleep(0.1)
        os.kill(before[0]["pid"], signal.SIGKILL)
        job.result()
        client.wait_for_workers(2)
        found = client.compute(list(fastops.dask.statistics(da.from_zarr(target))), sync=True)
        after = list(client.run(state).values())
    print(
        json.dumps({"before": before, "after": after, "written": written, "found": list(map(float, found))})
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
