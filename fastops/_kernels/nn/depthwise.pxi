"""Depthwise convolution and pooling.

The kernels want a pixel's channels side by side. Channels first, a band of a few planes is therefore
transposed into the cache, reduced and transposed back.
"""

cimport numpy as cnp

from fastops._kernels.core.context cimport Context, divide_up, round_up
from fastops._kernels.core.drivers cimport (
    check, floats_of, for_ranges, keep_going, open_context, release, reserve, threads_for,
)
from fastops._kernels.nn.conv_geometry cimport Axis, Span, axis_of, inside, origin, reach, whole_windows
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.epilogue cimport Epilogue, epilogue_of, finish
from fastops._kernels.nn.micro.depthwise cimport MEAN, WEIGHTED, Band, Reduction, Taps
from fastops._kernels.tensor.dispatch cimport tensor_kernels


cdef enum:
    PLANES = 16  # transposed together
    NEAR = 128 * 1024  # floats that are likely to be in the second-level cache
    LINES = 4  # of outputs, made together
    BAND = 16 * 1024  # floats of input
    WIDE = 1024  # taps; with more, a band or even a row can outlast the wait for Ctrl-C

cdef struct DepthwiseJob:
    Context* context
    Reduction reduction
    Axis y, x
    Span whole  # the output columns whose windows are all inside
    Py_ssize_t channels
    float* source
    float* weights
    float* bias
    float* residual
    float* out
    Epilogue epilogue
    bint slides, streams  # whether `slide` can take the rows, and whether they come from far away
    bint count_padding
    double divisor  # 0 for the number of taps
    Py_ssize_t band, bands, input_size, output_size, scratch_step  # channels first
    float* scratch

cdef struct Pixels:  # channels last
    float* source  # its first row is row `top` of the image
    Py_ssize_t top, channels
    float* weights
    float* bias
    int worker


cdef inline Py_ssize_t counted(DepthwiseJob* job, Axis* axis, Py_ssize_t position, Span span) noexcept nogil:
    if job.count_padding:
        return min(axis.window, divide_up(axis.size + axis.after - origin(axis, position), axis.dilation))
    return span.end - span.start


cdef void reduce_row(DepthwiseJob* job, Pixels* pixels, Py_ssize_t y, float* out) noexcept nogil:
    """Windows that hang over an edge go one at a time, with only their taps inside."""
    cdef Py_ssize_t channels = pixels.channels, line = job.x.size * channels, x = 0
    cdef Span rows = inside(origin(&job.y, y), job.y.dilation, job.y.window, job.y.size), columns
    cdef float* source = pixels.source + (origin(&job.y, y) + rows.start * job.y.dilation - pixels.top) * line
    cdef Taps taps
    taps.channels, taps.rows, taps.row_step = channels, rows.end - rows.start, job.y.dilation * line
    taps.pixel_step, taps.column_step = job.x.stride * channels, job.x.dilation * channels
    taps.weight_row_step, taps.bias, taps.clamp = job.x.window * channels, pixels.bias, job.epilogue.clamp
    taps.fetch.source = NULL
    if job.streams:
        taps.fetch.share = job.y.stride * job.x.stride
        taps.fetch.source, taps.fetch.out = source + taps.rows * line, out + job.x.out * channels
    while x < job.x.out:
        columns = inside(origin(&job.x, x), job.x.dilation, job.x.window, job.x.size)
        taps.pixels = job.whole.end - x if job.whole.start <= x < job.whole.end else 1
        if job.y.window * job.x.window > WIDE:
            taps.pixels = min(taps.pixels, 64)
            if not keep_going(job.context, pixels.worker):
                return
        taps.columns, taps.out = columns.end - columns.start, out + x * channels
        taps.source = source + (origin(&job.x, x) + columns.start * job.x.dilation) * channels
        if job.reduction == WEIGHTED:
            taps.weights = pixels.weights + (rows.start * job.x.window + columns.start) * channels
        elif job.reduction == MEAN and job.divisor != 0:
            taps.scale = 1 / job.divisor
        elif job.reduction == MEAN:
            taps.scale = 1.0 / counted(job, &job.y, y, rows) / counted(job, &job.x, x, columns)
        nn_kernels(job.context).depthwise.reduce[<int> job.reduction](&taps)
        x += taps.pixels
        if job.streams:
            taps.fetch.source += taps.pixels * channels * taps.fetch.share
            taps.fetch.out += taps.pixels * channels


