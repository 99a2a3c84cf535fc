cdef enum:
    MATRICES = 128  # in one call

ctypedef void (*Eigenvalues)(double* rows) noexcept nogil
