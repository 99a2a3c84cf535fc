"""One run: the order in which cases are visited, when each has enough samples, and what is logged."""

import inspect
import logging
import re
import shlex
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import numpy as np

from fastops._support.progress import Progress
from fastops.runner.backends import Backend
from fastops.runner.backends.same_interface import LAYERS, operator_of, supports
from fastops.runner.engine.config import FrameworkConfig, LogLevel
from fastops.runner.engine.trial import Trial
from fastops.runner.instruments.roofline import measure_limits
from fastops.runner.results import intervals
from fastops.runner.results.comparison import THRESHOLD, counterparts, time_ratio
from fastops.runner.results.environment import Environment
from fastops.runner.results.kernels import Report, Status
from fastops.runner.suites.cases import Case

_LOGGER = logging.getLogger("fastops.runner")
_SEVERITY = {LogLevel.CONFIG: logging.INFO, LogLevel.TESTS: logging.INFO, LogLevel.ERRORS: logging.ERROR}
_ROUNDS_PER_VISIT = 5
_LEAST_VISITS, _MOST_VISITS = 24, 64
_TIGHT = 1.02  # high / low
_SECOND_LOOK = 3  # in time budgets


@contextmanager
def logging_shown(wanted: bool) -> Iterator[None]:
    """Let `log_level` alone decide what is logged, to stderr if the program has set up no handler."""
    level, handler = _LOGGER.level, logging.StreamHandler()
    if wanted:
        _LOGGER.setLevel(logging.DEBUG)
        if not _LOGGER.hasHandlers():
            _LOGGER.addHandler(handler)
    try:
        yield
    finally:
        _LOGGER.removeHandler(handler)
        _LOGGER.setLevel(level)


def _validate(case: Case) -> None:
    """Raise whatever can be found wrong with a case without making its inputs."""
    inspect.signature(case.make_inputs).bind(None)
    if supports(case):
        operator = operator_of(case)
        if case.op in LAYERS:  # it is the call that takes this
            operator.keywords.pop("layout", None)
        inspect.signature(operator.func).bind_partial(**operator.keywords)
        np.broadcast_to(np.zeros((), case.params.get("dtype")), case.params.get("shape", ()))


