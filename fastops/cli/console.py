"""What the commands share: messages, the progress bar, and checks that come before a long run."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from fastops._support.progress import Progress, no_progress
from fastops.runner.reports import tables
from fastops.runner.reports.document import printable
from fastops.runner.reports.text import as_text
from fastops.runner.results.comparison import Comparison

INTERRUPTED = 130
_REFRESH_SECONDS = 0.2


def say(message: str) -> None:
    print(f"fastops: {printable(message)}", file=sys.stderr)


def check_writable(path: Path | None, flag: str) -> None:
    if path is None:
        return
    folder = Path(os.path.realpath(path)).parent
    if path.exists() and not path.is_file():
        raise ValueError(f"{flag} is {path}, which is not a regular file")
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"{flag} is {path}, but {folder} is not a writable folder")


def show_comparison(comparison: Comparison) -> int:
    """Print a comparison and return the exit status."""
    print(as_text(tables.changes(comparison), sys.stdout.isatty()))
    print(f"\n{tables.tally(comparison)}")
    for warning in comparison.warnings:
        say(f"warning: {warning}")
    return int(bool(comparison.regressions))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a bar in a terminal, if rich is there. It is drawn between samples, so it disturbs none."""
    if not (sys.stderr.isatty() and find_spec("rich")):
        yield no_progress
        return
    from rich import console, progress, table

    name = progress.TextColumn(
        "{task.description}", markup=False, table_column=table.Column(no_wrap=True, ratio=1)
    )
    columns = progress.BarColumn(20), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), name
    with progress.Progress(
        *columns,
        console=console.Console(stderr=True),
        auto_refresh=False,
        transient=True,
        expand=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task, due = bar.add_task("", total=1.001), 0.0

        def update(done: float, text: str) -> None:
            nonlocal due
            if time.monotonic() > due:
                bar.update(task, completed=done, description=text, refresh=True)
                due = time.monotonic() + _REFRESH_SECONDS

        yield update
