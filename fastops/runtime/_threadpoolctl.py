"""Lets threadpoolctl see and set the process's thread count, whichever of the two is imported first.

threadpoolctl has no entry points: a library must call its `register`. Importing it for that would take
longer than importing fastops, so if it is not there yet, a finder waits for someone else to import it.
"""

import sys
from typing import Any

from fastops._support.imports import ImportWatcher
from fastops._version import __version__
from fastops.runtime import _fastops_threads
from fastops.runtime.threads import MAX_THREADS

_NAME = "threadpoolctl"


def _register(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register"):  # before 3.2
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "fastops"
        filename_prefixes = ("_fastops_threads",)

        def get_num_threads(self) -> int:
            """Return the process's count, not a `use_threads` block's: threadpoolctl restores it later."""
            return _fastops_threads.get()

        def set_num_threads(self, num_threads: int) -> None:
            _fastops_threads.put(min(max(num_threads, 1), MAX_THREADS))

        def get_version(self) -> str:
            return __version__

        def set_additional_attributes(self) -> None:
            """Do nothing. Early versions of threadpoolctl require this method."""

    threadpoolctl.register(Controller)


def announce() -> None:
    main = sys.modules.get("__main__")
    if getattr(getattr(main, "__spec__", None), "name", None) == _NAME:  # python -m threadpoolctl
        _register(main)
    if module := sys.modules.get(_NAME):
        _register(module)
    else:
        ImportWatcher(_NAME, _register).start()
