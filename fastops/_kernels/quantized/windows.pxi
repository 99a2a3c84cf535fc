"""Depthwise convolution and pooling of bytes, in runs of pixels whose windows hold the same padding."""

cimport numpy as cnp
from libc.stdint cimport int16_t, int32_t, uint8_t
from libc.string cimport memset

from fastops._kernels.core.caches cimport L1_BYTES
from fastops._kernels.core.context cimport LINE, divide_up, round_up
from fastops._kernels.core.drivers cimport check, for_ranges, open_context, release, reserve, threads_for
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.nn.conv_geometry cimport (
    ConvAxis, ConvShape, Interval, conv_shape_of, inside, window_start,
)
from fastops._kernels.nn.epilogue cimport no_clamp
from fastops._kernels.quantized.micro.requantize cimport (
    ABSENT, LEVELS, REALS, SUMS, Coding, Recipe, Rows, bytes_of, makes_plain_levels,
)
from fastops._kernels.quantized.micro.windows cimport (
    FEWEST_PICKED_CHANNELS, FEWEST_SLIDING_CHANNELS, PoolArgs, SlideArgs, TapArgs,
)


cdef enum:
    RUN_VALUES = L1_BYTES // 4 // 4  # the sums of a run
    SLIDING_PIXELS = L1_BYTES // 4 // LINE  # of the source, whose lines the next vector of channels reads too
    LONGEST_POOLED_ROW = 1 << 23  # taps whose sum fits 32 bits

cdef double NANOSECONDS_PER_TAP = 0.03  # of one channel; an estimate

cdef struct Windows:
    Layer layer
    ConvShape shape
    void (*make_run)(Windows* job, Run* run) noexcept nogil
    int16_t* weights  # of a convolution
    Py_ssize_t pairs
    bint maximum, count_padding  # of a pool
    Py_ssize_t most_pixels, scratch_step
    char* padding  # a row of the source's zero point
    char* scratch

cdef struct Run:
    char* image
    Py_ssize_t first, y, x, pixels  # `first` counts all the output's pixels
    char* scratch


cdef void convolve_run(Windows* job, Run* run) noexcept nogil:
    cdef ConvShape* shape = &job.shape
    cdef uint8_t** taps = <uint8_t**> (run.scratch + round_up(4 * job.most_pixels * shape.channels, LINE))
    cdef Py_ssize_t ky, kx, y, x
    taps[2 * job.pairs - 1] = <uint8_t*> job.padding
    for ky in range(shape.y.window):
        y = window_start(&shape.y, run.y) + ky * shape.y.dilation
        for kx in range(shape.x.window):
            x = window_start(&shape.x, run.x) + kx * shape.x.dilation
            taps[ky * shape.x.window + kx] = <uint8_t*> (
                run.image + (y * shape.x.size + x) * shape.channels
                if 0 <= y < shape.y.size and 0 <= x < shape.x.size else job.padding
            )
    cdef TapArgs args = TapArgs(
        taps, job.weights, <int32_t*> run.scratch, job.pairs, run.pixels, shape.x.stride * shape.channels,
        shape.channels,
    )
    job.layer.kernels.windows.sum_taps(&args)
    finish(&job.layer, run.scratch, shape.channels, NULL, run.first, run.pixels, 0, shape.channels)


cdef inline Py_ssize_t taps_with_padding(ConvAxis* axis, Py_ssize_t position) noexcept nogil:
    """Return how many taps lie in the padded input, which the last window may overhang."""
    cdef Py_ssize_t padded = axis.before + axis.size + axis.after
    return inside(position * axis.stride, axis.dilation, axis.window, padded).end


cdef inline bint keeps_unsigned_levels(Layer* layer) noexcept nogil:
    """Whether the source and the output are uint8 of one quantization."""
    return (
        layer.out.coding.format == LEVELS and layer.out.coding.flip == layer.source.coding.flip == 0
        and layer.out.coding.zero == layer.source.coding.zero and layer.out.scale == layer.source.scale
    )


