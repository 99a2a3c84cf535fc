"""Finds the minimum, maximum, mean and standard deviation of each group of an array.

Sums are taken in float64 of each value less a shift near its group's mean, so a large mean cancels early.
"""

cimport numpy as cnp
from libc.math cimport NAN, isfinite, sqrt
from libc.stdint cimport int64_t, uint16_t, uint64_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.caches cimport L1_BYTES
from fastops._kernels.core.context cimport LINE, Context, View, load_flag, raise_flag, round_up
from fastops._kernels.core.drivers cimport check, open_context, release, reserve, threads_for, view_groups
from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8, Type, size_of
from fastops._kernels.core.parallel cimport still_wanted
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.micro.moments cimport MOST_LEVELS, StridedBlock
from fastops._kernels.measure.moments cimport (
    ERROR_ROW, MAX_ROW, MEAN_ROW, MIN_ROW, RESULT_ROWS, STD_ROW, MomentsPlan,
)
from fastops._kernels.measure.reduction_groups cimport (
    GroupShape, GroupTask, ReductionGroups, count_tasks, cut_groups, task_at,
)
from fastops.runtime._pool cimport parallel_for


cdef enum:  # a worker's scratch rows; a part's results have those before the shifts
    LOWEST, HIGHEST, SHIFTED_SUMS, SHIFTED_SQUARES, SHIFTS, MOMENT_SCRATCH_ROWS
    PART_ROWS = SHIFTS

cdef enum:
    MOMENT_FOLDED_WIDTH = 128  # values; an estimate of the shortest row that suits the vectors
    MOMENT_BLOCK_BYTES = L1_BYTES // 4  # which the second micro-kernel finds in the cache

cdef double FARTHEST_SHIFT = 1000  # in variances, squared distance: ten bits of the variance are lost
# A spread within these, and their reciprocals, is far from the ends of the range of its arithmetic.
cdef double TAME_FLOAT32_SPREAD = 1e30, TAME_FLOAT64_SPREAD = 1e140
cdef double MEASURED_BYTE_NS = 0.02, FLOAT64_SUMS_NS = 0.1  # estimates; the second is for each value

MOMENT_ROWS = {"min": MIN_ROW, "max": MAX_ROW, "mean": MEAN_ROW, "std": STD_ROW, "error": ERROR_ROW}

ctypedef fused level:
    uint8_t
    uint16_t

cdef struct MomentsJob:
    MomentsPlan* plan
    Context* context
    char* source
    bint spanned  # the extremes are known, whatever the rest of the array holds
    double* shifts  # one per group
    double* partial  # [part][PART_ROWS][group]
    double* scratch  # [worker][MOMENT_SCRATCH_ROWS][pitch]


cdef inline double value_at(void* data, Type kind, Py_ssize_t i) noexcept nogil:
    if kind == U8 or kind == U16:
        return (<uint8_t*> data)[i] if kind == U8 else (<uint16_t*> data)[i]
    return (<float*> data)[i] if kind == F32 else (<double*> data)[i]


cdef inline double lower_or_nan(double a, double b) noexcept nogil:
    return b if b < a or b != b else a


cdef void add_levels(MomentsPlan* plan, char* first, Py_ssize_t count, double* scratch) noexcept nogil:
    """Add integers to the sums. Their sums are exact, so the shift is applied afterwards, modulo 2**64."""
    cdef uint64_t[2] totals = [0, 0]
    cdef uint64_t shift = <uint64_t> scratch[SHIFTS * plan.pitch], n = count
    plan.kernels.level_sums[<int> plan.kind](first, count, totals)
    scratch[SHIFTED_SUMS * plan.pitch] += <int64_t> (totals[0] - n * shift)
    scratch[SHIFTED_SQUARES * plan.pitch] += totals[1] - 2 * shift * totals[0] + n * shift * shift


