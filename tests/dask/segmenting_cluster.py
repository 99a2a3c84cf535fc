"""Runs examples/segment_volume.py on a cluster of local processes, and prints what happened as JSON.

    python -m tests.dask.segmenting_cluster FOLDER [the example's arguments]

The example runs in the folder. A worker is killed once a fifth of `labels.zarr` is written.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.dask.cluster import LIMIT

EXAMPLE = Path(__file__).parents[2] / "examples/segment_volume.py"


def written(folder):
    return sum(len(files) for _, _, files in os.walk(folder / "labels.zarr/c"))


def main(folder, arguments):
    import zarr
    from distributed import Client, LocalCluster

    total = zarr.open_array(folder / arguments[0]).nchunks
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, memory_limit=LIMIT, local_directory=folder, **options
        ) as cluster,
        Client(cluster) as client,
        (folder / "printed.txt").open("w") as printed,
    ):
        before = sorted(client.run(os.getpid).values())
        command = [sys.executable, EXAMPLE, *arguments, "--scheduler", cluster.scheduler_address]
        with subprocess.Popen(command, cwd=folder, stdout=printed) as example:
            while written(folder) < total / 5 and example.poll() is None:
                time.sleep(0.02)
            os.kill(before[0], signal.SIGKILL)
            at_death = written(folder)
        client.wait_for_workers(2, timeout=120)
        after = sorted(client.run(os.getpid).values())
    print(json.dumps({"before": before, "after": after, "written": at_death, "status": example.returncode}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
