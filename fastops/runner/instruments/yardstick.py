"""Fixed work that shows how busy the machine is. Stored results hold its times: never change it."""

from fastops.runtime.timing import seconds

_NUMBERS = range(2000)


def _work() -> int:
    return sum(_NUMBERS)


def yardstick() -> float:
    """Seconds. The interpreter's own loop suffers from a busy sibling core about as much as a kernel does."""
    _work()
    return seconds(_work, 4)
