"""SciPy's convolution by overlap-add, which is a peer for large kernels."""

from typing import Any

import numpy as np

from fastops._support.extras import require
from fastops.runner.backends.adapters import Adapters
from fastops.runner.references.borders import halo
from fastops.runtime.timing import Call

_LEAST_WEIGHTS = 121  # for fewer it is no rival


class OverlapAddBackend(Adapters):
    name = "oaconvolve"

    def __init__(self) -> None:
        self.signal, self.fft = (
            require(f"scipy.{name}", "the backend oaconvolve", "peers") for name in ("signal", "fft")
        )
        self.packages = {"scipy": require("scipy", "the backend oaconvolve", "peers").__version__}

    def use_threads(self, n: int) -> Any:
        return self.fft.set_workers(n)

    def image_convolve(self, image: Any, kernel: Any) -> Call | None:
        """Pad as mode "reflect" does, and convolve in the narrowest floats that hold the pixels."""
        if kernel.size < _LEAST_WEIGHTS or image.ndim > 3:
            return None
        real = np.result_type(image, np.float32)
        weights = kernel.astype(real).reshape((*kernel.shape, 1)[: image.ndim])

        def call() -> object:
            framed = np.pad(image, halo(weights.shape, [n % 2 - 1 for n in weights.shape]), "symmetric")
            sums = self.signal.oaconvolve(framed.astype(real, copy=False), weights, "valid", (0, 1))
            if image.dtype.kind == "f":
                return sums
            return sums.round().clip(0, np.iinfo(image.dtype).max).astype(image.dtype)

        return call
