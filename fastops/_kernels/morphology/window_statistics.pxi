"""Sums, variances and ranks over any footprint, which can leave out NaN.

Blocks are loaded as floats, whatever the source's type, and results are float64 until they are stored. Ranks
among the values present come from a whole sorting network, or from `rank_sliding`'s window over a sorted
block, whose wanted rank then changes as NaNs enter and leave.
"""

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memset

from fastops._kernels.core.axes cimport Roles, Window
from fastops._kernels.core.context cimport MOST_AXES, Context, View, raise_flag, round_up
from fastops._kernels.core.drivers cimport (
    assign_roles, check, keep_going, open_context, reader, release, reserve, view_pair, writer,
)
from fastops._kernels.core.micro.convert cimport F32, F64, Type
from fastops._kernels.core.parallel cimport Pieces, pieces_of
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.morphology.block_pipeline cimport BlockPipeline, BlockWorker
from fastops._kernels.morphology.dispatch cimport morphology_kernels
from fastops._kernels.morphology.footprints cimport BitwiseViews, Footprint, Slab, cell_at, slab_of
from fastops._kernels.morphology.micro.rank_network cimport MOST_COMPARATORS, MOST_WIRES, WIRE_BYTES, Network
from fastops._kernels.morphology.micro.rank_sliding cimport Edges, Members, SlidingKernels
from fastops._kernels.morphology.micro.window_statistics cimport (
    WINDOW_DEVIATION, WINDOW_MEAN, WINDOW_SUM, WINDOW_VARIANCE, RankRule, WindowCells, WindowKernels,
    WindowMoment, mean_of_two,
)
from fastops._kernels.morphology.rank_filter cimport BY_NETWORK, BY_SLIDING, CHEAPEST, RankMethod, SlidingPlan


WINDOW_MOMENTS = {"sum": WINDOW_SUM, "mean": WINDOW_MEAN, "var": WINDOW_VARIANCE, "std": WINDOW_DEVIATION}

cdef enum:  # estimates
    DIRECT_BLOCK_OUTPUTS = 1 << 14  # so that a block of float64 and its results stay in the second cache
    DIRECT_BLOCK_WIDTH = 512
    TERMS_PER_POLL = 1 << 22
cdef double NS_PER_WINDOW_TERM = 0.1, NS_PER_SORTED_PAIR = 0.15

cdef struct WindowPlan:
    SlidingPlan sliding  # has the pipeline of every method
    bint slides
    double workspace

cdef struct WindowJob:
    SlidingJob sliding  # first, as `snake` takes the job for one
    WindowKernels* kernels
    WindowCells cells
    WindowMoment moment
    bint omits, gave_nan
    RankRule rule  # its ranks are NULL for a moment
    Network network

cdef struct GappedMembers:  # the window over a sorted block whose NaNs have the ranks from `numbers` on
    Members members  # first, as `snake` hands this to `slide_over_gaps`
    BlockWorker* block
    uint32_t* order
    uint32_t* chosen
    uint32_t numbers
    Py_ssize_t present


cdef void note_nan(BlockWorker* block) noexcept nogil:
    """Raise the job's flag if one of the block's results is NaN."""
    cdef Py_ssize_t y, x
    cdef double* row
    cdef bint found = False
    for y in range(block.pipeline.height):
        row = <double*> block.results + y * block.pipeline.columns
        for x in range(block.pipeline.width):
            found |= row[x] != row[x]
    if found:
        raise_flag(&(<WindowJob*> block.job).gave_nan)


cdef void direct_step(BlockWorker* block) noexcept nogil:
    """Make a block's results row by row, each from all the values of its own window."""
    cdef BlockPipeline* pipeline = block.pipeline
    cdef WindowJob* job = <WindowJob*> block.job
    cdef Py_ssize_t unpolled = 0, y
    cdef char* values
    cdef double* out
    for y in range(pipeline.height):
        values = block.values + y * pipeline.columns * pipeline.reader.work_size
        out = <double*> block.results + y * pipeline.columns
        if job.rule.ranks == NULL:
            job.kernels.moments(<double*> values, &job.cells, job.moment, job.omits, out, pipeline.width)
        else:
            job.kernels.select[pipeline.reader.work == F64](
                values, &job.cells, &job.network, &job.rule, block.spare, out, pipeline.width
            )
        unpolled += pipeline.width * job.cells.count
        if unpolled > TERMS_PER_POLL:
            unpolled = 0
            if not keep_going(block.context, block.worker):
                return
    note_nan(block)


