"""The interface: loads a model, checks the arguments of each run, and hands it to the executor."""

import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from copy import deepcopy
from dataclasses import replace
from typing import Any

from fastops._arrays import Array, stand_in, whole_number
from fastops.onnx._binding import IOBinding
from fastops.onnx._environment import PROVIDER
from fastops.onnx._feeds import checked_feed, checked_outputs, form_of, typical_shape
from fastops.onnx._file import Source
from fastops.onnx._flow import Flow, executor_for
from fastops.onnx._foreign_options import check_run_options, foreign_overrides
from fastops.onnx._graph import DTYPES, Graph, ModelError, NodeArg, checked_shape
from fastops.onnx._metadata import ModelMetadata, metadata_of, overridable_initializers
from fastops.onnx._operators.random_numbers import seeds_in
from fastops.onnx._options import SessionOptions, allows_bfloat16
from fastops.onnx._origin import Origin
from fastops.onnx._overrides import Overrides, check_entries
from fastops.onnx._reading import read
from fastops.onnx._reports import Profile, describe
from fastops.onnx._values import OrtValue, as_value
from fastops.runtime.threads import MAX_THREADS, get_num_threads, use_threads
from fastops.stats import bfloat16_pays

_LOADED = {"_model", "_executor", "_metadata", "_overridable", "_variants", "_async_lock"}  # not pickled
MOST_VARIANTS = 4  # each holds its own copy of the weights


