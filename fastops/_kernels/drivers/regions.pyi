from typing import Any

from numpy.typing import NDArray

def tally(
    what: str,
    values: NDArray[Any],
    labels: NDArray[Any] | None,
    rule: tuple[str, Any, Any],
    tables: NDArray[Any],
    given: NDArray[Any] | None = None,
    bases: NDArray[Any] | None = None,
) -> None: ...
