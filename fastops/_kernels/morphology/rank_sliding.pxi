"""Ranks in large footprints.

`sorting_step` follows Suomela: it sorts a block once, and keeps the window as a set of ranks while it snakes
over the block. `histogram_step` follows Perreault and Hebert, and takes constant time for boxes of uint8.
"""

from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.axes cimport Roles
from fastops._kernels.core.caches cimport L2_BYTES
from fastops._kernels.core.context cimport Context, View, raise_flag, round_up
from fastops._kernels.core.drivers cimport keep_going
from fastops._kernels.core.micro.convert cimport U8, Type
from fastops._kernels.core.parallel cimport Pieces, another, pieces_of
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.morphology.block_pipeline cimport BlockPipeline, BlockWorker
from fastops._kernels.morphology.dispatch cimport morphology_kernels
from fastops._kernels.morphology.footprints cimport BitwiseViews, Footprint, Slab, cell_at, is_box, slab_of
from fastops._kernels.morphology.micro.rank_sliding cimport Edges, Histograms, Members, SlidingKernels
from fastops._kernels.morphology.rank_filter cimport SlidingPlan


cdef enum:
    UPDATES_PER_POLL = 1 << 20
    SORT_BYTES_PER_VALUE = 3 * 8 + 4  # its key, the sort's two items, and its place in the order
    HISTOGRAM_BYTES = 17 * 16 * 2  # for a column: a coarse histogram and sixteen fine ones, of uint16
    HISTOGRAM_COLUMNS = L2_BYTES // 1310  # 400 outputs in a row, whose histograms fill 0.42 of the cache
    # The rest are estimates. Larger blocks sort each value fewer times, but spread a window's ranks further.
    LARGEST_BLOCK = 1 << 19  # values
    LARGEST_BLOCK_IN_FOOTPRINTS = 5  # the limit instead, if that is more
    SHORTEST_SIDE = 32  # of a block's outputs
    LONG_SIDE = 256  # a side is twice the window's up to this, and then no more than the window's
    SHORTEST_SINGLE_ROW = 1024  # outputs of a block, if the footprint is one row
    SINGLE_ROW_IN_WINDOWS = 4
    SINGLE_COLUMN_WIDTH = 8  # outputs across a block, if the footprint is one column
    HISTOGRAM_ROWS = 300
    FEWEST_HISTOGRAM_ROWS = 16  # fewer do not pay for clearing the histograms
    # Nanoseconds for an output, which choose the threads. A sorted block adds one for each value that enters.
    SORTING_NS_PER_SLAB = 20
    HISTOGRAM_NS = 10
    HISTOGRAM_NS_PER_SLAB = 4

cdef struct SlidingJob:
    SlidingKernels* kernels
    View* cells
    Type kind
    Py_ssize_t rank
    Edges along, aside  # the direction with the shorter edges, and the other
    Py_ssize_t length, lines  # of a block's outputs, in those two directions
    bint found_nan


cdef inline Py_ssize_t count_starts(
    char* row, char* before, Py_ssize_t stride, Py_ssize_t width
) noexcept nogil:
    """Return the number of places where `row` has a member and `before` has none."""
    cdef Py_ssize_t starts = 0, x
    if stride == 1:  # apart, so that the compiler uses vectors
        for x in range(width):
            starts += (row[x] != 0) & (before[x] == 0)
    else:
        for x in range(width):
            starts += (row[x * stride] != 0) & (before[x * stride] == 0)
    return starts


cdef Py_ssize_t count_runs(BlockPipeline* pipeline, View* cells, bint vertical) noexcept nogil:
    """Return the number of runs of members along the columns, or else the rows. Each has two ends."""
    cdef Footprint* footprint = &pipeline.footprint
    cdef Py_ssize_t width = footprint.width, runs = 0, i, y
    cdef Slab slab
    cdef char* row
    if is_box(footprint):
        return footprint.members // (footprint.height if vertical else width)
    for i in range(footprint.slabs):
        slab = slab_of(cells, &pipeline.roles, i)
        for y in range(footprint.height):
            row = cell_at(&slab, y, 0)
            if not vertical:
                runs += (row[0] != 0) + count_starts(row + slab.cell_stride, row, slab.cell_stride, width - 1)
            elif y == 0:
                runs += count_members(row, slab.cell_stride, width)
            else:
                runs += count_starts(row, row - slab.row_stride, slab.cell_stride, width)
    return runs


