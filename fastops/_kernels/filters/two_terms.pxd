from fastops._kernels.core.context cimport MOST_AXES
from fastops._kernels.core.row_pipeline cimport RowPipeline
from fastops._kernels.filters.arithmetic cimport Arithmetic
from fastops._kernels.filters.separable_steps cimport SeparableJob


cdef struct TwoTermsPlan:
    double workspace  # bytes
    Py_ssize_t halo[<int> MOST_AXES]  # by axis
    int threads
    Arithmetic arithmetic
    RowPipeline pipeline
    SeparableJob job
