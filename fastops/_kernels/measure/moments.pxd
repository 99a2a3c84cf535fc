from fastops._kernels.core.micro.convert cimport Type
from fastops._kernels.measure.micro.moments cimport MomentKernels
from fastops._kernels.measure.reduction_groups cimport ReductionGroups


cdef enum:  # the rows of a result, each with a value for every group
    MIN_ROW, MAX_ROW, MEAN_ROW, STD_ROW
    ERROR_ROW  # what rounding took from the mean
    RESULT_ROWS

cdef struct MomentsPlan:
    MomentKernels* kernels
    Type kind
    ReductionGroups groups
    bint extremes, moments  # which of the two pairs are wanted
    bint in_integers  # whether the sums are taken exactly, which needs groups of contiguous integers
    Py_ssize_t pitch  # of a worker's scratch rows, in doubles
    int threads
    double workspace
