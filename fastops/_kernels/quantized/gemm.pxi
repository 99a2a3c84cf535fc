"""The loops around a `DotKernel`: convolutions, and linear layers as those of one row of pixels.

A task packs the patches of MC pixels, over the whole depth, in the kernel's own type. Where they overlap, it
packs only the band of padded rows that holds them. They meet the weights in blocks of NC columns that stay in
the second-level cache. No sum is ever split, so neither the blocks nor the threads can change a result.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memset

from fastops._kernels.core.caches cimport L2_BYTES
from fastops._kernels.core.context cimport LINE, divide_up, round_up
from fastops._kernels.core.drivers cimport check, keep_going, release, reserve, threads_for
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.nn.conv_geometry cimport (
    ConvAxis, ConvShape, Interval, conv_shape_of, dilated_size, inside, unpadded_windows, window_start,
)
from fastops._kernels.quantized.micro.requantize cimport LEVELS, REALS, bytes_of
from fastops._kernels.simd.dot_kernel cimport (
    DOT_ROWS, LEFT_INT8, PACK_SLACK, DotArgs, DotKernel, PackArgs,
)


cdef enum:
    PATCH_BYTES = L2_BYTES // 2  # MC rows
    WEIGHT_BYTES = L2_BYTES // 8  # NC columns; the next block is fetched meanwhile
    MOST_MC = 24 * DOT_ROWS
    MOST_NC = 384
    SUMS_BYTES = DOT_ROWS * MOST_NC * 4  # 9 KiB, which stay in the first-level cache
    BLOCKS_PER_POLL = 4  # for Ctrl-C
    STEPS_PER_NANOSECOND = 5  # of the kernel's instruction; an estimate
    READING_IN_ROWS = 12  # reading the weights takes as long as multiplying so many rows by them; an estimate
    PACKING_IN_COLUMNS = 16  # and packing the patches as long as multiplying them by so many columns

cdef struct Product:
    Layer layer
    DotKernel* dot
    ConvShape shape
    char* weights
    Py_ssize_t rows, columns, channels, depth, steps  # of one group
    Py_ssize_t source_size, column_bytes  # bytes in a value of the source, and in a packed column
    int flip  # from the source's bytes to the kernel's
    bint in_place  # the source's rows are what the kernel takes
    Py_ssize_t band_step  # from one row of a band to the next; 0 if the patches are packed one by one
    bint fetches_source  # a task's last block fetches the next task's rows of the source
    Py_ssize_t mc, nc, width, down, across, left_step  # a task has `mc` rows and `width` columns
    Py_ssize_t rows_at_once  # whose sums go to the epilogue together
    int threads
    char* padding  # a pixel of the source's zero point
    char* scratch
    Py_ssize_t scratch_step

cdef struct Fetched:  # what will be read after a block of the weights
    const char* start
    Py_ssize_t size


cdef void pack_taps(
    Product* job, PackArgs* args, char* row, Py_ssize_t x, Py_ssize_t pixels, Py_ssize_t taps
) noexcept nogil:
    """For each of `pixels`, pack `taps` pixels from x on in a source row, or padding if that is NULL."""
    cdef ConvShape* shape = &job.shape
    cdef Py_ssize_t pixel_bytes = shape.channels * job.source_size
    args.rows, args.count = pixels, taps * job.channels
    if row == NULL:
        args.source, args.source_step = job.padding, 0
        args.limit = job.padding + (shape.x.window * job.channels + PACK_SLACK) * job.source_size
    else:
        args.source, args.source_step = row + x * pixel_bytes, shape.x.stride * pixel_bytes
        args.limit = job.layer.source.data + shape.images * shape.y.size * shape.x.size * pixel_bytes
    job.dot.pack(args)
    args.target += args.count * job.dot.left_size


cdef void pack_padding(Product* job, PackArgs* args, Py_ssize_t pixels) noexcept nogil:
    """Pack a row of so many pixels of padding, which lie `args.target_step` apart."""
    if pixels:
        pack_taps(job, args, NULL, 0, pixels, 1)
        args.target += (pixels - 1) * args.target_step


cdef void pack_run(
    Product* job, char* image, Py_ssize_t y, Py_ssize_t x, Py_ssize_t pixels, char* target
) noexcept nogil:
    """Pack the patches of neighbours in a row, whose windows hold the same padding."""
    cdef ConvShape* shape = &job.shape
    cdef PackArgs args
    cdef Py_ssize_t left = window_start(&shape.x, x), source_y, ky, kx
    cdef Interval taps = inside(left, shape.x.dilation, shape.x.window, shape.x.size)
    cdef char* row
    args.target, args.target_step, args.flip = target, job.left_step, job.flip
    for ky in range(shape.y.window):
        source_y = window_start(&shape.y, y) + ky * shape.y.dilation
        if not 0 <= source_y < shape.y.size or taps.start == taps.end:
            pack_taps(job, &args, NULL, 0, pixels, shape.x.window)
            continue
        row = image + source_y * shape.x.size * shape.channels * job.source_size
        if taps.start:
            pack_taps(job, &args, NULL, 0, pixels, taps.start)
        if shape.x.dilation == 1 and shape.groups == 1:
            pack_taps(job, &args, row, left + taps.start, pixels, taps.end - taps.start)
        else:
            for kx in range(taps.start, taps.end):
                pack_taps(job, &args, row, left + kx * shape.x.dilation, pixels, 1)
        if taps.end < shape.x.window:
            pack_taps(job, &args, NULL, 0, pixels, shape.x.window - taps.end)


cdef inline Py_ssize_t run_length(ConvShape* shape, Py_ssize_t x, Py_ssize_t most) noexcept nogil:
    """Return how many windows from x on in a row hold the same padding, up to `most`."""
    cdef Interval unpadded = unpadded_windows(&shape.x)
    return min(unpadded.end - x, most) if unpadded.start <= x < unpadded.end else 1


cdef void pack_patches(
    Product* job, Py_ssize_t group, Py_ssize_t first, Py_ssize_t count, char* target
) noexcept nogil:
    cdef ConvShape* shape = &job.shape
    cdef Py_ssize_t done = 0, pixels, line, x, start
    while done < count:
        line, x = (first + done) // shape.x.out, (first + done) % shape.x.out
        start = line // shape.y.out * shape.y.size * shape.x.size * shape.channels + group * job.channels
        pixels = run_length(shape, x, count - done)
        pack_run(
            job, job.layer.source.data + start * job.source_size, line % shape.y.out, x, pixels,
            target + done * job.left_step,
        )
        done += pixels
    if job.source_size == 4 and job.depth % job.dot.kr:  # what lies there meets zeros, but may be a NaN
        for done in range(count):
            memset(target + done * job.left_step + job.depth * job.dot.left_size, 0, 8)


cdef inline Py_ssize_t padded_size(ConvAxis* axis) noexcept nogil:
    """Return how many positions, padding included, the windows span."""
    return (axis.out - 1) * axis.stride + dilated_size(axis)


cdef inline Py_ssize_t top_row(ConvAxis* axis, Py_ssize_t line) noexcept nogil:
    """Return where the windows of an output's row start. Both count the rows of all the padded images."""
    return line // axis.out * padded_size(axis) + line % axis.out * axis.stride


