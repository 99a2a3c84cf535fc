"""The `fastops` command. Each module here adds one command's arguments and prints its results.

The exit status is 0 for success, 1 for a failed case or a regression, 2 for wrong usage and 130 after Ctrl-C.
That of `run` is its script's.
"""

import errno
import io
import os
import stat
import sys
from collections.abc import Sequence

from fastops._version import __version__
from fastops.cli import bench, bench_model, calibrate, compare, info, report, run
from fastops.cli.console import INTERRUPTED, say
from fastops.cli.parsing import Parser
from fastops.runtime.settings import WRONG_USAGE


def _is_broken_pipe(error: Exception) -> bool:
    """Whether the output's reader has had enough, as `head` does. Windows calls that an invalid argument."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    return isinstance(error, BrokenPipeError)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    parser = Parser(prog="fastops", description="SIMD operators for NumPy arrays.")
    parser.add_argument("--version", action="version", version=f"fastops {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in (info, run, calibrate, bench, bench_model, compare, report):
        name = module.__name__.rpartition(".")[2].replace("_", "-")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = options.run(options)
        sys.stdout.flush()
        return status
    except (ValueError, ImportError, OSError) as error:
        if _is_broken_pipe(error):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        say(f"error: {error}")
        return WRONG_USAGE
    except KeyboardInterrupt:
        return INTERRUPTED
