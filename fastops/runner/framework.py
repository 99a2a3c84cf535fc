"""Selects cases, runs them on backends, and reports."""

import inspect
import logging
import re
import shlex
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from fastops.runner import intervals
from fastops.runner.backends import Backend, find_backend, unique_names
from fastops.runner.backends.same_interface import own_operator
from fastops.runner.cases import Case
from fastops.runner.catalogue import catalogue
from fastops.runner.comparison import THRESHOLD, counterparts, time_ratio
from fastops.runner.config import DatasetMode, FrameworkConfig, LogLevel
from fastops.runner.environment import Environment
from fastops.runner.ids import parse_ids
from fastops.runner.limits import measure_limits
from fastops.runner.plugins import load_plugins
from fastops.runner.results import Report, Status
from fastops.runner.trial import Trial
from fastops.runtime.threads import get_num_threads, use_threads

Progress = Callable[[float, str], object]  # the share of the run that is done, and what is being run

_LOGGER = logging.getLogger("fastops.runner")
_SEVERITY = {LogLevel.CONFIG: logging.INFO, LogLevel.TESTS: logging.INFO, LogLevel.ERRORS: logging.ERROR}
_ROUNDS_PER_VISIT = 5
_LEAST_VISITS, _MOST_VISITS = 24, 64
_TIGHT = 1.02  # high / low
_SECOND_LOOK = 3  # in time budgets


class Framework:
    """Runs `cases`: by default the catalogue, then those of entry points and of `config.plugins`."""

    def __init__(self, config: FrameworkConfig, cases: Iterable[Case] | None = None) -> None:
        self.config = config
        self.plugins = load_plugins(config.plugins)
        self.cases = (*catalogue(), *self.plugins.cases) if cases is None else tuple(cases)
        if not all(isinstance(case, Case) for case in self.cases):
            raise TypeError("cases must hold Case objects only")
        if twice := [name for name, n in Counter(case.name for case in self.cases).items() if n > 1]:
            raise ValueError(f"two cases are named {twice[0]}")

    def selected(self) -> dict[int, Case]:
        """The cases that the mode and the filters leave, by id. Ids are given before any of those apply."""
        ranges, mode = parse_ids(self.config.id_filter), DatasetMode(self.config.mode)
        return {
            id: case
            for id, case in enumerate(self.cases)
            if mode & case.mode
            and any(id in one for one in ranges)
            and re.search(self.config.name_filter, case.name)
        }

    def list_cases(self) -> list[Case]:
        return list(self.selected().values())

    def require_cases(self) -> dict[int, Case]:
        """As `selected`, but a ValueError if there are none."""
        if found := self.selected():
            return found
        config = self.config
        filters = {"name_filter": config.name_filter, "id_filter": config.id_filter}
        given = "".join(f", {name} {text!r}" for name, text in filters.items() if text)
        raise ValueError(f"none of the {len(self.cases)} cases matches mode {config.mode}{given}")

    def run(
        self, *backends: Backend | str, baseline: Report | None = None, progress: Progress = lambda *_: None
    ) -> Report:
        """Check and time the selected cases. Speedups are those of the first backend over the others.

        The default backends are fastops and those of the plugins. A case that looks slower than another
        backend, or than it was in `baseline`, is measured again. Ctrl-C returns what has been measured.
        """
        chosen = [
            find_backend(one, self.plugins.backends)
            for one in backends or ("fastops", *self.plugins.backends)
        ]
        cases = self.require_cases()
        with ExitStack() as stack:
            stack.enter_context(use_threads(self.config.threads or get_num_threads()))
            stack.enter_context(_logging_shown(self.config.log_level != LogLevel.NONE))
            for backend in chosen:
                if hasattr(backend, "use_threads"):
                    stack.enter_context(backend.use_threads(get_num_threads()))
            named = dict(zip(unique_names([backend.name for backend in chosen]), chosen, strict=True))
            return _Run(self.config, cases, named, progress).report(baseline)


@contextmanager
def _logging_shown(wanted: bool) -> Iterator[None]:
    """`log_level` alone decides what is logged. If the program has set up no handler, it goes to stderr."""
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
    """What can be found wrong with a case without making its inputs."""
    inspect.signature(case.make_inputs).bind(None)
    if operator := own_operator(case):
        inspect.signature(operator.func).bind_partial(**operator.keywords)
        np.broadcast_to(np.zeros((), case.params.get("dtype")), case.params.get("shape", ()))


class _Run:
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
        words += ["--tier", environment.tier, "--threads", str(environment.threads)]
        return shlex.join([*words, "--mode", config.mode, "--seed", str(config.seed)])

    def visit(self, trial: Trial) -> None:
        if not trial.checked:
            self.log(LogLevel.TESTS, f"[{trial.id}] {trial.case.name}")
        iterations = self.config.num_iterations
        trial.visit(iterations or _ROUNDS_PER_VISIT, fill=iterations is None)
        self.log(LogLevel.DEBUG, f"{trial.case.name}: {len(trial.visits)} visit(s), {trial.seconds:.3f} s")
        if self.config.cooldown_sec > 0:
            time.sleep(self.config.cooldown_sec)

    def share_done(self, trial: Trial) -> float:
        """1 once a case needs no more visits."""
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

    def go_round(self) -> None:
        """Visit one case after another, again and again: a disturbance then costs each only a few samples."""
        done = dict.fromkeys(self.trials, 0.0)
        while waiting := [trial for trial in self.trials if done[trial] < 1]:
            for trial in waiting:
                if self.stopped:
                    return
                self.progress(sum(done.values()) / len(done), trial.case.name)
                self.visit(trial)
                done[trial] = self.share_done(trial)

    def look_again(self, baseline: Report | None) -> None:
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

        suspects = list(filter(looks_slower, self.trials))
        ends = {trial: trial.seconds + _SECOND_LOOK * self.config.time_budget_sec for trial in suspects}
        for _ in range(1 if self.config.num_iterations else _SECOND_LOOK * _MOST_VISITS):
            for trial in suspects:
                self.progress(1, f"again: {trial.case.name}")
                self.visit(trial)
                trial.remeasured = True
            suspects = [trial for trial in suspects if trial.seconds < ends[trial] and looks_slower(trial)]

    def measure(self, baseline: Report | None) -> None:
        # glibc returns large freed blocks to the system until it has seen one this large. Without it, whether
        # an output costs page faults would depend on which cases ran before.
        np.empty(31 << 20, np.uint8)
        self.go_round()
        self.look_again(baseline)
        for trial in self.trials:
            trial.read_instruments()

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
