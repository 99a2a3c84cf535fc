"""OpenCV, edt and connected-components-3d, for the distance transform and for labelling.

No extra installs the last two, because of their copyleft licences.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from fastops.runner.backends.adapters import Adapters, import_peer
from fastops.runner.references.morphology import neighbours
from fastops.runtime.timing import Call


def _neighbour_count(mask: Any, structure: Any) -> int:
    """Return what the peers call the connectivity; 0 if they have none for this."""
    given = neighbours(mask.ndim) if structure is None else structure
    known = any(np.array_equal(given, neighbours(mask.ndim, n + 1)) for n in range(mask.ndim))
    return int(np.count_nonzero(given)) - 1 if known and mask.dtype == bool and mask.ndim in (2, 3) else 0


class OpenCVRegions:
    cv: Any

    def ndimage_distance_transform_edt(self, input: Any) -> Call | None:
        if input.dtype != bool or input.ndim != 2:
            return None
        return partial(
            self.cv.distanceTransform, input.view(np.uint8), self.cv.DIST_L2, self.cv.DIST_MASK_PRECISE
        )

    def ndimage_label(self, input: Any, structure: Any = None) -> Call | None:
        if (connectivity := _neighbour_count(input, structure)) not in (4, 8):
            return None

        def call() -> tuple[Any, int]:
            """Label the mask with Wu's algorithm, the only one that numbers the objects row by row."""
            count, labels = self.cv.connectedComponentsWithAlgorithm(
                input.view(np.uint8), connectivity, self.cv.CV_32S, self.cv.CCL_WU
            )
            return labels, count - 1

        return call


class EdtBackend(Adapters):
    name = "edt"

    def __init__(self) -> None:
        self.edt, self.threads = import_peer("edt", "edt"), 1
        self.packages = {"edt": version("edt")}

    @contextmanager
    def use_threads(self, n: int) -> Iterator[None]:
        before, self.threads = self.threads, n
        try:
            yield
        finally:
            self.threads = before

    def ndimage_distance_transform_edt(self, input: Any, sampling: Any = None) -> Call | None:
        if input.dtype != bool or input.ndim not in (2, 3):
            return None
        spacings = np.broadcast_to(1 if sampling is None else sampling, input.ndim).tolist()
        return partial(self.edt.edt, input, anisotropy=spacings, parallel=self.threads)


class Cc3dBackend(Adapters):
    name = "cc3d"

    def __init__(self) -> None:
        self.cc3d = import_peer("cc3d", "connected-components-3d")
        self.packages = {"connected-components-3d": version("connected-components-3d")}

    def ndimage_label(self, input: Any, structure: Any = None) -> Call | None:
        if not (connectivity := _neighbour_count(input, structure)):
            return None
        if not input.flags.c_contiguous:  # it would number the objects in the order of memory
            return None
        if connectivity == 8:  # booleans would be numbered by blocks rather than row by row
            input = input.view(np.uint8)
        return partial(self.cc3d.connected_components, input, connectivity=connectivity, return_N=True)
