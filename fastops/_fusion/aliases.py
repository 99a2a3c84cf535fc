"""Finds the arrays that a function can reach other than as its own arguments.

A write through such a name would go unnoticed, so an argument that shares their memory gets no stand-in. The
search follows the names that the code mentions: through globals, closures, containers, attributes, and the
user's other functions.
"""

import functools
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import Array

_LIBRARIES = frozenset({"builtins", "cv2", "fastops", "math", "numpy", "scipy", "skimage"})
_LEAVES = frozenset({bool, bytes, float, int, str, type(None), np.ufunc})
_MOST_OBJECTS = 512  # which keeps the search short beside a call that is worth fusing


@functools.lru_cache(maxsize=1024)
def _names(code: CodeType) -> frozenset[str]:
    inner = (_names(one) for one in code.co_consts if isinstance(one, CodeType))
    return frozenset(code.co_names).union(*inner)


def _is_library(module: Any) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def _closed_over(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # a variable that has no value yet
            continue


def _attributes(value: Any, names: frozenset[str]) -> Iterator[Any]:
    """Yield the attributes with these names, without running any of the object's own code."""
    classes = value.__mro__ if isinstance(value, type) else type(value).__mro__
    for owner in (value, *(one for one in classes if not _is_library(one.__module__))):
        try:
            own = object.__getattribute__(owner, "__dict__") if not isinstance(owner, type) else vars(owner)
        except AttributeError:
            continue
        shared = names.intersection(own.copy()) if len(own) < len(names) else filter(own.__contains__, names)
        for name in shared:
            found = own.get(name)  # another thread may have deleted it since
            if type(found).__name__ == "member_descriptor" and not isinstance(value, type):
                found = getattr(value, name, None)  # a slot
            yield found


def _contents(container: Any) -> Iterable[Any]:
    """Return a container's first values, although another thread may be changing it."""
    if len(container) <= _MOST_OBJECTS:  # these copies are atomic, so they miss nothing that stays
        if isinstance(container, dict):
            return list(dict.values(container))
        if type(container) in (list, deque):
            return container.copy()  # type: ignore[no-any-return]
    values, first = container.values() if isinstance(container, dict) else container, list[Any]()
    with suppress(RuntimeError):
        first += itertools.islice(values, _MOST_OBJECTS)
    return first


def _within(value: Any, names: frozenset[str]) -> tuple[Iterable[Any], frozenset[str]]:
    """Return what code that mentions these names can get from a value, and the names that apply to that."""
    if isinstance(value, FunctionType):
        if _is_library(value.__module__):
            return (), names
        own = _names(value.__code__)
        named = (value.__globals__.get(name) for name in own)
        defaults = (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
        return (*named, *_closed_over(value), *defaults), names | own
    if isinstance(value, BuiltinFunctionType) or type(value).__name__ == "cython_function_or_method":
        return (), names | {value.__name__}
    if isinstance(value, MethodType):
        return (value.__func__, value.__self__), names
    if isinstance(value, functools.partial):
        return (value.func, value.args, value.keywords), names
    if isinstance(value, property | staticmethod | classmethod):
        return [value.fget if isinstance(value, property) else value.__func__], names
    if isinstance(value, dict | list | tuple | deque):
        return _contents(value), names
    if isinstance(value, ModuleType) and _is_library(value.__name__):
        return (), names
    return _attributes(value, names | {"__call__", "__wrapped__"}), names


class Surroundings(NamedTuple):
    arrays: list[Array]
    names: frozenset[str]  # all that the code mentions, and the own names of the compiled functions in it


def surroundings(function: Any, others: Iterable[Any]) -> Surroundings:
    """Return what a function can get from its globals and closures, and from its `others` arguments."""
    found: list[Array] = []
    names: frozenset[str] = frozenset()
    seeds, earlier = [function, *others], None
    while names != earlier:  # a function that turns up late may name attributes of what came before
        earlier, found, queue = names, [], deque(seeds)
        seen: set[int] = set()
        while queue and len(seen) < _MOST_OBJECTS:
            value = queue.popleft()
            if type(value) in _LEAVES or id(value) in seen:
                continue
            seen.add(id(value))
            if issubclass(type(value), np.ndarray):
                found.append(value)
            else:
                inside, names = _within(value, names)
                queue.extend(inside)
    return Surroundings(found, names)
