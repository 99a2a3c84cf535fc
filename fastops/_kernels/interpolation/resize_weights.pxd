from fastops._kernels.interpolation.micro.resize cimport ResizeWindow


cdef enum Curve:  # in the order of fastops.image._resizing
    NEAREST_PIXEL, OVERLAP, LINEAR, CUBIC, LANCZOS

cdef struct Scale:  # of one axis
    Py_ssize_t sources, outputs
    Curve curve
    bint antialias
    Py_ssize_t widest  # of the windows; this and they are set by `weigh`
    ResizeWindow* windows  # to be released
