"""Depthwise convolution, whose loops pooling uses too.

The micro-kernels want a pixel's channels side by side. Channels first, a band of a few planes is therefore
transposed into the cache, reduced and transposed back.
"""

from fastops._kernels.core.caches cimport L2_BYTES
from fastops._kernels.core.context cimport Context, divide_up, round_up
from fastops._kernels.core.drivers cimport for_ranges, keep_going, threads_for
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.nn.conv_geometry cimport (
    ConvAxis, ConvShape, Interval, conv_shape_of, dilated_size, inside, unpadded_windows, window_start,
)
from fastops._kernels.nn.depthwise cimport DepthwisePlan
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.epilogue cimport apply_epilogue, epilogue_of, spec_of
from fastops._kernels.nn.layer_data cimport LayerData
from fastops._kernels.nn.micro.activation cimport ActivationSpec
from fastops._kernels.nn.micro.depthwise cimport MEAN, WEIGHTED, DepthwiseArgs, DepthwiseRows
from fastops._kernels.tensor.dispatch cimport tensor_kernels


cdef enum:
    BAND_PLANES = 16  # transposed together
    BAND_FLOATS = L2_BYTES // 8 // 4  # of input
    CACHED_FLOATS = L2_BYTES // 4  # a larger input is fetched ahead
    ROWS_AT_ONCE = 4  # of outputs
    FOLD = 16  # pixels of a few channels, which fill vectors of any width
    FOLDED_FLOATS = 4096
    MANY_TAPS = 1024  # with more, a band or even a row can outlast the wait for Ctrl-C

# Estimates for one channel, if the layer before has left part of the image in another core's cache.
cdef double DEPTHWISE_OUTPUT_NS = 0.1, DEPTHWISE_TAP_NS = 0.015, DEPTHWISE_INPUT_NS = 0.12

cdef struct DepthwiseJob:
    DepthwisePlan plan
    Context* context
    LayerData data
    float* scratch

cdef struct DepthwiseInput:  # a channels-last image, or a band of one
    float* source  # its first row is row `top` of the image
    Py_ssize_t top, channels
    float* weights
    float* bias
    int worker
    float* folded  # see `fold_weights`; may be NULL


cdef inline Py_ssize_t counted_taps(
    DepthwisePlan* plan, ConvAxis* axis, Py_ssize_t position, Interval taps
) noexcept nogil:
    """Return how many taps a mean counts along one axis, given those that lie inside the image."""
    cdef Py_ssize_t room = axis.size + axis.after - window_start(axis, position)
    if plan.count_padding:
        return min(axis.window, divide_up(room, axis.dilation))
    return taps.end - taps.start


cdef bint fold_weights(DepthwiseJob* job, DepthwiseInput* image, float* folded) noexcept nogil:
    """Repeat each tap's weights, and then the bias, for FOLD pixels. False if that would not help or fit."""
    cdef DepthwisePlan* plan = &job.plan
    cdef Py_ssize_t channels = image.channels, taps = plan.y.window * plan.x.window, tap, i, c
    if plan.reduction != WEIGHTED or plan.x.stride > 1 or plan.unpadded.end - plan.unpadded.start < FOLD:
        return False
    if channels >= nn_kernels(job.context).gemm.lanes or (taps + 1) * FOLD * channels > FOLDED_FLOATS:
        return False
    for tap in range(taps + (image.bias != NULL)):
        for c in range(channels):
            for i in range(FOLD):
                folded[(tap * FOLD + i) * channels + c] = (
                    image.weights[tap * channels + c] if tap < taps else image.bias[c]
                )
    return True


cdef void reduce_folded(DepthwiseJob* job, DepthwiseInput* image, DepthwiseArgs args) noexcept nogil:
    """Convolve FOLD neighbouring pixels at a time as the channels of one, which fill whole vectors."""
    cdef Py_ssize_t taps = job.plan.y.window * job.plan.x.window, last = (args.pixels - FOLD) * args.channels
    cdef bint has_rest = args.pixels % FOLD
    args.weights = image.folded + (args.weights - image.weights) * FOLD
    args.channels = args.pixel_step = FOLD * args.channels
    args.pixels, args.weight_row_step = args.pixels // FOLD, FOLD * args.weight_row_step
    args.fetch.source = NULL
    if args.bias != NULL:
        args.bias = image.folded + taps * args.channels
    nn_kernels(job.context).depthwise.reduce[<int> WEIGHTED](&args)
    if has_rest:
        args.pixels, args.source, args.out = 1, args.source + last, args.out + last
        nn_kernels(job.context).depthwise.reduce[<int> WEIGHTED](&args)


