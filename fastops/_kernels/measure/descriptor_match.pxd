from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.measure.micro.descriptor_match cimport Nearest


cdef struct DescriptorMatchPlan:
    Nearest nearest
    Py_ssize_t rows, columns  # the descriptors in `a` and in `b`
    Py_ssize_t depth, size  # the values in a descriptor, and the bytes in a value
    Py_ssize_t block_rows, panels
    Schedule schedule  # an item is one block of `a` against one panel of `b`
    double workspace
