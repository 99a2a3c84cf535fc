"""Computes (x - centre) * scale + bias with one set of coefficients per group, optionally into planes."""

cimport numpy as cnp
from libc.math cimport INFINITY, nextafter, nextafterf
from libc.string cimport memset

from fastops._kernels.core.caches cimport L1_BYTES
from fastops._kernels.core.context cimport LINE, Context, View, divide_up, round_up
from fastops._kernels.core.drivers cimport (
    check, open_context, release, reserve, threads_for, view_groups, view_of,
)
from fastops._kernels.core.micro.convert cimport F32, F64, Type, size_of
from fastops._kernels.core.parallel cimport still_wanted
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.micro.rescale cimport Affine
from fastops._kernels.measure.moments cimport ERROR_ROW, MAX_ROW, MEAN_ROW, MIN_ROW, RESULT_ROWS, STD_ROW
from fastops._kernels.measure.reduction_groups cimport (
    GroupShape, GroupTask, ReductionGroups, count_tasks, cut_groups, task_at,
)
from fastops._kernels.measure.rescale cimport BIASES, CENTRES, COEFFICIENT_ROWS, SCALES, RescalePlan
from fastops.runtime._pool cimport parallel_for


cdef enum:  # a worker's scratch rows, which follow those of its coefficients
    FLOAT64_RESULTS = COEFFICIENT_ROWS
    PLANES, RESCALE_SCRATCH_ROWS

cdef enum:
    RESCALE_FOLDED_WIDTH = 1025  # coefficients; enough to hide the ends of a row, and few for the cache
    PLANE_BYTES = 3 * L1_BYTES // 8  # of the pixels that are split at a time; their planes take as much again

cdef double RESCALED_BYTE_NS = 0.03  # of the target; an estimate

cdef struct RescaleJob:
    RescalePlan* plan
    Context* context
    char* source
    char* target
    double* coefficients
    double top
    char* scratch


cdef inline char* scratch_row(RescaleJob* job, int worker, int row) noexcept nogil:
    return job.scratch + (worker * RESCALE_SCRATCH_ROWS + row) * job.plan.pitch


cdef Affine lay_out_coefficients(
    RescaleJob* job, int worker, Py_ssize_t group, Py_ssize_t width, Py_ssize_t fold
) noexcept nogil:
    """Write out the coefficients of `width` groups, `fold` times over, in the type of the arithmetic."""
    cdef Affine by = Affine(
        scratch_row(job, worker, CENTRES), scratch_row(job, worker, SCALES), scratch_row(job, worker, BIASES),
        job.top, width * fold == 1, NULL,
    )
    cdef bint in_float64 = job.plan.source == F64
    cdef double centre, scale, bias
    cdef Py_ssize_t sets = job.plan.sets, x, g, i
    for x in range(width):
        g = (group + x) % sets
        centre, scale = job.coefficients[CENTRES * sets + g], job.coefficients[SCALES * sets + g]
        bias = job.coefficients[BIASES * sets + g]
        if in_float64:
            for i in range(fold):
                (<double*> by.centre)[i * width + x] = centre
                (<double*> by.scale)[i * width + x] = scale
                (<double*> by.bias)[i * width + x] = bias
            continue
        bias += (<float> centre - centre) * scale  # what rounding the centre takes away
        for i in range(fold):
            (<float*> by.centre)[i * width + x] = <float> centre
            (<float*> by.scale)[i * width + x] = <float> scale
            (<float*> by.bias)[i * width + x] = <float> bias
    if not by.uniform:  # the micro-kernel computes with a vector more, and denormals there would slow it
        for i in range(COEFFICIENT_ROWS):
            memset(scratch_row(job, worker, i) + width * fold * (8 if in_float64 else 4), 0, LINE)
    return by


