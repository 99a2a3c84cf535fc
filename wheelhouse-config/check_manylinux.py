"""Fails unless a wheel deserves its manylinux tag: check_manylinux.py WHEEL

auditwheel judges the libraries that the modules need and the versions of their symbols. A symbol that the old
libraries lack altogether gets no version from the linker and so escapes it; those are looked for here.
"""

import io
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerSymSection
from elftools.elf.sections import SymbolTableSection


def glibc_of(tag: str) -> tuple[int, ...] | None:
    found = re.search(r"manylinux_(\d+)_(\d+)_", tag)
    return tuple(map(int, found.groups())) if found else None


def tag_faults(wheel: Path) -> list[str]:
    command = [sys.executable, "-m", "auditwheel", "show", "--json", str(wheel)]
    verdict = json.loads(subprocess.check_output(command))
    versions = sorted({version for each in verdict["versioned_symbols"].values() for version in each})
    print(f"auditwheel allows {verdict['overall_tag']}; the modules need {', '.join(versions)}")
    claimed, allowed = glibc_of(wheel.name), glibc_of(verdict["overall_tag"])
    if claimed and allowed and allowed <= claimed:
        return []
    return [f"{wheel.name} deserves only the tag {verdict['overall_tag']}"]


def search_paths(module: ELFFile) -> list[str]:
    dynamic = module.get_section_by_name(".dynamic")
    assert isinstance(dynamic, DynamicSection)
    tags = [(tag, name) for name in ("rpath", "runpath") for tag in dynamic.iter_tags(f"DT_{name.upper()}")]
    return [getattr(tag, name) for tag, name in tags]


def unresolved_symbols(module: ELFFile) -> list[str]:
    """Return those that the module needs, that the linker found in no library, and that are not Python's."""
    symbols, versions = map(module.get_section_by_name, (".dynsym", ".gnu.version"))
    assert isinstance(symbols, SymbolTableSection)

    def has_version(index: int) -> bool:
        # The indices that stand for no version have names, and the others are numbers.
        return isinstance(versions, GNUVerSymSection) and isinstance(versions.get_symbol(index)["ndx"], int)

    return [
        symbol.name
        for index, symbol in enumerate(symbols.iter_symbols())
        if (symbol["st_shndx"], symbol["st_info"]["bind"]) == ("SHN_UNDEF", "STB_GLOBAL")
        and not has_version(index)
        and not symbol.name.startswith(("Py", "_Py"))
    ]


def module_faults(wheel: Path) -> list[str]:
    found = []
    with zipfile.ZipFile(wheel) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".so")):
            module = ELFFile(io.BytesIO(archive.read(name)))
            found += [f"{name} looks for libraries in {path}" for path in search_paths(module)]
            found += [f"{name} needs {symbol}, which no library has" for symbol in unresolved_symbols(module)]
    return found


if __name__ == "__main__":
    sys.exit("\n".join(tag_faults(Path(sys.argv[1])) + module_faults(Path(sys.argv[1]))) or None)
