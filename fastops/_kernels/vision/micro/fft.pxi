"""Fourier transforms of as many lines at once as a vector has lanes.

A block of n points is a polynomial modulo z**n - t**radix. A pass reduces it modulo each of the factors
z**(n / radix) - t * root, for the roots of unity. So a block has one twiddle t, and a forward transform
leaves its points in an order that only the inverse needs to know.
"""

from cython cimport floating

from fastops._kernels.simd.transpose cimport SQUARES, square_side, transpose_squares
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vfma, vload, vstore
from fastops._kernels.simd.vision cimport vfnma
from fastops._kernels.vision.micro.fft cimport (
    Energy, FFTKernels, MoveVectors, Multiply, Transform, TransformLine,
)


cdef inline void turn(Vec[floating]* z, Vec[floating]* by, bint back) noexcept nogil:
    """Multiply a complex number by another, or if `back` by its conjugate."""
    cdef Vec[floating] real = z[0]
    if back:
        z[0], z[1] = vfma(z[1], by[1], real * by[0]), vfnma(real, by[1], z[1] * by[0])
    else:
        z[0], z[1] = vfnma(z[1], by[1], real * by[0]), vfma(real, by[1], z[1] * by[0])


cdef inline void butterfly(Vec[floating]* z, int radix, bint back) noexcept nogil:
    """Replace so many complex numbers by their Fourier transform, with a positive exponent unless `back`."""
    cdef Vec[floating] even[2]
    cdef Vec[floating] odd[2]
    cdef Vec[floating] total, sine = splat(<floating> 0.8660254037844386)
    cdef int last = 2 * radix - 2, plus = last if back else 2, minus = 2 if back else last, k
    for k in range(2):
        if radix == 2:
            z[k], z[2 + k] = z[k] + z[2 + k], z[k] - z[2 + k]
        elif radix == 3:
            total, odd[k] = z[2 + k] + z[4 + k], (z[2 + k] - z[4 + k]) * sine
            even[k], z[k] = vfnma(splat(<floating> 0.5), total, z[k]), z[k] + total
        else:
            total, odd[k] = z[2 + k] + z[6 + k], z[2 + k] - z[6 + k]
            even[k], z[k] = z[k] - z[4 + k], z[k] + z[4 + k]
            z[k], z[4 + k] = z[k] + total, z[k] - total
    if radix > 2:  # even + i * odd, and even - i * odd
        z[plus], z[plus + 1] = even[0] - odd[1], even[1] + odd[0]
        z[minus], z[minus + 1] = even[0] + odd[1], even[1] - odd[0]


cdef inline void fft_pass(
    floating* line, floating* twiddles, Py_ssize_t blocks, Py_ssize_t length, int radix, bint back
) noexcept nogil:
    """Make or undo one pass over blocks of `radix` parts, each of `length` points."""
    cdef Py_ssize_t width = lanes(<floating> 0), step = 2 * width * length, _
    cdef Vec[floating] z[8]
    cdef Vec[floating] t[6]
    cdef floating* end
    cdef int k
    for _ in range(blocks):
        for k in range(2 * radix - 2):
            t[k] = splat(twiddles[k])
        end = line + step
        while line < end:
            for k in range(radix):
                z[2 * k], z[2 * k + 1] = vload(line + k * step), vload(line + k * step + width)
                if k and not back:
                    turn(&z[2 * k], &t[2 * k - 2], False)
            butterfly(&z[0], radix, back)
            for k in range(radix):
                if k and back:
                    turn(&z[2 * k], &t[2 * k - 2], True)
                vstore(line + k * step, z[2 * k])
                vstore(line + k * step + width, z[2 * k + 1])
            line += 2 * width
        line += (radix - 1) * step
        twiddles += 2 * radix - 2


cdef inline void any_pass(
    floating* line, Transform* transform, Py_ssize_t blocks, Py_ssize_t length, int radix, bint back
) noexcept nogil:
    # The passes before this one have blocks - 1 twiddles in all.
    cdef floating* twiddles = <floating*> transform.twiddles + 2 * (blocks - 1)
    if radix == 4:
        fft_pass(line, twiddles, blocks, length, 4, back)
    elif radix == 3:
        fft_pass(line, twiddles, blocks, length, 3, back)
    else:
        fft_pass(line, twiddles, blocks, length, 2, back)


