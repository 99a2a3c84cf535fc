"""Rewrites the table in docs/scipy.md of which names of scipy.ndimage are fastops' own."""

import re
from importlib import import_module
from pathlib import Path

import scipy.ndimage

from fastops import ndimage

PAGE = Path(__file__).parent.parent / "docs" / "scipy.md"
_HEADER = "| kind | fastops' own | left to SciPy |\n"
_KINDS = {
    "filters": "_filters",
    "morphology": "_morphology",
    "interpolation": "_interpolation",
    "measurements": "_measurements",
    "Fourier filters": "_fourier",
}


def table() -> str:
    rows, left = [_HEADER, "|---|---|---|\n"], set(scipy.ndimage.__all__)
    for kind, module in _KINDS.items():
        names = set(import_module(f"scipy.ndimage.{module}").__all__)
        ours = names.intersection(ndimage.__all__)
        cells = (", ".join(f"`{name}`" for name in sorted(part)) or "none" for part in (ours, names - ours))
        rows.append(f"| {kind} | {' | '.join(cells)} |\n")
        left -= names
    if left:
        raise SystemExit(f"no row takes {', '.join(sorted(left))}")
    return "".join(rows)


def updated(page: str) -> str:
    text, count = re.subn(re.escape(_HEADER) + r"(\|.*\n)*", table(), page)
    if count != 1:
        raise SystemExit(f"the page must have one table that starts with {_HEADER}")
    return text


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
