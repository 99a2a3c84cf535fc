from fastops._kernels.core.context cimport NN, Context
from fastops._kernels.nn.micro.kernels cimport NnKernels


cdef inline NnKernels* nn_kernels(Context* context) noexcept nogil:
    """Return the micro-kernels of `nn` for the context's tier."""
    return <NnKernels*> context.tables[<int> NN]
