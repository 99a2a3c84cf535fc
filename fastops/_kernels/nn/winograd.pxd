from fastops._kernels.nn.conv_geometry cimport ConvShape
from fastops._kernels.nn.epilogue cimport Epilogue


cdef struct WinogradPlan:
    ConvShape shape
    Epilogue epilogue
    Py_ssize_t down, across, tiles  # in one image, and in all
    Py_ssize_t mc, nc, kc, nr  # tiles, filters and channels at a time; filters in a panel
    Py_ssize_t tasks_across  # for one block of tiles
    Py_ssize_t input_step, weight_step, sum_step  # from one point to the next
    bint grouped  # the tiles are so few that the weights are transformed in registers
    int threads
    double workspace