cdef void reduce_row(DepthwiseJob* job, DepthwiseInput* image, Py_ssize_t y, float* out) noexcept nogil:
    """Make a row of outputs. Windows that hang over an edge go singly, with only their taps inside."""
    cdef DepthwisePlan* plan = &job.plan
    cdef Py_ssize_t channels = image.channels, line = plan.x.size * channels, x = 0
    cdef Py_ssize_t top = window_start(&plan.y, y)
    cdef Interval rows = inside(top, plan.y.dilation, plan.y.window, plan.y.size), columns
    cdef float* source = image.source + (top + rows.start * plan.y.dilation - image.top) * line
    cdef DepthwiseArgs args
    args.channels, args.rows, args.row_step = channels, rows.end - rows.start, plan.y.dilation * line
    args.pixel_step, args.column_step = plan.x.stride * channels, plan.x.dilation * channels
    args.weight_row_step, args.bias, args.clamp = plan.x.window * channels, image.bias, plan.epilogue.clamp
    args.fetch.source = NULL
    if plan.streams:
        args.fetch.share = plan.y.stride * plan.x.stride
        args.fetch.source, args.fetch.out = source + args.rows * line, out + plan.x.out * channels
    while x < plan.x.out:
        columns = inside(window_start(&plan.x, x), plan.x.dilation, plan.x.window, plan.x.size)
        args.pixels = plan.unpadded.end - x if plan.unpadded.start <= x < plan.unpadded.end else 1
        if plan.y.window * plan.x.window > MANY_TAPS:
            args.pixels = min(args.pixels, 64)
            if not keep_going(job.context, image.worker):
                return
        args.columns, args.out = columns.end - columns.start, out + x * channels
        args.source = source + (window_start(&plan.x, x) + columns.start * plan.x.dilation) * channels
        if plan.reduction == WEIGHTED:
            args.weights = image.weights + (rows.start * plan.x.window + columns.start) * channels
        elif plan.reduction == MEAN and plan.divisor != 0:
            args.scale = 1 / plan.divisor
        elif plan.reduction == MEAN:
            args.scale = 1.0 / counted_taps(plan, &plan.y, y, rows) / counted_taps(plan, &plan.x, x, columns)
        if image.folded != NULL and args.pixels >= FOLD:
            reduce_folded(job, image, args)
        else:
            nn_kernels(job.context).depthwise.reduce[<int> plan.reduction](&args)
        x += args.pixels
        if plan.streams:
            args.fetch.source += args.pixels * channels * args.fetch.share
            args.fetch.out += args.pixels * channels


cdef void reduce_rows(
    DepthwiseJob* job, DepthwiseInput* image, Py_ssize_t y, Py_ssize_t count, float* out
) noexcept nogil:
    """Make `count` rows of outputs from row `y` on, all at once if the sliding micro-kernel can."""
    cdef DepthwisePlan* plan = &job.plan
    cdef Py_ssize_t channels = image.channels, line = plan.x.out * channels, next_row, i
    cdef float folded[FOLDED_FLOATS]
    if not plan.slides or channels < nn_kernels(job.context).gemm.lanes:
        image.folded = &folded[0] if fold_weights(job, image, folded) else <float*> NULL
        for i in range(count):
            reduce_row(job, image, y + i, out + i * line)
        return
    cdef DepthwiseRows band = DepthwiseRows(
        count, plan.y.stride, window_start(&plan.y, y) - image.top, plan.y.size - image.top, plan.x.stride,
        -plan.x.before, plan.x.size,
    )
    cdef DepthwiseArgs args
    args.pixels, args.channels, args.rows, args.columns = plan.x.out, channels, plan.y.window, plan.x.window
    args.source, args.row_step, args.out = image.source, plan.x.size * channels, out
    args.weights, args.weight_row_step = image.weights, plan.x.window * channels
    args.bias, args.clamp = image.bias, plan.epilogue.clamp
    args.fetch.source = NULL
    if plan.streams:
        next_row = window_start(&plan.y, y + count - 1) + plan.y.window
        args.fetch.source = image.source + next_row * args.row_step
        args.fetch.out, args.fetch.share = out + count * line, plan.y.stride * plan.x.stride
    nn_kernels(job.context).depthwise.slide(&args, &band)


