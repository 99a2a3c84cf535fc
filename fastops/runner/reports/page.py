"""Results as one HTML page that needs no other file and runs no script."""

import base64
import html
from collections.abc import Sequence

from fastops.runner.reports import charts, tables
from fastops.runner.reports.document import METHOD, printable, tables_of
from fastops.runner.reports.tables import Results, Table
from fastops.runner.results.kernels import Report

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccd3dc }
img { max-width: 100%; display: block; margin: 1rem 0 }
div { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; text-align: left; white-space: nowrap }
th { border-bottom: 1px solid #8793a3 }
tr:nth-child(even) { background: #f2f5f8 }
.number { text-align: right }
.remark { border-left: 4px solid #c2410c; padding-left: .6rem }
"""


def _element(tag: str, text: str, style: str = "") -> str:
    return f"<{tag}{style and f' class={style}'}>{html.escape(printable(text))}</{tag}>"


def _table(table: Table) -> str:
    styles = ["number" * (side == ">") for side in table.align]
    rows = [
        "<tr>"
        + "".join(_element(tag, cell, style) for cell, style in zip(row, styles, strict=True))
        + "</tr>"
        for tag, row in [("th", table.header), *(("td", row) for row in table.rows)]
    ]
    return "\n".join([_element("h3", table.title), "<div><table>", *rows, "</table></div>"])


def _image(svg: str | None, description: str) -> str:
    source = svg and base64.b64encode(svg.encode()).decode()
    return f'<img alt="{description}" src="data:image/svg+xml;base64,{source}">' if source else ""


def as_page(files: Sequence[Results], title: str, brief: bool = False) -> str:
    parts = ["<!doctype html>", '<html lang="en">', '<meta charset="utf-8">']
    parts += ['<meta name="viewport" content="width=device-width">', _element("title", title)]
    parts += [f"<style>{_STYLE}</style>", _element("h1", title), _element("p", METHOD)]
    for results in files:
        parts.append(_element("h2", tables.heading(results)))
        parts += [_element("p", line) for line in tables.circumstances(results)]
        parts += [_element("p", line, "remark") for line in tables.remarks(results)]
        if isinstance(results, Report):
            parts += [
                _image(charts.speedups(results), "speedup bars"),
                _image(charts.roofline(results), "roofline"),
            ]
        else:
            parts.append(_image(charts.latencies(results), "latency bars"))
        parts += map(_table, tables_of(results, brief))
    return "\n".join([*parts, "</html>"]) + "\n"
