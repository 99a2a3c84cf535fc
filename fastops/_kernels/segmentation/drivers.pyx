"""The drivers of `segmentation`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "arguments.pxi"
include "runs.pxi"
include "region_measures.pxi"
include "volume_hull.pxi"
include "region_peaks.pxi"
include "region_changes.pxi"
include "level_queue.pxi"
include "tie_heap.pxi"
include "watershed.pxi"
include "reconstruction.pxi"
include "peak_spacing.pxi"
include "slic.pxi"
