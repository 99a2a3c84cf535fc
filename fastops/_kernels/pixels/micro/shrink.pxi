"""Makes a row of a smaller image from the 2x2 pixels around each output, and touches no others."""

from libc.stdint cimport uint8_t

from fastops._kernels.pixels.micro.shrink cimport Columns, RowPair, ShrinkKernels, ShrinkRow
from fastops._kernels.pixels.micro.warp cimport GROUP
from fastops._kernels.simd.compare cimport vbelow, vchoose
from fastops._kernels.simd.masked cimport splatf
from fastops._kernels.simd.pixels cimport BLENDS_BYTES, ByteBlend, vload_scattered, vstore_pixels
from fastops._kernels.simd.plateaus cimport vsnap_pair
from fastops._kernels.simd.prefetch cimport prefetch
from fastops._kernels.simd.vector cimport FLOATS, Vec, splat, vfma, vload


ctypedef fused shrunk:
    uint8_t
    float


cdef inline void prefetch_columns(RowPair* pair, Columns* columns, Py_ssize_t pixel) noexcept nogil:
    cdef int lines = 1 if pixel == 1 else 2 if pixel <= 4 else 4, r, i
    for r in range(2):
        for i in range(lines):
            prefetch(pair.rows[r] + pair.later + columns.offsets[i * <int> GROUP // lines])


cdef inline Vec[float] between(Vec[float] a, Vec[float] b, Vec[float]* weights, bint exact) noexcept nogil:
    """Return the weighted mean. If `exact`, a plateau is kept, and `b` does not count with a weight of 0."""
    if not exact:
        return vfma(b, weights[1], a * weights[0])
    b = vchoose(vbelow(splatf(0), weights[1]), b, a)
    return vsnap_pair(vfma(b, weights[1], a * weights[0]), a, b)


cdef inline void shrink_bytes(
    RowPair pair, Columns* columns, Py_ssize_t count, int channels, uint8_t* out
) noexcept nogil:
    """Each group is stored after the next is read, so that their chains of instructions overlap."""
    cdef ByteBlend now, before
    cdef Py_ssize_t i
    for i in range(count):
        prefetch_columns(&pair, columns + i, channels)
        now.read_row(
            pair.rows[0], pair.rows[1], columns[i].offsets, channels, columns[i].fractions, pair.fraction
        )
        if i:
            before.write(out + columns[i - 1].first * channels, channels)
        before = now
    before.write(out + columns[count - 1].first * channels, channels)


cdef inline void shrink_as(
    RowPair pair, Columns* columns, Py_ssize_t count, int channels, shrunk* out
) noexcept nogil:
    cdef Vec[float] values[8]
    cdef Vec[float] rows[2][4]
    cdef Vec[float] across[2]
    cdef Vec[float] down[2]
    cdef Py_ssize_t i
    cdef int lane, j, r, c
    down[0], down[1] = splat(pair.weights[0]), splat(pair.weights[1])
    if sizeof(shrunk) == 1 and BLENDS_BYTES:
        shrink_bytes(pair, columns, count, channels, <uint8_t*> out)
        return
    for i in range(count):
        prefetch_columns(&pair, columns + i, channels * sizeof(shrunk))
        for j in range(<int> GROUP // <int> FLOATS):
            lane = j * <int> FLOATS
            for r in range(2):
                across[r] = vload(&columns[i].weights[r][lane])
            for r in range(2):
                vload_scattered(<shrunk*> pair.rows[r], &columns[i].offsets[lane], 2 * channels, values)
                for c in range(channels):
                    rows[r][c] = between(values[c], values[channels + c], across, sizeof(shrunk) > 1)
            for c in range(channels):
                values[c] = between(rows[0][c], rows[1][c], down, sizeof(shrunk) > 1)
            vstore_pixels(out + (columns[i].first + lane) * channels, channels, &values[0])


cdef void shrink_row(
    RowPair* pair, Columns* columns, Py_ssize_t count, Py_ssize_t channels, shrunk* out
) noexcept nogil:
    """Make `count` groups. Up to two bytes after a row of uint8 are read."""
    if channels == 1:
        shrink_as(pair[0], columns, count, 1, out)
    elif channels == 3 or shrunk is float:
        shrink_as(pair[0], columns, count, 3, out)
    else:
        shrink_as(pair[0], columns, count, 4, out)


cdef ShrinkKernels shrink_table
shrink_table.bytes = <ShrinkRow> shrink_row[uint8_t]
shrink_table.floats = <ShrinkRow> shrink_row[float]
