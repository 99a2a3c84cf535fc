"""Runs other libraries' calls on fastops, in programs that stay unchanged.

`libraries` has the table of libraries, and `accelerate`. When one of them is imported, its row's module
(`scipy_ndimage`, `scikit_image`, `onnx_sessions`) puts `replacements` in place. Each runs a call here or
hands it back, and notes which in the `tallies`, of which `report` makes a table. `processes` and `startup`
carry an acceleration into the processes of `fastops run`. NumPy is imported only with a row's module.
"""

from fastops._acceleration.libraries import Acceleration, accelerate
from fastops._acceleration.report import AccelerationReport, Calls

__all__ = ["Acceleration", "AccelerationReport", "Calls", "accelerate"]
