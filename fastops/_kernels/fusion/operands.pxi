"""Addresses of a value's rows, and the walk over the rows of a slice."""

from fastops._kernels.fusion.stage cimport Operand, Operation, Progress, Worker


cdef inline Py_ssize_t slice_offset(const Operand* operand, Py_ssize_t z) noexcept nogil:
    """Return the bytes from the operand's base to slice `z`."""
    if operand.ring > 1:
        return <Py_ssize_t> (<size_t> (z + operand.phase) % <size_t> operand.ring) * operand.strides[0]
    return 0 if operand.ring else z * operand.strides[0]


cdef inline Py_ssize_t row_offset(const Operand* operand, const Py_ssize_t* at, int ndim) noexcept nogil:
    """Return the bytes from a slice's element 0 to the one at `at`."""
    cdef Py_ssize_t offset = 0
    cdef int axis
    for axis in range(1, ndim):
        offset += at[axis] * operand.strides[axis]
    return offset


cdef inline char* address(
    Worker* worker, const Operation* operation, Py_ssize_t number, const Py_ssize_t* at
) noexcept nogil:
    """Return where an operation's operand has its element at `at`."""
    cdef const Operand* operand = worker.plan.operands + operation.first_operand + number
    cdef Py_ssize_t offset = slice_offset(operand, at[0]) + row_offset(operand, at, worker.plan.ndim)
    return worker.bases[operation.first_operand + number] + offset


cdef inline void first_row(const Progress* progress, Py_ssize_t* at, int ndim) noexcept nogil:
    """Set `at` to the start of the operation's next slice."""
    cdef int axis
    at[0] = progress.next
    for axis in range(1, ndim):
        at[axis] = progress.start[axis]


cdef inline bint next_row(
    const Progress* progress, Py_ssize_t* at, int ndim, int long_axis=-1, Py_ssize_t long_step=1
) noexcept nogil:
    """Move `at` to the slice's next row, by `long_step` along `long_axis`. Return False after the last."""
    cdef int axis
    for axis in range(ndim - 2, 0, -1):
        at[axis] += long_step if axis == long_axis else 1
        if at[axis] < progress.stop[axis]:
            return True
        at[axis] = progress.start[axis]
    return False
