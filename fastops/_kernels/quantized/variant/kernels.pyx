"""The product's micro-kernel with a variant's instruction, compiled as one module for each variant."""

from cpython.pycapsule cimport PyCapsule_New

from fastops._kernels.simd.dot_kernel cimport DotKernel
from fastops._kernels.simd.dot_product cimport describe_dot_kernel

cdef DotKernel dot_kernel = describe_dot_kernel()
DOT_KERNEL = PyCapsule_New(&dot_kernel, "dot", NULL)
