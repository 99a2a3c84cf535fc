"""Chains of one-dimensional filters. Two that follow each other share a pipeline where the memory allows."""

cimport numpy as cnp
from libc.string cimport memcpy, memset

from fastops._kernels.core.axes cimport Roles, Window, size_of_window
from fastops._kernels.core.caches cimport L2_BYTES
from fastops._kernels.core.context cimport MOST_AXES, Context, View
from fastops._kernels.core.drivers cimport (
    assign_pair, assign_roles, check, open_context, plan_pipeline, release, reserve, view_pair,
)
from fastops._kernels.core.micro.convert cimport size_of
from fastops._kernels.core.row_pipeline cimport RowPipeline
from fastops._kernels.core.strided_copy cimport Held
from fastops._kernels.core.workspace cimport Workspace, measuring, within
from fastops._kernels.filters.arithmetic cimport SumOptions
from fastops._kernels.filters.correlate1d cimport Filter1D, is_box, is_present
from fastops._kernels.filters.separable cimport KEPT_STAGES, SeparablePlan, SeparableStage
from fastops._kernels.filters.separable_steps cimport SeparableTerm
from fastops._kernels.filters.weights cimport AxisPass


cdef enum:  # These are estimates.
    LARGEST_PAIR = 1 << 20  # the product of two windows that share a ring
    LARGEST_RING = 3 * L2_BYTES  # two pipelines that each stay in the cache beat one with more
    NARROWEST_TILE = 4  # in windows; a narrower tile would spend too much on its borders
    TALLEST_BOX = 512  # a taller one runs along rows, where its cost grows only as the logarithm
    TALLEST_BORROWED = 9  # many rows at a stride of 2**n, unlike the ring's, would crowd a few cache sets
    CROWDING_STRIDE = 2048  # bytes; rows at its multiples share two sets of the first-level cache


cdef inline bint must_run_along_rows(const AxisPass* given) noexcept nogil:
    """Whether the pass is a box too long to run down the columns."""
    return given.weights.values[0] == NULL and given.weights.size > TALLEST_BOX


cdef inline bint suits_borrowing(const Filter1D* tall, Roles* roles) noexcept nogil:
    """Whether a tall filter is a box that reads few rows at once, or rows that spread over the cache."""
    return is_box(tall) and (tall.taps.count > TALLEST_RINGLESS or roles.y.source % CROWDING_STRIDE != 0)


cdef bint may_pair(const AxisPass* passes) noexcept nogil:
    """Whether the windows of two passes are short enough to share a pipeline."""
    if must_run_along_rows(passes) or must_run_along_rows(passes + 1):
        return False
    return <double> passes[0].weights.size * passes[1].weights.size <= LARGEST_PAIR


cdef double least_ring(Roles* roles, Py_ssize_t element) noexcept nogil:
    """Return the bytes that a vertical pass goes over, in tiles of the least width that pays."""
    cdef double rows = min(size_of_window(&roles.y.window), roles.y.length)
    cdef double window = size_of_window(&roles.x.window)
    cdef double pixels = window + min(<int> NARROWEST_TILE * window, <double> roles.x.length)
    return rows * pixels * roles.channel.length * element


cdef int assign_stage_roles(
    SeparablePlan* plan, int first, View* source, View* target, Roles* roles
) noexcept nogil:
    """Choose the axes' roles for the stage that starts with pass `first`, and return its number of passes."""
    cdef AxisPass* passes = plan.passes + first
    cdef Window windows[<int> MOST_AXES]
    memset(windows, 0, source.ndim * sizeof(Window))
    windows[passes[0].axis] = passes[0].window
    if first + 1 < plan.count and may_pair(passes):
        windows[passes[1].axis] = passes[1].window
        # Rounded results should be rounded once, so they pair up even against the order of the memory.
        if assign_pair(source, target, windows, passes[1].axis if plan.options.rounds else -1, roles):
            if least_ring(roles, size_of(work_type(&plan.arithmetic))) <= LARGEST_RING:
                return 2
        memset(&windows[passes[1].axis], 0, sizeof(Window))
    assign_roles(source, target, windows, passes[0].axis if must_run_along_rows(passes) else -1, roles)
    return 1


