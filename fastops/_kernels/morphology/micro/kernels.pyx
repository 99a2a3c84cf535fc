"""The micro-kernels of `morphology`, compiled as one module for each tier."""

from cpython.pycapsule cimport PyCapsule_New

include "minmax_filter.pxi"
include "rank_network.pxi"
include "rank_sliding.pxi"
include "window_statistics.pxi"
include "binary_morphology.pxi"
include "edt.pxi"

cdef MorphologyKernels all_tables
all_tables.minmax_filter = &minmax_filter_table
all_tables.rank_network = &rank_network_table
all_tables.rank_sliding = &rank_sliding_table
all_tables.window_statistics = &window_statistics_table
all_tables.binary_morphology = &binary_morphology_table
all_tables.edt = &edt_table
KERNELS = PyCapsule_New(&all_tables, "morphology", NULL)
