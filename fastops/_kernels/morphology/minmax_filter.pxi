"""Minima and maxima over boxes and footprints.

A footprint is a set of chords, its runs along the rows. The extreme over a chord is the extreme of a few
shorter chords that cover it, so the chords are worked off as in Horner's rule: start with the rows of the
longest, restate the result in terms of the next length, take in the rows of that length, and go on down
to length one. A box is one chord, over the extremes of its columns.
"""

cimport numpy as cnp
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from fastops._kernels.core.axes cimport Roles, Window, size_of_window
from fastops._kernels.core.context cimport LINE, MOST_AXES, Context, View, divide_up
from fastops._kernels.core.drivers cimport (
    assign_pair, assign_roles, begin_pipeline, check, fill_borders, needs_copy, open_context, plan_pipeline,
    release, reserve, run_pipeline, view_of,
)
from fastops._kernels.core.micro.convert cimport BLOCK, size_of
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip, nothing
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.morphology.dispatch cimport morphology_kernels
from fastops._kernels.morphology.footprints cimport BitwiseViews, Slab, cell_at, slab_of
from fastops._kernels.morphology.micro.minmax_filter cimport Across, Down, MinMaxKernels, Operands
from fastops._kernels.morphology.minmax_filter cimport MinMaxPlan, strike_covered
from fastops._kernels.simd.prefetch cimport Ahead


cdef enum:  # estimates of where one method overtakes another
    CHORD_RADIX = 4  # the most shorter chords that stand for a longer one
    DIRECT_CHORD = 5  # unless it is no longer than this
    FEW_CELLS = 13  # of 4 bytes or more take one pass, which beats storing and reloading their chords
    VAN_HERK_ROWS = 40  # from which van Herk's three passes beat taking in every row
    TALLEST_BORROWED_BOX = 15  # many rows at a stride of 2**n, unlike the ring's, crowd a few cache sets
    LARGEST_PAIR = 1 << 14  # the product of two windows that share a ring
    COSTLIEST_CHORD = 60  # cells; a longer chord takes hardly more time

# Estimates of the nanoseconds for each byte of output, which choose the threads and the tiles.
cdef double BOX_NS = 0.08, BOX_NS_PER_CELL = 0.003  # per cell of the box's two sides
cdef double FOOTPRINT_NS = 0.1, FOOTPRINT_NS_PER_CHORD = 0.02

cdef enum:  # the spare rows
    PARTIAL = 0  # two, in turns
    MIDDLE = 2  # BLOCK rows between a box's two passes
    PREFIX = MIDDLE + BLOCK
    SUFFIXES

cdef struct Chord:
    Py_ssize_t row, start, length

cdef struct MinMaxJob:
    Across across
    Down down
    bint largest
    Chord* chords  # the longest first
    Py_ssize_t count
    char* heights  # for chords of length one; or NULL


cdef inline char* spare_row(Strip* strip, Py_ssize_t row) noexcept nogil:
    """Return the start of one of the strip's spare rows."""
    return strip.spare + row * strip.pipeline.pitch


cdef inline char* aligned_as(char* row, void* other) noexcept nogil:
    """Return the place in the first cache line of `row` that is aligned as `other` is."""
    return row + <size_t> other % LINE