cdef void plan_stage_pipeline(
    SeparableStage* stage, SeparablePlan* plan, int first, Context* context, View* source, View* target
) noexcept nogil:
    """Plan the pipeline and the job of the stage that starts with pass `first`."""
    cdef RowPipeline* pipeline = &stage.filter.pipeline
    cdef SeparableTerm* term = stage.job.terms
    cdef int i
    stage.count = assign_stage_roles(plan, first, source, target, &pipeline.roles)
    cdef Py_ssize_t spare_rows = ROWS_FOR_A_PAIR if stage.count == 2 else 0
    begin_terms(pipeline, context, source, target, &stage.job, &plan.arithmetic, &plan.options, spare_rows)
    for i in range(stage.count):
        add_to_term(pipeline, term, &plan.passes[first + i], &plan.arithmetic, i == stage.count - 1)
    # The order of two passes shows only in the rounding, and in a constant that the first would have changed.
    cdef bint keeps_order = stage.count == 2 and (plan.arithmetic.exact or plan.options.cval != 0)
    if keeps_order and plan.passes[first].axis == pipeline.roles.x.index:
        pipeline.row_step, pipeline.step = horizontal_first, vertical_second
    else:
        pipeline.step = one_term
        pipeline.borrows = is_present(&term.vertical) and (
            term.vertical.taps.count <= TALLEST_BORROWED or suits_borrowing(&term.vertical, &pipeline.roles)
        )
    pipeline.slack_rows = ROWS_FOR_TWO_TERMS - spare_rows
    plan_pipeline(pipeline)


cdef void plan_stage(
    SeparableStage* stage, SeparablePlan* plan, int first, Context* context, View* source, View* target
) noexcept nogil:
    """Plan the stage that starts with pass `first`, with a copy of its source if it needs one."""
    cdef Held copy
    plan_stage_pipeline(stage, plan, first, context, source, target)
    if plan_copy(&stage.filter, source, &copy):
        plan_stage_pipeline(stage, plan, first, context, &copy.view, target)


cdef void prepare_separable(
    SeparablePlan* plan, Context* context, View* source, View* target, AxisPass* passes, int count,
    SumOptions* options,
) noexcept nogil:
    """Plan a chain of 1 to MOST_AXES passes, each along another axis."""
    cdef SeparableStage unkept
    cdef SeparableStage* stage
    cdef Workspace parts
    cdef int done = 0, index = 0
    memcpy(plan.passes, passes, count * sizeof(AxisPass))
    plan.count, plan.options, plan.threads_allowed = count, options[0], context.threads
    plan.arithmetic = choose_arithmetic(source, target, gain_of_passes(passes, count), options)
    measure_halo(plan.halo, source.ndim, passes, count)
    plan.workspace, plan.threads = 0, 1
    while done < count:
        stage = &plan.stages[index] if index < KEPT_STAGES else &unkept
        plan_stage(stage, plan, done, context, source, target)
        parts = measuring()
        lay_out_stage(&stage.filter, &parts)
        plan.workspace = max(plan.workspace, parts.size)
        plan.threads = max(plan.threads, stage.filter.pipeline.threads)
        source, done, index = target, done + stage.count, index + 1


cdef int run_separable(
    SeparablePlan* plan, Context* context, View* source, View* target, char* workspace
) noexcept nogil:
    """Apply the plan's passes one after another."""
    cdef SeparableStage unkept
    cdef SeparableStage* stage
    cdef Context as_prepared
    cdef Workspace parts
    cdef int done = 0, index = 0, raised = 0
    while done < plan.count and not context.cancelled:
        if index < KEPT_STAGES:
            stage = &plan.stages[index]
        else:
            stage, as_prepared = &unkept, context[0]
            as_prepared.threads = plan.threads_allowed
            plan_stage(stage, plan, done, &as_prepared, source, target)
        parts = within(workspace)
        raised |= run_stage(&stage.filter, context, &stage.job, source, target, &parts)
        source, done, index = target, done + stage.count, index + 1
    return raised


def correlate_separable(
    cnp.ndarray source, cnp.ndarray target, list passes not None, double cval, bint rounds, bint fast,
    bint shared, bint in_float64,
):
    """Apply each (axis, weights, origin, mode) in turn. Return whether that must be repeated in float64."""
    cdef Context context
    cdef View reading, writing
    cdef SeparablePlan plan
    cdef SumOptions options = SumOptions(cval, rounds, fast, in_float64)
    cdef AxisPass unpacked[<int> MOST_AXES]
    cdef int count = unpack_passes(passes, source.ndim, unpacked), raised = 0
    if not (count and view_pair(source, target, &reading, &writing)):
        return False
    open_context(&context)
    prepare_separable(&plan, &context, &reading, &writing, unpacked, count, &options)
    if shared and might_overflow(&plan.arithmetic, source):
        return True
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            raised = run_separable(&plan, &context, &reading, &writing, workspace)
        release(workspace)
    check(&context)
    return not shared and did_overflow(&plan.arithmetic, raised)
