"""Rewrites the table in docs/onnx-operators.md from the registry of operators."""

import re
from pathlib import Path

from fastops.onnx._operators import OPERATORS

PAGE = Path(__file__).parent.parent / "docs" / "onnx-operators.md"
_HEADER = "| operator | dtypes | limits |\n"


def table() -> str:
    rows = {"Constant": "all | no sparse tensors "} | {
        name: f"{'float32' if one.float32_only else 'all'} | {one.limits and one.limits + ' '}"
        for name, one in OPERATORS.items()
        if not one.internal
    }
    return _HEADER + "|---|---|---|\n" + "".join(f"| `{name}` | {rows[name]}|\n" for name in sorted(rows))


def updated(page: str) -> str:
    text, count = re.subn(re.escape(_HEADER) + r"(\|.*\n)*", table(), page)
    if count != 1:
        raise SystemExit(f"the page must have one table that starts with {_HEADER}")
    return text


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