cdef void over_chords(Strip* strip, void** rows, void* out, Ahead ahead) noexcept nogil:
    """Write one row of extremes over the job's chords, which lie in `rows`.

    Each turn takes the extreme of all operands of the present length into a partial row. Shifted copies of
    that row are then the first operands of the next shorter length.
    """
    cdef RowPipeline* pipeline = strip.pipeline
    cdef MinMaxJob* job = <MinMaxJob*> pipeline.job
    cdef Py_ssize_t channels = pipeline.roles.channel.length, pixel = channels * pipeline.reader.work_size
    cdef Py_ssize_t length = job.chords[0].length, done = 0, n = 0, turn = 0, shorter, shift
    cdef void** pointers = strip.pointers
    cdef Operands operands = Operands(pointers, 0, job.heights, job.largest)
    cdef char* partial
    while True:
        while done < job.count and job.chords[done].length == length:
            pointers[n] = <char*> rows[job.chords[done].row] + job.chords[done].start * pixel
            n += 1
            done += 1
        operands.count = n
        if length == 1:
            job.across(&operands, out, strip.count, ahead)
            return
        partial = <char*> pointers[0]
        if n > 1:
            turn ^= 1
            partial = aligned_as(spare_row(strip, PARTIAL + turn), pointers[n - 1])
            job.across(&operands, partial, strip.count + (length - 1) * channels, nothing(strip))
        shorter = divide_up(length, CHORD_RADIX) if length > DIRECT_CHORD else 1
        if done < job.count:
            shorter = max(shorter, job.chords[done].length)
        n = shift = 0
        while shift < length:
            pointers[n] = partial + min(shift, length - shorter) * pixel
            n += 1
            shift += shorter
        length = shorter


cdef void footprint_step(Strip* strip) noexcept nogil:
    """Make the strip's output rows from the chords alone."""
    cdef Py_ssize_t i
    for i in range(strip.height):
        over_chords(strip, strip.rows + i, strip.out[i], strip.ahead[i])


cdef inline void extreme_of_two(
    Strip* strip, void* earlier, void* later, void* out, Py_ssize_t count
) noexcept nogil:
    """Write the extreme of two rows to `out`, which may be one of them."""
    cdef MinMaxJob* job = <MinMaxJob*> strip.pipeline.job
    cdef void* rows[2]
    rows[0], rows[1] = earlier, later
    cdef Operands operands = Operands(&rows[0], 2, NULL, job.largest)
    job.across(&operands, out, count, nothing(strip))


cdef void van_herk(Strip* strip, void** rows, Py_ssize_t tall, Py_ssize_t i, void* out) noexcept nogil:
    """Write the extremes of the columns of `tall` rows, for the strip's output row `i`.

    A window is a suffix of one group of `tall` rows and a prefix of the next. All suffixes are made when a
    group starts, and the prefix grows by a row at each call.
    """
    cdef void** anchor = strip.pointers + strip.pipeline.spare_pointers - 1  # kept between steps
    cdef Py_ssize_t place = 0 if strip.fresh and i == 0 else (<size_t> anchor[0] + 1) % tall, k
    cdef void* later = rows[tall - 1]
    cdef void* prefix = spare_row(strip, PREFIX)
    anchor[0] = <void*> place
    if place == 0:
        for k in range(tall - 1, -1, -1):
            extreme_of_two(strip, rows[k], later, spare_row(strip, SUFFIXES + k) if k else out, strip.span)
            later = spare_row(strip, SUFFIXES + k)
    else:
        extreme_of_two(strip, prefix if place > 1 else later, later, prefix, strip.span)
        extreme_of_two(strip, spare_row(strip, SUFFIXES + place), prefix, out, strip.span)


