"""Convolution of one real tile by FFT, and the choice of the tiles' size.

A tile is stored as strips of one vector's width. Row y and row y + height / 2 are the real and the imaginary
part of a strip's point y. That makes a column a polynomial modulo z**(height / 2) - i, whose products are
those of the real column modulo z**height + 1. So real data cost half of a complex transform with no further
step, and what wraps around spoils only the first rows, which overlap-save discards anyway.

The strips are transformed where they lie. Then a vector's worth of points from every strip is transposed into
one line, transformed along the rows, multiplied by the kernel's spectrum, and taken back.
"""

from libc.math cimport INFINITY, M_PI_2, cos, sin, sqrt

from fastops._kernels.core.caches cimport L1_BYTES, L2_BYTES, L3_BYTES
from fastops._kernels.core.context cimport LINE, bit_length, divide_up
from fastops._kernels.core.workspace cimport Workspace, carve
from fastops._kernels.vision.micro.fft cimport FFTKernels, Transform


# Nanoseconds, fitted on a Zen 3. All but the last are for one vector of a tile, there and back.
cdef double FFT_PASS_NS = 0.7
cdef double FFT_MOVES_NS = 4.0  # to load, transpose, multiply and store it
cdef double FFT_SPILL_NS = 1.5  # more for each cache that a tile and its spectrum, or a line, do not fit
cdef double FFT_ROW_NS = 60.0

cdef double TIGHT_TOLERANCE = 1e-9  # below it, the dark areas of a photograph need repairs
cdef double REPAIRS_PER_EXCESS = 0.15  # an estimate of their cost, for each kernel's side in the tile's

cdef enum:
    MOST_SIZES = 16  # that are tried along an axis

cdef struct TileFFT:
    FFTKernels* kernels
    bint in_float64
    Py_ssize_t size, lanes  # of an element, and of a vector
    Py_ssize_t kernel_height, kernel_width, height, width
    Py_ssize_t strips, pitch  # the second is in elements, from one strip to the next
    Transform down, across  # one has no passes if the kernel has a length of 1 that way
    double nanoseconds  # for one tile


cdef void factorize(Transform* transform, Py_ssize_t points, bint needed) noexcept nogil:
    """List the passes for 2**a * 3**b points. The last ones have short blocks, so they get the radix 4."""
    cdef int radix
    transform.points, transform.passes = points, 0
    while needed and points > 1:
        radix = 3 if points % 3 == 0 else 4 if bit_length(points) % 2 else 2
        transform.radices[transform.passes] = radix
        transform.passes, points = transform.passes + 1, points // radix


