"""Runs this folder's tests again under Dask's expression backend, which a process chooses once."""

import os
import subprocess
import sys

import pytest

import fastops
from tests.outcomes import NIGHTLY
from tests.processes import ROOT


@pytest.mark.peer
def test_everything_works_with_query_planning():
    options = ["-q", "-x", "-p", "no:cacheprovider", "--tier", str(fastops.active_tier()), "-m", "peer"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "tests/dask", *options, "-k", "not cluster and not query_planning"],
        env=os.environ
        | {"DASK_ARRAY__QUERY_PLANNING": "True", **({} if NIGHTLY else {"HYPOTHESIS_PROFILE": "emulated"})},
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=1800,
    )
    assert done.returncode == 0, done.stdout[-5000:]
