"""Normalizations that measure their own statistics: layer, RMS and group."""

cimport numpy as cnp
from libc.math cimport sqrt

from fastops._kernels.core.context cimport LINE, Context, divide_up, round_up
from fastops._kernels.core.drivers cimport check, floats_of, open_context, release, reserve, threads_for
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.norms cimport NORM_PREFETCH_FLOATS, Affine, NormKernels
from fastops._kernels.nn.norms cimport NormPlan
from fastops._kernels.nn.variance cimport (
    Welford, fits_float32, squares_of_row, welford_of_columns, welford_of_row,
)

# Estimates, which only decide the number of threads.
cdef double NORM_NS_PER_GROUP = 15
cdef double NORM_NS_PER_VALUE = 0.15

cdef enum:
    GROUPS_AT_ONCE = 8  # at most, and no more than the prefetching keeps ahead of

cdef struct NormJob:
    NormPlan plan
    NormKernels* kernels
    float* source
    float* weights  # these two may be NULL
    float* biases
    float* out
    char* scratch


cdef inline char* carve_statistics(NormPlan* plan, Workspace* workspace) noexcept nogil:
    """Return the workers' room for interleaved groups: an affine map and a Welford for each channel."""
    return carve(workspace, <double> plan.schedule.threads * plan.scratch_step)


cdef void share_interleaved_groups(NormPlan* plan, Context* context, Py_ssize_t images) noexcept nogil:
    """Cut the work into whole images, or with fewer images than threads into runs of groups.

    The runs start on different cache lines if they can.
    """
    cdef double total = NORM_NS_PER_VALUE * images * plan.pixels * plan.pixel_step
    cdef Py_ssize_t runs = divide_up(threads_for(context, total), images), unit = 1
    while unit * plan.group_size * sizeof(float) % LINE != 0:
        unit *= 2
    plan.groups_per_item = min(round_up(divide_up(plan.groups, runs), unit), plan.groups)
    cdef Py_ssize_t items = images * divide_up(plan.groups, plan.groups_per_item)
    cdef Py_ssize_t channels = plan.groups_per_item * plan.group_size
    plan.scratch_step = round_up(channels * (sizeof(Affine) + sizeof(Welford)), LINE) + LINE
    plan.schedule = schedule_for(context, items, total / items)


cdef void prepare_norm(
    NormPlan* plan, Context* context, Py_ssize_t images, Py_ssize_t channels, Py_ssize_t pixels,
    bint channels_last, Py_ssize_t groups, double epsilon, bint centred,
) noexcept nogil:
    """Plan a normalization of contiguous images that are not empty. `groups` divides `channels`.

    Unless `centred`, the mean is taken to be 0, and the images must not be channels-last.
    """
    cdef Workspace workspace = measuring()
    plan.groups, plan.group_size, plan.pixels = groups, channels // groups, pixels
    plan.epsilon, plan.centred, plan.interleaved = epsilon, centred, channels_last and pixels > 1
    if plan.interleaved:
        plan.channel_step, plan.pixel_step = 1, channels
        share_interleaved_groups(plan, context, images)
        carve_statistics(plan, &workspace)
    else:
        plan.channel_step, plan.pixel_step, plan.groups_per_item, plan.scratch_step = pixels, 1, 1, 0
        plan.schedule = schedule_for(
            context, images * groups, NORM_NS_PER_GROUP + NORM_NS_PER_VALUE * plan.group_size * pixels
        )
    plan.workspace = workspace.size


cdef inline double channel_weight(NormJob* job, Py_ssize_t channel) noexcept nogil:
    return 1 if job.weights == NULL else job.weights[channel]


cdef inline double channel_bias(NormJob* job, Py_ssize_t channel) noexcept nogil:
    return 0 if job.biases == NULL else job.biases[channel]


