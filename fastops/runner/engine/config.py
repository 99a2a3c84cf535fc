"""The settings of a run of kernel cases."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from fastops._support.enums import Name
from fastops.runner.engine.ids import parse_ids
from fastops.runtime.threads import MAX_THREADS


class DatasetMode(Name):
    """Flags: a case runs when its mode and the run's have one in common."""

    DISABLED = "disabled"
    PRECOMMIT = "precommit"
    NIGHTLY = "nightly"
    ALL = "all"

    def _bits(self) -> int:
        return list(DatasetMode).index(self)

    def __or__(self, other: str) -> "DatasetMode":
        return list(DatasetMode)[self._bits() | DatasetMode(other)._bits()]

    def __and__(self, other: str) -> "DatasetMode":
        return list(DatasetMode)[self._bits() & DatasetMode(other)._bits()]

    def __contains__(self, other: str) -> bool:  # type: ignore[override]
        return self & other == DatasetMode(other)

    def __bool__(self) -> bool:
        return self is not DatasetMode.DISABLED


class LogLevel(Name):
    """Each level logs what those before it do."""

    NONE = "none"
    CONFIG = "config"
    TESTS = "tests"
    ERRORS = "errors"
    DEBUG = "debug"
    MEASUREMENTS = "measurements"
    ALL = "all"

    def includes(self, other: "LogLevel") -> bool:
        return list(LogLevel).index(self) >= list(LogLevel).index(other)


class Instrument(Name):
    WALL_CLOCK = "wall_clock"
    CPU_TIME = "cpu_time"
    PEAK_MEMORY = "peak_memory"
    CYCLES = "cycles"
    INSTRUCTIONS = "instructions"
    CACHE_MISSES = "cache_misses"
    BRANCH_MISSES = "branch_misses"
    PAGE_FAULTS = "page_faults"


_INSTRUMENT_GROUPS = {"all": list(Instrument), "counters": list(Instrument)[3:]}


def _instruments(given: str | Iterable[str]) -> tuple[Instrument, ...]:
    found: list[Instrument] = []
    for name in filter(str.strip, given.split(",")) if isinstance(given, str) else given:
        group = _INSTRUMENT_GROUPS.get(str(name).strip().lower())
        found += group or [Instrument.parse(name, "an instrument")]
    return tuple(dict.fromkeys(found))


def check_count(value: object, argument: str, least: int, most: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{argument} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{argument} must be from {least} to {most}, not {value}")


def check_real(value: object, argument: str, least: float, most: float) -> None:
    if not isinstance(value, Real):
        raise TypeError(f"{argument} must be a number, not {value!r}")
    if not least <= float(value) <= most:
        raise ValueError(f"{argument} must be from {least:g} to {most:g}, not {value}")


MOST_ITERATIONS = 10**6
_DAY = 86400


@dataclass(frozen=True)
class FrameworkConfig:
    """What to run and how to measure it. docs/benchmarking.md describes each field with its flag."""

    instruments: Sequence[Instrument | str] = ()
    name_filter: str = ""
    id_filter: str = ""
    mode: DatasetMode | str = DatasetMode.ALL
    num_iterations: int | None = 1
    cooldown_sec: float = -1.0
    log_level: LogLevel | str = LogLevel.NONE
    configure_only: bool = False
    print_rerun_cmd: bool = False
    seed: int = 0
    threads: int | None = None
    stop_on_error: bool = False
    time_budget_sec: float = 0.5
    plugins: Sequence[str | os.PathLike[str]] = ()
    use_reference: bool = True

    def __post_init__(self) -> None:
        plugins = [self.plugins] if isinstance(self.plugins, str | os.PathLike) else self.plugins
        vars(self).update(
            instruments=_instruments(self.instruments),
            mode=DatasetMode.parse(self.mode, "mode"),
            log_level=LogLevel.parse(self.log_level, "log_level"),
            plugins=tuple(os.fspath(file) for file in plugins),
        )
        try:
            re.compile(self.name_filter)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"name_filter {self.name_filter!r} is no regular expression: {error}") from None
        parse_ids(self.id_filter)
        if self.num_iterations is not None:
            check_count(self.num_iterations, "num_iterations", 1, MOST_ITERATIONS)
        if self.threads is not None:
            check_count(self.threads, "threads", 1, MAX_THREADS)
        check_count(self.seed, "seed", 0, 2**64 - 1)
        check_real(self.cooldown_sec, "cooldown_sec", -math.inf, _DAY)
        check_real(self.time_budget_sec, "time_budget_sec", 0, _DAY)
