"""Fixed work that shows how busy the machine is. Stored results hold its times: never change it."""

from fastops.runtime.timing import seconds

_NUMBERS = range(2000)


def _work() -> int:
    return sum(_NUMBERS)


def yardstick() -> float:
    """Return the seconds that a fixed loop takes. A busy sibling core slows it about as much as a kernel."""
    _work()
    return seconds(_work, 4)
