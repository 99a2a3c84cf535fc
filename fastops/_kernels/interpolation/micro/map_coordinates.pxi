"""B-splines of one to three axes at scattered points, away from the borders."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.micro.convert cimport F32, F64, I16, I32, I64, I8, U16, U32, U64, U8, Type
from fastops._kernels.core.micro.dtypes cimport number
from fastops._kernels.interpolation.micro.bspline_orders cimport Five, Four, Six, Three, tap_count
from fastops._kernels.interpolation.micro.map_coordinates cimport POINTS, MapKernels, PointBatch, SamplePoints
from fastops._kernels.simd.gather cimport Quad
from fastops._kernels.simd.plateaus cimport snap
from fastops._kernels.simd.prefetch cimport keep_loop, prefetch


cdef Py_ssize_t leave_out(
    PointBatch* batch, int32_t* outside, Py_ssize_t count, Py_ssize_t channels
) noexcept nogil:
    """List the points with no finite offset, unless they give the constant."""
    cdef Py_ssize_t missed = 0, i, point, c
    for i in range(count):
        point = outside[i]
        if not batch.cuts_off or batch.offsets[point] != batch.offsets[point]:
            batch.left_out[missed] = <int32_t> point
            missed += 1
        elif channels == 1:
            batch.out[point] = batch.constant
        else:
            for c in range(channels):
                batch.out[point * channels + c] = batch.constant
    return missed


cdef void snap_points(
    PointBatch* batch, number* source, Py_ssize_t count, int axes, int taps
) noexcept nogil:
    """Keep the plateaus among the points that were summed, by their two farthest taps. See plateaus.pxd."""
    cdef Py_ssize_t channels = batch.channels, span = 0, i, c
    cdef double* offsets = batch.offsets
    cdef double* out = batch.out
    cdef double damping = batch.damping
    cdef number* first
    cdef number* last
    for i in range(axes):
        span += (taps - 1) * batch.strides[i]
    for i in range(count):
        if fabs(offsets[i]) < INFINITY:
            first = <number*> (<char*> source + <Py_ssize_t> offsets[i])
            last = <number*> (<char*> first + span)
            for c in range(channels):
                if first[c] == last[c]:
                    out[i * channels + c] = snap(out[i * channels + c], <double> first[c], damping, True)


cdef void snap_values(
    double* out, double* corners, double* opposites, Py_ssize_t count, double damping
) noexcept nogil:
    """Keep plateaus as `snap_points` does, but in vectors, from copies of each value's two farthest taps."""
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = snap(out[i], corners[i], damping, corners[i] == opposites[i])


cdef inline double sum_row(number* first, Py_ssize_t step, double* weights, int taps) noexcept nogil:
    cdef double total = weights[0] * <double> first[0]
    cdef int x
    for x in range(1, taps):
        total += weights[x * POINTS] * <double> (<number*> (<char*> first + x * step))[0]
    return total


cdef inline double sum_point(
    number* first, Py_ssize_t plane, Py_ssize_t row, Py_ssize_t step, double* weights, int axes, int taps
) noexcept nogil:
    cdef double* across = weights + (axes - 1) * taps * POINTS
    cdef double total = 0, sheet
    cdef int z, y
    if axes == 1:
        return sum_row(first, step, across, taps)
    for z in range(taps if axes > 2 else 1):
        sheet = 0
        for y in range(taps):
            sheet += across[(y - taps) * POINTS] * sum_row(
                <number*> (<char*> first + z * plane + y * row), step, across, taps
            )
        total = total + weights[z * POINTS] * sheet if axes > 2 else sheet
    return total


cdef inline void sum_columns(
    char* first, Py_ssize_t plane, Py_ssize_t row, double* weights, int axes, int taps, double* out
) noexcept nogil:
    """Sum four columns of a point's float64 taps over the other axes."""
    cdef Quad total, sheet, values
    cdef int z, y
    total.clear()
    for z in range(taps if axes > 2 else 1):
        sheet.clear()
        for y in range(taps):
            values.load(<double*> (first + z * plane + y * row))
            sheet.add(weights[((axes - 2) * taps + y) * POINTS], values)
        if axes == 2:
            sheet.store(out)
            return
        total.add(weights[z * POINTS], sheet)
    total.store(out)


