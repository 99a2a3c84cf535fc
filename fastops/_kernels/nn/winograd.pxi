"""3x3 convolution of channels-last images by Winograd's method.

A task takes a block of tiles and some filters. For some channels at a time it transforms the weights
into points and makes one matrix product per point; then it transforms the sums back. Transformed weights are
four times as large, so making them in the cache is quicker than fetching them from memory.

The outputs of a tile share their rounding errors. So the tiles with an outlier are marked, for the caller to
convolve directly.
"""

cimport numpy as cnp
from libc.math cimport isfinite
from libc.string cimport memset

from fastops._kernels.core.context cimport LINE, Context, divide_up, load_flag, raise_flag, round_up
from fastops._kernels.core.drivers cimport (
    check, floats_of, keep_going, new_array, open_context, release, reserve,
)
from fastops._kernels.core.workspace cimport Workspace, carve, carve_zeros, measuring, within
from fastops._kernels.nn.conv_geometry cimport ConvShape, conv_shape_of
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.epilogue cimport apply_epilogue, epilogue_of, has_pass, no_clamp, spec_of
from fastops._kernels.nn.layer_data cimport LayerData
from fastops._kernels.nn.micro.activation cimport ActivationSpec
from fastops._kernels.nn.micro.gemm cimport MR, SLACK, GemmArgs
from fastops._kernels.nn.micro.winograd cimport (
    GROUP_TILES, POINTS, TILE_SIDE, TILE_SPAN, WINOGRAD_KC, TileGroup, TileOutputs,
)
from fastops._kernels.nn.winograd cimport WinogradPlan
from fastops.runtime._pool cimport parallel_for


cdef enum:
    POINT_GAP = LINE // 4  # floats between points, which keep them out of each other's cache sets
    WINOGRAD_NC = 32  # filters for a task, unless a panel has more
    FEW_TILES = 12  # in a block, when the weights are transformed only once
    MANY_TILES = 54  # when they must be transformed again for each block
    FEW_WEIGHTS = 64 * 64  # of one tap

WINOGRAD_TILE_SIDE = <int> TILE_SIDE

cdef struct WinogradScratch:  # of one thread
    float* inputs  # [some channels][point][tile][channel]
    float* weights  # [panel][point][channel][filter]
    float* sums  # [point][tile][filter], and then room for pixels beyond the image
    Py_ssize_t start  # the first tile in `inputs`
    float* taps  # what `weights` were made from

cdef struct WinogradJob:
    WinogradPlan plan
    Context* context
    LayerData data  # the weights are [vector][channel][tap][filter]
    float* peaks  # the largest weight of each channel
    char* marks  # for each tile, whether it has an outlier
    float* zeros
    WinogradScratch* scratch
    bint spoiled  # some sum is not finite

cdef struct TileCorner:
    Py_ssize_t image, y, x


