"""The minimum, maximum, mean and standard deviation of each group of an array.

Sums are taken in float64 of each value less a shift near its group's mean, so a large mean cancels early.
"""

cimport numpy as cnp
from libc.math cimport NAN, isfinite, sqrt
from libc.stdint cimport int64_t, uint16_t, uint64_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.context cimport LINE, Context, View, load_flag, raise_flag, round_up
from fastops._kernels.core.drivers cimport allocate, check, open_context, release, threads_for, view_groups
from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8, Type, size_of
from fastops._kernels.core.parallel cimport still_wanted
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.micro.moments cimport MOST_LEVELS, Block, MomentKernels
from fastops._kernels.measure.reduction_groups cimport Groups, Piece, count_pieces, divide, piece_of
from fastops.runtime._pool cimport parallel_for


cdef enum:  # the rows of a result, and of a worker's scratch memory
    LOWEST, HIGHEST, SUM_ROWS, SQUARES, SHIFTS, MOMENT_ROWS

cdef enum:
    MOMENT_FOLDED_WIDTH = 128
    MOMENT_BLOCK_BYTES = MOST_LEVELS // 2

cdef double FARTHEST_SHIFT = 1000  # in variances, squared distance: ten bits of the variance are lost

ctypedef fused level:
    uint8_t
    uint16_t

cdef struct MomentsJob:
    Context* context
    MomentKernels* kernels
    char* data
    Type kind
    Groups groups
    bint extremes, moments
    bint spanned  # the extremes are known, whatever the rest of the array holds
    double* shifts  # one per group
    double* partial  # [part][4][group]
    double* scratch  # [worker][MOMENT_ROWS][pitch]
    Py_ssize_t pitch


cdef inline double value_at(void* data, Type kind, Py_ssize_t i) noexcept nogil:
    if kind == U8 or kind == U16:
        return (<uint8_t*> data)[i] if kind == U8 else (<uint16_t*> data)[i]
    return (<float*> data)[i] if kind == F32 else (<double*> data)[i]


cdef inline double lower(double a, double b) noexcept nogil:
    return b if b < a or b != b else a


cdef void add_levels(MomentsJob* job, char* first, Py_ssize_t count, double* scratch) noexcept nogil:
    """Integer sums are exact, so the shift can be applied afterwards, even modulo 2**64."""
    cdef uint64_t[2] totals = [0, 0]
    cdef uint64_t shift = <uint64_t> scratch[SHIFTS * job.pitch], n = count
    job.kernels.level_sums[<int> job.kind](first, count, totals)
    scratch[SUM_ROWS * job.pitch] += <int64_t> (totals[0] - n * shift)
    scratch[SQUARES * job.pitch] += totals[1] - 2 * shift * totals[0] + n * shift * shift


cdef void visit(MomentsJob* job, char* first, Block* block, double* scratch) noexcept nogil:
    cdef Py_ssize_t pitch = job.pitch
    if job.extremes:
        job.kernels.extremes[<int> job.kind](
            first, block, scratch + LOWEST * pitch, scratch + HIGHEST * pitch
        )
    if job.moments and sums_levels(job):
        add_levels(job, first, block.rows * block.count, scratch)
    elif job.moments:
        job.kernels.moments[<int> job.kind](
            first, block, scratch + SHIFTS * pitch, scratch + SUM_ROWS * pitch, scratch + SQUARES * pitch
        )


cdef inline bint sums_levels(MomentsJob* job) noexcept nogil:
    return job.groups.inner == 1 and (job.kind == U8 or job.kind == U16)


cdef inline bint spans(level* lowest, level* highest, Py_ssize_t count) noexcept nogil:
    cdef level low = <level> -1, high = 0
    cdef Py_ssize_t x
    for x in range(count):
        low, high = min(low, lowest[x]), max(high, highest[x])
    return low == 0 and high == <level> -1


cdef bint spans_its_type(MomentsJob* job, double* scratch, Py_ssize_t count) noexcept nogil:
    """Whether all that is wanted has been found: pure black and pure white, as most photographs have."""
    cdef double* highest = scratch + HIGHEST * job.pitch
    if job.moments or not sums_levels(job) or job.groups.outer > 1:
        return False
    if job.kind == U8:
        return spans(<uint8_t*> scratch, <uint8_t*> highest, count)
    return spans(<uint16_t*> scratch, <uint16_t*> highest, count)


