"""The micro-kernels of `vision`, compiled as one module for each tier."""

from cpython.pycapsule cimport PyCapsule_New

include "fft.pxi"
include "correlation.pxi"
include "clahe.pxi"
include "canny.pxi"
include "bilateral.pxi"

cdef VisionKernels all_tables
all_tables.fft = &fft_table
all_tables.correlation = &correlation_table
all_tables.clahe = &clahe_table
all_tables.canny = &canny_table
all_tables.bilateral = &bilateral_table
KERNELS = PyCapsule_New(&all_tables, "vision", NULL)
