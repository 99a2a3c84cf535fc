"""The micro-kernels of `pixels`, compiled as one module for each tier."""

from cpython.pycapsule cimport PyCapsule_New


cdef extern from "pixels.hpp":  # before any other header, since it chooses the width of the vectors
    pass

include "conversion.pxi"
include "shrink.pxi"
include "warp.pxi"

cdef PixelKernels all_tables
all_tables.conversion = &conversion_table
all_tables.shrink = &shrink_table
all_tables.warp = &warp_table
KERNELS = PyCapsule_New(&all_tables, "pixels", NULL)
