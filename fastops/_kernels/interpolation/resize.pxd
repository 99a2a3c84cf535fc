from fastops._kernels.core.micro.convert cimport Type
from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.interpolation.micro.resize cimport ResizeKernels, ResizeWindow
from fastops._kernels.interpolation.resize_gather cimport PixelGather
from fastops._kernels.interpolation.resize_weights cimport ResizeAxis


cdef enum ResizeMethod:
    COPY_PIXELS  # every window is one pixel
    HALVE_IMAGE  # every output is the mean of 2x2 pixels
    SUM_BANDS  # any other weights

cdef struct ResizePlan:  # owns its tables of windows and weights, until `release_resize`
    ResizeKernels* kernels
    ResizeMethod method
    Type source_kind, target_kind
    Py_ssize_t source_step, target_step, channels  # the steps are bytes from row to row
    ResizeAxis y, x
    bint in_float64
    PixelGather gather  # without offsets if whole rows are read
    Schedule schedule
    double workspace
    # For SUM_BANDS:
    Py_ssize_t height, length  # rows in a band, and values in each of its source rows
    Py_ssize_t ring, mirror  # columns in the ring; so many of its first are repeated after its last
    ResizeWindow* windows  # for each group of values in an output row, pointing into the ring
    Py_ssize_t* ready  # how many of those can be made once 0, 1, 2, ... chunks have entered the ring
    Py_ssize_t groups, segment, segments  # a task takes a segment of the groups of one band
    Py_ssize_t tasks  # an item of the schedule is a run of these, so that what a thread prefetches is its own
