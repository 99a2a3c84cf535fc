"""Direct convolution as a matrix product.

Channels last, the pixels are the left matrix, whose rows are found in the image, and the packed weights are
the right. Channels first, the weights are the left, and patches are packed from the image one block at a
time.
"""

cimport numpy as cnp
from libc.string cimport memcpy, memset

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport allocate, check, floats_of, new_array, open_context, release
from fastops._kernels.nn.conv_geometry cimport Axis, Span, axis_of, inside, origin, whole_windows
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.epilogue cimport epilogue_of
from fastops._kernels.nn.gemm cimport Block, Product, Steps
from fastops._kernels.nn.micro.gemm cimport MR, GemmArgs
from fastops._kernels.tensor.dispatch cimport tensor_kernels


cdef enum:
    SHORT_RUN = 128  # up to this many values, a whole row of the window makes one run

cdef struct Image:
    Axis y, x
    Span whole
    Py_ssize_t channels
    Py_ssize_t taps_in_run  # 1, or a whole row of the window
    float* zeros  # one run of them


cdef inline void pad_run(Image* image, float* row, Py_ssize_t x, float* spare) noexcept nogil:
    """A run of several taps that hangs over the edge."""
    cdef Span span = inside(x, 1, image.taps_in_run, image.x.size)
    cdef Py_ssize_t pixel = image.channels * sizeof(float)
    memset(spare, 0, image.taps_in_run * pixel)
    memcpy(
        spare + span.start * image.channels, row + (x + span.start) * image.channels,
        (span.end - span.start) * pixel,
    )


