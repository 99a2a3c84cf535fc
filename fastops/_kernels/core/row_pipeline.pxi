"""The loops around every filter: cuts an array into strips and feeds each through a ring of rows.

A task is one band of rows of one tile of columns of one plane. Its source rows are converted and given
their borders once, into a ring that stays in cache, and the operator's step makes BLOCK output rows from
them at a time. A window over further axes gets one ring, a slab, for each plane that it covers.

No output may depend on where its strip begins: that keeps results the same for every thread count.
"""

from libc.string cimport memcpy, memset

from fastops._kernels.core.axes cimport CONSTANT, WRAP, Axis, Roles, resolve, size_of_window
from fastops._kernels.core.context cimport LINE, Context, View, divide_up, load_flag, round_up
from fastops._kernels.core.micro.convert cimport BLOCK, Type, size_of
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.row_io cimport RowCodec, as_it_is
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip, nothing


cdef extern from "<cfenv>" nogil:
    int FE_OVERFLOW, FE_UNDERFLOW
    int feclearexcept(int flags)
    int fetestexcept(int flags)

cdef enum:
    TILE_GRAIN = 16  # pixels; tiles start on multiples, so their stores are aligned alike
    LONGEST_IN_PLACE = 1 << 16  # elements in a row that cannot be cut into tiles
    LONGEST_STEP = 20_000_000  # nanoseconds, so that Ctrl-C is noticed
    RING_BYTES = 512 << 10  # about a second-level cache
    ROW_BYTES = 64 << 10  # long rows stream from memory best


cdef void begin_pipeline(RowPipeline* walk, Context* context, View* source, View* target, Type work) noexcept nogil:
    """Set the defaults. The roles are left as they are."""
    memset(&walk.job, 0, <char*> (walk + 1) - <char*> &walk.job)
    walk.context, walk.source, walk.target = context, source, target
    walk.work = walk.result = work
    walk.targets, walk.target_data[0] = 1, target.data


cdef Py_ssize_t least_count(RowPipeline* walk) noexcept nogil:
    return LINE // size_of(walk.work)


