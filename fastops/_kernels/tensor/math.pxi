"""The elementary functions of arrays, as operations for `elementwise.pxi` to run.

Rows with gaps are copied through scratch memory, so that a result does not depend on the strides.
"""

cimport numpy as cnp
from libc.string cimport memcpy, memset
from numpy cimport npy_intp

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport open_context
from fastops._kernels.tensor.dispatch cimport tensor_kernels
from fastops._kernels.tensor.elementwise cimport Operation
from fastops._kernels.tensor.micro.math cimport (
    ARCCOS, ARCSIN, ARCTAN, ARCTAN2, CBRT, COS, ERF, EXP, HYPOT, LOG, POW, SIN, TAN, TANH, BinaryFunction,
    BinaryRow, UnaryFunction, UnaryRow,
)

import numpy as np

# By the names of NumPy's functions.
UNARY_MATH = {
    "exp": EXP, "log": LOG, "cbrt": CBRT, "sin": SIN, "cos": COS, "tan": TAN, "arcsin": ARCSIN,
    "arccos": ARCCOS, "arctan": ARCTAN, "tanh": TANH, "erf": ERF,
}
BINARY_MATH = {"power": POW, "hypot": HYPOT, "arctan2": ARCTAN2}

cdef double MATH_NS_PER_BYTE = 0.2  # on AVX2, from 0.1 for exp to 0.5 for a power
cdef tuple IGNORED_OPERAND = (np.zeros((), np.float32), np.zeros((), np.float64))

cdef enum:
    SCRATCH_ELEMENTS = 256  # for each operand: 6 KB of the stack in all


cdef inline void copy_elements(
    char* source, npy_intp source_step, char* target, npy_intp target_step, npy_intp count, npy_intp size
) noexcept nogil:
    cdef npy_intp i
    for i in range(count):
        if size == 4:  # a constant size makes the copy one instruction
            memcpy(target + i * target_step, source + i * source_step, 4)
        else:
            memcpy(target + i * target_step, source + i * source_step, 8)


cdef void math_row(Operation* operation, char** data, npy_intp count, npy_intp* steps) noexcept nogil:
    """Write one row of a unary or binary function. `data` and `steps` are those of a, b and out."""
    cdef double scratch[3][<int> SCRATCH_ELEMENTS]
    cdef char* rows[3]
    cdef npy_intp size = operation.size, done = 0, length
    cdef bint unary = operation.unary != NULL
    cdef bint[3] gaps = [
        steps[0] != size and (unary or steps[0] != 0),
        steps[1] != size and not (unary or steps[1] == 0),
        steps[2] != size,
    ]
    cdef int i
    while done < count:
        length = min(count - done, <int> SCRATCH_ELEMENTS) if gaps[0] or gaps[1] or gaps[2] else count
        for i in range(3):
            rows[i] = <char*> scratch[i] if gaps[i] else data[i] + done * steps[i]
            if gaps[i] and i < 2:
                copy_elements(data[i] + done * steps[i], steps[i], rows[i], size, length, size)
        if unary:
            operation.unary(rows[0], rows[2], length)
        else:
            operation.binary(rows[0], steps[0] != 0, rows[1], steps[1] != 0, rows[2], length)
        if gaps[2]:
            copy_elements(rows[2], size, data[2] + done * steps[2], steps[2], length, size)
        done += length


cdef Operation math_operation(UnaryRow unary, BinaryRow binary, npy_intp size) noexcept nogil:
    """Return the operation of the row function that is not NULL, on elements of `size` bytes."""
    cdef Operation operation
    memset(&operation, 0, sizeof(operation))
    operation.unary, operation.binary, operation.size, operation.out_size = unary, binary, size, size
    operation.nanoseconds = MATH_NS_PER_BYTE * size
    return operation


cdef cnp.ndarray run_unary(Context* context, UnaryRow* rows, cnp.ndarray x, cnp.dtype kind, cnp.ndarray out):
    """Return the result of rows[0] in float32, or of rows[1] in float64."""
    cdef int wide = kind.itemsize == 8
    cdef Operation operation = math_operation(rows[wide], NULL, kind.itemsize)
    return run_on_arrays(context, operation, x, IGNORED_OPERAND[wide], kind, out)


def apply_unary(UnaryFunction function, cnp.ndarray x not None, cnp.dtype kind not None, cnp.ndarray out):
    """Return `function`, a value of UNARY_MATH, of `x`. `run_on_arrays` explains the other arguments."""
    cdef Context context
    open_context(&context)
    return run_unary(&context, tensor_kernels(&context).math.unary[<int> function], x, kind, out)


def apply_sqrt(cnp.ndarray x not None, cnp.dtype kind not None, cnp.ndarray out):
    """Return the square root of `x`."""
    cdef Context context
    open_context(&context)
    return run_unary(&context, tensor_kernels(&context).elementwise.sqrt, x, kind, out)


def apply_binary(
    BinaryFunction function, cnp.ndarray a not None, cnp.ndarray b not None, cnp.dtype kind not None,
    cnp.ndarray out,
):
    """Return `function`, a value of BINARY_MATH, of `a` and `b`."""
    cdef Context context
    open_context(&context)
    cdef BinaryRow row = tensor_kernels(&context).math.binary[<int> function][<int> (kind.itemsize == 8)]
    return run_on_arrays(&context, math_operation(NULL, row, kind.itemsize), a, b, kind, out)
