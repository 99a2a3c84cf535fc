from fastops._kernels.simd.dot_kernel cimport DotKernel


cdef extern from "dot_product.hpp" namespace "fastops::FASTOPS_TIER" nogil:
    DotKernel describe_dot_kernel()  # of the tier or variant that is being compiled
    DotKernel describe_7_bit_kernel()  # for weights from -64 to 64, which may be faster
