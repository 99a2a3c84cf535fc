"""3x3 convolution of channels-last images by Winograd's method.

A task takes a block of tiles and some filters. For some channels at a time it transforms the weights
into points and makes one matrix product per point; then it transforms the sums back. Transformed weights are
four times as large, so making them in the cache is quicker than fetching them from memory.

The outputs of a tile share their rounding errors. So the tiles with an outlier are marked, for the caller to
convolve directly.
"""

cimport numpy as cnp
from libc.math cimport isfinite

from fastops._kernels.core.context cimport Context, divide_up, load_flag, raise_flag, round_up
from fastops._kernels.core.drivers cimport (
    active_context, allocate, check, floats_of, keep_going, new_array, open_context, release, reserve,
    threads_for,
)
from fastops._kernels.nn.conv_geometry cimport Axis, axis_of
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.epilogue cimport Epilogue, epilogue_of, finish, no_clamp
from fastops._kernels.nn.micro.activation cimport IDENTITY
from fastops._kernels.nn.micro.gemm cimport MR, SLACK, GemmArgs
from fastops._kernels.nn.micro.winograd cimport CHANNELS, GROUP, POINTS, SIDE, SPAN, Group, Tile
from fastops._kernels.nn.micro.winograd_outliers cimport OutlierKernels
from fastops.runtime._pool cimport parallel_for


cdef enum:
    PAD = 16  # floats in a cache line; one between points keeps them out of each other's cache sets
    FILTERS = 32  # for a task, unless a panel has more
    FEW_TILES = 12  # in a block, when the weights are transformed only once
    MANY_TILES = 54  # when they must be transformed again for each block
    FEW_WEIGHTS = 64 * 64  # of one tap

cdef struct WinogradJob:
    Context* context
    OutlierKernels* outliers
    Axis y, x
    float* source
    float* weights  # [vector][channel][tap][filter]
    float* peaks  # the largest weight of each channel
    float* bias
    float* residual
    float* out
    float* zeros
    char* marks  # for each tile, whether it has an outlier
    Epilogue epilogue
    Py_ssize_t channels, filters, panel, down, across, tiles
    Py_ssize_t block, width, depth, groups  # tiles, filters and channels at a time; tasks for one block
    Py_ssize_t input_step, weight_step, sum_step  # from one point to the next
    Worker* workers
    bint grouped  # the tiles are so few that the weights are transformed in registers
    bint spoiled

cdef struct Worker:
    float* inputs  # [some channels][point][tile][channel]
    float* weights  # [panel][point][channel][filter]
    float* sums  # [point][tile][filter], and then room for pixels beyond the image
    Py_ssize_t start  # the first tile in `inputs`
    float* taps  # what `weights` were made from

cdef struct Corner:
    Py_ssize_t image, y, x


