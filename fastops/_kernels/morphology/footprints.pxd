from libc.stdint cimport uint8_t

from fastops._kernels.core.context cimport View
from fastops._kernels.core.micro.convert cimport Type


cdef struct Selection:  # the arrays of a filter that copies values and never converts them
    View source, target  # with the kind that rows.fill needs for the constant's bits
    Type kind
    double cval

cdef struct Footprint:  # in the order of the roles
    uint8_t* cells
    Py_ssize_t slabs, height, width, members
