"""SIMD convolution, gradients and normalization for NumPy arrays.

`fastops.ndimage` has SciPy's interface and results; `fastops.image` rounds and saturates as imaging
libraries do. `fastops.nn` and `fastops.elementwise` hold the operators of neural networks, and
`fastops.layout` chooses their layouts. `fastops.onnx` runs whole models on them. `fastops.planner` hands work
to an accelerator where that pays, and `fastops.dask` filters arrays that outgrow memory. `fuse` runs a
function's NumPy and filter calls together, in the cache, and `accelerate` runs other libraries' calls here.
`fastops.skimage` has much-used functions of scikit-image.
The other names choose and report the instruction set (the tier), the thread count and the precision.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastops._version import __version__
from fastops.runtime import _threadpoolctl
from fastops.runtime.cpu import cpu_features
from fastops.runtime.precision import Precision, active_precision, use_precision
from fastops.runtime.report import show_config
from fastops.runtime.threads import get_num_threads, set_num_threads, use_threads
from fastops.runtime.tiers import Tier, active_tier, active_variants, available_tiers, use_tier

__all__ = [
    "Acceleration",
    "AccelerationReport",
    "Calls",
    "Precision",
    "SimdPerformanceStats",
    "Tier",
    "__version__",
    "accelerate",
    "active_precision",
    "active_tier",
    "active_variants",
    "available_tiers",
    "capi",
    "cpu_features",
    "dask",
    "elementwise",
    "fuse",
    "get_include",
    "get_num_threads",
    "image",
    "layout",
    "ndimage",
    "nn",
    "onnx",
    "planner",
    "runner",
    "set_num_threads",
    "show_config",
    "skimage",
    "use_precision",
    "use_threads",
    "use_tier",
]

_PACKAGES = (
    "capi",
    "dask",
    "elementwise",
    "image",
    "layout",
    "ndimage",
    "nn",
    "onnx",
    "planner",
    "runner",
    "skimage",
)
_HOMES = {"fuse": "_fusion", "SimdPerformanceStats": "stats"} | dict.fromkeys(
    ("Acceleration", "AccelerationReport", "Calls", "accelerate"), "_acceleration"
)

_threadpoolctl.announce()


def get_include() -> str:
    """Return the folder of `fastops.h`, for C's and Cython's include paths. See `fastops.capi`."""
    return os.path.join(os.path.dirname(__file__), "capi")


if TYPE_CHECKING:
    from fastops import capi, dask, elementwise, image, layout, ndimage, nn, onnx, planner, runner, skimage
    from fastops._acceleration import Acceleration, AccelerationReport, Calls, accelerate
    from fastops._fusion import fuse
    from fastops.stats import SimdPerformanceStats
else:

    def __getattr__(name: str) -> Any:
        """Load the operators on first use, which keeps `import fastops` quick."""
        if name in _PACKAGES:
            return import_module(f"fastops.{name}")
        if name in _HOMES:
            return getattr(import_module(f"fastops.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'fastops' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
