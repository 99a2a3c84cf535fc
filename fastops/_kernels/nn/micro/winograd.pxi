"""Winograd's transforms for 3x3 convolution in tiles of 4x4, which interpolate at 0, ±A, ±B and infinity."""

from fastops._kernels.nn.micro.activation cimport Clamp
from fastops._kernels.nn.micro.winograd cimport (
    GROUP_TILES, TILE_SIDE, TILE_SPAN, WINOGRAD_KC, TileGroup, TileOutputs, WinogradKernels,
)
from fastops._kernels.simd.masked cimport clamp, load, splatf, store
from fastops._kernels.simd.prefetch cimport prefetch, prefetch_far
from fastops._kernels.simd.vector cimport FLOATS, REGISTERS, Vec, splat, vfma, vload, vstore, vsum


cdef extern from *:
    """
    // These lose less precision than the usual 1 and 2, and their powers are exact in binary.
    constexpr float A = 0.625f, B = 1.5f;
    // One over Lagrange's denominators.
    constexpr float AT_0 = 1 / (A * A * B * B);
    constexpr float AT_A = 1 / (2 * A * A * (A * A - B * B)), AT_B = 1 / (2 * B * B * (B * B - A * A));
    """
    const float A, B, AT_0, AT_A, AT_B


cdef inline void inputs_to_points(Vec[float]* d, Vec[float]* t) noexcept nogil:
    """Transform six inputs to six points.

    Row p of the transform holds the coefficients of the polynomial that is zero at every finite point but p.
    """
    cdef Vec[float] even, odd
    t[0] = vfma(splatf(A * A * B * B), d[0], vfma(splatf(-A * A - B * B), d[2], d[4]))
    t[5] = vfma(splatf(A * A * B * B), d[1], vfma(splatf(-A * A - B * B), d[3], d[5]))
    even, odd = vfma(splatf(-B * B), d[2], d[4]), vfma(splatf(-B * B), d[1], d[3])
    t[1], t[2] = vfma(splatf(A), odd, even), vfma(splatf(-A), odd, even)
    even, odd = vfma(splatf(-A * A), d[2], d[4]), vfma(splatf(-A * A), d[1], d[3])
    t[3], t[4] = vfma(splatf(B), odd, even), vfma(splatf(-B), odd, even)


cdef inline void evaluate_points(Vec[float] g0, Vec[float] g1, Vec[float] g2, Vec[float]* t) noexcept nogil:
    """Transform three taps to six points, by evaluating g0 + g1 * p + g2 * p**2 at each."""
    cdef Vec[float] near = vfma(splatf(A * A), g2, g0), far = vfma(splatf(B * B), g2, g0)
    t[0], t[5] = g0, g2
    t[1], t[2] = vfma(splatf(A), g1, near), vfma(splatf(-A), g1, near)
    t[3], t[4] = vfma(splatf(B), g1, far), vfma(splatf(-B), g1, far)


cdef inline void points_to_outputs(Vec[float]* m, Vec[float]* y) noexcept nogil:
    """Transform six points to four outputs.

    y[i] is the sum of m[p] * p**i over p's denominator; the point at infinity adds to the last only.
    """
    cdef Vec[float] near_even = (m[1] + m[2]) * splatf(AT_A), near_odd = (m[1] - m[2]) * splatf(AT_A)
    cdef Vec[float] far_even = (m[3] + m[4]) * splatf(AT_B), far_odd = (m[3] - m[4]) * splatf(AT_B)
    y[0] = vfma(splatf(AT_0), m[0], near_even + far_even)
    y[1] = vfma(splatf(A), near_odd, splatf(B) * far_odd)
    y[2] = vfma(splatf(A * A), near_even, splatf(B * B) * far_even)
    y[3] = vfma(splatf(A * A * A), near_odd, vfma(splatf(B * B * B), far_odd, m[5]))


cdef inline void vector_to_points(
    float** pixels, Py_ssize_t c, Py_ssize_t count, float* points, Py_ssize_t step
) noexcept nogil:
    cdef Vec[float] half[TILE_SPAN][TILE_SPAN]
    cdef Vec[float] given[TILE_SPAN]
    cdef Vec[float] found[TILE_SPAN]
    cdef int y, x
    for x in range(TILE_SPAN):
        for y in range(TILE_SPAN):
            given[y] = load(pixels[y * TILE_SPAN + x] + c, count)
        inputs_to_points(given, half[x])
    for y in range(TILE_SPAN):
        for x in range(TILE_SPAN):
            given[x] = half[x][y]
        inputs_to_points(given, found)
        for x in range(TILE_SPAN):
            vstore(points, found[x])
            points += step


cdef void pixels_to_points(
    float** pixels, Py_ssize_t first, Py_ssize_t channels, float* points, Py_ssize_t step
) noexcept nogil:
    """Transform some channels of 6x6 pixels, from the `first` on. The points are written in whole vectors."""
    cdef Py_ssize_t c = 0
    while c + <int> FLOATS <= channels:
        vector_to_points(pixels, first + c, FLOATS, points + c, step)
        c += FLOATS
    if c < channels:
        vector_to_points(pixels, first + c, channels - c, points + c, step)


cdef inline void vector_of_taps(float* taps, float* points, Py_ssize_t step) noexcept nogil:
    cdef Vec[float] half[3][TILE_SPAN]
    cdef Vec[float] found[TILE_SPAN]
    cdef int y, x
    for x in range(3):
        evaluate_points(vload(taps), vload(taps + 3 * FLOATS), vload(taps + 6 * FLOATS), half[x])
        taps += FLOATS
    for y in range(TILE_SPAN):
        evaluate_points(half[0][y], half[1][y], half[2][y], found)
        for x in range(TILE_SPAN):
            vstore(points, found[x])
            points += step