cdef inline double block_value(BlockWorker* block, Py_ssize_t i) noexcept nogil:
    return (<double*> block.values)[i] if block.pipeline.reader.work == F64 else (<float*> block.values)[i]


cdef void slide_over_gaps(
    Members* members, Edges* edges, uint32_t* ranks, uint32_t* out, Py_ssize_t count
) noexcept nogil:
    """Do as the kernels' `slide`, but want the rule's rank at each step, and write the block's results."""
    cdef GappedMembers* window = <GappedMembers*> members
    cdef BlockWorker* block = window.block
    cdef WindowJob* job = <WindowJob*> block.job
    cdef SlidingKernels* kernels = morphology_kernels(block.context).rank_sliding
    cdef Edges still = Edges(NULL, NULL, 0, 0)
    cdef Py_ssize_t present = window.present, rank, _, k
    cdef uint32_t numbers = window.numbers
    cdef double value
    for _ in range(count):
        for k in range(edges.count):
            present += <int> (ranks[edges.entering[k]] < numbers) - <int> (ranks[edges.leaving[k]] < numbers)
        rank = job.rule.ranks[present]
        members.wanted = max(rank, 0)
        kernels.slide(members, edges, ranks, out, 1)
        value = block_value(block, window.order[out[0]]) if rank >= 0 else NAN
        if rank >= 0 and job.rule.halves and not present & 1:
            members.wanted += 1
            kernels.slide(members, &still, ranks, out, 1)
            value = mean_of_two(value, block_value(block, window.order[out[0]]))
        (<double*> block.results)[out - window.chosen] = value
        ranks += edges.step
        out += edges.step
    window.present = present


cdef SlidingKernels over_gaps = SlidingKernels(slide_over_gaps, NULL, NULL)


cdef Py_ssize_t keys_with_nan_last(BlockWorker* block, Py_ssize_t count, uint64_t* keys) noexcept nogil:
    """Make the keys of a block's values, and return how many of those are numbers.

    A NaN comes just after the largest, which keeps the range that the radix sort has to cover.
    """
    cdef Py_ssize_t numbers = 0, i
    cdef uint64_t largest = 0
    if not make_keys(block.values, block.pipeline.reader.work, count, keys):
        return count
    for i in range(count):
        if block_value(block, i) == block_value(block, i):
            largest, numbers = max(largest, keys[i]), numbers + 1
    for i in range(count):
        if block_value(block, i) != block_value(block, i):
            keys[i] = largest + 1
    return numbers


cdef void gapped_sorting_step(BlockWorker* block) noexcept nogil:
    """Make a block's results as `sorting_step` does, with the same use of the spare memory."""
    cdef Py_ssize_t count = values_in_block(block.pipeline), i
    cdef Py_ssize_t room = round_up(count, 64)
    cdef uint64_t* keys = <uint64_t*> block.spare
    cdef uint32_t* ranks = <uint32_t*> keys
    cdef GappedMembers window
    window.block, window.order, window.chosen = block, <uint32_t*> (keys + 3 * room), ranks + room
    window.members, window.present = Members(<uint8_t*> (window.chosen + room), 0, 0, 0), 0
    window.numbers = keys_with_nan_last(block, count, keys)
    sort_keys(keys, pieces_of(block.context, block.worker, count, 1), window.order, keys + room)
    if not keep_going(block.context, block.worker):
        return
    for i in range(count):
        ranks[window.order[i]] = i
    memset(window.members.flags, 0, room)
    if not enter_block(block, &window.members, ranks):
        return
    for i in range(window.numbers):
        window.present += window.members.flags[i] & 1
    if snake(block, &window.members, ranks, window.chosen):
        note_nan(block)