cdef void box_step(Strip* strip) noexcept nogil:
    """Make the strip's output rows: the extremes of the box's columns first, then one chord along them."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef MinMaxJob* job = <MinMaxJob*> pipeline.job
    cdef Py_ssize_t tall = size_of_window(&pipeline.roles.y.window), skip = 0, count = strip.span, i
    cdef bint alone = strip.span == strip.count  # there is no pass along the rows
    cdef void* rows[VAN_HERK_ROWS + <int> BLOCK]
    cdef void* middle[<int> BLOCK]
    cdef void* row
    cdef Operands operands = Operands(&rows[0], tall, NULL, job.largest)
    if pipeline.borrows:
        skip = strip.tile.left * pipeline.reader.pixel_stride
        count = strip.tile.inside * pipeline.roles.channel.length
    for i in range(tall + BLOCK - 1 if tall < VAN_HERK_ROWS else 0):
        rows[i] = <char*> strip.rows[i] + skip
    for i in range(BLOCK):
        middle[i] = strip.out[i] if alone else aligned_as(spare_row(strip, MIDDLE + i), strip.rows[i]) + skip
    if BLOCK <= tall < VAN_HERK_ROWS:
        job.down(&operands, middle, count)
    for i in range(strip.height):
        if tall >= VAN_HERK_ROWS:
            van_herk(strip, strip.rows + i, tall, i, middle[i])
        elif tall < BLOCK:
            operands.rows = &rows[i]
            job.across(&operands, middle[i], count, strip.ahead[i] if alone else nothing(strip))
        if not alone:
            row = <char*> middle[i] - skip
            if pipeline.borrows:
                fill_borders(&pipeline.reader, &strip.tile, pipeline.cval, <char*> row)
            over_chords(strip, &row, strip.out[i], strip.ahead[i])


cdef void begin_minmax(MinMaxPlan* plan, Context* context, BitwiseViews* views, bint largest) noexcept nogil:
    """Give a plan its micro-kernels, and its pipeline the defaults and the constant."""
    cdef MinMaxKernels* kernels = morphology_kernels(context).minmax_filter
    plan.across, plan.down = kernels.across[<int> views.kind], kernels.down[<int> views.kind]
    plan.largest = largest
    begin_pipeline(&plan.pipeline, context, &views.source, &views.target, views.source.kind)
    plan.pipeline.cval = views.cval


cdef inline Window useful_part(Window window, Py_ssize_t length) noexcept nogil:
    """Return a box's window without the cells so far out that no mode brings a new value there."""
    window.before, window.after = min(window.before, 2 * length + 1), min(window.after, 2 * length + 1)
    return window


cdef void choose_box_axes(MinMaxPlan* plan, View* source, View* target, Window* windows) noexcept nogil:
    """Set the halo and the roles of a pass over the first filtered axis, and the second if it suits."""
    cdef Window* halo = plan.halo
    cdef int first = 0, second
    memset(halo, 0, source.ndim * sizeof(Window))
    while not windows[first].filtered:
        first += 1
    halo[first] = useful_part(windows[first], source.shape[first])
    second = first + 1
    while second < source.ndim and not windows[second].filtered:
        second += 1
    if second < source.ndim:
        halo[second] = useful_part(windows[second], source.shape[second])
        if <double> size_of_window(&halo[first]) * size_of_window(&halo[second]) <= LARGEST_PAIR and (
            assign_pair(source, target, halo, -1, &plan.pipeline.roles)
        ):
            return
        memset(&halo[second], 0, sizeof(Window))
    assign_roles(source, target, halo, -1, &plan.pipeline.roles)


cdef bint prepare_minmax_box(
    MinMaxPlan* plan, Context* context, View* source, View* target, Window* windows, void* constant,
    bint largest,
) noexcept nogil:
    """Plan the next pass of a minimum or maximum over a box, of which some window must be filtered.

    A pass covers one or two axes. While `strike_covered` finds others, plan again from the target to itself.
    The arrays have the type of `constant`, and are the same or lie apart. Return False if they are the same
    and must not be: then plan again from a copy of the source.
    """
    cdef BitwiseViews views = bitwise_views(source, target, constant)
    cdef RowPipeline* pipeline = &plan.pipeline
    choose_box_axes(plan, source, target, windows)
    begin_minmax(plan, context, &views, largest)
    cdef Py_ssize_t height = size_of_window(&pipeline.roles.y.window)
    cdef Py_ssize_t width = size_of_window(&pipeline.roles.x.window)
    cdef Py_ssize_t cells = min(height, <Py_ssize_t> VAN_HERK_ROWS) + min(width, <Py_ssize_t> COSTLIEST_CHORD)
    pipeline.step = box_step if height > 1 else footprint_step
    pipeline.spare_rows = SUFFIXES + (height if height >= VAN_HERK_ROWS else 0)
    pipeline.spare_pointers = DIRECT_CHORD + 1
    pipeline.borrows = 1 < height <= TALLEST_BORROWED_BOX
    pipeline.cost = size_of(pipeline.work) * (BOX_NS + BOX_NS_PER_CELL * cells)
    plan_pipeline(pipeline)
    plan.workspace = pipeline.workspace
    return not needs_copy(pipeline)


