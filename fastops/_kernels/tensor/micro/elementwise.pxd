from fastops._kernels.tensor.micro.math cimport UnaryRow


cdef enum BinaryOperator:  # Python reads the values by name, from OPERATORS in tensor/elementwise.pxi
    ADD, SUBTRACT, MULTIPLY, DIVIDE, EQUAL, NOT_EQUAL, POWER, BINARY_OPERATORS

# Of the two steps, in elements, one is 1 and the other is 1 or 0.
ctypedef void (*BinaryKernel)(
    BinaryOperator how, void* a, Py_ssize_t a_step, void* b, Py_ssize_t b_step, void* out, Py_ssize_t count
) noexcept nogil

cdef struct ElementwiseKernels:
    BinaryKernel combine[2]  # float32, float64
    UnaryRow sqrt[2]
