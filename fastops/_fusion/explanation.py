"""What `explain` returns: the stages of one call, and the breaks between them."""

import os
import sys
from dataclasses import dataclass
from types import FrameType

from fastops._fusion.views import Shape

_LIBRARIES = ("fastops", "numpy")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def _dimensions(shape: Shape) -> str:
    return "x".join(map(str, shape))


@dataclass(frozen=True)
class StageReport:
    """One sweep over memory. Its `shape` has the axes in memory's order, joined where that is possible."""

    shape: Shape
    tile: Shape
    filters: int
    passes: int
    elementwise: int
    outputs: int
    bytes_per_thread: int

    def __str__(self) -> str:
        work = _counted(self.elementwise, "elementwise operation")
        if self.filters:
            work = f"{_counted(self.filters, 'filter')} in {_counted(self.passes, 'pass')}, {work}"
        return (
            f"stage: {work}, {_counted(self.outputs, 'result')}\n"
            f"       {_dimensions(self.shape)} in tiles of {_dimensions(self.tile)}, "
            f"{-(-self.bytes_per_thread // 1024)} KB for each thread"
        )


@dataclass(frozen=True)
class BreakReport:
    """Something that was not fused, and the file and line that were running."""

    cause: str
    place: str

    def __str__(self) -> str:
        return f"break: {self.cause}" + (f" ({self.place})" if self.place else "")


def users_line() -> str:
    """Return the innermost file and line of the fused function's call; nothing once that has returned."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__") != "fastops._fusion.decorator":
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
        frame = frame.f_back
    return ""


@dataclass(frozen=True, repr=False)
class Explanation:
    """The stages and the breaks of one call, in the order in which they happened."""

    events: tuple[StageReport | BreakReport, ...]

    @property
    def stages(self) -> list[StageReport]:
        return [event for event in self.events if isinstance(event, StageReport)]

    @property
    def breaks(self) -> list[BreakReport]:
        return [event for event in self.events if isinstance(event, BreakReport)]

    def __repr__(self) -> str:
        return "\n".join(map(str, self.events)) or "nothing was computed from the arrays"
