"""What was found and chosen on this machine, as data and as text."""

from typing import TypedDict

from fastops._support.tables import format_table
from fastops._version import __version__
from fastops.runtime.cpu import cache_sizes, cpu_features, cpu_model
from fastops.runtime.threads import get_num_threads
from fastops.runtime.tiers import active_tier, active_variants, available_tiers


class Config(TypedDict):
    version: str
    cpu: str
    features: list[str]
    caches: dict[str, int]
    tiers: list[str]
    active_tier: str
    active_variants: list[str]
    threads: int


def config() -> Config:
    return Config(
        version=__version__,
        cpu=cpu_model(),
        features=sorted(cpu_features()),
        caches=cache_sizes(),
        tiers=[tier.value for tier in available_tiers()],
        active_tier=active_tier().value,
        active_variants=sorted(active_variants()),
        threads=get_num_threads(),
    )


def show_config() -> None:
    """Print the version, the CPU with its features and caches, the tiers, the variants and the threads."""
    found = config()
    caches = ", ".join(f"{level} {size // 1024} KiB" for level, size in found["caches"].items())
    rows = [
        ("fastops", found["version"]),
        ("CPU", found["cpu"]),
        ("features", " ".join(found["features"]) or "none"),
        ("caches", caches or "unknown"),
        ("tiers", ", ".join(found["tiers"])),
        ("active tier", found["active_tier"]),
        ("variants", ", ".join(found["active_variants"]) or "none"),
        ("threads", str(found["threads"])),
    ]
    print(format_table(rows))
