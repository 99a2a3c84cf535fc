"""The table of libraries, and when their functions are replaced and put back."""

import sys
import threading
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from itertools import chain
from types import ModuleType
from typing import NamedTuple, Self

from fastops._acceleration.report import AccelerationReport, report_of
from fastops._acceleration.tallies import LASTING, Tally
from fastops._support.imports import ImportWatcher


class Library(NamedTuple):
    module: str  # the library's module, at whose import the replacements go in
    patcher: str  # our module, with `replace(module)` and `restore()`; both may be called repeatedly
    submodules: bool = (
        False  # whether `replace` also gets each module within it, for a library that loads lazily
    )


_SCIPY = Library("scipy.ndimage", "fastops._acceleration.scipy_ndimage")
LIBRARIES = {
    "scipy": (_SCIPY,),
    "skimage": (_SCIPY, Library("skimage", "fastops._acceleration.scikit_image", submodules=True)),
    "onnxruntime": (Library("onnxruntime", "fastops._acceleration.onnx_sessions"),),
}
_lock = threading.RLock()


def _replace(library: Library, module: ModuleType) -> None:
    patcher = import_module(library.patcher)
    with _lock:
        if library.module in LASTING:
            patcher.replace(module)


_WATCHERS = {
    library: ImportWatcher(library.module, partial(_replace, library), library.submodules)
    for library in chain(*LIBRARIES.values())
}


class Acceleration:
    """What `accelerate` returns. It lasts until `undo` or the end of its with-block."""

    _libraries: tuple[Library, ...] = ()
    _tally: Tally

    def undo(self) -> None:
        """End this acceleration.

        A library's functions are put back once all its accelerations are undone. A second call does nothing.
        """
        with _lock:
            libraries, self._libraries = self._libraries, ()
            for library in libraries:
                LASTING[library.module] = tuple(
                    one for one in LASTING[library.module] if one is not self._tally
                )
                if not LASTING[library.module]:
                    del LASTING[library.module]
                    _WATCHERS[library].stop()
                    if restore := getattr(sys.modules.get(library.patcher), "restore", None):
                        restore()

    def report(self) -> AccelerationReport:
        """Print, for each function, the calls run here with their time, and those handed back with why.

        It also returns the figures, which are for this process, from `accelerate` until now or `undo`.
        """
        print(report := report_of(self._tally.counts()))
        return report

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.undo()


def start(libraries: Iterable[Library], tally: Tally) -> Acceleration:
    """Accelerate the libraries, now or at their import, and count their calls in `tally`."""
    acceleration = Acceleration()
    acceleration._libraries, acceleration._tally = tuple(dict.fromkeys(libraries)), tally
    with _lock:
        for library in acceleration._libraries:
            LASTING[library.module] = (*LASTING.get(library.module, ()), tally)
            _WATCHERS[library].start()
    try:
        for library in acceleration._libraries:
            if sys.modules.get(library.module) is not None:
                _replace(library, import_module(library.module))  # waits, if a thread is still importing it
    except BaseException:
        acceleration.undo()
        raise
    return acceleration


def accelerate(*libraries: str) -> Acceleration:
    """Run other libraries' calls on fastops, in the whole process, until the result is undone.

    It imports none of the libraries, and holds whether they are imported before or after. A call that fastops
    refuses, or would answer differently, still goes to the library. See docs/accelerate.md.

    Parameters
    ----------
    *libraries : {"scipy", "skimage", "onnxruntime"}
        By default all of them.

    Examples
    --------
    >>> with accelerate("scipy"):
    ...     import scipy.ndimage
    ...
    ...     scipy.ndimage.sobel
    <scipy.ndimage.sobel, accelerated by fastops>
    """
    for name in libraries:
        if not isinstance(name, str):
            raise TypeError(f"libraries must be names such as 'scipy', not a {type(name).__name__}")
        if name.lower() not in LIBRARIES:
            raise ValueError(f"libraries has {name!r}, which is not one of {', '.join(LIBRARIES)}")
    return start(chain(*(LIBRARIES[name.lower()] for name in libraries or LIBRARIES)), Tally())
