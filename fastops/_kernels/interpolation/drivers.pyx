"""The drivers of `interpolation`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "spline_sampler.pxi"
include "zoom_shift.pxi"
include "map_coordinates.pxi"
include "prefilter.pxi"
include "resize_weights.pxi"
include "resize.pxi"