cdef void size_tile(TileFFT* fft, Py_ssize_t height, Py_ssize_t width) noexcept nogil:
    """Give the tile a size, and estimate its time."""
    cdef double footprint = 2.0 * height * width * fft.size, point = 2 * fft.lanes * fft.size
    fft.height, fft.width, fft.strips = height, width, width // fft.lanes
    fft.pitch = height * fft.lanes + <int> LINE // fft.size  # or all strips would share a few cache sets
    factorize(&fft.down, height // 2, fft.kernel_height > 1)
    factorize(&fft.across, width, fft.kernel_width > 1)
    cdef int spills = (footprint > <int> L2_BYTES) + (footprint > 4 * <int> L3_BYTES) * 2
    spills += (point * height / 2 > <int> L1_BYTES) + (point * width > <int> L1_BYTES)
    cdef double each = FFT_MOVES_NS + FFT_PASS_NS * (fft.down.passes + fft.across.passes)
    fft.nanoseconds = height * (FFT_ROW_NS + fft.strips * (each + FFT_SPILL_NS * spills))


cdef Py_ssize_t size_from(Py_ssize_t least, Py_ssize_t unit) noexcept nogil:
    """Return the first length from `least` on that is 1, 3 or 9 units times a power of two."""
    cdef Py_ssize_t best = 0, size, _
    for _ in range(3):
        size, unit = unit, 3 * unit
        while size < least:
            size *= 2
        best = size if best == 0 else min(best, size)
    return best


cdef double plan_tile(
    TileFFT* fft, FFTKernels* kernels, bint in_float64, Py_ssize_t kernel_height, Py_ssize_t kernel_width,
    Py_ssize_t rows, Py_ssize_t columns, double planes, double tolerance,
) noexcept nogil:
    """Choose the tile that makes planes of so many outputs soonest, and return the nanoseconds for all.

    The error grows with the tile's norm. So under a tight `tolerance`, large tiles need more repairs.
    """
    cdef Py_ssize_t height = kernel_height - 1, width, best_height = 0, best_width = 0, down, across, _, __
    cdef double best = INFINITY, nanoseconds = 0, total, excess, expected
    fft.kernels, fft.in_float64, fft.lanes = kernels, in_float64, kernels.lanes[in_float64]
    fft.size, fft.kernel_height, fft.kernel_width = 8 if in_float64 else 4, kernel_height, kernel_width
    for _ in range(<int> MOST_SIZES):
        height, width = size_from(height + 1, 2 * fft.lanes), kernel_width - 1
        down = divide_up(rows, height - kernel_height + 1)
        for __ in range(<int> MOST_SIZES):
            width = size_from(width + 1, fft.lanes)
            across = divide_up(columns, width - kernel_width + 1)
            size_tile(fft, height, width)
            total = (planes * down * across + 0.6) * fft.nanoseconds  # the kernel is transformed one way
            excess = <double> (height if kernel_height > 1 else 1) * (width if kernel_width > 1 else 1)
            excess = sqrt(excess / kernel_height / kernel_width) if 0 < tolerance < TIGHT_TOLERANCE else 0
            expected = total * (1 + REPAIRS_PER_EXCESS * excess)
            if expected < best:
                best, nanoseconds, best_height, best_width = expected, total, height, width
            if across == 1:
                break
        if down == 1:
            break
    size_tile(fft, best_height, best_width)
    return nanoseconds


cdef inline double tile_bytes(TileFFT* fft) noexcept nogil:
    return <double> fft.strips * fft.pitch * fft.size


cdef inline double line_bytes(TileFFT* fft) noexcept nogil:
    return 2.0 * fft.width * fft.lanes * fft.size


cdef void store_root(TileFFT* fft, void* table, Py_ssize_t at, Py_ssize_t k, Py_ssize_t n) noexcept nogil:
    """Store the cosine and sine of k / n right angles. Whole right angles are taken off exactly."""
    cdef Py_ssize_t quarters = (2 * k + n) // (2 * n), _
    cdef double angle = M_PI_2 * (k - quarters * n) / n, real = cos(angle), imaginary = sin(angle)
    for _ in range(quarters % 4):
        real, imaginary = -imaginary, real
    if fft.in_float64:
        (<double*> table)[2 * at], (<double*> table)[2 * at + 1] = real, imaginary
    else:
        (<float*> table)[2 * at], (<float*> table)[2 * at + 1] = <float> real, <float> imaginary


cdef void make_twiddles(
    TileFFT* fft, Transform* transform, int level, Py_ssize_t blocks, Py_ssize_t block, Py_ssize_t angle
) noexcept nogil:
    """Store the twiddles of a block and of all its parts. Its modulus has `angle` / points right angles."""
    if level == transform.passes:
        return
    cdef Py_ssize_t radix = transform.radices[level], points = transform.points, k
    cdef Py_ssize_t first = blocks - 1 + block * (radix - 1)
    for k in range(radix):
        if k:
            store_root(fft, transform.twiddles, first + k - 1, k * angle // radix, points)
        make_twiddles(
            fft, transform, level + 1, blocks * radix, block * radix + k, (angle + 4 * points * k) // radix
        )


cdef void lay_out_twiddles(TileFFT* fft, Workspace* workspace) noexcept nogil:
    """Carve the tables, and fill them unless the workspace is only measured."""
    fft.down.twiddles = carve(workspace, 2.0 * fft.down.points * fft.size)
    fft.across.twiddles = carve(workspace, 2.0 * fft.across.points * fft.size)
    if workspace.block != NULL:
        make_twiddles(fft, &fft.down, 0, 1, 0, fft.down.points)
        make_twiddles(fft, &fft.across, 0, 1, 0, 0)


cdef inline Py_ssize_t nth_row(TileFFT* fft, Py_ssize_t i) noexcept nogil:
    """Return the row that comes in place `i` of a strip."""
    return i // 2 + i % 2 * fft.down.points


cdef inline char* in_strip(TileFFT* fft, char* tile, Py_ssize_t y) noexcept nogil:
    """Return where row `y` lies in the first strip."""
    return tile + (2 * y if y < fft.down.points else 2 * y - fft.height + 1) * fft.lanes * fft.size


cdef inline void put_row(TileFFT* fft, char* tile, Py_ssize_t y, void* row) noexcept nogil:
    fft.kernels.copy[fft.in_float64](row, fft.lanes, in_strip(fft, tile, y), fft.pitch, fft.strips)


cdef inline char* take_row(TileFFT* fft, char* tile, Py_ssize_t y, char* row) noexcept nogil:
    """Copy row `y` of a convolved tile's outputs into a row of the tile's width, and return their start."""
    cdef Py_ssize_t first = (fft.kernel_width - 1) // fft.lanes
    cdef char* source = in_strip(fft, tile, y + fft.kernel_height - 1) + first * fft.pitch * fft.size
    fft.kernels.copy[fft.in_float64](source, fft.pitch, row, fft.lanes, fft.strips - first)
    return row + (fft.kernel_width - 1 - first * fft.lanes) * fft.size


cdef double transform_strips(TileFFT* fft, char* tile, Py_ssize_t strips, bint measures) noexcept nogil:
    """Transform the first strips down the columns. If it `measures`, return the norm that errors grow with.

    That is the tile's, or the largest strip's if strips do not mix. It is NaN if a value is not finite.
    """
    cdef double energy = 0, part
    cdef Py_ssize_t _
    for _ in range(strips):
        if measures:
            part = fft.kernels.energy[fft.in_float64](tile, fft.height)
            energy = (energy + part if fft.across.passes else max(part, energy)) + 0 * part + 0 * energy
        fft.kernels.forward[fft.in_float64](tile, &fft.down)
        tile += fft.pitch * fft.size
    return sqrt(energy)


cdef void make_spectrum(TileFFT* fft, char* tile, char* spectrum) noexcept nogil:
    """Turn a tile that holds a kernel into the spectrum that `convolve_tile` takes. The tile is spoilt."""
    cdef Py_ssize_t square = 2 * fft.lanes * fft.lanes, group
    if not fft.across.passes:  # every lane of the first strip has the kernel
        transform_strips(fft, tile, 1, False)
        fft.kernels.copy[fft.in_float64](tile, fft.lanes, spectrum, fft.lanes, fft.height)
        return
    transform_strips(fft, tile, divide_up(fft.kernel_width, fft.lanes), False)
    for group in range(fft.down.points // fft.lanes if fft.down.passes else 1):
        fft.kernels.transpose[fft.in_float64](
            tile + group * square * fft.size, fft.pitch, spectrum, square, fft.strips
        )
        fft.kernels.forward[fft.in_float64](spectrum, &fft.across)
        spectrum += fft.strips * square * fft.size


cdef double convolve_tile(TileFFT* fft, char* tile, char* spectrum, char* line, bint measures) noexcept nogil:
    """Convolve a tile in place, and return what `transform_strips` does."""
    cdef bint wide = fft.in_float64
    cdef Py_ssize_t square = 2 * fft.lanes * fft.lanes, strip, group
    cdef double norm = transform_strips(fft, tile, fft.strips, measures)
    cdef char* part
    for group in range(fft.down.points // fft.lanes if fft.across.passes else 0):
        part = tile + group * square * fft.size
        fft.kernels.transpose[wide](part, fft.pitch, line, square, fft.strips)
        fft.kernels.forward[wide](line, &fft.across)
        fft.kernels.multiply[wide](line, spectrum, fft.width)
        fft.kernels.inverse[wide](line, &fft.across)
        fft.kernels.transpose[wide](line, square, part, fft.pitch, fft.strips)
        spectrum += fft.strips * square * fft.size if fft.down.passes else 0
    for strip in range((fft.kernel_width - 1) // fft.lanes, fft.strips):
        part = tile + strip * fft.pitch * fft.size
        if not fft.across.passes:
            fft.kernels.multiply[wide](part, spectrum, fft.down.points)
        fft.kernels.inverse[wide](part, &fft.down)
    return norm
