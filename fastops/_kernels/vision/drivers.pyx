"""The drivers of `vision`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "dispatch.pxi"
include "planes.pxi"
include "fft.pxi"
include "fft_tiles.pxi"
include "fft_convolve.pxi"
include "fft_repair.pxi"
include "match_template.pxi"
include "bands.pxi"
include "clahe.pxi"
include "canny.pxi"
include "bilateral.pxi"
