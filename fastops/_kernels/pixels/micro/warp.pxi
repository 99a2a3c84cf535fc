"""Finds where groups of outputs lie in the source, and interpolates them with a lane for each pixel.

Coordinates are computed in float64, since float32 would be a thousandth of a pixel off in a large image.
"""

from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint16_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.micro.convert cimport F32, U16, U8
from fastops._kernels.pixels.micro.warp cimport (
    AFFINE, CHANNEL_CHUNK, FLOAT32_MAPS, FLOAT64_MAPS, GROUP, GROUPS_AHEAD, MOST_TAPS, NEAR, PERSPECTIVE,
    ROWS_AHEAD, Block, Border, Group, Groups, Map, MapKind, Sample, Source, Taps, WarpKernels, bytes_ahead,
    prefetch_group,
)
from fastops._kernels.simd.compare cimport vbelow, vchoose, vwithin
from fastops._kernels.simd.masked cimport splatf
from fastops._kernels.simd.pixels cimport (
    BLENDS_BYTES, FIXED_POINT, HALVES, ByteBlend, copy_eight, vfraction, vload_halves, vload_scattered,
    vmagnitude, vor, vsigns, vsplit_fixed, vsplit_floats, vstore_pixels, vtruncate, vwhole_part,
)
from fastops._kernels.simd.prefetch cimport fetch, prefetch
from fastops._kernels.simd.vector cimport FLOATS, Vec, splat, vfloat, vfma, vload, vmax, vmin, vstore, vsum


ctypedef fused sampled:
    uint8_t
    uint16_t
    float

cdef enum:
    COPY_DELAY = 8  # groups between finding the nearest pixels and copying them
    SAMPLED_VECTORS = 16  # that a sampler holds between its two passes

cdef struct Line:  # what leads from a row of outputs to x and y, and for a perspective to their divisor
    double slopes[3]
    double starts[3]
    char* maps[2]
    Py_ssize_t later[2]  # bytes to the rows of the maps that are prefetched
    double bias

cdef double[8] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7]


cdef inline Vec[double] splatd(double value) noexcept nogil:
    return splat(value)


cdef inline Vec[int32_t] splati(int32_t value) noexcept nogil:
    return splat(value)


cdef inline void number_columns(Py_ssize_t first, Vec[double]* columns) noexcept nogil:
    cdef int i
    vload_halves(&LANE_NUMBERS[0], columns)
    for i in range(<int> HALVES):
        columns[i] = columns[i] + splatd(first)


cdef inline void find_places(
    MapKind kind, Line* line, Py_ssize_t column, Vec[double]* columns, Vec[int32_t]* whole,
    Vec[int32_t]* fraction,
) noexcept nogil:
    """Find x and y for FLOATS outputs of a row from `column` on. `columns` holds their numbers."""
    cdef Vec[double] halves[2]
    cdef Vec[double] scales[2]
    cdef Vec[double] origin = splatd(FIXED_POINT + line.bias)
    cdef int axis, i
    for i in range(<int> HALVES if kind == PERSPECTIVE else 0):
        scales[i] = splatd(1) / vfma(columns[i], splatd(line.slopes[2]), splatd(line.starts[2]))
    for axis in range(2):
        if kind == FLOAT32_MAPS:
            fetch(line.maps[axis] + line.later[axis], column, 4, 1)
            vsplit_floats(<float*> line.maps[axis] + column, line.bias, &whole[axis], &fraction[axis])
            continue
        if kind == FLOAT64_MAPS:
            fetch(line.maps[axis] + line.later[axis], column, 8, 1)
            vload_halves(<double*> line.maps[axis] + column, halves)
        for i in range(<int> HALVES):
            if kind == FLOAT64_MAPS:
                halves[i] = halves[i] + origin
            else:
                halves[i] = vfma(columns[i], splatd(line.slopes[axis]), splatd(line.starts[axis]))
            if kind == PERSPECTIVE:
                halves[i] = vfma(halves[i], scales[i], origin)
        vsplit_fixed(halves, &whole[axis], &fraction[axis])


