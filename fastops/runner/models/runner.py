"""Loads a model, warms it up, times it and unloads it."""

import hashlib
import inspect
import itertools
import os
import random
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastops.runner.engine.checking import leaves
from fastops.runner.engine.config import MOST_ITERATIONS, check_count
from fastops.runner.instruments import memory
from fastops.runner.instruments.yardstick import yardstick
from fastops.runner.models.backends import InferenceBackend, find_backend
from fastops.runner.models.results import BenchmarkResults, Run
from fastops.runner.models.shapes import checked_shapes, shapes_for
from fastops.runner.results.environment import Environment


@dataclass(frozen=True, eq=False)
class BenchmarkConfig:
    """The model to measure, its inputs and the number of iterations.

    With `prompts`, each iteration generates from all of them in turn. Without, it infers on `inputs`.

    `shapes` gives inputs that are made up, by name, such as ``{"x": (1, range(5, 257))}`` or ``"1x5..256"``.
    With a range, an iteration infers up to eight times, on lengths that are spread over it and not seen
    before. `inputs` may then hold the arrays for the others.
    """

    model_path: str | os.PathLike[str]
    prompts: Sequence[str] = ()
    inputs: Any = None
    max_new_tokens: int = 50
    warmup_iterations: int = 3
    measurement_iterations: int = 10
    seed: int = 42
    shapes: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model_path, str | os.PathLike):
            raise TypeError(f"model_path must be a path or a name, not {self.model_path!r:.80}")
        vars(self).update(prompts=(self.prompts,) if isinstance(self.prompts, str) else tuple(self.prompts))
        if not all(isinstance(prompt, str) for prompt in self.prompts):
            raise TypeError(f"prompts must be strings, not {self.prompts!r:.80}")
        if self.prompts and self.inputs is not None:
            raise ValueError("give either prompts, to generate, or inputs, to infer; not both")
        if self.shapes is not None:
            vars(self).update(shapes=checked_shapes(self.shapes))
        if self.shapes:
            self._check_beside_shapes(self.shapes)
        check_count(self.max_new_tokens, "max_new_tokens", 1, MOST_ITERATIONS)
        check_count(self.warmup_iterations, "warmup_iterations", 0, MOST_ITERATIONS)
        check_count(self.measurement_iterations, "measurement_iterations", 1, MOST_ITERATIONS)
        check_count(self.seed, "seed", 0, 2**32 - 1)

    def _check_beside_shapes(self, shapes: Mapping[str, Any]) -> None:
        if self.prompts:
            raise ValueError("give either prompts, to generate, or shapes, to infer; not both")
        if not isinstance(self.inputs, Mapping | None):
            raise TypeError(f"with shapes, inputs must map names to arrays, not be {self.inputs!r:.80}")
        if both := sorted(shapes.keys() & (self.inputs or {}).keys()):
            raise ValueError(f"{both[0]!r} is in both shapes and inputs")

    def check_backend(self, backend: object) -> None:
        if self.prompts and not hasattr(backend, "generate"):
            raise ValueError("prompts were given, but the backend cannot generate; give inputs instead")
        if not self.prompts and not hasattr(backend, "infer"):
            raise ValueError("the backend can only generate, so it needs prompts")
        if not self.prompts and self.inputs is None and not hasattr(backend, "example_inputs"):
            raise ValueError("the backend needs inputs to infer on")
        make = getattr(backend, "example_inputs", None)
        if self.shapes and not (make and "shapes" in inspect.signature(make).parameters):
            raise ValueError("shapes were given, but the backend has no example_inputs(rng, shapes)")


def _seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 - backends may draw from the global generator
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _mebibytes(size: int | None) -> float | None:
    return None if size is None else size / 2**20


def _milliseconds_since(start: float) -> float:
    return max(1e3 * (time.perf_counter() - start), 1e-9)