cdef void add_block(MomentsPlan* plan, char* first, StridedBlock* block, double* scratch) noexcept nogil:
    """Take a block of rows into a worker's extremes and sums, as far as they are wanted."""
    cdef Py_ssize_t pitch = plan.pitch
    if plan.extremes:
        plan.kernels.extremes[<int> plan.kind](
            first, block, scratch + LOWEST * pitch, scratch + HIGHEST * pitch
        )
    if plan.moments and plan.in_integers:
        add_levels(plan, first, block.rows * block.count, scratch)
    elif plan.moments:
        plan.kernels.moments[<int> plan.kind](
            first, block, scratch + SHIFTS * pitch, scratch + SHIFTED_SUMS * pitch,
            scratch + SHIFTED_SQUARES * pitch,
        )


cdef inline bint spans(level* lowest, level* highest, Py_ssize_t count) noexcept nogil:
    cdef level low = <level> -1, high = 0
    cdef Py_ssize_t x
    for x in range(count):
        low, high = min(low, lowest[x]), max(high, highest[x])
    return low == 0 and high == <level> -1


cdef bint spans_its_type(MomentsPlan* plan, double* scratch, Py_ssize_t count) noexcept nogil:
    """Whether all that is wanted has been found: pure black and pure white, as most photographs have."""
    cdef double* highest = scratch + HIGHEST * plan.pitch
    if plan.moments or not plan.in_integers or plan.groups.outer > 1:
        return False
    if plan.kind == U8:
        return spans(<uint8_t*> scratch, <uint8_t*> highest, count)
    return spans(<uint16_t*> scratch, <uint16_t*> highest, count)


cdef inline void start_columns(
    MomentsJob* job, GroupTask* task, Py_ssize_t fold, double* scratch
) noexcept nogil:
    """Start each column's extremes at its first value, and its sums at zero around its group's shift."""
    cdef MomentsPlan* plan = job.plan
    cdef Py_ssize_t size = size_of(plan.kind), pitch = plan.pitch, x, i
    cdef Py_ssize_t summed = 1 if plan.in_integers else fold
    memcpy(scratch + LOWEST * pitch, job.source + task.offset * size, task.width * fold * size)
    memcpy(scratch + HIGHEST * pitch, job.source + task.offset * size, task.width * fold * size)
    for i in range(summed):
        for x in range(task.width):
            scratch[SHIFTS * pitch + i * task.width + x] = job.shifts[task.group + x]
    for x in range(summed * task.width):
        scratch[SHIFTED_SUMS * pitch + x] = scratch[SHIFTED_SQUARES * pitch + x] = 0


