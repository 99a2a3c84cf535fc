"""Results for a terminal or a pipe."""

import itertools

from fastops._support.tables import format_table
from fastops.runner.models.results import ModelReport
from fastops.runner.reports import tables
from fastops.runner.reports.document import printable, tables_of
from fastops.runner.reports.tables import Results, Table


def _lines(table: Table) -> list[str]:
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    return format_table(rows, table.align).split("\n")


def as_text(table: Table, terminal: bool = False) -> str:
    """Format a table with one line per row. In a terminal where that would wrap, each case heads its rows."""
    if not terminal or "case" not in table.header:
        return "\n".join(_lines(table))
    split = table.header.index("case") + 1
    rest = Table("", table.header[split:], table.align[split:], [row[split:] for row in table.rows])
    header, *lines = _lines(rest)
    shown = [f"    {header}"]
    for case, rows in itertools.groupby(zip(table.rows, lines, strict=True), lambda pair: pair[0][:split]):
        shown += [printable(" ".join(case)), *(f"    {line}" for _, line in rows)]
    return "\n".join(shown)


def results_as_text(results: Results, terminal: bool = False) -> str:
    shown = (
        tables_of(results)
        if isinstance(results, ModelReport)
        else [tables.cases(results), tables.summary(results)]
    )
    parts = ["\n".join(map(printable, [tables.heading(results), *tables.circumstances(results)]))]
    parts += [f"{printable(table.title)}\n{as_text(table, terminal)}" for table in shown if table.rows]
    return "\n\n".join(filter(None, [*parts, "\n".join(map(printable, tables.remarks(results)))]))
