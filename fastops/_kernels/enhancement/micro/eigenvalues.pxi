"""Eigenvalues of symmetric 3x3 matrices.

The roots of the characteristic cubic lose half their digits where two are close. So only the one that lies
apart comes from the cubic. With its part taken out of the matrix, the norm of the rest is the others' gap.
"""

from fastops._kernels.enhancement.micro.eigenvalues cimport MATRICES
from fastops._kernels.simd.compare cimport vbelow, vchoose
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vload, vmax, vmin, vsqrt, vstore


cdef enum:
    XX, XY, XZ, YY, YZ, ZZ, ELEMENTS

cdef double ROUNDING_NOISE = 2e-15  # of the largest element; a smaller eigenvalue is given as 0


cdef inline Vec[double] all_of(double value) noexcept nogil:
    return splat(value)


cdef inline Vec[double] size_of_each(Vec[double] value) noexcept nogil:
    return vmax(all_of(0) - value, value)


cdef inline void scale_matrix(Vec[double]* m, Vec[double] factor) noexcept nogil:
    cdef int k
    for k in range(ELEMENTS):
        m[k] = m[k] * factor


cdef inline void add_to_diagonal(Vec[double]* m, Vec[double] value) noexcept nogil:
    m[<int> XX] = m[<int> XX] + value
    m[<int> YY] = m[<int> YY] + value
    m[<int> ZZ] = m[<int> ZZ] + value


cdef inline Vec[double] squared_norm(Vec[double]* m) noexcept nogil:
    cdef Vec[double] a = m[0], b = m[1], c = m[2], d = m[3], e = m[4], f = m[5]
    return (a * a + d * d + f * f) + all_of(2) * (b * b + c * c + e * e)


cdef inline Vec[double] outer_root(Vec[double]* m) noexcept nogil:
    """Return the eigenvalue of the largest size, for a trace of 0 and a squared norm of 6."""
    cdef Vec[double] a = m[0], b = m[1], c = m[2], d = m[3], e = m[4], f = m[5], three = all_of(3)
    cdef Vec[double] determinant = a * (d * f - e * e) + b * (c * e - b * f) + c * (b * e - c * d)
    # It solves x**3 - 3 x = t. A parabola through the roots for t = 0, 1 and 2 is within 1e-3 of it, then a
    # step of Halley's method within 1e-9, and one of Newton's within rounding.
    cdef Vec[double] t = size_of_each(determinant)
    cdef Vec[double] x = all_of(1.73205) + t * (all_of(0.160695) - all_of(0.01336) * t)
    cdef Vec[double] miss = x * (x * x - three) - t, slope = three * x * x - three
    x = x - miss * slope / (slope * slope - three * x * miss)
    x = x - (x * (x * x - three) - t) / (three * x * x - three)
    return vchoose(vbelow(determinant, all_of(0)), all_of(0) - x, x)


cdef inline Vec[double] half_gap(Vec[double]* m, Vec[double] root) noexcept nogil:
    """Return half the distance between the two eigenvalues other than the `outer_root`. It changes `m`."""
    add_to_diagonal(m, all_of(0.5) * root)  # the eigenvalues are now 1.5 * root, gap and -gap
    cdef Vec[double] a = m[0], b = m[1], c = m[2], d = m[3], e = m[4], f = m[5]
    cdef Vec[double] apart = all_of(1.5) * root, gap_squared = all_of(3) - all_of(0.75) * root * root
    # (m @ m - gap**2) / (apart**2 - gap**2) projects on the root's eigenvector.
    cdef Vec[double] share = apart / (apart * apart - gap_squared)
    m[0] = a - share * (a * a + b * b + c * c - gap_squared)
    m[1] = b - share * (a * b + b * d + c * e)
    m[2] = c - share * (a * c + b * e + c * f)
    m[3] = d - share * (b * b + d * d + e * e - gap_squared)
    m[4] = e - share * (b * c + d * e + e * f)
    m[5] = f - share * (c * c + e * e + f * f - gap_squared)
    return vsqrt(all_of(0.5) * squared_norm(m))


cdef void eigenvalues_3x3(double* rows) noexcept nogil:
    """Replace the first three of six rows of MATRICES upper triangles by the eigenvalues, largest first."""
    cdef Vec[double] m[<int> ELEMENTS]
    cdef Vec[double] found[3]
    cdef Vec[double] largest, mean, spread, root, gap, middle, value, zero = all_of(0)
    cdef Py_ssize_t x = 0, k
    while x < MATRICES:
        largest = all_of(1e-300)
        for k in range(ELEMENTS):
            m[k] = vload(rows + k * MATRICES + x)
            largest = vmax(largest, size_of_each(m[k]))
        scale_matrix(m, all_of(1) / largest)  # so that no square overflows
        mean = (m[<int> XX] + m[<int> YY] + m[<int> ZZ]) * all_of(1.0 / 3)
        add_to_diagonal(m, zero - mean)
        spread = vsqrt(squared_norm(m) * all_of(1.0 / 6) + all_of(1e-100))
        scale_matrix(m, all_of(1) / spread)
        root = outer_root(m)
        gap, middle = half_gap(m, root), all_of(-0.5) * root
        found[0], found[2] = vmax(root, middle + gap), vmin(root, middle - gap)
        found[1] = vchoose(vbelow(root, zero), middle - gap, middle + gap)
        for k in range(3):
            value = mean + spread * found[k]
            value = vchoose(vbelow(size_of_each(value), all_of(ROUNDING_NOISE)), zero, value)
            vstore(rows + k * MATRICES + x, value * largest)
        x += lanes(<double> 0)
