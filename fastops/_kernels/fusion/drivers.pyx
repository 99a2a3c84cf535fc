"""The drivers of `fusion`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "operands.pxi"
include "pointwise.pxi"
include "stencil.pxi"
include "padding.pxi"
include "stage.pxi"
