"""Waits for someone else to import a module, and lends a module the names of another."""

import opcode
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

Callback = Callable[[ModuleType], None]


class _Loader:
    """Stands in for a module's loader until the module is run."""

    def __init__(self, loader: Any, callback: Callback) -> None:
        self._loader, self._callback = loader, callback

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._callback(module)


class ImportWatcher:
    """Between `start` and `stop`, calls back when the named module has run, before its importer gets it.

    With `submodules`, it does so for every module within that package too.
    """

    def __init__(self, name: str, callback: Callback, submodules: bool = False) -> None:
        self._name, self._callback, self._submodules = name, callback, submodules

    def start(self) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def stop(self) -> None:
        if self in sys.meta_path:  # a new list, or an import on another thread would skip a finder
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        watched = name == self._name or (self._submodules and name.startswith(f"{self._name}."))
        if not watched or self not in (finders := sys.meta_path.copy()):
            return None
        for finder in finders[finders.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader, self._callback)  # type: ignore[assignment]
                return spec
        return None


def borrowed_names(theirs: str) -> list[str]:
    """Return the public names of the module `theirs`, or none if it cannot be imported."""
    try:
        return list(import_module(theirs).__all__)
    except ImportError:
        return []


def borrowed(name: str, ours: str, theirs: str, library: str, caller: FrameType | None) -> Any:
    """Return what `name` is in the library's module `theirs`, for the code `caller` that asks `ours`."""
    missing = f"module {ours!r} has no attribute {name!r}"
    if name.startswith("_"):
        raise AttributeError(missing)
    try:
        module = import_module(theirs)
    except ImportError as error:
        # `hasattr` needs an AttributeError, but a from-import would replace its message.
        importing = caller and caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]
        raise (ImportError if importing else AttributeError)(
            f"{missing}: the names of {theirs} that fastops does not implement need {library}, "
            f"which cannot be imported ({error})"
        ) from None
    if not hasattr(module, name):
        raise AttributeError(f"{missing}, and neither has {theirs}")
    return getattr(module, name)
