"""The micro-kernels of `nn`, compiled as one module for each tier."""

from cpython.pycapsule cimport PyCapsule_New

include "activation.pxi"
include "softmax.pxi"
include "gemm.pxi"
include "depthwise.pxi"
include "norms.pxi"
include "upsample.pxi"
include "attention.pxi"
include "winograd.pxi"
include "winograd_outliers.pxi"
include "reduce.pxi"

cdef NnKernels all_tables
all_tables.activation = &activation_table
all_tables.softmax = &softmax_table
all_tables.gemm = &gemm_table
all_tables.depthwise = &depthwise_table
all_tables.norms = &norms_table
all_tables.upsample = &upsample_table
all_tables.attention = &attention_table
all_tables.winograd = &winograd_table
all_tables.winograd_outliers = &winograd_outliers_table
all_tables.reduce = &reduce_table
KERNELS = PyCapsule_New(&all_tables, "nn", NULL)