cdef void place_members(BlockPipeline* pipeline, View* numbering, int32_t* offsets) noexcept nogil:
    """List the members' places among a block's values. `numbering` counts them from 1, and is 0 elsewhere."""
    cdef Py_ssize_t i, y, x
    cdef int32_t number
    cdef Slab slab
    for i in range(pipeline.footprint.slabs):
        slab = slab_of(numbering, &pipeline.roles, i)
        for y in range(pipeline.footprint.height):
            for x in range(pipeline.footprint.width):
                number = (<int32_t*> cell_at(&slab, y, x))[0]
                if number:
                    offsets[number - 1] = (i * pipeline.rows + y) * pipeline.columns + x


cdef void lay_out_windows(WindowPlan* plan, Workspace* workspace, WindowJob* job) noexcept nogil:
    """Carve the lists that all workers share."""
    if plan.slides:
        lay_out_edges(&plan.sliding, workspace, &job.sliding)
    else:
        job.cells.offsets = <int32_t*> carve(workspace, job.cells.count * sizeof(int32_t))
        job.network.comparators = <uint16_t*> carve(workspace, 2 * MOST_COMPARATORS * sizeof(uint16_t))


cdef void plan_direct(BlockPipeline* pipeline, bint ranks) noexcept nogil:
    """Plan blocks in which every window is summed or sorted anew."""
    cdef Footprint* footprint = &pipeline.footprint
    cdef Py_ssize_t members = footprint.members, cells = footprint.slabs * footprint.height * footprint.width
    cdef Py_ssize_t width = min(pipeline.roles.x.length, <Py_ssize_t> DIRECT_BLOCK_WIDTH)
    if pipeline.roles.y.length == 1:
        width = DIRECT_BLOCK_OUTPUTS
    cut_blocks(pipeline, 1 + DIRECT_BLOCK_OUTPUTS // (width * footprint.slabs), width)
    while values_in_block(pipeline) > max(<Py_ssize_t> LARGEST_BLOCK, LARGEST_BLOCK_IN_FOOTPRINTS * cells):
        cut_blocks(pipeline, (pipeline.height + 1) // 2, (pipeline.width + 1) // 2)
    pipeline.step, pipeline.spare_bytes = direct_step, ranks * (members + 1) * WIRE_BYTES
    pipeline.cost = 1 + members * (NS_PER_SORTED_PAIR * members ** 0.5 if ranks else NS_PER_WINDOW_TERM)


cdef void prepare_window_statistic(
    WindowPlan* plan, WindowJob* job, Context* context, BitwiseViews* views, Window* windows, View* cells,
    RankMethod method,
) noexcept nogil:
    """Plan the job's moment or ranks. `views.kind` is the float type in which blocks are loaded."""
    cdef BlockPipeline* pipeline = &plan.sliding.pipeline
    cdef Workspace workspace = measuring()
    cdef View loaded = views.source
    cdef Roles roles
    assign_roles(&views.source, &views.target, windows, -1, &roles)
    cdef Footprint footprint = measure_footprint(cells, &roles)
    begin_blocks(pipeline, context, views, &roles, &footprint)
    pipeline.reader = reader(context, &views.source, &pipeline.roles, views.kind)
    pipeline.writer = writer(context, &views.target, &pipeline.roles, F64, False)
    loaded.kind = views.kind
    if method == CHEAPEST or footprint.members > MOST_WIRES:
        method = cheapest_method(context, &loaded, windows, &footprint)
    plan.slides, plan.sliding.by_histograms = job.rule.ranks != NULL and method == BY_SLIDING, False
    if plan.slides:
        plan_sorting(&plan.sliding, cells)
        pipeline.step = gapped_sorting_step
    else:
        plan_direct(pipeline, job.rule.ranks != NULL)
    pipeline.spare_bytes = max(pipeline.spare_bytes, <double> pipeline.columns * sizeof(double))
    plan_blocks(pipeline, context)
    job.kernels, job.cells.count = morphology_kernels(context).window_statistics, footprint.members
    lay_out_windows(plan, &workspace, job)
    lay_out_blocks(pipeline, &workspace)
    plan.workspace = workspace.size


cdef void run_window_statistic(
    WindowPlan* plan, WindowJob* job, Context* context, BitwiseViews* views, View* cells, View* numbering,
    char* workspace,
) noexcept nogil:
    """Filter the source into the target, which lies apart from it."""
    cdef BlockPipeline* pipeline = &plan.sliding.pipeline
    cdef Workspace parts = within(workspace)
    lay_out_windows(plan, &parts, job)
    if plan.slides:
        job.sliding.kernels, job.sliding.cells = &over_gaps, cells
        orient_window(&plan.sliding, cells, &job.sliding)
    else:
        place_members(pipeline, numbering, job.cells.offsets)
    if job.rule.ranks != NULL and not plan.slides:
        job.network.length = morphology_kernels(context).rank_network.sorting_network(
            job.cells.count, job.network.comparators
        )
    run_blocks(pipeline, context, job, views.source.data, views.target.data, &parts)


cdef bint window_statistic(
    WindowJob* job, cnp.ndarray source, cnp.ndarray target, list given, cnp.ndarray cells, double cval,
    Type work, RankMethod method,
) except -1:
    """Check the arrays, prepare the job and run it. Return whether a result was NaN."""
    cdef Context context
    cdef WindowPlan plan
    cdef BitwiseViews views
    cdef View footprint, numbering
    cdef Window windows[<int> MOST_AXES]
    unpack_windows(given, source.ndim, windows)
    if not view_pair(source, target, &views.source, &views.target):
        return False
    numbers = cnp.PyArray_EMPTY(cells.ndim, cells.shape, cnp.NPY_INT32, 0)
    members = cells.astype(bool)
    members.cumsum(out=numbers.reshape(-1))
    numbers *= members
    view_cells(cells, source.ndim, windows, 1, &footprint)
    view_cells(numbers, source.ndim, windows, sizeof(int32_t), &numbering)
    if not members.any():
        raise ValueError("the footprint has no member")
    views.kind, views.cval, job.gave_nan = work, cval, False
    open_context(&context)
    prepare_window_statistic(&plan, job, &context, &views, windows, &footprint, method)
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            run_window_statistic(&plan, job, &context, &views, &footprint, &numbering, workspace)
            release(workspace)
    check(&context)
    return job.gave_nan


def moment_filter(
    cnp.ndarray source not None, cnp.ndarray target not None, list given, cnp.ndarray cells not None,
    double cval, WindowMoment moment, bint omits,
):
    """Write one of WINDOW_MOMENTS of each footprint to `target`, which lies apart. Return whether one is NaN.

    The arrays have any types, and the footprint spans at most 2**26 cells. With `omits`, NaN is left out.
    """
    cdef WindowJob job
    job.moment, job.omits, job.rule = moment, omits, RankRule(NULL, False)
    return window_statistic(&job, source, target, given, cells, cval, F64, BY_NETWORK)


def gapped_rank_filter(
    cnp.ndarray source not None, cnp.ndarray target not None, list given, cnp.ndarray cells not None,
    double cval, cnp.ndarray ranks not None, bint halves, bint in_float32, RankMethod method=CHEAPEST,
):
    """Do as `moment_filter`, but write the value that a RankRule of `ranks` and `halves` chooses.

    With `in_float32`, that type holds every value and `cval`.
    """
    cdef WindowJob job
    cdef Py_ssize_t members = cells.astype(bool).sum(), present
    if ranks.dtype != "int32" or not cnp.PyArray_ISCARRAY_RO(ranks) or cnp.PyArray_SIZE(ranks) != members + 1:
        raise ValueError("the ranks must be int32, with one for each number of values present")
    job.rule = RankRule(<int32_t*> cnp.PyArray_DATA(ranks), halves)
    for present in range(members + 1):
        if job.rule.ranks[present] >= max(present - (halves and not present & 1), 0):
            raise ValueError("a rank lies beyond the values present")
    return window_statistic(&job, source, target, given, cells, cval, F32 if in_float32 else F64, method)
