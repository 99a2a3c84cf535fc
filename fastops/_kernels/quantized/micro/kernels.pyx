"""The micro-kernels of `quantized`, compiled as one module for each tier."""

from cpython.pycapsule cimport PyCapsule_New

from fastops._kernels.simd.dot_kernel cimport DotKernel
from fastops._kernels.simd.dot_product cimport describe_7_bit_kernel, describe_dot_kernel

include "requantize.pxi"
include "windows.pxi"
include "block_matmul.pxi"

cdef QuantizedKernels all_tables
all_tables.requantize = &requantize_table
all_tables.windows = &windows_table
all_tables.block_matmul = &block_matmul_table
KERNELS = PyCapsule_New(&all_tables, "quantized", NULL)

cdef DotKernel plain_kernel = describe_dot_kernel(), seven_bit_kernel = describe_7_bit_kernel()
DOT_KERNEL = PyCapsule_New(&plain_kernel, "dot", NULL)
SEVEN_BIT_KERNEL = PyCapsule_New(&seven_bit_kernel, "dot", NULL)
