"""Minima and maxima over boxes and footprints.

A footprint is a set of chords, its runs along the rows. The extreme over a chord is the extreme of a few
shorter chords that cover it, so the chords are worked off as in Horner's rule: start with the rows of the
longest, restate the result in terms of the next length, take in the rows of that length, and go on down
to length one. A box is one chord, over the extremes of its columns.
"""

cimport numpy as cnp
from libc.stdlib cimport qsort
from libc.string cimport memset

from fastops._kernels.core.axes cimport Window, size_of_window
from fastops._kernels.core.context cimport LINE, MOST_AXES, Context, divide_up
from fastops._kernels.core.drivers cimport (
    active_context, allocate, assign_pair, assign_roles, begin_pipeline, check, fill_borders, needs_copy,
    open_context, plan_pipeline, release, run_pipeline_now,
)
from fastops._kernels.core.micro.convert cimport BLOCK, size_of
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip, nothing
from fastops._kernels.morphology.dispatch cimport morphology_kernels
from fastops._kernels.morphology.footprints cimport Footprint, Selection
from fastops._kernels.morphology.micro.minmax_filter cimport Across, Down, ExtremeKernels, Operands
from fastops._kernels.simd.prefetch cimport Ahead


cdef enum:
    RADIX = 4  # the most shorter chords that stand for a longer one
    DIRECT = 5  # unless it is no longer than this
    FEW_CELLS = 13  # of 4 bytes or more take one pass, which beats storing and reloading their chords
    TALL = 40  # rows, from which van Herk's three passes beat taking in every row
    TALLEST_BORROWED = 15  # many rows at a stride of 2**n, unlike the ring's, would crowd a few cache sets
    LARGEST_PAIR = 1 << 14  # the product of two windows that share a ring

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
    void* heights  # for chords of length one; or NULL


cdef inline char* spare(Strip* strip, Py_ssize_t row) noexcept nogil:
    return strip.spare + row * strip.pipeline.pitch


cdef inline char* aligned_as(char* row, void* other) noexcept nogil:
    return row + <size_t> other % LINE


cdef void over_chords(Strip* strip, void** rows, void* out, Ahead ahead) noexcept nogil:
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
            partial = aligned_as(spare(strip, PARTIAL + turn), pointers[n - 1])
            job.across(&operands, partial, strip.count + (length - 1) * channels, nothing(strip))
        shorter = divide_up(length, RADIX) if length > DIRECT else 1
        if done < job.count:
            shorter = max(shorter, job.chords[done].length)
        n = shift = 0
        while shift < length:
            pointers[n] = partial + min(shift, length - shorter) * pixel
            n += 1
            shift += shorter
        length = shorter


cdef void footprint_step(Strip* strip) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(strip.height):
        over_chords(strip, strip.rows + i, strip.out[i], strip.ahead[i])


cdef inline void of_two(Strip* strip, void* earlier, void* later, void* out, Py_ssize_t count) noexcept nogil:
    cdef MinMaxJob* job = <MinMaxJob*> strip.pipeline.job
    cdef void* rows[2]
    rows[0], rows[1] = earlier, later
    cdef Operands operands = Operands(&rows[0], 2, NULL, job.largest)
    job.across(&operands, out, count, nothing(strip))


cdef void van_herk(Strip* strip, void** rows, Py_ssize_t tall, Py_ssize_t i, void* out) noexcept nogil:
    """A window is a suffix of one group of `tall` rows and a prefix of the next."""
    cdef void** anchor = strip.pointers + strip.pipeline.spare_pointers - 1  # kept between steps
    cdef Py_ssize_t place = 0 if strip.fresh and i == 0 else (<size_t> anchor[0] + 1) % tall, k
    cdef void* later = rows[tall - 1]
    anchor[0] = <void*> place
    if place == 0:
        for k in range(tall - 1, -1, -1):
            of_two(strip, rows[k], later, spare(strip, SUFFIXES + k) if k else out, strip.span)
            later = spare(strip, SUFFIXES + k)
    else:
        of_two(strip, spare(strip, PREFIX) if place > 1 else later, later, spare(strip, PREFIX), strip.span)
        of_two(strip, spare(strip, SUFFIXES + place), spare(strip, PREFIX), out, strip.span)


