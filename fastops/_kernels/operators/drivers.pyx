"""The drivers of `operators`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "arrays.pxi"
include "recurrence.pxi"
include "sampling.pxi"
include "regions.pxi"
include "scatter.pxi"
include "rotation.pxi"
include "piecewise.pxi"
include "ranking.pxi"
include "losses.pxi"
include "division.pxi"
