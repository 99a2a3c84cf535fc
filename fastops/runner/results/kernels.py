"""What a run of kernel cases measured."""

from dataclasses import dataclass, field, replace

from fastops._support.enums import Name
from fastops.runner.instruments.roofline import Limits
from fastops.runner.results import intervals, storage
from fastops.runner.results.environment import Environment
from fastops.runner.results.intervals import Ratio, Series
from fastops.runner.suites.cases import Work


class Status(Name):
    PASSED = "passed"
    FAILED = "failed"
    UNSUPPORTED = "unsupported"
    CONFIGURED = "configured"


@dataclass(frozen=True)
class CaseResult:
    """One case on one backend.

    `samples` are seconds per call. The backends of a case have one sample each in every round, and
    `yardstick` has the time of a fixed loop in that round, which tells how busy the machine was. `visits`
    counts the rounds on each fresh set of inputs.
    """

    case: str
    backend: str
    status: Status
    samples: tuple[float, ...] = ()
    counters: dict[str, float] = field(default_factory=dict)  # per call: seconds, bytes or events
    unavailable: dict[str, str] = field(default_factory=dict)  # the reason for each missing counter
    yardstick: tuple[float, ...] = ()
    visits: tuple[int, ...] = ()
    id: int = 0
    group: str = ""
    work: Work | None = None
    checked_against: str = ""  # "reference" or a backend; empty if there was nothing to check against
    remeasured: bool = False
    error: str = ""

    def __post_init__(self) -> None:
        if not all(1e-15 < seconds < 1e9 for seconds in (*self.samples, *self.yardstick)):
            raise ValueError(f"{self.case} has a sample that is not a positive time")
        if (self.status == Status.PASSED) != bool(self.samples):
            raise ValueError(f"{self.case} has {len(self.samples)} samples and the status {self.status}")
        count = len(self.samples)
        if (
            len(self.yardstick) not in (0, count)
            or sum(self.visits) not in (0, count)
            or min((1, *self.visits)) < 1
        ):
            raise ValueError(f"the visits or the yardstick of {self.case} do not match its samples")

    @property
    def series(self) -> Series:
        return Series(self.samples, self.yardstick, self.visits)

    @property
    def seconds(self) -> float:
        """Return the median sample."""
        return self.series.median


@dataclass(frozen=True)
class Report:
    """The results of a run, in the order of the cases, and within a case in that of the backends."""

    results: tuple[CaseResult, ...]
    environment: Environment
    mode: str = "all"
    seed: int = 0
    limits: Limits | None = None
    interrupted: bool = False

    def __post_init__(self) -> None:
        if len({(one.case, one.backend) for one in self.results}) < len(self.results):
            raise ValueError("a case has two results for one backend")
        for results in self.by_case():
            if len({(len(one.samples), one.visits) for one in results if one.samples}) > 1:
                raise ValueError(f"the backends of {results[0].case} differ in their numbers of samples")

    @property
    def backends(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(one.backend for one in self.results))

    @property
    def failures(self) -> tuple[CaseResult, ...]:
        return tuple(one for one in self.results if one.status == Status.FAILED)

    def by_case(self) -> list[list[CaseResult]]:
        cases: dict[str, list[CaseResult]] = {}
        for one in self.results:
            cases.setdefault(one.case, []).append(one)
        return list(cases.values())

    def speedups(self) -> dict[tuple[str, str], Ratio]:
        """Return how many times faster the first backend is than each other one, by (case, other backend)."""
        first = self.backends[:1]
        ours = {one.case: one for one in self.results if one.backend in first and one.samples}
        return {
            (one.case, one.backend): intervals.paired(one.series, ours[one.case].series)
            for one in self.results
            if one.samples and one.backend not in first and one.case in ours
        }

    def only(self, backend: str) -> "Report":
        """Return the results of one backend, to `compare` with another's."""
        if backend not in self.backends:
            raise ValueError(f"backend is {backend!r}; choose one of {', '.join(self.backends)}")
        return replace(self, results=tuple(one for one in self.results if one.backend == backend))

    def save(self, path: storage.PathLike) -> None:
        storage.write(path, "kernels", self)

    @classmethod
    def load(cls, path: storage.PathLike) -> "Report":
        report: Report = storage.read(path, {"kernels": cls})
        return report
