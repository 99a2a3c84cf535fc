from fastops._kernels.core.context cimport View
from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.nn.micro.attention cimport AttentionKernels


# Each is (batch, heads, rows, columns) of float32, with contiguous rows and any other strides. The mask may
# also be boolean, and its rows too may have any stride.
cdef struct AttentionArrays:
    View query, key, value, out
    View mask  # without axes if there is none

cdef struct AttentionPlan:
    AttentionKernels* kernels  # the panels suit the vectors of this tier only
    float scale
    float least_total  # of a query's weights: 1 turns a query that sees no key into zeros, and 0 into NaN
    Py_ssize_t vectors, panels  # that one head's queries fill, and are cut into
    Py_ssize_t block  # keys that are taken at once
    bint masked
    double panel_floats  # of one worker
    double carried_doubles  # of one worker; 0 unless there are too many keys for sums in float32
    Schedule schedule
    double workspace
