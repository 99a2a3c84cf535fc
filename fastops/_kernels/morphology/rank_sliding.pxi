"""Ranks in large footprints.

`by_sorting` follows Suomela: it sorts a block once, and keeps the window as a set of ranks while it snakes
over the block. `by_histograms` follows Perreault and Hebert, and takes constant time for boxes of uint8.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.context cimport MOST_AXES, Context, raise_flag, round_up
from fastops._kernels.core.drivers cimport active_context, allocate, check, keep_going, open_context, release
from fastops._kernels.core.micro.convert cimport U8
from fastops._kernels.core.parallel cimport Pieces, another, pieces_of
from fastops._kernels.morphology.block_pipeline cimport Block, Blocks
from fastops._kernels.morphology.dispatch cimport morphology_kernels
from fastops._kernels.morphology.footprints cimport Footprint
from fastops._kernels.morphology.micro.rank_sliding cimport CountingKernels, Edges, Histograms, Members


cdef enum:
    UPDATES_PER_POLL = 1 << 20
    LARGEST_BLOCK = 1 << 19  # values, unless the footprint itself is a fifth of that
    HISTOGRAM_COLUMNS = 400  # outputs in a row; each column takes 544 bytes of the second-level cache
    HISTOGRAM_ROWS = 300

cdef struct SlidingJob:
    CountingKernels* kernels
    Py_ssize_t rank
    Edges along, aside  # the direction with the shorter edges, and the other
    Py_ssize_t length, lines  # of a block's outputs, in those two directions
    bint found_nan


cdef Py_ssize_t list_edges(Blocks* blocks, bint vertical, Edges* edges) noexcept nogil:
    """Fill the edges' lists, unless they are NULL, and return their length."""
    cdef Footprint* footprint = &blocks.footprint
    cdef Py_ssize_t apart = footprint.width if vertical else 1
    cdef Py_ssize_t last = (footprint.height if vertical else footprint.width) - 1
    cdef Py_ssize_t gained = 0, lost = 0, slab, y, x, place, offset
    cdef uint8_t* cell = footprint.cells
    edges.step = blocks.columns if vertical else 1
    for slab in range(footprint.slabs):
        for y in range(footprint.height):
            for x in range(footprint.width):
                place, offset = y if vertical else x, (slab * blocks.rows + y) * blocks.columns + x
                if cell[0] and (place == 0 or not cell[-apart]):
                    if edges.leaving != NULL:
                        edges.leaving[lost] = offset
                    lost += 1
                if cell[0] and (place == last or not cell[apart]) and edges.entering != NULL:
                    edges.entering[gained] = offset + edges.step
                    gained += 1
                cell += 1
    return lost


cdef bint enter_block(Block* block, Members* members, uint32_t* ranks) noexcept nogil:
    """Put the window on the block's first output. False if the call was cancelled."""
    cdef Blocks* blocks = block.blocks
    cdef Footprint* footprint = &blocks.footprint
    cdef uint8_t* cell = footprint.cells
    cdef Pieces rows = pieces_of(blocks.context, block.worker, footprint.height, footprint.width)
    cdef Py_ssize_t slab, y, x
    for slab in range(footprint.slabs):
        while another(&rows):
            for y in range(rows.start, rows.end):
                for x in range(footprint.width):
                    if cell[x]:
                        members.flags[ranks[(slab * blocks.rows + y) * blocks.columns + x]] = 255
                cell += footprint.width
    return keep_going(blocks.context, block.worker)


cdef bint snake(Block* block, Members* members, uint32_t* ranks, uint32_t* chosen) noexcept nogil:
    """Find each output's rank in the block. False if the call was cancelled."""
    cdef SlidingJob* job = <SlidingJob*> block.blocks.job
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
                if not keep_going(block.blocks.context, block.worker):
                    return False
    return True


cdef inline void look_up(Block* block, uint32_t* order, uint32_t* chosen, size_t size) noexcept nogil:
    cdef Py_ssize_t columns = block.blocks.columns, width = block.blocks.width, y, i
    cdef char* values = block.values
    cdef char* results = block.results
    for y in range(block.blocks.height):
        for i in range(y * columns, y * columns + width):
            memcpy(results + i * size, values + order[chosen[i]] * size, size)


cdef void sort_and_slide(Block* block) noexcept nogil:
    cdef Blocks* blocks = block.blocks
    cdef SlidingJob* job = <SlidingJob*> blocks.job
    cdef Py_ssize_t count = blocks.footprint.slabs * blocks.rows * blocks.columns, i
    cdef Py_ssize_t room = round_up(count, 64)
    cdef uint64_t* keys = <uint64_t*> block.room
    cdef uint32_t* order = <uint32_t*> (keys + 3 * room)
    # These three take the sort's place.
    cdef uint32_t* ranks = <uint32_t*> keys
    cdef uint32_t* chosen = ranks + room
    cdef Members members = Members(<uint8_t*> (chosen + room), 0, 0, job.rank)
    cdef Pieces whole = pieces_of(blocks.context, block.worker, count, 1)
    cdef char* values
    while another(&whole):
        values = block.values + whole.start * blocks.reader.size
        if make_keys(values, blocks.selection.kind, whole.end - whole.start, keys + whole.start):
            raise_flag(&job.found_nan)
    sort_keys(keys, whole, order, keys + room)
    while another(&whole):
        for i in range(whole.start, whole.end):
            ranks[order[i]] = i
    memset(members.flags, 0, room)
    if not (enter_block(block, &members, ranks) and snake(block, &members, ranks, chosen)):
        return
    if blocks.reader.size == 1:
        look_up(block, order, chosen, 1)
    elif blocks.reader.size == 2:
        look_up(block, order, chosen, 2)
    elif blocks.reader.size == 4:
        look_up(block, order, chosen, 4)
    else:
        look_up(block, order, chosen, 8)


