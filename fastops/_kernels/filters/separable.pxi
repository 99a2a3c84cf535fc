"""Chains of one-dimensional filters. Two that follow each other share a pipeline where the memory allows."""

cimport numpy as cnp
from libc.string cimport memcpy, memset

from fastops._kernels.core.axes cimport Roles, Window, size_of_window
from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.context cimport LINE, MOST_AXES, Context, View
from fastops._kernels.core.drivers cimport (
    assign_pair, assign_roles, begin_pipeline, check, detach, fill_borders, hold, needs_copy, open_context,
    plan_pipeline, release, run_pipeline_now, view_pair,
)
from fastops._kernels.core.micro.convert cimport (
    ADD, BLOCK, F32, F64, HYPOT, NARROWED, ROUNDED, UNROUNDED, Combination, ConvertKernels, Type,
)
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip, nothing
from fastops._kernels.core.strided_copy cimport Held
from fastops._kernels.filters.box cimport SUM_POINTERS
from fastops._kernels.filters.correlate1d cimport Filter, is_box, set_store
from fastops._kernels.filters.dispatch cimport filter_kernels
from fastops._kernels.filters.separable cimport Pass


cdef enum:
    LARGEST_PAIR = 1 << 20  # the product of two windows that share a ring
    LARGEST_RING = 3 << 19  # bytes; two walks, each within the second-level cache, beat one with more
    TALLEST_BOX = 512  # a taller one runs along rows, where its cost grows only as the logarithm
    TALLEST_BORROWED = 9  # many rows at a stride of 2**n, unlike the ring's, would crowd a few cache sets

cdef enum:  # the spare rows
    MIDDLE = 0  # BLOCK rows between the two passes
    TERMS = BLOCK  # BLOCK rows for each of two terms
    INTEGERS = 3 * BLOCK
    LEVELS  # those of a vertical box, and then those of a horizontal one

cdef struct Term:  # either pass may be NULL
    Pass* vertical
    Pass* horizontal

cdef struct SeparableJob:
    Term terms[2]
    Combination combination
    Py_ssize_t vertical_levels
    double cval
    bint wide, exact, rounds


cdef inline char* spare(Strip* strip, Py_ssize_t row) noexcept nogil:
    return strip.spare + row * strip.pipeline.pitch


cdef inline char* levels(Strip* strip) noexcept nogil:
    return spare(strip, LEVELS + (<SeparableJob*> strip.pipeline.job).vertical_levels)


cdef inline bint narrows(RowPipeline* pipeline) noexcept nogil:
    """Whether the kernels themselves round their exact sums for a float32 target."""
    return (<SeparableJob*> pipeline.job).exact and pipeline.target_kind == F32


cdef inline void quantize(Strip* strip, void* row, Py_ssize_t count) noexcept nogil:
    """Truncate what lies between two passes, as SciPy's integer output does. The kernels round floats."""
    cdef ConvertKernels* convert = strip.pipeline.context.convert
    cdef Type kind = strip.pipeline.target_kind
    if (<SeparableJob*> strip.pipeline.job).exact and kind != F64 and kind != F32:
        convert.truncate[<int> kind][1](row, spare(strip, INTEGERS), count)
        convert.load[<int> kind][1](spare(strip, INTEGERS), row, count)


