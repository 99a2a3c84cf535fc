from fastops._kernels.core.micro.convert cimport TYPES, Convert


cdef enum:
    # An operand with a step of 0 is this many bytes, which the kernels use again and again: a scalar's
    # repeated value, or a temporary of a chain. It is eight of the widest vectors.
    REPEATED_BYTES = 512

cdef enum LinkCode:  # what becomes of the running value v, given the link's operand w
    V_IS_W, W_IS_V, V_PLUS_W, V_MINUS_W, W_MINUS_V, V_TIMES_W, V_OVER_W, W_OVER_V, V_SQUARED, ROOT_OF_V

cdef struct Link:
    int code, operand

# `rows` and `steps` are by operand. A step is in bytes: the size of an element, or 0.
ctypedef void (*Chain)(
    const Link* links, Py_ssize_t length, char** rows, const Py_ssize_t* steps, Py_ssize_t count
) noexcept nogil
ctypedef void (*Choose)(char** rows, const Py_ssize_t* steps, Py_ssize_t count) noexcept nogil
ctypedef void (*CopyRow)(char** rows, const Py_ssize_t* steps, Py_ssize_t count) noexcept nogil

# An index of 2 is 0 for float32 and 1 for float64. One of 4 is the logarithm of an element's bytes.
cdef struct PointwiseKernels:
    Chain chain[2]
    Choose choose[4]
    CopyRow copy[4]
    Convert resize[<int> TYPES][4]  # from the integer types only
    Convert spread_nan[2]
