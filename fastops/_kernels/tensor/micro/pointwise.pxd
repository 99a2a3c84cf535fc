from fastops._kernels.core.micro.convert cimport TYPES, Convert


cdef enum:
    # An operand with a step of 0 is this many bytes, which the kernels use again and again: a scalar's
    # repeated value, or a temporary of a chain. It is a chain's largest block: 16 of the widest vectors.
    REPEATED_BYTES = 1024
    NO_OPERAND = -1

# What becomes of the running value v, given the link's operand w. Between 0.0 and -0.0, the extremes choose
# as the CPU does, like NumPy's `maximum`; the bounds leave v, like its `clip`.
cdef enum LinkCode:
    V_PLUS_W, V_TIMES_W, V_MINUS_W, V_SQUARED, W_MINUS_V, V_OVER_W, W_OVER_V, ROOT_OF_V
    MAX_OF_V_W, MAX_OF_W_V, MIN_OF_V_W, MIN_OF_W_V, AT_LEAST_W, AT_MOST_W

cdef struct Link:  # v is first loaded from `source` and then stored to `target`, unless they are NO_OPERAND
    int code, source, operand, target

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