cdef void vertical_pass(Strip* strip, Filter* filter, void** rows, void** middle) noexcept nogil:
    """Fill widened rows. The borders of borrowed rows are left to the caller."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Py_ssize_t channels = pipeline.roles.channel.length, k
    cdef Py_ssize_t skip = strip.tile.left * channels * pipeline.reader.work_size
    cdef void** insides = strip.pointers + pipeline.spare_pointers // 2
    cdef void* targets[<int> BLOCK]
    if not pipeline.borrows:
        down_columns(strip, filter, rows, middle, strip.span, spare(strip, LEVELS))
        return
    for k in range(filter.taps.count + BLOCK - 1):
        insides[k] = <char*> rows[k] + skip
    for k in range(BLOCK):
        targets[k] = <char*> middle[k] + skip
    down_columns(strip, filter, insides, targets, strip.tile.inside * channels, spare(strip, LEVELS))


cdef void compute(Strip* strip, Term* term, void** out) noexcept nogil:
    """One term, vertical pass first. Its windows may be smaller than the walk's."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Py_ssize_t element = pipeline.reader.work_size, skip = pipeline.roles.x.window.before, i
    cdef void** rows = strip.rows + pipeline.roles.y.window.before
    cdef void* middle[<int> BLOCK]
    if term.vertical != NULL:
        rows -= term.vertical.window.before
        if term.horizontal == NULL and strip.span == strip.count:
            down_columns(strip, &term.vertical.filter, rows, out, strip.count, spare(strip, LEVELS))
            return
        for i in range(BLOCK):
            middle[i] = spare(strip, MIDDLE + i)
            if pipeline.borrows:  # aligned where the vertical pass starts to store
                middle[i] = <char*> middle[i] + (-strip.tile.left * pipeline.reader.pixel_stride & LINE - 1)
        vertical_pass(strip, &term.vertical.filter, rows, middle)
        rows = middle
    if term.horizontal != NULL:
        skip -= term.horizontal.window.before
    skip *= pipeline.roles.channel.length * element
    for i in range(strip.height):
        if term.horizontal == NULL:
            memcpy(out[i], <char*> rows[i] + skip, strip.count * element)
            continue
        if term.vertical != NULL:
            quantize(strip, rows[i], strip.span)
            if pipeline.borrows or strip.tile.constant:
                fill_borders(&pipeline.reader, &strip.tile, pipeline.cval, <char*> rows[i])
        along_row(
            strip, &term.horizontal.filter, <char*> rows[i] + skip, out[i], levels(strip), strip.ahead[i]
        )


cdef void one_term(Strip* strip) noexcept nogil:
    compute(strip, &(<SeparableJob*> strip.pipeline.job).terms[0], strip.out)


cdef void horizontal_first(Strip* strip, char* row, char* out) noexcept nogil:
    along_row(
        strip, &(<SeparableJob*> strip.pipeline.job).terms[0].horizontal.filter, row, out, levels(strip), nothing(strip)
    )
    quantize(strip, out, strip.count)


cdef void vertical_second(Strip* strip) noexcept nogil:
    cdef Filter* filter = &(<SeparableJob*> strip.pipeline.job).terms[0].vertical.filter
    down_columns(strip, filter, strip.rows, strip.out, strip.count, spare(strip, LEVELS))


cdef void two_terms(Strip* strip) noexcept nogil:
    cdef SeparableJob* job = <SeparableJob*> strip.pipeline.job
    cdef ConvertKernels* convert = strip.pipeline.context.convert
    cdef Type kind = strip.pipeline.result
    cdef void* rows[2 * <int> BLOCK]
    cdef Py_ssize_t i, t
    for i in range(2 * BLOCK):
        rows[i] = spare(strip, TERMS + i)
    compute(strip, &job.terms[0], rows)
    compute(strip, &job.terms[1], &rows[<int> BLOCK])
    for i in range(strip.height):
        for t in range(2 if kind != strip.pipeline.work and not narrows(strip.pipeline) else 0):
            convert.truncate[<int> kind][job.wide](rows[t * BLOCK + i], spare(strip, MIDDLE + t), strip.count)
            rows[t * BLOCK + i] = spare(strip, MIDDLE + t)
        convert.combine[<int> kind](rows[i], rows[BLOCK + i], strip.out[i], strip.count, job.combination)


cdef void crossed_terms(Strip* strip) noexcept nogil:
    cdef SeparableJob* job = <SeparableJob*> strip.pipeline.job
    cdef bint second = job.terms[0].vertical == NULL
    filter_kernels(strip.pipeline.context).correlate_nd.cross[job.wide](
        strip.rows, strip.pipeline.roles.channel.length, job.terms[second].vertical.filter.taps.weights,
        job.terms[not second].horizontal.filter.taps.weights, strip.out, strip.count, strip.ahead,
        NARROWED if narrows(strip.pipeline) else UNROUNDED,
    )


cdef inline bint is_arm(Pass* one) noexcept nogil:
    """Whether the line is three symmetric weights centred on the output."""
    return one.filter.taps.symmetry == 1 and one.window.before == one.window.after == 1


