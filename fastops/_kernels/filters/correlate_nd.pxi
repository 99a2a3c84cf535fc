"""Correlation with weights over any number of axes."""

cimport numpy as cnp
from libc.float cimport FLT_MAX, FLT_MIN
from libc.math cimport fabs

from fastops._kernels.core.axes cimport Axis, Window, size_of_window
from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.context cimport MOST_AXES, Context, View
from fastops._kernels.core.drivers cimport (
    allocate, assign_roles, begin_pipeline, check, detach, hold, needs_copy, open_context, plan_pipeline,
    release, run_pipeline_now, view_pair,
)
from fastops._kernels.core.micro.convert cimport F32, F64, NARROWED, UNROUNDED
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip
from fastops._kernels.core.strided_copy cimport Held
from fastops._kernels.filters.dispatch cimport filter_kernels
from fastops._kernels.filters.micro.correlate1d cimport Taps
from fastops._kernels.filters.micro.correlate_nd cimport Stencil


# Every float32 addition may err by 2**-24 of the total. These keep the worst case below 1e-5.
cdef enum:
    WIDEST_FLOAT32 = 64
    MOST_FLOAT32_TAPS = 8192

cdef struct Place:  # of a weight among the strip's rows
    Py_ssize_t row, offset

cdef struct CorrelateJob:
    Stencil stencil  # the weights in the walk's order of axes, if none is zero
    Taps taps  # otherwise those that are not zero, in their own order
    Place* places
    bint wide


cdef void stencil_step(Strip* strip) noexcept nogil:
    cdef CorrelateJob* job = <CorrelateJob*> strip.pipeline.job
    filter_kernels(strip.pipeline.context).correlate_nd.dense[job.wide](
        strip.rows, &job.stencil, strip.out, strip.count, strip.ahead
    )


cdef void list_step(Strip* strip) noexcept nogil:
    cdef CorrelateJob* job = <CorrelateJob*> strip.pipeline.job
    cdef Py_ssize_t i, k
    for i in range(strip.height):
        for k in range(job.taps.count):
            strip.pointers[k] = <char*> strip.rows[job.places[k].row + i] + job.places[k].offset
        filter_kernels(strip.pipeline.context).correlate1d.weighted_sum[job.wide](
            strip.pointers, &job.taps, strip.out[i], strip.count, strip.ahead[i]
        )


cdef inline Axis* nth_axis(RowPipeline* pipeline, int i) noexcept nogil:
    """x, y, then the outer axes from the inside out."""
    return &pipeline.roles.x if i == 0 else &pipeline.roles.y if i == 1 else (
        &pipeline.roles.outer[pipeline.roles.outer_count + 1 - i]
    )


cdef bint in_raster_order(RowPipeline* pipeline) noexcept nogil:
    cdef int i, previous = MOST_AXES
    for i in range(pipeline.roles.outer_count + 2):
        if nth_axis(pipeline, i).window.filtered:
            if nth_axis(pipeline, i).index > previous:
                return False
            previous = nth_axis(pipeline, i).index
    return True


cdef void arrange(
    RowPipeline* pipeline, CorrelateJob* job, double* weights, Py_ssize_t* shape, Py_ssize_t size
) noexcept nogil:
    """Copy the weights, in the walk's arithmetic, to where the step looks for them."""
    cdef Stencil* stencil = &job.stencil
    cdef Py_ssize_t multipliers[<int> MOST_AXES]
    cdef Py_ssize_t multiplier = 1, n = 0, k, rest, position, line
    cdef int i
    for i in range(pipeline.source.ndim):
        multipliers[i] = 0
    for i in range(pipeline.roles.outer_count + 2):
        if nth_axis(pipeline, i).window.filtered:
            multipliers[nth_axis(pipeline, i).index] = multiplier
            multiplier *= size_of_window(&nth_axis(pipeline, i).window)
    for k in range(size):
        if weights[k] == 0:
            continue
        position, rest = 0, k
        for i in range(pipeline.source.ndim - 1, -1, -1):
            position += rest % shape[i] * multipliers[i]
            rest //= shape[i]
        if pipeline.step == list_step:
            line = position // stencil.width
            job.places[n].row = line // stencil.height * pipeline.slab_step + line % stencil.height
            job.places[n].offset = position % stencil.width * stencil.step * pipeline.reader.work_size
            position = n
            n += 1
        if job.wide:
            (<double*> stencil.weights)[position] = weights[k]
        else:
            (<float*> stencil.weights)[position] = <float> weights[k]


