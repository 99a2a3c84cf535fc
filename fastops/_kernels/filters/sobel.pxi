"""Both Sobel gradients of an image and their magnitude, in one pipeline."""

cimport numpy as cnp

from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.drivers cimport (
    assign_roles, begin_pipeline, check, open_context, plan_pipeline, run_pipeline_now, view_pair,
)
from fastops._kernels.core.micro.convert cimport BLOCK, F32, F64
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip
from fastops._kernels.filters.dispatch cimport filter_kernels


cdef void sobel_step(Strip* strip) noexcept nogil:
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Py_ssize_t channels = pipeline.roles.channel.length, i, k
    cdef void* rows[3]
    cdef void* out[3]
    for i in range(strip.height):
        for k in range(3):
            rows[k] = <char*> strip.rows[i + k] + channels * pipeline.reader.work_size
            out[k] = strip.out[k * BLOCK + i]
        filter_kernels(pipeline.context).correlate_nd.sobel[pipeline.work == F64](
            rows, channels, out, strip.count, &strip.ahead[i]
        )


cdef void sobel_core(
    RowPipeline* pipeline, Context* context, View* source, View* targets, Mode mode, double cval, bint wide
) noexcept nogil:
    cdef Window windows[3]
    cdef int k
    windows[:] = [Window(1, 1, mode, True), Window(1, 1, mode, True), Window(0, 0, mode, False)]
    assign_roles(source, targets, windows, 1, &pipeline.roles)
    begin_pipeline(pipeline, context, source, targets, F64 if wide else F32)
    pipeline.step, pipeline.cval, pipeline.cost, pipeline.targets = sobel_step, cval, 0.5 * (1 + wide), 3
    for k in range(3):
        pipeline.target_data[k] = targets[k].data
    plan_pipeline(pipeline)
    run_pipeline_now(pipeline)


def sobel(cnp.ndarray source, tuple targets, int mode, double cval, bint wide):
    """Fill three new arrays with gx, gy and the magnitude. Returns whether a value left the float range."""
    cdef Context context
    cdef View reading
    cdef View writing[3]
    cdef RowPipeline pipeline
    cdef int k
    if not 2 <= source.ndim <= 3:
        raise ValueError("the source is not an image")
    for k in range(3):
        if not view_pair(source, targets[k], &reading, &writing[k]):
            return False
    open_context(&context)
    with nogil:
        sobel_core(&pipeline, &context, &reading, writing, <Mode> mode, cval, wide)
    check(&context)
    return pipeline.overflowed or pipeline.underflowed
