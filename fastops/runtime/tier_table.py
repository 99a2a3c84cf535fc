"""The one table of tiers and variants. setup.py reads this file too, so it imports nothing from fastops."""

from typing import NamedTuple


class TierSpec(NamedTuple):
    name: str
    flags: tuple[str, ...]  # for GCC and Clang
    msvc_flags: tuple[str, ...]
    requires: frozenset[str]


class VariantSpec(NamedTuple):
    """One family of kernels, built once more for a tier with one further feature, whose name it has."""

    name: str
    tier: str
    family: str
    flags: tuple[str, ...]  # after the tier's; MSVC needs none


# The x86-64 psABI's levels: the compiler may use any of a level's features, so all are required.
# MSVC's /arch:AVX2 and /arch:AVX512 stay within v3 and v4.
_V2 = frozenset({"sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "cx16", "lahf"})
_V3 = _V2 | {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "lzcnt", "movbe", "osxsave"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}

_SCALAR = TierSpec("scalar", ("-fno-tree-vectorize", "-fno-tree-slp-vectorize"), ("/d2Qvec-",), frozenset())
_X86_64 = (
    TierSpec("sse2", ("-march=x86-64",), (), frozenset({"sse2"})),
    TierSpec("avx2", ("-march=x86-64-v3",), ("/arch:AVX2",), _V3),
    TierSpec("avx512", ("-march=x86-64-v4", "-mprefer-vector-width=512"), ("/arch:AVX512",), _V4),
)
# On Arm, GCC would order instructions before it allots registers, and spill a tile. Clang ignores that flag.
_ARM_FLAGS = ("-march=armv8-a", "-fno-schedule-insns", "-Wno-ignored-optimization-argument")
_AARCH64 = (TierSpec("neon", _ARM_FLAGS, (), frozenset({"neon"})),)

# Within a tier and family, the last is the best. Arm's three features belong to Armv8.2 and later.
VARIANTS = (
    VariantSpec("avx_vnni", "avx2", "int8", ("-mavxvnni",)),
    VariantSpec("avx512_vnni", "avx512", "int8", ("-mavx512vnni",)),
    VariantSpec("avx512_bf16", "avx512", "bfloat16", ("-mavx512bf16",)),
    VariantSpec("dotprod", "neon", "int8", ("-march=armv8.2-a+dotprod",)),
    VariantSpec("i8mm", "neon", "int8", ("-march=armv8.2-a+i8mm",)),
    VariantSpec("bf16", "neon", "bfloat16", ("-march=armv8.2-a+bf16",)),
)

REQUIREMENTS = {tier.name: tier.requires for tier in (_SCALAR, *_X86_64, *_AARCH64)}
REQUIREMENTS |= {variant.name: REQUIREMENTS[variant.tier] | {variant.name} for variant in VARIANTS}


def targets_for(platform: str) -> tuple[tuple[str, ...], tuple[TierSpec, ...]]:
    """Return the baseline's flags and the tiers to build, for a platform tag such as linux-x86_64."""
    if platform.startswith("win"):  # SSE2 is MSVC's default, and xsimd does not know its NEON
        return (), (_SCALAR, *_X86_64) if platform == "win-amd64" else (_SCALAR,)
    if platform.endswith(("x86_64", "amd64")):
        return _X86_64[0].flags, (_SCALAR, *_X86_64)
    if platform.endswith(("aarch64", "arm64")):
        return _AARCH64[0].flags, (_SCALAR, *_AARCH64)
    return (), (_SCALAR,)
