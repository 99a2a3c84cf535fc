# The elementary functions of rows, each within 2 ulp of the true value and with the special values of C99.
#
# A row has any count from 0, and nothing past it is read or written. `out` is an input or overlaps none. No
# result depends on its place in the row or on its neighbours.

cdef enum UnaryFunction:  # Python reads the values by name, from UNARY_MATH in tensor/math.pxi
    EXP, LOG, CBRT, SIN, COS, TAN, ARCSIN, ARCCOS, ARCTAN, TANH, ERF, UNARY_FUNCTIONS

cdef enum BinaryFunction:  # and these from BINARY_MATH
    POW, HYPOT, ARCTAN2, BINARY_FUNCTIONS

ctypedef void (*UnaryRow)(const void* source, void* out, Py_ssize_t count) noexcept nogil
# The steps are in elements: 1, or 0 for a scalar.
ctypedef void (*BinaryRow)(
    const void* a, Py_ssize_t a_step, const void* b, Py_ssize_t b_step, void* out, Py_ssize_t count
) noexcept nogil

cdef struct MathKernels:
    UnaryRow unary[<int> UNARY_FUNCTIONS][2]  # float32, float64
    BinaryRow binary[<int> BINARY_FUNCTIONS][2]