cdef void pack_band(
    Product* job, Py_ssize_t first, Py_ssize_t count, char* target, Py_ssize_t* starts
) noexcept nogil:
    """Pack the padded rows that hold the patches of some pixels, and write where each patch starts."""
    cdef ConvShape* shape = &job.shape
    cdef Py_ssize_t line = first // shape.x.out, x = first % shape.x.out, top = top_row(&shape.y, line)
    cdef Py_ssize_t end = top_row(&shape.y, (first + count - 1) // shape.x.out) + dilated_size(&shape.y)
    cdef Py_ssize_t height = padded_size(&shape.y), width = padded_size(&shape.x), start = 0, i, y
    cdef Py_ssize_t row_bytes = shape.x.size * shape.channels * job.source_size
    cdef Interval pixels = inside(-shape.x.before, 1, width, shape.x.size)
    cdef PackArgs args
    args.target_step, args.flip = shape.channels * job.dot.left_size, job.flip
    for i in range(top, end):
        args.target, y = target + (i - top) * job.band_step, i % height - shape.y.before
        if not 0 <= y < shape.y.size or pixels.start == pixels.end:
            pack_padding(job, &args, width)
            continue
        pack_padding(job, &args, pixels.start)
        pack_taps(
            job, &args, job.layer.source.data + (i // height * shape.y.size + y) * row_bytes,
            pixels.start - shape.x.before, 1, pixels.end - pixels.start,
        )
        pack_padding(job, &args, width - pixels.end)
    for i in range(count):
        starts[i], x = start + x * shape.x.stride * args.target_step, x + 1
        if x == shape.x.out:
            line, x = line + 1, 0
            start = (top_row(&shape.y, line) - top) * job.band_step


cdef inline Py_ssize_t next_rows(Py_ssize_t rows, Py_ssize_t most) noexcept nogil:
    """Return how many of the remaining rows to take, so that no slow tile of one or two rows is left over."""
    if DOT_ROWS < rows <= most + 2 and 0 < rows % DOT_ROWS <= 2:
        return rows - rows % DOT_ROWS - 2
    return min(rows, most)


cdef void multiply_block(
    Product* job, DotArgs* args, Py_ssize_t* starts, int32_t* row_sums, Py_ssize_t row, Py_ssize_t count,
    Py_ssize_t column, Fetched fetched,
) noexcept nogil:
    """Multiply a task's rows by one block of the weights, and store the results at (row, column).

    The slivers share the fetching of `fetched`, but a single one fetches weights that it will soon read
    itself. Each also fetches the next one's residual, or else its outputs.
    """
    cdef Py_ssize_t slivers = divide_up(count, DOT_ROWS), step = round_up(args.columns, job.dot.lanes)
    cdef Py_ssize_t steps = divide_up(args.columns, job.dot.nr) * job.steps, y = 0
    cdef Operand* outputs = &job.layer.out if job.layer.residual.data == NULL else &job.layer.residual
    if args.columns == job.layer.columns and args.columns % 2 == 0:  # so that short rows can be joined
        step = args.columns
    args.fetch, args.pace = fetched.start, min(divide_up(fetched.size, steps * slivers), <Py_ssize_t> LINE)
    if slivers == 1:
        args.pace = min(job.dot.nr * job.dot.kr * job.dot.right_size, <Py_ssize_t> LINE)
        args.fetch = args.right + 32 * args.pace
    args.sums_step, args.output_size = 4 * step, bytes_of(outputs.coding.format)
    args.output_step = job.layer.columns * args.output_size
    while y < count:
        args.starts, args.rows = starts + y, next_rows(count - y, job.rows_at_once)
        args.outputs = outputs.data + (row + y + DOT_ROWS) * args.output_step + column * args.output_size
        job.dot.multiply(args)
        finish(&job.layer, args.sums, step, row_sums + y, row + y, args.rows, column, args.columns)
        args.fetch, y = args.fetch + divide_up(args.rows, DOT_ROWS) * steps * args.pace, y + args.rows


cdef void product_task(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef Product* job = <Product*> argument
    cdef Py_ssize_t group = task // (job.down * job.across), row = task // job.across % job.down * job.mc
    cdef Py_ssize_t first = task % job.across * job.width, end = min(first + job.width, job.columns)
    cdef Py_ssize_t count = min(job.mc, job.rows - row), column = first, y
    cdef char* sums = job.scratch + worker * job.scratch_step
    cdef char* left = sums + SUMS_BYTES
    cdef char* weights = job.weights + group * round_up(job.columns, job.dot.lanes) * job.column_bytes
    cdef int32_t row_sums[MOST_MC]
    cdef Py_ssize_t starts[MOST_MC]
    cdef Py_ssize_t pixel_bytes = job.shape.channels * job.source_size
    cdef DotArgs args
    cdef Fetched fetched
    if not keep_going(&job.layer.context, worker):
        return
    args.runs, args.run_step, args.steps = 1, 0, job.steps
    for y in range(count):
        starts[y] = y * job.left_step
    if job.in_place:
        left = job.layer.source.data + row * job.left_step + group * job.channels
    elif job.band_step:
        pack_band(job, row, count, left, starts)
        args.runs, args.run_step = job.shape.y.window, job.shape.y.dilation * job.band_step
        args.steps = job.steps // args.runs
    else:
        pack_patches(job, group, row, count, left)
    if job.layer.recipe.zeros != NULL:
        for y in range(count):
            row_sums[y] = job.layer.kernels.requantize.sum_row(
                left + y * job.left_step, job.depth, job.dot.left_type
            )
    args.left, args.sums = left, sums
    while column < end:
        args.right, args.columns = weights + column * job.column_bytes, min(job.nc, end - column)
        fetched = Fetched(args.right + args.columns * job.column_bytes, args.columns * job.column_bytes)
        if column + args.columns == job.columns and job.fetches_source:
            fetched = Fetched(job.layer.source.data + (row + count) * pixel_bytes, count * pixel_bytes)
        multiply_block(job, &args, starts, row_sums, row, count, group * job.columns + column, fetched)
        column += args.columns
        if (column - first) % (BLOCKS_PER_POLL * job.nc) == 0 and not keep_going(&job.layer.context, worker):
            return


cdef void choose_blocks(Product* job) noexcept nogil:
    """Choose blocks that fit the caches, and then the cut that leaves the busiest thread the least to do."""
    cdef Py_ssize_t nr = job.dot.nr, panels = divide_up(job.columns, nr)
    cdef Py_ssize_t slivers = divide_up(job.rows, DOT_ROWS)
    cdef Py_ssize_t most = min(<Py_ssize_t> MOST_MC, PATCH_BYTES // job.left_step) // DOT_ROWS
    cdef Py_ssize_t fewest = divide_up(slivers, max(most, 1)), across, down, mc, width, tasks
    cdef double work = (<double> job.rows + READING_IN_ROWS) * job.shape.groups * job.columns * job.steps
    cdef double time, least = -1
    job.threads = threads_for(&job.layer.context, work / (job.dot.lanes * STEPS_PER_NANOSECOND))
    job.nc = nr * max(min(WEIGHT_BYTES // job.column_bytes, <Py_ssize_t> MOST_NC) // nr, 1)
    job.nc, job.rows_at_once = min(job.nc, nr * panels), DOT_ROWS
    while 2 * job.rows_at_once * min(job.nc, round_up(job.columns, job.dot.lanes)) * 4 <= SUMS_BYTES:
        job.rows_at_once *= 2
    for across in range(1, min(job.threads, panels) + 1):
        for down in range(fewest, min(fewest + job.threads, slivers + 1)):
            mc, width = DOT_ROWS * divide_up(slivers, down), nr * divide_up(panels, across)
            tasks = job.shape.groups * divide_up(job.rows, mc) * divide_up(job.columns, width)
            time = <double> (mc + READING_IN_ROWS) * (width + PACKING_IN_COLUMNS)
            time *= divide_up(tasks, job.threads)
            if least < 0 or time < least:
                least, job.mc, job.width = time, mc, width
    job.down, job.across = divide_up(job.rows, job.mc), divide_up(job.columns, job.width)


cdef inline bint is_pointwise(ConvShape* shape) noexcept nogil:
    return (
        shape.y.window == shape.x.window == shape.y.stride == shape.x.stride == 1
        and shape.y.before == shape.x.before == 0
        and shape.y.out == shape.y.size and shape.x.out == shape.x.size
    )


cdef Py_ssize_t choose_band_step(Product* job) noexcept nogil:
    """Return the step between the rows of a band, or 0 unless any band is smaller than its patches."""
    cdef ConvShape* shape = &job.shape
    if shape.groups > 1 or shape.x.dilation > 1 or job.layer.filters.zeros != NULL:
        return 0
    if shape.y.window == 1 or shape.x.window * shape.channels % job.dot.kr:
        return 0
    cdef Py_ssize_t lines = min(divide_up(job.mc - 1, shape.x.out), shape.images * shape.y.out - 1)
    cdef Py_ssize_t seams = min(divide_up(lines, shape.y.out), shape.images - 1)  # between images
    cdef double rows = <double> lines * shape.y.stride + (seams + 1.0) * dilated_size(&shape.y)
    cdef double step = (<double> padded_size(&shape.x) * shape.channels + PACK_SLACK) * job.dot.left_size
    if rows * (step + 2 * LINE) > job.mc * job.left_step:
        return 0
    return LINE * (divide_up(<Py_ssize_t> step, LINE) | 1)


cdef void plan_product(Product* job) noexcept nogil:
    cdef ConvShape* shape = &job.shape
    cdef DotKernel* dot = job.dot
    job.source_size = bytes_of(job.layer.source.coding.format)
    job.flip = job.layer.source.coding.flip ^ (0x80 if dot.left_type == LEFT_INT8 else 0)
    job.in_place, job.fetches_source = False, shape.groups == 1 and is_pointwise(shape)
    if is_pointwise(shape):  # all the pixels make one row
        shape.x.size = shape.x.out = job.rows
        shape.images = shape.y.size = shape.y.out = 1
        job.in_place = dot.left_size == 1 and not job.flip and job.depth % dot.kr == 0
    # An odd number of lines, so that the rows of a sliver do not clash in the cache.
    job.left_step = LINE * (divide_up((job.depth + PACK_SLACK) * dot.left_size, LINE) | 1)
    if job.in_place:
        job.left_step = shape.channels
    choose_blocks(job)
    job.band_step = choose_band_step(job)
    job.scratch_step = round_up(SUMS_BYTES + (0 if job.in_place else job.mc * job.left_step), LINE)


cdef void carve_product(Product* job, Workspace* workspace) noexcept nogil:
    cdef Py_ssize_t padding = (job.shape.x.window * job.channels + PACK_SLACK) * job.source_size
    carve_recipe(&job.layer, workspace)
    job.scratch = carve(workspace, <double> job.threads * job.scratch_step)
    job.padding = carve(workspace, padding)
    if job.padding != NULL:
        memset(job.padding, job.layer.source.coding.zero ^ job.layer.source.coding.flip, padding)


cdef Py_ssize_t pixels_of(ConvShape* shape) except -1:
    """Check a shape for what memory safety needs, and return the number of its output pixels."""
    if min(shape.channels, shape.filters, shape.groups, shape.y.window, shape.x.window) < 1:
        raise ValueError("the layer must have something to sum")
    if shape.channels % shape.groups or shape.filters % shape.groups or not shape.channels_last:
        raise ValueError("the groups must divide the channels and the filters, which come last")
    if min(shape.y.stride, shape.x.stride, shape.y.dilation, shape.x.dilation) < 1:
        raise ValueError("strides and dilations must be positive")
    if min(shape.images, shape.y.out, shape.x.out, shape.y.size, shape.x.size) < 0:
        raise ValueError("a length is negative")
    return shape.images * shape.y.out * shape.x.out


cdef inline Py_ssize_t source_count(ConvShape* shape) noexcept nogil:
    return shape.images * shape.y.size * shape.x.size * shape.channels


def convolve(
    ProductKernel kernel not None, cnp.ndarray weights not None, tuple shape not None, tuple filters not None,
    cnp.ndarray x not None, quantization, cnp.ndarray residual, cnp.ndarray out not None,
    tuple epilogue not None, /,
):
    """Convolve bytes, or float32 for a kernel that takes them, with weights that were packed for `kernel`."""
    cdef Product job
    job.shape, job.dot = conv_shape_of(shape), &kernel.dot
    job.rows = pixels_of(&job.shape)
    job.columns, job.channels = job.shape.filters // job.shape.groups, job.shape.channels // job.shape.groups
    job.depth = job.shape.y.window * job.shape.x.window * job.channels
    job.steps = divide_up(job.depth, kernel.kr)
    job.column_bytes = job.steps * kernel.kr * job.dot.right_size
    job.weights = data_of(
        weights, job.shape.groups * round_up(job.columns, kernel.lanes) * job.column_bytes, cnp.NPY_UINT8
    )
    open_layer(&job.layer, job.shape.filters, job.rows * job.shape.filters, filters, residual, out, epilogue)
    job.layer.source = operand_of(x, quantization, source_count(&job.shape))
    if job.layer.source.coding.format != (REALS if kernel.takes_floats else LEVELS):
        raise TypeError(f"x is {x.dtype}, which the kernel does not take")
    if job.rows == 0:
        return
    plan_product(&job)
    cdef Workspace workspace = measuring()
    carve_product(&job, &workspace)
    workspace = within(reserve(&job.layer.context, workspace.size))
    check(&job.layer.context)
    with nogil:
        carve_product(&job, &workspace)
        fill_recipe(&job.layer, job.layer.source.coding.zero - (128 if job.dot.left_type == LEFT_INT8 else 0))
        share_tasks(
            &job.layer.context, product_task, &job, job.shape.groups * job.down * job.across, job.threads
        )
    release(workspace.block)
    check(&job.layer.context)
