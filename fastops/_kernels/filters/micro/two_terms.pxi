"""The sum of a vertical and a horizontal filter of three weights, as in a Laplacian."""

from cython cimport floating

from fastops._kernels.core.micro.convert cimport BLOCK, UNROUNDED, Store
from fastops._kernels.filters.micro.rounding cimport accumulate, store_sum
from fastops._kernels.filters.micro.two_terms cimport Cross, TwoTermsKernels
from fastops._kernels.simd.casts cimport vround_to_float
from fastops._kernels.simd.prefetch cimport Ahead, fetch
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vload


cdef void cross(
    floating** rows, Py_ssize_t step, floating* down, floating* along, floating** out, Py_ssize_t count,
    Ahead* ahead, Store store,
) noexcept nogil:
    """Store BLOCK rows of the sum of two filters of three even weights, one vertical and one horizontal.

    There are BLOCK + 2 rows, with a pixel on either side. In float64 each filter rounds as an exact
    `fold_row` does, and then as `store` says, before the two are added.
    """
    cdef Py_ssize_t width = lanes(<floating> 0), size = ahead.source_size, x, i
    cdef Vec[floating] beside = splat(along[0]), amid = splat(along[1])
    cdef Vec[floating] around = splat(down[0]), between = splat(down[1]), vertical, horizontal, sides
    cdef Vec[floating] column[4]
    cdef floating* sources[4]
    cdef floating* targets[2]
    cdef char* later[2]
    cdef int _pair
    for _pair in range(BLOCK // 2):
        sources[:] = [rows[0], rows[1], rows[2], rows[3]]
        targets[:] = [out[0], out[1]]
        later[:] = [ahead[0].source, ahead[1].source]
        x = 0
        while x < count:
            x = min(x, count - width)
            for i in range(4):
                column[i] = vload(sources[i] + x + step)
            for i in range(2):
                fetch(later[i], x, size, 1)
                vertical, horizontal = between * column[i + 1], amid * column[i + 1]
                sides = vload(sources[i + 1] + x) + vload(sources[i + 1] + x + 2 * step)
                accumulate[floating](&vertical, around, column[i] + column[i + 2], floating is double)
                accumulate[floating](&horizontal, beside, sides, floating is double)
                if floating is double:
                    if store != UNROUNDED:  # a float64 sum of two float32 rounds as their float32 sum does
                        vertical, horizontal = vround_to_float(vertical), vround_to_float(horizontal)
                store_sum(targets[i], x, vertical + horizontal, store)
            x += width
        rows, out, ahead = rows + 2, out + 2, ahead + 2


cdef TwoTermsKernels two_terms_table
two_terms_table.cross[:] = [<Cross> cross[float], <Cross> cross[double]]