cdef void enlist(RowPipeline* pipeline, Term* term, Pass* one, bint is_last) noexcept nogil:
    """Give a pass its place in a term, and the pipeline what the pass needs."""
    cdef Py_ssize_t size = one.filter.taps.count
    if one.axis == pipeline.roles.x.index:
        term.horizontal = one
        pipeline.spare_rows += levels_of(size) if is_box(&one.filter) else 0
    else:
        term.vertical = one
        (<SeparableJob*> pipeline.job).vertical_levels = level_rows(size) if is_box(&one.filter) else 0
        pipeline.spare_rows += (<SeparableJob*> pipeline.job).vertical_levels
    if term.vertical == one or not is_box(&one.filter) and not one.filter.taps.symmetry:
        pipeline.spare_pointers = max(pipeline.spare_pointers, 2 * (size + BLOCK))  # half of them for vertical_pass
    pipeline.cost += cost_of(&one.filter)
    if narrows(pipeline):
        set_store(&one.filter, NARROWED if is_last else ROUNDED)
        pipeline.result = F32
    elif (<SeparableJob*> pipeline.job).exact and pipeline.target_kind != F64:
        one.filter.divisor.high = 0  # truncation shows the last bit of a quotient


cdef void set_up(
    RowPipeline* pipeline, Context* context, View* source, View* target, SeparableJob* job
) noexcept nogil:
    begin_pipeline(pipeline, context, source, target, F64 if job.wide else F32)
    memset(job.terms, 0, sizeof(job.terms))
    job.vertical_levels = 0
    pipeline.job, pipeline.cval, pipeline.rounds, pipeline.cost = job, job.cval, job.rounds, 0.1
    pipeline.spare_rows, pipeline.spare_pointers = LEVELS, SUM_POINTERS


cdef inline bint too_tall(Pass* one) noexcept nogil:
    return is_box(&one.filter) and one.filter.taps.count > TALLEST_BOX


cdef double least_ring(Roles* roles, Filter* filter) noexcept nogil:
    """The bytes that a vertical pass goes over, in tiles of the least width that pays: four windows."""
    cdef double rows = min(size_of_window(&roles.y.window), roles.y.length)
    cdef double wide = size_of_window(&roles.x.window)
    return rows * (wide + min(4 * wide, <double> roles.x.length)) * roles.channel.length * (4 << filter.wide)


cdef int plan_chain(
    RowPipeline* pipeline, Context* context, View* source, View* target, SeparableJob* job, Pass* passes, int count
) noexcept nogil:
    """Plan a pipeline for the first one or two passes, and return how many it takes."""
    cdef Window windows[<int> MOST_AXES]
    cdef Filter* vertical
    cdef bint pair = count > 1 and not too_tall(passes) and not too_tall(passes + 1) and (
        <double> passes[0].filter.taps.count * passes[1].filter.taps.count <= LARGEST_PAIR
    )
    memset(windows, 0, source.ndim * sizeof(Window))
    windows[passes[0].axis] = passes[0].window
    if pair:
        windows[passes[1].axis] = passes[1].window
        pair = assign_pair(source, target, windows, passes[1].axis if job.rounds else -1, &pipeline.roles)
        pair = pair and least_ring(&pipeline.roles, &passes[0].filter) <= LARGEST_RING
        memset(&windows[passes[1].axis], 0, sizeof(Window))
    if not pair:
        assign_roles(source, target, windows, passes[0].axis if too_tall(passes) else -1, &pipeline.roles)
    set_up(pipeline, context, source, target, job)
    enlist(pipeline, job.terms, passes, not pair)
    pipeline.step = one_term
    if pair:
        enlist(pipeline, job.terms, passes + 1, True)
        # The order shows only in the rounding, and in a constant that the first pass would have changed.
        if job.terms[0].horizontal == passes and (job.exact or job.cval != 0):
            pipeline.row_step, pipeline.step = horizontal_first, vertical_second
    if job.terms[0].vertical != NULL and pipeline.row_step == NULL:
        vertical = &job.terms[0].vertical.filter
        pipeline.borrows = is_box(vertical) or vertical.taps.count <= TALLEST_BORROWED
    plan_pipeline(pipeline)
    return 1 + pair


