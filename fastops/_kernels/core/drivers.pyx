"""The drivers of `core`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "context.pxi"
include "parallel.pxi"
include "axes.pxi"
include "borders.pxi"
include "row_io.pxi"
include "row_pipeline.pxi"
include "strided_copy.pxi"
include "aligned_alloc.pxi"
include "roofline.pxi"
