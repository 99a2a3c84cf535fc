from fastops._kernels.core.context cimport MOST_AXES
from fastops._kernels.core.row_io cimport RowCodec
from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.interpolation.spline_sampler cimport Sampler


cdef struct AxisScale:  # output i lies at (i + before) * factor + after + padding
    double before, factor, after, padding
    int order

cdef struct ZoomPlan:
    Sampler sampler
    AxisScale scales[<int> MOST_AXES]
    double slacks[<int> MOST_AXES]  # see `edge_slack`
    int y, x  # the axes before these two count the planes
    RowCodec writer
    Py_ssize_t planes, bands, tile, room  # a tile's pixels, and the most pixels in its line
    bint across_first  # whether the ring's lines are already resampled along the row
    double damping, plane_damping  # of a sum along one axis, and of that over the planes; see plateaus.pxd
    Schedule schedule  # an item is one band of one tile of one plane
    double workspace
