"""Correlation with weights over any number of axes."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs

from fastops._kernels.core.axes cimport Axis, Roles, Window, size_of_window
from fastops._kernels.core.context cimport MOST_AXES, Context, View
from fastops._kernels.core.drivers cimport (
    assign_roles, begin_pipeline, check, open_context, plan_pipeline, release, reserve, view_pair,
)
from fastops._kernels.core.micro.convert cimport F32, F64, NARROWED, UNROUNDED, Store
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip
from fastops._kernels.core.strided_copy cimport Held
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.filters.arithmetic cimport Arithmetic, SumOptions
from fastops._kernels.filters.correlate_nd cimport CorrelatePlan
from fastops._kernels.filters.dispatch cimport filter_kernels
from fastops._kernels.filters.micro.correlate1d cimport Taps, WeightedSum
from fastops._kernels.filters.micro.correlate_nd cimport Stencil


cdef enum:
    # Every float32 addition may err by 2**-24 of the total. These two keep the worst case below 1e-5.
    WIDEST_FLOAT32_STENCIL = 64
    MOST_FLOAT32_TAPS = 8192
    LEAST_DENSE_HEIGHT = 3  # that the micro-kernel takes

cdef struct TapPlace:  # where a weight's pixel lies among the strip's rows
    Py_ssize_t row, offset

cdef struct CorrelateJob:
    Stencil stencil  # the dense method's weights, in the pipeline's order of axes
    Taps taps  # the other method's, in their own order
    TapPlace* places  # of those


cdef void dense_step(Strip* strip) noexcept nogil:
    """Make the strip's outputs from a whole stencil of weights, all BLOCK rows at once."""
    cdef RowPipeline* pipeline = strip.pipeline
    filter_kernels(pipeline.context).correlate_nd.dense[pipeline.work == F64](
        strip.rows, &(<CorrelateJob*> pipeline.job).stencil, strip.out, strip.count, strip.ahead
    )


cdef void sparse_step(Strip* strip) noexcept nogil:
    """Make the strip's outputs from the list of weights that count, row by row."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef CorrelateJob* job = <CorrelateJob*> pipeline.job
    cdef WeightedSum kernel = filter_kernels(pipeline.context).correlate1d.weighted_sum[pipeline.work == F64]
    cdef Py_ssize_t i, k
    for i in range(strip.height):
        for k in range(job.taps.count):
            strip.pointers[k] = <char*> strip.rows[job.places[k].row + i] + job.places[k].offset
        kernel(strip.pointers, &job.taps, strip.out[i], strip.count, strip.ahead[i])


cdef inline Axis* nth_axis(Roles* roles, int i) noexcept nogil:
    """Return axis `i` in the order x, y, and then the outer ones from the inside out."""
    return &roles.x if i == 0 else &roles.y if i == 1 else &roles.outer[roles.outer_count + 1 - i]


cdef bint in_raster_order(Roles* roles) noexcept nogil:
    """Whether the pipeline goes through the filtered axes in C's order, as SciPy's sums do."""
    cdef int previous = MOST_AXES, i
    for i in range(roles.outer_count + 2):
        if nth_axis(roles, i).window.filtered:
            if nth_axis(roles, i).index > previous:
                return False
            previous = nth_axis(roles, i).index
    return True


cdef double survey_weights(CorrelatePlan* plan) noexcept nogil:
    """Count the plan's taps, and return the sum of their magnitudes; infinity if float32 will not do."""
    cdef double gain = 0
    cdef bint fits_float32 = True
    cdef Py_ssize_t taps = 0, k
    for k in range(plan.size):
        if not fabs(plan.weights[k]) <= plan.negligible:
            taps += 1
            gain += fabs(plan.weights[k])
            fits_float32 &= is_normal_in_float32(plan.weights[k])
    plan.taps = taps
    return at_least_one(gain) if fits_float32 and taps <= MOST_FLOAT32_TAPS else INFINITY


cdef void plan_correlate_pipeline(
    CorrelatePlan* plan, Context* context, View* source, View* target, Window* windows, SumOptions* options
) noexcept nogil:
    """Choose the method, and plan its pipeline. A wide stencil turns the arithmetic to float64."""
    cdef RowPipeline* pipeline = &plan.stage.pipeline
    cdef Roles* roles = &pipeline.roles
    cdef Arithmetic* arithmetic = &plan.arithmetic
    assign_roles(source, target, windows, -1, roles)
    plan.dense = plan.taps == plan.size and size_of_window(&roles.y.window) >= LEAST_DENSE_HEIGHT and (
        not arithmetic.exact or in_raster_order(roles)
    )
    if plan.dense and size_of_window(&roles.x.window) > WIDEST_FLOAT32_STENCIL:
        arithmetic.in_float64, arithmetic.overflow_limit = True, INFINITY
    begin_pipeline(pipeline, context, source, target, work_type(arithmetic))
    pipeline.step = dense_step if plan.dense else sparse_step
    pipeline.spare_pointers = 0 if plan.dense else plan.taps
    if arithmetic.exact and target.kind == F32:
        pipeline.result = F32
    pipeline.cval, pipeline.rounds = options.cval, options.rounds
    pipeline.cost = (1 + arithmetic.in_float64) * (ROW_IO_NS + NS_PER_TAP * plan.taps)
    plan_pipeline(pipeline)


