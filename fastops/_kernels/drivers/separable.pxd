from fastops._kernels.drivers.axes cimport Window
from fastops._kernels.drivers.context cimport Context, View
from fastops._kernels.drivers.lines cimport Filter


cdef struct Pass:
    Filter filter
    Window window
    int axis

cdef bint run_chain(
    Context* context, View* source, View* target, Pass* passes, int count, double cval, bint rounds
) noexcept nogil