cdef Py_ssize_t point_at_pixels(
    Product* product, Block* block, Py_ssize_t row, GemmArgs* strip
) noexcept nogil:
    cdef Image* image = <Image*> product.owner
    cdef Py_ssize_t across = image.x.window // image.taps_in_run, line = image.x.size * image.channels
    cdef Py_ssize_t out_x = row % image.x.out, out_y = row // image.x.out % image.y.out
    cdef Py_ssize_t first_y = block.first_run // across, first_x = block.first_run % across, r, run, y, x, tap
    cdef float* source = block.left + row // (image.x.out * image.y.out) * image.y.size * line + block.offset
    cdef float* found
    cdef Py_ssize_t alike = max((image.whole.end - out_x) // strip.rows, 1)
    strip.next_shift = strip.rows * image.x.stride * image.channels
    for r in range(strip.rows):
        y, tap = origin(&image.y, out_y) + first_y * image.y.dilation, first_x
        for run in range(block.runs):
            x = origin(&image.x, out_x) + tap * image.x.dilation
            if 0 <= y < image.y.size and 0 <= x <= image.x.size - image.taps_in_run:
                found = source + y * line + x * image.channels
            else:
                found, alike = image.zeros, 1
                if 0 <= y < image.y.size and -image.taps_in_run < x < image.x.size:
                    found = block.spare + (run * MR + r) * block.depth
                    pad_run(image, source + y * line, x, found)
            strip.left[run * MR + r], tap = found, tap + 1
            if tap == across:
                y, tap = y + image.y.dilation, 0
        out_x += 1
        if out_x == image.x.out:
            out_x, out_y = 0, out_y + 1
            if out_y == image.y.out:
                out_y, source = 0, source + image.y.size * line
    return alike


cdef inline void gather(float* source, Py_ssize_t stride, float* target, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x
    if stride == 1:
        memcpy(target, source, count * sizeof(float))
    elif stride == 2:
        for x in range(count):
            target[x] = source[2 * x]
    else:
        for x in range(count):
            target[x] = source[stride * x]


cdef void pack_patches(Product* product, Block* block, float* target) noexcept nogil:
    """Row (channel, tap) of the right matrix holds what that tap sees from each output pixel."""
    cdef Image* image = <Image*> product.owner
    cdef Py_ssize_t taps = image.y.window * image.x.window, k, tap, done, out_x, y, first, start, end
    cdef float* plane
    cdef Span span
    for k in range(block.depth):
        plane = block.right + (block.offset + k) // taps * image.y.size * image.x.size
        tap = (block.offset + k) % taps
        first = origin(&image.x, 0) + tap % image.x.window * image.x.dilation
        span = inside(first, image.x.stride, image.x.out, image.x.size)
        y = origin(&image.y, block.first_column // image.x.out) + tap // image.x.window * image.y.dilation
        done, out_x = 0, block.first_column % image.x.out
        memset(block.spare, 0, block.columns * sizeof(float))
        while done < block.columns:
            start, end = max(out_x, span.start), min(out_x + block.columns - done, span.end)
            if 0 <= y < image.y.size and start < end:
                gather(
                    plane + y * image.x.size + first + start * image.x.stride, image.x.stride,
                    block.spare + done + start - out_x, end - start,
                )
            done, out_x, y = done + image.x.out - out_x, 0, y + image.y.stride
        nn_kernels(product.context).gemm.pack(
            block.spare, 0, 1, block.columns, target + k * product.panel, product.panel,
            block.depth * product.panel,
        )


cdef inline bint pointwise(Axis axis) noexcept:
    return axis.window == axis.stride == 1 and axis.size == axis.out


def direct_conv(
    cnp.ndarray source not None, cnp.ndarray weights not None, cnp.ndarray bias, cnp.ndarray residual,
    tuple activation, cnp.ndarray out not None, axes, Py_ssize_t groups, bint channels_last,
):
    """All arrays are contiguous. Channels last, `weights` are what `pack_conv_weights` returned on this tier."""
    cdef Context context
    cdef Product product
    cdef Image image
    open_context(&context)
    image.y, image.x = axis_of(axes[0]), axis_of(axes[1])
    image.whole, image.zeros = whole_windows(&image.x), <float*> NULL
    image.channels = cnp.PyArray_DIM(source, 3 if channels_last else 1)
    cdef Py_ssize_t count = len(source), filters = cnp.PyArray_DIM(out, 3 if channels_last else 1)
    cdef Py_ssize_t area = image.y.size * image.x.size, pixels = image.y.out * image.x.out
    cdef Py_ssize_t inputs = image.channels // groups, outputs = filters // groups
    cdef Py_ssize_t taps = image.y.window * image.x.window, size
    cdef float* images = floats_of(source, count * area * image.channels)
    cdef bint plain = pointwise(image.y) and pointwise(image.x)
    product.context, product.owner, product.epilogue = &context, &image, epilogue_of(activation, True)
    product.out = floats_of(out, count * pixels * filters)
    product.residual = floats_of(residual, count * pixels * filters)
    product.bias, product.bias_by_row = floats_of(bias, filters), not channels_last
    if channels_last:
        image.taps_in_run = 1
        if groups == 1 and image.x.dilation == 1 and image.x.window * inputs <= SHORT_RUN:
            image.taps_in_run = image.x.window
        size = packed_size(&context, taps * inputs, outputs)
        product.rows, product.columns, product.out_step = count * pixels, outputs, filters
        product.runs, product.depth = taps // image.taps_in_run, image.taps_in_run * inputs
        product.left, product.left_step = images, image.channels
        product.right = packed_floats(&context, weights, groups, taps * inputs, outputs)
        product.batch_axes, product.batch[0] = 1, Steps(groups, inputs, size, outputs, outputs)
        product.point = point_at_pixels
        product.pack = NULL
        if plain:
            product.point = point_at_rows
        image.zeros = <float*> allocate(&context, product.depth * sizeof(float))
        check(&context)
    else:
        product.rows, product.columns, product.out_step = outputs, pixels, pixels
        product.runs, product.depth, product.left_step = 1, taps * inputs, taps * inputs
        product.left, product.right = floats_of(weights, filters * taps * inputs), images
        product.right_step = area
        product.batch_axes, product.batch[0] = 2, Steps(count, 0, image.channels * area, filters * pixels, 0)
        product.batch[1] = Steps(groups, outputs * taps * inputs, inputs * area, outputs * pixels, outputs)
        product.point, product.pack = point_at_rows, pack_patches
        if plain:
            product.pack = pack_rows
    with nogil:
        multiply(&product)
    release(<char*> image.zeros)
    check(&context)


def spread(
    cnp.ndarray source not None, cnp.ndarray weights not None, cnp.ndarray bias, tuple activation,
    cnp.ndarray out not None,
):
    """A 1x1 convolution of (rows, pixels, channels) to (rows, parts, pixels, filters of a part).

    The rest is as for `direct_conv`. The parts must be made of `whole_panels`.
    """
    cdef Context context
    cdef Product product
    cdef Py_ssize_t rows, parts
    open_context(&context)
    rows, parts, product.rows, product.columns = (<object> out).shape
    if not whole_panels(parts, product.columns):
        raise ValueError("a part would end within a panel of the weights")
    product.runs, product.depth = 1, (<object> source).shape[2]
    cdef Py_ssize_t line = product.rows * product.columns, inputs = product.rows * product.depth
    product.context, product.epilogue = &context, epilogue_of(activation, True)
    product.left, product.left_step = floats_of(source, rows * inputs), product.depth
    product.right = packed_floats(&context, weights, 1, product.depth, parts * product.columns)
    product.out, product.out_step = floats_of(out, rows * parts * line), product.columns
    product.bias, product.bias_by_row = floats_of(bias, parts * product.columns), False
    product.batch_axes, product.batch[0] = 2, Steps(rows, inputs, 0, parts * line, 0)
    product.batch[1] = Steps(parts, 0, product.depth * product.columns, line, product.columns)
    product.point = point_at_rows
    product.pack = NULL
    product.residual = NULL
    with nogil:
        multiply(&product)
    check(&context)


def whole_panels(Py_ssize_t parts, Py_ssize_t filters):
    """Whether parts with so many filters each are packed together as they would be apart, on this tier."""
    cdef Context context
    open_context(&context)
    cdef Py_ssize_t panel = panel_for(&context, filters)
    return filters % panel == 0 and panel == panel_for(&context, parts * filters)


def pack_conv_weights(cnp.ndarray weights not None, Py_ssize_t groups, bint by_tap):
    """Contiguous weights in PyTorch's order as (groups, panels, depth, filters of a panel).

    The depth is [tap][channel], or for Winograd's method [channel][tap] in panels of one vector.
    """
    cdef Context context
    cdef Py_ssize_t filters, channels, height, width, i, channel, count
    open_context(&context)
    filters, channels, height, width = (<object> weights).shape
    cdef Py_ssize_t taps = height * width, depth = taps * channels, outputs = filters // groups
    cdef Py_ssize_t panel = panel_for(&context, outputs) if by_tap else nn_kernels(&context).gemm.lanes
    cdef Py_ssize_t panels = divide_up(outputs, panel)
    cdef cnp.npy_intp[4] shape = [groups, panels, depth, panel]
    cdef cnp.ndarray packed = new_array(4, shape, weights.descr)
    cdef float* source = floats_of(weights, filters * depth)
    cdef float* target = <float*> cnp.PyArray_DATA(packed)
    if taps == 1 or not by_tap:  # the same order, in one transposition
        taps, channels = depth, 1
    with nogil:
        for i in range(groups * panels):
            count = min(panel, outputs - i % panels * panel)
            if count < panel:
                memset(target, 0, depth * panel * sizeof(float))
            for channel in range(channels):
                tensor_kernels(&context).transpose.by_size[4](
                    source + channel * taps, depth, target + channel * panel, channels * panel, count, taps
                )
            source, target = source + count * depth, target + depth * panel
    return packed