cdef Py_ssize_t list_ends(
    BlockPipeline* pipeline, View* cells, bint vertical, Py_ssize_t side, int32_t* offsets
) noexcept nogil:
    """List the members with no neighbour on one `side`, -1 or 1, along the columns or else the rows.

    Return their number. `offsets` gets their places among the block's values, or for side 1 those of the
    missing neighbours.
    """
    cdef Py_ssize_t height = pipeline.footprint.height, width = pipeline.footprint.width
    cdef Py_ssize_t top = 0, left = 0, bottom = height, right = width, count = 0, i, y, x, apart, start
    cdef Py_ssize_t outermost = 0 if side < 0 else (height if vertical else width) - 1
    cdef Py_ssize_t shift = 0 if side < 0 else pipeline.columns if vertical else 1
    cdef Slab slab
    cdef char* cell
    if is_box(&pipeline.footprint) and vertical:
        top, bottom = outermost, outermost + 1
    elif is_box(&pipeline.footprint):
        left, right = outermost, outermost + 1
    for i in range(pipeline.footprint.slabs):
        slab = slab_of(cells, &pipeline.roles, i)
        apart = side * (slab.row_stride if vertical else slab.cell_stride)
        for y in range(top, bottom):
            start = (i * pipeline.rows + y) * pipeline.columns + shift
            for x in range(left, right):
                cell = cell_at(&slab, y, x)
                if cell[0] and ((y if vertical else x) == outermost or not cell[apart]):
                    offsets[count] = start + x
                    count += 1
    return count


cdef void list_edges(BlockPipeline* pipeline, View* cells, bint vertical, Edges* edges) noexcept nogil:
    """List what the window loses and gains by a step down, or else to the right."""
    edges.step = pipeline.columns if vertical else 1
    edges.count = list_ends(pipeline, cells, vertical, -1, edges.leaving)
    list_ends(pipeline, cells, vertical, 1, edges.entering)


cdef bint enter_block(BlockWorker* block, Members* members, uint32_t* ranks) noexcept nogil:
    """Put the window on the block's first output. Return False if the call was cancelled."""
    cdef BlockPipeline* pipeline = block.pipeline
    cdef Footprint* footprint = &pipeline.footprint
    cdef Pieces rows = pieces_of(block.context, block.worker, footprint.height, footprint.width)
    cdef uint8_t* flags = members.flags
    cdef uint32_t* row
    cdef Py_ssize_t width = footprint.width, i, y, x
    cdef Slab slab
    for i in range(footprint.slabs):
        slab = slab_of((<SlidingJob*> block.job).cells, &pipeline.roles, i)
        while another(&rows):
            for y in range(rows.start, rows.end):
                row = ranks + (i * pipeline.rows + y) * pipeline.columns
                for x in range(width):
                    if cell_at(&slab, y, x)[0]:
                        flags[row[x]] = 255
    return keep_going(block.context, block.worker)


