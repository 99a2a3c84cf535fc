"""How the operators meet the lazy arrays of `fastops.fuse`, which lies above them.

An operator checks its arguments on a lazy array as on any other. Where it would call a driver, a `fusable`
function hands the call to that array, as NumPy's functions do by `__array_function__`.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Lazy:
    """The base of arrays whose values may not have been computed yet."""

    __slots__ = ()

    def __fastops_function__(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Record a call of a `fusable` function, or else make it on true arrays."""
        raise NotImplementedError


def fusable(function: _Function) -> _Function:
    """Let a function of (source, target, ...) be recorded if either is lazy."""

    @functools.wraps(function)
    def dispatch(source: Any, target: Any, *rest: Any, **options: Any) -> Any:
        if isinstance(source, Lazy):
            return source.__fastops_function__(function, source, target, *rest, **options)
        if isinstance(target, Lazy):
            return target.__fastops_function__(function, source, target, *rest, **options)
        return function(source, target, *rest, **options)

    return cast(_Function, dispatch)
