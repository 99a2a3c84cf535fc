from fastops._kernels.core.context cimport TENSOR, Context
from fastops._kernels.tensor.micro.kernels cimport TensorKernels


cdef inline TensorKernels* tensor_kernels(Context* context) noexcept nogil:
    """Return the micro-kernels of `tensor` for the context's tier."""
    return <TensorKernels*> context.tables[<int> TENSOR]
