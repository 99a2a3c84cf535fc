from fastops._kernels.core.context cimport MEASURE, Context
from fastops._kernels.measure.micro.kernels cimport MeasureKernels


cdef inline MeasureKernels* measure_kernels(Context* context) noexcept nogil:
    """Return the micro-kernels of `measure` for the context's tier."""
    return <MeasureKernels*> context.tables[<int> MEASURE]