cdef void plan_pipeline(RowPipeline* walk) noexcept nogil:
    """Choose the strips. The source must be the target itself, or apart from it."""
    cdef Roles* roles = &walk.roles
    cdef Py_ssize_t height = roles.y.length, width = roles.x.length, channels = roles.channel.length
    cdef Py_ssize_t tall = size_of_window(&roles.y.window), wide = size_of_window(&roles.x.window)
    cdef Py_ssize_t size = max(size_of(walk.work), walk.spare_size), pixels, wanted
    cdef int i
    walk.reader = reader(walk.context, walk.source, roles, walk.work)
    walk.in_place = walk.source.data == walk.target.data
    walk.planes = walk.slabs = 1
    for i in range(roles.outer_count):
        walk.planes *= roles.outer[i].length
        walk.slabs *= size_of_window(&roles.outer[i].window)
    walk.threads = threads_for(walk.context, walk.cost * walk.planes * height * (width + wide) * channels)

    # A plane no taller than the ring is loaded whole, with each border row a pointer to its original.
    walk.ring_rows = tall + BLOCK - 1
    walk.resident = height <= walk.ring_rows
    walk.slab_step = height + walk.ring_rows if walk.resident else 2 * walk.ring_rows
    if walk.resident:
        walk.ring_rows = height + 1

    # Borrowed rows get their borders from their own tile, which must be wide enough, and cannot wrap around.
    walk.borrows &= as_it_is(&walk.reader) and not (walk.in_place or walk.resident)
    walk.borrows &= width * channels >= 8 * LINE and wide <= min(width, 1024)
    walk.borrows &= wide == 1 or roles.x.window.mode != WRAP
    walk.stored_rows = 1 if walk.borrows else walk.ring_rows * walk.slabs

    pixels = RING_BYTES // ((walk.stored_rows + walk.spare_rows // 2) * size_of(walk.work))
    pixels = min(pixels, ROW_BYTES // size) // channels
    pixels = max(pixels, min(4 * (wide - 1), wide + ROW_BYTES))  # neighbouring tiles each load the window
    pixels = min(pixels, <Py_ssize_t> (LONGEST_STEP / (walk.cost * BLOCK * channels)))
    if walk.resident:
        pixels = min(pixels, divide_up(width, divide_up(walk.threads, walk.planes)))
    if walk.in_place and wide > 1 and not needs_copy(walk):
        pixels = width
    if walk.borrows:
        pixels = max(pixels, 4 * wide, 4 * LINE // channels)
    walk.tiles = divide_up(width, max(pixels, LINE // channels, 2 * TILE_GRAIN))
    walk.tile_pixels = min(divide_up(width, walk.tiles) + TILE_GRAIN, width)

    # Spare tasks even out the threads' loads, and short bands keep a row of tiles on the same pages.
    # Every band loads its window anew, though, and in place it must save it too.
    wanted = divide_up(walk.threads, walk.planes * walk.tiles)
    if not walk.in_place and (walk.threads > 1 or walk.tiles > 1):
        wanted = round_up(max(1, height // max(64, 12 * tall)), wanted)
    walk.band_rows = height if walk.resident else round_up(divide_up(height, wanted), BLOCK)
    walk.bands = divide_up(height, walk.band_rows)
    walk.threads = min(walk.threads, walk.planes * walk.tiles * walk.bands)

    # An odd number of cache lines spreads a column over all of the cache's sets.
    size = max(size, size_of(walk.result))
    pixels = max(walk.tile_pixels * channels, least_count(walk)) + (wide - 1) * channels
    walk.pitch = (divide_up((pixels + least_count(walk)) * size + LINE, LINE) | 1) * LINE


cdef bint needs_copy(RowPipeline* walk) noexcept nogil:
    """Whether working in place is impossible, or takes more memory than a copy of the source."""
    cdef Roles* roles = &walk.roles
    cdef Py_ssize_t count = roles.x.length * roles.channel.length
    return walk.in_place and (walk.slabs > 1 or size_of_window(&roles.x.window) > 1 and (
        count > LONGEST_IN_PLACE and roles.y.length * walk.planes < 16 * BLOCK
        or count * walk.cost > LONGEST_STEP
    ))


cdef inline Py_ssize_t tile_start(RowPipeline* walk, Py_ssize_t tile) noexcept nogil:
    """Tiles are nearly equal: none, not even the last, is a sliver."""
    cdef Py_ssize_t width = walk.roles.x.length
    cdef Py_ssize_t start = tile * (width // walk.tiles) + min(tile, width % walk.tiles)
    return width if tile == walk.tiles else start // TILE_GRAIN * TILE_GRAIN


cdef Py_ssize_t enter(Strip* strip, Py_ssize_t task) noexcept nogil:
    """Point the strip at a task's tile and source planes. Returns the target plane's offset."""
    cdef RowPipeline* walk = strip.walk
    cdef Roles* roles = &walk.roles
    cdef Py_ssize_t start = tile_start(walk, task % walk.tiles), plane = task // (walk.tiles * walk.bands)
    if strip.tile.start != start or strip.tile.pixels == 0:
        place_tile(&strip.tile, roles, start, tile_start(walk, task % walk.tiles + 1) - start)
        strip.count = max(strip.tile.pixels * roles.channel.length, least_count(walk))
        strip.span = strip.count + (size_of_window(&roles.x.window) - 1) * roles.channel.length
    return locate_plane(roles, plane, walk.source.data, walk.slabs, strip.planes)


cdef inline void load(Strip* strip, Py_ssize_t slab, Py_ssize_t y, char* row) noexcept nogil:
    """Load row `y` of a slab's plane, or the constant if either does not exist."""
    cdef RowPipeline* walk = strip.walk
    cdef char* plane = strip.planes[slab]
    if y < 0 or plane == NULL:
        fill(row, strip.span, walk.work, walk.cval)
    elif walk.prepare == NULL:
        read_row(&walk.reader, &strip.tile, plane + y * walk.roles.y.source, walk.cval, strip.raw, row)
    else:
        read_row(
            &walk.reader, &strip.tile, plane + y * walk.roles.y.source, walk.cval, strip.raw, strip.results
        )
        walk.prepare(strip, strip.results, row)


cdef inline char* halo_row(Strip* strip, Py_ssize_t task, Py_ssize_t k) noexcept nogil:
    cdef RowPipeline* walk = strip.walk
    cdef Py_ssize_t owner = task if walk.bands > 1 else strip.worker
    return walk.halos + (owner * (size_of_window(&walk.roles.y.window) - 1) + k) * walk.pitch


cdef inline (Py_ssize_t, Py_ssize_t) band_of(RowPipeline* walk, Py_ssize_t task) noexcept nogil:
    cdef Py_ssize_t top = task // walk.tiles % walk.bands * walk.band_rows
    return top, min(top + walk.band_rows, walk.roles.y.length)


cdef void save_halo(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    """In place, the rows above and below a band are loaded before anything overwrites them."""
    cdef RowPipeline* walk = <RowPipeline*> argument
    cdef Strip* strip = walk.strips + worker
    cdef Axis* axis = &walk.roles.y
    cdef Py_ssize_t before = axis.window.before, top, bottom, k
    top, bottom = band_of(walk, task)
    enter(strip, task)
    for k in range(before + axis.window.after):
        load(strip, 0, resolve(axis, (top if k < before else bottom) + k - before), halo_row(strip, task, k))


cdef inline void look_ahead(Strip* strip, Py_ssize_t offset) noexcept nogil:
    """Each output row fetches a source row of the next step, and the target row after its own."""
    cdef RowPipeline* walk = strip.walk
    cdef Axis* axis = &walk.roles.y
    cdef char* plane = strip.planes[walk.slabs - 1]
    cdef Py_ssize_t offset_in_row = strip.tile.start * walk.writer.pixel_stride, i, y
    for i in range(BLOCK):
        strip.ahead[i] = nothing(strip)
        y = strip.y + i + BLOCK + axis.window.after
        if walk.reader.packed and plane != NULL and y < axis.length:
            strip.ahead[i].source = plane + y * axis.source + strip.tile.first * walk.reader.pixel_stride
            strip.ahead[i].source_size = walk.reader.size
        y = strip.y + i + 1
        if walk.writer.packed and y < axis.length:
            strip.ahead[i].target = walk.target.data + offset + y * axis.target + offset_in_row
            strip.ahead[i].target_size = walk.writer.size


cdef inline bint advance(Strip* strip, Py_ssize_t offset) noexcept nogil:
    """Make and store the strip's next output rows. False if the call was cancelled."""
    cdef RowPipeline* walk = strip.walk
    cdef RowCodec* port = &walk.writer
    cdef bint direct = as_it_is(port) and strip.count == strip.tile.pixels * port.channels
    cdef Py_ssize_t t, i
    cdef char* row
    for t in range(walk.targets):
        for i in range(BLOCK):
            if direct and i < strip.height:
                row = walk.target_data[t] + offset + (strip.y + i) * walk.roles.y.target
                strip.out[t * BLOCK + i] = row + strip.tile.start * port.pixel_stride
            else:
                strip.out[t * BLOCK + i] = strip.results + (t * BLOCK + i) * walk.pitch
    look_ahead(strip, offset)
    walk.step(strip)
    for t in range(0 if direct else walk.targets):
        for i in range(strip.height):
            row = walk.target_data[t] + offset + (strip.y + i) * walk.roles.y.target
            write_row(port, &strip.tile, <char*> strip.out[t * BLOCK + i], strip.raw, row)
    strip.fresh = False
    strip.y += BLOCK
    strip.unpolled += walk.cost * strip.height * strip.span
    if strip.unpolled < 1e6:
        return True
    strip.unpolled = 0
    return keep_going(walk.context, strip.worker)


cdef void walk_resident(Strip* strip, Py_ssize_t offset) noexcept nogil:
    cdef RowPipeline* walk = strip.walk
    cdef Py_ssize_t height = walk.roles.y.length, slab, y
    for slab in range(walk.slabs):
        for y in range(-1, height):
            load(strip, slab, y, strip.ring + (slab * walk.ring_rows + y + 1) * walk.pitch)
    while strip.y < height:
        strip.rows, strip.height = strip.table + strip.y, min(<Py_ssize_t> BLOCK, height - strip.y)
        if not advance(strip, offset):
            return


cdef inline void rotate(Strip* strip) noexcept nogil:
    strip.rows += BLOCK
    if strip.rows >= strip.table + strip.walk.ring_rows:
        strip.rows -= strip.walk.ring_rows


cdef void walk_band(Strip* strip, Py_ssize_t task, Py_ssize_t bottom, Py_ssize_t offset) noexcept nogil:
    cdef RowPipeline* walk = strip.walk
    cdef Axis* axis = &walk.roles.y
    cdef Py_ssize_t top = strip.y, y = top - axis.window.before, slot = 0, slab, k
    strip.rows = strip.table
    while strip.y < bottom:
        strip.height = min(<Py_ssize_t> BLOCK, bottom - strip.y)
        while y < strip.y + strip.height + axis.window.after:
            if walk.in_place and not top <= y < bottom:
                k = axis.window.before + y - (top if y < top else bottom)
                memcpy(strip.table[slot], halo_row(strip, task, k), walk.pitch)
            else:
                for slab in range(walk.slabs):
                    load(strip, slab, resolve(axis, y), <char*> strip.table[slab * walk.slab_step + slot])
            y += 1
            slot = slot + 1 if slot + 1 < walk.ring_rows else 0
        if not advance(strip, offset):
            return
        rotate(strip)


cdef void walk_borrowed(Strip* strip, Py_ssize_t bottom, Py_ssize_t offset) noexcept nogil:
    """The rows stay in the source, and the table points at them."""
    cdef RowPipeline* walk = strip.walk
    cdef Axis* axis = &walk.roles.y
    cdef Py_ssize_t y = strip.y - axis.window.before, slot = 0, at
    cdef char* origin = strip.planes[0] + (strip.tile.first - strip.tile.left) * walk.reader.pixel_stride
    strip.rows = strip.table
    if axis.window.mode == CONSTANT:
        load(strip, 0, -1, strip.ring)
    while strip.y < bottom:
        strip.height = min(<Py_ssize_t> BLOCK, bottom - strip.y)
        while y < strip.y + BLOCK + axis.window.after:
            at = resolve(axis, y)
            strip.table[slot] = strip.ring if at < 0 else origin + at * axis.source
            strip.table[slot + walk.ring_rows] = strip.table[slot]
            y += 1
            slot = slot + 1 if slot + 1 < walk.ring_rows else 0
        if not advance(strip, offset):
            return
        rotate(strip)


cdef void do_task(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef RowPipeline* walk = <RowPipeline*> argument
    cdef Strip* strip = walk.strips + worker
    cdef Py_ssize_t bottom
    cdef int watched = FE_OVERFLOW | FE_UNDERFLOW
    if load_flag(&walk.context.cancelled):
        return
    if fetestexcept(watched):
        feclearexcept(watched)
    if walk.halos != NULL and walk.bands == 1:
        save_halo(walk, task, worker)
    strip.y, bottom = band_of(walk, task)
    strip.fresh = True
    if walk.resident:
        walk_resident(strip, enter(strip, task))
    elif walk.borrows:
        walk_borrowed(strip, bottom, enter(strip, task))
    else:
        walk_band(strip, task, bottom, enter(strip, task))
    strip.raised |= fetestexcept(watched)


cdef bint equip(RowPipeline* walk, Strip* strip) noexcept nogil:
    """Give a worker its memory, in one block that starts with the ring."""
    cdef Roles* roles = &walk.roles
    cdef Py_ssize_t wide = size_of_window(&roles.x.window), slab, k, slot
    cdef Py_ssize_t raw = round_up((walk.tile_pixels + wide) * roles.channel.length * sizeof(double), LINE)
    cdef double rows = <double> walk.stored_rows + walk.targets * BLOCK + walk.spare_rows
    cdef double pointers = <double> walk.slabs * (walk.slab_step + 1) + walk.spare_pointers
    pointers += wide * roles.channel.length
    strip.walk = walk
    strip.ring = allocate(walk.context, rows * walk.pitch + raw + pointers * sizeof(void*))
    if strip.ring == NULL:
        return False
    strip.results = strip.ring + walk.stored_rows * walk.pitch
    strip.spare = strip.results + walk.targets * BLOCK * walk.pitch
    strip.raw = strip.spare + walk.spare_rows * walk.pitch
    strip.table = <void**> (strip.raw + raw)
    strip.pointers = strip.table + walk.slabs * walk.slab_step
    strip.planes = <char**> (strip.pointers + walk.spare_pointers)
    strip.tile.borders = <Py_ssize_t*> (strip.planes + walk.slabs)
    # The ring is listed twice, so that any window of it is one run of pointers.
    for k in range(0 if walk.borrows else walk.slab_step):
        slot = resolve(&roles.y, k - roles.y.window.before) + 1 if walk.resident else k % walk.ring_rows
        for slab in range(walk.slabs):
            strip.table[slab * walk.slab_step + k] = strip.ring + (slab * walk.ring_rows + slot) * walk.pitch
    return True


cdef void run_pipeline(RowPipeline* walk) noexcept nogil:
    """Carry out the plan. All memory is claimed before the first write."""
    cdef Context* context = walk.context
    cdef Py_ssize_t tasks = walk.planes * walk.tiles * walk.bands
    cdef double halo = <double> (size_of_window(&walk.roles.y.window) - 1) * walk.pitch
    cdef int i
    walk.writer = writer(context, walk.target, &walk.roles, walk.result, walk.rounds)
    walk.strips = <Strip*> allocate(context, walk.threads * sizeof(Strip))
    if walk.strips == NULL:
        return
    if walk.in_place and not walk.resident:
        walk.halos = allocate(context, halo * (tasks if walk.bands > 1 else walk.threads))
    for i in range(walk.threads):
        walk.strips[i].worker = i
        equip(walk, walk.strips + i)
    if not context.out_of_memory:
        if walk.halos != NULL and walk.bands > 1:
            share_tasks(context, save_halo, walk, tasks, walk.threads)
        share_tasks(context, do_task, walk, tasks, walk.threads)
    for i in range(walk.threads):
        walk.overflowed |= walk.strips[i].raised & FE_OVERFLOW != 0
        walk.underflowed |= walk.strips[i].raised & FE_UNDERFLOW != 0
        release(walk.strips[i].ring)
    release(walk.halos)
    release(<char*> walk.strips)
