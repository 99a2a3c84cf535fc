from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.nn.micro.upsample cimport LaneTable, ResampleTable, UpsampleKernels


# The plan points into its two tables and its packed table, which the caller keeps and does not change.
cdef struct UpsamplePlan:
    UpsampleKernels* kernels  # the packed table suits the vectors of this tier only
    Py_ssize_t height, width, channels  # of the source
    ResampleTable rows, columns
    bint by_lane  # whether pixels are shorter than a vector, so that each lane picks its own sources
    LaneTable lanes  # if so, `columns` as `pack_upsample` has packed it
    double packed  # the bytes that `pack_upsample` needs; 0 unless `by_lane`
    Py_ssize_t slots  # in the ring, a power of two; 0 if each output row comes from one source row as it is
    Schedule schedule
    double workspace
