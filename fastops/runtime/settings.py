"""Reports a bad environment variable: to a program as an exception, and to the command's user in one line.

The variables are read as the package is imported, which both `fastops` and `python -m fastops` do before any
code of the command runs. So the command cannot catch the error itself.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

WRONG_USAGE = 2  # the exit status


def _is_the_command() -> bool:
    arguments = getattr(sys, "argv", None) or [""]
    if arguments[0] == "-m":  # Python is still looking for the module, whose name precedes its arguments
        return sys.orig_argv[-len(arguments) :][:1] in (["fastops"], ["-mfastops"])
    return os.path.basename(arguments[0]) in ("fastops", "fastops.exe")


@contextmanager
def reading_environment() -> Iterator[None]:
    """End the `fastops` command if the block raises a ValueError. Any other program gets the error."""
    try:
        yield
    except ValueError as error:
        if not _is_the_command():
            raise
        print(f"fastops: error: {error}", file=sys.stderr)
        raise SystemExit(WRONG_USAGE) from None