cdef void normalize_in_float64(NormJob* job, Py_ssize_t at, Py_ssize_t channel) noexcept nogil:
    """Normalize the group from source[at] and `channel` on, slowly, as its squares do not fit float32."""
    cdef NormPlan* plan = &job.plan
    cdef double count = plan.group_size * plan.pixels, mean = 0, squares = 0, value, scale
    cdef Py_ssize_t c, p, i
    for c in range(plan.group_size if plan.centred else 0):
        for p in range(plan.pixels):
            mean += job.source[at + c * plan.channel_step + p * plan.pixel_step]
    mean /= count
    for c in range(plan.group_size):
        for p in range(plan.pixels):
            value = job.source[at + c * plan.channel_step + p * plan.pixel_step] - mean
            squares += value * value
    for c in range(plan.group_size):
        scale = channel_weight(job, channel + c) / sqrt(squares / count + plan.epsilon)
        for p in range(plan.pixels):
            i = at + c * plan.channel_step + p * plan.pixel_step
            job.out[i] = <float> ((job.source[i] - mean) * scale + channel_bias(job, channel + c))


cdef inline Affine affine_for(double mean, double scale, double bias) noexcept nogil:
    """Return the map in float32. Its bias makes up for what the centre loses to rounding."""
    cdef float centre = <float> mean
    return Affine(centre, <float> scale, <float> (bias + (centre - mean) * scale))


cdef inline void scale_group(
    NormJob* job, Py_ssize_t at, Py_ssize_t channel, double mean, double scale
) noexcept nogil:
    """Write the contiguous group from source[at] and `channel` on, with its weights and biases."""
    cdef Py_ssize_t c
    cdef Affine affine
    if job.plan.pixels == 1:
        job.kernels.scale_row(
            job.source + at, job.plan.group_size, affine_for(mean, scale, 0),
            job.weights + channel if job.weights != NULL else NULL,
            job.biases + channel if job.biases != NULL else NULL, job.out + at,
        )
        return
    for c in range(channel, channel + job.plan.group_size):
        affine = affine_for(mean, scale * channel_weight(job, c), channel_bias(job, c))
        job.kernels.scale_row(job.source + at, job.plan.pixels, affine, NULL, NULL, job.out + at)
        at += job.plan.pixels


