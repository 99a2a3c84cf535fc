"""What surrounds the FFT in a convolution or a search for a template: checks, direct sums and norms."""

from libc.math cimport INFINITY, fabs

from fastops._kernels.simd.compare cimport Mask, vany_within, vbelow, vchoose, vwithin
from fastops._kernels.simd.gather cimport DOUBLES
from fastops._kernels.simd.vector cimport Vec, splat, vfma, vload, vmax, vmin, vsqrt, vstore
from fastops._kernels.simd.vision cimport vfnma, vmagnitude
from fastops._kernels.vision.micro.correlation cimport (
    COARSE, DIRECT_VECTORS, DROPPED, FINE, MAGNITUDE, SUPPORT, CorrelationKernels, Part, Selection, Survey,
    Tap,
)


cdef enum:
    TAPS_PER_SUM = 256  # partial sums keep the rounding error of many equal terms small


cdef inline Vec[double] splatd(double value) noexcept nogil:
    return splat(value)


cdef void select_part(double* values, double* out, Py_ssize_t count, Selection* how) noexcept nogil:
    """Store one part of each value. `out` may be `values`."""
    cdef Vec[double] zero = splatd(0), one = splatd(1), top = splatd(how.cap), scale = splatd(how.scale), v
    cdef Vec[double] shift = splatd(how.shift), rounder = splatd(1.5 * 2.0 ** 52 * how.quantum), kept
    cdef Mask[double] inside
    cdef Part part = how.part
    cdef Py_ssize_t x = 0
    while x < count:
        v = vload(values + x) - shift
        inside = vwithin(v, zero - top, top)
        kept = vchoose(inside, v * scale, zero)
        if part == MAGNITUDE:
            kept = vmagnitude(kept)
        elif part == COARSE:
            kept = (kept + rounder) - rounder
        elif part == FINE:
            kept = kept - ((kept + rounder) - rounder)
        elif part == SUPPORT:
            kept = vchoose(vbelow(zero, vmagnitude(v)), one, zero)
        elif part == DROPPED:
            kept = vchoose(inside, zero, vchoose(vwithin(v, v, v), one, scale))
        vstore(out + x, kept)
        x += <int> DOUBLES


cdef Survey survey_values(double* values, Py_ssize_t count, double shift, double cap) noexcept nogil:
    """Return the range of the values, less the shift, that lie within the cap."""
    cdef Vec[double] zero = splatd(0), low = zero, high = zero, dropped = zero, v
    cdef Mask[double] inside
    cdef Survey found = Survey(0, 0, False)
    cdef double ends[2][8]
    cdef Py_ssize_t x = 0
    while x < count:
        v = vload(values + x) - splatd(shift)
        inside = vwithin(v, splatd(-cap), splatd(cap))
        v, dropped = vchoose(inside, v, zero), vchoose(inside, dropped, splatd(-1))
        low, high = vmin(low, v), vmax(high, v)
        x += <int> DOUBLES
    vstore(&ends[0][0], low)
    vstore(&ends[1][0], high)
    for x in range(<int> DOUBLES):
        found.lowest, found.highest = min(found.lowest, ends[0][x]), max(found.highest, ends[1][x])
    found.dropped = vany_within(dropped, splatd(-1))
    return found


cdef bint all_beyond(double* values, Py_ssize_t count, double bound) noexcept nogil:
    """Whether exactly `count` values, none of them NaN, all exceed the bound in magnitude."""
    cdef Vec[double] least = splatd(INFINITY)
    cdef Py_ssize_t x = 0
    while x + <int> DOUBLES <= count:
        least = vmin(least, vmagnitude(vload(values + x)))
        x += <int> DOUBLES
    while x < count and fabs(values[x]) > bound:
        x += 1
    return x == count and not vany_within(least, splatd(bound))


cdef void sum_taps(double* pixels, Tap* taps, Py_ssize_t count, double* out) noexcept nogil:
    """Store the weighted sums for DIRECT_VECTORS vectors of neighbouring outputs."""
    cdef Vec[double] totals[<int> DIRECT_VECTORS]
    cdef Vec[double] sums[<int> DIRECT_VECTORS]
    cdef Vec[double] weight
    cdef Py_ssize_t start = 0, i, k
    for k in range(<int> DIRECT_VECTORS):
        totals[k] = splatd(0)
    while start < count:
        for k in range(<int> DIRECT_VECTORS):
            sums[k] = splatd(0)
        for i in range(start, min(start + <int> TAPS_PER_SUM, count)):
            weight = splatd(taps[i].weight)
            for k in range(<int> DIRECT_VECTORS):
                sums[k] = vfma(weight, vload(pixels + taps[i].offset + k * <int> DOUBLES), sums[k])
        for k in range(<int> DIRECT_VECTORS):
            totals[k] = totals[k] + sums[k]
        start += <int> TAPS_PER_SUM
    for k in range(<int> DIRECT_VECTORS):
        vstore(out + k * <int> DOUBLES, totals[k])


cdef void slide_sums(
    double* entering, double* leaving, double* sums, double* squares, Py_ssize_t count
) noexcept nogil:
    """Add one row to the columns' sums and sums of squares, and take another away."""
    cdef Vec[double] new, old
    cdef Py_ssize_t x = 0
    while x < count:
        new, old = vload(entering + x), vload(leaving + x)
        vstore(sums + x, vload(sums + x) + (new - old))
        vstore(squares + x, vload(squares + x) + vfnma(old, old, new * new))
        x += <int> DOUBLES


cdef void mark_changes(
    double* values, Py_ssize_t step, char* marks, Py_ssize_t count, char mark
) noexcept nogil:
    """Add a mark to each of exactly `count` places whose value differs from the one `step` further on."""
    cdef Py_ssize_t x
    for x in range(count):
        marks[x] |= mark if values[x] != values[x + step] else 0


cdef void normalize_products(double* products, double* spreads, double* out, Py_ssize_t count) noexcept nogil:
    """Store product / sqrt(spread), limited to [-1, 1]."""
    cdef Vec[double] score
    cdef Py_ssize_t x = 0
    while x < count:
        score = vload(products + x) / vsqrt(vmagnitude(vload(spreads + x)))
        vstore(out + x, vmin(vmax(score, splatd(-1)), splatd(1)))
        x += <int> DOUBLES


cdef CorrelationKernels correlation_table = CorrelationKernels(
    select_part, survey_values, all_beyond, sum_taps, slide_sums, mark_changes, normalize_products
)
