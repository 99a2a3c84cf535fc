"""The mean of each channel of each image: short sums in float32, added up in float64."""

cimport numpy as cnp
from libc.math cimport isfinite
from libc.string cimport memset

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport check, floats_of, open_context
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.global_pool cimport GlobalPoolPlan
from fastops._kernels.nn.micro.norms cimport NormKernels
from fastops._kernels.nn.variance cimport CHUNK_ROWS, CHUNK_VALUES

# Estimates, which only decide the number of threads.
cdef double AVERAGE_NS_PER_PLANE = 5
cdef double AVERAGE_NS_PER_VALUE = 0.05

cdef enum:
    AVERAGE_COLUMNS = 512  # channels that are averaged together
    AVERAGE_ROWS = 4 * CHUNK_ROWS  # added in float32, four at a time

cdef struct GlobalPoolJob:
    NormKernels* kernels
    Py_ssize_t channels, pixels
    float* source
    float* out


cdef void prepare_global_pool(
    GlobalPoolPlan* plan, Context* context, Py_ssize_t images, Py_ssize_t channels, Py_ssize_t pixels,
    bint channels_last,
) noexcept nogil:
    """Plan the global average of contiguous images that are not empty."""
    plan.channels, plan.pixels, plan.channels_last, plan.workspace = channels, pixels, channels_last, 0
    if channels_last:
        plan.schedule = schedule_for(
            context, images * divide_up(channels, AVERAGE_COLUMNS),
            AVERAGE_NS_PER_VALUE * pixels * min(channels, AVERAGE_COLUMNS),
        )
    else:
        plan.schedule = schedule_for(
            context, images * channels, AVERAGE_NS_PER_PLANE + AVERAGE_NS_PER_VALUE * pixels
        )


cdef double sum_in_float64(float* values, Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    """Return a sum that cannot overflow, for where the one in float32 is not finite."""
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(count):
        total += values[i * step]
    return total


cdef void average_planes(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef GlobalPoolJob* job = <GlobalPoolJob*> argument
    cdef Py_ssize_t plane, done
    cdef double total, share = 1.0 / job.pixels
    for plane in range(start, end):
        total, done = 0, 0
        while done < job.pixels:
            total += job.kernels.add_row(
                job.source + plane * job.pixels + done, min(job.pixels - done, CHUNK_VALUES)
            )
            done += CHUNK_VALUES
        if not isfinite(total):
            total = sum_in_float64(job.source + plane * job.pixels, job.pixels, 1)
        job.out[plane] = <float> (total * share)


cdef void average_columns(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef GlobalPoolJob* job = <GlobalPoolJob*> argument
    cdef float sums[AVERAGE_COLUMNS]
    cdef double totals[AVERAGE_COLUMNS]
    cdef double share = 1.0 / job.pixels
    cdef Py_ssize_t parts = divide_up(job.channels, AVERAGE_COLUMNS), item, image, first, width, done, x
    for item in range(start, end):
        image, first = item // parts, item % parts * AVERAGE_COLUMNS
        width = min(job.channels - first, AVERAGE_COLUMNS)
        memset(totals, 0, width * sizeof(double))
        done = 0
        while done < job.pixels:
            memset(sums, 0, width * sizeof(float))
            job.kernels.add_columns(
                job.source + (image * job.pixels + done) * job.channels + first,
                min(job.pixels - done, AVERAGE_ROWS), job.channels, width, sums,
            )
            for x in range(width):
                totals[x] += sums[x]
            done += AVERAGE_ROWS
        for x in range(width):
            if not isfinite(totals[x]):
                totals[x] = sum_in_float64(
                    job.source + image * job.pixels * job.channels + first + x, job.pixels, job.channels
                )
            job.out[image * job.channels + first + x] = <float> (totals[x] * share)


cdef void run_global_pool(
    GlobalPoolPlan* plan, Context* context, float* source, float* out, char* _workspace
) noexcept nogil:
    """Write the means of `source` to `out`, which is (images, channels) in either layout."""
    cdef GlobalPoolJob job = GlobalPoolJob(nn_kernels(context).norms, plan.channels, plan.pixels, source, out)
    run_schedule(&plan.schedule, context, average_columns if plan.channels_last else average_planes, &job)


def global_average(
    cnp.ndarray source not None, cnp.ndarray out not None, tuple shape not None, bint channels_last
):
    """Average each channel of `source` into `out`. `shape` is (images, channels, pixels), none of them 0."""
    cdef Context context
    cdef GlobalPoolPlan plan
    cdef Py_ssize_t images, channels, pixels
    images, channels, pixels = shape
    cdef float* reading = floats_of(source, images * channels * pixels)
    cdef float* writing = floats_of(out, images * channels)
    open_context(&context)
    prepare_global_pool(&plan, &context, images, channels, pixels, channels_last)
    with nogil:
        run_global_pool(&plan, &context, reading, writing, NULL)
    check(&context)