cdef inline TileCorner corner_of(WinogradPlan* plan, Py_ssize_t tile) noexcept nogil:
    """Return the position of a tile's first output."""
    cdef Py_ssize_t row = tile // plan.across
    return TileCorner(row // plan.down, row % plan.down * TILE_SIDE, tile % plan.across * TILE_SIDE)


cdef inline void find_pixels(WinogradJob* job, TileCorner corner, float** pixels) noexcept nogil:
    """Point at the 6x6 pixels that a tile sees, and at zeros for those beyond the image."""
    cdef ConvShape* shape = &job.plan.shape
    cdef Py_ssize_t i, j, y, x
    cdef float* image = job.data.source + corner.image * shape.y.size * shape.x.size * shape.channels
    for i in range(TILE_SPAN):
        for j in range(TILE_SPAN):
            y, x = corner.y + i - shape.y.before, corner.x + j - shape.x.before
            pixels[i * TILE_SPAN + j] = job.zeros
            if 0 <= y < shape.y.size and 0 <= x < shape.x.size:
                pixels[i * TILE_SPAN + j] = image + (y * shape.x.size + x) * shape.channels


cdef void transform_input(WinogradJob* job, Py_ssize_t tile, float* inputs, bint marks) noexcept nogil:
    """Turn a tile's pixels into points. With `marks`, also look for an outlier while they are in cache."""
    cdef WinogradPlan* plan = &job.plan
    cdef float* pixels[POINTS]
    cdef TileCorner corner = corner_of(plan, tile)
    cdef Py_ssize_t channels = plan.shape.channels, channel = 0
    find_pixels(job, corner, pixels)
    while channel < channels:
        nn_kernels(job.context).winograd.pixels_to_points(
            pixels, channel, min(plan.kc, channels - channel), inputs, plan.input_step
        )
        channel, inputs = channel + plan.kc, inputs + POINTS * plan.input_step
    if marks:
        job.marks[tile] = nn_kernels(job.context).winograd_outliers.has_outlier(
            pixels, job.peaks, channels, min(plan.shape.y.out - corner.y, TILE_SIDE),
            min(plan.shape.x.out - corner.x, TILE_SIDE),
        )


cdef inline float* taps_at(WinogradJob* job, Py_ssize_t first, Py_ssize_t channel) noexcept nogil:
    """Return the taps of one channel, for the vector of filters that starts with the `first`."""
    cdef Py_ssize_t lanes = nn_kernels(job.context).gemm.lanes
    return job.data.weights + 9 * (first * job.plan.shape.channels + channel * lanes)


cdef inline void transform_weights(
    WinogradJob* job, WinogradScratch* own, Py_ssize_t first, Py_ssize_t vectors, Py_ssize_t channel
) noexcept nogil:
    """Turn the taps of some filters and up to KC channels into points, unless `own` holds just those."""
    cdef WinogradPlan* plan = &job.plan
    cdef Py_ssize_t lanes = nn_kernels(job.context).gemm.lanes, i
    if own.taps == taps_at(job, first, channel):
        return
    for i in range(vectors):
        nn_kernels(job.context).winograd.taps_to_points(
            taps_at(job, first + i * lanes, channel), min(plan.kc, plan.shape.channels - channel),
            own.weights + i * lanes // plan.nr * POINTS * plan.weight_step + i * lanes % plan.nr, plan.nr,
            plan.weight_step,
        )
    own.taps = taps_at(job, first, channel)


cdef void multiply_points(
    WinogradJob* job, WinogradScratch* own, Py_ssize_t tiles, Py_ssize_t first, Py_ssize_t filters,
    Py_ssize_t channel,
) noexcept nogil:
    """Add the products of up to KC channels to the sums, while fetching the taps that come next."""
    cdef WinogradPlan* plan = &job.plan
    cdef float* table[MR + SLACK]
    cdef GemmArgs args
    cdef Py_ssize_t slivers = divide_up(tiles, MR), fewest = tiles // slivers, point, tile, i
    cdef Py_ssize_t lanes = nn_kernels(job.context).gemm.lanes, vectors = divide_up(filters, lanes)
    cdef Py_ssize_t channels = plan.shape.channels
    cdef float* following = taps_at(job, first, channel + plan.kc)
    if channel + plan.kc >= channels:
        following = taps_at(job, first + filters if first + filters < plan.shape.filters else 0, 0)
    transform_weights(job, own, first, vectors, channel)
    args.left, args.runs, args.depth = table, 1, min(plan.kc, channels - channel)
    args.nr = args.right_step = plan.nr
    args.panel_step, args.columns = POINTS * plan.weight_step, vectors * lanes
    args.row_bias = args.column_bias = NULL
    args.clamp, args.out_step = no_clamp(), plan.nc
    for i in range(MR + SLACK):
        table[i] = own.inputs + channel // plan.kc * POINTS * plan.input_step + i % MR * plan.kc
    # Each point fetches a piece of one of a panel's vectors. A tap has four points, and four bytes.
    args.pace = divide_up(plan.nr, slivers) if following != own.taps else 0
    args.fetch_step = 9 * channels * plan.nr * sizeof(float)
    cdef Py_ssize_t pieces = POINTS * lanes // plan.nr
    for point in range(POINTS):
        args.right, tile = own.weights + point * plan.weight_step, 0
        args.fetch = <char*> (following + point // pieces * lanes * 9 * channels)
        args.fetch += point % pieces * plan.kc * plan.nr
        for i in range(slivers):
            args.rows = fewest + (i < tiles - fewest * slivers)
            args.out = own.sums + point * plan.sum_step + tile * plan.nc
            args.addend = args.out if channel else NULL
            args.shift = point * plan.input_step + tile * plan.kc
            args.next_shift = args.shift + MR * plan.kc
            nn_kernels(job.context).gemm.multiply(&args)
            tile, args.fetch = tile + args.rows, args.fetch + args.pace * args.depth


cdef void multiply_group(WinogradJob* job, float* inputs, Py_ssize_t first, float* sums) noexcept nogil:
    """Sum the products of all channels, for one group of tiles and one vector of filters."""
    cdef WinogradPlan* plan = &job.plan
    cdef TileGroup group = TileGroup(NULL, inputs, sums, 0, plan.sum_step, plan.nc, True)
    cdef Py_ssize_t channel = 0
    while channel < plan.shape.channels:
        group.taps = taps_at(job, first, channel)
        group.channels = min(plan.shape.channels - channel, WINOGRAD_KC)
        nn_kernels(job.context).winograd.multiply_group(&group)
        group.inputs += POINTS * plan.input_step
        group.first, channel = False, channel + WINOGRAD_KC


cdef void transform_output(
    WinogradJob* job, Py_ssize_t index, float* sums, Py_ssize_t first, Py_ssize_t filters, float* unwanted
) noexcept nogil:
    """Turn a tile's sums into finished outputs. Those beyond the image go to `unwanted`."""
    cdef WinogradPlan* plan = &job.plan
    cdef ConvShape* shape = &plan.shape
    cdef TileOutputs tile
    cdef TileCorner corner = corner_of(plan, index)
    cdef Py_ssize_t pixel = (corner.image * shape.y.out + corner.y) * shape.x.out + corner.x, i, at
    for i in range(TILE_SIDE * TILE_SIDE):
        tile.pixels[i], tile.addends[i] = unwanted, job.zeros
        if corner.y + i // TILE_SIDE < shape.y.out and corner.x + i % TILE_SIDE < shape.x.out:
            at = (pixel + i // TILE_SIDE * shape.x.out + i % TILE_SIDE) * shape.filters + first
            tile.pixels[i] = job.data.out + at
            tile.addends[i] = job.data.residual + at if job.data.residual != NULL else NULL
    tile.bias, tile.clamp = job.data.bias + first if job.data.bias != NULL else NULL, plan.epilogue.clamp
    if not isfinite(nn_kernels(job.context).winograd.from_points(sums, plan.sum_step, filters, &tile)):
        raise_flag(&job.spoiled)
    for i in range(TILE_SIDE * TILE_SIDE if has_pass(&plan.epilogue) else 0):
        if tile.pixels[i] != unwanted:
            apply_epilogue(job.context, &plan.epilogue, tile.pixels[i], NULL, 0, filters)


cdef void winograd_task(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    """Convolve up to MC tiles with up to NC filters."""
    cdef WinogradJob* job = <WinogradJob*> argument
    cdef WinogradPlan* plan = &job.plan
    cdef WinogradScratch* own = job.scratch + worker
    cdef Py_ssize_t start = task // plan.tasks_across * plan.mc, tiles = min(plan.mc, plan.tiles - start)
    cdef Py_ssize_t first = task % plan.tasks_across * plan.nc
    cdef Py_ssize_t filters = min(plan.nc, plan.shape.filters - first)
    cdef Py_ssize_t lanes = nn_kernels(job.context).gemm.lanes, tile, i
    if load_flag(&job.spoiled) or not keep_going(job.context, worker):
        return
    if own.start != start or first == 0:  # one task of a block marks its tiles
        for tile in range(GROUP_TILES if plan.grouped else tiles):  # the last tile fills up its group
            transform_input(job, start + min(tile, tiles - 1), own.inputs + tile * plan.kc, first == 0)
    own.start = start
    if plan.grouped:
        for i in range(divide_up(filters, lanes)):
            multiply_group(job, own.inputs, first + i * lanes, own.sums + i * lanes)
    else:
        for i in range(divide_up(plan.shape.channels, plan.kc)):
            multiply_points(job, own, tiles, first, filters, i * plan.kc)
    for tile in range(tiles):
        transform_output(
            job, start + tile, own.sums + tile * plan.nc, first, filters, own.sums + POINTS * plan.sum_step
        )


cdef void choose_tile_blocking(WinogradPlan* plan, Context* context) noexcept nogil:
    """Cut the work into tasks. Only `kc` and `grouped` affect the sums, and they ignore the threads."""
    cdef Py_ssize_t channels = plan.shape.channels, filters = plan.shape.filters
    cdef bint few_weights = channels * filters <= FEW_WEIGHTS
    cdef Py_ssize_t blocks = divide_up(plan.tiles, FEW_TILES if few_weights else MANY_TILES)
    plan.grouped = nn_kernels(context).winograd.multiply_group != NULL and plan.tiles <= GROUP_TILES
    plan.kc, plan.nc = WINOGRAD_KC, max(WINOGRAD_NC // plan.nr, 1) * plan.nr
    if few_weights and not plan.grouped:
        plan.kc, plan.nc = round_up(channels, POINT_GAP), round_up(filters, plan.nr)
    plan.tasks_across = divide_up(filters, plan.nc)
    while blocks * plan.tasks_across % plan.threads != 0 and blocks * plan.tasks_across < 4 * plan.threads:
        blocks += 1
    plan.mc = GROUP_TILES if plan.grouped else divide_up(plan.tiles, blocks)


cdef void carve_winograd(WinogradJob* job, Workspace* workspace) noexcept nogil:
    cdef WinogradPlan* plan = &job.plan
    cdef Py_ssize_t inputs = divide_up(plan.shape.channels, plan.kc) * POINTS * plan.input_step
    cdef Py_ssize_t weights = 0 if plan.grouped else plan.nc // plan.nr * POINTS * plan.weight_step
    cdef Py_ssize_t each = inputs + weights + (POINTS + 1) * plan.sum_step
    cdef float* own = <float*> carve(workspace, 4.0 * plan.threads * each)
    cdef int i
    job.scratch = <WinogradScratch*> carve(workspace, plan.threads * sizeof(WinogradScratch))
    job.zeros = <float*> carve_zeros(workspace, 4.0 * max(plan.shape.channels, plan.nc))
    for i in range(plan.threads if own != NULL else 0):
        job.scratch[i] = WinogradScratch(own, own + inputs, own + inputs + weights, -1, NULL)
        own += each


cdef void prepare_winograd(
    WinogradPlan* plan, Context* context, ConvShape* shape, ActivationSpec activation
) noexcept nogil:
    """Plan a convolution by the WINOGRAD method, of at least one channels-last image."""
    plan.shape, plan.epilogue = shape[0], epilogue_of(activation, True)
    plan.down, plan.across = divide_up(shape.y.out, TILE_SIDE), divide_up(shape.x.out, TILE_SIDE)
    plan.tiles, plan.nr = shape.images * plan.down * plan.across, nr_for(context, shape.filters)
    cdef double weights = <double> POINTS * shape.channels * shape.filters
    plan.threads = gemm_threads(context, weights * (plan.tiles + WEIGHT_TRANSFORM_COST))
    choose_tile_blocking(plan, context)
    plan.input_step = GROUP_TILES * WINOGRAD_KC if plan.grouped else plan.mc * plan.kc + POINT_GAP
    plan.weight_step = plan.kc * plan.nr + POINT_GAP
    plan.sum_step = round_up(plan.mc * plan.nc, POINT_GAP) + POINT_GAP
    cdef Workspace workspace = measuring()
    cdef WinogradJob job
    job.plan = plan[0]
    carve_winograd(&job, &workspace)
    plan.workspace = workspace.size


cdef void run_winograd(
    WinogradPlan* plan, Context* context, LayerData* data, float* peaks, char* marks, char* workspace
) noexcept nogil:
    """Convolve with weights that were packed by channel on this tier, and have these `weight_peaks`.

    `out` overlaps nothing. `marks` gets a byte for each tile, which is 1 where `out` must be done again: at
    the tiles with an outlier, or everywhere if the method overflows or would spread an infinity or NaN.
    """
    cdef WinogradJob job = WinogradJob(plan[0], context, data[0], peaks, marks, NULL, NULL, False)
    cdef Workspace parts = within(workspace)
    carve_winograd(&job, &parts)
    parallel_for(winograd_task, &job, divide_up(plan.tiles, plan.mc) * plan.tasks_across, plan.threads)
    if job.spoiled:
        memset(marks, 1, plan.tiles)


cdef class PreparedWinograd(PreparedLayer):
    """A convolution by Winograd's method. A call also takes the `weight_peaks`, and returns the marks.

    They are booleans of shape (images, rows of tiles, columns of tiles); see `run_winograd`.
    """

    cdef WinogradPlan plan

    def __cinit__(self, tuple shape not None, tuple activation not None, /):
        cdef ConvShape converted = conv_shape_of(shape)
        prepare_winograd(&self.plan, &self.context, &converted, spec_of(activation))
        self.expect_images(&converted)
        self.workspace, self.nr = self.plan.workspace, nn_kernels(&self.context).gemm.lanes
        self.weights_size = 9 * converted.channels * round_up(converted.filters, self.nr)

    def __call__(
        self, cnp.ndarray source not None, cnp.ndarray weights not None, cnp.ndarray bias,
        cnp.ndarray residual, cnp.ndarray out not None, cnp.ndarray peaks not None, /,
    ):
        cdef Context context
        cdef PreparedWinograd layer = <PreparedWinograd> self.for_caller(&context)
        cdef LayerData data = layer.data_of(source, weights, bias, residual, out)
        cdef float* peak_values = floats_of(peaks, layer.plan.shape.channels)
        cdef cnp.npy_intp[3] shape = [layer.plan.shape.images, layer.plan.down, layer.plan.across]
        cdef cnp.ndarray marks = cnp.PyArray_EMPTY(3, shape, cnp.NPY_BOOL, 0)
        cdef char* workspace = reserve(&context, layer.workspace)
        check(&context)
        with nogil:
            run_winograd(&layer.plan, &context, &data, peak_values, marks.data, workspace)
        release(workspace)
        check(&context)
        return marks


def weight_peaks(cnp.ndarray weights not None):
    """Return the largest magnitude of each channel's weights, which are packed for Winograd's method."""
    cdef Context context
    open_context(&context)
    cdef Py_ssize_t lanes = nn_kernels(&context).gemm.lanes
    if cnp.PyArray_NDIM(weights) != 4 or cnp.PyArray_DIM(weights, 3) != lanes:
        raise ValueError("the weights were packed for another shape or tier")
    cdef cnp.npy_intp vectors = cnp.PyArray_DIM(weights, 1), channels = cnp.PyArray_DIM(weights, 2) // 9
    cdef float* taps = floats_of(weights, vectors * channels * 9 * lanes)
    cdef cnp.ndarray peaks = new_array(1, &channels, weights.descr)
    with nogil:
        nn_kernels(&context).winograd_outliers.weight_peaks(taps, channels, vectors, <float*> peaks.data)
    return peaks
