cdef enum Operator:  # in the order of fastops.elementwise
    ADD, SUBTRACT, MULTIPLY, DIVIDE, EQUAL, NOT_EQUAL, POWER

# Of the two steps, in elements, one is 1 and the other is 1 or 0.
ctypedef void (*Combine)(
    Operator how, void* a, Py_ssize_t a_step, void* b, Py_ssize_t b_step, void* out, Py_ssize_t count
) noexcept nogil

cdef struct ArithmeticKernels:
    Combine combine[2]  # float32, float64
