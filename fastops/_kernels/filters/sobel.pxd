from fastops._kernels.core.row_pipeline cimport RowPipeline


cdef struct SobelPlan:
    double workspace  # bytes
    Py_ssize_t halo  # along each of the image's first two axes
    int threads
    RowPipeline pipeline
