"""Loads the micro-kernels on first use, so that a program which does not quantize never pays for them."""

from cpython.pycapsule cimport PyCapsule_GetPointer

from fastops._kernels.quantized.micro.kernels cimport QuantizedKernels
from fastops._kernels.simd.dot_kernel cimport LEFT_BFLOAT16, DotKernel

from importlib import import_module

from fastops.runtime.tiers import active_tier

cdef dict capsules = {}


cdef QuantizedKernels* active_kernels() except NULL:
    """Return the micro-kernels of the caller's tier."""
    tier = active_tier()
    if tier not in capsules:
        capsules[tier] = import_module(f"fastops._kernels.{tier}.quantized").KERNELS
    return <QuantizedKernels*> PyCapsule_GetPointer(capsules[tier], "quantized")


cdef class ProductKernel:
    """The micro-kernel in a module's DOT_KERNEL, with what Python must know to pack its weights."""

    cdef DotKernel dot
    cdef readonly Py_ssize_t lanes, nr, kr
    cdef readonly bint takes_floats

    def __cinit__(self, capsule):
        self.dot = (<DotKernel*> PyCapsule_GetPointer(capsule, "dot"))[0]
        self.lanes, self.nr, self.kr = self.dot.lanes, self.dot.nr, self.dot.kr
        self.takes_floats = self.dot.left_type == LEFT_BFLOAT16
