"""The aligned-table formatter behind everything that fastops prints."""

from collections.abc import Sequence


def format_table(rows: Sequence[Sequence[str]], align: str = "") -> str:
    """Pad `rows` into columns. `align` has "<" or ">" for each column; the default is "<".

    Examples
    --------
    >>> print(format_table([("tier", "ms"), ("scalar", "12.5")], "<>"))
    tier      ms
    scalar  12.5
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    specs = [f"{side}{width}" for side, width in zip(align.ljust(len(widths), "<"), widths, strict=True)]
    return "\n".join("  ".join(map(format, row, specs)).rstrip() for row in rows)