cdef inline Py_ssize_t side_for(Py_ssize_t window) noexcept nogil:
    """Larger blocks sort each value fewer times, but leave the window's ranks further apart."""
    return max(2 * window, 32) if window < 128 else max(window, 256)


cdef void run_sorting(Blocks* blocks, SlidingJob* job) noexcept nogil:
    cdef Footprint* footprint = &blocks.footprint
    cdef Py_ssize_t height = side_for(footprint.height), width = side_for(footprint.width)
    cdef Py_ssize_t cells = footprint.slabs * footprint.height * footprint.width
    if footprint.height == 1:
        height, width = 1, max(4 * footprint.width, 1024) if footprint.slabs == 1 else width
    elif footprint.width == 1:
        height, width = max(2 * footprint.height, 256), 8
    cut(blocks, height, width)
    while footprint.slabs * blocks.rows * blocks.columns > max(LARGEST_BLOCK, 5 * cells):
        cut(blocks, (blocks.height + 1) // 2, (blocks.width + 1) // 2)
    memset(&job.along, 0, sizeof(Edges))
    cdef Py_ssize_t sideways = list_edges(blocks, False, &job.along)
    cdef Py_ssize_t down = list_edges(blocks, True, &job.along)
    cdef bint vertical = down <= sideways and blocks.height > 1
    cdef int32_t* lists = <int32_t*> allocate(blocks.context, 2 * (sideways + down) * sizeof(int32_t))
    if lists == NULL:
        return
    cdef Py_ssize_t n = down if vertical else sideways, rest = sideways + down - n
    job.along, job.aside = Edges(lists, lists + n, n, 0), Edges(lists + 2 * n, lists + 2 * n + rest, rest, 0)
    list_edges(blocks, vertical, &job.along)
    list_edges(blocks, not vertical, &job.aside)
    job.length, job.lines = (blocks.height, blocks.width) if vertical else (blocks.width, blocks.height)
    blocks.room = 28.0 * round_up(footprint.slabs * blocks.rows * blocks.columns, 64)
    blocks.solve, blocks.cost = sort_and_slide, 20.0 * footprint.slabs + n
    run_blocks(blocks)
    release(<char*> lists)


cdef void count_columns(Block* block) noexcept nogil:
    cdef Blocks* blocks = block.blocks
    cdef SlidingJob* job = <SlidingJob*> blocks.job
    cdef Py_ssize_t columns = blocks.columns, tall = blocks.footprint.height, slab, y
    cdef Histograms histograms = Histograms(<uint16_t*> block.room, columns, blocks.footprint.width, job.rank)
    cdef uint8_t* row
    memset(block.room, 0, <size_t> blocks.room)
    for y in range(blocks.rows):
        for slab in range(blocks.footprint.slabs):
            row = <uint8_t*> block.values + (slab * blocks.rows + y) * columns
            job.kernels.exchange(&histograms, row, row - tall * columns if y >= tall else NULL)
        if y >= tall - 1:
            job.kernels.search(&histograms, <uint8_t*> block.results + (y - tall + 1) * columns)
        if y % 16 == 0 and not keep_going(blocks.context, block.worker):
            return


cdef void run_histograms(Blocks* blocks) noexcept nogil:
    cdef Footprint* footprint = &blocks.footprint
    cut(blocks, max(2 * footprint.height, HISTOGRAM_ROWS), max(footprint.width, HISTOGRAM_COLUMNS))
    blocks.room = 17.0 * 16 * sizeof(uint16_t) * blocks.columns
    blocks.solve, blocks.cost = count_columns, 10.0 + 4 * footprint.slabs
    run_blocks(blocks)


def rank_by_sliding(
    cnp.ndarray source, cnp.ndarray target, list given, cnp.ndarray cells not None,
    cnp.ndarray constant not None, Py_ssize_t rank,
):
    """As `networks.select`, for a footprint whose bounding box has at most 2**26 cells."""
    cdef Context context
    cdef Blocks blocks
    cdef SlidingJob job
    cdef Footprint* footprint = &blocks.footprint
    cdef Window windows[<int> MOST_AXES]
    unpack_windows(given, source.ndim, windows)
    if not view_selection(source, target, constant, &blocks.selection):
        return False
    open_context(&context)
    assign_planes(&blocks, windows)
    cells = arranged(cells, &blocks.roles)
    view_footprint(cells, &blocks.roles, footprint)
    if not 0 <= rank < footprint.members:
        raise ValueError("the rank is out of range")
    job.kernels, job.rank, job.found_nan = morphology_kernels(active_context()).rank_sliding, rank, False
    blocks.context, blocks.job = &context, &job
    cdef bint is_box = footprint.members == footprint.slabs * footprint.height * footprint.width
    cdef bint countable = blocks.selection.kind == U8 and is_box and footprint.members < 1 << 16
    with nogil:
        if countable and blocks.roles.y.length >= 16:  # fewer rows do not pay for clearing the histograms
            run_histograms(&blocks)
        else:
            run_sorting(&blocks, &job)
    check(&context)
    return job.found_nan
