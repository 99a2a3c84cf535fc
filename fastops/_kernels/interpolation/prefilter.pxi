"""Turns samples into B-spline coefficients along one axis, in place."""

cimport numpy as cnp

from fastops._kernels.core.borders cimport MIRROR, NEAREST, REFLECT, WRAP, border_index
from fastops._kernels.core.caches cimport L3_BYTES
from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport check, open_context, release, reserve, view_of
from fastops._kernels.core.parallel cimport Pieces, another, pieces_of
from fastops._kernels.core.schedule cimport run_schedule, schedule_with_scratch, worker_part, workspace_for
from fastops._kernels.core.workspace cimport permit
from fastops._kernels.interpolation.dispatch cimport interpolation_kernels
from fastops._kernels.interpolation.micro.bspline cimport MOST_START_TERMS, MOST_TAPS, Continuation
from fastops._kernels.interpolation.prefilter cimport PrefilterPlan
from fastops._kernels.interpolation.spline_sampler cimport ENDS_SHARED
from fastops._kernels.tensor.dispatch cimport tensor_kernels


cdef enum:
    PREFILTER_COLUMNS = 1024  # filtered together: a row of them is long enough for the hardware to prefetch
    STACKED_LINES = 16  # that are transposed to lie side by side
    MOST_STACKED = 2 * L3_BYTES // 8  # float64

cdef double NS_PER_POLE = 2  # for one sample, down and back up; an estimate

# For orders 2 to 5, the roots inside the unit circle of the spline's z-transform at the integers.
cdef double[4][2] POLES = [
    [-0.1715728752538099, 0],
    [-0.2679491924311227, 0],
    [-0.36134122590022018, -0.013725429297339121],
    [-0.43057534709997379, -0.043096288203264654],
]

cdef struct PrefilterJob:
    PrefilterPlan* plan
    Context* context
    double* data
    char* workspace


cdef void filter_columns(
    PrefilterJob* job, int worker, double* lines, Py_ssize_t step, Py_ssize_t count
) noexcept nogil:
    """Apply each pole down `count` columns, whose rows lie `step` elements apart."""
    cdef PrefilterPlan* plan = job.plan
    cdef Pieces steps = pieces_of(job.context, worker, 2 * (plan.length - 1), count)
    cdef int i
    for i in range(plan.pole_count):
        while another(&steps):
            interpolation_kernels(job.context).bspline.recurse(
                lines, plan.length, step, count, plan.poles[i], &plan.continuation, steps.start, steps.end
            )


cdef void prefilter_in_place(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    """Filter tiles of columns where they lie."""
    cdef PrefilterJob* job = <PrefilterJob*> argument
    cdef Py_ssize_t inner = job.plan.inner, tiles = divide_up(inner, PREFILTER_COLUMNS), i, x
    cdef double* first
    for i in range(start, end):
        x = i % tiles * PREFILTER_COLUMNS
        first = job.data + i // tiles * job.plan.length * inner + x
        filter_columns(job, worker, first, inner, min(PREFILTER_COLUMNS, inner - x))


cdef void prefilter_stacked(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    """Transpose stacks of lines into the workspace, filter them there as columns, and transpose them back."""
    cdef PrefilterJob* job = <PrefilterJob*> argument
    cdef PrefilterPlan* plan = job.plan
    cdef Py_ssize_t size = plan.length * plan.inner, i, lines
    cdef double* columns = <double*> worker_part(&plan.schedule, job.workspace, worker)
    cdef double* first
    for i in range(start, end):
        first, lines = job.data + i * plan.stack * size, min(plan.stack, plan.outer - i * plan.stack)
        tensor_kernels(job.context).transpose.by_size[8](first, size, columns, lines, lines, size)
        filter_columns(job, worker, columns, lines * plan.inner, lines * plan.inner)
        tensor_kernels(job.context).transpose.by_size[8](columns, lines, first, size, size, lines)


cdef void continue_line(Continuation* line, Py_ssize_t length, int mode) noexcept nogil:
    """List the rows before a line's start. A mode that does not repeat the line takes one that does."""
    line.mode = WRAP if mode == WRAP else REFLECT if mode == REFLECT or mode == NEAREST else MIRROR
    cdef Py_ssize_t period = length if line.mode == WRAP else 2 * (length - (line.mode == MIRROR)), i
    line.count = min(period, <Py_ssize_t> MOST_START_TERMS)
    for i in range(line.count):
        line.rows[i] = border_index(-1 - i, length, line.mode)


cdef void prepare_prefilter(
    PrefilterPlan* plan, Context* context, View* array, int axis, int order, int mode
) noexcept nogil:
    """Plan the prefilter of `order` 2 to 5 along an axis of a C-contiguous float64 array."""
    cdef int i
    plan.outer, plan.length, plan.inner = 1, array.shape[axis], 1
    for i in range(axis):
        plan.outer *= array.shape[i]
    for i in range(axis + 1, array.ndim):
        plan.inner *= array.shape[i]
    plan.pole_count, plan.poles[0], plan.poles[1] = order // 2, POLES[order - 2][0], POLES[order - 2][1]
    continue_line(&plan.continuation, plan.length, mode)

    cdef Py_ssize_t size = plan.length * plan.inner, items
    cdef double cost = NS_PER_POLE * plan.pole_count * plan.length
    plan.stack = min(<Py_ssize_t> STACKED_LINES, plan.outer, MOST_STACKED // size)
    if plan.length == 1:  # a single sample is its own coefficient
        plan.stack = items = 0
    elif plan.inner >= STACKED_LINES or plan.stack < 2:
        plan.stack, items = 0, plan.outer * divide_up(plan.inner, PREFILTER_COLUMNS)
        cost *= min(plan.inner, <Py_ssize_t> PREFILTER_COLUMNS)
    else:
        items, cost = divide_up(plan.outer, plan.stack), cost * plan.inner * plan.stack
    plan.schedule = schedule_with_scratch(context, items, cost, 8.0 * plan.stack * size)
    plan.workspace = workspace_for(&plan.schedule)


cdef void run_prefilter(PrefilterPlan* plan, Context* context, double* data, char* workspace) noexcept nogil:
    """Replace the samples at `data` by their coefficients."""
    cdef PrefilterJob job = PrefilterJob(plan, context, data, workspace)
    permit(workspace, <size_t> plan.workspace)
    if plan.stack:
        run_schedule(&plan.schedule, context, prefilter_stacked, &job)
    else:
        run_schedule(&plan.schedule, context, prefilter_in_place, &job)


def prefilter_axis(cnp.ndarray array not None, int axis, int order, int mode):
    """Prefilter a C-contiguous float64 array along one axis, in place."""
    cdef PrefilterPlan plan
    cdef Context context
    cdef View view
    cdef char* workspace
    if cnp.PyArray_TYPE(array) != cnp.NPY_DOUBLE or not cnp.PyArray_ISCARRAY(array):
        raise ValueError("the array must be float64, contiguous, native and writable")
    if not (0 <= axis < array.ndim and 2 <= order < MOST_TAPS and 0 <= mode <= ENDS_SHARED):
        raise ValueError("the axis, the order or the mode is out of range")
    if array.shape[axis] < 2 or cnp.PyArray_SIZE(array) == 0:
        return
    view_of(array, &view)
    open_context(&context)
    with nogil:
        prepare_prefilter(&plan, &context, &view, axis, order, mode)
        workspace = reserve(&context, plan.workspace) if plan.workspace else NULL
        if not context.out_of_memory:
            run_prefilter(&plan, &context, <double*> view.data, workspace)
        release(workspace)
    check(&context)
