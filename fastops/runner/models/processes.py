"""Runs each backend of a model in a process of its own, and lets them take turns."""

import multiprocessing
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from fastops._support.progress import Progress, no_progress
from fastops.runner.backends import unique_names
from fastops.runner.engine.checking import difference, snapshot
from fastops.runner.engine.errors import describe
from fastops.runner.engine.plugins import load_plugins
from fastops.runner.models.backends import find_backend
from fastops.runner.models.results import BenchmarkResults, ModelReport, Run
from fastops.runner.models.runner import BenchmarkConfig, loaded
from fastops.runner.results.environment import Environment
from fastops.runtime.threads import get_num_threads, use_threads

_SETTLE_SECONDS = 0.05  # for the spinning threads of the backend whose turn has ended
_UNLOAD_SECONDS = 10
_RTOL = 1e-3  # rounding errors grow with a network's depth


def _serve(pipe: Any, config: BenchmarkConfig, name: str, plugins: Sequence[str], threads: int) -> None:
    """Run a backend in the child. Every answer is (error, value), and all but the first await a request."""
    with suppress(KeyboardInterrupt, EOFError, BrokenPipeError), use_threads(threads):
        try:
            backend = find_backend(name, load_plugins(plugins).model_backends)
            config.check_backend(backend)
        except (ValueError, ImportError) as error:
            pipe.send((str(error), None))
            return
        pipe.send(("", backend.name))
        compared = pipe.recv()
        try:
            with loaded(config, backend) as session:
                output = snapshot(session.iterate()) if compared else ()
                pipe.send(("", (session.results(), output)))
                while request := pipe.recv():
                    iteration, lead_in = request
                    if lead_in:  # wakes the threads and refills the caches
                        session.iterate()
                    session.runs.clear()
                    session.iterate(iteration)
                    pipe.send(("", session.results()))
            pipe.send(("", None))
        except (Exception, SystemExit) as error:
            pipe.send((describe(error), None))


class _Child:
    def __init__(self, config: BenchmarkConfig, name: str, plugins: Sequence[str], environment: Environment):
        context = multiprocessing.get_context("spawn")  # a fork would inherit memory and thread pools
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, config, name, plugins, get_num_threads()))
        self.process.start()
        theirs.close()
        self.latest = BenchmarkResults(name, str(config.model_path), "", config.seed, environment)
        self.runs: list[Run] = []
        self.error = ""

    def answer(self) -> Any:
        try:
            self.error, value = self.pipe.recv()
            return value
        except (EOFError, OSError):
            self.process.join(_UNLOAD_SECONDS)
            self.error = f"the backend's process ended with status {self.process.exitcode}"
        except Exception as error:  # an output that only the backend's process can unpickle
            self.error = f"its output must be arrays, numbers or text, to be compared: {describe(error)}"
        return None

    def ask(self, request: object) -> Any:
        """Send a request to the child and return its answer, or None if the backend has failed."""
        if self.error:
            return None
        with suppress(OSError):
            self.pipe.send(request)
        return self.answer()

    def close(self) -> None:
        self.pipe.close()
        self.process.join(_UNLOAD_SECONDS)
        self.process.kill()
        self.process.join()


def _load_and_check(children: list[_Child]) -> None:
    """Load the models in turn, each alone on the machine, and check their outputs against the first's."""
    reference = None
    for child in children:
        if answer := child.ask(len(children) > 1):
            child.latest, output = answer
            reference = reference or (child.latest.backend_name, output)
            if wrong := difference(output, reference[1], _RTOL):
                child.error = f"wrong result, compared with {reference[0]}: {wrong}"


def run_apart(
    config: BenchmarkConfig,
    backends: Sequence[str],
    plugins: Sequence[str] = (),
    progress: Progress = no_progress,
) -> ModelReport:
    """Measure a model on several backends that take turns, each in a process of its own.

    All models stay loaded until the end. A backend that is unknown or unsuitable is a ValueError.
    """
    environment, interrupted = Environment.capture(), False
    with ExitStack() as stack:
        children, names = [], []
        for name in backends:
            children.append(child := _Child(config, name, plugins, environment))
            stack.callback(child.close)
            names.append(child.answer())
            if child.error:
                raise ValueError(f"{name}: {child.error}")
        try:
            progress(0, "loading")
            _load_and_check(children)
            for iteration in range(config.measurement_iterations):
                progress(iteration / config.measurement_iterations, "measuring")
                running = [child for child in children if not child.error]
                for child in running[:: -1 if iteration % 2 else 1]:
                    time.sleep(_SETTLE_SECONDS * (len(running) > 1))
                    if results := child.ask((iteration, len(running) > 1)):
                        child.latest = results
                        child.runs += results.runs
            for child in children:
                child.ask(None)
        except KeyboardInterrupt:
            interrupted = True
    return ModelReport(
        tuple(
            replace(
                child.latest,
                backend_name=name,
                environment=replace(child.latest.environment, run_id=environment.run_id),
                runs=() if child.error else tuple(child.runs),
                interrupted=interrupted,
                error=child.error,
            )
            for child, name in zip(children, unique_names(names), strict=True)
        )
    )