cdef void lay_out_job(CorrelatePlan* plan, Workspace* workspace, CorrelateJob* job) noexcept nogil:
    """Describe the job, and carve the memory of its weights and their places."""
    cdef RowPipeline* pipeline = &plan.stage.pipeline
    cdef Roles* roles = &pipeline.roles
    cdef Store store = NARROWED if pipeline.result != pipeline.work else UNROUNDED
    cdef void* weights = carve(workspace, <double> plan.taps * sizeof(double))
    job.places = <TapPlace*> carve(workspace, 0 if plan.dense else <double> plan.taps * sizeof(TapPlace))
    job.taps = Taps(weights, plan.taps, 0, plan.arithmetic.exact, store, 0.0)
    job.stencil = Stencil(
        weights, pipeline.slabs, size_of_window(&roles.y.window), size_of_window(&roles.x.window),
        pipeline.slab_step, roles.channel.length, plan.arithmetic.exact, store,
    )


cdef void find_stencil_strides(Roles* roles, int ndim, Py_ssize_t* strides) noexcept nogil:
    """Set, for each of the array's axes, how far apart neighbouring weights lie in a stencil."""
    cdef Py_ssize_t stride = 1
    cdef Axis* axis
    cdef int i
    for i in range(ndim):
        strides[i] = 0
    for i in range(roles.outer_count + 2):
        axis = nth_axis(roles, i)
        if axis.window.filtered:
            strides[axis.index] = stride
            stride *= size_of_window(&axis.window)


cdef void pack_weights(CorrelatePlan* plan, int ndim, CorrelateJob* job) noexcept nogil:
    """Copy the weights that count, in the plan's arithmetic, to where the step looks for them."""
    cdef Stencil* stencil = &job.stencil
    cdef Py_ssize_t strides[<int> MOST_AXES]
    cdef Py_ssize_t pixel = stencil.step * plan.stage.pipeline.reader.work_size
    cdef Py_ssize_t listed = 0, k, rest, position, row
    cdef int i
    find_stencil_strides(&plan.stage.pipeline.roles, ndim, strides)
    for k in range(plan.size):
        if fabs(plan.weights[k]) <= plan.negligible:
            continue
        position, rest = 0, k
        for i in range(ndim - 1, -1, -1):
            position += rest % plan.shape[i] * strides[i]
            rest //= plan.shape[i]
        if not plan.dense:
            row = position // stencil.width
            job.places[listed].row = row // stencil.height * stencil.slab_step + row % stencil.height
            job.places[listed].offset = position % stencil.width * pixel
            position, listed = listed, listed + 1
        if plan.arithmetic.in_float64:
            (<double*> stencil.weights)[position] = plan.weights[k]
        else:
            (<float*> stencil.weights)[position] = <float> plan.weights[k]


cdef void prepare_correlate(
    CorrelatePlan* plan, Context* context, View* source, View* target, const double* weights,
    const Window* windows, SumOptions* options,
) noexcept nogil:
    """Plan a correlation with weights in C order, whose shape is that of the windows, one for each axis.

    Weights of zero are skipped. So are those that SciPy takes for zero, unless `options.rounds`.
    """
    cdef Window filtered[<int> MOST_AXES]
    cdef Workspace parts = measuring()
    cdef CorrelateJob job
    cdef Held copy
    cdef int i
    plan.weights, plan.size = weights, 1
    for i in range(source.ndim):
        filtered[i] = windows[i]
        plan.shape[i], plan.halo[i] = size_of_window(&filtered[i]), halo_of(&windows[i])
        filtered[i].filtered = plan.shape[i] > 1
        plan.size *= plan.shape[i]
    plan.negligible = 0 if options.rounds else negligible_weight(weights, plan.size)
    plan.arithmetic = choose_arithmetic(source, target, survey_weights(plan), options)
    plan_correlate_pipeline(plan, context, source, target, filtered, options)
    if plan_copy(&plan.stage, source, &copy):
        plan_correlate_pipeline(plan, context, &copy.view, target, filtered, options)
    lay_out_job(plan, &parts, &job)
    lay_out_stage(&plan.stage, &parts)
    plan.workspace, plan.threads = parts.size, plan.stage.pipeline.threads


cdef int run_correlate(
    CorrelatePlan* plan, Context* context, View* source, View* target, char* workspace
) noexcept nogil:
    """Correlate with the plan's weights, which must not have changed since it was prepared."""
    cdef Workspace parts = within(workspace)
    cdef CorrelateJob job
    lay_out_job(plan, &parts, &job)
    pack_weights(plan, source.ndim, &job)
    return run_stage(&plan.stage, context, &job, source, target, &parts)


cdef cnp.ndarray unpack_window(tuple window, int ndim, Window* windows):
    """Fill `windows` from (weights, origins, mode), and return the weights."""
    cdef int mode, i
    given, origins, mode = window
    cdef cnp.ndarray weights = as_float64(given)
    if weights.ndim != ndim:
        raise ValueError("the weights need one axis for each of the source's")
    for i in range(ndim):
        windows[i] = checked_window(cnp.PyArray_DIM(weights, i), origins[i], mode)
    return weights


def correlate_nd(
    cnp.ndarray source, cnp.ndarray target, tuple window not None, double cval, bint rounds, bint fast,
    bint shared, bint in_float64,
):
    """Correlate with a `window` of (weights, origins, mode). Return whether to repeat that in float64."""
    cdef Context context
    cdef View reading, writing
    cdef CorrelatePlan plan
    cdef SumOptions options = SumOptions(cval, rounds, fast, in_float64)
    cdef Window windows[<int> MOST_AXES]
    cdef int raised = 0
    cdef cnp.ndarray weights = unpack_window(window, source.ndim, windows)
    if not view_pair(source, target, &reading, &writing):
        return False
    open_context(&context)
    prepare_correlate(&plan, &context, &reading, &writing, <double*> weights.data, windows, &options)
    if shared and might_overflow(&plan.arithmetic, source):
        return True
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            raised = run_correlate(&plan, &context, &reading, &writing, workspace)
        release(workspace)
    check(&context)
    return not shared and did_overflow(&plan.arithmetic, raised)