cdef void box_step(Strip* strip) noexcept nogil:
    cdef RowPipeline* pipeline = strip.pipeline
    cdef MinMaxJob* job = <MinMaxJob*> pipeline.job
    cdef Py_ssize_t tall = size_of_window(&pipeline.roles.y.window), skip = 0, count = strip.span, i
    cdef bint alone = strip.span == strip.count  # there is no pass along the rows
    cdef void* rows[TALL + <int> BLOCK]
    cdef void* middle[<int> BLOCK]
    cdef void* row
    cdef Operands operands = Operands(&rows[0], tall, NULL, job.largest)
    if pipeline.borrows:
        skip = strip.tile.left * pipeline.reader.pixel_stride
        count = strip.tile.inside * pipeline.roles.channel.length
    for i in range(tall + BLOCK - 1 if tall < TALL else 0):
        rows[i] = <char*> strip.rows[i] + skip
    for i in range(BLOCK):
        middle[i] = strip.out[i] if alone else aligned_as(spare(strip, MIDDLE + i), strip.rows[i]) + skip
    if BLOCK <= tall < TALL:
        job.down(&operands, middle, count)
    for i in range(strip.height):
        if tall >= TALL:
            van_herk(strip, strip.rows + i, tall, i, middle[i])
        elif tall < BLOCK:
            operands.rows = &rows[i]
            job.across(&operands, middle[i], count, strip.ahead[i] if alone else nothing(strip))
        if not alone:
            row = <char*> middle[i] - skip
            if pipeline.borrows:
                fill_borders(&pipeline.reader, &strip.tile, pipeline.cval, <char*> row)
            over_chords(strip, &row, strip.out[i], strip.ahead[i])


cdef int set_up(
    RowPipeline* pipeline, Context* context, Selection* selection, MinMaxJob* job, bint largest
) except -1:
    cdef ExtremeKernels* kernels = morphology_kernels(active_context()).minmax_filter
    open_context(context)
    job.across, job.down = kernels.across[<int> selection.kind], kernels.down[<int> selection.kind]
    job.largest, job.heights = largest, NULL
    begin_pipeline(pipeline, context, &selection.source, &selection.target, selection.source.kind)
    pipeline.job, pipeline.cval = job, selection.cval
    return 0


cdef void plan_box(RowPipeline* pipeline, Chord* chord) noexcept nogil:
    cdef MinMaxJob* job = <MinMaxJob*> pipeline.job
    cdef Py_ssize_t tall = size_of_window(&pipeline.roles.y.window)
    chord[0] = Chord(0, 0, size_of_window(&pipeline.roles.x.window))
    job.chords, job.count = chord, 1
    pipeline.step = box_step if tall > 1 else footprint_step
    pipeline.spare_rows, pipeline.spare_pointers = SUFFIXES + (tall if tall >= TALL else 0), DIRECT + 1
    pipeline.borrows = 1 < tall <= TALLEST_BORROWED
    pipeline.cost = size_of(pipeline.work) * (0.08 + 0.003 * (min(tall, TALL) + min(chord.length, 60)))
    plan_pipeline(pipeline)


