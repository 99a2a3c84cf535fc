"""The micro-kernels of `measure`, compiled as one module for each tier."""

from cpython.pycapsule cimport PyCapsule_New

include "label.pxi"
include "label_statistics.pxi"
include "moments.pxi"
include "rescale.pxi"
include "short_groups.pxi"
include "histogram.pxi"
include "nms.pxi"
include "descriptor_match.pxi"
include "slic.pxi"

cdef MeasureKernels all_tables
all_tables.label = &label_table
all_tables.label_statistics = &label_statistics_table
all_tables.moments = &moments_table
all_tables.rescale = &rescale_table
all_tables.short_groups = &short_groups_table
all_tables.histogram = &histogram_table
all_tables.nms = &nms_table
all_tables.descriptor_match = &descriptor_match_table
all_tables.slic = &slic_table
KERNELS = PyCapsule_New(&all_tables, "measure", NULL)