cdef inline Py_ssize_t one_by_one(
    PointBatch* batch, number* source, Py_ssize_t count, int axes, int taps
) noexcept nogil:
    """Sum each point on its own, which serves any strides and channels."""
    cdef Py_ssize_t plane = batch.strides[0], row = batch.strides[max(axes - 2, 0)]
    cdef Py_ssize_t step = batch.strides[axes - 1], channels = batch.channels, missed = 0, i, c
    # Whether the first four channels make a vector. Only images have channels.
    cdef bint together = axes == 2 and taps <= 3 and sizeof(number) > 1 and channels >= 4
    cdef double sums[4]
    cdef int32_t outside[POINTS]
    cdef number* first
    for i in range(count):
        if fabs(batch.offsets[i]) < INFINITY:
            first = <number*> (<char*> source + <Py_ssize_t> batch.offsets[i])
            if together:
                for c in range(4):
                    sums[c] = sum_point(first + c, plane, row, step, batch.weights + i, axes, taps)
                memcpy(batch.out + i * channels, sums, sizeof(sums))
            for c in range(4 * together, channels):
                batch.out[i * channels + c] = sum_point(
                    first + c, plane, row, step, batch.weights + i, axes, taps
                )
                keep_loop()  # vectorizing this loop would only slow the build
        else:
            outside[missed] = <int32_t> i
            missed += 1
    if batch.damping != 0:
        snap_points(batch, source, count, axes, taps)
    return leave_out(batch, outside, missed, channels)


cdef inline bint any_level(double* columns, Py_ssize_t count, int taps) noexcept nogil:
    """Whether any point's first and last columns have the same sum, other than 0, which needs no help."""
    cdef Py_ssize_t found = 0, i
    for i in range(count):
        found |= (columns[i * taps] == columns[i * taps + taps - 1]) & (columns[i * taps] != 0)
    return found != 0


cdef inline Py_ssize_t by_columns(
    PointBatch* batch, Py_ssize_t count, int axes, int taps, Py_ssize_t channels
) noexcept nogil:
    """Sum each point's columns first, and then across them. Rows are packed float64, four or more a point."""
    cdef Py_ssize_t plane = batch.strides[0], row = batch.strides[axes - 2], width = taps * channels
    cdef Py_ssize_t ahead = batch.ahead, missed = 0, i, x, c
    cdef double* offsets = batch.offsets
    cdef double* weights = batch.weights
    cdef double* across = weights + (axes - 1) * taps * POINTS
    cdef double* out = batch.out
    cdef double columns[POINTS * 6]
    cdef double* mine
    cdef int32_t outside[POINTS]
    cdef char* source = batch.source
    cdef char* first
    for i in range(count):
        mine = columns + (i * taps if channels == 1 else 0)
        if fabs(offsets[i]) < INFINITY:
            first, x = source + <Py_ssize_t> offsets[i], 0
            prefetch(<void*> (<size_t> first + ahead))
            while x < width:
                x = min(x, width - 4)
                sum_columns(first + x * sizeof(double), plane, row, weights + i, axes, taps, mine + x)
                x += 4
            for c in range(channels if channels > 1 else 0):
                out[i * channels + c] = sum_row(mine + c, channels * sizeof(double), across + i, taps)
        else:
            outside[missed] = <int32_t> i
            missed += 1
            memset(mine, 0, taps * sizeof(double))
    for i in range(count if channels == 1 else 0):
        out[i] = sum_row(columns + i * taps, sizeof(double), across + i, taps)
    if batch.damping != 0 and (channels > 1 or any_level(columns, count, taps)):
        snap_points(batch, <double*> source, count, axes, taps)
    return leave_out(batch, outside, missed, channels)


