from fastops._kernels.core.context cimport View
from fastops._kernels.nn.gemm cimport GemmPlan


cdef enum MatmulMethod:
    BY_GEMM
    EMPTY_SUM  # the GEMM multiplies a column of zeros by a row of them, and so applies bias and activation
    THIN  # see thin_matmul.pxi
    MATRIX_BY_VECTOR  # dot products of the left matrix's rows with the right's one column
    VECTORS_BY_MATRIX  # dot products of the right matrix's columns with the left's few rows

cdef struct MatmulPlan:
    MatmulMethod method
    GemmPlan gemm  # the dot products use only its lengths, steps and epilogue
    double workspace


cdef inline bint contiguous_along(View* matrices, int axis) noexcept nogil:
    """Whether the values are aligned and follow each other along `axis`, which counts from the end."""
    axis += matrices.ndim
    return matrices.aligned and (matrices.strides[axis] == 4 or matrices.shape[axis] == 1)
