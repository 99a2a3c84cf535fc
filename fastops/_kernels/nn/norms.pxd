from fastops._kernels.core.schedule cimport Schedule


# Layer and RMS normalization see each row as an image of one pixel and one group.
cdef struct NormPlan:
    Py_ssize_t groups, group_size, pixels  # an image has groups * group_size channels
    Py_ssize_t channel_step, pixel_step  # in floats
    double epsilon
    bint centred  # false for RMS normalization
    bint interleaved  # the method: a group's values lie among those of others, or else in one run
    Py_ssize_t groups_per_item, scratch_step  # if interleaved; the latter is one worker's bytes
    Schedule schedule
    double workspace