cdef inline Line line_of(MapKind kind, Map* map, Py_ssize_t row, Py_ssize_t rows, double bias) noexcept nogil:
    """Describe a row of outputs. Maps are prefetched `rows` ahead."""
    cdef Line line
    cdef int i
    line.bias = bias
    if kind == AFFINE or kind == PERSPECTIVE:
        for i in range(3):
            line.slopes[i] = map.matrix[3 * i]
            line.starts[i] = map.matrix[3 * i + 1] * row + map.matrix[3 * i + 2]
            if kind == AFFINE:
                line.starts[i] += FIXED_POINT + bias
    else:
        line.maps[0], line.maps[1] = map.x + row * map.x_step, map.y + row * map.y_step
        line.later[0], line.later[1] = rows * map.x_step, rows * map.y_step
    return line


cdef inline Vec[int32_t] beyond(
    Vec[int32_t] x, Vec[int32_t] y, int32_t first, int32_t last_x, int32_t last_y
) noexcept nogil:
    """Return a negative number where x or y is below `first` or above its last."""
    return vor(vor(x - splati(first), y - splati(first)), vor(splati(last_x) - x, splati(last_y) - y))


cdef inline void list_group(
    Vec[int32_t]* whole, Vec[int32_t]* fraction, char* out, bint nearest, bint inside, Source* source,
    Groups* ends
) noexcept nogil:
    """Append a group, whose vectors of x and y alternate, to its list. It may be known to lie `inside`."""
    cdef int vectors = <int> GROUP // <int> FLOATS, all_lanes = (1 << <int> FLOATS) - 1, unseen, lane, i
    cdef Vec[int32_t] leaving = splati(0)
    cdef Group* group
    for i in range(vectors):
        leaving = vor(leaving, beyond(whole[2 * i], whole[2 * i + 1], 0, source.last_x, source.last_y))
    if inside or not vsigns(leaving):
        group, ends.inside = ends.inside, ends.inside + 1
        for i in range(vectors):
            whole[2 * i] = whole[2 * i + 1] * splati(source.step) + whole[2 * i] * splati(source.pixel)
    else:
        unseen = all_lanes if source.constant else 0
        for i in range(vectors):
            unseen &= vsigns(
                beyond(whole[2 * i], whole[2 * i + 1], 1 - source.taps, source.width - 1, source.height - 1)
            )
        if unseen == all_lanes:
            ends.outside[0], ends.outside = out, ends.outside + 1
            return
        group, ends.across = ends.across, ends.across + 1
        for i in range(vectors):
            vstore(&group.y[i * <int> FLOATS], whole[2 * i + 1])
    group.out = out
    for i in range(vectors):
        lane = i * <int> FLOATS
        vstore(&group.x[lane], whole[2 * i])
        if not nearest:
            vstore(&group.x_fraction[lane], fraction[2 * i])
            vstore(&group.y_fraction[lane], fraction[2 * i + 1])


