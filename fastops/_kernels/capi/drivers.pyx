"""The drivers of `capi`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "enums.pxi"
include "options.pxi"
include "filters.pxi"
include "tensors.pxi"
include "table.pxi"
