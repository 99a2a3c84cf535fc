"""The node that stands for hand-written tasks among Dask's expressions."""

from functools import cache, cached_property
from typing import Any

from fastops.dask._inputs import dask_module


class _Methods:
    """The arguments of `from_tasks`. The inputs follow the named parameters."""

    _parameters = ["label", "write", "chunks", "meta"]  # noqa: RUF012

    label: str
    write: Any
    meta: Any
    dependencies: Any
    deterministic_token: str

    def __dask_tokenize__(self) -> Any:
        return dask_module("base").tokenize(self.label, [one._name for one in self.dependencies()])

    @cached_property
    def _name(self) -> str:
        return f"{self.label.rpartition('-')[0]}-{self.deterministic_token}"

    @cached_property
    def _meta(self) -> Any:
        return self.meta

    def _layer(self) -> Any:
        return self.write(self._name, *(one._name for one in self.dependencies()))


@cache
def task_layer() -> type:
    """Return the node's class, which is made on first use so that this module imports without Dask."""
    base = dask_module("array._array_expr._expr").ArrayExpr
    return type("TaskLayer", (_Methods, base), {"__module__": __name__})


def __getattr__(name: str) -> type:  # lets pickle find the class
    if name != "TaskLayer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return task_layer()
