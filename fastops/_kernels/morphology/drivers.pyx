"""The drivers of `morphology`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "footprints.pxi"
include "minmax_filter.pxi"
include "rank_network.pxi"
include "radix_sort.pxi"
include "block_pipeline.pxi"
include "rank_sliding.pxi"
include "rank_filter.pxi"
include "window_statistics.pxi"
include "binary_morphology.pxi"
include "transpose_bits.pxi"
include "edt.pxi"
include "edt_blocks.pxi"
