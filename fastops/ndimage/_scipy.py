"""Both ways between this package and an installed SciPy: its functions under our name, and ours under its."""

import functools
import inspect
import opcode
import pkgutil
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from types import FrameType, MethodType, ModuleType
from typing import Any, NamedTuple, Self

from fastops._refusals import Refusal
from fastops._support.extras import require
from fastops.ndimage._handing_back import CHECKS, is_foreign

_OURS, _THEIRS = "fastops.ndimage", "scipy.ndimage"
# All their work is in a callback, which is accelerated by itself. Left to SciPy, it can never run twice.
_WITH_CALLBACKS = frozenset({"generic_gradient_magnitude", "generic_laplace"})


def scipy_names() -> list[str]:
    try:
        return list(import_module(_THEIRS).__all__)
    except ImportError:
        return []


def scipy_attribute(name: str, caller: FrameType | None) -> Any:
    """Return what `name` is in `scipy.ndimage`. `caller` is the code that asks."""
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


class _Overlap(NamedTuple):
    """Where two signatures agree. Those of other releases of SciPy may lack arguments, or have more."""

    positions: tuple[str, ...]  # the leading parameters that are the same in both
    unshared: frozenset[str]  # the parameters that only one has
    same_defaults: bool

    @classmethod
    def of(cls, ours: Callable[..., Any], theirs: Callable[..., Any]) -> Self:
        first, second = (inspect.signature(function).parameters for function in (ours, theirs))
        positions = []
        for one, other in zip(first.values(), second.values(), strict=False):
            if one.name != other.name or not one.kind == other.kind == one.POSITIONAL_OR_KEYWORD:
                break
            positions.append(one.name)
        same_defaults = all(first[name].default == second[name].default for name in first if name in second)
        return cls(tuple(positions), frozenset(first.keys() ^ second.keys()), same_defaults)


def _binds(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether the arguments fit the function's signature."""
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


class _Replacement:
    """Stands for a function of SciPy's, and is no more than that while no acceleration lasts.

    It passes for that function under `inspect`. A real function could not be pickled after the last `undo`.
    """

    __wrapped__: Callable[..., Any]

    def __init__(self, name: str, original: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original)
        self.__name__, self.__module__ = name, _THEIRS

    @functools.cached_property
    def _overlap(self) -> _Overlap:
        return _Overlap.of(getattr(sys.modules[_OURS], self.__name__), self.__wrapped__)

    def _suits_us(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether the call means the same to our function as to SciPy's."""
        positions, unshared, same_defaults = self._overlap
        if len(args) > len(positions) or not same_defaults or not unshared.isdisjoint(kwargs):
            return False
        if any(map(is_foreign, map(type, (*args, *kwargs.values())))):
            return False
        differs = CHECKS.get(self.__name__)
        return differs is None or not differs(dict(zip(positions, args, strict=False), **kwargs))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if _lasting:
            ours = getattr(sys.modules[_OURS], self.__name__)
            try:
                if self._suits_us(args, kwargs):
                    return ours(*args, **kwargs)
            except Refusal:
                pass
            except TypeError:
                if _binds(ours, args, kwargs):
                    raise
        return self.__wrapped__(*args, **kwargs)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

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
        """End this acceleration.

        SciPy's functions are put back once every acceleration is undone. A second call does nothing.
        """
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

    That includes the names under which modules have imported them, earlier or later. A call that fastops
    refuses still goes to SciPy, and so does one with a masked array, another library's array, or a NaN that
    would be ranked. See docs/scipy.md.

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
            if name in theirs and name not in _WITH_CALLBACKS:
                found = theirs[name]
                replacement = found if isinstance(found, _Replacement) else _Replacement(name, found)
                replacements[id(replacement.__wrapped__)] = replacement
        _rebind(lambda value: replacements.get(id(value), value))
        _lasting.add(acceleration := Acceleration())
    return acceleration
