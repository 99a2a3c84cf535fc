"""The loops around filters that need a whole block of one channel at once, where `strips` gives rows."""

from libc.string cimport memset

from fastops._kernels.core.axes cimport Axis, Roles, Window, resolve
from fastops._kernels.core.context cimport LINE, Context, divide_up, round_up
from fastops._kernels.core.drivers cimport (
    allocate, assign_roles, fill, keep_going, locate_plane, place_tile, read_row, reader, release, reserve,
    threads_for, write_row, writer,
)
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.row_io cimport Tile
from fastops._kernels.morphology.block_pipeline cimport Block, Blocks
from fastops._kernels.morphology.footprints cimport Footprint, Selection


cdef enum:
    VALUES_PER_POLL = 1 << 18


cdef void assign_planes(Blocks* blocks, Window* windows) noexcept nogil:
    """Choose the roles, with each channel a plane of its own."""
    cdef Roles* roles = &blocks.roles
    assign_roles(&blocks.selection.source, &blocks.selection.target, windows, -1, roles)
    if roles.channel.length > 1:
        roles.outer[roles.outer_count] = roles.channel
        roles.outer_count += 1
        memset(&roles.channel, 0, sizeof(Axis))
        roles.channel.length = 1


cdef void cut(Blocks* blocks, Py_ssize_t height, Py_ssize_t width) noexcept nogil:
    """Make all blocks alike, with at most so many outputs. The last ones overlap their neighbours."""
    cdef Roles* roles = &blocks.roles
    blocks.height = divide_up(roles.y.length, divide_up(roles.y.length, height))
    blocks.width = divide_up(roles.x.length, divide_up(roles.x.length, width))
    blocks.rows = blocks.height + blocks.footprint.height - 1
    blocks.columns = blocks.width + blocks.footprint.width - 1


cdef void one_block(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef Blocks* blocks = <Blocks*> argument
    cdef Block* block = blocks.workers + worker
    cdef Roles* roles = &blocks.roles
    cdef Py_ssize_t slabs = blocks.footprint.slabs, size = blocks.reader.size, pitch = blocks.columns * size
    cdef Py_ssize_t plane = task // (blocks.across * blocks.down), x = task % blocks.across * blocks.width
    cdef Py_ssize_t y = task // blocks.across % blocks.down * blocks.height
    cdef Py_ssize_t left = min(x, roles.x.length - blocks.width), top = min(y, roles.y.length - blocks.height)
    cdef char** planes = <char**> (block.room + round_up(<Py_ssize_t> blocks.room, LINE))
    cdef char* row = block.values
    cdef double cval = blocks.selection.cval
    cdef Py_ssize_t unpolled = 0, slab, i, at, offset
    cdef Tile tile
    if not keep_going(blocks.context, worker):
        return
    offset = locate_plane(roles, plane, blocks.selection.source.data, slabs, planes)
    tile.borders = <Py_ssize_t*> (planes + slabs)
    place_tile(&tile, roles, left, blocks.width)
    for slab in range(slabs):
        for i in range(blocks.rows):
            at = resolve(&roles.y, top + i - roles.y.window.before)
            if at < 0 or planes[slab] == NULL:
                fill(row, blocks.columns, blocks.reader.work, cval)
            else:
                read_row(&blocks.reader, &tile, planes[slab] + at * roles.y.source, cval, NULL, row)
            row += pitch
            unpolled += blocks.columns
            if unpolled > VALUES_PER_POLL:
                unpolled = 0
                if not keep_going(blocks.context, worker):
                    return
    blocks.solve(block)
    tile.start, tile.pixels = x, left + blocks.width - x
    for i in range(y - top, blocks.height if keep_going(blocks.context, worker) else 0):
        row = blocks.selection.target.data + offset + (top + i) * roles.y.target
        write_row(&blocks.writer, &tile, block.results + i * pitch + (x - left) * size, NULL, row)


cdef void run_blocks(Blocks* blocks) noexcept nogil:
    """The source and the target lie apart. All memory is claimed before the first write."""
    cdef Context* context = blocks.context
    cdef Roles* roles = &blocks.roles
    cdef Selection* selection = &blocks.selection
    cdef Footprint* footprint = &blocks.footprint
    cdef Block* block
    cdef Py_ssize_t tasks, values, results, pointers = footprint.slabs + footprint.width
    cdef int threads, i
    blocks.reader = reader(context, &selection.source, roles, selection.source.kind)
    blocks.writer = writer(context, &selection.target, roles, selection.target.kind, False)
    blocks.down = divide_up(roles.y.length, blocks.height)
    blocks.across = divide_up(roles.x.length, blocks.width)
    tasks = blocks.down * blocks.across
    for i in range(roles.outer_count):
        tasks *= roles.outer[i].length
    threads = min(threads_for(context, blocks.cost * tasks * blocks.height * blocks.width), tasks)
    values = round_up(footprint.slabs * blocks.rows * blocks.columns * blocks.reader.size, LINE)
    results = round_up(blocks.height * blocks.columns * blocks.reader.size, LINE)
    blocks.workers = <Block*> allocate(context, threads * sizeof(Block))
    if blocks.workers == NULL:
        return
    for i in range(threads):
        block = blocks.workers + i
        block.blocks, block.worker = blocks, i
        block.values = reserve(context, values + results + blocks.room + LINE + pointers * sizeof(void*))
        if block.values != NULL:
            block.results, block.room = block.values + values, block.values + values + results
    if not context.out_of_memory:
        share_tasks(context, one_block, blocks, tasks, threads)
    for i in range(threads):
        release(blocks.workers[i].values)
    release(<char*> blocks.workers)
