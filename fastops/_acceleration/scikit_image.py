"""Puts the functions of `fastops.skimage` in the place of scikit-image's, in every module that holds them.

scikit-image loads its files on first use, and they import one another in circles. So nothing is loaded from
here: each function is replaced in the file that defines it, as soon as that has run.
"""

import sys
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

from fastops._acceleration.replacements import Replacement, rebind
from fastops._acceleration.scipy_checks import is_foreign
from fastops.skimage._library import MODULES, TESTED_RELEASES

_THEIRS = "skimage"
_PACKAGES = frozenset(f"{_THEIRS}.{name}" for name in MODULES)


class _Replacement(Replacement):
    _library, _other_signature = _THEIRS, "the arguments do not fit fastops' signature"

    def _ours(self) -> Any:
        """Return our function without its own fallback, so that a call that it declines is counted."""
        return getattr(sys.modules[f"fastops.{self.__module__}"], self.__name__).__wrapped__

    def _objection(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        if (release := getattr(sys.modules.get(_THEIRS), "__version__", None)) not in TESTED_RELEASES:
            return f"scikit-image {release} has not been tested with fastops"
        # A geometric transform has `__array__`, but `warp` takes it as the function that it is.
        kinds: list[type] = [type(one) for one in (*args, *kwargs.values()) if not callable(one)]
        for kind in filter(is_foreign, kinds):
            return f"an argument is a {kind.__module__}.{kind.__qualname__}"
        return ""


def _replacements(file: str, names: dict[str, Any]) -> Iterator[_Replacement]:
    """Yield a replacement for each function that we have among those that a file of scikit-image defines."""
    package = file.rpartition(".")[0]
    if package in _PACKAGES:
        for name in import_module(f"fastops.{package}").__all__:
            if type(found := names.get(name)) is _Replacement:
                yield found
            elif callable(found) and getattr(found, "__module__", None) == file:
                yield _Replacement(package, name, found)


def replace(module: ModuleType) -> None:
    """Replace the functions of a file that has just run, or for `skimage` itself those of all that have."""
    if module.__name__ != _THEIRS:
        names = vars(module)
        names.update({one.__name__: one for one in _replacements(module.__name__, names)})
        return
    found = {
        id(one.__wrapped__): one
        for file, loaded in sys.modules.copy().items()
        if file.startswith(f"{_THEIRS}.") and loaded is not None
        for one in _replacements(file, vars(loaded))
    }
    if found:
        rebind(lambda value: found.get(id(value), value))


def restore() -> None:
    """Put scikit-image's functions back, also in the modules that were imported meanwhile."""
    rebind(lambda value: value.__wrapped__ if type(value) is _Replacement else value)