cdef bint snake(BlockWorker* block, Members* members, uint32_t* ranks, uint32_t* chosen) noexcept nogil:
    """Move the window to and fro over the block, and note in `chosen` each output's rank among its values.

    Return False if the call was cancelled.
    """
    cdef SlidingJob* job = <SlidingJob*> block.job
    cdef Edges still = Edges(NULL, NULL, 0, 0)
    cdef Edges back = Edges(job.along.leaving, job.along.entering, job.along.count, -job.along.step)
    cdef Edges* edges
    cdef Py_ssize_t at = 0, unpolled = 0, line, left, count, start
    job.kernels.slide(members, &still, ranks, chosen, 1)
    for line in range(job.lines):
        if line > 0:
            job.kernels.slide(members, &job.aside, ranks + at, chosen + at + job.aside.step, 1)
            at += job.aside.step
        edges, left = &back if line % 2 else &job.along, job.length - 1
        while left > 0:
            count = min(left, 1 + UPDATES_PER_POLL // edges.count)
            # A step back undoes the step forward from the place that it reaches.
            start = at + min(edges.step, 0)
            job.kernels.slide(members, edges, ranks + start, chosen + at + edges.step, count)
            at += count * edges.step
            left -= count
            unpolled += count * edges.count
            if unpolled >= UPDATES_PER_POLL:
                unpolled = 0
                if not keep_going(block.context, block.worker):
                    return False
    return True


cdef inline void look_up_ranks(
    BlockWorker* block, uint32_t* order, uint32_t* chosen, size_t size
) noexcept nogil:
    """Fill the block's results with the values, of `size` bytes, that have the chosen ranks."""
    cdef Py_ssize_t columns = block.pipeline.columns, width = block.pipeline.width, y, i
    cdef char* values = block.values
    cdef char* results = block.results
    for y in range(block.pipeline.height):
        for i in range(y * columns, y * columns + width):
            memcpy(results + i * size, values + order[chosen[i]] * size, size)


cdef void sorting_step(BlockWorker* block) noexcept nogil:
    """Make a block's results: sort its values, slide the window over their ranks, and look those up."""
    cdef BlockPipeline* pipeline = block.pipeline
    cdef SlidingJob* job = <SlidingJob*> block.job
    cdef Py_ssize_t count = values_in_block(pipeline), i
    cdef Py_ssize_t room = round_up(count, 64)
    cdef uint64_t* keys = <uint64_t*> block.spare
    cdef uint32_t* order = <uint32_t*> (keys + 3 * room)
    # These three take the sort's place.
    cdef uint32_t* ranks = <uint32_t*> keys
    cdef uint32_t* chosen = ranks + room
    cdef Members members = Members(<uint8_t*> (chosen + room), 0, 0, job.rank)
    cdef Pieces whole = pieces_of(block.context, block.worker, count, 1)
    cdef char* values
    while another(&whole):
        values = block.values + whole.start * pipeline.reader.size
        if make_keys(values, job.kind, whole.end - whole.start, keys + whole.start):
            raise_flag(&job.found_nan)
    sort_keys(keys, whole, order, keys + room)
    while another(&whole):
        for i in range(whole.start, whole.end):
            ranks[order[i]] = i
    memset(members.flags, 0, room)
    if not (enter_block(block, &members, ranks) and snake(block, &members, ranks, chosen)):
        return
    if pipeline.reader.size == 1:
        look_up_ranks(block, order, chosen, 1)
    elif pipeline.reader.size == 2:
        look_up_ranks(block, order, chosen, 2)
    elif pipeline.reader.size == 4:
        look_up_ranks(block, order, chosen, 4)
    else:
        look_up_ranks(block, order, chosen, 8)


cdef void histogram_step(BlockWorker* block) noexcept nogil:
    """Make a block's results row by row, from a histogram of each column of the window's rows."""
    cdef BlockPipeline* pipeline = block.pipeline
    cdef SlidingJob* job = <SlidingJob*> block.job
    cdef Py_ssize_t columns = pipeline.columns, tall = pipeline.footprint.height, slab, y
    cdef Py_ssize_t window = pipeline.footprint.width
    cdef Histograms histograms = Histograms(<uint16_t*> block.spare, columns, window, job.rank)
    cdef uint8_t* row
    memset(block.spare, 0, <size_t> pipeline.spare_bytes)
    for y in range(pipeline.rows):
        for slab in range(pipeline.footprint.slabs):
            row = <uint8_t*> block.values + (slab * pipeline.rows + y) * columns
            job.kernels.exchange(&histograms, row, row - tall * columns if y >= tall else NULL)
        if y >= tall - 1:
            job.kernels.search(&histograms, <uint8_t*> block.results + (y - tall + 1) * columns)
        if y % 16 == 0 and not keep_going(block.context, block.worker):
            return


cdef inline Py_ssize_t block_side(Py_ssize_t window) noexcept nogil:
    """Return the outputs along one side of a sorted block, for a window of this length along it."""
    if 2 * window < LONG_SIDE:
        return max(2 * window, <Py_ssize_t> SHORTEST_SIDE)
    return max(window, <Py_ssize_t> LONG_SIDE)


cdef void cut_sorted_blocks(BlockPipeline* pipeline) noexcept nogil:
    """Choose the blocks' shape from the footprint's, and halve it while a block takes too much memory."""
    cdef Footprint* footprint = &pipeline.footprint
    cdef Py_ssize_t height = block_side(footprint.height), width = block_side(footprint.width)
    cdef Py_ssize_t cells = footprint.slabs * footprint.height * footprint.width
    if footprint.height == 1:
        height = 1
        if footprint.slabs == 1:
            width = max(SINGLE_ROW_IN_WINDOWS * footprint.width, <Py_ssize_t> SHORTEST_SINGLE_ROW)
    elif footprint.width == 1:
        height, width = max(2 * footprint.height, <Py_ssize_t> LONG_SIDE), SINGLE_COLUMN_WIDTH
    cut_blocks(pipeline, height, width)
    while values_in_block(pipeline) > max(<Py_ssize_t> LARGEST_BLOCK, LARGEST_BLOCK_IN_FOOTPRINTS * cells):
        cut_blocks(pipeline, (pipeline.height + 1) // 2, (pipeline.width + 1) // 2)


cdef void plan_sorting(SlidingPlan* plan, View* cells) noexcept nogil:
    """Plan sorted blocks, over which the window makes its long moves the way that changes it less."""
    cdef BlockPipeline* pipeline = &plan.pipeline
    cut_sorted_blocks(pipeline)
    cdef Py_ssize_t sideways = count_runs(pipeline, cells, False)
    cdef Py_ssize_t down = count_runs(pipeline, cells, True)
    plan.vertical = down <= sideways and pipeline.height > 1
    plan.along, plan.aside = (down, sideways) if plan.vertical else (sideways, down)
    pipeline.step, pipeline.cost = sorting_step, SORTING_NS_PER_SLAB * pipeline.footprint.slabs + plan.along
    pipeline.spare_bytes = SORT_BYTES_PER_VALUE * round_up(values_in_block(pipeline), 64)


cdef void plan_histograms(BlockPipeline* pipeline) noexcept nogil:
    """Plan blocks whose column histograms stay in the second-level cache."""
    cdef Footprint* footprint = &pipeline.footprint
    cdef Py_ssize_t height = max(2 * footprint.height, <Py_ssize_t> HISTOGRAM_ROWS)
    cut_blocks(pipeline, height, max(footprint.width, <Py_ssize_t> HISTOGRAM_COLUMNS))
    pipeline.step, pipeline.cost = histogram_step, HISTOGRAM_NS + HISTOGRAM_NS_PER_SLAB * footprint.slabs
    pipeline.spare_bytes = HISTOGRAM_BYTES * pipeline.columns


cdef void lay_out_edges(SlidingPlan* plan, Workspace* workspace, SlidingJob* job) noexcept nogil:
    """Carve the lists of the window's edges, which only sorted blocks have."""
    if not plan.by_histograms:
        job.along.entering = <int32_t*> carve(workspace, plan.along * sizeof(int32_t))
        job.along.leaving = <int32_t*> carve(workspace, plan.along * sizeof(int32_t))
        job.aside.entering = <int32_t*> carve(workspace, plan.aside * sizeof(int32_t))
        job.aside.leaving = <int32_t*> carve(workspace, plan.aside * sizeof(int32_t))


cdef double plan_sliding(
    SlidingPlan* plan, Context* context, BitwiseViews* views, Roles* roles, View* cells, Footprint* footprint,
    Py_ssize_t rank,
) noexcept nogil:
    """Plan histograms for a box of bytes, or else sorted blocks. Return the bytes of the workspace."""
    cdef Workspace workspace = measuring()
    cdef SlidingJob job
    cdef bint countable = views.kind == U8 and is_box(footprint) and footprint.members < 1 << 16  # in uint16
    plan.kernels, plan.kind, plan.rank = morphology_kernels(context).rank_sliding, views.kind, rank
    plan.by_histograms = countable and roles.y.length >= FEWEST_HISTOGRAM_ROWS
    begin_blocks(&plan.pipeline, context, views, roles, footprint)
    if plan.by_histograms:
        plan_histograms(&plan.pipeline)
    else:
        plan_sorting(plan, cells)
    plan_blocks(&plan.pipeline, context)
    lay_out_edges(plan, &workspace, &job)
    lay_out_blocks(&plan.pipeline, &workspace)
    return workspace.size


cdef void orient_window(SlidingPlan* plan, View* cells, SlidingJob* job) noexcept nogil:
    """Give the job the window's edges and the block's sides, along its long moves and aside."""
    cdef BlockPipeline* pipeline = &plan.pipeline
    list_edges(pipeline, cells, plan.vertical, &job.along)
    list_edges(pipeline, cells, not plan.vertical, &job.aside)
    job.length = pipeline.height if plan.vertical else pipeline.width
    job.lines = pipeline.width if plan.vertical else pipeline.height


cdef bint run_sliding(
    SlidingPlan* plan, Context* context, char* source, View* cells, char* target, char* workspace
) noexcept nogil:
    """Filter `source` into `target`. Return whether a block held a NaN."""
    cdef BlockPipeline* pipeline = &plan.pipeline
    cdef Workspace parts = within(workspace)
    cdef SlidingJob job
    job.kernels, job.kind, job.rank = plan.kernels, plan.kind, plan.rank
    job.cells, job.found_nan = cells, False
    lay_out_edges(plan, &parts, &job)
    if not plan.by_histograms:
        orient_window(plan, cells, &job)
    run_blocks(pipeline, context, &job, source, target, &parts)
    return job.found_nan
