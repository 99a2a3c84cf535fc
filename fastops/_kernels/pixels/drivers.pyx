"""The drivers of `pixels`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "batches.pxi"
include "conversion.pxi"
include "shrink.pxi"
include "warp_exact.pxi"
include "warp.pxi"
