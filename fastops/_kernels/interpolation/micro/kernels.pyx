"""The micro-kernels of `interpolation`, compiled as one module for each tier."""

from cpython.pycapsule cimport PyCapsule_New

include "bspline.pxi"
include "byte_pixels.pxi"
include "map_coordinates.pxi"
include "resize.pxi"

cdef InterpolationKernels all_tables
all_tables.bspline = &bspline_table
all_tables.map_coordinates = &map_coordinates_table
all_tables.resize = &resize_table
KERNELS = PyCapsule_New(&all_tables, "interpolation", NULL)
