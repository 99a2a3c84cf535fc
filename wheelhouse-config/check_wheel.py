"""Checks a wheel's size, its files and, for Linux, its instructions: check_wheel.py WHEEL"""

import re
import sys
import tempfile
import zipfile
from pathlib import Path

import instructions

SOURCE = Path(__file__).parent.parent
MOST_BYTES = 7_000_000
SHIPPED = (".py", ".pyi", ".typed", ".cl", ".pxd", ".h")


def modules_for(platform: str) -> set[str]:
    """Also those of the tiers and variants that this CPU cannot run, which no other check would miss."""
    tiers = ["scalar"]
    tiers += ["sse2", "avx2", "avx512"] * platform.endswith(("x86_64", "amd64"))
    tiers += ["neon"] * (platform.endswith(("aarch64", "arm64")) and "win_" not in platform)
    sources = [
        path.relative_to(SOURCE).with_suffix("").as_posix() for path in SOURCE.glob("fastops/**/*.pyx")
    ]
    variants = [variant.name for variant in instructions.VARIANTS if variant.tier in tiers]
    return {
        re.sub(r"(\w+)/(micro|variant)/kernels", rf"{target}/\1", source)
        for source in sources
        for target in (variants if "/variant/" in source else tiers)
    }


def faults(wheel: Path) -> list[str]:
    size = wheel.stat().st_size
    print(f"{wheel.name}: {size / 1e6:.2f} MB")
    found = [f"the wheel is not under {MOST_BYTES:,} bytes"] if size >= MOST_BYTES else []
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as folder:
        wanted = {
            p.relative_to(SOURCE).as_posix() for p in SOURCE.glob("fastops/**/*") if p.suffix in SHIPPED
        }
        found += [f"{name} is missing" for name in sorted(wanted - set(archive.namelist()))]
        compiled = {name.partition(".")[0] for name in archive.namelist() if name.endswith((".so", ".pyd"))}
        found += [f"{name} is not compiled" for name in sorted(modules_for(wheel.stem) - compiled)]
        if "linux" in wheel.name and wheel.stem.endswith(("x86_64", "aarch64")):
            archive.extractall(folder)
            found += instructions.faults(Path(folder, "fastops"))
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