cdef inline void add_rows(MomentsJob* job, GroupTask* task, Py_ssize_t fold, double* scratch) noexcept nogil:
    """Take in the task's folded rows a block at a time, and then the members that do not fill a row."""
    cdef MomentsPlan* plan = job.plan
    cdef Py_ssize_t size = size_of(plan.kind), rows = task.length // fold
    cdef Py_ssize_t budget = min(<Py_ssize_t> MOMENT_BLOCK_BYTES, MOST_LEVELS // 2)
    cdef char* first = job.source + task.offset * size
    cdef StridedBlock block = StridedBlock(0, task.width * fold, plan.groups.inner * fold)
    cdef size_t blocks = 0
    while rows and not load_flag(&job.spanned):
        block.rows = min(rows, round_up(budget // (block.count * size) + 1, 8) - 8 or 8)
        add_block(plan, first, &block, scratch)
        first += block.rows * block.stride * size
        rows -= block.rows
        blocks += 1
        if blocks % 8 == 1 and spans_its_type(plan, scratch, block.count):
            raise_flag(&job.spanned)
    block.rows, block.count = 1, task.length % fold * task.width
    add_block(plan, first, &block, scratch)


cdef inline void unfold_columns(
    MomentsJob* job, GroupTask* task, Py_ssize_t fold, double* scratch
) noexcept nogil:
    """Reduce the `fold` columns of each of the task's groups to the results of its part."""
    cdef MomentsPlan* plan = job.plan
    cdef Py_ssize_t pitch = plan.pitch, total = plan.groups.outer * plan.groups.inner, x, i
    cdef Py_ssize_t summed = 1 if plan.in_integers else fold
    cdef double* out = job.partial + task.part * PART_ROWS * total + task.group
    cdef double low, high, sums, squares
    for x in range(task.width):
        low = high = value_at(scratch + LOWEST * pitch, plan.kind, x)
        sums = squares = 0
        for i in range(fold if plan.extremes else 0):
            low = lower_or_nan(low, value_at(scratch + LOWEST * pitch, plan.kind, i * task.width + x))
            high = max(high, value_at(scratch + HIGHEST * pitch, plan.kind, i * task.width + x))
        for i in range(summed if plan.moments else 0):
            sums += scratch[SHIFTED_SUMS * pitch + i * task.width + x]
            squares += scratch[SHIFTED_SQUARES * pitch + i * task.width + x]
        out[LOWEST * total + x], out[HIGHEST * total + x] = low, high
        out[SHIFTED_SUMS * total + x], out[SHIFTED_SQUARES * total + x] = sums, squares


cdef void measure_part(void* argument, Py_ssize_t number, int worker) noexcept nogil:
    """Find the extremes and the sums of one part of the members of some groups."""
    cdef MomentsJob* job = <MomentsJob*> argument
    cdef ReductionGroups* groups = &job.plan.groups
    cdef GroupTask task = task_at(groups, number)
    cdef Py_ssize_t fold = groups.fold if task.length >= groups.fold else 1
    cdef double* scratch = job.scratch + worker * MOMENT_SCRATCH_ROWS * job.plan.pitch
    if still_wanted(job.context, worker, number, task.length * task.width):
        start_columns(job, &task, fold, scratch)
        add_rows(job, &task, fold, scratch)
        unfold_columns(job, &task, fold, scratch)


cdef bint merge_parts(MomentsJob* job, double* result) noexcept nogil:
    """Finish each group. Returns whether a shift was too far from its mean, and moves the shifts there."""
    cdef ReductionGroups* groups = &job.plan.groups
    cdef Py_ssize_t total = groups.outer * groups.inner, g, part
    cdef double low, high, offset, variance, mean
    cdef double* partial
    cdef bint again = False
    for g in range(total):
        low, high, offset, variance = job.partial[LOWEST * total + g], job.partial[HIGHEST * total + g], 0, 0
        for part in range(groups.parts):
            partial = job.partial + part * PART_ROWS * total + g
            low, high = lower_or_nan(low, partial[LOWEST * total]), max(high, partial[HIGHEST * total])
            offset += partial[SHIFTED_SUMS * total]
            variance += partial[SHIFTED_SQUARES * total]
        offset /= groups.length
        variance, mean = variance / groups.length - offset * offset, job.shifts[g] + offset
        result[MIN_ROW * total + g], result[MAX_ROW * total + g] = low, high if low == low else NAN
        result[MEAN_ROW * total + g], result[ERROR_ROW * total + g] = mean, offset - (mean - job.shifts[g])
        result[STD_ROW * total + g] = 0 if variance < 0 else sqrt(variance)
        if offset * offset > FARTHEST_SHIFT * variance:
            job.shifts[g] = mean
            again = True
    return again


cdef void guess_shifts(MomentsJob* job) noexcept nogil:
    """Take each group's first value as its shift, or 0 if that is not finite."""
    cdef Py_ssize_t inner = job.plan.groups.inner, length = job.plan.groups.length, g
    cdef double first
    for g in range(job.plan.groups.outer * inner):
        first = value_at(job.source, job.plan.kind, g // inner * length * inner + g % inner)
        job.shifts[g] = first if isfinite(first) else 0


cdef bint has_wild_spread(MomentsPlan* plan, double* result) noexcept nogil:
    """Whether a group of floats has a standard deviation, or else a range, that is huge, tiny or a NaN."""
    cdef Py_ssize_t total = plan.groups.outer * plan.groups.inner, g
    cdef double spread, limit = TAME_FLOAT64_SPREAD if plan.kind == F64 else TAME_FLOAT32_SPREAD
    for g in range(total if plan.kind == F32 or plan.kind == F64 else 0):
        if plan.moments:
            spread = result[STD_ROW * total + g]
        else:
            spread = result[MAX_ROW * total + g] - result[MIN_ROW * total + g]
        if not 1 / limit < spread < limit:
            return True
    return False


cdef void carve_moments(MomentsJob* job, MomentsPlan* plan, Workspace* workspace) noexcept nogil:
    cdef double row = <double> plan.groups.outer * plan.groups.inner * sizeof(double)
    cdef double scratch_row = <double> plan.pitch * sizeof(double)
    job.scratch = <double*> carve(workspace, scratch_row * plan.threads * <int> MOMENT_SCRATCH_ROWS)
    job.shifts = <double*> carve(workspace, row)
    job.partial = <double*> carve(workspace, row * plan.groups.parts * <int> PART_ROWS)


cdef void prepare_moments(
    MomentsPlan* plan, Context* context, Type kind, GroupShape shape, bint extremes, bint moments
) noexcept nogil:
    """Plan to find the extremes, the mean and deviation, or both, in groups of U8, U16, F32 or F64."""
    cdef Py_ssize_t size = size_of(kind)
    cdef Workspace workspace = measuring()
    cdef MomentsJob job
    plan.kernels, plan.kind = measure_kernels(context).moments, kind
    plan.extremes, plan.moments = extremes, moments
    plan.in_integers = shape.inner == 1 and (kind == U8 or kind == U16)
    cdef Py_ssize_t width = plan.kernels.column_bytes // size if shape.inner == 1 else MOMENT_FOLDED_WIDTH
    plan.groups = cut_groups(shape, width, size)
    plan.pitch = round_up(plan.groups.tile_width * plan.groups.fold, LINE // sizeof(double))
    cdef double value_ns = MEASURED_BYTE_NS * size
    if moments and not plan.in_integers:
        value_ns += FLOAT64_SUMS_NS
    plan.threads = threads_for(context, value_ns * shape.outer * shape.inner * shape.length)
    plan.threads = min(plan.threads, count_tasks(&plan.groups))
    carve_moments(&job, plan, &workspace)
    plan.workspace = workspace.size


cdef bint run_moments(
    MomentsPlan* plan, Context* context, char* source, double* result, char* workspace
) noexcept nogil:
    """Write the RESULT_ROWS rows of `result`. Those that were not asked for are meaningless.

    Returns whether some spread is so large or small, or not a number, that the arithmetic here or in
    `run_rescale` may have left its range.
    """
    cdef Workspace parts = within(workspace)
    cdef MomentsJob job
    cdef int _
    job.plan, job.context, job.source, job.spanned = plan, context, source, False
    carve_moments(&job, plan, &parts)
    guess_shifts(&job)
    for _ in range(2):  # the second pass has the means as its shifts
        parallel_for(measure_part, &job, count_tasks(&plan.groups), plan.threads)
        if context.cancelled:
            return False
        if not merge_parts(&job, result) or plan.in_integers:
            break
    return has_wild_spread(plan, result)


cdef int view_grouped(cnp.ndarray array, tuple given, View* view, GroupShape* shape) except -1:
    """Read (outer, length, inner) into `shape`, and view an array of that size."""
    shape.outer, shape.length, shape.inner = given
    return view_groups(array, view, shape.outer, shape.length, shape.inner)


def measure_moments(cnp.ndarray source not None, tuple shape not None, bint extremes, bint moments):
    """Return the rows that MOMENT_ROWS names, and the doubt that `run_moments` returns.

    `shape` is (outer, length, inner).
    """
    cdef Context context
    cdef View view
    cdef GroupShape groups
    cdef MomentsPlan plan
    cdef bint doubtful = False
    view_grouped(source, shape, &view, &groups)
    cdef cnp.npy_intp[2] dimensions = [RESULT_ROWS, groups.outer * groups.inner]
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(2, dimensions, cnp.NPY_DOUBLE, 0)
    open_context(&context)
    prepare_moments(&plan, &context, view.kind, groups, extremes, moments)
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            doubtful = run_moments(&plan, &context, view.data, <double*> cnp.PyArray_DATA(result), workspace)
    release(workspace)
    check(&context)
    return result, doubtful
