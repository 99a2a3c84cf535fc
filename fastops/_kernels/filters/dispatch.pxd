from fastops._kernels.core.context cimport FILTERS, Context
from fastops._kernels.filters.micro.kernels cimport FilterKernels


cdef inline FilterKernels* filter_kernels(Context* context) noexcept nogil:
    """Return the micro-kernels of `filters` for the context's tier."""
    return <FilterKernels*> context.tables[<int> FILTERS]
