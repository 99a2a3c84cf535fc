"""Normalizations that measure their own statistics: layer, RMS and group."""

cimport numpy as cnp
from libc.math cimport sqrt

from fastops._kernels.core.context cimport LINE, Context, divide_up, round_up
from fastops._kernels.core.drivers cimport (
    check, floats_of, for_ranges, open_context, release, reserve, threads_for,
)
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.norms cimport Line, NormKernels
from fastops._kernels.nn.variance cimport CHUNK, Spread, spread_of_columns, spread_of_row, trusted


cdef double NANOSECONDS = 0.15  # for one value

cdef enum:
    TOGETHER = 8  # groups
    SHORT = 768  # values in all of them; more would outrun the prefetching

cdef struct NormJob:
    NormKernels* kernels
    float* source
    float* weights  # these two may be NULL
    float* biases
    float* out
    Py_ssize_t groups, size, pixels  # an image has groups * size channels
    Py_ssize_t channel_step, pixel_step
    double epsilon
    bint centred
    Py_ssize_t part, scratch_step  # channels last: the groups of one task
    char* scratch


cdef void in_double(NormJob* job, Py_ssize_t at, Py_ssize_t channel) noexcept nogil:
    """The slow way, for a group whose squares do not fit float32."""
    cdef double count = job.size * job.pixels, mean = 0, squares = 0, value, scale
    cdef Py_ssize_t c, p, i
    for c in range(job.size if job.centred else 0):
        for p in range(job.pixels):
            mean += job.source[at + c * job.channel_step + p * job.pixel_step]
    mean /= count
    for c in range(job.size):
        for p in range(job.pixels):
            value = job.source[at + c * job.channel_step + p * job.pixel_step] - mean
            squares += value * value
    for c in range(job.size):
        scale = weight_of(job, channel + c) / sqrt(squares / count + job.epsilon)
        for p in range(job.pixels):
            i = at + c * job.channel_step + p * job.pixel_step
            job.out[i] = <float> ((job.source[i] - mean) * scale + bias_of(job, channel + c))


cdef inline double weight_of(NormJob* job, Py_ssize_t channel) noexcept nogil:
    return 1 if job.weights == NULL else job.weights[channel]


cdef inline double bias_of(NormJob* job, Py_ssize_t channel) noexcept nogil:
    return 0 if job.biases == NULL else job.biases[channel]


cdef inline Line line_for(double mean, double scale, double bias) noexcept nogil:
    """The bias makes up for what the centre loses to rounding."""
    cdef float centre = <float> mean
    return Line(centre, <float> scale, <float> (bias + (centre - mean) * scale))


cdef inline Spread about_zero(NormKernels* kernels, float* source, Py_ssize_t count) noexcept nogil:
    cdef Spread spread = Spread(0, 0)
    while count > 0:
        spread.squares += kernels.sum_row(source, min(count, CHUNK), 0).squares
        source, count = source + CHUNK, count - CHUNK
    return spread


cdef inline void scale_group(
    NormJob* job, Py_ssize_t at, Py_ssize_t channel, double mean, double scale
) noexcept nogil:
    cdef Py_ssize_t c
    if job.pixels == 1:
        job.kernels.scale_row(
            job.source + at, job.size, line_for(mean, scale, 0),
            job.weights + channel if job.weights != NULL else NULL,
            job.biases + channel if job.biases != NULL else NULL, job.out + at,
        )
        return
    for c in range(channel, channel + job.size):
        job.kernels.scale_row(
            job.source + at, job.pixels, line_for(mean, scale * weight_of(job, c), bias_of(job, c)), NULL,
            NULL, job.out + at,
        )
        at += job.pixels


