"""Keeps each point that lies far enough from all the earlier ones that were kept."""

cimport numpy as cnp
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, uint8_t

from fastops._kernels.core.context cimport MOST_AXES, Context, divide_up
from fastops._kernels.core.drivers cimport allocate, check, open_context, release

import numpy as np


cdef struct Spacing:
    Py_ssize_t* points
    Py_ssize_t* groups
    int ndim
    double least, norm
    Py_ssize_t side  # of a cell of the grid; no shorter than `least`
    Py_ssize_t cells[MOST_AXES]  # along each axis
    int32_t* latest  # for each cell, 1 + the last point kept there
    int32_t* earlier  # for each point, the same for the one before it


cdef inline bint too_near(Spacing* job, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef double total = 0, apart
    cdef int axis
    for axis in range(job.ndim):
        apart = fabs(<double> (job.points[a * job.ndim + axis] - job.points[b * job.ndim + axis]))
        total = max(total, apart) if job.norm > 2 else total + (apart * apart if job.norm == 2 else apart)
    return (sqrt(total) if job.norm == 2 else total) < job.least


cdef bint is_crowded(Spacing* job, Py_ssize_t point, int axis, Py_ssize_t cell) noexcept nogil:
    """Search the cells around a point's own along this axis and the later ones."""
    cdef Py_ssize_t middle, k
    if axis == job.ndim:
        k = job.latest[cell] - 1
        while k >= 0 and job.groups[k] == job.groups[point]:
            if too_near(job, k, point):
                return True
            k = job.earlier[k] - 1
        return False
    middle = job.points[point * job.ndim + axis] // job.side
    for k in range(max(middle - 1, 0), min(middle + 2, job.cells[axis])):
        if is_crowded(job, point, axis + 1, cell * job.cells[axis] + k):
            return True
    return False


def space_out(
    cnp.ndarray points not None, cnp.ndarray groups not None, tuple shape not None, Py_ssize_t least,
    double norm,
):
    """Return which of the points within `shape` are kept, `least` apart in the norm 1, 2 or infinity.

    The points of one group are consecutive, and do not mind those of another.
    """
    cdef Context context
    cdef Spacing job
    cdef Py_ssize_t count = cnp.PyArray_SIZE(groups), point, cell, axis
    cdef double cells = 1
    job.ndim, job.least, job.norm, job.side = len(shape), least, norm, max(least, 4)
    job.groups = intp_of(groups)
    job.points = <Py_ssize_t*> data_of(points, count * job.ndim, sizeof(Py_ssize_t))
    if job.ndim > MOST_AXES or count > MOST_PIXELS:
        raise ValueError("there are too many axes or points")
    for axis in range(job.ndim):
        job.cells[axis] = divide_up(shape[axis], job.side)
        cells *= job.cells[axis]
    result = np.zeros(count, bool)
    cdef uint8_t* kept = <uint8_t*> data_of(result, count, 1)
    open_context(&context)
    job.latest = <int32_t*> allocate(&context, 4 * (cells + count))
    check(&context)
    job.earlier = job.latest + <Py_ssize_t> cells
    with nogil:
        for point in range(count):
            if not step_wanted(&context, point):
                break
            if not is_crowded(&job, point, 0, 0):
                cell = 0
                for axis in range(job.ndim):
                    cell = cell * job.cells[axis] + job.points[point * job.ndim + axis] // job.side
                kept[point], job.earlier[point], job.latest[cell] = True, job.latest[cell], point + 1
        release(<char*> job.latest)
    check(&context)
    return result
