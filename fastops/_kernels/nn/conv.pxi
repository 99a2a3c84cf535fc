"""Direct convolution as a matrix product.

Channels last, the pixels are the left matrix, whose rows are found in the image, and the packed weights are
the right. Channels first, the weights are the left, and patches are packed from the image one block at a
time. Where planes are so small that much of each window is padding, each output position makes a product of
its own over the images, which leaves out the padded taps at both ends of the window.
"""

cimport numpy as cnp
from libc.string cimport memcpy, memset

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport floats_of, new_array, open_context
from fastops._kernels.core.workspace cimport Workspace, carve_zeros, measuring, within
from fastops._kernels.nn.conv cimport ConvPlan
from fastops._kernels.nn.conv_geometry cimport (
    ConvAxis, ConvShape, Interval, conv_shape_of, inside, unpadded_windows, window_start,
)
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.epilogue cimport epilogue_of, spec_of
from fastops._kernels.nn.gemm cimport BatchAxis, GemmBlock, GemmData, GemmJob, GemmPlan
from fastops._kernels.nn.layer_data cimport LayerData
from fastops._kernels.nn.micro.activation cimport ActivationSpec
from fastops._kernels.nn.micro.gemm cimport MR, GemmArgs
from fastops._kernels.tensor.dispatch cimport tensor_kernels


cdef enum:
    SHORT_RUN = 128  # up to this many values, a whole row of the window makes one run
    MANY_IMAGES = 4 * MR  # an estimate; they repay reading the weights again for each position
    MOST_POSITIONS = 64

cdef double MOST_KEPT_TAPS = 0.8  # an estimate; the share up to which leaving out the others gains

cdef struct ConvJob:
    ConvShape shape
    Interval unpadded
    Py_ssize_t taps_in_run
    float* zeros  # one run of them, for the padding


cdef inline void pad_run(ConvJob* job, float* row, Py_ssize_t x, float* spare) noexcept nogil:
    """Copy to `spare` a run of taps from column `x` on that hangs over the edge, with zeros beyond it."""
    cdef Interval taps = inside(x, 1, job.taps_in_run, job.shape.x.size)
    cdef Py_ssize_t channels = job.shape.channels, pixel = channels * sizeof(float)
    memset(spare, 0, job.taps_in_run * pixel)
    memcpy(spare + taps.start * channels, row + (x + taps.start) * channels, (taps.end - taps.start) * pixel)


