"""The borders that need pixels copied: those at the ends of rows, and those of an array that wraps around."""

from libc.string cimport memcpy

from fastops._kernels.core.borders cimport CONSTANT, MIRROR, NEAREST, WRAP, Mode, border_index
from fastops._kernels.core.context cimport bit_length
from fastops._kernels.fusion.stage cimport AXES, NO_BORDER, Borders, Operand, Operation, Progress, Worker
from fastops._kernels.tensor.dispatch cimport tensor_kernels
from fastops._kernels.tensor.micro.pointwise cimport CopyRow


cdef inline void pad_end(
    char* edge, Py_ssize_t outward, Py_ssize_t count, Py_ssize_t length, Mode mode, const char* constant,
    size_t size,
) noexcept nogil:
    """Fill `count` elements beyond the one at `edge`, going by `outward` bytes. The row has `length`."""
    cdef Py_ssize_t inward = 0 if mode == NEAREST else -outward, k
    cdef const char* source = edge + (inward if mode == MIRROR else 0)
    if mode == CONSTANT:
        source, inward = constant, 0
    elif count >= length:
        for k in range(1, count + 1):
            memcpy(edge + k * outward, edge - border_index(-k, length, mode) * outward, size)
        return
    for k in range(count):
        memcpy(edge + (k + 1) * outward, source + k * inward, size)


cdef inline void pad_rows(
    Worker* worker, const Operation* operation, const Progress* progress, Py_ssize_t size
) noexcept nogil:
    """Do pad_slices' work for elements of a constant size."""
    cdef int ndim = worker.plan.ndim, x = ndim - 1
    cdef const Operand* value = worker.plan.operands + operation.first_operand
    cdef Py_ssize_t first = operation.borders.first[x] - worker.origin[x], halo = operation.borders.halo[x]
    cdef Py_ssize_t length = operation.borders.end[x] - operation.borders.first[x], z
    cdef Py_ssize_t before = min(halo, first - operation.region.low[x])
    cdef Py_ssize_t after = min(halo, worker.extent[x] + operation.region.high[x] - first - length)
    cdef Mode mode = <Mode> operation.borders.modes[x]
    cdef Py_ssize_t at[<int> AXES]
    cdef char* base
    cdef char* row
    if before <= 0 and after <= 0:
        return
    first_row(progress, at, ndim)
    at[x] = first
    for z in range(max(at[0], progress.wanted[0]), min(at[0] + operation.period, progress.stop[0])):
        base = worker.bases[operation.first_operand] + slice_offset(value, z)
        while True:
            row = base + row_offset(value, at, ndim)
            pad_end(row, -size, before, length, mode, operation.constant, size)
            pad_end(row + (length - 1) * size, size, after, length, mode, operation.constant, size)
            if not next_row(progress, at, ndim):
                break


cdef void pad_slices(Worker* worker, const Operation* operation, const Progress* progress) noexcept nogil:
    """Give the rows that were just made their borders, where they reach an end of the array."""
    cdef Py_ssize_t size = worker.steps[operation.first_operand]
    if size == 8:
        pad_rows(worker, operation, progress, 8)
    elif size == 4:
        pad_rows(worker, operation, progress, 4)
    else:
        pad_rows(worker, operation, progress, size)


cdef inline Py_ssize_t wrapped(Worker* worker, const Borders* borders, int axis, Py_ssize_t i) noexcept nogil:
    """Return the coordinate within the axis's period that stands for `i`."""
    cdef Py_ssize_t first = borders.first[axis] - worker.origin[axis]
    if borders.modes[axis] == NO_BORDER:
        return i
    return first + border_index(i - first, borders.end[axis] - borders.first[axis], WRAP)


cdef void wrap_slice(Worker* worker, const Operation* operation, const Progress* progress) noexcept nogil:
    """Load the next slice of an array that repeats along some axes, in runs that end where its rows do."""
    cdef int ndim = worker.plan.ndim, x = ndim - 1, axis
    cdef const Borders* borders = &operation.borders
    cdef Py_ssize_t* steps = worker.steps + operation.first_operand
    cdef CopyRow copy = tensor_kernels(worker.context).pointwise.copy[bit_length(steps[1]) - 1]
    cdef Py_ssize_t at[<int> AXES]
    cdef Py_ssize_t inside[<int> AXES]
    cdef Py_ssize_t count
    cdef char* rows[2]
    first_row(progress, at, ndim)
    while True:
        at[x] = progress.start[x]
        while at[x] < progress.stop[x]:
            for axis in range(ndim):
                inside[axis] = wrapped(worker, borders, axis, at[axis])
            count = progress.stop[x] - at[x]
            if borders.modes[x] != NO_BORDER:
                count = min(count, borders.end[x] - worker.origin[x] - inside[x])
            rows[0], rows[1] = address(worker, operation, 0, inside), address(worker, operation, 1, at)
            copy(rows, steps, count)
            at[x] += count
        if not next_row(progress, at, ndim):
            return
