"""The micro-kernels of `tensor`, compiled as one module for each tier."""

from cpython.pycapsule cimport PyCapsule_New

include "elementwise.pxi"
include "math.pxi"
include "pointwise.pxi"
include "transpose.pxi"

cdef TensorKernels all_tables
all_tables.elementwise = &elementwise_table
all_tables.math = &math_table
all_tables.pointwise = &pointwise_table
all_tables.transpose = &transpose_table
KERNELS = PyCapsule_New(&all_tables, "tensor", NULL)
