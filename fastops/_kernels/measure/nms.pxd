from fastops._kernels.core.micro.convert cimport Type
from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.measure.micro.nms cimport Maxima


cdef struct NmsPlan:
    Maxima maxima
    Type kind
    Py_ssize_t height, width, channels, pieces_in_row
    Py_ssize_t halo  # the pixels that an output reads on each side of its own
    double threshold  # a value of the image's type
    Schedule schedule  # an item is a piece of a row
    double workspace  # always 0