cdef void contiguous_groups(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Short groups go through each step together, so that none waits for its sums and square root."""
    cdef NormJob* job = <NormJob*> argument
    cdef Py_ssize_t count = job.size * job.pixels, channel = start % job.groups * job.size, groups, i
    cdef Py_ssize_t together = max(min(<Py_ssize_t> TOGETHER, SHORT // count), 1)
    cdef Spread spreads[TOGETHER]
    cdef double scales[TOGETHER]
    cdef double share = 1.0 / count
    while start < end:
        groups = min(together, end - start)
        for i in range(groups):
            if job.centred:
                spreads[i] = spread_of_row(job.kernels, job.source + (start + i) * count, count)
            else:
                spreads[i] = about_zero(job.kernels, job.source + (start + i) * count, count)
        for i in range(groups):
            spreads[i].squares = spreads[i].squares * share + job.epsilon
            scales[i] = 1 / sqrt(spreads[i].squares)
        for i in range(groups):
            if trusted(spreads[i].squares):
                scale_group(job, (start + i) * count, channel, spreads[i].mean, scales[i])
            else:
                in_double(job, (start + i) * count, channel)
            channel = (channel + job.size) if channel + job.size < job.groups * job.size else 0
        start += groups


cdef Spread merged(NormJob* job, Spread* spreads) noexcept nogil:
    """The channels of a group as one, with the variance and epsilon in place of the squares."""
    cdef double mean = 0, squares = 0
    cdef Py_ssize_t c
    for c in range(job.size):
        mean += spreads[c].mean
    mean /= job.size
    for c in range(job.size):
        squares += spreads[c].squares + job.pixels * (spreads[c].mean - mean) * (spreads[c].mean - mean)
    return Spread(mean, squares / (job.size * job.pixels) + job.epsilon)


cdef void interleaved_groups(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef NormJob* job = <NormJob*> argument
    cdef Py_ssize_t parts = divide_up(job.groups, job.part), item, first, groups, width, at, group, c
    cdef float* lines = <float*> (job.scratch + worker * job.scratch_step)
    cdef Spread* spreads = <Spread*> (lines + round_up(3 * job.part * job.size, 4))
    cdef Spread spread
    cdef Line line
    cdef double scale
    for item in range(start, end):
        groups = min(job.part, job.groups - item % parts * job.part)
        first = item % parts * job.part * job.size
        width, at = groups * job.size, item // parts * job.pixels * job.pixel_step + first
        spread_of_columns(job.kernels, job.source + at, job.pixels, job.pixel_step, width, lines, spreads)
        for group in range(groups):
            spread = spreads[group * job.size] = merged(job, spreads + group * job.size)
            scale = 1 / sqrt(spread.squares)
            for c in range(group * job.size, (group + 1) * job.size):
                line = line_for(spread.mean, scale * weight_of(job, first + c), bias_of(job, first + c))
                lines[c], lines[width + c], lines[2 * width + c] = line.centre, line.scale, line.bias
        job.kernels.scale_columns(
            job.source + at, job.pixels, job.pixel_step, width, lines, lines + width, lines + 2 * width,
            job.out + at,
        )
        for group in range(groups):
            if not trusted(spreads[group * job.size].squares):
                in_double(job, at + group * job.size, first + group * job.size)


cdef void channels_last(Context* context, NormJob* job, Py_ssize_t count) noexcept nogil:
    """With fewer images than threads, threads take different groups, on different cache lines if they can."""
    cdef double total = NANOSECONDS * count * job.pixels * job.pixel_step
    cdef Py_ssize_t unit = 1
    while unit * job.size * sizeof(float) % LINE != 0:
        unit *= 2
    job.part = round_up(divide_up(job.groups, divide_up(threads_for(context, total), count)), unit)
    job.part = min(job.part, job.groups)
    cdef Py_ssize_t items = count * divide_up(job.groups, job.part)
    job.scratch_step = round_up(job.part * job.size * (3 * sizeof(float) + sizeof(Spread)), LINE) + LINE
    job.scratch = reserve(context, <double> threads_for(context, items * (total / items)) * job.scratch_step)
    if job.scratch != NULL:
        for_ranges(context, interleaved_groups, job, items, total / items)
    release(job.scratch)


def normalize(
    cnp.ndarray source not None, cnp.ndarray weights, cnp.ndarray biases, cnp.ndarray out not None,
    tuple shape not None, Py_ssize_t groups, double epsilon, bint interleaved=False, bint centred=True,
):
    """`shape` is (images, channels, pixels), none of them 0. `out` overlaps nothing."""
    cdef Context context
    cdef NormJob job
    cdef Py_ssize_t count, channels
    open_context(&context)
    count, channels, job.pixels = shape
    job.kernels, job.epsilon, job.centred = nn_kernels(&context).norms, epsilon, centred
    job.groups, job.size = groups, channels // groups
    job.source = floats_of(source, count * channels * job.pixels)
    job.out = floats_of(out, count * channels * job.pixels)
    job.weights, job.biases = floats_of(weights, channels), floats_of(biases, channels)
    with nogil:
        if interleaved and job.pixels > 1:
            job.channel_step, job.pixel_step = 1, channels
            channels_last(&context, &job, count)
        else:
            job.channel_step, job.pixel_step = job.pixels, 1
            for_ranges(
                &context, contiguous_groups, &job, count * groups, 15 + NANOSECONDS * job.size * job.pixels
            )
    check(&context)
