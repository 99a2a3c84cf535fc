"""Write saved results as Markdown, or as one HTML page with charts."""

import argparse
import io
import sys
from pathlib import Path

from fastops._support.files import write_atomically
from fastops.cli.console import check_writable
from fastops.runner import Report
from fastops.runner.reports import charts
from fastops.runner.reports.document import load_results
from fastops.runner.reports.markdown import as_markdown
from fastops.runner.reports.page import as_page

_FORMATS = {"markdown": as_markdown, "html": as_page}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, nargs="+", help="files from bench --json or bench-model --json")
    add("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
    add("--format", type=str.lower, choices=_FORMATS, help="default: html for an .html file, else markdown")
    add("--title", default="Benchmark results")
    add("--summary", action="store_true", help="leave out the table of single cases")
    add("--chart", type=Path, metavar="SVG", help="also write the first file's speedup bars")


def run(options: argparse.Namespace) -> int:
    for flag, path in (("--output", options.output), ("--chart", options.chart)):
        check_writable(path, flag)
        if path and path.exists() and any(map(path.samefile, options.results)):
            raise ValueError(f"{flag} is {path}, which would overwrite the results")
    files = [load_results(path) for path in options.results]
    is_page = options.output and options.output.suffix.lower() in (".html", ".htm")
    text = _FORMATS[options.format or ("html" if is_page else "markdown")](
        files, options.title, options.summary
    )
    if options.chart:
        if options.chart.suffix.lower() != ".svg":
            raise ValueError(f"--chart is {options.chart}, but charts are .svg files")
        if not (isinstance(files[0], Report) and (svg := charts.speedups(files[0]))):
            raise ValueError(
                f"--chart needs kernel cases timed on two backends; {options.results[0]} has none"
            )
        write_atomically(options.chart, svg)
    if options.output:
        write_atomically(options.output, text)
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, `> FILE` would be in the local code page
            sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
        print(text, end="")
    return 0
