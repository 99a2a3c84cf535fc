"""B-splines of one to three axes at scattered points, away from the borders."""

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from fastops._kernels.micro.convert cimport F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Type
from fastops._kernels.micro.numbers cimport number
from fastops._kernels.micro.orders cimport Five, Four, Six, Three, window


cdef inline double at_point(
    number* first, Py_ssize_t plane, Py_ssize_t row, Py_ssize_t step, double* weights, int axes, int taps
) noexcept nogil:
    """Sums down the columns first, so that the taps of a row can share a vector."""
    cdef double columns[6]
    cdef double sheet[6]
    cdef double* across = weights + (axes - 1) * taps * POINTS
    cdef double weight, total
    cdef int z, y, x
    for z in range(taps if axes > 2 else 1):
        for y in range(taps if axes > 1 else 1):
            weight = across[(y - taps) * POINTS] if axes > 1 else 1
            for x in range(taps):
                total = weight * <double> (<number*> (<char*> first + z * plane + y * row + x * step))[0]
                sheet[x] = sheet[x] + total if y else total
        weight = weights[z * POINTS] if axes > 2 else 1
        for x in range(taps):
            columns[x] = columns[x] + weight * sheet[x] if z else weight * sheet[x]
    total = across[0] * columns[0]
    for x in range(1, taps):
        total += across[x * POINTS] * columns[x]
    return total


cdef inline Py_ssize_t at_points(
    Batch* batch, number* source, Py_ssize_t count, Py_ssize_t step, Py_ssize_t channels, int axes, int taps
) noexcept nogil:
    cdef Py_ssize_t plane = batch.strides[0], row = batch.strides[max(axes - 2, 0)], missed = 0, i, c
    cdef double* offsets = batch.offsets
    cdef double* weights = batch.weights
    cdef double* out = batch.out
    cdef number* first
    for i in range(count):
        if offsets[i] != offsets[i]:
            batch.left_out[missed] = <int32_t> i
            missed += 1
            continue
        first = <number*> (<char*> source + <Py_ssize_t> offsets[i])
        for c in range(channels):
            out[i * channels + c] = at_point(first + c, plane, row, step, weights + i, axes, taps)
    return missed


cdef inline Py_ssize_t with_axes(
    Batch* batch, number* source, Py_ssize_t count, int axes, int taps
) noexcept nogil:
    cdef Py_ssize_t step = batch.strides[axes - 1]
    if axes > 1 and batch.channels == 1 and step == sizeof(number):
        return at_points(batch, source, count, sizeof(number), 1, axes, taps)
    return at_points(batch, source, count, step, batch.channels, axes, taps)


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


cdef PointKernels table


cdef void register(Type kind, number* _) noexcept:
    table.sample[<int> kind][1] = <Sample> linear[number]


register(U8, <uint8_t*> NULL)
register(I8, <int8_t*> NULL)
register(U16, <uint16_t*> NULL)
register(I16, <int16_t*> NULL)
register(U32, <uint32_t*> NULL)
register(I32, <int32_t*> NULL)
register(U64, <uint64_t*> NULL)
register(I64, <int64_t*> NULL)
register(F32, <float*> NULL)
register(F64, <double*> NULL)
table.sample[<int> F64][2] = <Sample> curved[Three]
table.sample[<int> F64][3] = <Sample> curved[Four]
table.sample[<int> F64][4] = <Sample> curved[Five]
table.sample[<int> F64][5] = <Sample> curved[Six]
table.ramp = ramp
KERNELS = PyCapsule_New(&table, "points", NULL)
