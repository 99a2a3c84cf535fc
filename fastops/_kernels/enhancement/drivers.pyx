"""The drivers of `enhancement`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "dispatch.pxi"
include "tiles.pxi"
include "eigenvalues.pxi"
include "canny.pxi"
include "total_variation.pxi"
include "nl_means.pxi"
include "bilateral.pxi"
include "binning.pxi"
include "rank_histogram.pxi"
include "homography.pxi"
include "rolling_ball.pxi"
