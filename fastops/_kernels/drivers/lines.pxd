from fastops._kernels.drivers.strips cimport Strip
from fastops._kernels.micro.ahead cimport Ahead
from fastops._kernels.micro.box cimport Divisor
from fastops._kernels.micro.convert cimport Store
from fastops._kernels.micro.linear cimport Taps


cdef struct Filter:  # a filter along one axis, in one arithmetic
    Taps taps  # a box has a count, but no weights
    Divisor divisor
    bint wide  # float64

cdef struct Prepared:  # a line in both arithmetics
    Filter filters[2]
    double gain
    bint fits_float32

cdef class Line:
    cdef readonly Py_ssize_t size
    cdef object memory
    cdef Prepared prepared

cdef void prepare_box(Prepared* line, Py_ssize_t size) noexcept nogil
cdef void prepare_weights(
    Prepared* line, const double* weights, Py_ssize_t size, int symmetry, char* memory
) noexcept nogil
cdef double tolerance_of(const double* weights, Py_ssize_t size) noexcept nogil
cdef int symmetry_of(const double* weights, Py_ssize_t size) noexcept nogil
cdef Filter filter_of(Prepared* line, bint wide, bint exact) noexcept nogil
cdef double cost_of(Filter* filter) noexcept nogil
cdef void along_row(
    Strip* strip, Filter* filter, char* first, void* out, char* levels, Ahead ahead
) noexcept nogil
cdef void down_columns(
    Strip* strip, Filter* filter, void** rows, void** out, Py_ssize_t count, char* levels
) noexcept nogil


cdef inline bint is_box(Filter* filter) noexcept nogil:
    return filter.taps.weights == NULL


cdef inline void set_store(Filter* filter, Store store) noexcept nogil:
    filter.taps.store = filter.divisor.store = store
