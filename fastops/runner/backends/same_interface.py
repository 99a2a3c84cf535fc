"""The backends whose functions have the cases' own names and arguments."""

from functools import cache, partial
from importlib import import_module
from typing import Any

from fastops._fusion import fuse
from fastops._support.extras import require
from fastops.formats import convert_layout
from fastops.runner.backends.adapters import quickest
from fastops.runner.suites.augmentation import PIPELINE, augment
from fastops.runner.suites.cases import Case
from fastops.runner.suites.fusion import PROGRAMS
from fastops.runtime.tiers import active_tier, on_tier, use_tier
from fastops.runtime.timing import Call

MODULES = {"fastops": ("ndimage", "image", "nn", "elementwise", "layout"), "scipy": ("ndimage",)}
# Made from all inputs but the first, before the clock starts.
LAYERS = ("nn/Conv2d", "nn/ConvTranspose2d", "nn/Linear")

_fused = cache(fuse)  # so that a program keeps its schedules between visits, as under the decorator


def supports(case: Case, package: str = "fastops") -> bool:
    if case.op in PROGRAMS:
        return True
    module, _, name = case.op.partition("/")
    return module in MODULES[package] and name in vars(import_module(f"{package}.{module}"))


def operator_of(case: Case, package: str = "fastops") -> "partial[Any]":
    """Return the function of a supported case, with the case's keywords. A program is not yet fused."""
    if case.op in PROGRAMS:
        return partial(PROGRAMS[case.op], import_module(f"{package}.ndimage"), **case.keywords)
    module_name, _, name = case.op.partition("/")
    module = import_module(f"{package}.{module_name}")
    # The generic filters take another of the module's functions, which a case gives by name.
    keywords = {
        key: getattr(module, value) if key.startswith("derivative") and isinstance(value, str) else value
        for key, value in case.keywords.items()
    }
    return partial(getattr(module, name), **keywords)


class FastopsBackend:
    def __init__(self, tier: str | None = None) -> None:
        with use_tier(active_tier() if tier is None else tier) as self.tier:
            self.name = "fastops" if tier is None else f"fastops:{self.tier}"

    def prepare(self, case: Case, inputs: tuple[Any, ...]) -> Call | None:
        if case.op == PIPELINE:
            return on_tier(self.tier, partial(augment, *inputs, **case.keywords))
        if not supports(case):
            return None
        operator = operator_of(case)
        if case.op in PROGRAMS:
            operator = partial(_fused(operator.func), *operator.args, **operator.keywords)
        layout = {"layout": operator.keywords.pop("layout")} if "layout" in operator.keywords else {}
        if case.op in LAYERS:
            operator, inputs = operator(*inputs[1:]), inputs[:1]
        if layout.get("layout") != "best":
            return on_tier(self.tier, partial(operator, *inputs, **layout))
        last = partial(operator, convert_layout(inputs[0], "NCHW", "NHWC"), *inputs[1:], layout="NHWC")
        calls = partial(operator, *inputs), lambda: last().transpose(0, 3, 1, 2)
        return quickest(*(on_tier(self.tier, call) for call in calls))


class UnfusedBackend:
    """Runs the programs of `fuse` without the decorator: on fastops' filters and NumPy's arithmetic."""

    name = "unfused"

    def prepare(self, case: Case, inputs: tuple[Any, ...]) -> Call | None:
        return partial(operator_of(case), *inputs) if case.op in PROGRAMS else None


class ScipyBackend:
    name = "scipy"

    def __init__(self) -> None:
        self.packages = {"scipy": require("scipy", "the backend scipy", "peers").__version__}

    def prepare(self, case: Case, inputs: tuple[Any, ...]) -> Call | None:
        return partial(operator_of(case, "scipy"), *inputs) if supports(case, "scipy") else None
