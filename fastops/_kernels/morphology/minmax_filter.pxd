from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.context cimport MOST_AXES
from fastops._kernels.core.row_pipeline cimport RowPipeline
from fastops._kernels.morphology.footprints cimport Footprint
from fastops._kernels.morphology.micro.minmax_filter cimport Across, Down


cdef struct MinMaxPlan:  # of one pass
    RowPipeline pipeline  # has the threads, and the method as its step
    Window halo[<int> MOST_AXES]  # the windows that this pass covers
    double workspace  # bytes
    Across across
    Down down
    bint largest
    # Only for a footprint:
    Footprint footprint
    Py_ssize_t chord_count
    bint has_heights, by_cells  # by_cells: each cell is a chord of its own


cdef inline bint strike_covered(MinMaxPlan* plan, int ndim, Window* windows) noexcept nogil:
    """Clear the windows of a box that the plan's pass covers. Return whether any is left for another pass."""
    cdef bint left = False
    cdef int i
    for i in range(ndim):
        windows[i].filtered &= not plan.halo[i].filtered
        left |= windows[i].filtered
    return left
