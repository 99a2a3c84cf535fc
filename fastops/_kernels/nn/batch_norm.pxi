"""Operators that treat each channel alone: batch normalization and the global average."""

cimport numpy as cnp
from libc.math cimport isfinite, sqrt
from libc.string cimport memset

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport allocate, check, floats_of, for_ranges, open_context, release
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.norms cimport Line, NormKernels
from fastops._kernels.nn.variance cimport CHUNK, CHUNK_ROWS


cdef enum:
    COLUMNS = 512  # averaged together
    POOL_ROWS = 4 * CHUNK_ROWS  # added in float32, four at a time

cdef struct ChannelJob:
    NormKernels* kernels
    float* source
    float* out
    Py_ssize_t count, channels, pixels
    float* centres
    float* scales
    float* biases


cdef void scale_planes(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ChannelJob* job = <ChannelJob*> argument
    cdef Py_ssize_t c = start % job.channels, plane
    for plane in range(start, end):
        job.kernels.scale_row(
            job.source + plane * job.pixels, job.pixels, Line(job.centres[c], job.scales[c], job.biases[c]),
            NULL, NULL, job.out + plane * job.pixels,
        )
        c = c + 1 if c + 1 < job.channels else 0


cdef void scale_pixels(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ChannelJob* job = <ChannelJob*> argument
    job.kernels.scale_columns(
        job.source + start * job.channels, end - start, job.channels, job.channels, job.centres, job.scales,
        job.biases, job.out + start * job.channels,
    )


def batch_norm(
    cnp.ndarray source not None, cnp.ndarray means not None, cnp.ndarray variances not None,
    cnp.ndarray weights, cnp.ndarray biases, cnp.ndarray out not None, tuple shape not None, double epsilon,
    bint interleaved,
):
    """`shape` is (images, channels, pixels), none of them 0."""
    cdef Context context
    cdef ChannelJob job
    cdef Py_ssize_t c
    open_context(&context)
    job.kernels, (job.count, job.channels, job.pixels) = nn_kernels(&context).norms, shape
    job.source = floats_of(source, job.count * job.channels * job.pixels)
    job.out = floats_of(out, job.count * job.channels * job.pixels)
    job.centres, job.biases = floats_of(means, job.channels), floats_of(biases, job.channels)
    cdef float* variance = floats_of(variances, job.channels)
    cdef float* weight = floats_of(weights, job.channels)
    job.scales = <float*> allocate(&context, 2 * job.channels * sizeof(float))
    check(&context)
    with nogil:
        for c in range(job.channels):
            job.scales[c] = <float> ((weight[c] if weight != NULL else 1) / sqrt(variance[c] + epsilon))
        if job.biases == NULL:
            job.biases = job.scales + job.channels
        if interleaved or job.pixels == 1:
            for_ranges(&context, scale_pixels, &job, job.count * job.pixels, 1 + 0.1 * job.channels)
        else:
            for_ranges(&context, scale_planes, &job, job.count * job.channels, 3 + 0.1 * job.pixels)
    release(<char*> job.scales)
    check(&context)


cdef double sum_in_float64(float* values, Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    """Return a sum that cannot overflow, for where the one in float32 is not finite."""
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(count):
        total += values[i * step]
    return total


cdef void average_planes(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ChannelJob* job = <ChannelJob*> argument
    cdef Py_ssize_t plane, done
    cdef double total, share = 1.0 / job.pixels
    for plane in range(start, end):
        total, done = 0, 0
        while done < job.pixels:
            total += job.kernels.add_row(
                job.source + plane * job.pixels + done, min(job.pixels - done, CHUNK)
            )
            done += CHUNK
        if not isfinite(total):
            total = sum_in_float64(job.source + plane * job.pixels, job.pixels, 1)
        job.out[plane] = <float> (total * share)


cdef void average_columns(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ChannelJob* job = <ChannelJob*> argument
    cdef float plain[COLUMNS]
    cdef double totals[COLUMNS]
    cdef double share = 1.0 / job.pixels
    cdef Py_ssize_t parts = divide_up(job.channels, COLUMNS), item, image, first, width, done, x
    for item in range(start, end):
        image, first = item // parts, item % parts * COLUMNS
        width = min(job.channels - first, COLUMNS)
        memset(totals, 0, width * sizeof(double))
        done = 0
        while done < job.pixels:
            memset(plain, 0, width * sizeof(float))
            job.kernels.add_columns(
                job.source + (image * job.pixels + done) * job.channels + first,
                min(job.pixels - done, POOL_ROWS), job.channels, width, plain,
            )
            for x in range(width):
                totals[x] += plain[x]
            done += POOL_ROWS
        for x in range(width):
            if not isfinite(totals[x]):
                totals[x] = sum_in_float64(
                    job.source + image * job.pixels * job.channels + first + x, job.pixels, job.channels
                )
            job.out[image * job.channels + first + x] = <float> (totals[x] * share)


def global_average(
    cnp.ndarray source not None, cnp.ndarray out not None, tuple shape not None, bint interleaved
):
    """`shape` is (images, channels, pixels), none of them 0."""
    cdef Context context
    cdef ChannelJob job
    open_context(&context)
    job.kernels, (job.count, job.channels, job.pixels) = nn_kernels(&context).norms, shape
    job.source = floats_of(source, job.count * job.channels * job.pixels)
    job.out = floats_of(out, job.count * job.channels)
    with nogil:
        if interleaved:
            for_ranges(
                &context, average_columns, &job, job.count * divide_up(job.channels, COLUMNS),
                0.05 * job.pixels * min(job.channels, COLUMNS),
            )
        else:
            for_ranges(&context, average_planes, &job, job.count * job.channels, 5 + 0.05 * job.pixels)
    check(&context)