cdef void reduce_rows(
    DepthwiseJob* job, Pixels* pixels, Py_ssize_t y, Py_ssize_t count, float* out
) noexcept nogil:
    cdef Py_ssize_t channels = pixels.channels, line = job.x.out * channels, i
    if not job.slides or channels < nn_kernels(job.context).gemm.lanes:
        for i in range(count):
            reduce_row(job, pixels, y + i, out + i * line)
        return
    cdef Band band = Band(
        count, job.y.stride, origin(&job.y, y) - pixels.top, job.y.size - pixels.top, job.x.stride,
        -job.x.before, job.x.size,
    )
    cdef Taps taps
    taps.pixels, taps.channels, taps.rows, taps.columns = job.x.out, channels, job.y.window, job.x.window
    taps.source, taps.row_step, taps.out = pixels.source, job.x.size * channels, out
    taps.weights, taps.weight_row_step = pixels.weights, job.x.window * channels
    taps.bias, taps.clamp = pixels.bias, job.epilogue.clamp
    taps.fetch.source = NULL
    if job.streams:
        taps.fetch.source = pixels.source + (origin(&job.y, y + count - 1) + job.y.window) * taps.row_step
        taps.fetch.out, taps.fetch.share = out + count * line, job.y.stride * job.x.stride
    nn_kernels(job.context).depthwise.slide(&taps, &band)


cdef void some_rows(void* argument, Py_ssize_t row, Py_ssize_t end, int worker) noexcept nogil:
    cdef DepthwiseJob* job = <DepthwiseJob*> argument
    cdef Pixels pixels = Pixels(NULL, 0, job.channels, job.weights, job.bias, worker)
    cdef Py_ssize_t line = job.x.out * job.channels, count
    while row < end:
        count = min(LINES, end - row, job.y.out - row % job.y.out)
        pixels.source = job.source + row // job.y.out * job.y.size * job.x.size * job.channels
        reduce_rows(job, &pixels, row % job.y.out, count, job.out + row * line)
        finish(job.context, &job.epilogue, job.out, job.residual, row * line, count * line)
        row += count


cdef void one_band(DepthwiseJob* job, Py_ssize_t item, int worker) noexcept nogil:
    cdef float* scratch = job.scratch + worker * job.scratch_step
    cdef Py_ssize_t blocks = divide_up(job.channels, PLANES), taps = job.y.window * job.x.window
    cdef Py_ssize_t channel = item // job.bands % blocks * PLANES
    cdef Py_ssize_t planes = min(PLANES, job.channels - channel)
    cdef Py_ssize_t plane = item // (job.bands * blocks) * job.channels + channel
    cdef Py_ssize_t first = item % job.bands * job.band, rows = min(job.band, job.y.out - first), y
    cdef Py_ssize_t top = max(origin(&job.y, first), 0), area = job.y.out * job.x.out
    cdef Py_ssize_t bottom = min(origin(&job.y, first + rows - 1) + reach(&job.y), job.y.size)
    cdef float* results = scratch + job.input_size
    cdef Pixels pixels = Pixels(scratch, top, planes, results + job.output_size, NULL, worker)
    if job.reduction == WEIGHTED:
        tensor_kernels(job.context).transpose.by_size[4](
            job.weights + channel * taps, taps, pixels.weights, planes, planes, taps
        )
        pixels.bias = job.bias + channel if job.bias != NULL else NULL
    if top < bottom:
        tensor_kernels(job.context).transpose.by_size[4](
            job.source + (plane * job.y.size + top) * job.x.size, job.y.size * job.x.size, scratch, planes,
            planes, (bottom - top) * job.x.size,
        )
    reduce_rows(job, &pixels, first, rows, results)
    cdef Py_ssize_t at = plane * area + first * job.x.out
    tensor_kernels(job.context).transpose.by_size[4](
        results, planes, job.out + at, area, rows * job.x.out, planes
    )
    for y in range(planes):
        finish(job.context, &job.epilogue, job.out, job.residual, at + y * area, rows * job.x.out)