def minmax_box(
    cnp.ndarray source, cnp.ndarray target, list given, cnp.ndarray constant not None, bint largest
):
    """`given` has one (before, after, mode) for each axis, and some window is longer than one.

    The source is the target itself, or apart from it.
    """
    cdef Context context
    cdef Selection selection
    cdef RowPipeline pipeline
    cdef MinMaxJob job
    cdef Chord chord
    cdef Window windows[<int> MOST_AXES]
    cdef Window chosen[<int> MOST_AXES]
    cdef int first, second
    cdef bint pair
    unpack_windows(given, source.ndim, windows)
    axes = [first for first in range(source.ndim) if windows[first].filtered]
    while axes and view_selection(source, target, constant, &selection):
        first, second = axes[0], axes[len(axes) > 1]
        memset(chosen, 0, source.ndim * sizeof(Window))
        chosen[second], chosen[first] = windows[second], windows[first]
        pair = first != second and (
            <double> size_of_window(&windows[first]) * size_of_window(&windows[second]) <= LARGEST_PAIR
        ) and assign_pair(&selection.source, &selection.target, chosen, -1, &pipeline.roles)
        if not pair:
            memset(chosen, 0, source.ndim * sizeof(Window))
            chosen[first] = windows[first]
            assign_roles(&selection.source, &selection.target, chosen, -1, &pipeline.roles)
        set_up(&pipeline, &context, &selection, &job, largest)
        plan_box(&pipeline, &chord)
        if needs_copy(&pipeline):
            source = source.copy("K")
            continue
        with nogil:
            run_pipeline_now(&pipeline)
        check(&context)
        source, axes = target, axes[1 + pair :]


cdef int longest_first(const void* first, const void* second) noexcept nogil:
    cdef Chord* a = <Chord*> first
    cdef Chord* b = <Chord*> second
    cdef Py_ssize_t difference = b.length - a.length or a.row - b.row or a.start - b.start
    return (difference > 0) - (difference < 0)


cdef Py_ssize_t list_chords(
    Footprint* footprint, Py_ssize_t slab_step, bint single, Chord* chords
) noexcept nogil:
    """Returns how many there are; `chords` may be NULL. With `single`, each cell is a chord."""
    cdef Py_ssize_t count = 0, line, row, x
    cdef unsigned char* cells
    for line in range(footprint.slabs * footprint.height):
        cells = footprint.cells + line * footprint.width
        row = line // footprint.height * slab_step + line % footprint.height
        for x in range(footprint.width):
            if cells[x] and (single or x == 0 or not cells[x - 1]):
                count += 1
                if chords != NULL:
                    chords[count - 1] = Chord(row, x, 0)
            if cells[x] and chords != NULL:
                chords[count - 1].length += 1
    return count


def minmax_footprint(
    cnp.ndarray source, cnp.ndarray target, list given, cnp.ndarray cells not None, cnp.ndarray heights,
    cnp.ndarray constant not None, bint largest,
):
    """As `minmax_box`, over the true `cells`. `heights` have their shape and the constant's dtype, or are None."""
    cdef Context context
    cdef Selection selection
    cdef Footprint footprint
    cdef RowPipeline pipeline
    cdef MinMaxJob job
    cdef Window windows[<int> MOST_AXES]
    cdef bint single = heights is not None
    unpack_windows(given, source.ndim, windows)
    if not view_selection(source, target, constant, &selection):
        return
    assign_roles(&selection.source, &selection.target, windows, -1, &pipeline.roles)
    set_up(&pipeline, &context, &selection, &job, largest)
    cdef cnp.ndarray own_cells = arranged(cells, &pipeline.roles), own_heights
    view_footprint(own_cells, &pipeline.roles, &footprint)
    if single:
        own_heights = arranged(heights, &pipeline.roles)[own_cells].astype(constant.dtype)
        job.heights = cnp.PyArray_DATA(own_heights)
    single |= footprint.members <= FEW_CELLS and size_of(pipeline.work) >= 4
    job.count = list_chords(&footprint, 0, single, NULL)
    pipeline.step, pipeline.spare_rows, pipeline.spare_pointers = footprint_step, MIDDLE, job.count + DIRECT
    pipeline.cost = size_of(pipeline.work) * (0.1 + 0.02 * job.count)
    plan_pipeline(&pipeline)
    if needs_copy(&pipeline):
        return minmax_footprint(source.copy("K"), target, given, cells, heights, constant, largest)
    with nogil:
        job.chords = <Chord*> allocate(&context, job.count * sizeof(Chord))
        if job.chords != NULL:
            list_chords(&footprint, pipeline.slab_step, single, job.chords)
            qsort(job.chords, job.count, sizeof(Chord), longest_first)
            run_pipeline_now(&pipeline)
        release(<char*> job.chords)
    check(&context)
