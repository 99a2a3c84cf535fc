"""Run a Python script unchanged, with SciPy, scikit-image and ONNX Runtime accelerated."""

import argparse
import os
import signal
import subprocess
import sys

from fastops._acceleration.processes import environment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--report] (script.py | -m module) [arguments]"
    add = parser.add_argument
    add("--report", action="store_true", help="at the end, list the calls run here and those handed back")
    add("-m", dest="module", action="store_true", help="run a module, as python -m does")
    add("program", nargs=argparse.REMAINDER, help="the script or the module, and its own arguments")


def run(options: argparse.Namespace) -> int:
    program = options.program[options.program[:1] == ["--"] :]
    if not program:
        raise ValueError("there is nothing to run: give a script, or -m and a module")
    if not (options.module or os.path.exists(program[0])):
        raise ValueError(f"the script {program[0]!r} does not exist")
    command = [sys.executable, "-m" if options.module else "--", *program]
    if os.name == "posix":  # the script takes this process over, with its signals and its exit status
        os.execve(sys.executable, command, environment(options.report))
    signal.signal(signal.SIGINT, lambda *_: None)  # the console sends Ctrl-C to the script too
    status = subprocess.call(command, env=environment(options.report))
    return status - 2**32 if status >= 2**31 else status  # a crash's status must fit the C int of sys.exit
