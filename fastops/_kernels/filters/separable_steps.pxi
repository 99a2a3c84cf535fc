"""The row pipeline's steps for one or two terms of a vertical and a horizontal pass, and their needs."""

from libc.string cimport memcpy, memset

from fastops._kernels.core.context cimport LINE, Context, View
from fastops._kernels.core.drivers cimport begin_pipeline, fill_borders
from fastops._kernels.core.micro.convert cimport (
    BLOCK, F32, F64, NARROWED, ROUNDED, UNROUNDED, ConvertKernels, Type,
)
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip, nothing
from fastops._kernels.filters.arithmetic cimport Arithmetic, SumOptions
from fastops._kernels.filters.box cimport SUM_POINTERS
from fastops._kernels.filters.correlate1d cimport Filter1D, is_box, is_present
from fastops._kernels.filters.dispatch cimport filter_kernels
from fastops._kernels.filters.separable_steps cimport SeparableJob, SeparableTerm
from fastops._kernels.filters.weights cimport AxisPass


cdef enum:  # The spare rows. A single pass needs none of these, and the levels of boxes come after them.
    MIDDLE_ROWS = 0  # BLOCK rows between two passes
    INTEGER_ROW = BLOCK
    TERM_ROWS  # BLOCK rows for each of two terms
    ROWS_FOR_A_PAIR = TERM_ROWS
    ROWS_FOR_TWO_TERMS = TERM_ROWS + 2 * <int> BLOCK


cdef inline SeparableJob* separable_job(Strip* strip) noexcept nogil:
    return <SeparableJob*> strip.pipeline.job


cdef inline char* spare_row(Strip* strip, Py_ssize_t row) noexcept nogil:
    return strip.spare + row * strip.pipeline.pitch


cdef inline char* vertical_levels(Strip* strip) noexcept nogil:
    """Return the first of the spare rows in which a vertical box keeps its levels."""
    return spare_row(strip, separable_job(strip).vertical_levels)


cdef inline char* horizontal_levels(Strip* strip) noexcept nogil:
    """Return the first of the spare rows in which a horizontal box builds its levels."""
    return spare_row(strip, separable_job(strip).horizontal_levels)


cdef inline bint narrows(RowPipeline* pipeline) noexcept nogil:
    """Whether the kernels themselves round their exact sums for a float32 target."""
    return (<SeparableJob*> pipeline.job).exact and pipeline.target_kind == F32


cdef void begin_terms(
    RowPipeline* pipeline, Context* context, View* source, View* target, SeparableJob* job,
    Arithmetic* arithmetic, SumOptions* options, Py_ssize_t spare_rows,
) noexcept nogil:
    """Begin a pipeline whose roles are assigned, and its job, both as yet without a pass."""
    begin_pipeline(pipeline, context, source, target, work_type(arithmetic))
    memset(job, 0, sizeof(SeparableJob))
    job.exact = arithmetic.exact
    pipeline.job, pipeline.cval, pipeline.rounds, pipeline.cost = job, options.cval, options.rounds, ROW_IO_NS
    pipeline.spare_rows, pipeline.spare_pointers = spare_rows, SUM_POINTERS


cdef void add_to_term(
    RowPipeline* pipeline, SeparableTerm* term, const AxisPass* given, Arithmetic* arithmetic, bint is_last
) noexcept nogil:
    """Make a pass the term's vertical or horizontal filter, and give the pipeline what that needs."""
    cdef SeparableJob* job = <SeparableJob*> pipeline.job
    cdef bint is_vertical = given.axis != pipeline.roles.x.index
    cdef Filter1D* filter = &term.vertical if is_vertical else &term.horizontal
    cdef Py_ssize_t size = given.weights.size
    filter[0] = filter_for(given, arithmetic)
    pipeline.cost += cost_of(filter)
    # Scratch memory: a box's levels, and lists of rows, half of them for `vertical_pass`.
    if is_box(filter) and is_vertical:
        job.vertical_levels = pipeline.spare_rows
        pipeline.spare_rows += level_rows(size)
    elif is_box(filter):
        job.horizontal_levels = pipeline.spare_rows
        pipeline.spare_rows += levels_of(size)
    if is_vertical or not is_box(filter) and not filter.taps.symmetry:
        pipeline.spare_pointers = max(pipeline.spare_pointers, 2 * (size + BLOCK))
    # Rounding: SciPy stores every pass in the target's type.
    if narrows(pipeline):
        filter.taps.store = filter.divisor.store = NARROWED if is_last else ROUNDED
        pipeline.result = F32
    elif job.exact and pipeline.target_kind != F64:
        filter.divisor.high = 0  # truncation shows the last bit of a quotient


cdef inline void quantize(Strip* strip, void* row, Py_ssize_t count) noexcept nogil:
    """Truncate what lies between two passes, as SciPy's integer output does. The kernels round floats."""
    cdef ConvertKernels* convert = strip.pipeline.context.convert
    cdef Type kind = strip.pipeline.target_kind
    if separable_job(strip).exact and not is_float(kind):
        convert.truncate[<int> kind][1](row, spare_row(strip, INTEGER_ROW), count)
        convert.load[<int> kind][1](spare_row(strip, INTEGER_ROW), row, count)


