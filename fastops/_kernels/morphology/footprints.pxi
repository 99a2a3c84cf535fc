"""The arguments that minimum, maximum and rank filters share."""

cimport numpy as cnp
from libc.stdint cimport uint16_t, uint32_t, uint8_t
from libc.string cimport memcpy
from numpy cimport ndarray

from fastops._kernels.core.axes cimport Roles, Window, size_of_window
from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.drivers cimport view_pair
from fastops._kernels.core.micro.convert cimport F64, U16, U32, U8, size_of
from fastops._kernels.morphology.footprints cimport Footprint, Selection


cdef int view_selection(ndarray source, ndarray target, ndarray constant, Selection* selection) except -1:
    """`constant` is one native element of the arrays' type. Returns whether there is anything in them."""
    cdef bint filled = view_pair(source, target, &selection.source, &selection.target)
    cdef Py_ssize_t size = size_of(selection.source.kind)
    cdef void* bits = cnp.PyArray_DATA(constant)
    if selection.source.kind != selection.target.kind or cnp.PyArray_NBYTES(constant) != size:
        raise ValueError("the source, the target and the constant must have one type")
    selection.kind = selection.source.kind
    if size == 1:
        selection.source.kind, selection.cval = U8, (<uint8_t*> bits)[0]
    elif size == 2:
        selection.source.kind, selection.cval = U16, (<uint16_t*> bits)[0]
    elif size == 4:
        selection.source.kind, selection.cval = U32, (<uint32_t*> bits)[0]
    else:
        selection.source.kind = F64
        memcpy(&selection.cval, bits, 8)
    selection.target.kind = selection.source.kind
    return filled


cdef int unpack_windows(list given, int ndim, Window* windows) except -1:
    """From one (before, after, mode) for each axis."""
    cdef Py_ssize_t before, after
    cdef int axis, mode
    if len(given) != ndim:
        raise ValueError("each axis needs a window")
    for axis, (before, after, mode) in enumerate(given):
        if before < 0 or after < 0:
            raise ValueError("an origin is out of range")
        windows[axis] = Window(before, after, <Mode> mode, before + after > 0)
    return 0


cdef ndarray arranged(ndarray array, Roles* roles):
    """A contiguous array of the windows' shape, with its axes in the order of the roles."""
    order = [roles.outer[i].index for i in range(roles.outer_count)] + [roles.y.index, roles.x.index]
    order = [axis for axis in order if axis >= 0]
    order += [axis for axis in range(array.ndim) if axis not in order]
    return cnp.PyArray_GETCONTIGUOUS(array.transpose(order))


cdef int view_footprint(ndarray cells, Roles* roles, Footprint* footprint) except -1:
    """`cells` is an `arranged` array of booleans."""
    cdef Py_ssize_t size = cnp.PyArray_SIZE(cells), i
    footprint.cells = <uint8_t*> cnp.PyArray_DATA(cells)
    footprint.height, footprint.width = size_of_window(&roles.y.window), size_of_window(&roles.x.window)
    footprint.slabs, footprint.members = 1, 0
    for i in range(roles.outer_count):
        footprint.slabs *= size_of_window(&roles.outer[i].window)
    if cnp.PyArray_ITEMSIZE(cells) != 1 or size != footprint.slabs * footprint.height * footprint.width:
        raise ValueError("the footprint must be boolean and of the windows' shape")
    for i in range(size):
        footprint.members += footprint.cells[i] != 0
    if footprint.members == 0:
        raise ValueError("the footprint is empty")
    return 0
