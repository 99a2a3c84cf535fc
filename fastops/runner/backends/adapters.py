"""Backends that translate each operator into another library's calls."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import islice
from typing import Any

from fastops.runner.instruments.quiet import wait_for_quiet
from fastops.runner.suites.cases import Case
from fastops.runtime.timing import Call, interleave, seconds


class Adapters:
    """The method `ndimage_sobel` prepares "ndimage/sobel". An argument that it lacks is unsupported."""

    def prepare(self, case: Case, inputs: tuple[Any, ...]) -> Call | None:
        adapter = getattr(self, case.op.replace("/", "_"), None) if "/" in case.op else None
        if adapter is None:
            return None
        try:
            inspect.signature(adapter).bind(*inputs, **case.keywords)
        except TypeError:
            return None
        call: Call | None = adapter(*inputs, **case.keywords)
        return call


def import_peer(module: str, package: str) -> Any:
    """Import a backend's library that no extra installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(f"the backend {module} needs the package {package} ({error})") from error


def quickest(*calls: Call) -> Call:
    """Time several ways to one result, such as one in each layout, and return the quickest."""
    wait_for_quiet()
    rounds = islice(interleave([partial(seconds, call) for call in calls]), 1, 6)  # the first warms up
    times = [min(column) for column in zip(*rounds, strict=True)]
    return calls[times.index(min(times))]


def is_planar(array: Any, axes: Any) -> bool:
    """Return whether the filter is over the rows and columns of an image."""
    return tuple(range(array.ndim) if axes is None else axes) == (0, 1) and array.ndim <= 3


@contextmanager
def thread_count(n: int, get: Callable[[], int], put: Callable[[int], object]) -> Iterator[None]:
    before = get()
    put(n)
    try:
        yield
    finally:
        put(before)
