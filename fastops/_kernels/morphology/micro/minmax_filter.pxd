from fastops._kernels.core.micro.convert cimport TYPES
from fastops._kernels.simd.prefetch cimport Ahead


cdef struct Operands:
    void** rows
    Py_ssize_t count
    void* heights  # one for each row, to be added to it; or NULL
    bint largest

# Both need a count of at least one vector, and give NaN where an operand is NaN.
ctypedef void (*Across)(Operands* operands, void* out, Py_ssize_t count, Ahead ahead) noexcept nogil
ctypedef void (*Down)(Operands* operands, void** out, Py_ssize_t count) noexcept nogil

cdef struct MinMaxKernels:
    Across across[<int> TYPES]
    Down down[<int> TYPES]