cdef void survey(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef MomentsJob* job = <MomentsJob*> argument
    cdef Groups* groups = &job.groups
    cdef Piece piece = piece_of(groups, task)
    cdef Py_ssize_t size = size_of(job.kind), pitch = job.pitch, total = groups.outer * groups.inner
    cdef Py_ssize_t fold = groups.fold if piece.length >= groups.fold else 1, x, i
    cdef Py_ssize_t rows = piece.length // fold, summed = 1 if sums_levels(job) else fold
    cdef double* scratch = job.scratch + worker * MOMENT_ROWS * pitch
    cdef double* out = job.partial + piece.part * 4 * total + piece.group
    cdef char* first = job.data + piece.offset * size
    cdef Block block = Block(0, piece.width * fold, groups.inner * fold)
    cdef double low, high, sums, squares
    cdef size_t visits = 0
    if not still_wanted(job.context, worker, task, piece.length * piece.width):
        return
    memcpy(scratch + LOWEST * pitch, first, block.count * size)
    memcpy(scratch + HIGHEST * pitch, first, block.count * size)
    for i in range(summed):
        for x in range(piece.width):
            scratch[SHIFTS * pitch + i * piece.width + x] = job.shifts[piece.group + x]
    for x in range(summed * piece.width):
        scratch[SUM_ROWS * pitch + x] = scratch[SQUARES * pitch + x] = 0
    while rows and not load_flag(&job.spanned):  # in blocks that the second kernel finds in cache
        block.rows = min(rows, round_up(MOMENT_BLOCK_BYTES // (block.count * size) + 1, 8) - 8 or 8)
        visit(job, first, &block, scratch)
        first += block.rows * block.stride * size
        rows -= block.rows
        visits += 1
        if visits % 8 == 1 and spans_its_type(job, scratch, block.count):
            raise_flag(&job.spanned)
    block.rows, block.count = 1, piece.length % fold * piece.width
    visit(job, first, &block, scratch)
    for x in range(piece.width):
        low = high = value_at(scratch + LOWEST * pitch, job.kind, x)
        sums = squares = 0
        for i in range(fold if job.extremes else 0):
            low = lower(low, value_at(scratch + LOWEST * pitch, job.kind, i * piece.width + x))
            high = max(high, value_at(scratch + HIGHEST * pitch, job.kind, i * piece.width + x))
        for i in range(summed if job.moments else 0):
            sums += scratch[SUM_ROWS * pitch + i * piece.width + x]
            squares += scratch[SQUARES * pitch + i * piece.width + x]
        out[LOWEST * total + x], out[HIGHEST * total + x] = low, high
        out[SUM_ROWS * total + x], out[SQUARES * total + x] = sums, squares


cdef bint merge_moments(MomentsJob* job, double* result) noexcept nogil:
    """Finish each group. Returns whether a shift was too far from its mean, and moves the shifts there."""
    cdef Py_ssize_t total = job.groups.outer * job.groups.inner, g, part
    cdef double low, high, offset, variance
    cdef double* partial
    cdef bint again = False
    for g in range(total):
        low, high, offset, variance = job.partial[LOWEST * total + g], job.partial[HIGHEST * total + g], 0, 0
        for part in range(job.groups.parts):
            partial = job.partial + part * 4 * total + g
            low, high = lower(low, partial[LOWEST * total]), max(high, partial[HIGHEST * total])
            offset += partial[SUM_ROWS * total]
            variance += partial[SQUARES * total]
        offset /= job.groups.length
        variance = variance / job.groups.length - offset * offset
        result[g], result[total + g] = low, high if low == low else NAN
        result[2 * total + g] = job.shifts[g] + offset
        result[4 * total + g] = offset - (result[2 * total + g] - job.shifts[g])
        result[3 * total + g] = 0 if variance < 0 else sqrt(variance)
        if offset * offset > FARTHEST_SHIFT * variance:
            job.shifts[g] += offset
            again = True
    return again


cdef void measure_core(Context* context, MomentsJob* job, double* result) noexcept nogil:
    cdef Groups* groups = &job.groups
    cdef Py_ssize_t total = groups.outer * groups.inner, tasks = count_pieces(groups), g
    cdef double cost = 0.02 * size_of(job.kind) + (0.1 if job.moments and not sums_levels(job) else 0)
    cdef int threads = min(threads_for(context, cost * total * groups.length), tasks)
    job.context, job.kernels = context, measure_kernels(context).moments
    job.pitch = round_up(groups.tile_width * groups.fold, LINE // sizeof(double))
    job.scratch = <double*> allocate(
        context, (<double> threads * MOMENT_ROWS * job.pitch + total * (1.0 + 4 * groups.parts)) * sizeof(double)
    )
    if job.scratch == NULL:
        return
    job.shifts = job.scratch + threads * MOMENT_ROWS * job.pitch
    job.partial = job.shifts + total
    for g in range(total):
        job.shifts[g] = value_at(
            job.data, job.kind, g // groups.inner * groups.length * groups.inner + g % groups.inner
        )
        if not isfinite(job.shifts[g]):
            job.shifts[g] = 0
    parallel_for(survey, job, tasks, threads)
    if merge_moments(job, result) and not sums_levels(job):
        parallel_for(survey, job, tasks, threads)
        merge_moments(job, result)
    release(<char*> job.scratch)


def measure_moments(cnp.ndarray source, tuple shape, bint extremes, bint moments):
    """The rows min, max, mean, std and the mean's rounding error, and a doubt.

    `shape` is (outer, length, inner). Rows that were not asked for are meaningless. The doubt is that some
    spread is so large or small, or not a number, that the arithmetic here or in `rescale` may have left its
    range.
    """
    cdef Context context
    cdef View view
    cdef MomentsJob job
    cdef Py_ssize_t outer, length, inner, g
    outer, length, inner = shape
    view_groups(source, &view, outer, length, inner)
    cdef cnp.npy_intp[2] dimensions = [5, outer * inner]
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(2, dimensions, cnp.NPY_DOUBLE, 0)
    cdef double* rows = <double*> result.data
    cdef double spread, limit = 1e140 if view.kind == F64 else 1e30
    job.data, job.kind, job.extremes, job.moments = view.data, view.kind, extremes, moments
    job.spanned = False
    open_context(&context)
    cdef Py_ssize_t size = size_of(view.kind)
    cdef Py_ssize_t width = measure_kernels(&context).moments.column_bytes // size if inner == 1 else MOMENT_FOLDED_WIDTH
    job.groups = divide(outer, length, inner, width, size)
    with nogil:
        measure_core(&context, &job, rows)
    check(&context)
    for g in range(dimensions[1] if view.kind == F32 or view.kind == F64 else 0):
        spread = rows[3 * dimensions[1] + g] if moments else rows[dimensions[1] + g] - rows[g]
        if not 1 / limit < spread < limit:
            return result, True
    return result, False
