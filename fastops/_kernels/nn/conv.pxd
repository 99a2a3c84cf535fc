from fastops._kernels.nn.conv_geometry cimport ConvShape, Interval
from fastops._kernels.nn.gemm cimport GemmPlan


cdef struct ConvPlan:
    ConvShape shape
    GemmPlan gemm
    Interval unpadded  # the output columns whose windows are all inside
    Py_ssize_t taps_in_run  # 1, or a whole row of the window
    double workspace