cdef void some_bands(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef DepthwiseJob* job = <DepthwiseJob*> argument
    cdef Py_ssize_t item
    for item in range(start, end):
        one_band(job, item, worker)


cdef bint can_slide(Axis* y, Axis* x) noexcept nogil:
    if x.dilation > 1 or y.dilation > 1 or x.stride > 2:
        return False
    if x.window == y.window == 3:
        return min(x.size, y.size) >= 3 and max(x.before, x.after, y.before, y.after) <= 1
    return x.window in (5, 7) and max(x.before, x.after) < x.window


cdef void run_depthwise(DepthwiseJob* job, Py_ssize_t count, bint channels_last) noexcept nogil:
    cdef double taps = <double> min(job.y.window, job.y.size) * min(job.x.window, job.x.size)
    # Nanoseconds for one channel, if the layer before has left part of the image in another core's cache.
    cdef double per_row = job.x.out * (0.1 + 0.015 * taps) + 0.12 * job.x.size * min(
        job.y.stride, job.y.window
    )
    job.whole = whole_windows(&job.x)
    job.slides = job.reduction == WEIGHTED and can_slide(&job.y, &job.x)
    job.streams = channels_last and count * job.y.size * job.x.size * job.channels > NEAR
    job.streams &= job.y.dilation == 1 and job.y.stride <= min(job.y.window, 4) and job.x.stride <= min(
        job.x.window, 4
    )
    if channels_last:
        for_ranges(job.context, some_rows, job, count * job.y.out, per_row * max(job.channels, PLANES))
        return
    cdef Py_ssize_t planes = min(job.channels, PLANES)
    # Neighbouring bands both transpose the rows between them, so a band is no shorter than a window.
    cdef Py_ssize_t rows = max(BAND // (planes * max(job.x.size, job.x.out)), reach(&job.y))
    job.bands = divide_up(job.y.out, divide_up(rows, job.y.stride))
    job.band = divide_up(job.y.out, job.bands)
    job.bands, rows = divide_up(job.y.out, job.band), (job.band - 1) * job.y.stride + reach(&job.y)
    job.input_size = round_up(min(rows, job.y.size) * job.x.size * planes, PLANES)
    job.output_size = round_up(job.band * job.x.out * planes, PLANES)
    job.scratch_step = job.input_size + job.output_size
    if job.reduction == WEIGHTED:
        job.scratch_step += job.y.window * job.x.window * PLANES
    cdef Py_ssize_t items = count * divide_up(job.channels, PLANES) * job.bands
    cdef double each = 2 * per_row * job.band * PLANES
    job.scratch = <float*> reserve(
        job.context, 4.0 * threads_for(job.context, items * each) * job.scratch_step
    )
    if job.scratch != NULL:
        for_ranges(job.context, some_bands, job, items, each)
    release(<char*> job.scratch)


def reduce_windows(
    int reduction, cnp.ndarray source not None, cnp.ndarray out not None, axes, bint channels_last,
    cnp.ndarray weights=None, cnp.ndarray bias=None, cnp.ndarray residual=None, tuple activation=(0, 0.0),
    bint count_padding=False, double divisor=0,
):
    """All arrays are contiguous and not empty. `weights` have their channels where the images do."""
    cdef Context context
    cdef DepthwiseJob job
    open_context(&context)
    job.context, job.reduction, job.y = &context, <Reduction> reduction, axis_of(axes[0])
    job.x = axis_of(axes[1])
    cdef Py_ssize_t count = len(source)
    job.channels = cnp.PyArray_DIM(source, 3 if channels_last else 1)
    job.source = floats_of(source, count * job.channels * job.y.size * job.x.size)
    job.out = floats_of(out, count * job.channels * job.y.out * job.x.out)
    job.weights = NULL
    if weights is not None:  # the product can overflow for pooling, whose window may be of any size
        job.weights = floats_of(weights, job.channels * job.y.window * job.x.window)
    job.bias, job.residual = floats_of(bias, job.channels), floats_of(residual, cnp.PyArray_SIZE(out))
    job.epilogue = epilogue_of(activation, residual is None)
    job.count_padding, job.divisor = count_padding, divisor
    if not channels_last and job.reduction != WEIGHTED:  # planes of different images can go together
        count, job.channels = 1, count * job.channels
    with nogil:
        run_depthwise(&job, count, channels_last)
    check(&context)