class Schedule:
    def __init__(
        self,
        config: FrameworkConfig,
        cases: Mapping[int, Case],
        backends: Mapping[str, Backend],
        progress: Progress,
    ) -> None:
        self.config, self.backends, self.progress = config, backends, progress
        self.environment = Environment.capture(backends.values())
        self.trials = [Trial(id, case, backends, config, self.failed) for id, case in cases.items()]
        self.done = dict.fromkeys(self.trials, 0.0)
        self.stopped = False

    def log(self, level: LogLevel, message: str, error: BaseException | None = None) -> None:
        if LogLevel(self.config.log_level).includes(level):
            _LOGGER.log(_SEVERITY.get(level, logging.DEBUG), "%s", message, exc_info=error)

    def failed(self, trial: Trial, name: str, error: BaseException) -> None:
        self.stopped = self.config.stop_on_error
        self.log(LogLevel.ERRORS, f"{trial.case.name} failed on {name}: {trial.entries[name].error}")
        self.log(LogLevel.DEBUG, "where it failed:", error)
        if self.config.print_rerun_cmd:
            print(self.rerun_command(trial, name))

    def rerun_command(self, trial: Trial, name: str) -> str:
        config, environment = self.config, self.environment
        words = [sys.executable, "-m", "fastops", "bench", "--filter", f"^{re.escape(trial.case.name)}$"]
        for one in (trial.entries[name].checked_against, name):
            words += [f"--backend={self.backends[one].name}"] if one in self.backends else []
        words += [f"--plugin={file}" for file in config.plugins]
        words += [] if config.use_reference else ["--no-reference"]
        words += ["--tier", environment.tier, "--threads", str(environment.threads)]
        return shlex.join([*words, "--mode", config.mode, "--seed", str(config.seed)])

    def visit(self, trial: Trial) -> None:
        if not trial.checked:
            self.log(LogLevel.TESTS, f"[{trial.id}] {trial.case.name}")
        iterations = self.config.num_iterations
        trial.visit(iterations or _ROUNDS_PER_VISIT, fill=iterations is None)
        self.log(LogLevel.DEBUG, f"{trial.case.name}: {len(trial.visits)} visit(s), {trial.seconds:.3f} s")

    def share_done(self, trial: Trial) -> float:
        """Return the share of a case's sampling that is done, which is 1 once it needs no more visits."""
        if not trial.checked:
            return 0
        if self.config.num_iterations or not trial.running() or trial.seconds >= self.config.time_budget_sec:
            return 1
        if len(trial.visits) >= _LEAST_VISITS and len(trial.visits) % 4 == 0:
            first, *others = map(trial.series, trial.running())
            ratios = [intervals.paired(other, first) for other in others] or [intervals.typical(first)]
            if all(ratio.high <= _TIGHT * ratio.low for ratio in ratios):
                return 1
        return min(1, max(trial.seconds / self.config.time_budget_sec, len(trial.visits) / _MOST_VISITS))

    def go_round(self, trials: list[Trial]) -> None:
        """Visit one case after another, again and again: a disturbance then costs each only a few samples."""
        done = self.done
        while waiting := [trial for trial in trials if done[trial] < 1]:
            for trial in waiting:
                if self.stopped:
                    return
                self.progress(sum(done.values()) / len(done), trial.case.name)
                self.visit(trial)
                done[trial] = self.share_done(trial)

    def look_again(self, trials: list[Trial], baseline: Report | None) -> None:
        before = counterparts(baseline, tuple(self.backends)) if baseline else {}

        def looks_slower(trial: Trial) -> bool:
            running = trial.running()
            if not running or self.stopped:
                return False
            first, *others = map(trial.series, running)
            ratios = [intervals.paired(first, other) for other in others]
            for name in running:
                if baseline and (old := before.get((trial.case.name, name))):
                    ratios.append(
                        time_ratio(trial.series(name), old.series, self.environment, baseline.environment)
                    )
            return any(ratio.value > 1 + THRESHOLD and ratio.low > 0 for ratio in ratios)

        suspects = list(filter(looks_slower, trials))
        ends = {trial: trial.seconds + _SECOND_LOOK * self.config.time_budget_sec for trial in suspects}
        for _ in range(1 if self.config.num_iterations else _SECOND_LOOK * _MOST_VISITS):
            for trial in suspects:
                self.progress(sum(self.done.values()) / len(self.done), f"again: {trial.case.name}")
                self.visit(trial)
                trial.remeasured = True
            suspects = [trial for trial in suspects if trial.seconds < ends[trial] and looks_slower(trial)]

    def measure(self, baseline: Report | None) -> None:
        # glibc returns large freed blocks to the system until it has seen one this large. Without it, whether
        # an output costs page faults would depend on which cases ran before.
        np.empty(31 << 20, np.uint8)
        pause = self.config.cooldown_sec
        for trials in [[trial] for trial in self.trials] if pause > 0 else [self.trials]:
            self.go_round(trials)
            self.look_again(trials, baseline)
            for trial in trials:
                trial.read_instruments()
            if pause > 0 and not self.stopped:
                time.sleep(pause)

    def report(self, baseline: Report | None) -> Report:
        config, limits, interrupted = self.config, None, True
        self.log(LogLevel.CONFIG, f"{config}; backends {', '.join(self.backends)}")
        self.log(LogLevel.ALL, str(self.environment))
        with suppress(KeyboardInterrupt):
            if config.configure_only:
                for trial in self.trials:
                    if not self.stopped:
                        self.log(LogLevel.TESTS, f"[{trial.id}] {trial.case.name}")
                        trial.configure(_validate)
            else:
                limits = measure_limits(self.environment.threads)
                self.measure(baseline)
            interrupted = False
        results = tuple(result for trial in self.trials for result in trial.results())
        for one in results:
            if one.status == Status.PASSED:
                self.log(
                    LogLevel.MEASUREMENTS, f"{one.case} on {one.backend}: {one.samples} s {one.counters}"
                )
        return Report(results, self.environment, str(config.mode), int(config.seed), limits, interrupted)