cdef void run_minmax_box(
    MinMaxPlan* plan, Context* context, char* source, char* target, char* workspace
) noexcept nogil:
    """Filter `source` into `target` along the axes of the plan's pass."""
    cdef Chord chord = Chord(0, 0, size_of_window(&plan.pipeline.roles.x.window))
    cdef MinMaxJob job = MinMaxJob(plan.across, plan.down, plan.largest, &chord, 1, NULL)
    run_pipeline(&plan.pipeline, context, &job, source, &target, workspace)


def minmax_box(
    cnp.ndarray source not None, cnp.ndarray target not None, list given, cnp.ndarray constant not None,
    bint largest,
):
    """Write the minimum or maximum over a box to `target`, which is the source itself or lies apart from it.

    `given` has one (before, after, mode) for each axis, and some window is longer than one.
    """
    cdef Context context
    cdef MinMaxPlan plan
    cdef View reading, writing
    cdef Window windows[<int> MOST_AXES]
    cdef void* outside = cnp.PyArray_DATA(constant)
    cdef char* workspace
    cdef bint unfinished = False
    cdef int i
    unpack_windows(given, source.ndim, windows)
    for i in range(source.ndim):
        unfinished |= windows[i].filtered
    open_context(&context)
    while unfinished and view_alike(source, target, constant, &reading, &writing):
        if not prepare_minmax_box(&plan, &context, &reading, &writing, windows, outside, largest):
            source = source.copy("K")
            continue
        workspace = reserve(&context, plan.workspace)
        if workspace != NULL:
            with nogil:
                run_minmax_box(&plan, &context, reading.data, writing.data, workspace)
                release(workspace)
        check(&context)
        source, unfinished = target, strike_covered(&plan, target.ndim, windows)


cdef int longest_first(const void* first, const void* second) noexcept nogil:
    """Compare two chords for qsort: by falling length, and then in reading order."""
    cdef Chord* a = <Chord*> first
    cdef Chord* b = <Chord*> second
    cdef Py_ssize_t difference = b.length - a.length or a.row - b.row or a.start - b.start
    return (difference > 0) - (difference < 0)


cdef Py_ssize_t list_chords(MinMaxPlan* plan, View* cells, Chord* chords) noexcept nogil:
    """List the footprint's chords in reading order, unless `chords` is NULL, and return their number."""
    cdef Py_ssize_t count = 0, i, y, x
    cdef bint member, follows
    cdef Slab slab
    for i in range(plan.footprint.slabs):
        slab = slab_of(cells, &plan.pipeline.roles, i)
        for y in range(plan.footprint.height):
            follows = False
            for x in range(plan.footprint.width):
                member = cell_at(&slab, y, x)[0] != 0
                if member and not follows:
                    count += 1
                    if chords != NULL:
                        chords[count - 1] = Chord(i * plan.pipeline.slab_step + y, x, 0)
                if member and chords != NULL:
                    chords[count - 1].length += 1
                follows = member and not plan.by_cells
    return count


cdef void list_heights(MinMaxPlan* plan, View* cells, View* heights, char* listed) noexcept nogil:
    """List the heights of the footprint's members in reading order."""
    cdef Roles* roles = &plan.pipeline.roles
    cdef Py_ssize_t size = size_of(heights.kind), i, y, x
    cdef Slab slab, levels
    for i in range(plan.footprint.slabs):
        slab, levels = slab_of(cells, roles, i), slab_of(heights, roles, i)
        for y in range(plan.footprint.height):
            for x in range(plan.footprint.width):
                if cell_at(&slab, y, x)[0]:
                    memcpy(listed, cell_at(&levels, y, x), size)
                    listed += size