cdef inline Py_ssize_t by_pixels(PointBatch* batch, Py_ssize_t count, Py_ssize_t channels) noexcept nogil:
    """Do as `by_columns` does for order 1, on an image with a constant number of channels, up to four."""
    cdef Py_ssize_t row = batch.strides[0], pixel = channels * sizeof(double), ahead = batch.ahead
    cdef Py_ssize_t missed = 0, i, c
    cdef double* offsets = batch.offsets
    cdef double* weights = batch.weights
    cdef double* out = batch.out
    cdef double left[4]
    cdef double right[4]  # ends with the channels, so that nothing past the second pixel is read
    cdef double corners[4 * POINTS]
    cdef double opposites[4 * POINTS]
    cdef int32_t outside[POINTS]
    cdef char* source = batch.source
    cdef char* first
    for i in range(count):
        if fabs(offsets[i]) < INFINITY:
            first = source + <Py_ssize_t> offsets[i]
            prefetch(<void*> (<size_t> first + ahead))
            sum_columns(first, 0, row, weights + i, 2, 2, left)
            sum_columns(first + 2 * pixel - sizeof(right), 0, row, weights + i, 2, 2, right)
            memcpy(corners + i * channels, first, 4 * sizeof(double))
            memcpy(opposites + i * channels, first + row + pixel, pixel)
            for c in range(channels):
                out[i * channels + c] = (
                    weights[2 * POINTS + i] * left[c] + weights[3 * POINTS + i] * right[4 - channels + c]
                )
        else:
            outside[missed] = <int32_t> i
            missed += 1
            for c in range(i * channels, (i + 1) * channels):
                out[c] = corners[c] = opposites[c] = 0
    if batch.damping != 0 and missed < count:
        snap_values(out, corners, opposites, count * channels, batch.damping)
    return leave_out(batch, outside, missed, channels)


cdef inline double between(number* pair, double* weights) noexcept nogil:
    return weights[0] * <double> pair[0] + weights[POINTS] * <double> pair[1]


cdef inline Py_ssize_t copy_pair_rows(
    PointBatch* batch, element* pairs, Py_ssize_t count, int axes, int32_t* outside
) noexcept nogil:
    """Copy each point's pairs of taps into rows of 2 * POINTS values. Returns how many points lie outside."""
    cdef Py_ssize_t plane = batch.strides[0], row = batch.strides[axes - 2], ahead = batch.ahead
    cdef Py_ssize_t size = 2 * sizeof(element), missed = 0, i, r
    cdef double* offsets = batch.offsets
    cdef char* source = batch.source
    cdef char* first
    for i in range(count):
        if fabs(offsets[i]) < INFINITY:
            first = source + <Py_ssize_t> offsets[i]
            prefetch(<void*> (<size_t> first + ahead))
            for r in range(2 * axes - 2):
                memcpy(pairs + 2 * (r * POINTS + i), first + (r >> 1) * plane + (r & 1) * row, size)
        else:
            outside[missed] = <int32_t> i
            missed += 1
            for r in range(2 * axes - 2):
                memset(pairs + 2 * (r * POINTS + i), 0, size)
    return missed


cdef Py_ssize_t copy_pairs(
    PointBatch* batch, element* pairs, Py_ssize_t count, int axes, int32_t* outside
) noexcept nogil:
    """Call `copy_pair_rows` with constant axes. It is not inlined, so that its loop keeps its registers."""
    if axes == 2:
        return copy_pair_rows(batch, pairs, count, 2, outside)
    return copy_pair_rows(batch, pairs, count, 3, outside)


cdef inline double in_plane(number* pair, double* down) noexcept nogil:
    """Interpolate between a point's copied pair and that of its next row. The weights start at `down`."""
    cdef double* across = down + 2 * POINTS
    return down[0] * between(pair, across) + down[POINTS] * between(pair + 2 * POINTS, across)


cdef void blend_planes(double* out, double* behind, double* weights, Py_ssize_t count) noexcept nogil:
    """Interpolate between each point's values in two planes, of which `out` holds the first."""
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = weights[i] * out[i] + weights[POINTS + i] * behind[i]


cdef inline Py_ssize_t by_pairs(PointBatch* batch, number* _, Py_ssize_t count, int axes) noexcept nogil:
    """Sum order 1 on packed rows: copy out the pairs of taps, after which the points lie side by side."""
    cdef Py_ssize_t missed, plane, i
    cdef double* weights = batch.weights
    cdef double* down = weights + (axes - 2) * 2 * POINTS
    cdef double* out = batch.out
    cdef double* sheet
    cdef double damping = batch.damping, corner, opposite
    cdef double behind[POINTS]
    cdef number pairs[4 * 2 * POINTS]
    cdef int32_t outside[POINTS]
    if sizeof(number) == 1:
        missed = copy_pairs(batch, <uint8_t*> &pairs[0], count, axes, &outside[0])
    elif sizeof(number) == 2:
        missed = copy_pairs(batch, <uint16_t*> &pairs[0], count, axes, &outside[0])
    elif sizeof(number) == 4:
        missed = copy_pairs(batch, <uint32_t*> &pairs[0], count, axes, &outside[0])
    else:
        missed = copy_pairs(batch, <uint64_t*> &pairs[0], count, axes, &outside[0])
    if axes == 2:
        for i in range(count):
            out[i] = in_plane(&pairs[2 * i], down + i)
    elif sizeof(number) == 8 or number is float:
        for i in range(count):
            out[i] = weights[i] * in_plane(&pairs[2 * i], down + i) + (
                weights[POINTS + i] * in_plane(&pairs[4 * POINTS + 2 * i], down + i)
            )
    else:  # a plane at a time, as the loops that widen integers are long and slow to compile
        for plane in range(axes - 1):
            sheet = &behind[0] if plane else out
            for i in range(count):
                sheet[i] = in_plane(&pairs[plane * 4 * POINTS + 2 * i], down + i)
        blend_planes(out, behind, weights, count)
    for i in range(count if damping != 0 else 0):
        corner, opposite = <double> pairs[2 * i], <double> pairs[(2 * axes - 3) * 2 * POINTS + 2 * i + 1]
        out[i] = snap(out[i], corner, damping, corner == opposite)
    return leave_out(batch, outside, missed, 1)


