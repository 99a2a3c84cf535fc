"""The loops around filters that need a whole block of one channel at once, not a ring of rows.

An operator may give the pipeline codecs that convert. Its spare memory must then hold a row of the block.
"""

from libc.string cimport memset

from fastops._kernels.core.axes cimport Axis, Roles, copy_roles, resolve
from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport (
    fill, keep_going, locate_plane, place_tile, read_row, reader, threads_for, write_row, writer,
)
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.row_io cimport Tile
from fastops._kernels.core.workspace cimport Workspace, carve
from fastops._kernels.morphology.block_pipeline cimport BlockPipeline, BlockWorker
from fastops._kernels.morphology.footprints cimport BitwiseViews, Footprint


cdef enum:
    VALUES_PER_POLL = 1 << 18
    BLOCK_SLACK = 128  # bytes after the values and the results, where a step's last two vectors may end


cdef void begin_blocks(
    BlockPipeline* pipeline, Context* context, BitwiseViews* views, Roles* given, Footprint* footprint
) noexcept nogil:
    """Give a pipeline its arrays' layout and its footprint, with each channel a plane of its own."""
    cdef Roles* roles = &pipeline.roles
    copy_roles(given, roles)
    if roles.channel.length > 1:
        roles.outer[roles.outer_count] = roles.channel
        roles.outer_count += 1
        memset(&roles.channel, 0, sizeof(Axis))
        roles.channel.length = 1
    pipeline.footprint, pipeline.cval = footprint[0], views.cval
    pipeline.reader = reader(context, &views.source, roles, views.source.kind)
    pipeline.writer = writer(context, &views.target, roles, views.target.kind, False)


cdef void cut_blocks(BlockPipeline* pipeline, Py_ssize_t height, Py_ssize_t width) noexcept nogil:
    """Make all blocks alike, with at most so many outputs. The last ones overlap their neighbours."""
    cdef Roles* roles = &pipeline.roles
    pipeline.height = divide_up(roles.y.length, divide_up(roles.y.length, height))
    pipeline.width = divide_up(roles.x.length, divide_up(roles.x.length, width))
    pipeline.rows = pipeline.height + pipeline.footprint.height - 1
    pipeline.columns = pipeline.width + pipeline.footprint.width - 1


cdef inline Py_ssize_t values_in_block(BlockPipeline* pipeline) noexcept nogil:
    """Return the number of values that a block's windows hold."""
    return pipeline.footprint.slabs * pipeline.rows * pipeline.columns


cdef void plan_blocks(BlockPipeline* pipeline, Context* context) noexcept nogil:
    """Count the blocks of a pipeline that has been cut and given its step, and choose the threads."""
    cdef Roles* roles = &pipeline.roles
    cdef int i
    pipeline.down = divide_up(roles.y.length, pipeline.height)
    pipeline.across = divide_up(roles.x.length, pipeline.width)
    pipeline.tasks = pipeline.down * pipeline.across
    for i in range(roles.outer_count):
        pipeline.tasks *= roles.outer[i].length
    cdef double nanoseconds = pipeline.cost * pipeline.tasks * pipeline.height * pipeline.width
    pipeline.threads = min(threads_for(context, nanoseconds), pipeline.tasks)


cdef BlockWorker* lay_out_blocks(BlockPipeline* pipeline, Workspace* workspace) noexcept nogil:
    """Carve the workers and their memory. Return the workers, or NULL while only measuring."""
    cdef BlockWorker* workers = <BlockWorker*> carve(workspace, pipeline.threads * sizeof(BlockWorker))
    cdef BlockWorker unused
    cdef BlockWorker* block
    cdef double size = pipeline.reader.work_size, result_size = pipeline.writer.work_size
    cdef int i
    for i in range(pipeline.threads):
        block = workers + i if workers != NULL else &unused
        block.values = carve(workspace, size * values_in_block(pipeline) + BLOCK_SLACK)
        block.results = carve(workspace, result_size * pipeline.height * pipeline.columns + BLOCK_SLACK)
        block.spare = carve(workspace, pipeline.spare_bytes)
        block.planes = <char**> carve(workspace, pipeline.footprint.slabs * sizeof(char*))
        block.borders = <Py_ssize_t*> carve(workspace, pipeline.footprint.width * sizeof(Py_ssize_t))
    return workers


cdef bint load_block(BlockWorker* block, Tile* tile, Py_ssize_t top) noexcept nogil:
    """Fill block.values for the tile's outputs from row `top` on. Return False if the call was cancelled."""
    cdef BlockPipeline* pipeline = block.pipeline
    cdef Axis* axis = &pipeline.roles.y
    cdef char* row = block.values
    cdef char* source
    cdef Py_ssize_t unpolled = 0, slab, i, y
    for slab in range(pipeline.footprint.slabs):
        for i in range(pipeline.rows):
            y = resolve(axis, top + i - axis.window.before)
            if y < 0 or block.planes[slab] == NULL:
                fill(row, pipeline.columns, pipeline.reader.work, pipeline.cval)
            else:
                source = block.planes[slab] + y * axis.source
                read_row(&pipeline.reader, tile, source, pipeline.cval, block.spare, row)
            row += pipeline.columns * pipeline.reader.work_size
            unpolled += pipeline.columns
            if unpolled > VALUES_PER_POLL:
                unpolled = 0
                if not keep_going(block.context, block.worker):
                    return False
    return True


cdef void filter_block(void* workers, Py_ssize_t task, int worker) noexcept nogil:
    """Load a block, take the operator's step, and store the outputs from (y, x) on, which are its own.

    A block that would cross the plane's end starts earlier instead, at (top, left).
    """
    cdef BlockWorker* block = <BlockWorker*> workers + worker
    cdef BlockPipeline* pipeline = block.pipeline
    cdef Roles* roles = &pipeline.roles
    cdef Py_ssize_t plane = task // (pipeline.across * pipeline.down)
    cdef Py_ssize_t y = task // pipeline.across % pipeline.down * pipeline.height
    cdef Py_ssize_t x = task % pipeline.across * pipeline.width
    cdef Py_ssize_t top = min(y, roles.y.length - pipeline.height)
    cdef Py_ssize_t left = min(x, roles.x.length - pipeline.width), offset, i
    cdef char* results
    cdef char* target
    cdef Tile tile
    if not keep_going(block.context, worker):
        return
    offset = locate_plane(roles, plane, block.source, pipeline.footprint.slabs, block.planes)
    tile.borders = block.borders
    place_tile(&tile, roles, left, pipeline.width)
    if not load_block(block, &tile, top):
        return
    pipeline.step(block)
    tile.start, tile.pixels = x, left + pipeline.width - x
    for i in range(y - top, pipeline.height if keep_going(block.context, worker) else 0):
        results = block.results + (i * pipeline.columns + x - left) * pipeline.writer.work_size
        target = block.target + offset + (top + i) * roles.y.target
        write_row(&pipeline.writer, &tile, results, block.spare, target)


cdef void run_blocks(
    BlockPipeline* pipeline, Context* context, void* job, char* source, char* target, Workspace* workspace
) noexcept nogil:
    """Filter `source` into `target`, which lies apart from it, in the next parts of the workspace."""
    cdef BlockWorker* workers = lay_out_blocks(pipeline, workspace)
    cdef int i
    for i in range(pipeline.threads):
        workers[i].pipeline, workers[i].context, workers[i].job = pipeline, context, job
        workers[i].source, workers[i].target, workers[i].worker = source, target, i
    share_tasks(context, filter_block, workers, pipeline.tasks, pipeline.threads)
