from libc.stdint cimport uint8_t
from numpy cimport ndarray

from fastops._kernels.drivers.axes cimport Roles, Window
from fastops._kernels.drivers.context cimport View
from fastops._kernels.micro.convert cimport Type


cdef struct Selection:  # the arrays of a filter that copies values and never converts them
    View source, target  # with the kind that rows.fill needs for the constant's bits
    Type kind
    double cval

cdef struct Footprint:  # in the order of the roles
    uint8_t* cells
    Py_ssize_t slabs, height, width, members

cdef int view_selection(ndarray source, ndarray target, ndarray constant, Selection* selection) except -1
cdef int unpack_windows(list given, int ndim, Window* windows) except -1
cdef ndarray arranged(ndarray array, Roles* roles)
cdef int view_footprint(ndarray cells, Roles* roles, Footprint* footprint) except -1
