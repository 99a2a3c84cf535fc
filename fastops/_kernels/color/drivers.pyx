"""The drivers of `color`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "tone_curves.pxi"
include "spaces.pxi"
include "adaptive_histogram.pxi"
