"""Carries an acceleration into a script's process and its workers, and their counts back.

The environment puts `startup` on every new interpreter's path, which is how it comes to call `begin`.
"""

import atexit
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from fastops._acceleration.libraries import LIBRARIES, start
from fastops._acceleration.report import Count, report_of
from fastops._acceleration.tallies import Tally

_FOLDER = "FASTOPS_RUN_COUNTS"  # where every process keeps its counts
_REPORTER = "FASTOPS_RUN_REPORTER"  # set for the script's own process alone


class _SharedTally(Tally):
    """Keeps its counts in a file, current after every call, since pools end their workers without warning.

    Each count is a line of JSON whose numbers have a fixed width, so that it can be overwritten in place.
    """

    def __init__(self, folder: str) -> None:
        self._folder, self._process = folder, 0

    def add(self, function: str, reason: str, seconds: float) -> str:
        if self._process != os.getpid():  # a forked worker starts from nothing, in a file of its own
            super().__init__()
            self._process, self._length = os.getpid(), 0
            self._path = os.path.join(self._folder, f"{self._process}-{os.urandom(4).hex()}")
            self._offsets: dict[tuple[str, str], int] = {}
        reason = super().add(function, reason, seconds)
        calls, total = self._functions[function][reason]
        line = f"[{calls:20d}, {total:24.9f}, "
        if (function, reason) not in self._offsets:
            line += f"{json.dumps(function)}, {json.dumps(reason)}]\n"
            self._offsets[function, reason] = self._length
            self._length += len(line)
        with suppress(OSError):  # the folder is gone if this worker has outlived the script
            # It is opened for each call, since a program may close the descriptors that it does not know.
            file = os.open(self._path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)
            try:
                os.lseek(file, self._offsets[function, reason], os.SEEK_SET)
                os.write(file, line.encode())
            finally:
                os.close(file)
        return reason


def _counts_in(folder: str) -> Iterator[Count]:
    for path in Path(folder).glob("*"):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):  # a line that a full disk has cut short
                calls, seconds, function, reason = json.loads(line)
                yield Count(function, reason, calls, seconds)


def _print_report(folder: str, process: int) -> None:
    if os.getpid() == process:  # a forked worker inherits the handler
        report = report_of(_counts_in(folder))
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError, ValueError, AttributeError):  # the script may have closed it
            sys.stdout.flush()
        print(report, file=sys.__stderr__)


def environment(report: bool) -> dict[str, str]:
    """Return this process's environment, with what makes Python processes start accelerated."""
    path = [str(Path(__file__).with_name("startup")), *filter(None, [os.environ.get("PYTHONPATH")])]
    added = {"PYTHONPATH": os.pathsep.join(path)}
    if report:
        added |= {_FOLDER: tempfile.mkdtemp(prefix="fastops-run-"), _REPORTER: "1"}
    return {**os.environ, **added}


def begin() -> None:
    """Accelerate every library for the life of this process."""
    folder = os.environ.get(_FOLDER)
    start(chain(*LIBRARIES.values()), _SharedTally(folder) if folder else Tally())
    if os.environ.pop(_REPORTER, None) and folder:
        atexit.register(_print_report, folder, os.getpid())  # registered first, so it runs last
