# What native code outside `filters` may call.

from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.context cimport Context, View
from fastops._kernels.filters.correlate1d cimport Filter, Prepared
from fastops._kernels.filters.separable cimport Pass


# correlate_nd.pxi
cdef bint run_dense(
    Context* context, View* source, View* target, double* weights, Window* windows, double cval,
    bint wide, bint exact, bint rounds,
) noexcept nogil

# correlate1d.pxi
cdef void prepare_box(Prepared* line, Py_ssize_t size) noexcept nogil
cdef void prepare_weights(
    Prepared* line, const double* weights, Py_ssize_t size, int symmetry, char* memory
) noexcept nogil
cdef double tolerance_of(const double* weights, Py_ssize_t size) noexcept nogil
cdef int symmetry_of(const double* weights, Py_ssize_t size) noexcept nogil
cdef Filter filter_of(Prepared* line, bint wide, bint exact) noexcept nogil

# separable.pxi
cdef bint run_chain(
    Context* context, View* source, View* target, Pass* passes, int count, double cval, bint rounds
) noexcept nogil