cdef inline void locate_as(
    MapKind kind, bint nearest, bint inside, Map* map, Block* outputs, Source* image, Groups* groups
) noexcept nogil:
    """Sort a block's groups into the three lists. A row's last group overlaps its neighbour.

    For the `nearest` pixels, all but the last few groups inside are copied here and leave the list: the
    loads of one group then overlap with the arithmetic of another.
    """
    cdef Block block = outputs[0]  # copies, which no store can change
    cdef Source source = image[0]
    cdef Groups ends = groups[0]
    cdef Group* waiting = ends.inside
    cdef char* pixels = map.source
    cdef Line line
    cdef Vec[double] columns[2]
    cdef Vec[int32_t] whole[2 * <int> GROUP]
    cdef Vec[int32_t] fraction[2 * <int> GROUP]
    cdef Py_ssize_t last = block.left + block.columns - <int> GROUP, row, column
    cdef char* out
    cdef Py_ssize_t later = bytes_ahead(kind, map, source.step, source.pixel) if nearest else 0
    cdef int i, j
    for row in range(block.top, block.top + block.rows):
        line, column = line_of(kind, map, row, block.rows, source.bias), block.left
        out = block.image + row * block.step
        number_columns(column, columns)
        while column < last + <int> GROUP:
            if column > last:
                column = last
                number_columns(column, columns)
            for i in range(<int> GROUP // <int> FLOATS):
                find_places(
                    kind, &line, column + i * <int> FLOATS, columns, &whole[2 * i], &fraction[2 * i]
                )
                for j in range(<int> HALVES):
                    columns[j] = columns[j] + splatd(FLOATS)
            list_group(whole, fraction, out + column * block.pixel, nearest, inside, &source, &ends)
            if nearest and ends.inside > waiting + COPY_DELAY:
                prefetch(pixels + waiting[COPY_DELAY - 2].x[0] + later)  # newer offsets are on their way
                prefetch(waiting.out + ROWS_AHEAD * block.step)
                copy_eight(pixels, waiting.x, source.pixel, <uint8_t*> waiting.out)
                waiting += 1
            column += <int> GROUP
    groups.copied = waiting - groups.inside
    groups.insides, groups.acrosses = ends.inside - groups.inside, ends.across - groups.across
    groups.outsides = ends.outside - groups.outside


cdef inline bint lies_inside(double* m, Block* block, Source* source) noexcept nogil:
    """Whether an affine map takes a block's corners, and so all of it, inside, whatever the rounding."""
    cdef double column, row, x, y, margin
    cdef int corner
    for corner in range(4):
        column = block.left + corner % 2 * (block.columns - 1)
        row = block.top + corner // 2 * (block.rows - 1)
        x, y = m[0] * column + (m[1] * row + m[2]), m[3] * column + (m[4] * row + m[5])
        x, y = x + source.bias, y + source.bias
        margin = 0.001 + 1e-15 * (fabs(m[0]) + fabs(m[3])) * column
        if not (margin <= x <= source.last_x - margin and margin <= y <= source.last_y - margin):
            return False
    return True


cdef inline void locate_by_kind(
    MapKind kind, bint nearest, Map* map, Block* block, Source* source, Groups* groups
) noexcept nogil:
    if kind == FLOAT32_MAPS:
        locate_as(FLOAT32_MAPS, nearest, False, map, block, source, groups)
    elif kind == PERSPECTIVE:
        locate_as(PERSPECTIVE, nearest, False, map, block, source, groups)
    elif lies_inside(map.matrix, block, source):
        locate_as(AFFINE, nearest, True, map, block, source, groups)
    else:
        locate_as(AFFINE, nearest, False, map, block, source, groups)


cdef void locate(MapKind kind, Map* map, Block* block, Source* source, Groups* groups) noexcept nogil:
    cdef bint nearest = source.taps == 1 and source.pixel <= 4
    if nearest and kind != FLOAT64_MAPS:
        locate_by_kind(kind, True, map, block, source, groups)
    elif kind != FLOAT64_MAPS:
        locate_by_kind(kind, False, map, block, source, groups)
    else:
        locate_as(FLOAT64_MAPS, False, False, map, block, source, groups)


cdef inline Vec[int32_t] folded(Vec[float] index, Border* border) noexcept nogil:
    """Return the index inside the axis. The half keeps a rounded quotient on its side of a whole number."""
    cdef Vec[float] periods = vwhole_part((index + splatf(0.5)) * splatf(border.reciprocal))
    index = vfma(periods, splatf(-border.period), index)
    index = vmin(index, splatf(border.fold) - index)
    return vtruncate(vmin(vmax(index, splatf(border.low)), splatf(border.high)))


cdef bint find_taps(Group* group, Border* borders, int count, Taps* taps) noexcept nogil:
    """Apply the borders along x and y to `count` taps. Return whether every window was NEAR."""
    cdef Vec[int32_t] x, y
    cdef int far = 0, lane = 0, k
    while lane < GROUP:
        x, y = vload(&group.x[lane]), vload(&group.y[lane])
        far |= vsigns(beyond(x, y, 1 - <int> NEAR, <int> NEAR - 1, <int> NEAR - 1))
        for k in range(count):
            vstore(&taps.x[k][lane], folded(vfloat(x) + splatf(k), &borders[0]))
            vstore(&taps.y[k][lane], folded(vfloat(y) + splatf(k), &borders[1]))
        lane += <int> FLOATS
    return not far


cdef inline void find_weights(int32_t* fractions, int taps, Vec[float]* weights) noexcept nogil:
    """Find the weights of linear interpolation or of Catmull-Rom, but for the tap before the coordinate."""
    cdef Vec[float] t = vfraction(vload(fractions)), half = t * splatf(0.5)
    cdef Vec[float] bend = vfma(half, t, splatf(0) - half)
    if taps == 2:
        weights[1] = t
    else:
        weights[3] = bend * t
        weights[0] = bend - weights[3]
        weights[2] = vfma(bend, vfma(t, splatf(-3), splatf(1)), t)


cdef inline Vec[float] blend(Vec[float]* values, int step, int taps, Vec[float]* weights) noexcept nogil:
    """Interpolate by differences from the tap before the coordinate, which keeps a plateau exactly."""
    if taps == 2:
        return vfma(values[step] - values[0], weights[1], values[0])
    cdef Vec[float] total = vfma(values[0] - values[step], weights[0], values[step])
    total = vfma(values[2 * step] - values[step], weights[2], total)
    return vfma(values[3 * step] - values[step], weights[3], total)


cdef inline Vec[float] blend_carefully(
    Vec[float]* values, int step, int taps, Vec[float]* weights, Vec[float]* doubt
) noexcept nogil:
    """Do as `blend`, but where that is not finite, sum the taps that have a weight.

    A cubic's sum may overflow on its way to a finite result, so `doubt` grows if one is infinite.
    """
    cdef Vec[float] quick = blend(values, step, taps, weights), total, rest = splatf(1) - weights[taps // 2]
    if taps == 2:
        total = vfma(values[step], weights[1], values[0] * rest)
    else:
        rest = vmax(rest - weights[0] - weights[3], splatf(1e-30))  # which rounding must not make 0
        total = vfma(values[2 * step], weights[2], values[step] * rest)
        total = vfma(values[3 * step], weights[3], vfma(values[0], weights[0], total))
        doubt[0] = vchoose(vbelow(splatf(FLT_MAX), vmagnitude(total)), splatf(1), doubt[0])
    total = vchoose(vbelow(splatf(0), weights[taps // 2]), total, values[step * (taps == 4)])
    return vchoose(vwithin(quick, splatf(-FLT_MAX), splatf(FLT_MAX)), quick, total)


cdef inline void blend_across(
    sampled* source, Py_ssize_t step, Py_ssize_t pixel, Group* group, int lane, int taps, int channels,
    Vec[float]* rows, bint careful, Vec[float]* doubt,
) noexcept nogil:
    """Interpolate some channels along the rows of FLOATS windows. `pixel` is 0 if there are no others."""
    cdef Vec[float] weights[<int> MOST_TAPS]
    cdef Vec[float] values[<int> MOST_TAPS * <int> CHANNEL_CHUNK]
    cdef int r, k, c
    find_weights(&group.x_fraction[lane], taps, weights)
    for r in range(taps):
        if pixel == 0:
            vload_scattered(source, &group.x[lane], taps * channels, values)
        else:
            for k in range(taps):
                vload_scattered(source + k * pixel, &group.x[lane], channels, &values[k * channels])
        for c in range(channels):
            if careful:
                rows[r * channels + c] = blend_carefully(&values[c], channels, taps, weights, doubt)
            else:
                rows[r * channels + c] = blend(&values[c], channels, taps, weights)
        source = <sampled*> (<char*> source + step)


cdef inline void blend_down(
    Vec[float]* rows, Group* group, int lane, int taps, int channels, sampled* out, bint careful,
    Vec[float]* doubt,
) noexcept nogil:
    """Finish FLOATS outputs and store them. Unless `careful`, `doubt` becomes a NaN if one is not finite."""
    cdef Vec[float] weights[<int> MOST_TAPS]
    cdef Vec[float] results[<int> CHANNEL_CHUNK]
    cdef int c
    find_weights(&group.y_fraction[lane], taps, weights)
    for c in range(channels):
        if careful:
            results[c] = blend_carefully(&rows[c], channels, taps, weights, doubt)
            continue
        results[c] = blend(&rows[c], channels, taps, weights)
        if sampled is float:
            doubt[0] = vfma(results[c], splatf(0), doubt[0])
    vstore_pixels(out, channels, &results[0])


cdef inline void sample_bytes(
    char* source, Py_ssize_t step, Group* groups, Py_ssize_t count, int channels
) noexcept nogil:
    """Interpolate linearly in integers. Each group is stored after the next is read, to hide its latency."""
    cdef ByteBlend now, before
    cdef Py_ssize_t i
    for i in range(count):
        prefetch_group(source + step, &groups[i + GROUPS_AHEAD], channels)
        now.read(source, source + step, groups[i].x, channels, groups[i].x_fraction, groups[i].y_fraction)
        if i:
            before.write(<uint8_t*> groups[i - 1].out, channels)
        before = now
    if count:
        before.write(<uint8_t*> groups[count - 1].out, channels)


cdef inline bint sample_fixed(
    sampled* source, Py_ssize_t step, Group* groups, Py_ssize_t count, int taps, int channels, bint careful
) noexcept nogil:
    """Store the groups' outputs. Return whether one may wrongly not be finite, for the caller to repair.

    All groups are blended across before any is blended down: short chains of instructions overlap better.
    """
    cdef Vec[float] rows[<int> MOST_TAPS * <int> CHANNEL_CHUNK * <int> SAMPLED_VECTORS]
    cdef Vec[float] doubt = splatf(0)
    cdef size_t vectors = <int> GROUP // <int> FLOATS, total = count * vectors, first = 0, some, i
    cdef int lane, held = taps * channels
    cdef Group* group
    if sizeof(sampled) == 1 and taps == 2 and BLENDS_BYTES:
        sample_bytes(<char*> source, step, groups, count, channels)
        return False
    while first < total:
        some = min(total - first, <size_t> SAMPLED_VECTORS)
        for i in range(some):
            group, lane = &groups[(first + i) // vectors], (first + i) % vectors * <int> FLOATS
            if lane == 0:
                prefetch_group(
                    <char*> source + (taps - 1) * step, group + GROUPS_AHEAD, channels * sizeof(sampled)
                )
            blend_across(source, step, 0, group, lane, taps, channels, &rows[i * held], careful, &doubt)
        for i in range(some):
            group, lane = &groups[(first + i) // vectors], (first + i) % vectors * <int> FLOATS
            blend_down(
                &rows[i * held], group, lane, taps, channels, <sampled*> group.out + lane * channels, careful,
                &doubt,
            )
        first += some
    return vsum(doubt) != 0


cdef inline bint sample_chunks(
    sampled* source, Py_ssize_t step, Group* groups, Py_ssize_t count, int taps, Py_ssize_t channels,
    bint careful,
) noexcept nogil:
    """Do as `sample_fixed` for any number of channels. The last chunk reads into the next pixel."""
    cdef Vec[float] rows[<int> MOST_TAPS * <int> CHANNEL_CHUNK]
    cdef Vec[float] doubt = splatf(0)
    cdef sampled chunk[<int> GROUP * <int> CHANNEL_CHUNK]
    cdef sampled* out
    cdef size_t vectors = <int> GROUP // <int> FLOATS, i
    cdef Py_ssize_t first, rest
    cdef int lane, j
    for i in range(count * vectors):
        lane, first = i % vectors * <int> FLOATS, 0
        while first < channels:
            blend_across(
                source + first, step, channels, &groups[i // vectors], lane, taps, CHANNEL_CHUNK, rows,
                careful, &doubt,
            )
            blend_down(rows, &groups[i // vectors], lane, taps, CHANNEL_CHUNK, &chunk[0], careful, &doubt)
            out, rest = <sampled*> groups[i // vectors].out + lane * channels + first, channels - first
            for j in range(<int> FLOATS):
                if rest >= CHANNEL_CHUNK:
                    memcpy(out + j * channels, &chunk[j * CHANNEL_CHUNK], CHANNEL_CHUNK * sizeof(sampled))
                    continue
                if rest > 1:
                    memcpy(out + j * channels, &chunk[j * CHANNEL_CHUNK], 2 * sizeof(sampled))
                out[j * channels + rest - 1] = chunk[j * CHANNEL_CHUNK + rest - 1]
            first += <int> CHANNEL_CHUNK
    return vsum(doubt) != 0


cdef bint sample_linear(
    sampled* source, Py_ssize_t step, Py_ssize_t channels, Group* groups, Py_ssize_t count
) noexcept nogil:
    if channels == 1:
        return sample_fixed(source, step, groups, count, 2, 1, False)
    if channels == 3:
        return sample_fixed(source, step, groups, count, 2, 3, False)
    if sampled is uint8_t and channels == 4:
        return sample_fixed(source, step, groups, count, 2, 4, False)
    return sample_chunks(source, step, groups, count, 2, channels, False)


cdef bint sample_cubic(
    sampled* source, Py_ssize_t step, Py_ssize_t channels, Group* groups, Py_ssize_t count
) noexcept nogil:
    if channels == 1:
        return sample_fixed(source, step, groups, count, 4, 1, False)
    if sampled is not uint16_t and channels == 3:
        return sample_fixed(source, step, groups, count, 4, 3, False)
    return sample_chunks(source, step, groups, count, 4, channels, False)


cdef bint sample_linear_carefully(
    float* source, Py_ssize_t step, Py_ssize_t channels, Group* groups, Py_ssize_t count
) noexcept nogil:
    if channels == 1:
        return sample_fixed(source, step, groups, count, 2, 1, True)
    if channels == 3:
        return sample_fixed(source, step, groups, count, 2, 3, True)
    return sample_chunks(source, step, groups, count, 2, channels, True)


cdef bint sample_cubic_carefully(
    float* source, Py_ssize_t step, Py_ssize_t channels, Group* groups, Py_ssize_t count
) noexcept nogil:
    if channels == 1:
        return sample_fixed(source, step, groups, count, 4, 1, True)
    return sample_chunks(source, step, groups, count, 4, channels, True)


cdef WarpKernels warp_table
warp_table.locate = locate
warp_table.find_taps = find_taps
warp_table.linear[<int> U8] = <Sample> sample_linear[uint8_t]
warp_table.linear[<int> U16] = <Sample> sample_linear[uint16_t]
warp_table.linear[<int> F32] = <Sample> sample_linear[float]
warp_table.cubic[<int> U8] = <Sample> sample_cubic[uint8_t]
warp_table.cubic[<int> U16] = <Sample> sample_cubic[uint16_t]
warp_table.cubic[<int> F32] = <Sample> sample_cubic[float]
warp_table.careful_linear = <Sample> sample_linear_carefully
warp_table.careful_cubic = <Sample> sample_cubic_carefully