cdef void pool_run(Windows* job, Run* run) noexcept nogil:
    cdef ConvShape* shape = &job.shape
    cdef Layer* layer = &job.layer
    cdef Py_ssize_t top = window_start(&shape.y, run.y), left = window_start(&shape.x, run.x)
    cdef Interval down = inside(top, shape.y.dilation, shape.y.window, shape.y.size)
    cdef Interval across = inside(left, shape.x.dilation, shape.x.window, shape.x.size)
    top, left = top + down.start * shape.y.dilation, left + across.start * shape.x.dilation
    cdef PoolArgs args = PoolArgs(
        run.image + (top * shape.x.size + left) * shape.channels, <float*> run.scratch,
        down.end - down.start, across.end - across.start,
        shape.y.dilation * shape.x.size * shape.channels, shape.x.dilation * shape.channels, run.pixels,
        shape.x.stride * shape.channels, shape.channels, layer.source.coding.flip, layer.source.coding.zero,
        job.maximum,
    )
    if job.maximum and shape.channels >= FEWEST_PICKED_CHANNELS and keeps_unsigned_levels(layer):
        layer.kernels.windows.pick_greatest(&args, <uint8_t*> layer.out.data + run.first * shape.channels)
        return
    cdef Py_ssize_t taps = 1 if job.maximum else args.height * args.width
    if job.count_padding and not job.maximum:
        taps = taps_with_padding(&shape.y, run.y) * taps_with_padding(&shape.x, run.x)
    cdef Recipe recipe = recipe_for(
        Coding(REALS, 0, 0), layer.out.scale / layer.source.scale * max(taps, 1), &layer.out, no_clamp()
    )
    cdef char* out = layer.out.data + run.first * shape.channels * bytes_of(layer.out.coding.format)
    cdef Rows rows = Rows(run.scratch, NULL, out, NULL, 0, 0, 0, 1, 0, run.pixels * shape.channels)
    recipe.divides = True  # so that a mean halfway between two levels stays a tie
    layer.kernels.windows.pool(&args)
    layer.kernels.requantize.requantize(&recipe, &rows)


