"""Selects cases, runs them on backends, and reports."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, nullcontext

from fastops._support.progress import Progress, no_progress
from fastops.runner.backends import Backend, find_backend, unique_names
from fastops.runner.backends.same_interface import supports
from fastops.runner.engine.config import DatasetMode, FrameworkConfig, LogLevel
from fastops.runner.engine.errors import describe
from fastops.runner.engine.ids import parse_ids
from fastops.runner.engine.plugins import load_plugins
from fastops.runner.engine.schedule import Schedule, logging_shown
from fastops.runner.results.kernels import Report
from fastops.runner.suites.cases import Case
from fastops.runner.suites.catalogue import catalogue
from fastops.runtime.threads import get_num_threads, use_threads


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
        """Return the cases that the mode and the filters leave, by id.

        Ids are given before any of those apply.
        """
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
        """Return the selected cases by id, or raise a ValueError if there are none."""
        if found := self.selected():
            return found
        config = self.config
        filters = {"name_filter": config.name_filter, "id_filter": config.id_filter}
        given = "".join(f", {name} {text!r}" for name, text in filters.items() if text)
        raise ValueError(f"none of the {len(self.cases)} cases matches mode {config.mode}{given}")

    def run(
        self, *backends: Backend | str, baseline: Report | None = None, progress: Progress = no_progress
    ) -> Report:
        """Check and time the selected cases. Speedups are those of the first backend over the others.

        The default backends are fastops, if it has any of the operators, and those of the plugins. A case
        that looks slower on the first backend than on another, or slower than it was in `baseline`, is
        measured again. Ctrl-C returns what has been measured.
        """
        cases, added = self.require_cases(), self.plugins.backends
        default = ["fastops", *added] if not added or any(map(supports, cases.values())) else added
        chosen = [find_backend(one, added) for one in backends or default]
        with ExitStack() as stack:
            stack.enter_context(use_threads(self.config.threads or get_num_threads()))
            stack.enter_context(logging_shown(self.config.log_level != LogLevel.NONE))
            for backend in chosen:
                try:
                    stack.enter_context(getattr(backend, "use_threads", nullcontext)(get_num_threads()))
                except Exception as error:
                    raise ValueError(f"use_threads of {backend.name} failed: {describe(error)}") from error
            named = dict(zip(unique_names([backend.name for backend in chosen]), chosen, strict=True))
            return Schedule(self.config, cases, named, progress).report(baseline)
