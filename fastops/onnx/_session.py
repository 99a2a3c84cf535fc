"""The interface: loads a model, checks the arguments of each run, and hands it to the executor."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from fastops._arrays import Array, stand_in, whole_number
from fastops.onnx._executor import Executor
from fastops.onnx._feeds import checked_feed, checked_outputs, typical_shape
from fastops.onnx._file import Source
from fastops.onnx._graph import DTYPES, ModelError, NodeArg, checked_shape
from fastops.onnx._options import check_run_options
from fastops.onnx._plan import AT_LOAD
from fastops.onnx._reading import read
from fastops.onnx._reports import Profile, describe
from fastops.runtime.threads import MAX_THREADS, use_threads


@dataclass
class SessionOptions:
    """A session's settings.

    `intra_op_num_threads` of 0 follows `fastops.get_num_threads()`. Other attributes have no effect.
    """

    intra_op_num_threads: int = 0


class InferenceSession:
    """An ONNX model that is ready to run. Any number of threads may use it at once.

    Parameters
    ----------
    path_or_bytes : path or bytes
        A model with external weights needs its path.
    sess_options : SessionOptions, optional
        ONNX Runtime's will do too. Its `add_initializer` and its overrides of free dimensions are honoured;
        what else would change the results is refused.
    providers, provider_options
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
    ) -> None:
        threads = 0 if sess_options is None else getattr(sess_options, "intra_op_num_threads", None)
        self._threads = whole_number(threads, "sess_options.intra_op_num_threads", 0, MAX_THREADS)
        self._model = read(path_or_bytes, sess_options)
        try:
            self._prepare()
        except ValueError as error:
            raise ModelError(f"the model cannot run: {error}") from None

    def _prepare(self) -> None:
        for rewrite in AT_LOAD:
            self._model = replace(self._model, graph=rewrite(self._model.graph))
        model = self._model
        self._executor = Executor(model.graph, [one.name for one in model.inputs])
        for one in model.inputs:
            checked_shape(length for length in one.shape if isinstance(length, int))
        fixed = all(isinstance(length, int) for one in model.inputs for length in one.shape)
        fixed &= model.any_rank.isdisjoint(one.name for one in model.inputs)
        if fixed and not self._executor.shape_inputs:
            with self._on_own_threads():
                self._executor.plan(self._typical_feed())

    def _typical_feed(self) -> dict[str, Array]:
        return {one.name: stand_in(typical_shape(one), DTYPES[one.type]) for one in self._model.inputs}

    def _on_own_threads(self) -> AbstractContextManager[object]:
        return use_threads(self._threads) if self._threads else nullcontext()

    def get_inputs(self) -> list[NodeArg]:
        """Return the model's inputs, without those that have an initializer, which count as constants."""
        return [replace(one, shape=list(one.shape)) for one in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [replace(one, shape=list(one.shape)) for one in self._model.outputs]

    def get_providers(self) -> list[str]:
        return ["CPUExecutionProvider"]

    def run(
        self, output_names: Iterable[str] | None, input_feed: Mapping[str, Any], run_options: object = None
    ) -> list[Array]:
        """Run the model, and return new arrays for the named outputs, or for all.

        `run_options` with an adapter are refused.
        """
        if run_options is not None:
            check_run_options(run_options)
        names, feed = checked_outputs(self._model, output_names), checked_feed(self._model, input_feed)
        with self._on_own_threads():
            return self._executor.run(feed, names)

    def explain(self, input_feed: Mapping[str, Any] | None = None) -> str:
        """Print the fused graph with its layouts, algorithms and conversions. Also returns the text.

        It is for the shapes of `input_feed`, or else of the latest run. Before any run, lengths that are not
        fixed are those of one image 224 pixels square, or of 128 tokens.
        """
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
        feed, runs = checked_feed(self._model, input_feed), whole_number(runs, "runs", 1)
        with self._on_own_threads():
            profile = self._executor.profile(feed, runs)
        print(profile)
        return profile
