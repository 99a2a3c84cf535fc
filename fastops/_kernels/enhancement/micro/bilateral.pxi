"""The weighted sums of the bilateral filter, tap by tap in the order of the window's rows."""

from cython cimport floating
from libc.stdint cimport int32_t
from libc.string cimport memset

from fastops._kernels.enhancement.micro.bilateral cimport (
    BILATERAL_PIECE, BilateralKernels, BilateralRow, BilateralWindow,
)
from fastops._kernels.simd.casts cimport vload_whole
from fastops._kernels.simd.compare cimport vbelow, vchoose
from fastops._kernels.simd.gather cimport vgather, vload_each
from fastops._kernels.simd.vector cimport FLOATS, Vec, lanes, splat, vload, vmax, vsqrt, vstore


cdef inline void find_bins(
    BilateralWindow* window, floating* centre, floating* other, Py_ssize_t channels, int32_t* bins,
    Py_ssize_t count,
) noexcept nogil:
    """Store the bin of the distance between each two colours; the last for a NaN."""
    cdef floating places[<int> FLOATS]
    cdef Vec[floating] apart, distance, zero = splat(<floating> 0)
    cdef Vec[floating] scale = splat(<floating> window.bins_per_unit)
    cdef Vec[floating] last = splat(<floating> window.last_bin)
    cdef Py_ssize_t width = lanes(<floating> 0), pitch = window.channel_pitch, x = 0, at, channel, j
    while x < count:
        for j in range(FLOATS // width):
            at = x + j * width
            apart = vload(centre + at) - vload(other + at)
            if channels == 1:
                distance = vmax(zero - apart, apart)
            else:
                distance = apart * apart
                for channel in range(1, channels):
                    apart = vload(centre + channel * pitch + at) - vload(other + channel * pitch + at)
                    distance = distance + apart * apart
                distance = vsqrt(distance)
            distance = distance * scale
            vstore(&places[j * width], vchoose(vbelow(distance, last), distance, last))
        vstore(bins + x, vload_whole(&places[0]))
        x += FLOATS


cdef inline void add_tap(
    BilateralWindow* window, floating* centre, floating* other, Py_ssize_t channels, floating by_place,
    floating* totals, Py_ssize_t count,
) noexcept nogil:
    cdef int32_t bins[<int> BILATERAL_PIECE]
    cdef floating* by_color = <floating*> window.by_color
    cdef floating* sums
    cdef Vec[floating] weight
    cdef Py_ssize_t pitch = window.channel_pitch, x = 0, channel
    find_bins(window, centre, other, channels, bins, count)
    while x < count:
        if floating is float:
            weight = splat(by_place) * vgather(by_color, &bins[x])
        else:
            weight = splat(by_place) * vload_each(by_color, &bins[x])
        vstore(totals + x, vload(totals + x) + weight)
        for channel in range(channels):
            sums = totals + (channel + 1) * BILATERAL_PIECE + x
            vstore(sums, vload(sums) + vload(other + channel * pitch + x) * weight)
        x += lanes(by_place)


cdef void bilateral_sums(
    BilateralWindow* window, floating* corner, floating* totals, Py_ssize_t count
) noexcept nogil:
    """Store a row of the sums of the weights, then one of the weighted values for each channel.

    `corner` is the first window's. The count is at most BILATERAL_PIECE, and is rounded up to FLOATS.
    """
    cdef Py_ssize_t side = window.side, y, x
    cdef floating* centre = corner + side // 2 * (window.pitch + 1)
    cdef floating* other
    cdef floating by_place
    memset(totals, 0, (window.channels + 1) * BILATERAL_PIECE * sizeof(floating))
    for y in range(side):
        for x in range(side):
            other, by_place = corner + y * window.pitch + x, (<floating*> window.by_place)[y * side + x]
            if window.channels == 1:
                add_tap(window, centre, other, 1, by_place, totals, count)
            else:
                add_tap(window, centre, other, window.channels, by_place, totals, count)


cdef BilateralKernels bilateral_table
bilateral_table.sums[:] = [<BilateralRow> bilateral_sums[float], <BilateralRow> bilateral_sums[double]]