cdef char* lay_out_chords(MinMaxPlan* plan, Workspace* workspace, MinMaxJob* job) noexcept nogil:
    """Carve the job's chords and heights, and return the pipeline's part of the workspace."""
    cdef double count = plan.chord_count
    job.chords = <Chord*> carve(workspace, count * sizeof(Chord))
    job.heights = carve(workspace, count * size_of(plan.pipeline.work)) if plan.has_heights else NULL
    return carve(workspace, plan.pipeline.workspace)


cdef bint prepare_minmax_footprint(
    MinMaxPlan* plan, Context* context, View* source, View* target, Window* windows, View* cells,
    bint has_heights, void* constant, bint largest,
) noexcept nogil:
    """Plan a minimum or maximum over a footprint, which must have a member, in one pass.

    The arrays and the result are as in `prepare_minmax_box`.
    """
    cdef BitwiseViews views = bitwise_views(source, target, constant)
    cdef RowPipeline* pipeline = &plan.pipeline
    cdef Workspace workspace = measuring()
    cdef MinMaxJob job
    memcpy(plan.halo, windows, source.ndim * sizeof(Window))
    assign_roles(source, target, windows, -1, &pipeline.roles)
    begin_minmax(plan, context, &views, largest)
    plan.footprint, plan.has_heights = measure_footprint(cells, &pipeline.roles), has_heights
    plan.by_cells = has_heights or plan.footprint.members <= FEW_CELLS and size_of(pipeline.work) >= 4
    plan.chord_count = list_chords(plan, cells, NULL)
    pipeline.step = footprint_step
    pipeline.spare_rows, pipeline.spare_pointers = MIDDLE, plan.chord_count + DIRECT_CHORD
    pipeline.cost = size_of(pipeline.work) * (FOOTPRINT_NS + FOOTPRINT_NS_PER_CHORD * plan.chord_count)
    plan_pipeline(pipeline)
    lay_out_chords(plan, &workspace, &job)
    plan.workspace = workspace.size
    return not needs_copy(pipeline)


cdef void run_minmax_footprint(
    MinMaxPlan* plan, Context* context, char* source, View* cells, View* heights, char* target,
    char* workspace,
) noexcept nogil:
    """Filter `source` into `target`, with the cells that were planned for.

    If the plan has `heights`, they have the cells' shape and the constant's type, and add to the values.
    """
    cdef MinMaxJob job = MinMaxJob(plan.across, plan.down, plan.largest, NULL, plan.chord_count, NULL)
    cdef Workspace parts = within(workspace)
    cdef char* rings = lay_out_chords(plan, &parts, &job)
    list_chords(plan, cells, job.chords)
    if plan.has_heights:
        list_heights(plan, cells, heights, job.heights)
    if not plan.by_cells:
        qsort(job.chords, job.count, sizeof(Chord), longest_first)
    run_pipeline(&plan.pipeline, context, &job, source, &target, rings)


def minmax_footprint(
    cnp.ndarray source not None, cnp.ndarray target not None, list given, cnp.ndarray cells not None,
    cnp.ndarray heights, cnp.ndarray constant not None, bint largest,
):
    """Write the minimum or maximum over the true `cells` to `target`. The rest is as in `minmax_box`.

    `heights` have the cells' shape and the constant's dtype, or are None.
    """
    cdef Context context
    cdef MinMaxPlan plan
    cdef View reading, writing, footprint, levels
    cdef Window windows[<int> MOST_AXES]
    unpack_windows(given, source.ndim, windows)
    if not view_alike(source, target, constant, &reading, &writing):
        return
    view_cells(cells, source.ndim, windows, 1, &footprint)
    if heights is not None:
        view_cells(heights, source.ndim, windows, size_of(reading.kind), &levels)
    open_context(&context)
    while not prepare_minmax_footprint(
        &plan, &context, &reading, &writing, windows, &footprint, heights is not None,
        cnp.PyArray_DATA(constant), largest,
    ):
        source = source.copy("K")
        view_of(source, &reading)
    if plan.footprint.members == 0:
        raise ValueError("the footprint is empty")
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            run_minmax_footprint(&plan, &context, reading.data, &footprint, &levels, writing.data, workspace)
            release(workspace)
    check(&context)
