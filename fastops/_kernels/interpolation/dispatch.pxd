from fastops._kernels.core.context cimport INTERPOLATION, Context
from fastops._kernels.interpolation.micro.kernels cimport InterpolationKernels


cdef inline InterpolationKernels* interpolation_kernels(Context* context) noexcept nogil:
    """Return the micro-kernels of `interpolation` for the context's tier."""
    return <InterpolationKernels*> context.tables[<int> INTERPOLATION]
