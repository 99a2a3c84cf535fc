from libc.stdint cimport uint64_t

from fastops._kernels.core.micro.convert cimport ConvertKernels, Type


cdef extern from *:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #define load_flag(flag) __atomic_load_n(flag, __ATOMIC_RELAXED)
    #define raise_flag(flag) __atomic_store_n(flag, 1, __ATOMIC_RELAXED)
    #else  /* MSVC's volatile accesses of an int are atomic */
    #define load_flag(flag) (*static_cast<volatile int*>(flag))
    #define raise_flag(flag) (*static_cast<volatile int*>(flag) = 1)
    #endif
    """
    bint load_flag(bint* flag) nogil
    void raise_flag(bint* flag) nogil

cdef enum:
    MOST_AXES = 64  # NumPy's limit
    LINE = 64  # bytes in a cache line, and in the widest vector

cdef enum Subject:  # those with micro-kernels
    CORE, FILTERS, MORPHOLOGY, INTERPOLATION, MEASURE, NN, TENSOR, SUBJECTS

cdef struct View:
    char* data
    int ndim
    Py_ssize_t* shape
    Py_ssize_t* strides
    Type kind
    bint swapped, aligned

cdef struct Context:
    ConvertKernels* convert
    void* tables[<int> SUBJECTS]  # of the tier's micro-kernels; each subject's dispatch.pxd knows its type
    int threads
    bint (*interrupted)() noexcept nogil  # asked now and then on the caller's thread
    double next_poll
    bint cancelled, out_of_memory


cdef inline Py_ssize_t divide_up(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline Py_ssize_t round_up(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return divide_up(a, b) * b


cdef inline int bit_length(uint64_t value) noexcept nogil:
    """Return the number of bits up to the highest one that is set."""
    cdef int length = 0, step = 32
    while step:
        if value >> step:
            value, length = value >> step, length + step
        step >>= 1
    return length + <int> value
