"""Arithmetic and comparison of two rows, in loops that the compiler vectorizes, and the square root."""

from cython cimport floating
from libc.stdint cimport uint8_t

from fastops._kernels.simd.twin cimport square_root, twin_load, twin_store
from fastops._kernels.tensor.micro.elementwise cimport (
    ADD, DIVIDE, EQUAL, MULTIPLY, NOT_EQUAL, SUBTRACT, BinaryKernel, BinaryOperator, ElementwiseKernels,
)
from fastops._kernels.tensor.micro.math cimport UnaryRow


cdef inline void combine_piece(
    BinaryOperator how, floating* a, bint a_moves, floating* b, bint b_moves, void* out, Py_ssize_t count
) noexcept nogil:
    """Combine `count` elements. An operand that does not move is a scalar."""
    cdef floating left = a[0], right = b[0]
    cdef Py_ssize_t x
    for x in range(count):
        left, right = a[x] if a_moves else left, b[x] if b_moves else right
        if how == ADD:
            (<floating*> out)[x] = left + right
        elif how == SUBTRACT:
            (<floating*> out)[x] = left - right
        elif how == MULTIPLY:
            (<floating*> out)[x] = left * right
        elif how == DIVIDE:
            (<floating*> out)[x] = left / right
        elif how == EQUAL:
            (<uint8_t*> out)[x] = left == right
        else:
            (<uint8_t*> out)[x] = left != right


cdef inline void combine_row(
    BinaryOperator how, floating* a, bint a_moves, floating* b, bint b_moves, void* out, Py_ssize_t count
) noexcept nogil:
    """Combine a row. A first piece brings the stores, or a comparison's loads, to a cache line's start."""
    cdef Py_ssize_t size = 1 if how == EQUAL or how == NOT_EQUAL else sizeof(floating), head = 0
    if count > 256:
        head = -(<size_t> a if size == 1 else <size_t> out) % 64 // sizeof(floating)
        combine_piece(how, a, a_moves, b, b_moves, out, head)
    combine_piece(
        how, a + head * a_moves, a_moves, b + head * b_moves, b_moves, <char*> out + head * size, count - head
    )


cdef inline void combine_by_steps(
    BinaryOperator how, floating* a, Py_ssize_t a_step, floating* b, Py_ssize_t b_step, void* out,
    Py_ssize_t count,
) noexcept nogil:
    if a_step == 0:
        combine_row(how, a, False, b, True, out, count)
    elif b_step == 0:
        combine_row(how, a, True, b, False, out, count)
    else:
        combine_row(how, a, True, b, True, out, count)


cdef void combine(
    BinaryOperator how, floating* a, Py_ssize_t a_step, floating* b, Py_ssize_t b_step, void* out,
    Py_ssize_t count,
) noexcept nogil:
    """Combine two rows by any operator but POWER, for any count from 1. `out` may be `a` or `b`."""
    if how == ADD:
        combine_by_steps(ADD, a, a_step, b, b_step, out, count)
    elif how == SUBTRACT:
        combine_by_steps(SUBTRACT, a, a_step, b, b_step, out, count)
    elif how == MULTIPLY:
        combine_by_steps(MULTIPLY, a, a_step, b, b_step, out, count)
    elif how == DIVIDE:
        combine_by_steps(DIVIDE, a, a_step, b, b_step, out, count)
    elif how == EQUAL:
        combine_by_steps(EQUAL, a, a_step, b, b_step, out, count)
    else:
        combine_by_steps(NOT_EQUAL, a, a_step, b, b_step, out, count)


cdef void square_root_row(floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x < count:
        x += twin_store(out + x, square_root(twin_load(source + x, count - x)), count - x)


cdef ElementwiseKernels elementwise_table
elementwise_table.sqrt[0] = <UnaryRow> square_root_row[float]
elementwise_table.sqrt[1] = <UnaryRow> square_root_row[double]
elementwise_table.combine[0] = <BinaryKernel> combine[float]
elementwise_table.combine[1] = <BinaryKernel> combine[double]
