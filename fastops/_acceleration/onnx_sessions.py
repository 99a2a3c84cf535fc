"""Runs ONNX Runtime's sessions on `fastops.onnx`.

The methods of its class are replaced, not the class, so every import of it and every subclass follows. ONNX
Runtime still loads each model. It therefore answers whatever is not a run, raises its own errors, and can
take over at any run, even if the file has gone by then.
"""

import functools
import os
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from time import perf_counter
from types import ModuleType
from typing import Any

from fastops._acceleration.tallies import LASTING, note

Method = Callable[..., Any]

_MODULE, _CLASS = "onnxruntime", "onnxruntime.InferenceSession"
_ON_THE_CPU = {"CPUExecutionProvider", "AzureExecutionProvider"}  # the second runs no standard operator
_LONGEST_REASON = 300

_within_fastops = ContextVar("within_fastops", default=False)  # we read options through a session of theirs
_seeded = False  # whether `onnxruntime.set_seed` has been called, which nothing undoes


@dataclass
class _Twin:
    """Our session for one of ONNX Runtime's, or the reason why there is none."""

    label: str
    session: Any = None
    reason: str = ""


_twins: dict[int, _Twin] = {}  # by `id`, since a subclass need not be hashable
_EARLIER = _Twin("an earlier session", reason="the session was made before the acceleration")


def _reason(error: Exception) -> str:
    text = " ".join(f"{type(error).__name__}: {error}".split())
    return text if len(text) <= _LONGEST_REASON else f"{text[:_LONGEST_REASON]}..."


def _other_provider(providers: Any) -> str:
    """Return the reason for leaving a session with these providers alone, if there is one."""
    for provider in providers or ():
        if (name := provider if isinstance(provider, str) else provider[0]) not in _ON_THE_CPU:
            return f"it asks for {name}"
    return ""


def _twin_of(
    theirs: Any, /, path_or_bytes: Any, sess_options: Any = None, providers: Any = None, *_: Any, **__: Any
) -> _Twin:
    """Load the model of ONNX Runtime's new session, given the arguments that made it."""
    source, options = path_or_bytes, sess_options
    label = f"{len(source)} bytes" if isinstance(source, bytes) else os.path.basename(os.fsdecode(source))
    if reason := _other_provider(providers) or _other_provider(theirs.get_providers()):
        return _Twin(label, reason=reason)
    if getattr(options, "enable_profiling", False):
        return _Twin(label, reason="it asks for ONNX Runtime's profile")
    token = _within_fastops.set(True)
    try:
        from fastops.onnx import InferenceSession

        session = InferenceSession(source, options)
    except Exception as error:  # whatever the cause, ONNX Runtime has the model ready
        return _Twin(label, reason=_reason(error))
    finally:
        _within_fastops.reset(token)
    if any(_seeded or seed is not None for seed in session._seeds):
        return _Twin(label, reason="its random operators are seeded, and fastops would draw other numbers")
    return _Twin(label, session)


def _seeding(original: Method) -> Method:
    def set_seed(*args: Any, **kwargs: Any) -> None:
        global _seeded
        original(*args, **kwargs)
        _seeded = True

    return set_seed


def _loading(original: Method, _name: str) -> Method:
    def load(self: Any, /, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        _twins.pop(id(self), None)
        if (tallies := LASTING.get(_MODULE)) and not _within_fastops.get():
            start = perf_counter()
            twin = _twin_of(self, *args, **kwargs)
            _twins[id(self)] = twin
            weakref.finalize(self, _twins.pop, id(self), None)
            seconds = 0.0 if twin.reason else perf_counter() - start
            note(tallies, f"{_CLASS} ({twin.label})", twin.reason, seconds)

    return load


def _running(original: Method, name: str) -> Method:
    def run(self: Any, output_names: Any, input_feed: Any, run_options: Any = None) -> Any:
        if not (tallies := LASTING.get(_MODULE)) or _within_fastops.get():
            return original(self, output_names, input_feed, run_options)
        twin = _twins.get(id(self), _EARLIER)
        function, session = f"{_CLASS}.{name} ({twin.label})", twin.session
        reason = twin.reason or _other_provider(self.get_providers())  # `set_providers` can change them
        if session is not None and not reason:
            start, token = perf_counter(), _within_fastops.set(True)
            try:
                results = session.run(output_names, input_feed, run_options)
            except Exception as error:  # a run changes nothing, so ONNX Runtime can repeat it
                reason = _reason(error)
            else:
                note(tallies, function, "", perf_counter() - start)
                return results
            finally:
                _within_fastops.reset(token)
        note(tallies, function, reason)
        results = original(self, output_names, input_feed, run_options)
        if twin.session is not None:  # the call was sound, so the model is beyond us: free its weights
            twin.reason, twin.session = reason, None
        return results

    return run


def _handing_back(original: Method, name: str) -> Method:
    def run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        function = f"{_CLASS}.{name} ({_twins.get(id(self), _EARLIER).label})"
        note(LASTING.get(_MODULE, ()), function, "only `run` is accelerated")
        return original(self, *args, **kwargs)

    return run


_METHODS = {
    "__init__": _loading,
    "run": _running,
    "run_async": _handing_back,
    "run_with_iobinding": _handing_back,
    "run_with_ort_values": _handing_back,
}
_originals: dict[tuple[object, str], Method | None] = {}  # None for a method that the class inherits


def replace(module: ModuleType) -> None:
    """Replace the methods of `onnxruntime.InferenceSession`, if the module has such a class."""
    if not isinstance(kind := getattr(module, "InferenceSession", None), type):
        return
    if kind.__module__.startswith("fastops."):  # the program has put `fastops.onnx` in its place
        return
    for name, wrap in _METHODS.items():
        if (kind, name) not in _originals and (original := getattr(kind, name, None)):
            _originals[kind, name] = vars(kind).get(name)
            setattr(kind, name, functools.wraps(original)(wrap(original, name)))
    if (module, "set_seed") not in _originals and (original := getattr(module, "set_seed", None)):
        _originals[module, "set_seed"] = original
        vars(module)["set_seed"] = functools.wraps(original)(_seeding(original))


def restore() -> None:
    """Put ONNX Runtime's methods back, and free our copies of the models."""
    while _originals:
        (owner, name), original = _originals.popitem()
        if original is None:
            delattr(owner, name)
        else:
            setattr(owner, name, original)
    _twins.clear()
