"""Where a row of a warp comes from, and the values there for the points whose taps lie inside the image."""

from cython cimport floating
from libc.stdint cimport int32_t, uint16_t, uint8_t

from fastops._kernels.enhancement.micro.homography cimport (
    DOUBLE_FLOATS, SINGLES, WARP_POINTS, Homography, HomographyKernels, Interpolate, Points,
)
from fastops._kernels.simd.casts cimport vload_whole
from fastops._kernels.simd.compare cimport Mask, vbelow, vboth, vchoose, vwithin
from fastops._kernels.simd.gather cimport vfloor
from fastops._kernels.simd.prefetch cimport prefetch
from fastops._kernels.simd.vector cimport FLOATS, Vec, lanes, min_nan, vfma, vload, vstore
from fastops._kernels.simd.widening_gather cimport vgather_two


ctypedef fused sample:
    uint8_t
    uint16_t
    float
    double


cdef inline void map_columns(
    double* m, double row, Points* points, double* out, Py_ssize_t count, bint single
) noexcept nogil:
    """Store the products of a row of the matrix with each (column, row, 1)."""
    cdef Vec[double] slope = all_of(m[0]), offset = all_of(m[2]), linear
    cdef Vec[double] along = rounded(all_of(m[1]) * rounded(all_of(row), single), single)
    cdef Py_ssize_t i = 0
    while i < count:
        linear = rounded(rounded(slope * vload(&points.columns[i]), single) + along, single)
        vstore(out + i, rounded(linear + offset, single))
        i += lanes(<double> 0)


cdef inline bint is_inner(Homography* warp, Points* points, Py_ssize_t i) noexcept nogil:
    return warp.least <= points.x[i] < warp.end_x and warp.least <= points.y[i] < warp.end_y


cdef inline Mask[double] up_to(Vec[double] value, double least, double end) noexcept nogil:
    return vboth(vwithin(value, all_of(least), value), vbelow(value, all_of(end)))


cdef Py_ssize_t locate(Homography* given, double row, Points* points, Py_ssize_t count) noexcept nogil:
    """Fill the points from their columns, and return how many have all their taps inside the image."""
    cdef Homography warp = given[0]
    cdef double places[<int> WARP_POINTS]
    cdef double* outputs[3]
    cdef Vec[double] x, y, found = all_of(0), pitch = all_of(warp.pitch), channels = all_of(warp.channels)
    cdef Vec[double] inner = all_of(warp.least) * (pitch + channels)
    cdef Mask[double] inside
    cdef Py_ssize_t width = lanes(<double> 0), i = 0, k
    outputs[0], outputs[1], outputs[2] = &points.x[0], &points.y[0], &places[0]
    for k in range(2 + warp.projective):
        map_columns(&warp.matrix[3 * k], row, points, outputs[k], count, warp.single)
    while i < count and warp.projective:
        vstore(&points.x[i], rounded(vload(&points.x[i]) / vload(&places[i]), warp.single))
        vstore(&points.y[i], rounded(vload(&points.y[i]) / vload(&places[i]), warp.single))
        i += width
    # Rounded lines are still monotonic, so their ends decide.
    cdef bint whole = is_inner(&warp, points, 0) and is_inner(&warp, points, count - 1)
    whole = whole and not warp.projective
    i = 0
    while i < count:
        x, y = vload(&points.x[i]), vload(&points.y[i])
        vstore(&places[i], vfloor(y) * pitch + vfloor(x) * channels)
        if not whole:
            inside = vboth(up_to(x, warp.least, warp.end_x), up_to(y, warp.least, warp.end_y))
            vstore(&places[i], vchoose(inside, vload(&places[i]), inner))
            found = found + vchoose(inside, all_of(1), all_of(0))
        i += width
    i = 0
    while i < count:
        vstore(&points.places[i], vload_whole(&places[i]))
        i += FLOATS
    vstore(&places[0], found)
    return count if whole else <Py_ssize_t> sum_of_lanes(&places[0])


