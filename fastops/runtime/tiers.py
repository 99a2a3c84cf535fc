"""Which compilation of the micro-kernels runs."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from importlib.machinery import EXTENSION_SUFFIXES

from fastops._support.enums import Name
from fastops.runtime.cpu import cpu_features
from fastops.runtime.settings import reading_environment
from fastops.runtime.tier_table import REQUIREMENTS


class Tier(Name):
    """An instruction set that the kernels are compiled for. Names are accepted in any letter case."""

    SCALAR = scalar = "scalar"
    SSE2 = sse2 = "sse2"
    AVX2 = avx2 = "avx2"
    AVX512 = avx512 = "avx512"
    NEON = neon = "neon"


def supported_tiers(features: Iterable[str]) -> tuple[Tier, ...]:
    """Return the tiers that a CPU with these features can run, slowest first."""
    return tuple(tier for tier in Tier if REQUIREMENTS[tier].issubset(features))


def _is_built(tier: Tier) -> bool:
    # Looked up as a file: importing a tier's module may already execute its instructions.
    stem = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_kernels", tier, "core")
    return any(os.path.exists(stem + suffix) for suffix in EXTENSION_SUFFIXES)


@cache
def available_tiers() -> tuple[Tier, ...]:
    """Return the tiers that are built and can run here, slowest first."""
    return tuple(filter(_is_built, supported_tiers(cpu_features())))


def _runnable(value: Tier | str, argument: str) -> Tier:
    choices = f"the tiers that can run here are {', '.join(available_tiers())}"
    try:
        tier = Tier(value)
    except ValueError:
        raise ValueError(f"{argument} is {value!r}, which is not a tier; {choices}") from None
    if tier not in available_tiers():
        missing = ", ".join(sorted(REQUIREMENTS[tier] - cpu_features()))
        cause = f"this CPU or OS lacks {missing}" if missing else "it was not built"
        raise ValueError(f"{argument} is '{tier}', but {cause}; {choices}")
    return tier


def _default_tier() -> Tier:
    if not available_tiers():
        raise ImportError("fastops' kernels are not built; in the checkout, run `make build`")
    return _runnable(os.environ.get("FASTOPS_TIER", "").strip() or available_tiers()[-1], "FASTOPS_TIER")


with reading_environment():
    _DEFAULT = _default_tier()
_active = ContextVar("fastops.tier", default=_DEFAULT)


def active_tier() -> Tier:
    """Return the tier that an operator called here would run on."""
    return _active.get()


@contextmanager
def use_tier(tier: Tier | str) -> Iterator[Tier]:
    """Run the block's operators on `tier`. Other threads and tasks are not affected.

    Examples
    --------
    >>> with use_tier("scalar"):
    ...     print(active_tier())
    scalar
    """
    token = _active.set(_runnable(tier, "tier"))
    try:
        yield _active.get()
    finally:
        _active.reset(token)


def on_tier(tier: Tier | str, call: Callable[[], object]) -> Callable[[], object]:
    """Return `call`, bound to `tier` and the present thread count, with next to no cost per call."""
    with use_tier(tier):
        return partial(copy_context().run, call)
