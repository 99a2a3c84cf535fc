"""Counts the calls that ran here and those that were handed back, for each acceleration that lasts."""

import os
import threading
from collections.abc import Iterable

from fastops._acceleration.report import Count

MOST_REASONS = 20  # for one function: a refusal may quote values, so a long program could have no end of them
_lock = threading.RLock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):  # another thread may hold the lock at the fork
    os.register_at_fork(after_in_child=_renew_lock)


class Tally:
    """The number and the time of calls, by function and by the reason for handing them back."""

    def __init__(self) -> None:
        self._functions: dict[str, dict[str, tuple[int, float]]] = {}

    def add(self, function: str, reason: str, seconds: float) -> str:
        """Count one call, and return the reason under which it was counted."""
        reasons = self._functions.setdefault(function, {})
        if reason and reason not in reasons and len(reasons) >= MOST_REASONS:
            reason = "other reasons"
        calls, before = reasons.get(reason, (0, 0.0))
        reasons[reason] = calls + 1, before + seconds
        return reason

    def counts(self) -> list[Count]:
        with _lock:
            return [
                Count(function, reason, *totals)
                for function, reasons in self._functions.items()
                for reason, totals in reasons.items()
            ]


# By the name of a library's module. That library is accelerated while it has a tally here.
LASTING: dict[str, tuple[Tally, ...]] = {}


def note(tallies: Iterable[Tally], function: str, reason: str = "", seconds: float = 0.0) -> None:
    """Count a call that was handed back for `reason`, or else one that ran here in `seconds`."""
    with _lock:
        for tally in tallies:
            tally.add(function, reason, seconds)
