from fastops._kernels.core.row_pipeline cimport RowPipeline


cdef struct FilterStage:  # one trip over the array
    RowPipeline pipeline
    double copy_size  # the bytes of the copy of the source that the pipeline reads; 0 if it reads the source
