"""The backends whose functions have the cases' own names and arguments."""

from functools import partial
from importlib import import_module
from typing import Any

from fastops.runner.cases import Case
from fastops.runtime.extras import require
from fastops.runtime.tiers import active_tier, on_tier, use_tier
from fastops.runtime.timing import Call

MODULES = ("ndimage", "image")


def _bind(package: str, case: Case, inputs: tuple[Any, ...]) -> "partial[Any]":
    module_name, _, name = case.op.partition("/")
    module = import_module(f"{package}.{module_name}")
    # The generic filters take another of the module's functions, which a case gives by name.
    keywords = {
        key: getattr(module, value) if key.startswith("derivative") and isinstance(value, str) else value
        for key, value in case.keywords.items()
    }
    return partial(getattr(module, name), *inputs, **keywords)


def own_operator(case: Case) -> "partial[Any] | None":
    """fastops' function with the case's keywords, if the case is for one of its modules."""
    return _bind("fastops", case, ()) if case.op.partition("/")[0] in MODULES else None


class FastopsBackend:
    def __init__(self, tier: str | None = None) -> None:
        with use_tier(active_tier() if tier is None else tier) as self.tier:
            self.name = "fastops" if tier is None else f"fastops:{self.tier}"

    def prepare(self, case: Case, inputs: tuple[Any, ...]) -> Call | None:
        operator = own_operator(case)
        return None if operator is None else on_tier(self.tier, partial(operator, *inputs))


class ScipyBackend:
    name = "scipy"

    def __init__(self) -> None:
        self.packages = {"scipy": require("scipy", "the backend scipy", "peers").__version__}

    def prepare(self, case: Case, inputs: tuple[Any, ...]) -> Call | None:
        return _bind("scipy", case, inputs) if case.op.startswith("ndimage/") else None
