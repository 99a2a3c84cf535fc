from fastops._kernels.core.micro.convert cimport Store
from fastops._kernels.filters.micro.box cimport Divisor
from fastops._kernels.filters.micro.correlate1d cimport Taps


cdef struct Filter:  # a filter along one axis, in one arithmetic
    Taps taps  # a box has a count, but no weights
    Divisor divisor
    bint wide  # float64

cdef struct Prepared:  # a line in both arithmetics
    Filter filters[2]
    double gain
    bint fits_float32


cdef inline bint is_box(Filter* filter) noexcept nogil:
    return filter.taps.weights == NULL


cdef inline void set_store(Filter* filter, Store store) noexcept nogil:
    filter.taps.store = filter.divisor.store = store
