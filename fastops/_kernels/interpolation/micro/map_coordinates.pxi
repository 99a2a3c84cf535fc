"""B-splines of one to three axes at scattered points, away from the borders."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.micro.convert cimport F32, F64, I16, I32, I64, I8, U16, U32, U64, U8, Type
from fastops._kernels.core.micro.dtypes cimport number
from fastops._kernels.interpolation.micro.bspline_orders cimport Five, Four, Six, Three, window
from fastops._kernels.interpolation.micro.map_coordinates cimport POINTS, Batch, PointKernels, Sample
from fastops._kernels.simd.gather cimport Quad
from fastops._kernels.simd.plateaus cimport snap
from fastops._kernels.simd.prefetch cimport prefetch


cdef Py_ssize_t leave_out(
    Batch* batch, int32_t* outside, Py_ssize_t count, Py_ssize_t channels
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


cdef void snap_points(Batch* batch, number* source, Py_ssize_t count, int axes, int taps) noexcept nogil:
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
    Batch* batch, number* source, Py_ssize_t count, int axes, int taps
) noexcept nogil:
    """For any strides and channels."""
    cdef Py_ssize_t plane = batch.strides[0], row = batch.strides[max(axes - 2, 0)]
    cdef Py_ssize_t step = batch.strides[axes - 1], channels = batch.channels, missed = 0, i, c
    cdef int32_t outside[POINTS]
    cdef number* first
    for i in range(count):
        if fabs(batch.offsets[i]) < INFINITY:
            first = <number*> (<char*> source + <Py_ssize_t> batch.offsets[i])
            for c in range(channels):
                batch.out[i * channels + c] = sum_point(
                    first + c, plane, row, step, batch.weights + i, axes, taps
                )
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
    Batch* batch, Py_ssize_t count, int axes, int taps, Py_ssize_t channels
) noexcept nogil:
    """For packed rows of float64, of which a point has at least four: its columns first, and then across."""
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


cdef inline double between(number* pair, double* weights) noexcept nogil:
    return weights[0] * <double> pair[0] + weights[POINTS] * <double> pair[1]


cdef inline Py_ssize_t by_pairs(Batch* batch, number* source, Py_ssize_t count, int axes) noexcept nogil:
    """Order 1 on packed rows: the pairs of taps are copied out, and then the points are side by side."""
    cdef Py_ssize_t plane = batch.strides[0], row = batch.strides[axes - 2], ahead = batch.ahead
    cdef Py_ssize_t missed = 0, i, r
    cdef double* offsets = batch.offsets
    cdef double* weights = batch.weights
    cdef double* down = weights + (axes - 2) * 2 * POINTS
    cdef double* across = down + 2 * POINTS
    cdef double* out = batch.out
    cdef double damping = batch.damping, corner, opposite
    cdef double sheets[2]
    cdef number pairs[4][2 * POINTS]
    cdef int32_t outside[POINTS]
    cdef char* first
    for i in range(count):
        if fabs(offsets[i]) < INFINITY:
            first = <char*> source + <Py_ssize_t> offsets[i]
            prefetch(<void*> (<size_t> first + ahead))
            for r in range(2 * axes - 2):
                memcpy(&pairs[r][2 * i], first + (r >> 1) * plane + (r & 1) * row, 2 * sizeof(number))
        else:
            outside[missed] = <int32_t> i
            missed += 1
            for r in range(2 * axes - 2):
                memset(&pairs[r][2 * i], 0, 2 * sizeof(number))
    for i in range(count):
        for r in range(axes - 1):
            sheets[r] = down[i] * between(&pairs[2 * r][2 * i], across + i)
            sheets[r] += down[POINTS + i] * between(&pairs[2 * r + 1][2 * i], across + i)
        out[i] = sheets[0] if axes == 2 else weights[i] * sheets[0] + weights[POINTS + i] * sheets[1]
    for i in range(count if damping != 0 else 0):
        corner, opposite = <double> pairs[0][2 * i], <double> pairs[2 * axes - 3][2 * i + 1]
        out[i] = snap(out[i], corner, damping, corner == opposite)
    return leave_out(batch, outside, missed, 1)


cdef inline Py_ssize_t with_axes(
    Batch* batch, number* source, Py_ssize_t count, int axes, int taps
) noexcept nogil:
    cdef Py_ssize_t channels = batch.channels
    if axes > 1 and batch.strides[axes - 1] == channels * <Py_ssize_t> sizeof(number):
        if channels == 1 and taps == 2:
            return by_pairs(batch, source, count, axes)
        if number is double:
            if channels == 1 and taps >= 4:
                return by_columns(batch, count, axes, taps, 1)
            if channels > 1 and axes == 2:
                return by_columns(batch, count, axes, taps, channels)
    return one_by_one(batch, source, count, axes, taps)


cdef inline Py_ssize_t with_taps(
    Batch* batch, number* source, Py_ssize_t count, int axes, int taps
) noexcept nogil:
    if axes == 1:
        return with_axes(batch, source, count, 1, taps)
    if axes == 2:
        return with_axes(batch, source, count, 2, taps)
    return with_axes(batch, source, count, 3, taps)


cdef Py_ssize_t linear(Batch* batch, int axes, Py_ssize_t count, number* _) noexcept nogil:
    """out[i * channels + c] is the spline at point i. Lists the points that are left out."""
    return with_taps(batch, <number*> batch.source, count, axes, 2)


cdef Py_ssize_t curved(Batch* batch, int axes, Py_ssize_t count, window* _) noexcept nogil:
    """As `linear`, for float64 coefficients."""
    if sizeof(window) > 2:
        return with_taps(batch, <double*> batch.source, count, axes, sizeof(window))
    return 0


cdef void ramp(double start, double first, double slope, double* out, Py_ssize_t count) noexcept nogil:
    """out[x] = start + (first + x) * slope, unfused, for at most POINTS values."""
    cdef int32_t x
    for x in range(<int32_t> count):
        out[x] = start + (first + x) * slope


cdef PointKernels map_coordinates_table


cdef void register_points(Type kind, number* _) noexcept:
    map_coordinates_table.sample[<int> kind][1] = <Sample> linear[number]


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
map_coordinates_table.sample[<int> F64][2] = <Sample> curved[Three]
map_coordinates_table.sample[<int> F64][3] = <Sample> curved[Four]
map_coordinates_table.sample[<int> F64][4] = <Sample> curved[Five]
map_coordinates_table.sample[<int> F64][5] = <Sample> curved[Six]
map_coordinates_table.ramp = ramp
