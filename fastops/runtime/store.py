"""Measurements kept between runs: one small JSON file for each, in the user's cache directory.

A file holds {"format": 1, "key": {...}, "data": ...}. The key names the subject and everything that the
figures depend on. The store is only a cache: whatever is wrong with it costs a measurement, never an error.
"""

import hashlib
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from fastops._support.files import write_atomically
from fastops._version import __version__
from fastops.runtime.cpu import cpu_model
from fastops.runtime.threads import get_num_threads
from fastops.runtime.tiers import active_tier

FORMAT = 1

T = TypeVar("T")


def cache_dir() -> Path:
    """Return FASTOPS_CACHE_DIR, or else the folder `fastops` in the platform's place for caches."""
    if own := os.environ.get("FASTOPS_CACHE_DIR"):
        return Path(os.path.expanduser(own))
    variable, default = {
        "win32": ("LOCALAPPDATA", "~/AppData/Local"),
        "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
    }.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))
    return Path(os.path.expanduser(os.environ.get(variable) or default), "fastops")


def _locate(subject: str, device: str) -> tuple[Path, dict[str, object]]:
    key: dict[str, object] = {
        "subject": subject,
        "cpu": cpu_model(),
        "tier": active_tier().value,
        "threads": get_num_threads(),
        "device": device,
        "version": __version__,
    }
    digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
    return cache_dir() / f"{subject}-{digest}.json", key


def load(subject: str, parse: Callable[[Any], T], device: str = "cpu") -> T | None:
    """Return what `save` stored under the present tier and thread count, if `parse` accepts it.

    `parse` refuses data by raising ValueError, TypeError or LookupError.
    """
    path, key = _locate(subject, device)
    with suppress(OSError, ValueError, TypeError, LookupError, OverflowError, RecursionError):
        stored = json.loads(path.read_bytes())
        if stored["format"] == FORMAT and stored["key"] == key:
            return parse(stored["data"])
    return None


def save(subject: str, data: object, device: str = "cpu") -> None:
    path, key = _locate(subject, device)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, json.dumps({"format": FORMAT, "key": key, "data": data}, indent=1) + "\n")
