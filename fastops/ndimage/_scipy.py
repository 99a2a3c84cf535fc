"""Both ways between this package and an installed SciPy: its functions under our name, and ours under its."""

import functools
import opcode
import pkgutil
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from types import FrameType, ModuleType
from typing import Any, Self

import numpy as np

from fastops.ndimage._spreading import NeverSettles
from fastops.runtime.extras import require

_OURS, _THEIRS = "fastops.ndimage", "scipy.ndimage"
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_namespace__", "__cuda_array_interface__")


def scipy_names() -> list[str]:
    try:
        return list(import_module(_THEIRS).__all__)
    except ImportError:
        return []


def scipy_attribute(name: str, caller: FrameType | None) -> Any:
    """What `name` is in SciPy. `caller` is the code that asks."""
    missing = f"module {_OURS!r} has no attribute {name!r}"
    if name.startswith("_"):
        raise AttributeError(missing)
    try:
        module = import_module(_THEIRS)
    except ImportError as error:
        # `hasattr` needs an AttributeError, but a from-import would replace its message.
        importing = caller and caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]
        raise (ImportError if importing else AttributeError)(
            f"{missing}: the names of {_THEIRS} that fastops does not implement need SciPy, "
            f"which cannot be imported ({error})"
        ) from None
    if name not in vars(module):
        raise AttributeError(f"{missing}, and neither has {_THEIRS}")
    found = vars(module)[name]
    return found.__wrapped__ if isinstance(found, _Replacement) else found


@functools.lru_cache(maxsize=256)
def _is_foreign(kind: type) -> bool:
    return not issubclass(kind, np.ndarray | np.generic) and any(hasattr(kind, p) for p in _ARRAY_PROTOCOLS)


class _Replacement:
    """Stands for a function of SciPy's, and is no more than that while no acceleration lasts."""

    __wrapped__: Callable[..., Any]

    def __init__(self, name: str, original: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original)
        self.__name__ = name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if _lasting and not any(map(_is_foreign, map(type, (*args, *kwargs.values())))):
            try:
                return getattr(sys.modules[_OURS], self.__name__)(*args, **kwargs)
            except NeverSettles:  # SciPy would never return
                raise
            except (TypeError, ValueError, RuntimeError, OverflowError):
                pass  # our own refusals come before anything is written, so SciPy can still have its say
        return self.__wrapped__(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (f"{_THEIRS}:{self.__name__}",)

    def __repr__(self) -> str:
        return f"<{_THEIRS}.{self.__name__}, accelerated by fastops>"


def _rebind(choose: Callable[[Any], Any]) -> None:
    """Pass every module's globals through `choose`. SciPy's own functions go on calling one another."""
    for module_name, module in sys.modules.copy().items():
        if issubclass(type(module), ModuleType) and not module_name.startswith(f"{_THEIRS}._"):
            names = object.__getattribute__(module, "__dict__")  # `vars` would load a lazy module
            for name, value in names.copy().items():
                if (chosen := choose(value)) is not value:
                    names[name] = chosen


class Acceleration:
    """What `accelerate_scipy` returns. It lasts until `undo` or the end of its with-block."""

    def undo(self) -> None:
        """SciPy's functions are put back once every acceleration is undone. A second call does nothing."""
        with _lock:
            if self in _lasting:
                _lasting.remove(self)
                if not _lasting:
                    _rebind(lambda value: value.__wrapped__ if type(value) is _Replacement else value)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.undo()


_lasting: set[Acceleration] = set()
_lock = threading.RLock()


def accelerate_scipy() -> Acceleration:
    """Make the functions of `scipy.ndimage` ours, in the whole process, until the result is undone.

    That includes the names under which modules have imported them, earlier or later. Calls with arrays that
    are not NumPy's, and calls that fastops refuses, still go to SciPy. See docs/scipy.md.

    Examples
    --------
    >>> import scipy.ndimage
    >>> with accelerate_scipy():
    ...     scipy.ndimage.sobel
    <scipy.ndimage.sobel, accelerated by fastops>
    """
    theirs = vars(require(_THEIRS, "accelerate_scipy()", "peers"))
    with _lock:
        replacements = {}
        for name in sys.modules[_OURS].__all__:
            if name in theirs:
                found = theirs[name]
                replacement = found if isinstance(found, _Replacement) else _Replacement(name, found)
                replacements[id(replacement.__wrapped__)] = replacement
        _rebind(lambda value: replacements.get(id(value), value))
        _lasting.add(acceleration := Acceleration())
    return acceleration
