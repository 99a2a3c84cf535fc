"""Whether `ndimage`'s float filters keep SciPy's bits."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fastops._support.enums import Name


class Precision(Name):
    """The arithmetic of `ndimage`'s linear filters on floats. Names are accepted in any letter case."""

    EXACT = exact = "exact"
    FAST = fast = "fast"


_active = ContextVar("fastops.precision", default=Precision.EXACT)


def active_precision() -> Precision:
    """Return the precision that a filter called here would have."""
    return _active.get()


@contextmanager
def use_precision(precision: Precision | str) -> Iterator[Precision]:
    """Choose the arithmetic of `ndimage`'s linear filters on floats, for the block.

    "exact", the default, gives SciPy's bits. "fast" lets them sum as `fastops.image` does: float32 in
    float32, and with fused multiply-adds. Running threads and tasks are not affected, and a Dask graph keeps
    the precision under which it was built.

    Examples
    --------
    >>> with use_precision("fast"):
    ...     print(active_precision())
    fast
    """
    token = _active.set(Precision.parse(precision, "precision"))
    try:
        yield _active.get()
    finally:
        _active.reset(token)
