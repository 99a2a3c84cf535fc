"""How long measurements report their progress."""

from collections.abc import Callable

Progress = Callable[[float, str], object]  # takes the share that is done, and a few words


def no_progress(done: float, text: str) -> None:
    pass