cdef void plan_walk(
    RowPipeline* pipeline, Context* context, View* source, View* target, CorrelateJob* job, double* weights, Py_ssize_t size
) noexcept nogil:
    cdef Stencil* stencil = &job.stencil
    cdef Py_ssize_t k
    cdef bint full
    stencil.width, stencil.height = size_of_window(&pipeline.roles.x.window), size_of_window(&pipeline.roles.y.window)
    job.taps.count = 0
    for k in range(size):
        if weights[k] != 0:
            job.taps.count += 1
            job.wide |= not FLT_MIN <= fabs(weights[k]) <= FLT_MAX
    full = job.taps.count == size and stencil.height >= 3 and (not stencil.exact or in_raster_order(pipeline))
    job.wide |= job.taps.count > MOST_FLOAT32_TAPS or full and stencil.width > WIDEST_FLOAT32
    begin_pipeline(pipeline, context, source, target, F64 if job.wide else F32)
    pipeline.job, pipeline.step = job, stencil_step if full else list_step
    if stencil.store == NARROWED:
        pipeline.result = F32
    pipeline.spare_pointers = 0 if full else job.taps.count
    pipeline.cost = (1 + job.wide) * (0.1 + 0.02 * job.taps.count)
    plan_pipeline(pipeline)
    stencil.slabs, stencil.slab_step, stencil.step = pipeline.slabs, pipeline.slab_step, pipeline.roles.channel.length


cdef void execute(
    RowPipeline* pipeline, CorrelateJob* job, double* weights, Py_ssize_t* shape, Py_ssize_t size
) noexcept nogil:
    job.places = <Place*> allocate(pipeline.context, job.taps.count * (sizeof(Place) + sizeof(double)))
    if job.places != NULL:
        job.stencil.weights = job.taps.weights = job.places + job.taps.count
        arrange(pipeline, job, weights, shape, size)
        run_pipeline_now(pipeline)
        release(<char*> job.places)


cdef bint run_dense(
    Context* context, View* source, View* target, double* weights, Window* windows, double cval,
    bint wide, bint exact, bint rounds,
) noexcept nogil:
    """The core of `correlate_nd`, for arrays that are not empty. The weights have the windows' shape."""
    cdef Py_ssize_t shape[<int> MOST_AXES]
    cdef Py_ssize_t size = 1
    cdef Held given
    cdef RowPipeline pipeline
    cdef CorrelateJob job
    cdef int i
    for i in range(source.ndim):
        shape[i] = size_of_window(&windows[i])
        size *= shape[i]
    job.wide = wide or exact
    job.stencil.exact = job.taps.exact = exact
    job.stencil.store = job.taps.store = NARROWED if exact and target.kind == F32 else UNROUNDED
    job.taps.start = 0.0
    hold(&given, source)
    while not (context.cancelled or context.out_of_memory):
        assign_roles(&given.view, target, windows, -1, &pipeline.roles)
        plan_walk(&pipeline, context, &given.view, target, &job, weights, size)
        if needs_copy(&pipeline):
            detach(context, &given, False)
            continue
        pipeline.cval, pipeline.rounds = cval, rounds
        execute(&pipeline, &job, weights, shape, size)
        release(given.memory)
        return pipeline.overflowed
    return False


def correlate_nd(
    cnp.ndarray source, cnp.ndarray target, weights, origins, int mode, double cval,
    bint wide, bint exact, bint rounds,
):
    """Weights that are zero are skipped. Returns whether anything overflowed."""
    cdef cnp.ndarray kernel = cnp.PyArray_FROM_OTF(weights, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    cdef Py_ssize_t* shape = <Py_ssize_t*> cnp.PyArray_DIMS(kernel)
    cdef Py_ssize_t before
    cdef Window windows[<int> MOST_AXES]
    cdef Context context
    cdef View reading, writing
    cdef bint overflowed = False
    cdef int i
    if kernel.ndim != source.ndim:
        raise ValueError("the weights need one axis for each of the source's")
    for i in range(kernel.ndim):
        before = shape[i] // 2 + origins[i]
        if not 0 <= before < shape[i]:
            raise ValueError("an origin is out of range")
        windows[i] = Window(before, shape[i] - 1 - before, <Mode> mode, shape[i] > 1)
    open_context(&context)
    if view_pair(source, target, &reading, &writing):
        with nogil:
            overflowed = run_dense(
                &context, &reading, &writing, <double*> kernel.data, windows, cval, wide, exact, rounds
            )
        check(&context)
    return overflowed


def weights_gain(weights):
    """The sum of the weights' magnitudes."""
    cdef cnp.ndarray kernel = cnp.PyArray_FROM_OTF(weights, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(cnp.PyArray_SIZE(kernel)):
        total += fabs((<double*> kernel.data)[k])
    return total