cdef inline void rescale_row(
    RescaleJob* job, int worker, char* source, Affine* by, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    """Rescale `count` elements into the target, from its element `at` on."""
    cdef RescalePlan* plan = job.plan
    cdef char* out = job.target + at * size_of(plan.target)
    if plan.narrow == NULL:
        plan.rescale(source, by, out, count)
    else:
        plan.rescale(source, by, scratch_row(job, worker, FLOAT64_RESULTS), count)
        plan.narrow(scratch_row(job, worker, FLOAT64_RESULTS), out, count)


cdef void rescale_interleaved(void* argument, Py_ssize_t number, int worker) noexcept nogil:
    """Rescale one part of some groups. The last comes first, since measuring has left it in the cache."""
    cdef RescaleJob* job = <RescaleJob*> argument
    cdef ReductionGroups* groups = &job.plan.groups
    cdef GroupTask task = task_at(groups, job.plan.tasks - 1 - number)
    cdef Py_ssize_t fold = groups.fold, size = size_of(job.plan.source), done = 0, at
    cdef Affine by = lay_out_coefficients(
        job, worker, task.group, task.width, 1 if groups.inner == 1 else fold
    )
    if not still_wanted(job.context, worker, number, task.length * task.width):
        return
    if groups.inner == 1 and job.plan.narrow == NULL:
        fold = task.length
    while done < task.length:
        at = task.offset + done * groups.inner
        rescale_row(job, worker, job.source + at * size, &by, at, min(fold, task.length - done) * task.width)
        done += fold


cdef void rescale_into_planes(void* argument, Py_ssize_t number, int worker) noexcept nogil:
    """Split some pixels of one image by channel, and rescale each channel into its plane of the target."""
    cdef RescaleJob* job = <RescaleJob*> argument
    cdef RescalePlan* plan = job.plan
    cdef Py_ssize_t size = size_of(plan.source), length = plan.groups.length, channels = plan.groups.inner, c
    cdef Py_ssize_t pieces = divide_up(length, plan.plane_pixels)
    cdef Py_ssize_t image = number // pieces, start = number % pieces * plan.plane_pixels
    cdef Py_ssize_t pixels = min(plan.plane_pixels, length - start)
    cdef void** planes = <void**> scratch_row(job, worker, PLANES)
    cdef char* source = job.source + (image * length + start) * channels * size
    cdef Affine by
    if not still_wanted(job.context, worker, number, pixels * channels):
        return
    for c in range(channels):
        planes[c] = <char*> (planes + round_up(channels, LINE)) + c * plan.plane_pixels * size
    plan.split(source, planes, channels, pixels)
    for c in range(channels):
        by = lay_out_coefficients(job, worker, c, 1, 1)
        by.later = source + (channels + c) * pixels * size
        rescale_row(job, worker, <char*> planes[c], &by, (image * channels + c) * length + start, pixels)


cdef char* carve_rescale(RescalePlan* plan, Workspace* workspace) noexcept nogil:
    return carve(workspace, <double> plan.threads * <int> RESCALE_SCRATCH_ROWS * plan.pitch)


cdef bint prepare_rescale(
    RescalePlan* plan, Context* context, Type source, Type target, GroupShape shape, Py_ssize_t sets,
    bint planar,
) noexcept nogil:
    """Plan to rescale groups of U8, U16, F32 or F64 by so many `sets` of coefficients.

    The target has the source's shape, or is (outer, inner, length) if `planar`. Returns False unless it is
    F32, or both are F64.
    """
    cdef Py_ssize_t size = size_of(source), row_bytes
    cdef Workspace workspace = measuring()
    if sets < 1 or target != F32 and (target != F64 or source != F64):
        return False
    plan.source, plan.target, plan.sets = source, target, sets
    plan.rescale = measure_kernels(context).rescale.rescale[<int> source]
    plan.narrow = NULL
    plan.split = NULL
    if source == F64 and target == F32:
        plan.narrow = context.convert.truncate[<int> F32][1]
    cdef bint flat = shape.inner == 1 and plan.narrow == NULL
    plan.groups = cut_groups(shape, 1 if flat else RESCALE_FOLDED_WIDTH, size_of(target))
    if planar and shape.inner > 1:
        plan.split = context.convert.split[<int> source]
        plan.plane_pixels = round_up(PLANE_BYTES // (shape.inner * size) + 1, LINE)
        plan.tasks = shape.outer * divide_up(shape.length, plan.plane_pixels)
        row_bytes = round_up(shape.inner, LINE) * sizeof(void*) + shape.inner * plan.plane_pixels * size
    else:
        plan.plane_pixels, plan.tasks = 0, count_tasks(&plan.groups)
        row_bytes = plan.groups.tile_width * plan.groups.fold * sizeof(double)
    cdef double cost = RESCALED_BYTE_NS * size_of(target) * shape.outer * shape.length * shape.inner
    plan.threads, plan.pitch = min(threads_for(context, cost), plan.tasks), round_up(row_bytes, LINE) + LINE
    carve_rescale(plan, &workspace)
    plan.workspace = workspace.size
    return True


cdef void run_rescale(
    RescalePlan* plan, Context* context, char* source, char* target, double* coefficients, double top,
    char* workspace,
) noexcept nogil:
    """Write min((x - centre) * scale + bias, top). `coefficients` has the rows CENTRES, SCALES and BIASES."""
    cdef Workspace parts = within(workspace)
    cdef RescaleJob job = RescaleJob(
        plan, context, source, target, coefficients, top, carve_rescale(plan, &parts)
    )
    parallel_for(
        rescale_interleaved if plan.split == NULL else rescale_into_planes, &job, plan.tasks, plan.threads
    )


cdef double to_unit_range(double* moments, Py_ssize_t groups, Type kind, double* coefficients) noexcept nogil:
    """Write the coefficients that take each minimum to 0 and each maximum to exactly 1 for this `kind`.

    A constant group goes to 0.5. Returns the `top` that `run_rescale` then needs.
    """
    cdef bint in_float64 = kind == F64
    cdef double low, span, scale, top = INFINITY
    cdef Py_ssize_t g
    for g in range(groups):
        low = moments[MIN_ROW * groups + g]
        span = moments[MAX_ROW * groups + g] - low
        coefficients[CENTRES * groups + g], coefficients[BIASES * groups + g] = low, 0.5 if span == 0 else 0.0
        if span == 0:
            scale = 0
        elif in_float64:
            scale = nextafter(1 / span, INFINITY) if span * (1 / span) < 1 else 1 / span
        else:
            span = <float> span
            scale = <float> (1 / span)
            if <float> (span * scale) < 1:
                scale = nextafterf(<float> scale, INFINITY)
        coefficients[SCALES * groups + g] = scale
        if (span * scale if in_float64 else <float> (span * scale)) > 1:
            top = 1
    return top


cdef void to_unit_variance(double* moments, Py_ssize_t groups, double* coefficients) noexcept nogil:
    """Write the coefficients that take each group to mean 0 and variance 1, or to 0 if it is constant."""
    cdef double std, scale
    cdef Py_ssize_t g
    for g in range(groups):
        std = moments[STD_ROW * groups + g]
        scale = 0 if std == 0 else 1 / std
        coefficients[CENTRES * groups + g] = moments[MEAN_ROW * groups + g]
        coefficients[SCALES * groups + g] = scale
        coefficients[BIASES * groups + g] = -moments[ERROR_ROW * groups + g] * scale


cdef int rescale_arrays(
    cnp.ndarray source, cnp.ndarray target, tuple shape, cnp.ndarray coefficients, double top, bint planar
) except -1:
    """Check, prepare and run for contiguous float64 coefficients."""
    cdef Context context
    cdef View data, out
    cdef GroupShape groups
    cdef RescalePlan plan
    cdef Py_ssize_t sets = cnp.PyArray_SIZE(coefficients) // COEFFICIENT_ROWS
    view_grouped(source, shape, &data, &groups)
    view_groups(target, &out, groups.outer, groups.length, groups.inner)
    open_context(&context)
    if not prepare_rescale(&plan, &context, data.kind, out.kind, groups, sets, planar):
        raise ValueError("the coefficients or the target do not suit the source")
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            run_rescale(
                &plan, &context, data.data, out.data, <double*> cnp.PyArray_DATA(coefficients), top, workspace
            )
    release(workspace)
    return check(&context)


def rescale(
    cnp.ndarray source not None, cnp.ndarray target not None, tuple shape not None, coefficients, bint planar
):
    """Fill `target` from a source seen as `shape`, by the rows centre, scale and bias of `coefficients`."""
    table = cnp.PyArray_FROM_OTF(coefficients, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    rescale_arrays(source, target, shape, table, INFINITY, planar)


def rescale_by_moments(
    cnp.ndarray source not None, cnp.ndarray target not None, tuple shape not None,
    cnp.ndarray moments not None, bint to_range,
):
    """Take each group to the range from 0 to 1, or else to unit variance, by what `measure_moments` found."""
    cdef View data, found
    cdef double top = INFINITY
    view_of(source, &data)
    view_of(moments, &found)
    if found.ndim != 2 or found.shape[0] != RESULT_ROWS or found.kind != F64 or (
        not cnp.PyArray_ISCARRAY_RO(moments)
    ):
        raise ValueError("the moments are not those of measure_moments")
    cdef cnp.npy_intp[2] dimensions = [COEFFICIENT_ROWS, found.shape[1]]
    cdef cnp.ndarray table = cnp.PyArray_EMPTY(2, dimensions, cnp.NPY_DOUBLE, 0)
    cdef double* coefficients = <double*> cnp.PyArray_DATA(table)
    if to_range:
        top = to_unit_range(<double*> found.data, found.shape[1], data.kind, coefficients)
    else:
        to_unit_variance(<double*> found.data, found.shape[1], coefficients)
    rescale_arrays(source, target, shape, table, top, False)
