"""Batch normalization: an affine map of each channel, from statistics that are given."""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.string cimport memset

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport check, floats_of, open_context, release, reserve
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.nn.batch_norm cimport BatchNormPlan
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.norms cimport Affine, NormKernels

# Estimates, which only decide the number of threads.
cdef double BATCH_NORM_NS_PER_PIXEL = 1
cdef double BATCH_NORM_NS_PER_PLANE = 3
cdef double BATCH_NORM_NS_PER_VALUE = 0.1

cdef struct BatchNormJob:
    NormKernels* kernels
    Py_ssize_t channels, pixels
    float* source
    float* out
    float* centres
    float* scales
    float* biases


cdef inline float* carve_scales(BatchNormPlan* plan, Workspace* workspace) noexcept nogil:
    """Return room for each channel's scale, and after those for zeros that stand for missing biases."""
    return <float*> carve(workspace, 2.0 * plan.channels * sizeof(float))


cdef void prepare_batch_norm(
    BatchNormPlan* plan, Context* context, Py_ssize_t images, Py_ssize_t channels, Py_ssize_t pixels,
    bint channels_last, double epsilon,
) noexcept nogil:
    """Plan the batch normalization of contiguous images that are not empty."""
    cdef Workspace workspace = measuring()
    plan.channels, plan.pixels, plan.epsilon = channels, pixels, epsilon
    plan.by_pixel = channels_last or pixels == 1
    if plan.by_pixel:
        plan.schedule = schedule_for(
            context, images * pixels, BATCH_NORM_NS_PER_PIXEL + BATCH_NORM_NS_PER_VALUE * channels
        )
    else:
        plan.schedule = schedule_for(
            context, images * channels, BATCH_NORM_NS_PER_PLANE + BATCH_NORM_NS_PER_VALUE * pixels
        )
    carve_scales(plan, &workspace)
    plan.workspace = workspace.size


cdef void scale_planes(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef BatchNormJob* job = <BatchNormJob*> argument
    cdef Py_ssize_t c = start % job.channels, plane
    for plane in range(start, end):
        job.kernels.scale_row(
            job.source + plane * job.pixels, job.pixels, Affine(job.centres[c], job.scales[c], job.biases[c]),
            NULL, NULL, job.out + plane * job.pixels,
        )
        c = c + 1 if c + 1 < job.channels else 0


cdef void scale_pixels(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef BatchNormJob* job = <BatchNormJob*> argument
    job.kernels.scale_columns(
        job.source + start * job.channels, end - start, job.channels, job.channels, job.centres, job.scales,
        job.biases, job.out + start * job.channels,
    )


cdef void run_batch_norm(
    BatchNormPlan* plan, Context* context, float* source, float* means, float* variances, float* weights,
    float* biases, float* out, char* workspace,
) noexcept nogil:
    """Write the normalized `source` to `out`. `weights` and `biases` may be NULL."""
    cdef Workspace parts = within(workspace)
    cdef float* scales = carve_scales(plan, &parts)
    cdef Py_ssize_t channels = plan.channels, c
    cdef double epsilon = plan.epsilon
    for c in range(channels):
        scales[c] = <float> ((weights[c] if weights != NULL else 1) / sqrt(variances[c] + epsilon))
    if biases == NULL:
        biases = <float*> memset(scales + channels, 0, channels * sizeof(float))
    cdef BatchNormJob job = BatchNormJob(
        nn_kernels(context).norms, channels, plan.pixels, source, out, means, scales, biases
    )
    run_schedule(&plan.schedule, context, scale_pixels if plan.by_pixel else scale_planes, &job)


def batch_norm(
    cnp.ndarray source not None, cnp.ndarray means not None, cnp.ndarray variances not None,
    cnp.ndarray weights, cnp.ndarray biases, cnp.ndarray out not None, tuple shape not None, double epsilon,
    bint channels_last,
):
    """Normalize `source` into `out`. `shape` is (images, channels, pixels), none of them 0."""
    cdef Context context
    cdef BatchNormPlan plan
    cdef Py_ssize_t images, channels, pixels
    images, channels, pixels = shape
    cdef float* reading = floats_of(source, images * channels * pixels)
    cdef float* writing = floats_of(out, images * channels * pixels)
    cdef float* mean = floats_of(means, channels)
    cdef float* variance = floats_of(variances, channels)
    cdef float* weight = floats_of(weights, channels)
    cdef float* bias = floats_of(biases, channels)
    open_context(&context)
    prepare_batch_norm(&plan, &context, images, channels, pixels, channels_last, epsilon)
    cdef char* workspace = reserve(&context, plan.workspace)
    check(&context)
    with nogil:
        run_batch_norm(&plan, &context, reading, mean, variance, weight, bias, writing, workspace)
    release(workspace)
    check(&context)
