from fastops._kernels.core.context cimport CORE, Context
from fastops._kernels.core.micro.kernels cimport CoreKernels


cdef inline CoreKernels* core_kernels(Context* context) noexcept nogil:
    """Return the micro-kernels of `core` for the context's tier."""
    return <CoreKernels*> context.tables[<int> CORE]