cdef inline Corner corner_of(WinogradJob* job, Py_ssize_t tile) noexcept nogil:
    cdef Py_ssize_t row = tile // job.across
    return Corner(row // job.down, row % job.down * SIDE, tile % job.across * SIDE)


cdef inline void find_pixels(WinogradJob* job, Corner corner, float** pixels) noexcept nogil:
    cdef Py_ssize_t i, j, y, x
    cdef float* image = job.source + corner.image * job.y.size * job.x.size * job.channels
    for i in range(SPAN):
        for j in range(SPAN):
            y, x = corner.y + i - job.y.before, corner.x + j - job.x.before
            pixels[i * SPAN + j] = job.zeros
            if 0 <= y < job.y.size and 0 <= x < job.x.size:
                pixels[i * SPAN + j] = image + (y * job.x.size + x) * job.channels


cdef void transform(WinogradJob* job, Py_ssize_t tile, float* inputs, bint marks) noexcept nogil:
    """Turn a tile's pixels into points. With `marks`, also look for an outlier while they are in cache."""
    cdef float* pixels[POINTS]
    cdef Corner corner = corner_of(job, tile)
    cdef Py_ssize_t channel = 0
    find_pixels(job, corner, pixels)
    while channel < job.channels:
        nn_kernels(job.context).winograd.pixels_to_points(
            pixels, channel, min(job.depth, job.channels - channel), inputs, job.input_step
        )
        channel, inputs = channel + job.depth, inputs + POINTS * job.input_step
    if marks:
        job.marks[tile] = job.outliers.has_outlier(
            pixels, job.peaks, job.channels, min(job.y.out - corner.y, SIDE), min(job.x.out - corner.x, SIDE)
        )


cdef inline float* taps_at(WinogradJob* job, Py_ssize_t first, Py_ssize_t channel) noexcept nogil:
    return job.weights + 9 * (first * job.channels + channel * nn_kernels(job.context).gemm.lanes)


cdef void multiply_points(
    WinogradJob* job, Worker* own, Py_ssize_t tiles, Py_ssize_t first, Py_ssize_t filters, Py_ssize_t channel
) noexcept nogil:
    """Add the products of some channels to the sums, while fetching the taps that come next."""
    cdef float* table[MR + SLACK]
    cdef GemmArgs strip
    cdef Py_ssize_t strips = divide_up(tiles, MR), fewest = tiles // strips, point, tile, i
    cdef Py_ssize_t lanes = nn_kernels(job.context).gemm.lanes, vectors = divide_up(filters, lanes)
    cdef float* taps = taps_at(job, first, channel)
    cdef float* following = taps_at(job, first, channel + job.depth)
    if channel + job.depth >= job.channels:
        following = taps_at(job, first + filters if first + filters < job.filters else 0, 0)
    strip.left, strip.runs, strip.depth = table, 1, min(job.depth, job.channels - channel)
    strip.panel = strip.right_step = job.panel
    strip.panel_step, strip.columns = POINTS * job.weight_step, vectors * lanes
    strip.row_bias = strip.column_bias = NULL
    strip.clamp, strip.out_step = no_clamp(), job.width
    for i in range(vectors if own.taps != taps else 0):
        nn_kernels(job.context).winograd.taps_to_points(
            taps_at(job, first + i * lanes, channel), strip.depth,
            own.weights + i * lanes // job.panel * strip.panel_step + i * lanes % job.panel, job.panel,
            job.weight_step,
        )
    own.taps = taps
    for i in range(MR + SLACK):
        table[i] = own.inputs + channel // job.depth * POINTS * job.input_step + i % MR * job.depth
    # Each point fetches a piece of one of a panel's vectors. A tap has four points, and four bytes.
    strip.pace = divide_up(job.panel, strips) if following != taps else 0
    strip.fetch_step = 9 * job.channels * job.panel * sizeof(float)
    cdef Py_ssize_t pieces = POINTS * lanes // job.panel
    for point in range(POINTS):
        strip.right, tile = own.weights + point * job.weight_step, 0
        strip.fetch = <char*> (following + point // pieces * lanes * 9 * job.channels)
        strip.fetch += point % pieces * job.depth * job.panel
        for i in range(strips):
            strip.rows = fewest + (i < tiles - fewest * strips)
            strip.out = own.sums + point * job.sum_step + tile * job.width
            strip.addend = strip.out if channel else NULL
            strip.shift = point * job.input_step + tile * job.depth
            strip.next_shift = strip.shift + MR * job.depth
            nn_kernels(job.context).gemm.multiply(&strip)
            tile, strip.fetch = tile + strip.rows, strip.fetch + strip.pace * strip.depth


cdef void multiply_group(WinogradJob* job, float* inputs, Py_ssize_t first, float* sums) noexcept nogil:
    """All channels for one vector of filters."""
    cdef Group group = Group(NULL, inputs, sums, 0, job.sum_step, job.width, True)
    cdef Py_ssize_t channel = 0
    while channel < job.channels:
        group.taps, group.channels = taps_at(job, first, channel), min(job.channels - channel, CHANNELS)
        nn_kernels(job.context).winograd.multiply_group(&group)
        group.inputs, group.first, channel = group.inputs + POINTS * job.input_step, False, channel + CHANNELS


cdef void transform_back(
    WinogradJob* job, Py_ssize_t index, float* sums, Py_ssize_t first, Py_ssize_t filters, float* unwanted
) noexcept nogil:
    cdef Tile tile
    cdef Corner corner = corner_of(job, index)
    cdef Py_ssize_t pixel = (corner.image * job.y.out + corner.y) * job.x.out + corner.x, i, at
    for i in range(SIDE * SIDE):
        tile.pixels[i], tile.addends[i] = unwanted, job.zeros
        if corner.y + i // SIDE < job.y.out and corner.x + i % SIDE < job.x.out:
            at = (pixel + i // SIDE * job.x.out + i % SIDE) * job.filters + first
            tile.pixels[i] = job.out + at
            tile.addends[i] = job.residual + at if job.residual != NULL else NULL
    tile.bias, tile.clamp = job.bias + first if job.bias != NULL else NULL, job.epilogue.clamp
    if not isfinite(nn_kernels(job.context).winograd.from_points(sums, job.sum_step, filters, &tile)):
        raise_flag(&job.spoiled)
    for i in range(SIDE * SIDE if job.epilogue.rest.function != IDENTITY else 0):
        if tile.pixels[i] != unwanted:
            finish(job.context, &job.epilogue, tile.pixels[i], NULL, 0, filters)


cdef void winograd_task(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef WinogradJob* job = <WinogradJob*> argument
    cdef Worker* own = job.workers + worker
    cdef Py_ssize_t start = task // job.groups * job.block, tiles = min(job.block, job.tiles - start), tile
    cdef Py_ssize_t first = task % job.groups * job.width, filters = min(job.width, job.filters - first)
    cdef Py_ssize_t lanes = nn_kernels(job.context).gemm.lanes, i
    if load_flag(&job.spoiled) or not keep_going(job.context, worker):
        return
    if own.start != start or first == 0:  # one task of a block marks its tiles
        for tile in range(GROUP if job.grouped else tiles):  # the last tile fills up its group
            transform(job, start + min(tile, tiles - 1), own.inputs + tile * job.depth, first == 0)
    own.start = start
    if job.grouped:
        for i in range(divide_up(filters, lanes)):
            multiply_group(job, own.inputs, first + i * lanes, own.sums + i * lanes)
    else:
        for i in range(divide_up(job.channels, job.depth)):
            multiply_points(job, own, tiles, first, filters, i * job.depth)
    for tile in range(tiles):
        transform_back(
            job, start + tile, own.sums + tile * job.width, first, filters, own.sums + POINTS * job.sum_step
        )


cdef void divide_tiles(WinogradJob* job, int threads) noexcept nogil:
    """Only `depth` and `grouped` affect the sums, and they depend on the shapes alone."""
    cdef bint few_weights = job.channels * job.filters <= FEW_WEIGHTS
    cdef Py_ssize_t blocks = divide_up(job.tiles, FEW_TILES if few_weights else MANY_TILES)
    job.grouped = nn_kernels(job.context).winograd.multiply_group != NULL and job.tiles <= GROUP
    job.depth, job.width = CHANNELS, max(FILTERS // job.panel, 1) * job.panel
    if few_weights and not job.grouped:
        job.depth, job.width = round_up(job.channels, PAD), round_up(job.filters, job.panel)
    job.groups = divide_up(job.filters, job.width)
    while blocks * job.groups % threads != 0 and blocks * job.groups < 4 * threads:
        blocks += 1
    job.block = GROUP if job.grouped else divide_up(job.tiles, blocks)


cdef void run_winograd(WinogradJob* job) noexcept nogil:
    cdef Context* context = job.context
    cdef double work = <double> POINTS * job.channels * job.filters * (job.tiles + 3)
    cdef int threads = threads_for(context, nanoseconds_for(context, work)), i
    divide_tiles(job, threads)
    job.input_step = GROUP * CHANNELS if job.grouped else job.block * job.depth + PAD
    job.weight_step = job.depth * job.panel + PAD
    job.sum_step = round_up(job.block * job.width, PAD) + PAD
    cdef Py_ssize_t inputs = divide_up(job.channels, job.depth) * POINTS * job.input_step
    cdef Py_ssize_t weights = 0 if job.grouped else job.width // job.panel * POINTS * job.weight_step
    cdef Py_ssize_t each = inputs + weights + (POINTS + 1) * job.sum_step
    cdef float* scratch = <float*> reserve(context, <double> threads * each * sizeof(float))
    cdef float* own
    job.workers = <Worker*> reserve(context, threads * sizeof(Worker))
    job.zeros = <float*> allocate(context, max(job.channels, job.width) * sizeof(float))
    if not context.out_of_memory:
        for i in range(threads):
            own = scratch + i * each
            job.workers[i] = Worker(own, own + inputs, own + inputs + weights, -1, NULL)
        parallel_for(winograd_task, job, divide_up(job.tiles, job.block) * job.groups, threads)
    release(<char*> scratch)
    release(<char*> job.workers)
    release(<char*> job.zeros)


cdef int check_packing(Context* context, cnp.ndarray weights) except -1:
    if cnp.PyArray_NDIM(weights) != 4 or cnp.PyArray_DIM(weights, 3) != nn_kernels(context).gemm.lanes:
        raise ValueError("the weights were not packed for the active tier")
    return 0


def weight_peaks(cnp.ndarray weights not None):
    """Return the largest magnitude of each channel's weights, which are packed as for `winograd_conv`."""
    cdef Context context
    open_context(&context)
    check_packing(&context, weights)
    cdef cnp.npy_intp vectors = cnp.PyArray_DIM(weights, 1), channels = cnp.PyArray_DIM(weights, 2) // 9
    cdef float* taps = floats_of(weights, vectors * channels * 9 * nn_kernels(&context).gemm.lanes)
    cdef cnp.ndarray peaks = new_array(1, &channels, weights.descr)
    cdef OutlierKernels* kernels = nn_kernels(active_context()).winograd_outliers
    with nogil:
        kernels.weight_peaks(taps, channels, vectors, <float*> peaks.data)
    return peaks


def winograd_conv(
    cnp.ndarray source not None, cnp.ndarray weights not None, cnp.ndarray peaks not None, cnp.ndarray bias,
    cnp.ndarray residual, tuple activation, cnp.ndarray out not None, axes,
):
    """`weights` are what `convolution.pack` made of them on this tier. There is at least one image.

    Returns a boolean array of (images, rows of tiles, columns of tiles), true where `out` must be done again:
    at the tiles with an outlier, or everywhere if the method overflows or would spread an infinity or NaN.
    """
    cdef Context context
    cdef WinogradJob job
    open_context(&context)
    job.context, job.y, job.x, job.spoiled = &context, axis_of(axes[0]), axis_of(axes[1]), False
    job.channels, job.filters = cnp.PyArray_DIM(source, 3), cnp.PyArray_DIM(out, 3)
    job.down, job.across = divide_up(job.y.out, SIDE), divide_up(job.x.out, SIDE)
    job.tiles, job.panel = len(source) * job.down * job.across, panel_for(&context, job.filters)
    job.source = floats_of(source, len(source) * job.y.size * job.x.size * job.channels)
    check_packing(&context, weights)
    job.weights = floats_of(
        weights, 9 * job.channels * round_up(job.filters, nn_kernels(&context).gemm.lanes)
    )
    job.out = floats_of(out, len(source) * job.y.out * job.x.out * job.filters)
    job.bias, job.residual = floats_of(bias, job.filters), floats_of(residual, cnp.PyArray_SIZE(out))
    job.epilogue = epilogue_of(activation, True)
    job.peaks, job.outliers = floats_of(peaks, job.channels), nn_kernels(active_context()).winograd_outliers
    cdef cnp.npy_intp[3] shape = [len(source), job.down, job.across]
    cdef cnp.ndarray marks = cnp.PyArray_EMPTY(3, shape, cnp.NPY_BOOL, 0)
    job.marks = marks.data
    with nogil:
        run_winograd(&job)
    check(&context)
    if job.spoiled:
        marks.fill(True)
    return marks
