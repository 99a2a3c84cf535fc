from fastops._kernels.core.context cimport Context
from fastops._kernels.nn.epilogue cimport Epilogue


cdef struct Dots:  # out = activation(vectors @ matrix.T + bias), for `count` vectors; all are contiguous
    Context* context
    float* matrix
    float* vectors
    float* bias  # may be NULL
    float* out
    Py_ssize_t count, rows, depth
    Epilogue epilogue
