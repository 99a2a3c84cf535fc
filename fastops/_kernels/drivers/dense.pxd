from fastops._kernels.drivers.axes cimport Window
from fastops._kernels.drivers.context cimport Context, View


cdef bint run_dense(
    Context* context, View* source, View* target, double* weights, Window* windows, double cval,
    bint wide, bint exact, bint rounds,
) noexcept nogil