cdef inline Py_ssize_t with_axes(
    PointBatch* batch, number* source, Py_ssize_t count, int axes, int taps
) noexcept nogil:
    cdef Py_ssize_t channels = batch.channels
    if number is double:
        if axes > 1 and batch.strides[axes - 1] == channels * <Py_ssize_t> sizeof(number):
            if channels == 1 and taps >= 4:
                return by_columns(batch, count, axes, taps, 1)
            if channels == 3 and axes == taps == 2:
                return by_pixels(batch, count, 3)
            if channels == 4 and axes == taps == 2:
                return by_pixels(batch, count, 4)
            if channels > 1 and axes == 2:
                return by_columns(batch, count, axes, taps, channels)
    return one_by_one(batch, source, count, axes, taps)


cdef inline Py_ssize_t with_taps(
    PointBatch* batch, number* source, Py_ssize_t count, int axes, int taps
) noexcept nogil:
    if axes == 1:
        return with_axes(batch, source, count, 1, taps)
    if axes == 2:
        return with_axes(batch, source, count, 2, taps)
    return with_axes(batch, source, count, 3, taps)


cdef Py_ssize_t linear(PointBatch* batch, int axes, Py_ssize_t count, number* _) noexcept nogil:
    """Set out[i * channels + c] to the spline of order 1 at point i, and list the points left out."""
    if axes > 1 and batch.channels == 1 and batch.strides[axes - 1] == <Py_ssize_t> sizeof(number):
        return by_pairs(batch, <number*> NULL, count, axes)
    return with_taps(batch, <number*> batch.source, count, axes, 2)


cdef Py_ssize_t higher_order(PointBatch* batch, int axes, Py_ssize_t count, tap_count* _) noexcept nogil:
    """Do as `linear` does for orders 2 to 5, on float64 coefficients."""
    if sizeof(tap_count) > 2:
        return with_taps(batch, <double*> batch.source, count, axes, sizeof(tap_count))
    return 0


cdef void ramp(double start, double first, double slope, double* out, Py_ssize_t count) noexcept nogil:
    """Set out[x] to start + (first + x) * slope, unfused, for at most POINTS values."""
    cdef int32_t x
    for x in range(<int32_t> count):
        out[x] = start + (first + x) * slope


cdef MapKernels map_coordinates_table


cdef void register_points(Type kind, number* _) noexcept:
    map_coordinates_table.sample[<int> kind][1] = <SamplePoints> linear[number]


register_points(U8, <uint8_t*> NULL)
register_points(I8, <int8_t*> NULL)
register_points(U16, <uint16_t*> NULL)
register_points(I16, <int16_t*> NULL)
register_points(U32, <uint32_t*> NULL)
register_points(I32, <int32_t*> NULL)
register_points(U64, <uint64_t*> NULL)
register_points(I64, <int64_t*> NULL)
register_points(F32, <float*> NULL)
register_points(F64, <double*> NULL)
map_coordinates_table.sample[<int> F64][2] = <SamplePoints> higher_order[Three]
map_coordinates_table.sample[<int> F64][3] = <SamplePoints> higher_order[Four]
map_coordinates_table.sample[<int> F64][4] = <SamplePoints> higher_order[Five]
map_coordinates_table.sample[<int> F64][5] = <SamplePoints> higher_order[Six]
map_coordinates_table.sample_bytes = sample_bytes
map_coordinates_table.ramp = ramp
