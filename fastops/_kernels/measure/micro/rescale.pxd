from fastops._kernels.core.micro.convert cimport TYPES


cdef struct Affine:  # min((x - centre) * scale + bias, top), in the type of the output
    void* centre
    void* scale
    void* bias
    double top
    bint uniform  # one set of coefficients for the whole row, rather than one per element
    char* later  # as many pixels to fetch meanwhile, or NULL

ctypedef void (*Rescale)(void* source, Affine* by, void* out, Py_ssize_t count) noexcept nogil

cdef struct RescaleKernels:
    Rescale rescale[<int> TYPES]  # U8, U16 and F32 give float32; F64 gives float64
