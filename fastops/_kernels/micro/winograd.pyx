"""Winograd's transforms for 3x3 convolution, over the channels of one tile."""

from cpython.pycapsule cimport PyCapsule_New
from simd cimport FLOATS, Vec, vfma, vstore, vsum

from fastops._kernels.micro.parts cimport clamp, every, load, store


cdef extern from *:
    """
    // These lose less precision than the usual 1 and 2, and their powers are exact in binary.
    constexpr float A = 0.625f, B = 1.5f;
    """
    const float A, B


cdef inline void forward(Vec[float]* d, Vec[float]* t, int side) noexcept nogil:
    """Row p holds the coefficients of the polynomial that is zero at every finite point but p."""
    cdef Vec[float] even, odd
    if side == 2:
        t[0], t[1], t[2], t[3] = d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1]
        return
    t[0] = vfma(every(A * A * B * B), d[0], vfma(every(-A * A - B * B), d[2], d[4]))
    t[5] = vfma(every(A * A * B * B), d[1], vfma(every(-A * A - B * B), d[3], d[5]))
    even, odd = vfma(every(-B * B), d[2], d[4]), vfma(every(-B * B), d[1], d[3])
    t[1], t[2] = vfma(every(A), odd, even), vfma(every(-A), odd, even)
    even, odd = vfma(every(-A * A), d[2], d[4]), vfma(every(-A * A), d[1], d[3])
    t[3], t[4] = vfma(every(B), odd, even), vfma(every(-B), odd, even)


cdef inline void backward(Vec[float]* m, Vec[float]* y, int side) noexcept nogil:
    """y[i] is the sum of m[p] * p**i; the point at infinity adds to the last only."""
    cdef Vec[float] near_even = m[1] + m[2], near_odd = m[1] - m[2]
    if side == 2:
        y[0], y[1] = m[0] + near_even, near_odd + m[3]
        return
    cdef Vec[float] far_even = m[3] + m[4], far_odd = m[3] - m[4]
    y[0] = m[0] + near_even + far_even
    y[1] = vfma(every(A), near_odd, every(B) * far_odd)
    y[2] = vfma(every(A * A), near_even, every(B * B) * far_even)
    y[3] = vfma(every(A * A * A), near_odd, vfma(every(B * B * B), far_odd, m[5]))


cdef inline void vector_to_points(
    float** pixels, Py_ssize_t c, Py_ssize_t count, float* out, Py_ssize_t step, int side
) noexcept nogil:
    cdef Vec[float] half[6][6]
    cdef Vec[float] given[6]
    cdef Vec[float] found[6]
    cdef int n = side + 2, y, x
    for y in range(n):
        for x in range(n):
            given[x] = load(pixels[y * n + x] + c, count)
        forward(given, half[y], side)
    for x in range(n):
        for y in range(n):
            given[y] = half[y][x]
        forward(given, found, side)
        for y in range(n):
            vstore(out + (y * n + x) * step + c, found[y])


cdef inline void all_to_points(
    float** pixels, Py_ssize_t channels, float* out, Py_ssize_t step, int side
) noexcept nogil:
    cdef Py_ssize_t c = 0
    while c + <int> FLOATS <= channels:
        vector_to_points(pixels, c, FLOATS, out, step, side)
        c += FLOATS
    if c < channels:
        vector_to_points(pixels, c, channels - c, out, step, side)


cdef void to_points(
    int side, float** pixels, Py_ssize_t channels, float* out, Py_ssize_t step
) noexcept nogil:
    """From (side + 2)**2 pixels to as many points, `step` apart and written in whole vectors."""
    if side == 4:
        all_to_points(pixels, channels, out, step, 4)
    else:
        all_to_points(pixels, channels, out, step, 2)


cdef inline Vec[float] vector_from_points(
    float* points, Py_ssize_t step, Py_ssize_t c, Py_ssize_t count, float* bias, Clamp limits, float** pixels,
    int side,
) noexcept nogil:
    cdef Vec[float] half[6][4]
    cdef Vec[float] given[6]
    cdef Vec[float] found[4]
    cdef Vec[float] offset = every(0), witness = every(0)
    cdef int n = side + 2, y, x
    if bias != NULL:
        offset = load(bias + c, count)
    for x in range(n):
        for y in range(n):
            given[y] = load(points + (y * n + x) * step + c, count)
        backward(given, half[x], side)
    for y in range(side):
        for x in range(n):
            given[x] = half[x][y]
        backward(given, found, side)
        for x in range(side):
            witness = witness + found[x]
            store(pixels[y * side + x] + c, clamp(found[x] + offset, limits.low, limits.high), count)
    return witness


cdef inline float all_from_points(
    float* points, Py_ssize_t step, Py_ssize_t channels, float* bias, Clamp limits, float** pixels, int side
) noexcept nogil:
    cdef Py_ssize_t c = 0
    cdef Vec[float] witness = every(0)
    while c + <int> FLOATS <= channels:
        witness = witness + vector_from_points(points, step, c, FLOATS, bias, limits, pixels, side)
        c += FLOATS
    if c < channels:
        witness = witness + vector_from_points(points, step, c, channels - c, bias, limits, pixels, side)
    return vsum(witness)


cdef float from_points(
    int side, float* points, Py_ssize_t step, Py_ssize_t channels, float* bias, Clamp limits, float** pixels
) noexcept nogil:
    """From (side + 2)**2 points to side**2 pixels. `bias` may be NULL. Returns their sum without it."""
    if side == 4:
        return all_from_points(points, step, channels, bias, limits, pixels, 4)
    return all_from_points(points, step, channels, bias, limits, pixels, 2)


cdef WinogradKernels table = WinogradKernels(A, B, to_points, from_points)
KERNELS = PyCapsule_New(&table, "winograd", NULL)
