from fastops._kernels.core.schedule cimport Schedule


cdef struct SegmentMedianPlan:
    Py_ssize_t key_size  # 4 or 8 bytes
    Schedule schedule  # an item is a segment
    double workspace
