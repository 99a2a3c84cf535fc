"""The micro-kernels of `filters`, compiled as one module for each tier."""

from cpython.pycapsule cimport PyCapsule_New

include "correlate1d.pxi"
include "correlate_nd.pxi"
include "two_terms.pxi"
include "sobel.pxi"
include "box.pxi"

cdef FilterKernels all_tables
all_tables.correlate1d = &correlate1d_table
all_tables.correlate_nd = &correlate_nd_table
all_tables.two_terms = &two_terms_table
all_tables.sobel = &sobel_table
all_tables.box = &box_table
KERNELS = PyCapsule_New(&all_tables, "filters", NULL)
