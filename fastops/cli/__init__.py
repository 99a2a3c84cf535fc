"""The `fastops` command. Each module here adds one command's arguments and prints its results."""

import argparse
from collections.abc import Sequence

from fastops._version import __version__
from fastops.cli import info


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    parser = argparse.ArgumentParser(prog="fastops", description="SIMD operators for NumPy arrays.")
    parser.add_argument("--version", action="version", version=f"fastops {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    info.add_command(commands)
    options = parser.parse_args(argv)
    status: int = options.run(options)
    return status
