"""Users' cases and backends: the lists CASES and BACKENDS in a Python file or behind an entry point."""

import importlib.metadata
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib.machinery import SourceFileLoader
from typing import Any

from fastops.runner.engine.errors import describe
from fastops.runner.suites.cases import Case

ENTRY_POINT_GROUP = "fastops.runner"


@dataclass
class Plugins:
    cases: list[Case] = field(default_factory=list)
    backends: list[Any] = field(default_factory=list)  # for kernel cases
    model_backends: list[Any] = field(default_factory=list)

    def add(self, origin: str, read: Callable[[], Mapping[str, Any]]) -> None:
        try:
            names = read()
            cases, backends = list(names.get("CASES", ())), list(names.get("BACKENDS", ()))
        except (Exception, SystemExit) as error:
            raise ValueError(f"the plugin {origin} failed to load: {describe(error)}") from error
        if not cases and not backends:
            raise ValueError(f"the plugin {origin} defines neither CASES nor BACKENDS")
        if not all(isinstance(case, Case) for case in cases):
            raise ValueError(f"CASES of the plugin {origin} must hold Case objects only")
        for backend in backends:
            runs = hasattr(backend, "prepare") or hasattr(backend, "load_model")
            if isinstance(backend, type) or not runs or not isinstance(getattr(backend, "name", None), str):
                raise ValueError(
                    f"BACKENDS of the plugin {origin} must hold objects with a `name` and either `prepare` "
                    f"or `load_model`, not {backend!r:.80}"
                )
        self.cases += cases
        self.backends += [backend for backend in backends if hasattr(backend, "prepare")]
        self.model_backends += [backend for backend in backends if hasattr(backend, "load_model")]


def _attributes(entry: importlib.metadata.EntryPoint) -> Mapping[str, Any]:
    return dict(vars(entry.load()))


def _execute(file: str) -> Mapping[str, Any]:
    loader = SourceFileLoader(f"fastops_plugin_{abs(hash(file))}", file)
    spec = importlib.util.spec_from_loader(loader.name, loader)
    assert spec is not None
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    if (folder := os.path.dirname(os.path.abspath(file))) not in sys.path:
        sys.path.append(folder)  # for the modules beside it
    # From the source: bytecode is dated to the second, and a file may be edited between two quick runs.
    exec(loader.source_to_code(loader.get_data(file), file), vars(module))
    return vars(module)


def load_plugins(files: Iterable[str | os.PathLike[str]] = ()) -> Plugins:
    """Load what the installed packages add, in the order of their entry points' names, and then the files."""
    found = Plugins()
    for entry in sorted(importlib.metadata.entry_points(group=ENTRY_POINT_GROUP), key=lambda one: one.name):
        found.add(entry.value, partial(_attributes, entry))
    for file in files:
        found.add(str(file), partial(_execute, os.fspath(file)))
    return found
