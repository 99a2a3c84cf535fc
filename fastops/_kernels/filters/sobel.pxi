"""Both Sobel gradients of an image and their magnitude, in one pipeline."""

cimport numpy as cnp

from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.drivers cimport (
    assign_roles, begin_pipeline, check, open_context, plan_pipeline, release, reserve, run_pipeline,
    view_pair,
)
from fastops._kernels.core.micro.convert cimport BLOCK, F32, F64
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip
from fastops._kernels.filters.dispatch cimport filter_kernels
from fastops._kernels.filters.micro.sobel cimport SobelRow
from fastops._kernels.filters.sobel cimport SobelPlan


cdef enum:
    SOBEL_RADIUS = 1

cdef double SOBEL_NS = 0.5  # an estimate, for each float32 element; float64 takes twice as long

SOBEL_HALO = SOBEL_RADIUS


cdef void sobel_step(Strip* strip) noexcept nogil:
    """Make the strip's rows of gx, gy and the magnitude."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef SobelRow kernel = filter_kernels(pipeline.context).sobel.gradients[pipeline.work == F64]
    cdef Py_ssize_t channels = pipeline.roles.channel.length, i, k
    cdef void* rows[3]
    cdef void* out[3]
    for i in range(strip.height):
        for k in range(3):
            rows[k] = <char*> strip.rows[i + k] + channels * pipeline.reader.work_size
            out[k] = strip.out[k * BLOCK + i]
        kernel(rows, channels, out, strip.count, &strip.ahead[i])


cdef void prepare_sobel(
    SobelPlan* plan, Context* context, View* source, View* target, Mode mode, double cval, bint in_float64
) noexcept nogil:
    """Plan the gradients of an image or a batch, for three float targets laid out as `target`.

    The targets lie apart from the source. The arithmetic is their type, or float64 if `in_float64`.
    """
    cdef RowPipeline* pipeline = &plan.pipeline
    cdef Window windows[4]
    cdef int first = source.ndim == 4
    windows[0] = windows[first + 2] = Window(0, 0, mode, False)
    windows[first] = windows[first + 1] = Window(SOBEL_RADIUS, SOBEL_RADIUS, mode, True)
    in_float64 |= target.kind == F64
    assign_roles(source, target, windows, first + 1, &pipeline.roles)
    begin_pipeline(pipeline, context, source, target, F64 if in_float64 else F32)
    pipeline.step, pipeline.cval, pipeline.targets = sobel_step, cval, 3
    pipeline.cost = SOBEL_NS * (1 + in_float64)
    plan_pipeline(pipeline)
    plan.workspace, plan.halo, plan.threads = pipeline.workspace, SOBEL_RADIUS, pipeline.threads


cdef int run_sobel(
    SobelPlan* plan, Context* context, char* source, char** targets, char* workspace
) noexcept nogil:
    """Store gx, gy and their magnitude in the three targets."""
    return run_pipeline(&plan.pipeline, context, NULL, source, targets, workspace)


def sobel_gradients(cnp.ndarray source, tuple targets not None, int mode, double cval, bint in_float64):
    """Fill three new arrays with gx, gy and the magnitude. Return whether a value left the floats' range."""
    cdef Context context
    cdef View reading, writing
    cdef SobelPlan plan
    cdef char* outputs[3]
    cdef int raised = 0, k
    if not 2 <= source.ndim <= 4:
        raise ValueError("the source is not an image")
    for k in range(3):
        if not view_pair(source, targets[k], &reading, &writing):
            return False
        outputs[k] = writing.data
    open_context(&context)
    prepare_sobel(&plan, &context, &reading, &writing, <Mode> mode, cval, in_float64)
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            raised = run_sobel(&plan, &context, reading.data, outputs, workspace)
        release(workspace)
    check(&context)
    return raised != 0
