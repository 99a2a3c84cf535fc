"""What runs a case: fastops on any tier, and the peers that it is compared with."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from fastops.runner.backends.numexpr import NumexprBackend
from fastops.runner.backends.numpy import NumpyBackend
from fastops.runner.backends.oaconvolve import OverlapAddBackend
from fastops.runner.backends.opencv import OpenCVBackend
from fastops.runner.backends.pillow import PillowBackend
from fastops.runner.backends.region_peers import Cc3dBackend, EdtBackend
from fastops.runner.backends.same_interface import FastopsBackend, ScipyBackend, UnfusedBackend
from fastops.runner.backends.torch import TorchBackend
from fastops.runner.suites.cases import Case
from fastops.runtime.timing import Call


class Backend(Protocol):
    """Runs cases.

    A backend may also have `use_threads(n)`, a context manager that the whole run is wrapped in, and
    `packages`, a mapping of the versions to record.
    """

    @property
    def name(self) -> str: ...

    def prepare(self, case: Case, inputs: tuple[Any, ...]) -> Call | None:
        """Return the call to time, which returns the result; None if the case is not supported."""


BUILT_IN: dict[str, Callable[[], Backend]] = {
    "fastops": FastopsBackend,
    "unfused": UnfusedBackend,
    "numpy": NumpyBackend,
    "scipy": ScipyBackend,
    "opencv": OpenCVBackend,
    "torch": TorchBackend,
    "pillow": PillowBackend,
    "edt": EdtBackend,
    "cc3d": Cc3dBackend,
    "numexpr": NumexprBackend,
    "oaconvolve": OverlapAddBackend,
}


def find_backend(given: Backend | str, added: Sequence[Backend] = ()) -> Backend:
    """Return `given` itself, or the backend of that name among those `added` and the built-in ones."""
    if not isinstance(given, str):
        if not (isinstance(getattr(given, "name", None), str) and hasattr(given, "prepare")):
            raise TypeError(f"a backend must be a name, or have `name` and `prepare`; got {given!r:.80}")
        return given
    name = given.strip().lower()
    for backend in added:
        if backend.name.lower() == name:
            return backend
    if name.startswith("fastops:"):
        return FastopsBackend(name.removeprefix("fastops:"))
    if name not in BUILT_IN:
        choices = ", ".join([*BUILT_IN, "fastops:TIER", *(backend.name for backend in added)])
        raise ValueError(f"backend is {given!r}, not one of {choices}")
    return BUILT_IN[name]()


def unique_names(names: Sequence[str]) -> list[str]:
    """Return the names, with a number added to each one that has occurred before.

    Examples
    --------
    >>> unique_names(["fastops", "scipy", "fastops"])
    ['fastops', 'scipy', 'fastops#2']
    """
    counts = [names[: i + 1].count(name) for i, name in enumerate(names)]
    return [name if count == 1 else f"{name}#{count}" for name, count in zip(names, counts, strict=True)]
