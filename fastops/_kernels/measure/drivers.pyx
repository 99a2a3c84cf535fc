"""The drivers of `measure`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "label.pxi"
include "label_statistics.pxi"
include "segment_median.pxi"
include "moments.pxi"
include "present_moments.pxi"
include "rescale.pxi"
include "short_groups.pxi"
include "histogram.pxi"
include "nms.pxi"
include "descriptor_match.pxi"
include "block_reduce.pxi"
