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
from fastops.runtime.tier_table import REQUIREMENTS, VARIANTS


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


def _is_built(target: str, subject: str = "core") -> bool:
    # Looked up as a file: importing a tier's module may already execute its instructions.
    stem = os.path.join(os.path.dirname(os.path.dirname(__file__)), "_kernels", target, subject)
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
_without: ContextVar[frozenset[str]] = ContextVar("fastops.without", default=frozenset())


def active_tier() -> Tier:
    """Return the tier that an operator called here would run on."""
    return _active.get()


@cache
def _variants(tier: Tier, without: frozenset[str]) -> dict[str, str]:
    """Return the best variant of each family that is built and can run."""
    return {
        variant.family: variant.name
        for variant in VARIANTS
        if variant.tier == tier
        and REQUIREMENTS[variant.name] <= cpu_features() - without
        and _is_built(variant.name, "quantized")
    }


def variant_for(family: str) -> str | None:
    """Return the variant that a family of kernels would run on here, if any."""
    return _variants(_active.get(), _without.get()).get(family)


def active_variants() -> frozenset[str]:
    """Return the CPU features beyond the active tier, such as "avx512_vnni", whose kernels would run here.

    There is at most one for int8 and one for bfloat16.

    Examples
    --------
    >>> with use_tier("scalar"):
    ...     active_variants()
    frozenset()
    """
    return frozenset(_variants(_active.get(), _without.get()).values())


def _variant_names(without: Iterable[str] | str) -> frozenset[str]:
    known = [variant.name for variant in VARIANTS]
    names = list(without) if isinstance(without, Iterable) and not isinstance(without, str) else [without]
    for name in names:
        if not isinstance(name, str) or name.lower() not in known:
            raise ValueError(f"without names {name!r}, which is not one of {', '.join(known)}")
    return frozenset(name.lower() for name in names)


@contextmanager
def use_tier(tier: Tier | str, *, without: Iterable[str] | str = ()) -> Iterator[Tier]:
    """Run the block's operators on `tier`. Running threads and tasks are not affected.

    `without` names features, such as "avx512_vnni", whose variants are not to be used. Those that an outer
    block named stay unused.

    Examples
    --------
    >>> with use_tier("scalar"):
    ...     print(active_tier())
    scalar
    """
    chosen, unused = _runnable(tier, "tier"), _without.get() | _variant_names(without)
    token, unused_token = _active.set(chosen), _without.set(unused)
    try:
        yield _active.get()
    finally:
        _active.reset(token)
        _without.reset(unused_token)


def on_tier(tier: Tier | str, call: Callable[[], object]) -> Callable[[], object]:
    """Return `call`, bound to `tier` and the present thread count, with next to no cost per call."""
    with use_tier(tier):
        return partial(copy_context().run, call)
