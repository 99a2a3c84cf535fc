# What native code outside `nn` may call.

from fastops._kernels.core.context cimport Context, View
from fastops._kernels.nn.epilogue cimport Epilogue
from fastops._kernels.nn.matmul cimport Dots


# matmul.pxi
cdef void run_dots(Dots* job) noexcept nogil
cdef void run_product(
    Context* context, View* left, View* right, float* bias, Epilogue epilogue, View* out
) noexcept nogil
