"""What became of an acceleration's calls."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from fastops._support.tables import format_table


class Count(NamedTuple):
    """The calls of one function that ran here, or that were handed back for one reason."""

    function: str
    reason: str  # empty for the calls that ran here
    calls: int
    seconds: float


@dataclass(frozen=True)
class Calls:
    """One function's calls.

    Attributes
    ----------
    ran : int
        How many fastops ran.
    seconds : float
        How long those took together.
    handed_back : mapping of str to int
        How many went to the library, for each reason.
    """

    ran: int
    seconds: float
    handed_back: Mapping[str, int]


@dataclass(frozen=True)
class AccelerationReport:
    """The `Calls` of each function that was called, by its full name. Printing it gives a table."""

    functions: Mapping[str, Calls]

    def __str__(self) -> str:
        if not self.functions:
            return "No function that fastops accelerates was called."
        rows, reasons = [("function", "run here", "ms", "handed back")], []
        for name, calls in self.functions.items():
            back = sum(calls.handed_back.values())
            rows.append((name, str(calls.ran), f"{1e3 * calls.seconds:.1f}", str(back)))
            reasons += [f"{name}, {count} handed back: {why}" for why, count in calls.handed_back.items()]
        return "\n".join([format_table(rows, "<>>>"), *([""] if reasons else []), *reasons])


def report_of(counts: Iterable[Count]) -> AccelerationReport:
    """Add up the counts, which may come from several processes."""
    calls: dict[str, Counter[str]] = {}
    seconds: dict[str, float] = {}
    for one in sorted(counts):
        calls.setdefault(one.function, Counter())[one.reason] += one.calls
        seconds[one.function] = seconds.get(one.function, 0.0) + one.seconds
    return AccelerationReport(
        {name: Calls(reasons.pop("", 0), seconds[name], dict(reasons)) for name, reasons in calls.items()}
    )