cdef void forward_line(floating* line, Transform* transform) noexcept nogil:
    """Transform a line in place."""
    cdef Py_ssize_t blocks = 1, length = transform.points
    cdef int radix, i
    for i in range(transform.passes):
        radix = transform.radices[i]
        length = length // 3 if radix == 3 else length >> radix // 2
        any_pass(line, transform, blocks, length, radix, False)
        blocks *= radix


cdef void inverse_line(floating* line, Transform* transform) noexcept nogil:
    """Undo `forward_line`, but for a factor of the number of points."""
    cdef Py_ssize_t blocks = transform.points, length = 1
    cdef int radix, i
    for i in range(transform.passes - 1, -1, -1):
        radix = transform.radices[i]
        blocks = blocks // 3 if radix == 3 else blocks >> radix // 2
        any_pass(line, transform, blocks, length, radix, True)
        length *= radix


cdef void multiply_line(floating* line, floating* spectrum, Py_ssize_t points) noexcept nogil:
    """Multiply each point of a line by that of another."""
    cdef Py_ssize_t width = lanes(<floating> 0), _
    cdef Vec[floating] z[2]
    cdef Vec[floating] by[2]
    for _ in range(points):
        z[0], z[1], by[0], by[1] = vload(line), vload(line + width), vload(spectrum), vload(spectrum + width)
        turn(&z[0], &by[0], False)
        vstore(line, z[0])
        vstore(line + width, z[1])
        line, spectrum = line + 2 * width, spectrum + 2 * width


cdef void transpose_points(
    floating* source, Py_ssize_t source_step, floating* target, Py_ssize_t target_step, Py_ssize_t count
) noexcept nogil:
    """Exchange points and lanes in squares of as many points as lanes, which lie so many elements apart."""
    cdef Py_ssize_t width = lanes(<floating> 0), side = square_side(source), point = 2 * width, part, k, _
    for _ in range(count):
        for part in range(2):
            for k in range(<int> SQUARES):
                transpose_squares(
                    source + part * width + k * side, point, target + part * width + k * side * point, point
                )
        source, target = source + source_step, target + target_step


cdef void copy_vectors(
    floating* source, Py_ssize_t source_step, floating* target, Py_ssize_t target_step, Py_ssize_t count
) noexcept nogil:
    """Copy vectors that lie so many elements apart."""
    cdef Py_ssize_t _
    for _ in range(count):
        vstore(target, vload(source))
        source, target = source + source_step, target + target_step


cdef double energy_of(floating* values, Py_ssize_t vectors) noexcept nogil:
    """Return the sum of the squares in an even number of vectors."""
    cdef Py_ssize_t width = lanes(<floating> 0), i
    cdef Vec[floating] first = splat(<floating> 0), second = first, a, b
    cdef floating sums[16]
    cdef double total = 0
    for i in range(0, vectors, 2):
        a, b = vload(values + i * width), vload(values + (i + 1) * width)
        first, second = vfma(a, a, first), vfma(b, b, second)
    vstore(&sums[0], first + second)
    for i in range(width):
        total += sums[i]
    return total


cdef FFTKernels fft_table
fft_table.lanes[:] = [lanes(<float> 0), lanes(<double> 0)]
fft_table.forward[:] = [<TransformLine> forward_line[float], <TransformLine> forward_line[double]]
fft_table.inverse[:] = [<TransformLine> inverse_line[float], <TransformLine> inverse_line[double]]
fft_table.multiply[:] = [<Multiply> multiply_line[float], <Multiply> multiply_line[double]]
fft_table.transpose[:] = [<MoveVectors> transpose_points[float], <MoveVectors> transpose_points[double]]
fft_table.copy[:] = [<MoveVectors> copy_vectors[float], <MoveVectors> copy_vectors[double]]
fft_table.energy[:] = [<Energy> energy_of[float], <Energy> energy_of[double]]
