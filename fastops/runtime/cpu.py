"""What the CPU offers and the OS lets a program use."""

import os
from collections.abc import Callable
from functools import cache

from fastops.runtime import _cpuid

_EAX, _EBX, _ECX, _EDX = range(4)
_EXTENDED = 0x8000_0000
_SUBLEAF_1 = 7, 1
# XCR0 bits: SSE and the upper YMM halves; then also the masks, upper ZMM halves and ZMM16 to 31.
_YMM, _ZMM = 0x06, 0xE6

# name: (leaf or (leaf, subleaf), register, bit, the state that the OS must save)
_X86_FEATURES: dict[str, tuple[int | tuple[int, int], int, int, int]] = {
    "sse2": (1, _EDX, 26, 0),
    "sse3": (1, _ECX, 0, 0),
    "ssse3": (1, _ECX, 9, 0),
    "fma": (1, _ECX, 12, _YMM),
    "cx16": (1, _ECX, 13, 0),
    "sse4.1": (1, _ECX, 19, 0),
    "sse4.2": (1, _ECX, 20, 0),
    "movbe": (1, _ECX, 22, 0),
    "popcnt": (1, _ECX, 23, 0),
    "osxsave": (1, _ECX, 27, 0),
    "avx": (1, _ECX, 28, _YMM),
    "f16c": (1, _ECX, 29, _YMM),
    "bmi1": (7, _EBX, 3, 0),
    "avx2": (7, _EBX, 5, _YMM),
    "bmi2": (7, _EBX, 8, 0),
    "avx512f": (7, _EBX, 16, _ZMM),
    "avx512dq": (7, _EBX, 17, _ZMM),
    "avx512cd": (7, _EBX, 28, _ZMM),
    "avx512bw": (7, _EBX, 30, _ZMM),
    "avx512vl": (7, _EBX, 31, _ZMM),
    "avx512_vnni": (7, _ECX, 11, _ZMM),
    "avx_vnni": (_SUBLEAF_1, _EAX, 4, _YMM),
    "avx512_bf16": (_SUBLEAF_1, _EAX, 5, _ZMM),
    "lahf": (_EXTENDED + 1, _ECX, 0, 0),
    "lzcnt": (_EXTENDED + 1, _ECX, 5, 0),
}

_AT_HWCAP, _AT_HWCAP2 = 16, 26
# name: (Linux's entry in the auxiliary vector, its bit, macOS's name under hw.optional.arm)
_ARM_FEATURES = {
    "dotprod": (_AT_HWCAP, 20, "FEAT_DotProd"),
    "i8mm": (_AT_HWCAP2, 13, "FEAT_I8MM"),
    "bf16": (_AT_HWCAP2, 14, "FEAT_BF16"),
}


def x86_features(
    cpuid: Callable[[int, int], tuple[int, int, int, int]], xcr0: Callable[[], int]
) -> frozenset[str]:
    """Return the usable features, as a pure function of register values."""
    # A leaf past the highest one answers with another leaf's bits on Intel CPUs.
    leaves: dict[int | tuple[int, int], tuple[int, int, int, int]] = {
        leaf: cpuid(leaf, 0) if leaf <= cpuid(leaf & _EXTENDED, 0)[0] else (0, 0, 0, 0)
        for leaf in (1, 7, _EXTENDED + 1)
    }
    leaves[_SUBLEAF_1] = cpuid(7, 1) if leaves[7][_EAX] >= 1 else (0, 0, 0, 0)
    present = {
        name: state
        for name, (leaf, register, bit, state) in _X86_FEATURES.items()
        if leaves[leaf][register] >> bit & 1
    }
    saved = xcr0() if "osxsave" in present else 0
    return frozenset(name for name, state in present.items() if saved & state == state)


def arm_features(auxiliary: Callable[[int], int], system_flag: Callable[[bytes], bool]) -> frozenset[str]:
    """Return the usable features, as a pure function of what Linux or macOS reports."""
    return frozenset({"neon"}) | {
        name
        for name, (entry, bit, key) in _ARM_FEATURES.items()
        if auxiliary(entry) >> bit & 1 or system_flag(f"hw.optional.arm.{key}".encode())
    }


@cache
def cpu_features() -> frozenset[str]:
    """Return the instruction-set features that kernels depend on and that this CPU and OS both support."""
    if _cpuid.ARCHITECTURE == "x86_64":
        return x86_features(_cpuid.cpuid, _cpuid.xcr0)
    if _cpuid.ARCHITECTURE == "aarch64":
        return arm_features(_cpuid.auxiliary_value, _cpuid.system_flag)
    return frozenset()


def read_system_file(path: str) -> str:
    """Return the text of a file in /proc or /sys; empty on a system that does not offer it."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""


@cache
def cpu_model() -> str:
    """Return the CPU's name, with the numbers that tell generations sold under one name apart."""
    if _cpuid.ARCHITECTURE == "x86_64":
        words = [word for leaf in (2, 3, 4) for word in _cpuid.cpuid(_EXTENDED + leaf, 0)]
        brand = b"".join(word.to_bytes(4, "little") for word in words).decode("latin-1").strip("\0 ")
        return f"{brand} (signature {_cpuid.cpuid(1, 0)[0]:#x})"
    import platform

    identity = read_system_file("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1")
    return f"{platform.machine()} (MIDR {identity})" if identity else platform.machine()


def cache_sizes(folder: str = "/sys/devices/system/cpu/cpu0/cache") -> dict[str, int]:
    """Return the bytes of each data cache ("L1", "L2", ...) of the first CPU, as far as the OS says."""
    sizes = {}
    for entry in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        level, kind, size = (read_system_file(f"{folder}/{entry}/{key}") for key in ("level", "type", "size"))
        if kind in ("Data", "Unified") and size.endswith("K"):
            sizes[f"L{level}"] = int(size[:-1]) * 1024
    return sizes
