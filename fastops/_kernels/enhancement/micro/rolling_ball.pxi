"""The erosion of a row by symmetric heights."""

from cython cimport floating

from fastops._kernels.enhancement.micro.rolling_ball cimport BALL_VECTORS, BallKernels, LowerRow
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vload, vmin, vstore


cdef void lower_row(
    floating* row, floating* rises, Py_ssize_t radius, floating* lowest, Py_ssize_t count
) noexcept nogil:
    """Lower lowest[x] to each row[x - k] + rises[k] and row[x + k] + rises[k], none of which may be NaN."""
    cdef Vec[floating] best[<int> BALL_VECTORS]
    cdef Py_ssize_t width = lanes(<floating> 0), x = 0, j, k
    cdef floating* middle
    while x < count:
        for j in range(BALL_VECTORS):
            best[j] = vload(lowest + x + j * width)
        for k in range(radius + 1):
            for j in range(BALL_VECTORS):
                middle = row + x + j * width
                best[j] = vmin(best[j], vmin(vload(middle - k), vload(middle + k)) + splat(rises[k]))
        for j in range(BALL_VECTORS):
            vstore(lowest + x, best[j])
            x += width


cdef BallKernels rolling_ball_table
rolling_ball_table.lower[:] = [<LowerRow> lower_row[float], <LowerRow> lower_row[double]]
