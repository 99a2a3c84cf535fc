from fastops._kernels.core.context cimport MOST_AXES
from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.morphology.micro.edt cimport EdtKernels


cdef enum EdtMethod:
    SWEEP_COLUMNS  # along the first axis, if the rows are too short for vectors
    SWEEP_TILES  # along the first axis otherwise
    EXTEND_LINES  # along a later axis
    NOTHING_TO_EXTEND  # along a later axis of length 1

cdef struct EdtPass:  # sees the array as (outer, length, inner), and goes along the middle
    EdtMethod method
    Schedule ranges  # has the threads
    Py_ssize_t length, inner
    double spacing
    Py_ssize_t columns, pitch  # of an item of work, and of its lines in scratch memory
    Py_ssize_t scratch_each  # bytes for each worker

cdef struct EdtPlan:  # it has no halo, as any pixel may be the nearest zero
    EdtKernels* kernels
    double workspace  # bytes, which the passes use in turn
    Py_ssize_t size
    int ndim
    bint has_indices
    EdtPass passes[<int> MOST_AXES]
