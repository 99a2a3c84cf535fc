"""What stands in the place of a library's function, and how it gets into every module that holds that."""

import functools
import inspect
import pkgutil
import sys
from collections.abc import Callable
from time import perf_counter
from types import MethodType, ModuleType
from typing import Any, ClassVar

from fastops._acceleration.tallies import LASTING, note
from fastops._refusals import Refusal


def _binds(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether the arguments fit the function's signature."""
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


class Replacement:
    """Stands for a library's function, and is no more than that while no acceleration lasts.

    It passes for that function under `inspect`. A real function could not be pickled after the last `undo`.
    """

    _library: ClassVar[str]  # the module in its row of the table
    _other_signature: ClassVar[str]  # the reason, if the arguments do not fit our function
    __wrapped__: Callable[..., Any]

    def __init__(self, module: str, name: str, original: Callable[..., Any]) -> None:
        functools.update_wrapper(self, original)
        self.__name__, self.__module__ = name, module
        self._full_name = f"{module}.{name}"

    def _ours(self) -> Callable[..., Any]:
        raise NotImplementedError

    def _objection(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        """Return why the call would not mean the same to us as to the library, if it would not."""
        raise NotImplementedError

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if tallies := LASTING.get(self._library):
            ours, start = self._ours(), perf_counter()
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
                reason = self._other_signature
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
        return pkgutil.resolve_name, (f"{self.__module__}:{self.__name__}",)

    def __repr__(self) -> str:
        return f"<{self._full_name}, accelerated by fastops>"


def rebind(choose: Callable[[Any], Any], spared: tuple[str, ...] = ()) -> None:
    """Pass the globals of every module through `choose`, unless its name starts with one of `spared`."""
    for module_name, module in sys.modules.copy().items():
        if issubclass(type(module), ModuleType) and not module_name.startswith(spared):
            names = object.__getattribute__(module, "__dict__")  # `vars` would load a lazy module
            for name, value in names.copy().items():
                if (chosen := choose(value)) is not value:
                    names[name] = chosen
