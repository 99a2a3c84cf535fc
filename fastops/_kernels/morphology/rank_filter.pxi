"""Rank filters: chooses between a selection network and a sliding window, and runs either."""

cimport numpy as cnp
from libc.math cimport log2
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from fastops._kernels.core.axes cimport Roles, Window, size_of_window
from fastops._kernels.core.context cimport MOST_AXES, Context, View
from fastops._kernels.core.drivers cimport assign_roles, check, open_context, release, reserve
from fastops._kernels.core.micro.convert cimport U8
from fastops._kernels.morphology.dispatch cimport morphology_kernels
from fastops._kernels.morphology.footprints cimport BitwiseViews, Footprint, is_box
from fastops._kernels.morphology.micro.rank_network cimport MOST_WIRES
from fastops._kernels.morphology.rank_filter cimport BY_NETWORK, BY_SLIDING, CHEAPEST, RankMethod, RankPlan


RANK_METHODS = {"network": BY_NETWORK, "sliding": BY_SLIDING}

# Estimates of the cycles for one output; no measurement of them is on record. A plane is one of the footprint
# along its two longest axes.
cdef double NETWORK_CYCLES = 0.4  # times n log2(n)**2 for n cells, as comparators grow, for a whole vector
cdef enum:
    BYTE_BOX_CYCLES = 12  # a sliding box on bytes
    BYTE_BOX_CYCLES_PER_PLANE = 9
    SLIDING_CYCLES = 25  # any other sliding window
    SLIDING_CYCLES_PER_PLANE = 35
    SLIDING_CYCLES_PER_ROW = 2  # at each step, a value enters and one leaves each of its rows
    ALWAYS_A_NETWORK = 9  # cells; up to 3x3, the costs are not compared


cdef double sliding_cycles(View* source, Window* windows, Footprint* footprint) noexcept nogil:
    """Return the estimated cycles for one output of a sliding window."""
    cdef Py_ssize_t cells = footprint.slabs * footprint.height * footprint.width
    cdef Py_ssize_t longest = 1, second = 1, size
    cdef int i
    for i in range(source.ndim):
        size = size_of_window(&windows[i])
        longest, second = max(longest, size), max(second, min(longest, size))
    cdef Py_ssize_t planes = cells // (longest * second)
    if source.kind == U8 and is_box(footprint) and source.ndim > 1:
        return BYTE_BOX_CYCLES + BYTE_BOX_CYCLES_PER_PLANE * planes
    cdef double updates = <double> (SLIDING_CYCLES_PER_ROW * footprint.members) / longest
    return SLIDING_CYCLES + SLIDING_CYCLES_PER_PLANE * planes + updates


cdef RankMethod cheapest_method(
    Context* context, View* source, Window* windows, Footprint* footprint
) noexcept nogil:
    """Return the method that is estimated to take fewer cycles."""
    cdef Py_ssize_t wires = footprint.members
    if not ALWAYS_A_NETWORK < wires <= MOST_WIRES:
        return BY_NETWORK if wires <= ALWAYS_A_NETWORK else BY_SLIDING
    cdef Py_ssize_t lanes = morphology_kernels(context).rank_network.lanes[<int> source.kind]
    cdef double depth = log2(<double> wires), network = NETWORK_CYCLES * wires * (depth * depth) / lanes
    return BY_NETWORK if network < sliding_cycles(source, windows, footprint) else BY_SLIDING


cdef bint prepare_rank_filter(
    RankPlan* plan, Context* context, View* source, View* target, Window* windows, View* cells,
    void* constant, Py_ssize_t rank, RankMethod method,
) noexcept nogil:
    """Plan to write, for each pixel, the member of its footprint that has `rank` others before it in order.

    The arrays lie apart and have the type of `constant`. The footprint spans at most 2**26 cells. Return
    False if it has no such rank, or is too large for a network that `method` demands.
    """
    cdef BitwiseViews views = bitwise_views(source, target, constant)
    cdef Roles roles
    cdef uint64_t key
    assign_roles(source, target, windows, -1, &roles)
    cdef Footprint footprint = measure_footprint(cells, &roles)
    if not 0 <= rank < footprint.members or method == BY_NETWORK and footprint.members > MOST_WIRES:
        return False
    memcpy(plan.halo, windows, source.ndim * sizeof(Window))
    plan.constant_is_nan = make_keys(<char*> constant, source.kind, 1, &key)
    plan.method = cheapest_method(context, source, windows, &footprint) if method == CHEAPEST else method
    if plan.method == BY_NETWORK:
        plan_network(&plan.by.network, context, &views, &roles, cells, &footprint, rank)
        plan.threads, plan.workspace = plan.by.network.pipeline.threads, plan.by.network.pipeline.workspace
    else:
        plan.workspace = plan_sliding(&plan.by.sliding, context, &views, &roles, cells, &footprint, rank)
        plan.threads = plan.by.sliding.pipeline.threads
    return True


cdef bint run_rank_filter(
    RankPlan* plan, Context* context, char* source, View* cells, char* target, char* workspace
) noexcept nogil:
    """Filter `source` into `target`, with the cells that were planned for. Return False only without a NaN.

    An output whose window holds a NaN is unspecified. A maximum over the same footprint is NaN exactly there.
    """
    if plan.method == BY_NETWORK:
        return run_network(&plan.by.network, context, source, target, workspace) or plan.constant_is_nan
    return run_sliding(&plan.by.sliding, context, source, cells, target, workspace) or plan.constant_is_nan


def rank_filter(
    cnp.ndarray source not None, cnp.ndarray target not None, list given, cnp.ndarray cells not None,
    cnp.ndarray constant not None, Py_ssize_t rank, RankMethod method=CHEAPEST,
):
    """Write each footprint's value of `rank` to `target`, which lies apart. Return False only without a NaN.

    The arguments are as in `minmax_footprint`. Tests force a `method` from RANK_METHODS.
    """
    cdef Context context
    cdef RankPlan plan
    cdef View reading, writing, footprint
    cdef Window windows[<int> MOST_AXES]
    cdef bint found_nan = False
    unpack_windows(given, source.ndim, windows)
    if not view_alike(source, target, constant, &reading, &writing):
        return False
    view_cells(cells, source.ndim, windows, 1, &footprint)
    open_context(&context)
    if not prepare_rank_filter(
        &plan, &context, &reading, &writing, windows, &footprint, cnp.PyArray_DATA(constant), rank, method
    ):
        raise ValueError("the rank is out of range, or the footprint too large for a network")
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            found_nan = run_rank_filter(&plan, &context, reading.data, &footprint, writing.data, workspace)
            release(workspace)
    check(&context)
    return found_nan