cdef Py_ssize_t point_at_pixels(
    GemmJob* gemm, GemmBlock* block, Py_ssize_t row, GemmArgs* args
) noexcept nogil:
    """Serve as `GemmPlan.point` for channels-last images: a row is the window of one output pixel."""
    cdef ConvJob* job = <ConvJob*> gemm.owner
    cdef ConvShape* shape = &job.shape
    cdef Py_ssize_t across = shape.x.window // job.taps_in_run, line = shape.x.size * shape.channels
    cdef Py_ssize_t out_x = row % shape.x.out, out_y = row // shape.x.out % shape.y.out
    cdef Py_ssize_t first_y = block.first_run // across, first_x = block.first_run % across, r, run, y, x, tap
    cdef float* source = block.left + row // (shape.x.out * shape.y.out) * shape.y.size * line + block.offset
    cdef float* found
    cdef float* zeros = job.zeros
    cdef Py_ssize_t alike = max((job.unpadded.end - out_x) // args.rows, 1)
    cdef Py_ssize_t step = shape.x.stride * shape.channels, runs = block.runs
    cdef float** left = args.left
    cdef bint follows = False  # the pixel is like the one before, a step further on
    args.next_shift = args.rows * step
    for r in range(args.rows):
        y, tap = window_start(&shape.y, out_y) + first_y * shape.y.dilation, first_x
        for run in range(runs if follows else 0):
            found = left[run * MR + r - 1]
            left[run * MR + r] = found if found == zeros else found + step
        for run in range(0 if follows else runs):
            x = window_start(&shape.x, out_x) + tap * shape.x.dilation
            if 0 <= y < shape.y.size and 0 <= x <= shape.x.size - job.taps_in_run:
                found = source + y * line + x * shape.channels
            else:
                found, alike = zeros, 1
                if 0 <= y < shape.y.size and -job.taps_in_run < x < shape.x.size:
                    found = block.spare + (run * MR + r) * block.depth
                    pad_run(job, source + y * line, x, found)
            left[run * MR + r], tap = found, tap + 1
            if tap == across:
                y, tap = y + shape.y.dilation, 0
        follows = job.unpadded.start <= out_x and out_x + 1 < job.unpadded.end
        out_x += 1
        if out_x == shape.x.out:
            out_x, out_y = 0, out_y + 1
            if out_y == shape.y.out:
                out_y, source = 0, source + shape.y.size * line
    return alike


cdef Interval unpadded_taps(ConvShape* shape, Py_ssize_t position) noexcept nogil:
    """Return the taps from an output position's first in the image to its last; one if there are none."""
    cdef ConvAxis* y = &shape.y
    cdef ConvAxis* x = &shape.x
    cdef Interval rows = inside(window_start(y, position // x.out), y.dilation, y.window, y.size)
    cdef Interval columns = inside(window_start(x, position % x.out), x.dilation, x.window, x.size)
    if rows.start == rows.end or columns.start == columns.end:
        return Interval(0, 1)
    return Interval(rows.start * x.window + columns.start, (rows.end - 1) * x.window + columns.end)


cdef void trim_padding(GemmJob* gemm, GemmBlock* block) noexcept nogil:
    """Serve as `GemmPlan.trim` where each output position is a product."""
    cdef Interval taps = unpadded_taps(&(<ConvJob*> gemm.owner).shape, block.product)
    block.start_run, block.end_run = taps.start, taps.end


cdef Py_ssize_t point_at_images(
    GemmJob* gemm, GemmBlock* block, Py_ssize_t row, GemmArgs* args
) noexcept nogil:
    """Serve as `GemmPlan.point` where each output position is a product: a row is its window in an image."""
    cdef ConvJob* job = <ConvJob*> gemm.owner
    cdef ConvShape* shape = &job.shape
    cdef Py_ssize_t step = gemm.plan.left_step, tap, run, r, y, x
    cdef Py_ssize_t top = window_start(&shape.y, block.product // shape.x.out)
    cdef Py_ssize_t left = window_start(&shape.x, block.product % shape.x.out)
    cdef float* first = block.left + row * step + block.offset
    args.next_shift = args.rows * step
    for run in range(block.runs):
        tap = block.first_run + run
        y, x = top + tap // shape.x.window * shape.y.dilation, left + tap % shape.x.window * shape.x.dilation
        for r in range(args.rows):
            args.left[run * MR + r] = job.zeros
            if 0 <= y < shape.y.size and 0 <= x < shape.x.size:
                args.left[run * MR + r] = first + r * step + (y * shape.x.size + x) * shape.channels
    return 1


cdef inline void gather_floats(
    float* source, Py_ssize_t stride, float* target, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t x
    if stride == 1:
        memcpy(target, source, count * sizeof(float))
    elif stride == 2:
        for x in range(count):
            target[x] = source[2 * x]
    else:
        for x in range(count):
            target[x] = source[stride * x]


cdef void pack_patches(GemmJob* gemm, GemmBlock* block, float* target) noexcept nogil:
    """Serve as `GemmPlan.pack` for planes: row (channel, tap) holds what that tap sees from each output."""
    cdef ConvJob* job = <ConvJob*> gemm.owner
    cdef ConvAxis down = job.shape.y, across = job.shape.x  # copies, which need no reloading after each call
    cdef Py_ssize_t taps = down.window * across.window, nr = gemm.plan.nr, columns = block.columns
    cdef Py_ssize_t top = window_start(&down, block.first_column // across.out)
    cdef Py_ssize_t first_x = block.first_column % across.out
    cdef Py_ssize_t k, tap, done, out_x, y, first, start, end
    cdef float* line = block.spare
    cdef float* plane
    cdef Interval seen
    for k in range(block.depth):
        plane = block.right + (block.offset + k) // taps * down.size * across.size
        tap = (block.offset + k) % taps
        first = window_start(&across, 0) + tap % across.window * across.dilation
        seen = inside(first, across.stride, across.out, across.size)
        done, out_x, y = 0, first_x, top + tap // across.window * down.dilation
        memset(line, 0, columns * sizeof(float))
        while done < columns:
            start, end = max(out_x, seen.start), min(out_x + columns - done, seen.end)
            if 0 <= y < down.size and start < end:
                gather_floats(
                    plane + y * across.size + first + start * across.stride, across.stride,
                    line + done + start - out_x, end - start,
                )
            done, out_x, y = done + across.out - out_x, 0, y + down.stride
        nn_kernels(gemm.context).gemm.pack(line, 0, 1, columns, target + k * nr, nr, block.depth * nr)


cdef inline bint is_pointwise(ConvAxis* axis) noexcept nogil:
    """Whether each output sees just the input at its own position."""
    return axis.window == axis.stride == 1 and axis.size == axis.out


cdef void describe_channels_last(ConvPlan* plan, Context* context) noexcept nogil:
    """Describe a product for each group, of all the images' windows with its packed weights."""
    cdef ConvShape* shape = &plan.shape
    cdef GemmPlan* gemm = &plan.gemm
    cdef Py_ssize_t inputs = shape.channels // shape.groups, outputs = shape.filters // shape.groups
    cdef Py_ssize_t taps = shape.y.window * shape.x.window
    if shape.groups == 1 and shape.x.dilation == 1 and shape.x.window * inputs <= SHORT_RUN:
        plan.taps_in_run = shape.x.window
    gemm.rows, gemm.columns = shape.images * shape.y.out * shape.x.out, outputs
    gemm.runs, gemm.depth = taps // plan.taps_in_run, plan.taps_in_run * inputs
    gemm.left_step, gemm.out_step, gemm.batch_axes = shape.channels, shape.filters, 1
    cdef Py_ssize_t weights = packed_size(context, taps * inputs, outputs)
    gemm.batch[0] = BatchAxis(shape.groups, inputs, weights, outputs, outputs)
    gemm.point = point_at_pixels
    gemm.pack = NULL
    if is_pointwise(&shape.y) and is_pointwise(&shape.x):
        gemm.point = point_at_rows


cdef bint is_mostly_padding(ConvPlan* plan) noexcept nogil:
    """Whether a channels-last layer is quicker as a product for each output position."""
    cdef ConvShape* shape = &plan.shape
    cdef Py_ssize_t positions = shape.y.out * shape.x.out, kept = 0, position
    cdef Interval taps
    if shape.groups > 1 or plan.taps_in_run > 1 or positions > MOST_POSITIONS:
        return False
    if positions > 1 and shape.images < MANY_IMAGES:
        return False
    for position in range(positions):
        taps = unpadded_taps(shape, position)
        kept += taps.end - taps.start
    return kept <= MOST_KEPT_TAPS * positions * plan.gemm.runs


cdef void describe_positions(ConvPlan* plan) noexcept nogil:
    """Cut the one product of a channels-last layer into one for each output position."""
    cdef ConvShape* shape = &plan.shape
    cdef GemmPlan* gemm = &plan.gemm
    cdef Py_ssize_t positions = shape.y.out * shape.x.out
    gemm.rows, gemm.point = shape.images, point_at_images
    gemm.left_step, gemm.out_step = shape.y.size * shape.x.size * shape.channels, positions * shape.filters
    gemm.batch[0] = BatchAxis(positions, 0, 0, shape.filters, 0)


cdef void describe_channels_first(ConvPlan* plan) noexcept nogil:
    """Describe a product for each image and group, of the group's plain weights with the image's patches."""
    cdef ConvShape* shape = &plan.shape
    cdef GemmPlan* gemm = &plan.gemm
    cdef Py_ssize_t inputs = shape.channels // shape.groups, outputs = shape.filters // shape.groups
    cdef Py_ssize_t area = shape.y.size * shape.x.size, pixels = shape.y.out * shape.x.out
    gemm.rows, gemm.columns = outputs, pixels
    gemm.runs, gemm.depth = 1, shape.y.window * shape.x.window * inputs
    gemm.left_step, gemm.right_step, gemm.out_step, gemm.batch_axes = gemm.depth, area, pixels, 2
    gemm.batch[0] = BatchAxis(shape.images, 0, shape.channels * area, shape.filters * pixels, 0)
    gemm.batch[1] = BatchAxis(shape.groups, outputs * gemm.depth, inputs * area, outputs * pixels, outputs)
    gemm.point, gemm.pack = point_at_rows, pack_patches
    if is_pointwise(&shape.y) and is_pointwise(&shape.x):
        gemm.pack = pack_rows


cdef inline float* carve_padding(ConvPlan* plan, Workspace* workspace) noexcept nogil:
    """Return the zeros that padded taps point at, or NULL if there are no such pointers."""
    if plan.gemm.point == point_at_rows:
        return NULL
    return <float*> carve_zeros(workspace, 4.0 * plan.gemm.depth)


cdef void prepare_conv(
    ConvPlan* plan, Context* context, ConvShape* shape, ActivationSpec activation
) noexcept nogil:
    """Plan a convolution by the DIRECT or POINTWISE method, which can take any shape."""
    plan.shape, plan.unpadded, plan.taps_in_run = shape[0], unpadded_windows(&shape.x), 1
    plan.gemm.epilogue, plan.gemm.bias_by_row = epilogue_of(activation, True), not shape.channels_last
    if shape.channels_last:
        describe_channels_last(plan, context)
    else:
        describe_channels_first(plan)
    cdef bint by_position = shape.channels_last and is_mostly_padding(plan)
    if by_position:
        describe_positions(plan)
    prepare_gemm(&plan.gemm, context)
    if by_position:
        plan.gemm.trim = trim_padding
    cdef Workspace workspace = measuring()
    carve_padding(plan, &workspace)
    plan.workspace = workspace.size + plan.gemm.workspace


cdef void run_conv(ConvPlan* plan, Context* context, LayerData* data, char* workspace) noexcept nogil:
    """Convolve. `out` overlaps nothing, but may be the residual.

    Channels first, the weights are in PyTorch's order. Channels last, they were packed by tap on this tier.
    """
    cdef Workspace parts = within(workspace)
    cdef ConvJob job = ConvJob(plan.shape, plan.unpadded, plan.taps_in_run, carve_padding(plan, &parts))
    cdef GemmData matrices = GemmData(data.source, data.weights, data.bias, data.residual, data.out)
    if not plan.shape.channels_last:
        matrices.left, matrices.right = data.weights, data.source
    run_gemm(&plan.gemm, context, matrices, &job, parts)


cdef class PreparedConv(PreparedLayer):
    """A direct convolution. Channels last, its weights come from `pack_conv_weights`."""

    cdef ConvPlan plan

    def __cinit__(self, tuple shape not None, tuple activation not None, /):
        cdef ConvShape converted = conv_shape_of(shape)
        prepare_conv(&self.plan, &self.context, &converted, spec_of(activation))
        self.expect_images(&converted)
        self.workspace, self.weights_size = self.plan.workspace, converted.filters * self.plan.gemm.depth
        if converted.channels_last:
            self.nr = self.plan.gemm.nr
            self.weights_size = converted.groups * packed_size(
                &self.context, self.plan.gemm.runs * self.plan.gemm.depth, self.plan.gemm.columns
            )

    cdef void run(self, Context* context, LayerData* data, char* workspace) noexcept nogil:
        run_conv(&self.plan, context, data, workspace)


def pack_conv_weights(cnp.ndarray weights not None, Py_ssize_t groups, bint by_tap):
    """Return contiguous weights in PyTorch's order as (groups, panels, depth, NR).

    The depth is [tap][channel], or for Winograd's method [channel][tap] in panels of one vector.
    """
    cdef Context context
    cdef Py_ssize_t filters, channels, height, width, i, channel, count
    open_context(&context)
    filters, channels, height, width = (<object> weights).shape
    cdef Py_ssize_t taps = height * width, depth = taps * channels, outputs = filters // groups
    cdef Py_ssize_t nr = nr_for(&context, outputs) if by_tap else nn_kernels(&context).gemm.lanes
    cdef Py_ssize_t panels = divide_up(outputs, nr)
    cdef cnp.npy_intp[4] shape = [groups, panels, depth, nr]
    cdef cnp.ndarray packed = new_array(4, shape, weights.descr)
    cdef float* source = floats_of(weights, filters * depth)
    cdef float* target = <float*> cnp.PyArray_DATA(packed)
    if taps == 1 or not by_tap:  # the same order, in one transposition
        taps, channels = depth, 1
    with nogil:
        for i in range(groups * panels):
            count = min(nr, outputs - i % panels * nr)
            if count < nr:
                memset(target, 0, depth * nr * sizeof(float))
            for channel in range(channels):
                tensor_kernels(&context).transpose.by_size[4](
                    source + channel * taps, depth, target + channel * nr, channels * nr, count, taps
                )
            source, target = source + count * depth, target + depth * nr
    return packed