class InferenceSession:
    """An ONNX model that is ready to run. Any number of threads may use it at once, and it can be pickled.

    Parameters
    ----------
    path_or_bytes : path or bytes
        A model with external weights needs its path.
    sess_options : SessionOptions, optional
        ONNX Runtime's own will do too. What would change the results is honoured or refused.
    providers, provider_options, enable_fallback, disabled_optimizers, read_config_from_model
        Accepted, as programs for ONNX Runtime give them. The model runs on the CPU.

    Raises
    ------
    ModelError
        If the file is damaged, or with a list of all the operators and dtypes that are not supported.
    """

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: Any = None,
        providers: object = None,
        provider_options: object = None,
        *,
        enable_fallback: object = True,
        disabled_optimizers: object = None,
        read_config_from_model: object = False,
    ) -> None:
        self._options = SessionOptions() if sess_options is None else sess_options
        threads = getattr(self._options, "intra_op_num_threads", None)
        self._threads = whole_number(threads, "sess_options.intra_op_num_threads", 0, MAX_THREADS)
        self._bfloat16 = allows_bfloat16(self._options)
        check_entries(self._options)
        own = isinstance(self._options, SessionOptions)
        self._origin = Origin.of(path_or_bytes)
        self._load(path_or_bytes, deepcopy(self._options._overrides) if own else None)

    def __getstate__(self) -> dict[str, Any]:
        """Return what the model is loaded from. Plans suit one machine, so they are made again."""
        own = isinstance(self._options, SessionOptions)
        state = {name: value for name, value in vars(self).items() if name not in _LOADED}
        return state | {"_options": self._options if own else SessionOptions(self._threads)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_bfloat16": False} | state)
        self._load(self._origin.source(), self._overrides)

    def _load(self, source: Source, overrides: Overrides | None) -> None:
        """Read and prepare the model. Without `overrides`, they are found in ONNX Runtime's options."""

        def adjust(proto: Any) -> None:
            self._overrides = overrides or foreign_overrides(self._options, proto)
            self._overrides.apply(proto)
            self._metadata, self._overridable = metadata_of(proto), overridable_initializers(proto)

        self._variants: dict[frozenset[str], InferenceSession] = {}
        self._sound_form: object = None
        self._async_lock = threading.Lock()
        self._model = read(source, adjust)
        self._seeds = set(seeds_in(self._model.graph))  # for `accelerate`, which leaves seeded models alone
        try:
            self._prepare()
        except ValueError as error:
            raise ModelError(f"the model cannot run: {error}") from None

    def _prepare(self) -> None:
        self._executor = executor_for(self._model, self._bfloat16 and bfloat16_pays())
        self._model = model = replace(self._model, graph=Graph((), {}, {}))  # lets the plain weights go
        for one in model.inputs:
            checked_shape(length for length in one.shape if isinstance(length, int))
        fixed = all(isinstance(length, int) for one in model.inputs for length in one.shape)
        fixed &= model.any_rank.isdisjoint(one.name for one in model.inputs)
        if fixed and not isinstance(self._executor, Flow) and not self._executor.shape_inputs:
            with self._on_own_threads():
                self._executor.plan(self._typical_feed())

    def _taking(self, feed: Mapping[str, Any]) -> "InferenceSession":
        """Return this session or, if the feed overrides initializers, one that has those as inputs."""
        if not (self._overridable and isinstance(feed, Mapping)):
            return self
        if not (fed := frozenset(self._overridable.keys() & feed.keys())):
            return self
        if (variant := self._variants.get(fed)) is None:
            variant = InferenceSession.__new__(InferenceSession)
            variant.__setstate__(
                InferenceSession.__getstate__(self) | {"_overrides": replace(self._overrides, fed=fed)}
            )
            self._variants = dict([*self._variants.items(), (fed, variant)][-MOST_VARIANTS:])
        return variant

    def _checked(self, feed: Mapping[str, Any]) -> Mapping[str, Array]:
        """Check a feed, unless it has the form of the last that was fine as it stood, as a stream's do."""
        if (form := form_of(feed)) is not None and form == self._sound_form:
            return feed
        checked = checked_feed(self._model, feed)
        if form is not None and form == form_of({name: checked[name] for name in (*feed, *checked)}):
            self._sound_form = form
        return checked

    def _typical_feed(self) -> dict[str, Array]:
        return {one.name: stand_in(typical_shape(one), DTYPES[one.type]) for one in self._model.inputs}

    def _on_own_threads(self) -> AbstractContextManager[object]:
        return use_threads(self._threads) if self._threads else nullcontext()

    def get_inputs(self) -> list[NodeArg]:
        """Return the model's inputs, without those that have an initializer."""
        return [replace(one, shape=list(one.shape)) for one in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [replace(one, shape=list(one.shape)) for one in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Return the inputs that have an initializer. The first run that feeds one loads the model again."""
        return deepcopy(list(self._overridable.values()))

    def get_modelmeta(self) -> ModelMetadata:
        return replace(self._metadata, custom_metadata_map=dict(self._metadata.custom_metadata_map))

    def get_session_options(self) -> Any:
        """Return the options that the session was made with. Changing them now has no effect on it."""
        return self._options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(self, providers: object = None, provider_options: object = None) -> None:
        """Do nothing: the model runs on the CPU."""

    def disable_fallback(self) -> None:
        """Do nothing: there is no other provider to fall back from."""

    def enable_fallback(self) -> None:
        """Do nothing: there is no other provider to fall back from."""

    def end_profiling(self) -> str:
        """Return an empty path, since no trace is written. Use `profile`."""
        return ""

    def run(
        self, output_names: Iterable[str] | None, input_feed: Mapping[str, Any], run_options: object = None
    ) -> list[Array]:
        """Run the model, and return new arrays for the named outputs, or for all.

        `run_options` with an adapter are refused.
        """
        if (session := self._taking(input_feed)) is not self:
            return session.run(output_names, input_feed, run_options)
        if run_options is not None:
            check_run_options(run_options)
        names, feed = checked_outputs(self._model, output_names), self._checked(input_feed)
        if self._threads in (0, get_num_threads()):  # spares a small model the cost of the with-block
            return self._executor.run(feed, names)
        with self._on_own_threads():
            return self._executor.run(feed, names)

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: object = None,
    ) -> list[OrtValue]:
        """Do as `run`, but return each output as an `OrtValue`."""
        names = checked_outputs(self._model, output_names)
        return list(map(as_value, names, self.run(names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Array], Any, str], object],
        user_data: Any,
        run_options: object = None,
    ) -> None:
        """Check the arguments, and run on another thread, which calls `callback(outputs, user_data, error)`.

        `error` is empty, or else the message of a failed run, which has no outputs. Such runs take turns.
        """
        if not callable(callback):
            raise TypeError(f"callback must be callable, not a {type(callback).__name__}")
        model = self._taking(input_feed)._model
        names, feed = checked_outputs(model, output_names), checked_feed(model, input_feed)

        def work() -> None:
            try:
                with self._async_lock:
                    outputs, message = self.run(names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], f"{type(error).__name__}: {error}"
            callback(outputs, user_data, message)

        threading.Thread(target=copy_context().run, args=(work,), name="fastops run_async").start()

    def io_binding(self) -> IOBinding:
        """Return an empty binding of this session's inputs and outputs."""
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: object = None) -> None:
        """Run the model on the binding's inputs, into its outputs."""
        if not isinstance(iobinding, IOBinding):
            raise TypeError(f"iobinding must come from io_binding(), not be a {type(iobinding).__name__}")
        iobinding._run(self, run_options)

    def explain(self, input_feed: Mapping[str, Any] | None = None) -> str:
        """Print the fused graph with its layouts, algorithms and conversions. Also returns the text.

        It is for the shapes of `input_feed`, or else of the latest run. Before any run, lengths that are not
        fixed are those of one image 224 pixels square, or of 128 tokens.
        """
        if input_feed is not None and (session := self._taking(input_feed)) is not self:
            return session.explain(input_feed)
        if isinstance(self._executor, Flow):
            if input_feed is None and self._model.inputs:
                raise ValueError("input_feed is needed, as the model must run for its steps to be known")
            with self._on_own_threads():
                print(text := self._executor.explain(checked_feed(self._model, input_feed or {})))
            return text
        if input_feed is not None or (plan := self._executor.latest) is None:
            if input_feed is None and self._executor.shape_inputs:
                name = min(self._executor.shape_inputs)
                raise ValueError(f"input_feed is needed, as the values of {name!r} decide shapes")
            feed = self._typical_feed() if input_feed is None else checked_feed(self._model, input_feed)
            with self._on_own_threads():
                plan = self._executor.plan(feed)
        print(text := describe(plan))
        return text

    def profile(self, input_feed: Mapping[str, Any], runs: int = 5) -> Profile:
        """Print where the time goes, as medians over `runs` runs. Also returns every node's time."""
        if (session := self._taking(input_feed)) is not self:
            return session.profile(input_feed, runs)
        feed, runs = checked_feed(self._model, input_feed), whole_number(runs, "runs", 1)
        with self._on_own_threads():
            profile = self._executor.profile(feed, runs)
        print(profile)
        return profile
