from libc.stdint cimport uint16_t

from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.context cimport MOST_AXES
from fastops._kernels.core.micro.convert cimport Type
from fastops._kernels.core.row_pipeline cimport RowPipeline
from fastops._kernels.morphology.block_pipeline cimport BlockPipeline
from fastops._kernels.morphology.micro.rank_network cimport MOST_COMPARATORS, MOST_WIRES, Select
from fastops._kernels.morphology.micro.rank_sliding cimport SlidingKernels


cdef enum RankMethod:  # all give the same result
    CHEAPEST  # asks `prepare_rank_filter` to choose
    BY_NETWORK
    BY_SLIDING

cdef struct CellPlace:  # of a cell among a strip's rows, in rows and elements
    Py_ssize_t row, offset

cdef struct NetworkPlan:
    RowPipeline pipeline
    Select select
    Py_ssize_t wires, rank
    Py_ssize_t first, length  # of the comparators that the rank depends on
    uint16_t comparators[2 * <int> MOST_COMPARATORS]
    CellPlace places[<int> MOST_WIRES + 1]  # the last is the output's own, where every value is seen once

cdef struct SlidingPlan:
    BlockPipeline pipeline
    SlidingKernels* kernels
    Type kind
    Py_ssize_t rank
    bint by_histograms
    # Only for sorted blocks:
    bint vertical  # whether the window's long moves go down the columns
    Py_ssize_t along, aside  # the values that it gains by a step of a long move, and by a step between two

cdef union RankMethodPlan:
    NetworkPlan network
    SlidingPlan sliding

cdef struct RankPlan:
    RankMethod method
    Window halo[<int> MOST_AXES]
    int threads
    double workspace  # bytes
    bint constant_is_nan
    RankMethodPlan by
