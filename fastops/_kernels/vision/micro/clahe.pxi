"""The histograms and tables of CLAHE's tiles, and the blend of the four tables around a pixel."""

from libc.stdint cimport int32_t, uint16_t, uint32_t, uint8_t

from fastops._kernels.simd.compare cimport vany_within, vchoose, vwithin
from fastops._kernels.simd.vector cimport (
    FLOATS, Vec, splat, vand, vfloat, vload, vmin, vround, vstore, vstore_levels,
)
from fastops._kernels.vision.micro.clahe cimport BlendCorners, ClaheKernels, CountTiles, LookUpCorners


ctypedef fused level:
    uint8_t
    uint16_t


cdef void count_tiles(level* row, Py_ssize_t tiles, Py_ssize_t width, int32_t* counts) noexcept nogil:
    """Add a row to its tiles' histograms. Four take turns, as equal pixels would wait for each other."""
    cdef Py_ssize_t levels = 1 << 8 * sizeof(level), x, k
    while tiles >= 4:
        for x in range(width):
            for k in range(4):
                counts[k * levels + row[k * width + x]] += 1
        row, counts, tiles = row + 4 * width, counts + 4 * levels, tiles - 4
    for x in range(width if tiles else 0):
        for k in range(tiles):
            counts[k * levels + row[k * width + x]] += 1


cdef void make_table(
    int32_t* counts, Py_ssize_t levels, int32_t limit, float scale, uint16_t* table
) noexcept nogil:
    """Clip a histogram, spread the excess evenly, and store its running sums times `scale`. Clear it."""
    cdef Vec[int32_t] four[4]
    cdef int32_t excess = 0, total = 0, kept
    cdef Py_ssize_t i = 0, k
    for i in range(levels):
        kept = min(counts[i], limit)
        excess += counts[i] - kept
        counts[i] = kept
    cdef int32_t each = excess // levels, rest = excess % levels, step = levels // max(rest, 1)
    for i in range(rest):
        counts[i * step] += 1
    for i in range(levels):
        total += counts[i] + each
        counts[i] = total
    for i in range(levels // (4 * <int> FLOATS)):
        for k in range(4):
            four[k] = vround(vfloat(vload(counts + (4 * i + k) * <int> FLOATS)) * splat(scale))
            vstore(counts + (4 * i + k) * <int> FLOATS, splat(<int32_t> 0))
        vstore_levels(table + 4 * i * <int> FLOATS, four)


cdef void join_tables(uint16_t** corners, uint32_t* joined) noexcept nogil:
    """Make one table of words from four tables for uint8, so that a pixel needs a single load."""
    cdef uint16_t* a = corners[0]
    cdef uint16_t* b = corners[1]
    cdef uint16_t* c = corners[2]
    cdef uint16_t* d = corners[3]
    cdef int i
    for i in range(256):
        joined[i] = a[i] | b[i] << 8 | c[i] << 16 | <uint32_t> d[i] << 24


cdef void look_up_corners(
    level* row, Py_ssize_t count, void** tables, uint32_t* upper, uint32_t* lower
) noexcept nogil:
    """Store each pixel's entries in four tables: those of uint8, which are joined, all in `upper`."""
    cdef uint32_t* joined = <uint32_t*> tables[0]
    cdef uint16_t** corners = <uint16_t**> tables
    cdef Py_ssize_t x = 0, k
    cdef level value
    while level is uint8_t and x + 8 <= count:
        for k in range(8):
            upper[x + k] = joined[row[x + k]]
        x += 8
    for x in range(x, count):
        value = row[x]
        if level is uint8_t:
            upper[x] = joined[value]
        else:
            upper[x] = corners[0][value] | <uint32_t> corners[1][value] << 16
            lower[x] = corners[2][value] | <uint32_t> corners[3][value] << 16


cdef inline Vec[float] blend_pair(Vec[int32_t] pair, int bits, Vec[float] right) noexcept nogil:
    cdef Vec[int32_t] mask = splat(<int32_t> ((1 << bits) - 1))
    return vfloat(vand(pair, mask)) * (splat(<float> 1) - right) + vfloat(vand(pair >> bits, mask)) * right


cdef void blend_corners(
    uint32_t* upper, uint32_t* lower, float* across, float down, level* out, Py_ssize_t count
) noexcept nogil:
    """Interpolate between the entries of `look_up_corners`. The count is rounded up to four vectors."""
    cdef Vec[int32_t] four[4]
    cdef Vec[int32_t] above, below
    cdef Vec[float] right, low = splat(down), high = splat(<float> 1) - low
    cdef Py_ssize_t x = 0, k
    cdef int bits = 8 * sizeof(level)
    while x < count:
        for k in range(4):
            above, right = vload(<int32_t*> upper + x), vload(across + x)
            below = above >> 16 if level is uint8_t else vload(<int32_t*> lower + x)
            four[k] = vround(blend_pair(above, bits, right) * high + blend_pair(below, bits, right) * low)
            x += <int> FLOATS
        vstore_levels(out + x - 4 * <int> FLOATS, four)


cdef bint to_levels(float* values, uint8_t* out, Py_ssize_t count) noexcept nogil:
    """Round values from 0 to 1 to 256 levels. Return False if any is NaN or has no nearest level."""
    cdef Vec[int32_t] four[4]
    cdef Vec[float] zero = splat(<float> 0), top = splat(<float> 255), failed = splat(<float> -1), value
    cdef Vec[float] low = splat(<float> -0.49), high = splat(<float> 255.49), marks = zero
    cdef Py_ssize_t x, k
    for x in range(count, count + 4 * <int> FLOATS):
        values[x] = 0
    x = 0
    while x < count:
        for k in range(4):
            value = vload(values + x + k * <int> FLOATS) * top
            marks = vchoose(vwithin(value, low, high), marks, failed)
            four[k] = vround(vchoose(vwithin(value, low, high), value, zero))
        vstore_levels(out + x, four)
        x += 4 * <int> FLOATS
    return not vany_within(marks, failed)


cdef void blend_floats(
    uint32_t* upper, uint32_t* _lower, float* across, float down, float* out, Py_ssize_t count
) noexcept nogil:
    """Do as `blend_corners` does for uint8, but store values from 0 to 1 without rounding them."""
    cdef Vec[int32_t] entries
    cdef Vec[float] right, above, value, top = splat(<float> 255)
    cdef Py_ssize_t x = 0
    while x < count:
        entries, right = vload(<int32_t*> upper + x), vload(across + x)
        above = blend_pair(entries, 8, right)
        value = above + (blend_pair(entries >> 16, 8, right) - above) * splat(down)
        vstore(out + x, vmin(value, top) / top)
        x += <int> FLOATS


cdef ClaheKernels clahe_table
clahe_table.to_levels, clahe_table.blend_floats = to_levels, <BlendCorners> blend_floats
clahe_table.count[:] = [<CountTiles> count_tiles[uint8_t], <CountTiles> count_tiles[uint16_t]]
clahe_table.make_table, clahe_table.join_tables = make_table, join_tables
clahe_table.look_up[:] = [<LookUpCorners> look_up_corners[uint8_t], <LookUpCorners> look_up_corners[uint16_t]]
clahe_table.blend[:] = [<BlendCorners> blend_corners[uint8_t], <BlendCorners> blend_corners[uint16_t]]
