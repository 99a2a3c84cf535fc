"""Puts the functions of `fastops.ndimage` in the place of SciPy's, in every module that holds them."""

import functools
import inspect
import pkgutil
import sys
from collections.abc import Callable
from time import perf_counter
from types import MethodType, ModuleType
from typing import Any, NamedTuple, Self

from fastops import ndimage
from fastops._acceleration.scipy_checks import CHECKS, is_foreign
from fastops._acceleration.tallies import LASTING, note
from fastops._refusals import Refusal

_THEIRS = "scipy.ndimage"
_OTHER_SIGNATURE = "the arguments do not fit both SciPy's signature and fastops'"
# All their work is in a callback, which is accelerated by itself. Left to SciPy, it can never run twice.
_WITH_CALLBACKS = frozenset({"generic_gradient_magnitude", "generic_laplace"})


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
        self._full_name = f"{_THEIRS}.{name}"

    @functools.cached_property
    def _overlap(self) -> _Overlap:
        return _Overlap.of(getattr(ndimage, self.__name__), self.__wrapped__)

    def _objection(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        """Return why the call would not mean the same to our function as to SciPy's, if it would not."""
        positions, unshared, same_defaults = self._overlap
        if len(args) > len(positions) or not same_defaults or not unshared.isdisjoint(kwargs):
            return _OTHER_SIGNATURE
        for kind in filter(is_foreign, map(type, (*args, *kwargs.values()))):
            return f"an argument is a {kind.__module__}.{kind.__qualname__}"
        check = CHECKS.get(self.__name__)
        if check and check.applies(dict(zip(positions, args, strict=False), **kwargs)):
            return check.reason
        return ""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if tallies := LASTING.get(_THEIRS):
            ours, start = getattr(ndimage, self.__name__), perf_counter()
            try:
                if not (reason := self._objection(args, kwargs)):
                    result = ours(*args, **kwargs)
                    note(tallies, self._full_name, "", perf_counter() - start)
                    return result
            except Refusal as refusal:
                reason = f"fastops refuses it: {refusal}"
            except TypeError:
                if _binds(ours, args, kwargs):
                    raise
                reason = _OTHER_SIGNATURE
            note(tallies, self._full_name, reason)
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


def replace(module: ModuleType) -> None:
    """Replace the functions of `scipy.ndimage` that we have, under every name that a module has for them."""
    theirs, replacements = vars(module), {}
    for name in ndimage.__all__:
        if name in theirs and name not in _WITH_CALLBACKS:
            found = theirs[name]
            replacement = found if isinstance(found, _Replacement) else _Replacement(name, found)
            replacements[id(replacement.__wrapped__)] = replacement
    _rebind(lambda value: replacements.get(id(value), value))


def restore() -> None:
    """Put SciPy's functions back, also in the modules that were imported meanwhile."""
    _rebind(lambda value: value.__wrapped__ if type(value) is _Replacement else value)