cdef void contiguous_groups(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Normalize a range of groups, each of which is one run of values.

    Short groups go through each step together, so that none waits for its sums and square root.
    """
    cdef NormJob* job = <NormJob*> argument
    cdef Py_ssize_t size = job.plan.group_size, count = size * job.plan.pixels
    cdef Py_ssize_t channel = start % job.plan.groups * size, groups, i
    cdef Py_ssize_t together = max(min(<Py_ssize_t> GROUPS_AT_ONCE, NORM_PREFETCH_FLOATS // count), 1)
    cdef Welford statistics[GROUPS_AT_ONCE]
    cdef double variances[GROUPS_AT_ONCE]
    cdef double scales[GROUPS_AT_ONCE]
    cdef double share = 1.0 / count
    while start < end:
        groups = min(together, end - start)
        for i in range(groups):
            if job.plan.centred:
                statistics[i] = welford_of_row(job.kernels, job.source + (start + i) * count, count)
            else:
                statistics[i] = squares_of_row(job.kernels, job.source + (start + i) * count, count)
        for i in range(groups):
            variances[i] = statistics[i].squares * share + job.plan.epsilon
            scales[i] = 1 / sqrt(variances[i])
        for i in range(groups):
            if fits_float32(variances[i]):
                scale_group(job, (start + i) * count, channel, statistics[i].mean, scales[i])
            else:
                normalize_in_float64(job, (start + i) * count, channel)
            channel = (channel + size) if channel + size < job.plan.groups * size else 0
        start += groups


cdef Welford merge_channels(NormPlan* plan, Welford* channels) noexcept nogil:
    """Return the statistics of a group from its channels', with variance + epsilon in place of `squares`."""
    cdef double mean = 0, squares = 0
    cdef Py_ssize_t c
    for c in range(plan.group_size):
        mean += channels[c].mean
    mean /= plan.group_size
    for c in range(plan.group_size):
        squares += channels[c].squares + plan.pixels * (channels[c].mean - mean) * (channels[c].mean - mean)
    return Welford(mean, squares / (plan.group_size * plan.pixels) + plan.epsilon)


cdef void interleaved_groups(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    """Normalize a range of items, each of which is some neighbouring groups of a channels-last image.

    It measures each channel, merges a group's channels into their affine maps, and applies those. A group
    whose squares do not fit float32 is then written again.
    """
    cdef NormJob* job = <NormJob*> argument
    cdef NormPlan* plan = &job.plan
    cdef Py_ssize_t size = plan.group_size, most = plan.groups_per_item, runs = divide_up(plan.groups, most)
    cdef Py_ssize_t item, first, groups, width, at, group, c
    cdef float* maps = <float*> (job.scratch + worker * plan.scratch_step)  # centres, scales and biases
    cdef Welford* statistics = <Welford*> (maps + round_up(3 * most * size, 4))
    cdef Welford merged
    cdef Affine affine
    cdef double scale
    for item in range(start, end):
        groups, first = min(most, plan.groups - item % runs * most), item % runs * most * size
        width, at = groups * size, item // runs * plan.pixels * plan.pixel_step + first
        welford_of_columns(
            job.kernels, job.source + at, plan.pixels, plan.pixel_step, width, maps, statistics
        )
        for group in range(groups):
            merged = statistics[group * size] = merge_channels(plan, statistics + group * size)
            scale = 1 / sqrt(merged.squares)
            for c in range(group * size, (group + 1) * size):
                affine = affine_for(
                    merged.mean, scale * channel_weight(job, first + c), channel_bias(job, first + c)
                )
                maps[c], maps[width + c], maps[2 * width + c] = affine.centre, affine.scale, affine.bias
        job.kernels.scale_columns(
            job.source + at, plan.pixels, plan.pixel_step, width, maps, maps + width, maps + 2 * width,
            job.out + at,
        )
        for group in range(groups):
            if not fits_float32(statistics[group * size].squares):
                normalize_in_float64(job, at + group * size, first + group * size)


cdef void run_norm(
    NormPlan* plan, Context* context, float* source, float* weights, float* biases, float* out,
    char* workspace,
) noexcept nogil:
    """Write the normalized `source` to `out`, which overlaps nothing. `weights` and `biases` may be NULL."""
    cdef Workspace parts = within(workspace)
    cdef NormJob job = NormJob(plan[0], nn_kernels(context).norms, source, weights, biases, out, NULL)
    if plan.interleaved:
        job.scratch = carve_statistics(plan, &parts)
    run_schedule(&plan.schedule, context, interleaved_groups if plan.interleaved else contiguous_groups, &job)


def normalize(
    cnp.ndarray source not None, cnp.ndarray weights, cnp.ndarray biases, cnp.ndarray out not None,
    tuple shape not None, Py_ssize_t groups, double epsilon, bint channels_last=False, bint centred=True,
):
    """Normalize `source` into `out`, which overlaps nothing. `shape` is (images, channels, pixels), no 0."""
    cdef Context context
    cdef NormPlan plan
    cdef Py_ssize_t images, channels, pixels
    images, channels, pixels = shape
    cdef float* reading = floats_of(source, images * channels * pixels)
    cdef float* writing = floats_of(out, images * channels * pixels)
    cdef float* weight = floats_of(weights, channels)
    cdef float* bias = floats_of(biases, channels)
    open_context(&context)
    prepare_norm(&plan, &context, images, channels, pixels, channels_last, groups, epsilon, centred)
    cdef char* workspace = reserve(&context, plan.workspace) if plan.workspace else NULL
    check(&context)
    with nogil:
        run_norm(&plan, &context, reading, weight, bias, writing, workspace)
    release(workspace)
    check(&context)
