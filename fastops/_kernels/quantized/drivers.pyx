"""The drivers of `quantized`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "dispatch.pxi"
include "requantize.pxi"
include "epilogue.pxi"
include "gemm.pxi"
include "windows.pxi"
include "block_matmul.pxi"