cdef void vertical_pass(Strip* strip, Filter1D* filter, void** rows, void** middle) noexcept nogil:
    """Filter down the columns into BLOCK spare rows of strip.span elements, and list them in `middle`.

    If the pipeline borrows its rows, the borders of these are left to the caller.
    """
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Py_ssize_t channels = pipeline.roles.channel.length, k
    cdef Py_ssize_t skip = strip.tile.left * channels * pipeline.reader.work_size
    cdef void** insides = strip.pointers + pipeline.spare_pointers // 2
    cdef void* targets[<int> BLOCK]
    for k in range(BLOCK):
        middle[k] = spare_row(strip, MIDDLE_ROWS + k)
    if not pipeline.borrows:
        down_columns(strip, filter, rows, middle, strip.span, vertical_levels(strip))
        return
    for k in range(filter.taps.count + BLOCK - 1):
        insides[k] = <char*> rows[k] + skip
    for k in range(BLOCK):
        middle[k] = <char*> middle[k] + (-skip & LINE - 1)  # aligned where the stores start
        targets[k] = <char*> middle[k] + skip
    down_columns(strip, filter, insides, targets, strip.tile.inside * channels, vertical_levels(strip))


cdef void compute_term(Strip* strip, SeparableTerm* term, void** out) noexcept nogil:
    """Put a term's values for the strip into `out`, with its vertical pass first.

    The term's windows may be smaller than the pipeline's.
    """
    cdef RowPipeline* pipeline = strip.pipeline
    cdef bint vertical = is_present(&term.vertical), horizontal = is_present(&term.horizontal)
    cdef Py_ssize_t element = pipeline.reader.work_size, i
    cdef Py_ssize_t skip = pipeline.roles.x.window.before - term.horizontal.before
    cdef void** rows = strip.rows + pipeline.roles.y.window.before - term.vertical.before
    cdef void* middle[<int> BLOCK]
    if vertical and not horizontal and strip.span == strip.count:
        down_columns(strip, &term.vertical, rows, out, strip.count, vertical_levels(strip))
        return
    if vertical:
        vertical_pass(strip, &term.vertical, rows, middle)
        rows = middle
    skip *= pipeline.roles.channel.length * element
    for i in range(strip.height):
        if not horizontal:
            memcpy(out[i], <char*> rows[i] + skip, strip.count * element)
            continue
        if vertical:
            quantize(strip, rows[i], strip.span)
            if pipeline.borrows or strip.tile.constant:
                fill_borders(&pipeline.reader, &strip.tile, pipeline.cval, <char*> rows[i])
        along_row(
            strip, &term.horizontal, <char*> rows[i] + skip, out[i], horizontal_levels(strip), strip.ahead[i]
        )


cdef void one_term(Strip* strip) noexcept nogil:
    """Make the strip's outputs from the job's only term."""
    compute_term(strip, &separable_job(strip).terms[0], strip.out)


cdef void horizontal_first(Strip* strip, char* row, char* out) noexcept nogil:
    """Apply the only term's horizontal filter to a source row on its way into the ring."""
    cdef Filter1D* filter = &separable_job(strip).terms[0].horizontal
    along_row(strip, filter, row, out, horizontal_levels(strip), nothing(strip))
    quantize(strip, out, strip.count)


cdef void vertical_second(Strip* strip) noexcept nogil:
    """Make the strip's outputs from rows that have been through `horizontal_first`."""
    cdef Filter1D* filter = &separable_job(strip).terms[0].vertical
    down_columns(strip, filter, strip.rows, strip.out, strip.count, vertical_levels(strip))


cdef void two_terms(Strip* strip) noexcept nogil:
    """Make the strip's outputs from both terms, which are cast to the target's type and then combined."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef SeparableJob* job = separable_job(strip)
    cdef ConvertKernels* convert = pipeline.context.convert
    cdef int kind = pipeline.result
    cdef bint casts = pipeline.result != pipeline.work and not narrows(pipeline)
    cdef void* rows[2 * <int> BLOCK]
    cdef char* cast
    cdef Py_ssize_t i, t
    for i in range(2 * BLOCK):
        rows[i] = spare_row(strip, TERM_ROWS + i)
    compute_term(strip, &job.terms[0], rows)
    compute_term(strip, &job.terms[1], &rows[<int> BLOCK])
    for i in range(strip.height):
        for t in range(2 if casts else 0):
            cast = spare_row(strip, MIDDLE_ROWS + t)
            convert.truncate[kind][pipeline.work == F64](rows[t * BLOCK + i], cast, strip.count)
            rows[t * BLOCK + i] = cast
        convert.combine[kind](rows[i], rows[BLOCK + i], strip.out[i], strip.count, job.combination)


cdef void crossed_terms(Strip* strip) noexcept nogil:
    """Make the strip's outputs in one kernel, from a vertical and a horizontal term of three even weights."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef SeparableTerm* terms = separable_job(strip).terms
    cdef bint vertical = is_present(&terms[1].vertical)  # the index of that term
    filter_kernels(pipeline.context).two_terms.cross[pipeline.work == F64](
        strip.rows, pipeline.roles.channel.length, terms[vertical].vertical.taps.weights,
        terms[not vertical].horizontal.taps.weights, strip.out, strip.count, strip.ahead,
        NARROWED if narrows(pipeline) else UNROUNDED,
    )
