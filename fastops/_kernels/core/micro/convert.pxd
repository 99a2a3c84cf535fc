cdef enum:
    BLOCK = 4  # output rows that the row pipeline asks a kernel for at once

cdef enum Type:
    U8, I8, U16, I16, U32, I32, U64, I64, F32, F64, TYPES

# How a kernel stores its float64 sums. SciPy keeps what lies between two passes in the output array, so for
# a float32 output every pass rounds. Kernels of float32 arithmetic ignore this.
cdef enum Store:
    UNROUNDED
    ROUNDED  # to float32, but kept as float64 for the next pass
    NARROWED  # into a row of float32

cdef enum Combination:
    ADD  # a + b
    HYPOT  # sqrt(a * a + b * b)

ctypedef void (*Convert)(void* source, void* out, Py_ssize_t count) noexcept nogil
ctypedef void (*Combine)(void* a, void* b, void* out, Py_ssize_t count, Combination how) noexcept nogil
ctypedef void (*Split)(void* source, void** planes, Py_ssize_t channels, Py_ssize_t count) noexcept nogil

# The second index is the arithmetic: 0 for float32, 1 for float64.
cdef struct ConvertKernels:
    Convert load[<int> TYPES][2]
    Convert truncate[<int> TYPES][2]
    Convert round[<int> TYPES][2]  # U8 and U16 round and saturate; the others are as in `truncate`
    Combine combine[<int> TYPES]
    Split split[<int> TYPES]  # U8, U16, F32 and F64


cdef inline Py_ssize_t size_of(Type kind) noexcept nogil:
    return 4 if kind == F32 else 8 if kind == F64 else 1 << (<int> kind >> 1)
