"""Compares each value of a row with its nearest neighbours, for non-maximum suppression."""

from libc.stdint cimport uint16_t, uint8_t

from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8
from fastops._kernels.measure.micro.nms cimport Maxima, NmsKernels
from fastops._kernels.simd.compare cimport Mask, vbelow, vboth, vchoose
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vload, vstore


ctypedef fused response:
    uint8_t
    uint16_t
    float
    double


cdef void maxima(
    response* row, Py_ssize_t* offsets, Py_ssize_t neighbours, response* threshold, response* out,
    Py_ssize_t count,
) noexcept nogil:
    """Set out[x] to row[x] if that exceeds the threshold and row[x + offset] for every offset, and else to 0.

    `count` is at least LEAST_COUNT, and `out` overlaps nothing.
    """
    cdef response zero = 0
    cdef Py_ssize_t width = lanes(zero), x = 0, k, j
    cdef Vec[response] centre[2]
    cdef Mask[response] kept[2]
    while x < count:
        x = min(x, count - 2 * width)
        for j in range(2):
            centre[j] = vload(row + x + j * width)
            kept[j] = vbelow(splat(threshold[0]), centre[j])
        for k in range(neighbours):
            for j in range(2):
                kept[j] = vboth(kept[j], vbelow(vload(row + offsets[k] + x + j * width), centre[j]))
        for j in range(2):
            vstore(out + x + j * width, vchoose(kept[j], centre[j], splat(zero)))
        x += 2 * width


cdef NmsKernels nms_table
nms_table.maxima[<int> U8], nms_table.maxima[<int> U16] = <Maxima> maxima[uint8_t], <Maxima> maxima[uint16_t]
nms_table.maxima[<int> F32], nms_table.maxima[<int> F64] = <Maxima> maxima[float], <Maxima> maxima[double]
