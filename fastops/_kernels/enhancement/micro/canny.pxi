"""The gradients of a row, with the roundings of SciPy's Sobel filter, and their maxima."""

from fastops._kernels.enhancement.micro.canny cimport CannyKernels, Gradients
from fastops._kernels.simd.casts cimport vround_to_float
from fastops._kernels.simd.compare cimport Mask, vany_within, vbelow, vboth, vchoose, vwithin
from fastops._kernels.simd.vector cimport Vec, lanes, vload, vsqrt, vstore


cdef inline Vec[double] rounded(Vec[double] value, bint single) noexcept nogil:
    if single:
        return vround_to_float(value)
    return value


cdef inline Vec[double] difference(double* later, double* earlier, bint single) noexcept nogil:
    return rounded(vload(later) - vload(earlier), single)


cdef void gradient_row(double** rows, Gradients out, Py_ssize_t count, bint single) noexcept nogil:
    """Store the Sobel gradients of the middle one of three rows, and their magnitude."""
    cdef Vec[double] down, across, sides, spoiled, two = all_of(2)
    cdef double* above
    cdef double* middle
    cdef double* below
    cdef Py_ssize_t x = 0
    while x < count:
        above, middle, below = rows[0] + x, rows[1] + x, rows[2] + x
        sides = difference(below - 1, above - 1, single) + difference(below + 1, above + 1, single)
        down = rounded(two * difference(below, above, single) + sides, single)
        sides = difference(above + 1, above - 1, single) + difference(below + 1, below - 1, single)
        across = rounded(two * difference(middle + 1, middle - 1, single) + sides, single)
        vstore(out.down + x, down)
        vstore(out.across + x, across)
        spoiled = vload(middle) * all_of(0)  # SciPy multiplies by the weight 0 too, which keeps a NaN
        sides = rounded(rounded(down * down, single) + rounded(across * across, single), single)
        vstore(out.magnitude + x, rounded(vsqrt(sides), single) + spoiled)
        x += lanes(<double> 0)


cdef inline Vec[double] magnitude_beside(
    double* upper, double* middle, double* lower, Py_ssize_t side, Mask[double] falls, Mask[double] steep,
    Vec[double] slope, bint single,
) noexcept nogil:
    """Interpolate one pixel along the gradient, towards `side`, and towards `lower` where it `falls`."""
    cdef Vec[double] corner = vchoose(falls, vload(lower + side), vload(upper + side))
    cdef Vec[double] edge = vchoose(steep, vchoose(falls, vload(lower), vload(upper)), vload(middle + side))
    return rounded(corner * slope, single) + edge * (all_of(1) - slope)


cdef void thin_row(Gradients* rows, double low, double* out, Py_ssize_t count, bint single) noexcept nogil:
    """Store the middle row's magnitude where it is at least `low` and a maximum along the gradient, or 0."""
    cdef Vec[double] zero = all_of(0), own, down, across, slope, right, left
    cdef Mask[double] falls, steep, kept
    cdef double* above
    cdef double* middle
    cdef double* below
    cdef Py_ssize_t x = 0
    while x < count:
        above, middle, below = rows[0].magnitude + x, rows[1].magnitude + x, rows[2].magnitude + x
        own = vload(middle)
        if vany_within(all_of(low), own):
            down, across = vload(rows[1].down + x), vload(rows[1].across + x)
            falls = vbelow(zero, vchoose(vbelow(zero, down), across, zero - across))
            down, across = size_of_each(down), size_of_each(across)
            steep = vbelow(across, down)
            slope = rounded(vchoose(steep, across, down) / vchoose(steep, down, across), single)
            right = magnitude_beside(above, middle, below, 1, falls, steep, slope, single)
            left = magnitude_beside(below, middle, above, -1, falls, steep, slope, single)
            kept = vboth(vwithin(right, zero, own), vwithin(left, zero, own))
            vstore(out + x, vchoose(vboth(kept, vwithin(own, all_of(low), own)), own, zero))
        else:
            vstore(out + x, zero)
        x += lanes(<double> 0)


cdef CannyKernels canny_table = CannyKernels(gradient_row, thin_row)
