"""The drivers of `tensor`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "elementwise.pxi"
include "math.pxi"
include "transpose.pxi"
include "permute.pxi"
include "reverse_axes.pxi"
include "copy4d.pxi"