cdef inline Vec[double] fraction_of(double* coordinates) noexcept nogil:
    return vload(coordinates) - vfloor(vload(coordinates))


cdef inline void store_clipped(Homography* warp, double* out, Vec[double] value) noexcept nogil:
    value = vchoose(vbelow(value, all_of(warp.low)), all_of(warp.low), value)
    vstore(out, min_nan(value, all_of(warp.high)))


cdef inline Vec[double] across_taps(
    Homography* warp, sample* source, int32_t* places, Vec[double] x
) noexcept nogil:
    """Interpolate linearly along a row. A tap of weight 0 does not count, since it might be NaN."""
    cdef Vec[double] taps[2]
    vgather_two(source, warp.channels, places, &taps[0])
    cdef Vec[double] left = taps[0], right = taps[1]
    if sample is uint8_t or sample is uint16_t:
        left, right = left * all_of(warp.scale), right * all_of(warp.scale)
    else:
        right = vchoose(vbelow(all_of(0), x), right, left)
    return (all_of(1) - x) * left + rounded(x * right, sizeof(sample) == sizeof(float))


cdef void interpolate_linear(
    Homography* given, sample* source, Points* points, double* out, Py_ssize_t count
) noexcept nogil:
    cdef Homography warp = given[0]
    cdef Vec[double] x, y, top, bottom
    cdef Py_ssize_t i = 0
    while i < count:
        prefetch(<void*> (<size_t> source + (points.places[i] + warp.ahead) * sizeof(sample)))
        x, y = fraction_of(&points.x[i]), fraction_of(&points.y[i])
        top = across_taps(&warp, source, &points.places[i], x)
        bottom = across_taps(&warp, source + warp.pitch, &points.places[i], x)
        if sample is float or sample is double:
            bottom = vchoose(vbelow(all_of(0), y), bottom, top)
        store_clipped(&warp, out + i, (all_of(1) - y) * top + y * bottom)
        i += lanes(<double> 0)


cdef inline Vec[double] catmull_rom(Vec[double]* four, Vec[double] t) noexcept nogil:
    """Interpolate at `t` of the way from the second value to the third."""
    cdef Vec[double] a = four[0], b = four[1], c = four[2], d = four[3]
    cdef Vec[double] cubic = all_of(3) * (b - c) + d - a
    # Products by 2 and 4 are exact, so fusing them changes no bit.
    cdef Vec[double] square = vfma(all_of(4), c, vfma(all_of(2), a, all_of(-5) * b)) - d
    return b + all_of(0.5) * t * (c - a + t * (square + t * cubic))


cdef void interpolate_cubic(
    Homography* given, floating* source, Points* points, double* out, Py_ssize_t count
) noexcept nogil:
    cdef Homography warp = given[0]
    cdef Vec[double] taps[4]
    cdef Vec[double] column[4]
    cdef Vec[double] x
    cdef floating* line
    cdef Py_ssize_t i = 0, j
    while i < count:
        prefetch(<void*> (<size_t> source + (points.places[i] + warp.ahead) * sizeof(floating)))
        x = fraction_of(&points.x[i])
        for j in range(4):
            line = source + (j - 1) * warp.pitch
            vgather_two(line - warp.channels, warp.channels, &points.places[i], &taps[0])
            vgather_two(line + warp.channels, warp.channels, &points.places[i], &taps[2])
            column[j] = catmull_rom(taps, x)
        store_clipped(&warp, out + i, catmull_rom(column, fraction_of(&points.y[i])))
        i += lanes(<double> 0)


cdef HomographyKernels homography_table
homography_table.locate = locate
homography_table.linear[:] = [
    <Interpolate> interpolate_linear[uint8_t], <Interpolate> interpolate_linear[uint16_t],
    <Interpolate> interpolate_linear[float], <Interpolate> interpolate_linear[double],
]
homography_table.cubic[<int> SINGLES] = <Interpolate> interpolate_cubic[float]
homography_table.cubic[<int> DOUBLE_FLOATS] = <Interpolate> interpolate_cubic[double]