cdef void taps_to_points(
    float* taps, Py_ssize_t channels, float* points, Py_ssize_t channel_step, Py_ssize_t step
) noexcept nogil:
    """Transform one vector of filters, from [channel][tap][filter] to [point][channel][filter]."""
    cdef Py_ssize_t channel, line
    for channel in range(channels):
        for line in range((9 * FLOATS + 15) // 16):
            prefetch(taps + 9 * FLOATS + 16 * line)
        vector_of_taps(taps, points + channel * channel_step, step)
        taps += 9 * FLOATS


cdef inline void multiply_row(TileGroup* group, int y, float* taps, float point, bint plain) noexcept nogil:
    """Add to the sums of a row of points. At 0 and infinity its weights come from a `plain` row of taps."""
    cdef Vec[float] total[TILE_SPAN][GROUP_TILES]
    cdef Vec[float] half[3]
    cdef Vec[float] weight[TILE_SPAN]
    cdef float* inputs = group.inputs + y * TILE_SPAN * GROUP_TILES * WINOGRAD_KC
    cdef float* sums = group.sums + y * TILE_SPAN * group.sum_step
    cdef Py_ssize_t share = 9 * FLOATS // TILE_SPAN, channel  # each row fetches a part of the next taps
    cdef float* following = group.taps + 9 * FLOATS * WINOGRAD_KC + y * group.channels * share
    cdef int x, t
    for x in range(TILE_SPAN):
        for t in range(GROUP_TILES):
            total[x][t] = splatf(0)
    for channel in range(group.channels):
        prefetch_far(following + channel * share)
        prefetch_far(following + channel * share + share // 2)
        for x in range(3):
            half[x] = vload(taps + x * FLOATS)
            if not plain:
                weight[0] = vfma(
                    splatf(point), vload(taps + (6 + x) * FLOATS), vload(taps + (3 + x) * FLOATS)
                )
                half[x] = vfma(splatf(point), weight[0], half[x])
        evaluate_points(half[0], half[1], half[2], weight)
        for x in range(TILE_SPAN):
            for t in range(GROUP_TILES):
                total[x][t] = vfma(weight[x], splat(inputs[(x * GROUP_TILES + t) * WINOGRAD_KC]), total[x][t])
        taps, inputs = taps + 9 * FLOATS, inputs + 1
    if not group.first:
        for x in range(TILE_SPAN):
            for t in range(GROUP_TILES):
                total[x][t] = total[x][t] + vload(sums + x * group.sum_step + t * group.sum_tile_step)
    for x in range(TILE_SPAN):
        for t in range(GROUP_TILES):
            vstore(sums + x * group.sum_step + t * group.sum_tile_step, total[x][t])


cdef void multiply_group(TileGroup* given) noexcept nogil:
    """Add to the sums. For few tiles, transforming the taps in registers is quicker than storing them."""
    cdef TileGroup group = given[0]
    cdef float[TILE_SPAN] points = [0, A, -A, B, -B, 0]
    cdef int y
    for y in range(TILE_SPAN):
        if y == 0 or y == TILE_SPAN - 1:
            multiply_row(&group, y, group.taps + (6 * FLOATS if y else 0), 0, True)
        else:
            multiply_row(&group, y, group.taps, points[y], False)


cdef inline Vec[float] vector_from_points(
    float* points, Py_ssize_t step, Py_ssize_t c, Py_ssize_t count, TileOutputs* tile
) noexcept nogil:
    cdef Vec[float] half[TILE_SPAN][TILE_SIDE]
    cdef Vec[float] given[TILE_SPAN]
    cdef Vec[float] found[TILE_SIDE]
    cdef Vec[float] offset = splatf(0), witness = splatf(0)
    cdef Clamp limits = tile.clamp
    cdef int y, x
    if tile.bias != NULL:
        offset = load(tile.bias + c, count)
    for y in range(TILE_SPAN):
        for x in range(TILE_SPAN):
            given[x] = vload(points + c)
            points += step
        points_to_outputs(given, half[y])
    for x in range(TILE_SIDE):
        for y in range(TILE_SPAN):
            given[y] = half[y][x]
        points_to_outputs(given, found)
        witness = witness + ((found[0] + found[1]) + (found[2] + found[3]))
        for y in range(TILE_SIDE):
            found[y] = found[y] + offset
        for y in range(TILE_SIDE if tile.addends[0] != NULL else 0):
            found[y] = found[y] + load(tile.addends[y * TILE_SIDE + x] + c, count)
        for y in range(TILE_SIDE):
            store(tile.pixels[y * TILE_SIDE + x] + c, clamp(found[y], limits.low, limits.high), count)
    return witness


cdef float from_points(float* points, Py_ssize_t step, Py_ssize_t channels, TileOutputs* tile) noexcept nogil:
    """Transform a tile's points, which are read in whole vectors, to its outputs.

    Returns the sum of the convolutions, which shows whether all are finite.
    """
    cdef Py_ssize_t c = 0
    cdef Vec[float] witness = splatf(0)
    while c + <int> FLOATS <= channels:
        witness = witness + vector_from_points(points, step, c, FLOATS, tile)
        c += FLOATS
    if c < channels:
        witness = witness + vector_from_points(points, step, c, channels - c, tile)
    return vsum(witness)


cdef WinogradKernels winograd_table = WinogradKernels(pixels_to_points, taps_to_points, from_points, NULL)
if <int> REGISTERS == 32 and <int> FLOATS == 16:  # NEON has no operands in memory, and would spill the sums
    winograd_table.multiply_group = multiply_group
