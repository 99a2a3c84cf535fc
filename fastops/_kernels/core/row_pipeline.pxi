"""The loops around every filter: cuts an array into strips and feeds each through a ring of rows.

A task is one band of rows of one tile of columns of one plane. Its source rows are converted and given
their borders once, into a ring that stays in cache, and the operator's step makes BLOCK output rows from
them at a time. A window over further axes gets one ring, a slab, for each plane that it covers.

No output may depend on where its strip begins: that keeps results the same for every thread count.
"""

from libc.string cimport memcpy, memset

from fastops._kernels.core.axes cimport Axis, Roles, copy_roles, resolve, size_of_window
from fastops._kernels.core.borders cimport CONSTANT, WRAP
from fastops._kernels.core.caches cimport L1_BYTES, L2_BYTES
from fastops._kernels.core.context cimport LINE, Context, View, divide_up, load_flag, round_up
from fastops._kernels.core.micro.convert cimport BLOCK, Type, size_of
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.row_io cimport RowCodec, as_it_is
from fastops._kernels.core.row_pipeline cimport OVERFLOWED, UNDERFLOWED, RowPipeline, Strip, nothing
from fastops._kernels.core.workspace cimport Workspace, carve, carve_zeros, measuring, within


cdef extern from "<cfenv>" nogil:
    int FE_OVERFLOW, FE_UNDERFLOW
    int feclearexcept(int flags)
    int fetestexcept(int flags)

cdef enum:
    TILE_GRAIN = 16  # pixels; tiles start on multiples, so their stores are aligned alike
    LONGEST_IN_PLACE = 1 << 16  # elements in a row that cannot be cut into tiles
    LONGEST_STEP = 20_000_000  # nanoseconds, so that Ctrl-C is noticed
    RING_BYTES = L2_BYTES
    ROW_BYTES = 2 * L1_BYTES  # long rows stream from memory best
    # Estimates of where the cost of starting a piece of work stops mattering:
    NARROWEST_BORROWED = 8 * LINE  # elements in a row
    WIDEST_BORROWED_WINDOW = 1024  # pixels
    LONG_WINDOW = 1024  # pixels
    SHORTEST_BAND = 64  # rows
    WINDOWS_PER_BAND = 12  # a band loads its first window anew, which is then under a tenth of its work
    WINDOWS_PER_TILE = 4  # and so does a tile along the rows


cdef void begin_pipeline(
    RowPipeline* pipeline, Context* context, View* source, View* target, Type work
) noexcept nogil:
    """Give a pipeline its defaults, which the operator may then change. The roles are left as they are."""
    memset(&pipeline.job, 0, <char*> (pipeline + 1) - <char*> &pipeline.job)
    pipeline.context, pipeline.source, pipeline.target = context, source, target
    pipeline.work = pipeline.result = work
    pipeline.targets, pipeline.target_kind = 1, target.kind


cdef Py_ssize_t least_count(RowPipeline* pipeline) noexcept nogil:
    """Return the elements in the widest vector, which is the least that a kernel takes."""
    return LINE // size_of(pipeline.work)


cdef inline bint is_one_row(RowPipeline* pipeline) noexcept nogil:
    """Whether each window lies within one row."""
    return pipeline.slabs == size_of_window(&pipeline.roles.y.window) == 1


cdef void plan_ring(RowPipeline* pipeline) noexcept nogil:
    """Choose where source rows are kept: in a ring, as a whole resident plane, or in the source itself."""
    cdef Roles* roles = &pipeline.roles
    cdef Py_ssize_t height = roles.y.length, width = roles.x.length, window = size_of_window(&roles.x.window)
    # A plane no taller than the ring is loaded whole, with each border row a pointer to its original.
    pipeline.ring_rows = size_of_window(&roles.y.window) + BLOCK - 1
    pipeline.resident = height <= pipeline.ring_rows
    pipeline.slab_step = height + pipeline.ring_rows if pipeline.resident else 2 * pipeline.ring_rows
    if pipeline.resident:
        pipeline.ring_rows = height + 1
    # Borrowed rows get their borders from their own tile, which must be wide enough, and cannot wrap around.
    pipeline.borrows &= as_it_is(&pipeline.reader) and not (pipeline.in_place or pipeline.resident)
    pipeline.borrows &= width * roles.channel.length >= NARROWEST_BORROWED
    pipeline.borrows &= window <= min(width, <Py_ssize_t> WIDEST_BORROWED_WINDOW)
    pipeline.borrows &= window == 1 or roles.x.window.mode != WRAP
    pipeline.stored_rows = 1 if pipeline.borrows else pipeline.ring_rows * pipeline.slabs


