from fastops._kernels.core.micro.convert cimport Convert, Split, Type
from fastops._kernels.measure.micro.rescale cimport Rescale
from fastops._kernels.measure.reduction_groups cimport ReductionGroups


cdef enum:  # the rows of a table of coefficients, each with a value for every set
    CENTRES, SCALES, BIASES, COEFFICIENT_ROWS

cdef struct RescalePlan:
    Rescale rescale
    Convert narrow  # from float64 results to a float32 target; otherwise NULL
    Split split  # of pixels into planes; NULL if the target is interleaved as the source is
    Type source, target
    ReductionGroups groups
    Py_ssize_t sets  # of coefficients; further groups repeat them
    Py_ssize_t plane_pixels  # how many are split at a time
    Py_ssize_t pitch  # of a worker's scratch rows, in bytes
    Py_ssize_t tasks
    int threads
    double workspace
