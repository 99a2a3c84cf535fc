"""Both Sobel gradients of a row, and their magnitude."""

from cython cimport floating

from fastops._kernels.filters.micro.sobel cimport SobelKernels, SobelRow
from fastops._kernels.simd.prefetch cimport Ahead, fetch
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vfma, vload, vsqrt, vstore


cdef void sobel_row(
    floating** rows, Py_ssize_t step, floating** out, Py_ssize_t count, Ahead* ahead
) noexcept nogil:
    """Store gx, gy and their magnitude in out[0] to out[2], from three rows with a pixel on either side."""
    cdef Py_ssize_t width = lanes(<floating> 0), x = 0
    cdef Ahead later = ahead[0]
    cdef floating* above = rows[0]
    cdef floating* middle = rows[1]
    cdef floating* below = rows[2]
    cdef floating* across = out[0]
    cdef floating* down = out[1]
    cdef floating* magnitude = out[2]
    cdef Vec[floating] two = splat(<floating> 2), north_west, north_east, south_west, south_east, gx, gy
    while x < count:
        x = min(x, count - width)
        fetch(later.source, x, later.source_size, 1)
        # Differences come first: they are exact for close values, however large.
        north_west, north_east = vload(above + x - step), vload(above + x + step)
        south_west, south_east = vload(below + x - step), vload(below + x + step)
        gx = (north_east - north_west) + (south_east - south_west)
        gy = (south_west - north_west) + (south_east - north_east)
        gx = vfma(two, vload(middle + x + step) - vload(middle + x - step), gx)
        gy = vfma(two, vload(below + x) - vload(above + x), gy)
        vstore(across + x, gx)
        vstore(down + x, gy)
        vstore(magnitude + x, vsqrt(vfma(gx, gx, gy * gy)))
        x += width


cdef SobelKernels sobel_table
sobel_table.gradients[:] = [<SobelRow> sobel_row[float], <SobelRow> sobel_row[double]]
