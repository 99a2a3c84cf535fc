from fastops._kernels.core.context cimport MORPHOLOGY, Context
from fastops._kernels.morphology.micro.kernels cimport MorphologyKernels


cdef inline MorphologyKernels* morphology_kernels(Context* context) noexcept nogil:
    """Return the micro-kernels of `morphology` for the context's tier."""
    return <MorphologyKernels*> context.tables[<int> MORPHOLOGY]