cdef void plan_tiles(RowPipeline* pipeline) noexcept nogil:
    """Cut the rows into tiles whose ring fits the cache, and give the scratch rows their pitch."""
    cdef Py_ssize_t width = pipeline.roles.x.length, channels = pipeline.roles.channel.length
    cdef Py_ssize_t window = size_of_window(&pipeline.roles.x.window)
    cdef Py_ssize_t size = max(size_of(pipeline.work), pipeline.spare_size), pixels
    cdef Py_ssize_t rows = pipeline.stored_rows + (pipeline.spare_rows + pipeline.slack_rows) // 2
    pixels = RING_BYTES // (rows * size_of(pipeline.work))
    pixels = min(pixels, ROW_BYTES // size) // channels
    cdef Py_ssize_t widest = (1 + is_one_row(pipeline)) * window + ROW_BYTES
    pixels = max(pixels, min(WINDOWS_PER_TILE * (window - 1), widest))
    pixels = min(pixels, <Py_ssize_t> (LONGEST_STEP / (pipeline.cost * BLOCK * channels)))
    if pipeline.resident:
        pixels = min(pixels, divide_up(width, divide_up(pipeline.threads, pipeline.planes)))
    if pipeline.in_place and window > 1 and not needs_copy(pipeline):
        pixels = width
    if pipeline.borrows:
        pixels = max(pixels, WINDOWS_PER_TILE * window, NARROWEST_BORROWED // 2 // channels)
    pipeline.tiles = divide_up(width, max(pixels, LINE // channels, 2 * TILE_GRAIN))
    pipeline.tile_pixels = min(divide_up(width, pipeline.tiles) + TILE_GRAIN, width)
    # An odd number of cache lines spreads a column over all of the cache's sets.
    size = max(size, size_of(pipeline.result))
    pixels = max(pipeline.tile_pixels * channels, least_count(pipeline)) + (window - 1) * channels
    pipeline.pitch = (divide_up((pixels + least_count(pipeline)) * size + LINE, LINE) | 1) * LINE


cdef void plan_bands(RowPipeline* pipeline) noexcept nogil:
    """Cut the tiles into bands of rows, which are the tasks, and drop the threads that would have none.

    Spare tasks even out the threads' loads, and short bands keep a row of tiles on the same pages. Every band
    loads its window anew, though, and in place it must save it too.
    """
    cdef Py_ssize_t height = pipeline.roles.y.length, window = size_of_window(&pipeline.roles.y.window)
    cdef Py_ssize_t wanted = divide_up(pipeline.threads, pipeline.planes * pipeline.tiles)
    cdef Py_ssize_t shortest = max(<Py_ssize_t> SHORTEST_BAND, WINDOWS_PER_BAND * window)
    if not pipeline.in_place and (pipeline.threads > 1 or pipeline.tiles > 1):
        wanted = round_up(max(1, height // shortest), wanted)
    pipeline.band_rows = height if pipeline.resident else round_up(divide_up(height, wanted), BLOCK)
    pipeline.bands = divide_up(height, pipeline.band_rows)
    pipeline.threads = min(pipeline.threads, pipeline.planes * pipeline.tiles * pipeline.bands)


cdef void plan_pipeline(RowPipeline* pipeline) noexcept nogil:
    """Choose the strips, threads and workspace of a pipeline whose roles, step and needs are set.

    The source must be the target itself, or apart from it. The plan can run unless `needs_copy` says so.
    """
    cdef Roles* roles = &pipeline.roles
    cdef Workspace workspace = measuring()
    cdef Py_ssize_t loaded_width = (roles.x.length + size_of_window(&roles.x.window)) * roles.channel.length
    cdef int i
    pipeline.reader = reader(pipeline.context, pipeline.source, roles, pipeline.work)
    pipeline.writer = writer(pipeline.context, pipeline.target, roles, pipeline.result, pipeline.rounds)
    pipeline.in_place = pipeline.source.data == pipeline.target.data
    pipeline.planes = pipeline.slabs = 1
    for i in range(roles.outer_count):
        pipeline.planes *= roles.outer[i].length
        pipeline.slabs *= size_of_window(&roles.outer[i].window)
    cdef double rows = <double> pipeline.planes * roles.y.length
    pipeline.threads = threads_for(pipeline.context, pipeline.cost * rows * loaded_width)
    plan_ring(pipeline)
    plan_tiles(pipeline)
    plan_bands(pipeline)
    lay_out_pipeline(pipeline, &workspace)
    pipeline.workspace = workspace.size


cdef bint needs_copy(RowPipeline* pipeline) noexcept nogil:
    """Whether working in place is impossible, or takes more memory than a copy of the source."""
    cdef Roles* roles = &pipeline.roles
    cdef Py_ssize_t count = roles.x.length * roles.channel.length
    return pipeline.in_place and (pipeline.slabs > 1 or size_of_window(&roles.x.window) > 1 and (
        count > LONGEST_IN_PLACE and roles.y.length * pipeline.planes < 16 * BLOCK
        or count * pipeline.cost > LONGEST_STEP
    ))


cdef inline Py_ssize_t tile_start(RowPipeline* pipeline, Py_ssize_t tile) noexcept nogil:
    """Return a tile's first pixel. Tiles are nearly equal: none, not even the last, is a sliver."""
    cdef Py_ssize_t width = pipeline.roles.x.length
    cdef Py_ssize_t start = tile * (width // pipeline.tiles) + min(tile, width % pipeline.tiles)
    return width if tile == pipeline.tiles else start // TILE_GRAIN * TILE_GRAIN


cdef Py_ssize_t enter(Strip* strip, Py_ssize_t task) noexcept nogil:
    """Point the strip at a task's tile and source planes. Returns the target plane's offset."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Roles* roles = &pipeline.roles
    cdef Py_ssize_t start = tile_start(pipeline, task % pipeline.tiles)
    cdef Py_ssize_t plane = task // (pipeline.tiles * pipeline.bands)
    if strip.tile.start != start or strip.tile.pixels == 0:
        place_tile(&strip.tile, roles, start, tile_start(pipeline, task % pipeline.tiles + 1) - start)
        strip.count = max(strip.tile.pixels * roles.channel.length, least_count(pipeline))
        strip.span = strip.count + (size_of_window(&roles.x.window) - 1) * roles.channel.length
    return locate_plane(roles, plane, pipeline.source_data, pipeline.slabs, strip.planes)


cdef inline void load(Strip* strip, Py_ssize_t slab, Py_ssize_t y, char* row) noexcept nogil:
    """Load row `y` of a slab's plane, or the constant if either does not exist."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef char* plane = strip.planes[slab]
    if y < 0 or plane == NULL:
        fill(row, strip.span, pipeline.work, pipeline.cval)
    elif pipeline.row_step == NULL:
        read_row(
            &pipeline.reader, &strip.tile, plane + y * pipeline.roles.y.source, pipeline.cval, strip.raw, row
        )
    else:
        read_row(
            &pipeline.reader, &strip.tile, plane + y * pipeline.roles.y.source, pipeline.cval, strip.raw,
            strip.results,
        )
        pipeline.row_step(strip, strip.results, row)


cdef inline char* halo_row(Strip* strip, Py_ssize_t task, Py_ssize_t k) noexcept nogil:
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Py_ssize_t owner = task if pipeline.bands > 1 else strip.worker
    return pipeline.halos + (owner * (size_of_window(&pipeline.roles.y.window) - 1) + k) * pipeline.pitch


cdef inline (Py_ssize_t, Py_ssize_t) band_of(RowPipeline* pipeline, Py_ssize_t task) noexcept nogil:
    cdef Py_ssize_t top = task // pipeline.tiles % pipeline.bands * pipeline.band_rows
    return top, min(top + pipeline.band_rows, pipeline.roles.y.length)


cdef void save_halo(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    """Load the rows above and below a band, before working in place overwrites them."""
    cdef RowPipeline* pipeline = <RowPipeline*> argument
    cdef Strip* strip = pipeline.strips + worker
    cdef Axis* axis = &pipeline.roles.y
    cdef Py_ssize_t before = axis.window.before, top, bottom, k
    top, bottom = band_of(pipeline, task)
    enter(strip, task)
    for k in range(before + axis.window.after):
        load(strip, 0, resolve(axis, (top if k < before else bottom) + k - before), halo_row(strip, task, k))


cdef inline void look_ahead(Strip* strip, Py_ssize_t offset) noexcept nogil:
    """Have each output row prefetch a source row of the next step, and the target row after its own."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Axis* axis = &pipeline.roles.y
    cdef char* plane = strip.planes[pipeline.slabs - 1]
    cdef Py_ssize_t offset_in_row = strip.tile.start * pipeline.writer.pixel_stride, i, y
    for i in range(BLOCK):
        strip.ahead[i] = nothing(strip)
        y = strip.y + i + BLOCK + axis.window.after
        if pipeline.reader.packed and plane != NULL and y < axis.length:
            strip.ahead[i].source = plane + y * axis.source + strip.tile.first * pipeline.reader.pixel_stride
            strip.ahead[i].source_size = pipeline.reader.size
        y = strip.y + i + 1
        if pipeline.writer.packed and y < axis.length:
            strip.ahead[i].target = pipeline.target_data[0] + offset + y * axis.target + offset_in_row
            strip.ahead[i].target_size = pipeline.writer.size


cdef inline bint advance(Strip* strip, Py_ssize_t offset) noexcept nogil:
    """Make and store the strip's next output rows. False if the call was cancelled."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef RowCodec* codec = &pipeline.writer
    cdef bint direct = as_it_is(codec) and strip.count == strip.tile.pixels * codec.channels
    cdef Py_ssize_t t, i
    cdef char* row
    for t in range(pipeline.targets):
        for i in range(BLOCK):
            if direct and i < strip.height:
                row = pipeline.target_data[t] + offset + (strip.y + i) * pipeline.roles.y.target
                strip.out[t * BLOCK + i] = row + strip.tile.start * codec.pixel_stride
            else:
                strip.out[t * BLOCK + i] = strip.results + (t * BLOCK + i) * pipeline.pitch
    look_ahead(strip, offset)
    pipeline.step(strip)
    for t in range(0 if direct else pipeline.targets):
        for i in range(strip.height):
            row = pipeline.target_data[t] + offset + (strip.y + i) * pipeline.roles.y.target
            write_row(codec, &strip.tile, <char*> strip.out[t * BLOCK + i], strip.raw, row)
    strip.fresh = False
    strip.y += BLOCK
    strip.unpolled += pipeline.cost * strip.height * strip.span
    if strip.unpolled < 1e6:
        return True
    strip.unpolled = 0
    return keep_going(pipeline.context, strip.worker)


cdef void run_resident(Strip* strip, Py_ssize_t offset) noexcept nogil:
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Py_ssize_t height = pipeline.roles.y.length, slab, y
    cdef bint has_constant_row = pipeline.roles.y.window.mode == CONSTANT and not is_one_row(pipeline)
    for slab in range(pipeline.slabs):
        for y in range(-1 if has_constant_row else 0, height):
            load(strip, slab, y, strip.ring + (slab * pipeline.ring_rows + y + 1) * pipeline.pitch)
    while strip.y < height:
        strip.rows, strip.height = strip.table + strip.y, min(<Py_ssize_t> BLOCK, height - strip.y)
        if not advance(strip, offset):
            return


cdef inline void rotate(Strip* strip) noexcept nogil:
    strip.rows += BLOCK
    if strip.rows >= strip.table + strip.pipeline.ring_rows:
        strip.rows -= strip.pipeline.ring_rows


cdef void run_band(Strip* strip, Py_ssize_t task, Py_ssize_t bottom, Py_ssize_t offset) noexcept nogil:
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Axis* axis = &pipeline.roles.y
    cdef Py_ssize_t top = strip.y, y = top - axis.window.before, slot = 0, slab, k
    strip.rows = strip.table
    while strip.y < bottom:
        strip.height = min(<Py_ssize_t> BLOCK, bottom - strip.y)
        while y < strip.y + strip.height + axis.window.after:
            if pipeline.in_place and not top <= y < bottom:
                k = axis.window.before + y - (top if y < top else bottom)
                memcpy(strip.table[slot], halo_row(strip, task, k), pipeline.pitch)
            else:
                for slab in range(pipeline.slabs):
                    load(strip, slab, resolve(axis, y), <char*> strip.table[slab * pipeline.slab_step + slot])
            y += 1
            slot = slot + 1 if slot + 1 < pipeline.ring_rows else 0
        if not advance(strip, offset):
            return
        rotate(strip)


cdef void run_borrowed(Strip* strip, Py_ssize_t bottom, Py_ssize_t offset) noexcept nogil:
    """Filter a band whose rows stay in the source, where the table points at them."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Axis* axis = &pipeline.roles.y
    cdef Py_ssize_t y = strip.y - axis.window.before, slot = 0, at
    cdef char* origin = strip.planes[0] + (strip.tile.first - strip.tile.left) * pipeline.reader.pixel_stride
    strip.rows = strip.table
    if axis.window.mode == CONSTANT:
        load(strip, 0, -1, strip.ring)
    while strip.y < bottom:
        strip.height = min(<Py_ssize_t> BLOCK, bottom - strip.y)
        while y < strip.y + BLOCK + axis.window.after:
            at = resolve(axis, y)
            strip.table[slot] = strip.ring if at < 0 else origin + at * axis.source
            strip.table[slot + pipeline.ring_rows] = strip.table[slot]
            y += 1
            slot = slot + 1 if slot + 1 < pipeline.ring_rows else 0
        if not advance(strip, offset):
            return
        rotate(strip)


cdef void do_task(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef RowPipeline* pipeline = <RowPipeline*> argument
    cdef Strip* strip = pipeline.strips + worker
    cdef Py_ssize_t bottom
    cdef int watched = FE_OVERFLOW | FE_UNDERFLOW
    if load_flag(&pipeline.context.cancelled):
        return
    if fetestexcept(watched):
        feclearexcept(watched)
    if pipeline.halos != NULL and pipeline.bands == 1:
        save_halo(pipeline, task, worker)
    strip.y, bottom = band_of(pipeline, task)
    strip.fresh = True
    if pipeline.resident:
        run_resident(strip, enter(strip, task))
    elif pipeline.borrows:
        run_borrowed(strip, bottom, enter(strip, task))
    else:
        run_band(strip, task, bottom, enter(strip, task))
    strip.raised |= fetestexcept(watched)


cdef void lay_out_strip(RowPipeline* pipeline, Workspace* workspace, Strip* strip) noexcept nogil:
    """Carve one worker's memory. `strip` is NULL while the workspace is only measured."""
    cdef Roles* roles = &pipeline.roles
    cdef Py_ssize_t window = size_of_window(&roles.x.window), slab, k, slot
    cdef Py_ssize_t ring_rows = pipeline.ring_rows, pitch = pipeline.pitch
    cdef Py_ssize_t raw = round_up(
        (pipeline.tile_pixels + window) * roles.channel.length * sizeof(double), LINE
    )
    cdef double rows = <double> pipeline.stored_rows + pipeline.targets * BLOCK + pipeline.spare_rows
    cdef double pointers = <double> pipeline.slabs * (pipeline.slab_step + 1) + pipeline.spare_pointers
    pointers += window * roles.channel.length
    cdef char* memory = carve(workspace, rows * pipeline.pitch + raw + pointers * sizeof(void*))
    if strip == NULL:
        return
    strip.pipeline, strip.ring = pipeline, memory
    strip.results = strip.ring + pipeline.stored_rows * pipeline.pitch
    strip.spare = strip.results + pipeline.targets * BLOCK * pipeline.pitch
    strip.raw = strip.spare + pipeline.spare_rows * pipeline.pitch
    strip.table = <void**> (strip.raw + raw)
    strip.pointers = strip.table + pipeline.slabs * pipeline.slab_step
    strip.planes = <char**> (strip.pointers + pipeline.spare_pointers)
    strip.tile.borders = <Py_ssize_t*> (strip.planes + pipeline.slabs)
    # Lanes that are read but never written must not raise floating-point exceptions. A long window within one
    # row leaves none but in whole rows of the ring, and most of its other memory is never touched.
    if is_one_row(pipeline) and window > LONG_WINDOW and pipeline.tile_pixels > LONG_WINDOW:
        for k in range(pipeline.stored_rows if roles.y.length > 1 or roles.y.window.mode == CONSTANT else 0):
            memset(strip.ring + k * pitch, 0, pitch)
        memset(strip.table, 0, <char*> strip.tile.borders - <char*> strip.table)
    else:
        memset(memory, 0, <char*> (strip.tile.borders + window * roles.channel.length) - memory)
    # The ring is listed twice, so that any window of it is one run of pointers.
    for k in range(0 if pipeline.borrows else pipeline.slab_step):
        slot = resolve(&roles.y, k - roles.y.window.before) + 1 if pipeline.resident else k % ring_rows
        for slab in range(pipeline.slabs):
            strip.table[slab * pipeline.slab_step + k] = strip.ring + (slab * ring_rows + slot) * pitch


cdef void lay_out_pipeline(RowPipeline* pipeline, Workspace* workspace) noexcept nogil:
    """Carve the workers' strips, their memory, and the halos that working in place must save."""
    cdef double halo = <double> (size_of_window(&pipeline.roles.y.window) - 1) * pipeline.pitch
    cdef Py_ssize_t tasks = pipeline.planes * pipeline.tiles * pipeline.bands
    cdef int i
    pipeline.strips = <Strip*> carve_zeros(workspace, pipeline.threads * sizeof(Strip))
    if pipeline.in_place and not pipeline.resident:
        pipeline.halos = carve_zeros(workspace, halo * (tasks if pipeline.bands > 1 else pipeline.threads))
    for i in range(pipeline.threads):
        lay_out_strip(pipeline, workspace, pipeline.strips + i if pipeline.strips != NULL else NULL)
        if pipeline.strips != NULL:
            pipeline.strips[i].worker = i


cdef int run_pipeline(
    RowPipeline* plan, Context* context, void* job, char* source, char** targets, char* workspace
) noexcept nogil:
    """Filter `source` into the plan's targets. Return which of OVERFLOWED and UNDERFLOWED occurred."""
    cdef RowPipeline pipeline
    cdef Workspace parts = within(workspace)
    cdef Py_ssize_t tasks = plan.planes * plan.tiles * plan.bands
    cdef int raised = 0, i
    copy_roles(&plan.roles, &pipeline.roles)
    memcpy(&pipeline.job, &plan.job, <char*> (plan + 1) - <char*> &plan.job)
    pipeline.context, pipeline.job, pipeline.source_data = context, job, source
    pipeline.source = pipeline.target = NULL
    for i in range(pipeline.targets):
        pipeline.target_data[i] = targets[i]
    lay_out_pipeline(&pipeline, &parts)
    if pipeline.halos != NULL and pipeline.bands > 1:
        share_tasks(context, save_halo, &pipeline, tasks, pipeline.threads)
    share_tasks(context, do_task, &pipeline, tasks, pipeline.threads)
    for i in range(pipeline.threads):
        raised |= pipeline.strips[i].raised
    return (OVERFLOWED if raised & FE_OVERFLOW else 0) | (UNDERFLOWED if raised & FE_UNDERFLOW else 0)
