"""The drivers of `filters`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "box.pxi"
include "correlate1d.pxi"
include "separable.pxi"
include "correlate_nd.pxi"
include "sobel.pxi"
include "box_integer.pxi"
