"""Results as Markdown."""

import re
from collections.abc import Sequence

from fastops.runner.reports import tables
from fastops.runner.reports.document import METHOD, printable, tables_of
from fastops.runner.reports.tables import Results, Table

# An underscore inside a word is harmless. Dots and colons are marked only where they would make a link.
_SPECIAL = re.compile(
    r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )"
)


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(text).strip())


def _table(table: Table) -> str:
    rule = ["---:" if side == ">" else "---" for side in table.align]
    header, *rows = ([_escaped(cell) for cell in row] for row in (table.header, *table.rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def as_markdown(files: Sequence[Results], title: str, brief: bool = False) -> str:
    parts = [f"# {_escaped(title)}", f"Written by `fastops report`. {METHOD}"]
    for results in files:
        parts.append(f"## {_escaped(tables.heading(results))}")
        parts += map(_escaped, [*tables.circumstances(results), *tables.remarks(results)])
        for table in tables_of(results, brief):
            parts += [f"### {_escaped(table.title)}", _table(table)]
    return "\n\n".join(parts) + "\n"
