from fastops._kernels.simd.vector cimport Vec


cdef extern from "block_levels.hpp" namespace "simd" nogil:
    enum:
        FETCHED_AHEAD  # bytes of weights

    Vec[float] zero_points[T](T matrix, Py_ssize_t at)  # those that lie where the scales from `at` on do

    # Adds to `out`, whose rows lie a panel apart, the products of a panel of `matrix`, which is a BlockMatrix
    # of `quantized/micro/block_matmul.pxd`, with the first few of the rows that `prepare_row` made. Those lie
    # `step` apart. Returns how many it took, which is at most four.
    Py_ssize_t multiply_by_levels[T](
        T* matrix, float* prepared, Py_ssize_t step, Py_ssize_t rows, Py_ssize_t panel, float* out
    )
