from fastops._kernels.drivers.context cimport Context, View
from fastops._kernels.drivers.epilogue cimport Epilogue


cdef struct Dots:  # out = activation(vectors @ matrix.T + bias), for `count` vectors; all are contiguous
    Context* context
    float* matrix
    float* vectors
    float* bias  # may be NULL
    float* out
    Py_ssize_t count, rows, depth
    Epilogue epilogue

cdef void run_dots(Dots* job) noexcept nogil
cdef void run_product(
    Context* context, View* left, View* right, float* bias, Epilogue epilogue, View* out
) noexcept nogil
