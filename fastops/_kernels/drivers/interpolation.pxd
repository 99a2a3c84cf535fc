from fastops._kernels.drivers.context cimport Context
from fastops._kernels.micro.resample cimport Window


cdef enum Curve:  # in the order of fastops.image._resizing
    NEAREST, OVERLAP, LINEAR, CUBIC, LANCZOS

cdef struct Scale:  # of one axis
    Py_ssize_t sources, outputs
    Curve curve
    bint antialias
    Py_ssize_t widest  # of the windows; this and they are set by `weigh`
    Window* windows  # to be released

cdef Py_ssize_t most_weights(Scale* scale) noexcept nogil
cdef bint weigh(Context* context, Scale* scale, bint wide) noexcept nogil
