"""Puts the functions of `fastops.ndimage` in the place of SciPy's, in every module that holds them."""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, Self

from fastops import ndimage
from fastops._acceleration.replacements import Replacement, rebind
from fastops._acceleration.scipy_checks import CHECKS, is_foreign

_THEIRS = "scipy.ndimage"
_INTERNAL = (f"{_THEIRS}._",)  # SciPy's own functions go on calling one another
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


class _Replacement(Replacement):
    _library, _other_signature = _THEIRS, _OTHER_SIGNATURE

    def _ours(self) -> Any:
        return getattr(ndimage, self.__name__)

    @functools.cached_property
    def _overlap(self) -> _Overlap:
        return _Overlap.of(self._ours(), self.__wrapped__)

    def _objection(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        positions, unshared, same_defaults = self._overlap
        if len(args) > len(positions) or not same_defaults or not unshared.isdisjoint(kwargs):
            return _OTHER_SIGNATURE
        for kind in filter(is_foreign, map(type, (*args, *kwargs.values()))):
            return f"an argument is a {kind.__module__}.{kind.__qualname__}"
        check = CHECKS.get(self.__name__)
        if check and check.applies(dict(zip(positions, args, strict=False), **kwargs)):
            return check.reason
        return ""


def replace(module: ModuleType) -> None:
    """Replace the functions of `scipy.ndimage` that we have, under every name that a module has for them."""
    theirs, replacements = vars(module), {}
    for name in ndimage.__all__:
        if name in theirs and name not in _WITH_CALLBACKS:
            found = theirs[name]
            replacement = found if isinstance(found, _Replacement) else _Replacement(_THEIRS, name, found)
            replacements[id(replacement.__wrapped__)] = replacement
    rebind(lambda value: replacements.get(id(value), value), _INTERNAL)


def restore() -> None:
    """Put SciPy's functions back, also in the modules that were imported meanwhile."""
    rebind(lambda value: value.__wrapped__ if type(value) is _Replacement else value, _INTERNAL)
