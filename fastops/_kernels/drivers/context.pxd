from numpy cimport ndarray

from fastops._kernels.micro.activation cimport ActivationKernels
from fastops._kernels.micro.arithmetic cimport ArithmeticKernels
from fastops._kernels.micro.box cimport BoxKernels
from fastops._kernels.micro.convert cimport ConvertKernels, Type
from fastops._kernels.micro.gemm cimport GemmKernels
from fastops._kernels.micro.linear cimport LinearKernels
from fastops._kernels.micro.moments cimport MomentKernels
from fastops._kernels.micro.norm cimport NormKernels
from fastops._kernels.micro.peak cimport PeakKernels
from fastops._kernels.micro.rescale cimport RescaleKernels
from fastops._kernels.micro.softmax cimport SoftmaxKernels
from fastops._kernels.micro.stencil cimport StencilKernels
from fastops._kernels.micro.taps cimport TapKernels
from fastops._kernels.micro.transpose cimport TransposeKernels
from fastops._kernels.micro.winograd cimport WinogradKernels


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

cdef struct View:
    char* data
    int ndim
    Py_ssize_t* shape
    Py_ssize_t* strides
    Type kind
    bint swapped, aligned

cdef struct Context:
    ConvertKernels* convert
    LinearKernels* linear
    StencilKernels* stencil
    BoxKernels* box
    MomentKernels* moments
    RescaleKernels* rescale
    PeakKernels* peak
    ActivationKernels* activation
    ArithmeticKernels* arithmetic
    GemmKernels* gemm
    NormKernels* norm
    SoftmaxKernels* softmax
    TapKernels* taps
    TransposeKernels* transpose
    WinogradKernels* winograd
    int threads
    bint (*interrupted)() noexcept nogil  # asked now and then on the caller's thread
    double next_poll
    bint cancelled, out_of_memory

cdef int view_pair(ndarray source, ndarray target, View* reading, View* writing) except -1
cdef int view_groups(
    ndarray array, View* view, Py_ssize_t outer, Py_ssize_t length, Py_ssize_t inner
) except -1
cdef float* floats_of(ndarray array, Py_ssize_t count) except? NULL
cdef int view_of(ndarray array, View* view) except -1
cdef int open_context(Context* context) except -1
cdef void* kernels_of(str family) except NULL
cdef int check(Context* context) except -1
cdef bint keep_going(Context* context, int worker) noexcept nogil
cdef int threads_for(Context* context, double nanoseconds) noexcept nogil
cdef char* allocate(Context* context, double size) noexcept nogil
cdef char* reserve(Context* context, double size) noexcept nogil
cdef void release(char* memory) noexcept nogil


cdef inline Py_ssize_t divide_up(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline Py_ssize_t round_up(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return divide_up(a, b) * b
