"""The drivers of `filters`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "windows.pxi"
include "weights.pxi"
include "gaussian.pxi"
include "arithmetic.pxi"
include "stage.pxi"
include "box.pxi"
include "correlate1d.pxi"
include "separable_steps.pxi"
include "separable.pxi"
include "two_terms.pxi"
include "correlate_nd.pxi"
include "box_integer.pxi"
include "sobel.pxi"
include "inspection.pxi"