cdef void depthwise_rows(void* argument, Py_ssize_t row, Py_ssize_t end, int worker) noexcept nogil:
    """Make the channels-last rows of outputs from `row` to `end`, counted through the batch."""
    cdef DepthwiseJob* job = <DepthwiseJob*> argument
    cdef DepthwisePlan* plan = &job.plan
    cdef LayerData* data = &job.data
    cdef DepthwiseInput image = DepthwiseInput(NULL, 0, plan.channels, data.weights, data.bias, worker, NULL)
    cdef Py_ssize_t line = plan.x.out * plan.channels, count
    while row < end:
        count = min(ROWS_AT_ONCE, end - row, plan.y.out - row % plan.y.out)
        image.source = data.source + row // plan.y.out * plan.y.size * plan.x.size * plan.channels
        reduce_rows(job, &image, row % plan.y.out, count, data.out + row * line)
        apply_epilogue(job.context, &plan.epilogue, data.out, data.residual, row * line, count * line)
        row += count


cdef void reduce_band(DepthwiseJob* job, Py_ssize_t item, int worker) noexcept nogil:
    """Transpose one band of a few planes into the scratch, reduce it there, and transpose the result back."""
    cdef DepthwisePlan* plan = &job.plan
    cdef LayerData* data = &job.data
    cdef float* scratch = job.scratch + worker * plan.scratch_step
    cdef Py_ssize_t blocks = divide_up(plan.channels, BAND_PLANES), taps = plan.y.window * plan.x.window
    cdef Py_ssize_t channel = item // plan.bands % blocks * BAND_PLANES
    cdef Py_ssize_t planes = min(BAND_PLANES, plan.channels - channel)
    cdef Py_ssize_t plane = item // (plan.bands * blocks) * plan.channels + channel
    cdef Py_ssize_t first = item % plan.bands * plan.band, rows = min(plan.band, plan.y.out - first), i
    cdef Py_ssize_t top = max(window_start(&plan.y, first), 0), area = plan.y.out * plan.x.out
    cdef Py_ssize_t bottom = min(window_start(&plan.y, first + rows - 1) + dilated_size(&plan.y), plan.y.size)
    cdef float* results = scratch + plan.input_size
    cdef DepthwiseInput image = DepthwiseInput(
        scratch, top, planes, results + plan.output_size, NULL, worker, NULL
    )
    if plan.reduction == WEIGHTED:
        tensor_kernels(job.context).transpose.by_size[4](
            data.weights + channel * taps, taps, image.weights, planes, planes, taps
        )
        image.bias = data.bias + channel if data.bias != NULL else NULL
    if top < bottom:
        tensor_kernels(job.context).transpose.by_size[4](
            data.source + (plane * plan.y.size + top) * plan.x.size, plan.y.size * plan.x.size, scratch,
            planes, planes, (bottom - top) * plan.x.size,
        )
    reduce_rows(job, &image, first, rows, results)
    cdef Py_ssize_t at = plane * area + first * plan.x.out, pixels = rows * plan.x.out
    tensor_kernels(job.context).transpose.by_size[4](results, planes, data.out + at, area, pixels, planes)
    for i in range(planes):
        apply_epilogue(job.context, &plan.epilogue, data.out, data.residual, at + i * area, pixels)


