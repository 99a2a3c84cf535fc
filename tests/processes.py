"""Runs code in a new interpreter, from the root of the checkout."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def python(code, *, env=None, before=(), check=True):
    """Run `code` in a new interpreter, with `env` added to a clean environment."""
    clean = {k: v for k, v in os.environ.items() if not k.endswith(("_NUM_THREADS", "FASTOPS_TIER"))}
    done = subprocess.run(
        [*before, sys.executable, "-c", code],
        env=clean | (env or {}),
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert not check or done.returncode == 0, done.stderr
    return done