cdef void window_range(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef Windows* job = <Windows*> argument
    cdef ConvShape* shape = &job.shape
    cdef Py_ssize_t line
    cdef Run run
    run.first, run.scratch = start, job.scratch + worker * job.scratch_step
    while run.first < end:
        line, run.x = run.first // shape.x.out, run.first % shape.x.out
        run.image = job.layer.source.data + line // shape.y.out * shape.y.size * shape.x.size * shape.channels
        run.y = line % shape.y.out
        run.pixels = run_length(shape, run.x, min(end - run.first, job.most_pixels))
        job.make_run(job, &run)
        run.first += run.pixels


cdef bint can_slide(Windows* job) noexcept nogil:
    """Whether `slide_3x3` can make the layer, once its recipe is complete."""
    cdef ConvShape* shape = &job.shape
    cdef Recipe* recipe = &job.layer.recipe
    return (
        job.weights != NULL and shape.y.window == shape.x.window == 3 and shape.x.stride <= 2
        and shape.x.dilation == 1 and shape.channels >= FEWEST_SLIDING_CHANNELS
        and makes_plain_levels(recipe) and recipe.residual.format == ABSENT and not recipe.rounds
    )


cdef void slide_range(void* argument, Py_ssize_t line, Py_ssize_t end, int worker) noexcept nogil:
    """Make some rows of the output, counted through all the images."""
    cdef Windows* job = <Windows*> argument
    cdef ConvShape* shape = &job.shape
    cdef Py_ssize_t most = max(SLIDING_PIXELS // (shape.x.out * shape.x.stride) // shape.y.stride, 1)
    cdef Py_ssize_t image_size = shape.y.size * shape.x.size * shape.channels
    cdef SlideArgs args = SlideArgs(
        shape, &job.layer.recipe, NULL, <uint8_t*> job.padding, job.weights, NULL, 0, 0
    )
    while line < end:
        args.image = <uint8_t*> job.layer.source.data + line // shape.y.out * image_size
        args.out = <uint8_t*> job.layer.out.data + line * shape.x.out * shape.channels
        args.y = line % shape.y.out
        args.rows = min(most, end - line, shape.y.out - args.y)
        job.layer.kernels.windows.slide_3x3(&args)
        line += args.rows


cdef void carve_windows(Windows* job, Workspace* workspace, int threads) noexcept nogil:
    cdef ConvShape* shape = &job.shape
    cdef Py_ssize_t padding = (shape.x.size + 1) * shape.channels
    job.scratch = carve(workspace, <double> threads * job.scratch_step)
    if job.weights != NULL:
        carve_recipe(&job.layer, workspace)
        job.padding = carve(workspace, padding)
        if job.padding != NULL:
            memset(job.padding, job.layer.source.coding.zero, padding)


cdef int run_windows(Windows* job, Py_ssize_t pixels) except -1:
    cdef ConvShape* shape = &job.shape
    cdef double taps = <double> min(shape.y.window, shape.y.size) * min(shape.x.window, shape.x.size)
    taps = max(taps, 2.0 * job.pairs)
    cdef double each = shape.channels * (NANOSECONDS_PER_TAP * taps + NANOSECONDS_PER_VALUE)
    cdef int threads = threads_for(&job.layer.context, pixels * each)
    cdef Workspace workspace = measuring()
    if shape.filters != shape.channels or job.layer.source.coding.format != LEVELS:
        raise ValueError("x must be bytes, with as many channels as out")
    job.most_pixels = max(RUN_VALUES // shape.channels, 1)
    job.scratch_step = round_up(4 * job.most_pixels * shape.channels, LINE)
    job.scratch_step += round_up(2 * job.pairs * sizeof(char*), LINE)
    carve_windows(job, &workspace, threads)
    workspace = within(reserve(&job.layer.context, workspace.size))
    check(&job.layer.context)
    with nogil:
        carve_windows(job, &workspace, threads)
        if job.weights != NULL:
            fill_recipe(&job.layer, job.layer.source.coding.zero)
        if pixels and can_slide(job):
            for_ranges(&job.layer.context, slide_range, job, pixels // shape.x.out, each * shape.x.out)
        else:
            for_ranges(&job.layer.context, window_range, job, pixels, each)
    release(workspace.block)
    return check(&job.layer.context)


def convolve_depthwise(
    cnp.ndarray weights not None, tuple shape not None, tuple filters not None, cnp.ndarray x not None,
    quantization, cnp.ndarray residual, cnp.ndarray out not None, tuple epilogue not None, /,
):
    """Convolve uint8 with int16 weights, which are less their zero points, as [pair of taps][channel][2]."""
    cdef Windows job
    job.shape, job.make_run = conv_shape_of(shape), convolve_run
    cdef Py_ssize_t pixels = pixels_of(&job.shape), channels = job.shape.channels
    job.pairs = divide_up(job.shape.y.window * job.shape.x.window, 2)
    job.weights = <int16_t*> data_of(weights, 2 * job.pairs * channels, cnp.NPY_INT16)
    open_layer(&job.layer, channels, pixels * channels, filters, residual, out, epilogue)
    job.layer.source = operand_of(x, quantization, source_count(&job.shape))
    if job.layer.source.coding.flip or job.layer.filters.zeros != NULL:
        raise TypeError("x must be uint8, and the weights without zero points")
    run_windows(&job, pixels)


def pool(
    bint maximum, bint count_padding, tuple shape not None, cnp.ndarray x not None, x_quantization,
    cnp.ndarray out not None, quantization, /,
):
    """Take the maximum or the mean of each window of bytes."""
    cdef Windows job
    job.shape, job.make_run, job.pairs = conv_shape_of(shape), pool_run, 0
    job.weights = NULL
    job.maximum, job.count_padding = maximum, count_padding
    cdef Py_ssize_t pixels = pixels_of(&job.shape)
    open_context(&job.layer.context)
    job.layer.kernels = active_kernels()
    job.layer.source = operand_of(x, x_quantization, source_count(&job.shape))
    job.layer.out = output_of(out, quantization, pixels * job.shape.channels)
    if job.layer.out.coding.format == SUMS:
        raise TypeError("out is int32, not bytes or float32")
    if not maximum and min(job.shape.x.window, job.shape.x.size) > LONGEST_POOLED_ROW:
        raise ValueError(f"the window is wider than {<int> LONGEST_POOLED_ROW}")
    run_windows(&job, pixels)
