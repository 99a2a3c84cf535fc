"""`fuse`: gives a function stand-ins for its arrays, calls it, and computes what it returns."""

import dataclasses
import functools
import pkgutil
import re
import sys
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from fastops._fusion.aliases import surroundings
from fastops._fusion.evaluation import Evaluator, Schedules
from fastops._fusion.explanation import BreakReport, Explanation, StageReport
from fastops._fusion.graph import PROMOTES_BY_TYPE, is_fusable, leaf
from fastops._fusion.lazy_array import LazyArray
from fastops._fusion.trace import StandIn, Trace, values_of
from fastops._lazy import Lazy

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_SMALLEST_ARGUMENT = 1 << 18  # elements; with fewer, temporaries stay in the cache, and recording costs more
_DEEPEST_RESULT = 8  # containers within containers; this also ends the search of one that holds itself
_LEAVES = frozenset({bool, float, int, str, type(None), np.float32, np.float64, np.int64, np.ndarray})
_REFUSAL = re.compile("LazyArray|__array_interface__|not a numpy array|buffer API")
_ADVICE = "The arrays in a fused function are stand-ins. Where an ndarray is demanded, pass np.asarray(x)."


def _is_large(value: Any) -> bool:
    return type(value) is np.ndarray and value.size >= _SMALLEST_ARGUMENT and is_fusable(value)


def _has_dask_array(args: Any, kwargs: Any) -> bool:
    return (module := sys.modules.get("dask.array")) is not None and any(
        isinstance(one, getattr(module, "Array", ())) for one in (*args, *kwargs.values())
    )


def _true_array(trace: Trace, array: Any) -> Any:
    return values_of(array) if isinstance(array, StandIn) and array._storage.trace is trace else array


def map_lazy(value: Any, convert: Callable[[Any], Any], depth: int = 0) -> Any:
    """Return a result with each lazy array converted. Mutable containers are changed in place."""
    if isinstance(value, Lazy):
        return convert(value)
    items: Any = ()
    if type(value) is list and _LEAVES.issuperset(map(type, value)):
        return value  # as from `tolist`, which may be long
    if depth < _DEEPEST_RESULT and isinstance(value, tuple | list | dict):
        items = list(value.items()) if isinstance(value, dict) else enumerate(value)
    elif depth < _DEEPEST_RESULT and dataclasses.is_dataclass(value) and not isinstance(value, type):
        items = ((one.name, getattr(value, one.name, None)) for one in dataclasses.fields(value))
    changes = {key: new for key, old in items if (new := map_lazy(old, convert, depth + 1)) is not old}
    if isinstance(value, tuple) and changes:
        return tuple.__new__(type(value), [changes.get(i, item) for i, item in enumerate(value)])
    for key, new in changes.items():
        if isinstance(value, list | dict):
            value[key] = new
        else:
            object.__setattr__(value, key, new)
    return value


