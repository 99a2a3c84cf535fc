"""The micro-kernels of `core`, compiled as one module for each tier."""

from cpython.pycapsule cimport PyCapsule_New

include "convert.pxi"
include "roofline.pxi"

cdef CoreKernels all_tables
all_tables.convert = &convert_table
all_tables.roofline = &roofline_table
KERNELS = PyCapsule_New(&all_tables, "core", NULL)
