cimport fastops.capi as c


cdef int matmul(
    const c.fastops_array* a, const c.fastops_array* b, const c.fastops_array* target,
    const c.fastops_options* options,
) noexcept nogil
cdef int convert_layout(
    const c.fastops_array* source, const c.fastops_array* target, int source_layout, int target_layout,
    const c.fastops_options* options,
) noexcept nogil