class Fused(Generic[Parameters, Result]):
    """A function that `fuse` has wrapped."""

    __wrapped__: Callable[Parameters, Result]
    __qualname__: str

    def __init__(self, function: Callable[Parameters, Result]) -> None:
        if not callable(function):
            raise TypeError(f"function must be callable, not {function!r:.80}")
        functools.update_wrapper(self, function)
        self._schedules = Schedules()

    def __call__(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if _has_dask_array(args, kwargs):  # found by name, since fastops.dask is built on this package
            return pkgutil.resolve_name("fastops.dask._fused:call")(self.__wrapped__, args, kwargs)  # type: ignore[no-any-return]
        if any(map(_is_large, args)) or any(map(_is_large, kwargs.values())):
            return self._traced(args, kwargs, None)
        return self.__wrapped__(*args, **kwargs)

    def explain(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Explanation:
        """Call the function, and return its stages, their tiles and the cause of each break, to print."""
        if _has_dask_array(args, kwargs):
            raise TypeError("explain takes NumPy arrays, not Dask arrays; pass one of a chunk's size")
        events: list[StageReport | BreakReport] = []
        if not any(map(_is_large, (*args, *kwargs.values()))):
            cause = f"no argument is an ndarray of a fused dtype with {_SMALLEST_ARGUMENT} elements or more"
            events.append(BreakReport(cause, ""))
        self._traced(args, kwargs, events)
        return Explanation(tuple(events))

    def _traced(self, args: Any, kwargs: Any, events: list[StageReport | BreakReport] | None) -> Result:
        given = (*args, *kwargs.values())
        evaluator = Evaluator(self._schedules, events)
        if not PROMOTES_BY_TYPE:
            evaluator.report("fusion needs NumPy 2")
        if not PROMOTES_BY_TYPE or any(isinstance(one, StandIn) for one in given):
            return self.__wrapped__(*args, **kwargs)  # within another fused function, it is part of that one
        trace = Trace(evaluator, LazyArray, max((one.size for one in given if _is_large(one)), default=0))
        elsewhere, names = surroundings(self.__wrapped__, [one for one in given if not _is_large(one)])
        if "shuffle" in names:  # NumPy's takes a stand-in for a list, and swapping rows so duplicates them
            evaluator.report("the function shuffles")
            return self.__wrapped__(*args, **kwargs)
        stand_ins = {}
        for array in filter(_is_large, given):
            if any(np.may_share_memory(array, other) for other in elsewhere):
                evaluator.report("the function can also reach an argument's memory under another name")
                return self.__wrapped__(*args, **kwargs)
            stand_ins[id(array)] = trace.stand_in(leaf(array), is_argument=True)
        try:
            result = self.__wrapped__(
                *(stand_ins.get(id(one), one) for one in args),
                **{name: stand_ins.get(id(one), one) for name, one in kwargs.items()},
            )
        except (KeyboardInterrupt, MemoryError):
            trace.is_closed = True  # computing what is left would take long, or fail again
            raise
        except Exception as error:
            if _REFUSAL.search(str(error)):
                error.add_note(_ADVICE)
            raise
        finally:
            if not trace.is_closed:
                trace.close()
        return map_lazy(result, functools.partial(_true_array, trace))  # type: ignore[no-any-return]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _FusedMethod(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickle by name if the name leads here, as with a decorator, and otherwise as a call of `fuse`."""
        module, name = getattr(self, "__module__", ""), getattr(self, "__qualname__", "")
        try:
            return name if pkgutil.resolve_name(f"{module}:{name}") is self else (fuse, (self.__wrapped__,))
        except (AttributeError, ImportError, ValueError):
            return fuse, (self.__wrapped__,)


class _FusedMethod(functools.partial):  # type: ignore[type-arg]
    """A fused function that is bound to an instance."""

    def explain(self, /, *args: Any, **kwargs: Any) -> Explanation:
        return self.func.explain(*self.args, *args, **kwargs)  # type: ignore[attr-defined, no-any-return]


def fuse(function: Callable[Parameters, Result]) -> Fused[Parameters, Result]:
    """Run a function's NumPy and filter calls together, over tiles that stay in the cache.

    The function runs on every call, on lazy stand-ins for its large arrays, and gives the results that it
    gives without the decorator. What cannot be fused computes the arrays that it needs, and the function goes
    on. ``f.explain(...)``, with the same arguments, shows where that happens. See docs/fuse.md.

    With a Dask array among its arguments, it returns Dask arrays. See docs/dask.md.

    Examples
    --------
    >>> import fastops.ndimage as ndi
    >>> @fuse
    ... def sharpen(image, amount=1.5):
    ...     return np.clip(image + amount * (image - ndi.gaussian_filter(image, 2)), 0, 1)
    >>> image = np.random.default_rng(0).random((512, 512))
    >>> np.array_equal(sharpen(image), sharpen.__wrapped__(image))
    True
    """
    return Fused(function)
