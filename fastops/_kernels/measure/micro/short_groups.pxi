"""Measures and rescales a few rows by columns, in float64 and in plain loops that the compiler vectorizes."""

from libc.math cimport fabs, sqrt
from libc.stdint cimport uint16_t, uint8_t

from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8
from fastops._kernels.measure.micro.short_groups cimport SHORT_COLUMNS, RescaleColumns, ShortGroupKernels

ctypedef fused member:
    uint8_t
    uint16_t
    float
    double

cdef struct ColumnScales:  # a value becomes (value * unit - origin - offset) * scale, or / scale + bias
    double unit[SHORT_COLUMNS]
    double origin[SHORT_COLUMNS]
    double offset[SHORT_COLUMNS]
    double scale[SHORT_COLUMNS]


cdef inline double tamed(member* row, ColumnScales* by, Py_ssize_t x) noexcept nogil:
    return row[x] * by.unit[x] if member is double else row[x]


cdef inline void store_rescaled(member* _, void* out, Py_ssize_t at, double value) noexcept nogil:
    if member is double:
        (<double*> out)[at] = value
    else:
        (<float*> out)[at] = <float> value


cdef inline void choose_units(
    double* source, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t count, double* unit
) noexcept nogil:
    """Find for each column a power of two that keeps the squares of its differences in range."""
    cdef double huge = 2.0 ** 300, tiny = 2.0 ** -300, shrunk = 2.0 ** -600, grown = 2.0 ** 700
    cdef Py_ssize_t y, x
    for x in range(count):
        unit[x] = 0
    for y in range(rows):
        for x in range(count):
            unit[x] = max(unit[x], fabs(source[y * stride + x]))
    for x in range(count):
        unit[x] = shrunk if unit[x] > huge else grown if unit[x] < tiny else 1


cdef inline void columns_to_range(
    member* source, void* out, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t count, ColumnScales* by
) noexcept nogil:
    """Take each column to the range from 0 to 1, which a division meets exactly."""
    cdef Py_ssize_t y, x
    cdef double value
    for x in range(count):
        by.scale[x] = by.origin[x]
    for y in range(1, rows):
        for x in range(count):
            value = tamed(source + y * stride, by, x)
            by.origin[x] = value if (value < by.origin[x]) | (value != value) else by.origin[x]
            by.scale[x] = value if value > by.scale[x] else by.scale[x]
    for x in range(count):
        value = by.scale[x] - by.origin[x]
        by.offset[x], by.scale[x] = 0.5 if value == 0 else 0.0, 1.0 if value == 0 else value
    for y in range(rows):
        for x in range(count):
            value = (tamed(source + y * stride, by, x) - by.origin[x]) / by.scale[x] + by.offset[x]
            store_rescaled(source, out, y * stride + x, value)


cdef inline void columns_to_unit_variance(
    member* source, void* out, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t count, ColumnScales* by
) noexcept nogil:
    """Standardize each column by two passes over the differences from its first value."""
    cdef double share = 1.0 / rows, value
    cdef Py_ssize_t y, x
    for x in range(count):
        by.offset[x] = by.scale[x] = 0
    for y in range(1, rows):
        for x in range(count):
            by.offset[x] += tamed(source + y * stride, by, x) - by.origin[x]
    for x in range(count):
        by.offset[x] /= rows
    for y in range(rows):
        for x in range(count):
            value = tamed(source + y * stride, by, x) - by.origin[x] - by.offset[x]
            by.scale[x] += value * value
    for x in range(count):  # the differences in a constant column are 0, whatever their scale
        by.scale[x] = 1 / sqrt(by.scale[x] * share + (1.0 if by.scale[x] == 0 else 0.0))
    for y in range(rows):
        for x in range(count):
            value = (tamed(source + y * stride, by, x) - by.origin[x] - by.offset[x]) * by.scale[x]
            store_rescaled(source, out, y * stride + x, value)


cdef void rescale_columns(
    member* source, void* out, Py_ssize_t rows, Py_ssize_t stride, Py_ssize_t count, bint to_range
) noexcept nogil:
    """Serve as `RescaleColumns`. A constant column gives 0.5 with `to_range`, and otherwise 0."""
    cdef ColumnScales by
    cdef Py_ssize_t x
    if member is double:
        choose_units(source, rows, stride, count, by.unit)
    for x in range(count):
        by.origin[x] = tamed(source, &by, x)
    if to_range:
        columns_to_range(source, out, rows, stride, count, &by)
    else:
        columns_to_unit_variance(source, out, rows, stride, count, &by)


cdef ShortGroupKernels short_groups_table
short_groups_table.rescale[<int> U8] = <RescaleColumns> rescale_columns[uint8_t]
short_groups_table.rescale[<int> U16] = <RescaleColumns> rescale_columns[uint16_t]
short_groups_table.rescale[<int> F32] = <RescaleColumns> rescale_columns[float]
short_groups_table.rescale[<int> F64] = <RescaleColumns> rescale_columns[double]
