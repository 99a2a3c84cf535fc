"""The interface: loads a model, keeps its plans and lends each run a workspace."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fastops._arrays import Array, stand_in, whole_number
from fastops.onnx._feeds import checked_feed, checked_outputs, typical_shape
from fastops.onnx._file import Source
from fastops.onnx._graph import DTYPES, ModelError, NodeArg, Shape, Tensor, checked_shape
from fastops.onnx._options import check_run_options
from fastops.onnx._passes.folding import shape_inputs
from fastops.onnx._plan import AT_LOAD, Plan, make_plan
from fastops.onnx._reading import Model, read
from fastops.onnx._reports import Profile, describe, measure
from fastops.onnx._workspace import Program, Workspace
from fastops.runtime.threads import MAX_THREADS, get_num_threads, use_threads
from fastops.runtime.tiers import active_tier

MOST_PLANS = 64


@dataclass
class SessionOptions:
    """A session's settings.

    `intra_op_num_threads` of 0 follows `fastops.get_num_threads()`. Other attributes have no effect.
    """

    intra_op_num_threads: int = 0


def _plan_for(model: Model, _tier: object, _threads: int, *inputs: tuple[Shape, bytes | None]) -> Plan:
    tensors = {}
    for wanted, (shape, contents) in zip(model.inputs, inputs, strict=True):
        dtype = DTYPES[wanted.type]
        value = None if contents is None else np.frombuffer(contents, dtype).reshape(shape)
        tensors[wanted.name] = Tensor(shape, dtype, value)
    return make_plan(model.graph, tensors)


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
        self._idle: list[Workspace] = []
        self._latest: Plan | None = None
        self._model = read(path_or_bytes, sess_options)
        try:
            self._prepare()
        except ValueError as error:
            raise ModelError(f"the model cannot run: {error}") from None

    def _prepare(self) -> None:
        for rewrite in AT_LOAD:
            self._model = replace(self._model, graph=rewrite(self._model.graph))
        model = self._model
        self._shape_inputs = shape_inputs(model.graph) & {one.name for one in model.inputs}
        self._plans = lru_cache(MOST_PLANS)(partial(_plan_for, model))
        for one in model.inputs:
            checked_shape(length for length in one.shape if isinstance(length, int))
        fixed = all(isinstance(length, int) for one in model.inputs for length in one.shape)
        if fixed and not self._shape_inputs and model.any_rank.isdisjoint(one.name for one in model.inputs):
            with self._ready(self._typical_feed()):
                pass

    def _typical_feed(self) -> dict[str, Array]:
        return {one.name: stand_in(typical_shape(one), DTYPES[one.type]) for one in self._model.inputs}

    @contextmanager
    def _ready(self, feed: Mapping[str, Array]) -> Iterator[tuple[Plan, Program]]:
        """Lend the plan for these inputs, bound to a workspace that no other run has meanwhile."""
        key = [
            (one.shape, one.tobytes() if name in self._shape_inputs else None) for name, one in feed.items()
        ]
        with use_threads(self._threads) if self._threads else nullcontext():
            self._latest = plan = self._plans(active_tier(), get_num_threads(), *key)
            try:
                workspace = self._idle.pop()
            except IndexError:
                workspace = Workspace()
            try:
                yield plan, workspace.program(plan)
            finally:
                self._idle.append(workspace)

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
        with self._ready(feed) as (_, program):
            program.fill(feed)
            program.run()
            return [program.outputs[name].copy() for name in names]

    def explain(self, input_feed: Mapping[str, Any] | None = None) -> str:
        """Print the fused graph with its layouts, algorithms and conversions. Also returns the text.

        It is for the shapes of `input_feed`, or else of the latest run. Before any run, lengths that are not
        fixed are those of one image 224 pixels square, or of 128 tokens.
        """
        if input_feed is not None or (plan := self._latest) is None:
            if input_feed is None and self._shape_inputs:
                raise ValueError(
                    f"input_feed is needed, as the values of {min(self._shape_inputs)!r} decide shapes"
                )
            feed = self._typical_feed() if input_feed is None else checked_feed(self._model, input_feed)
            with self._ready(feed) as (plan, _):
                pass
        print(text := describe(plan))
        return text

    def profile(self, input_feed: Mapping[str, Any], runs: int = 5) -> Profile:
        """Print where the time goes, as medians over `runs` runs. Also returns every node's time."""
        feed, runs = checked_feed(self._model, input_feed), whole_number(runs, "runs", 1)
        with self._ready(feed) as (plan, program):
            profile = measure(plan, program, feed, runs)
        print(profile)
        return profile