class Session:
    """A loaded model and what has been measured on it so far."""

    def __init__(self, config: BenchmarkConfig, backend: Any) -> None:
        self.config, self.backend, self.inputs = config, backend, config.inputs
        self.runs: list[Run] = []
        self.environment = Environment.capture([backend])
        _seed_everything(config.seed)
        memory.restart_peak()
        self.before_load = memory.resident()
        start = time.perf_counter()
        backend.load_model(os.fspath(config.model_path))
        self.load_ms, self.after_load = _milliseconds_since(start), memory.resident()
        if not (config.prompts or config.shapes) and self.inputs is None:
            self.inputs = backend.example_inputs(np.random.default_rng(config.seed))

    def _generate(self, iteration: int, prompt: str) -> tuple[Run, tuple[Any, ...]]:
        limit, tokens, first = self.config.max_new_tokens, [], None
        start = time.perf_counter()
        stream = self.backend.generate(prompt, limit)
        for token in itertools.islice(stream, limit):
            first = first or _milliseconds_since(start)
            tokens.append(token)
        run = Run(iteration, _milliseconds_since(start), first, len(tokens))
        if hasattr(stream, "close"):
            stream.close()
        return run, tuple(tokens)

    def _infer(self, iteration: int, inputs: Any) -> tuple[Run, Any]:
        start = time.perf_counter()
        output = self.backend.infer(inputs)
        return Run(iteration, _milliseconds_since(start)), output

    def _made(self, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Any]:
        """Return inputs of these shapes, together with those that were given."""
        given = dict(self.inputs or {})
        shapes = {**shapes, **{name: np.shape(one) for name, one in given.items()}}
        return {
            **self.backend.example_inputs(np.random.default_rng(self.config.seed), shapes=shapes),
            **given,
        }

    def iterate(self, iteration: int | None = None) -> Any:
        """Run once and return the output. The times count if the `iteration` has a number."""
        _seed_everything(self.config.seed)  # a sampling backend then does the same work every time
        if self.config.prompts:
            runs, output = zip(
                *[self._generate(iteration or 0, one) for one in self.config.prompts], strict=True
            )
        elif self.config.shapes:
            every = shapes_for(self.config.shapes, iteration, self.config.seed)
            runs, output = zip(*[self._infer(iteration or 0, self._made(one)) for one in every], strict=True)
        else:
            run, output = self._infer(iteration or 0, self.inputs)
            runs = (run,)
        if iteration is not None:
            pace = yardstick()
            self.runs += [replace(run, yardstick=pace) for run in runs]
        return output

    def _workload(self) -> str:
        shapes = [(one.shape, one.dtype.name) for one in leaves(self.inputs)]
        shapes += sorted((self.config.shapes or {}).items())
        work = (self.config.prompts, self.config.max_new_tokens) if self.config.prompts else shapes
        return hashlib.sha256(ascii(work).encode()).hexdigest()[:16]

    def results(self, interrupted: bool = False) -> BenchmarkResults:
        peak = memory.peak_resident()
        return BenchmarkResults(
            self.backend.name,
            os.fspath(self.config.model_path),
            self._workload(),
            int(self.config.seed),
            self.environment,
            tuple(self.runs),
            (self.load_ms,),
            _mebibytes(self.before_load),
            _mebibytes(self.after_load),
            _mebibytes(peak and max(peak, self.after_load or 0)),
            interrupted,
        )


@contextmanager
def loaded(config: BenchmarkConfig, backend: InferenceBackend) -> Iterator[Session]:
    config.check_backend(backend)
    try:
        session = Session(config, backend)
        for _ in range(config.warmup_iterations):
            session.iterate()
        yield session
    finally:
        backend.unload()


@dataclass(frozen=True)
class BenchmarkRunner:
    config: BenchmarkConfig

    def run(self, backend: InferenceBackend | str) -> BenchmarkResults:
        """Measure `backend`, an object or a built-in name, in this process.

        Its exceptions pass through, once it is unloaded. Ctrl-C keeps the iterations that were complete.
        """
        with loaded(self.config, find_backend(backend) if isinstance(backend, str) else backend) as session:
            try:
                for iteration in range(self.config.measurement_iterations):
                    session.iterate(iteration)
            except KeyboardInterrupt:
                if not session.runs:
                    raise
                return session.results(interrupted=True)
            return session.results()
