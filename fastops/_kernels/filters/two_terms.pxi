"""The sum or hypotenuse of two separable filters over the same two axes, with no array between."""

cimport numpy as cnp
from libc.string cimport memset

from fastops._kernels.core.axes cimport Roles, Window
from fastops._kernels.core.context cimport MOST_AXES, Context, View
from fastops._kernels.core.drivers cimport (
    assign_pair, assign_roles, check, needs_copy, open_context, plan_pipeline, release, reserve, run_pipeline,
    view_pair,
)
from fastops._kernels.core.micro.convert cimport ADD, HYPOT, Combination
from fastops._kernels.core.row_pipeline cimport RowPipeline
from fastops._kernels.filters.arithmetic cimport SumOptions
from fastops._kernels.filters.two_terms cimport TwoTermsPlan
from fastops._kernels.filters.weights cimport AxisPass


cdef inline bint is_cross_arm(const AxisPass* given) noexcept nogil:
    """Whether the pass is three symmetric weights centred on the output."""
    return given.weights.symmetry == 1 and given.window.before == given.window.after == 1


cdef bint merge_windows(Window* windows, int ndim, const AxisPass* passes, int count) noexcept nogil:
    """Give each axis a window that covers those of its passes. Return whether one ring can serve them all.

    That takes two axes, each with one mode, and weights that are neither boxes nor very long.
    """
    cdef Window* window
    cdef int axes = 0, i
    memset(windows, 0, ndim * sizeof(Window))
    for i in range(count):
        window = &windows[passes[i].axis]
        if window.filtered and window.mode != passes[i].window.mode or passes[i].weights.values[0] == NULL:
            return False
        if <double> passes[i].weights.size * passes[i].weights.size > LARGEST_PAIR:
            return False
        axes += not window.filtered
        window.before = max(window.before, passes[i].window.before)
        window.after = max(window.after, passes[i].window.after)
        window.mode, window.filtered = passes[i].window.mode, True
    return axes == 2


cdef bint assign_term_roles(
    View* source, View* target, const AxisPass* passes, int count, Roles* roles
) noexcept nogil:
    """Make the terms' axes x and y, with the first of two passes vertical. Return False if they cannot be."""
    cdef Window windows[<int> MOST_AXES]
    if count != 2 and (count != 4 or passes[0].axis != passes[2].axis):
        return False
    if not merge_windows(windows, source.ndim, passes, count):
        return False
    if not assign_pair(source, target, windows, passes[count - 1].axis, roles):
        return False
    if count == 4 and roles.y.index != passes[0].axis:
        assign_roles(source, target, windows, passes[1].axis, roles)
    return True


cdef bint prepare_two_terms(
    TwoTermsPlan* plan, Context* context, View* source, View* target, AxisPass* passes, int count,
    Combination combination, SumOptions* options,
) noexcept nogil:
    """Plan to combine, in the target's type, the chains that the two halves of `passes` make.

    Return False, with only the plan's arithmetic set, if they cannot share a pipeline. The caller must then
    compute them one by one.
    """
    cdef RowPipeline* pipeline = &plan.pipeline
    cdef int each = count // 2, i
    cdef double gain = gain_of_passes(passes, each) + gain_of_passes(passes + each, each)
    plan.arithmetic = choose_arithmetic(source, target, gain, options)
    if not assign_term_roles(source, target, passes, count, &pipeline.roles):
        return False
    begin_terms(pipeline, context, source, target, &plan.job, &plan.arithmetic, options, ROWS_FOR_TWO_TERMS)
    plan.job.combination = combination
    for i in range(count):
        add_to_term(pipeline, &plan.job.terms[i // each], passes + i, &plan.arithmetic, i % each == each - 1)
    pipeline.step, pipeline.result = two_terms, target.kind
    if each == 1 and (pipeline.result == pipeline.work or narrows(pipeline)):
        if not (is_cross_arm(passes) and is_cross_arm(passes + 1) and combination == ADD):
            return False
        pipeline.step, pipeline.spare_rows = crossed_terms, 0
    plan_pipeline(pipeline)
    measure_halo(plan.halo, source.ndim, passes, count)
    plan.workspace, plan.threads = pipeline.workspace, pipeline.threads
    return not needs_copy(pipeline)


cdef int run_two_terms(
    TwoTermsPlan* plan, Context* context, char* source, char* target, char* workspace
) noexcept nogil:
    """Compute both of the plan's terms, and store their combination."""
    return run_pipeline(&plan.pipeline, context, &plan.job, source, &target, workspace)


def combine_two_terms(
    cnp.ndarray source, cnp.ndarray target, tuple terms not None, double cval, bint rounds, bint fast,
    bint shared, bint in_float64,
):
    """Add two chains of passes, or take their hypotenuse. `terms` is (the passes of both, hypot).

    Return whether that must be repeated in float64; or None, with nothing written, if the terms do not suit.
    """
    cdef Context context
    cdef View reading, writing
    cdef TwoTermsPlan plan
    cdef SumOptions options = SumOptions(cval, rounds, fast, in_float64)
    cdef AxisPass unpacked[<int> MOST_AXES]
    passes, hypot = terms
    if not 0 < len(passes) <= MOST_AXES:
        return None
    cdef int count = unpack_passes(passes, source.ndim, unpacked), raised = 0
    if not view_pair(source, target, &reading, &writing):
        return False
    open_context(&context)
    cdef bint suits = prepare_two_terms(
        &plan, &context, &reading, &writing, unpacked, count, HYPOT if hypot else ADD, &options
    )
    if shared and might_overflow(&plan.arithmetic, source):
        return True
    if not suits:
        return None
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            raised = run_two_terms(&plan, &context, reading.data, writing.data, workspace)
        release(workspace)
    check(&context)
    return not shared and did_overflow(&plan.arithmetic, raised)
