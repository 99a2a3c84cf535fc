"""The cases of tools/skimage_speedups.py. Every file here is loaded, and adds its own with `case`."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastops.runner.suites.pictures import PHOTO, picture

Work = Callable[[], Any]
Maker = Callable[[int], Work]
PairMaker = Callable[[int], tuple[Work, Work]]

FUNCTIONS, WORKFLOWS, OTHERS = GROUPS = "functions", "workflows", "other functions"


class Case(NamedTuple):
    name: str
    group: str
    make: Maker
    rtol: float | None  # of the largest value; by default that of the result's dtype


class PeerCase(NamedTuple):
    name: str
    package: str
    make: PairMaker


CASES: list[Case] = []
PEER_CASES: list[PeerCase] = []


def case(name: str, group: str = FUNCTIONS, rtol: float | None = None) -> Callable[[Maker], Maker]:
    """Register a function that makes the inputs for a picture's side, and returns the call to time.

    The call must look its function up when it runs, as `lambda: filters.sobel(image)` does.
    """

    def register(make: Maker) -> Maker:
        CASES.append(Case(name, group, make, rtol))
        return make

    return register


def peer_case(name: str, package: str) -> Callable[[PairMaker], PairMaker]:
    """Register a function that returns our call and another library's, if that library is installed."""

    def register(make: PairMaker) -> PairMaker:
        if find_spec(package):
            PEER_CASES.append(PeerCase(name, package, make))
        return make

    return register


def volume(size: int) -> tuple[int, int, int]:
    """Return the shape of a volume with about as many pixels as a picture: 64x256x256 for 2048x2048."""
    side = max(8, round(256 * (size / 2048) ** (2 / 3)))
    return max(8, side // 4), side, side


def photo(shape: tuple[int, ...], dtype: DTypeLike = "float64") -> Any:
    """Return a mirrored photograph: grey, RGB if `shape` is (H, W, 3), or else a volume."""
    return picture(PHOTO, shape, dtype, np.random.default_rng(0))