cdef bint plan_terms(
    RowPipeline* pipeline, Context* context, View* source, View* target, SeparableJob* job, Pass* passes, int count
) noexcept nogil:
    """Plan one pipeline for two terms of count / 2 passes each; False if they cannot share one."""
    cdef Window windows[<int> MOST_AXES]
    cdef Window* window
    cdef int i, axes = 0
    memset(windows, 0, source.ndim * sizeof(Window))
    for i in range(count):
        window = &windows[passes[i].axis]
        if window.filtered and window.mode != passes[i].window.mode or is_box(&passes[i].filter):
            return False
        axes += not window.filtered
        window.before = max(window.before, passes[i].window.before)
        window.after = max(window.after, passes[i].window.after)
        window.mode, window.filtered = passes[i].window.mode, True
        if <double> passes[i].filter.taps.count * passes[i].filter.taps.count > LARGEST_PAIR:
            return False
    if axes != 2 or not assign_pair(source, target, windows, passes[count - 1].axis, &pipeline.roles):
        return False
    if count == 4 and pipeline.roles.y.index != passes[0].axis:
        assign_roles(source, target, windows, passes[1].axis, &pipeline.roles)
    set_up(pipeline, context, source, target, job)
    for i in range(count):
        enlist(pipeline, &job.terms[2 * i // count], passes + i, count == 2 or i % 2)
    pipeline.step, pipeline.result = two_terms, target.kind
    if count == 2 and (pipeline.result == pipeline.work or narrows(pipeline)):
        if not (is_arm(passes) and is_arm(passes + 1) and job.combination == ADD):
            return False
        pipeline.step, pipeline.spare_rows = crossed_terms, 0
    plan_pipeline(pipeline)
    return True


cdef int unpack(list given, int ndim, bint wide, bint exact, Pass* passes) except -1:
    cdef Line line
    cdef Py_ssize_t origin, before
    cdef int i, axis, mode
    if len(given) > MOST_AXES:
        raise ValueError("more passes than an array has axes")
    for i, (axis, line, origin, mode) in enumerate(given):
        before = line.size // 2 + origin
        if not (0 <= axis < ndim and 0 <= before < line.size):
            raise ValueError("a pass has its axis or origin out of range")
        passes[i].filter, passes[i].axis = filter_of(&line.prepared, wide, exact), axis
        passes[i].window = Window(before, line.size - 1 - before, <Mode> mode, True)
    return len(given)


cdef bint run_chain(
    Context* context, View* source, View* target, Pass* passes, int count, double cval, bint rounds
) noexcept nogil:
    """The core of `correlate_separable`, for passes of one arithmetic and arrays that are not empty."""
    cdef RowPipeline pipeline
    cdef SeparableJob job
    cdef Held copy
    cdef int done = 0, taken
    cdef bint overflowed = False
    job.cval, job.wide, job.exact, job.rounds = cval, passes.filter.wide, passes.filter.taps.exact, rounds
    copy.memory = NULL
    while done < count and not (context.cancelled or context.out_of_memory):
        taken = plan_chain(&pipeline, context, source, target, &job, passes + done, count - done)
        if needs_copy(&pipeline):
            hold(&copy, source)
            detach(context, &copy, False)
            source = &copy.view
            continue
        run_pipeline_now(&pipeline)
        release(copy.memory)
        overflowed |= pipeline.overflowed
        copy.memory = NULL
        source = target
        done += taken
    return overflowed


def correlate_separable(
    cnp.ndarray source, cnp.ndarray target, list passes, double cval, bint wide, bint exact, bint rounds
):
    """Apply each (axis, line, origin, mode) in turn, no axis twice. Returns whether anything overflowed."""
    cdef Context context
    cdef View reading, writing
    cdef Pass unpacked[<int> MOST_AXES]
    cdef int count = unpack(passes, source.ndim, wide or exact, exact, unpacked)
    cdef bint overflowed = False
    open_context(&context)
    if count and view_pair(source, target, &reading, &writing):
        with nogil:
            overflowed = run_chain(&context, &reading, &writing, unpacked, count, cval, rounds)
        check(&context)
    return overflowed


def combine_separable(
    cnp.ndarray source, cnp.ndarray target, list passes, bint hypot, double cval, bint wide, bint exact
):
    """Add, or take the hypotenuse of, two terms over the same two axes, in the target's type.

    The first half of `passes` makes one term and the second half the other. Returns whether anything
    overflowed, or None, with nothing written, if the terms cannot share a pipeline.
    """
    cdef Context context
    cdef View reading, writing
    cdef RowPipeline pipeline
    cdef SeparableJob job
    cdef Pass unpacked[<int> MOST_AXES]
    job.cval, job.wide, job.exact, job.rounds = cval, wide or exact, exact, False
    job.combination = HYPOT if hypot else ADD
    cdef int count = unpack(passes, source.ndim, job.wide, exact, unpacked)
    if count != 2 and (count != 4 or unpacked[0].axis != unpacked[2].axis):
        return None
    open_context(&context)
    if not view_pair(source, target, &reading, &writing):
        return False
    if not plan_terms(&pipeline, &context, &reading, &writing, &job, unpacked, count) or needs_copy(&pipeline):
        return None
    with nogil:
        run_pipeline_now(&pipeline)
    check(&context)
    return pipeline.overflowed