cdef void depthwise_bands(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef Py_ssize_t item
    for item in range(start, end):
        reduce_band(<DepthwiseJob*> argument, item, worker)


cdef bint can_slide(ConvAxis* y, ConvAxis* x) noexcept nogil:
    """Whether the windows meet the contract of the micro-kernel `slide`."""
    if x.dilation > 1 or y.dilation > 1 or x.stride > 2:
        return False
    if x.window == y.window == 3:
        return min(x.size, y.size) >= 3 and max(x.before, x.after, y.before, y.after) <= 1
    return x.window in (5, 7) and max(x.before, x.after) < x.window


cdef bint worth_fetching(DepthwisePlan* plan) noexcept nogil:
    """Whether the input is too large to be in cache, and is read whole and in order."""
    if not plan.channels_last or plan.images * plan.y.size * plan.x.size * plan.channels <= CACHED_FLOATS:
        return False
    if plan.y.dilation > 1:
        return False
    return plan.y.stride <= min(plan.y.window, 4) and plan.x.stride <= min(plan.x.window, 4)


cdef void choose_bands(DepthwisePlan* plan) noexcept nogil:
    """Cut the planes into equal bands that fit the cache, and size a thread's scratch for one."""
    cdef Py_ssize_t planes = min(plan.channels, BAND_PLANES), span = dilated_size(&plan.y)
    # Neighbouring bands both transpose the rows between them, so a band is no shorter than a window.
    cdef Py_ssize_t rows = max(BAND_FLOATS // (planes * max(plan.x.size, plan.x.out)), span)
    plan.band = even_share(plan.y.out, divide_up(rows, plan.y.stride))
    plan.bands, rows = divide_up(plan.y.out, plan.band), (plan.band - 1) * plan.y.stride + span
    plan.input_size = round_up(min(rows, plan.y.size) * plan.x.size * planes, BAND_PLANES)
    plan.output_size = round_up(plan.band * plan.x.out * planes, BAND_PLANES)
    plan.scratch_step = plan.input_size + plan.output_size
    if plan.reduction == WEIGHTED:
        plan.scratch_step += plan.y.window * plan.x.window * BAND_PLANES


cdef inline float* carve_bands(DepthwisePlan* plan, Workspace* workspace) noexcept nogil:
    """Return the threads' scratch for their bands, or NULL if the channels are last."""
    if plan.channels_last:
        return NULL
    return <float*> carve(workspace, 4.0 * plan.threads * plan.scratch_step)


cdef void prepare_reduction(DepthwisePlan* plan, Context* context, ConvShape* shape) noexcept nogil:
    """Complete a plan whose reduction is set, for images that are not empty."""
    plan.images, plan.channels, plan.channels_last = shape.images, shape.channels, shape.channels_last
    plan.y, plan.x, plan.unpadded = shape.y, shape.x, unpadded_windows(&shape.x)
    plan.slides = plan.reduction == WEIGHTED and can_slide(&plan.y, &plan.x)
    plan.streams = worth_fetching(plan)
    cdef double taps = <double> min(plan.y.window, plan.y.size) * min(plan.x.window, plan.x.size)
    cdef double per_row = plan.x.out * (DEPTHWISE_OUTPUT_NS + DEPTHWISE_TAP_NS * taps)
    per_row += DEPTHWISE_INPUT_NS * plan.x.size * min(plan.y.stride, plan.y.window)
    if plan.channels_last:
        plan.items, plan.nanoseconds = plan.images * plan.y.out, per_row * max(plan.channels, BAND_PLANES)
    else:
        choose_bands(plan)
        plan.items = plan.images * divide_up(plan.channels, BAND_PLANES) * plan.bands
        plan.nanoseconds = 2 * per_row * plan.band * <int> BAND_PLANES  # the transposes double the time
    plan.threads = threads_for(context, plan.items * plan.nanoseconds)
    cdef Workspace workspace = measuring()
    carve_bands(plan, &workspace)
    plan.workspace = workspace.size


cdef void prepare_depthwise(
    DepthwisePlan* plan, Context* context, ConvShape* shape, bint has_residual, ActivationSpec activation
) noexcept nogil:
    """Plan a convolution by the DEPTHWISE method, of at least one image, with one filter for each channel."""
    plan.reduction, plan.epilogue = WEIGHTED, epilogue_of(activation, not has_residual)
    prepare_reduction(plan, context, shape)


cdef void run_depthwise(
    DepthwisePlan* plan, Context* context, LayerData* data, char* workspace
) noexcept nogil:
    """Convolve with weights that have their channels where the images do. `out` overlaps nothing."""
    cdef Workspace parts = within(workspace)
    cdef DepthwiseJob job = DepthwiseJob(plan[0], context, data[0], carve_bands(plan, &parts))
    cdef int allowed = context.threads
    context.threads = min(allowed, plan.threads)  # the workspace has room for no more
    if plan.channels_last:
        for_ranges(context, depthwise_rows, &job, plan.items, plan.nanoseconds)
    else:
        for_ranges(context, depthwise_bands, &job, plan.items, plan.nanoseconds)
    context.threads = allowed


cdef class PreparedDepthwise(PreparedLayer):
    """A depthwise convolution with one filter for each channel."""

    cdef DepthwisePlan plan

    def __cinit__(self, tuple shape not None, bint has_residual, tuple activation not None, /):
        cdef ConvShape converted = conv_shape_of(shape)
        prepare_depthwise(&self.plan, &self.context, &converted, has_residual, spec_of(activation))
        self.expect_images(&converted)
        self.weights_size = converted.channels * converted.y.window * converted.x.window
        self.workspace = self.plan.workspace

    cdef void run(self, Context* context, LayerData* data, char* workspace) noexcept nogil:
        run_depthwise(&self.plan, context, data, workspace)
