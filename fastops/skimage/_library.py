"""What the modules take from an installed scikit-image: other names, and the calls that ours decline."""

import functools
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, ParamSpec, TypeVar

from fastops._refusals import Uncovered
from fastops._support.imports import borrowed, borrowed_names

MODULES = (
    "color",
    "exposure",
    "feature",
    "filters",
    "filters.rank",
    "measure",
    "metrics",
    "morphology",
    "restoration",
    "segmentation",
    "transform",
)
TESTED_RELEASES = frozenset({"0.26.0"})

P = ParamSpec("P")
R = TypeVar("R")


def other_names(ours: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return the `__getattr__` and `__dir__` that give our module the rest of scikit-image's names."""
    theirs = ours.removeprefix("fastops.")

    def attribute(name: str) -> Any:
        if f"{theirs}.{name}".removeprefix("skimage.") in MODULES:
            return import_module(f"{ours}.{name}")
        return borrowed(name, ours, theirs, "scikit-image", sys._getframe().f_back)

    def names() -> list[str]:
        module = sys.modules[ours]
        return sorted({*vars(module), *module.__all__, *borrowed_names(theirs)})

    return attribute, names


def stands_for(module: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Mark a function as ours for its namesake in `skimage.<module>`, which gets the `Uncovered` calls."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def with_fallback(*args: P.args, **kwargs: P.kwargs) -> R:
            try:
                return function(*args, **kwargs)
            except Uncovered as refusal:
                try:
                    theirs: Callable[P, R] = getattr(import_module(f"skimage.{module}"), function.__name__)
                except ImportError:
                    raise Uncovered(
                        f"{refusal}; this call needs scikit-image, which is not installed"
                    ) from None
            return theirs(*args, **kwargs)

        return with_fallback

    return decorate
