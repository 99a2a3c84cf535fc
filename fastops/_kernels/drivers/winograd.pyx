"""3x3 convolution of channels-last images by Winograd's method.

A task transforms a block of tiles into points. Then, for some filters at a time, it makes one matrix product
per point and transforms the sums back.
"""

cimport numpy as cnp
from libc.math cimport isfinite

from fastops._kernels.drivers.context cimport (
    LINE, Context, allocate, check, divide_up, floats_of, keep_going, load_flag, open_context, raise_flag,
    release, reserve, round_up, threads_for,
)
from fastops._kernels.drivers.epilogue cimport Epilogue, epilogue_of, finish, no_clamp
from fastops._kernels.drivers.product cimport nanoseconds_for, packed_size, panel_for
from fastops._kernels.drivers.sliding cimport Axis, axis_of
from fastops._kernels.micro.gemm cimport ROWS, SLACK, Strip
from fastops.runtime._pool cimport parallel_for

cnp.import_array()

cdef enum:
    MOST_POINTS = 36
    PAD = 16  # floats in a cache line; one between points keeps them out of each other's cache sets
    FILTERS = 64  # at a time
    FEW_TILES = 24  # in a block, when the weights stay in cache
    MANY_TILES = 66  # when they must be fetched again for each block
    CACHED_WEIGHTS = 256 * 1024  # floats

cdef struct Job:
    Context* context
    Axis y, x
    float* source
    float* weights  # [panel][point][channel][filter]
    float* bias
    float* residual
    float* out
    float* zeros
    Epilogue epilogue
    int side, points
    Py_ssize_t channels, filters, panel, down, across, tiles
    Py_ssize_t block, width  # tiles and filters at a time
    Py_ssize_t parts, part  # tasks for one block, and the filters of each
    Py_ssize_t input_step, sum_step  # from one point to the next
    float* scratch
    Py_ssize_t scratch_step
    bint spoiled

cdef struct Corner:
    Py_ssize_t image, y, x


cdef inline Corner corner_of(Job* job, Py_ssize_t tile) noexcept nogil:
    cdef Py_ssize_t row = tile // job.across
    return Corner(row // job.down, row % job.down * job.side, tile % job.across * job.side)


cdef void transform(Job* job, Py_ssize_t tile, float* inputs) noexcept nogil:
    cdef float* pixels[MOST_POINTS]
    cdef Corner corner = corner_of(job, tile)
    cdef Py_ssize_t n = job.side + 2, i, j, y, x
    cdef float* image = job.source + corner.image * job.y.size * job.x.size * job.channels
    for i in range(n):
        for j in range(n):
            y, x = corner.y + i - job.y.before, corner.x + j - job.x.before
            pixels[i * n + j] = job.zeros
            if 0 <= y < job.y.size and 0 <= x < job.x.size:
                pixels[i * n + j] = image + (y * job.x.size + x) * job.channels
    job.context.winograd.to_points(job.side, pixels, job.channels, inputs, job.input_step)


cdef void multiply_points(
    Job* job, float* inputs, Py_ssize_t tiles, Py_ssize_t first, Py_ssize_t filters, float* sums
) noexcept nogil:
    cdef float* table[ROWS + SLACK]
    cdef Strip strip
    cdef Py_ssize_t strips = divide_up(tiles, ROWS), size = job.channels * job.panel, point, tile, i, r
    strip.left, strip.runs, strip.depth = table, 1, job.channels
    strip.panel = strip.right_step = job.panel
    strip.panel_step, strip.columns, strip.out_step = job.points * size, filters, job.width
    strip.row_bias = strip.column_bias = strip.addend = NULL
    strip.clamp, strip.shift, strip.next_shift = no_clamp(), 0, ROWS * round_up(job.channels, PAD)
    for r in range(SLACK):
        table[ROWS + r] = inputs
    for point in range(job.points):
        strip.right, tile = job.weights + first * job.points * job.channels + point * size, 0
        for i in range(strips):
            strip.rows = divide_up(tiles - tile, strips - i)
            strip.ahead = size * sizeof(float) + i * LINE if i * PAD < job.panel else 0
            strip.out = sums + point * job.sum_step + tile * job.width
            for r in range(strip.rows):
                table[r] = inputs + point * job.input_step + (tile + r) * round_up(job.channels, PAD)
            job.context.gemm.multiply(&strip)
            tile += strip.rows


cdef void transform_back(
    Job* job, Py_ssize_t tile, float* sums, Py_ssize_t first, Py_ssize_t filters, float* unwanted
) noexcept nogil:
    cdef float* pixels[MOST_POINTS]
    cdef Corner corner = corner_of(job, tile)
    cdef Py_ssize_t at = ((corner.image * job.y.out + corner.y) * job.x.out + corner.x) * job.filters + first
    cdef Py_ssize_t i, j
    for i in range(job.side):
        for j in range(job.side):
            pixels[i * job.side + j] = unwanted
            if corner.y + i < job.y.out and corner.x + j < job.x.out:
                pixels[i * job.side + j] = job.out + at + (i * job.x.out + j) * job.filters
    cdef float witness = job.context.winograd.from_points(
        job.side, sums, job.sum_step, filters, job.bias + first if job.bias != NULL else NULL,
        job.epilogue.clamp, pixels,
    )
    if not isfinite(witness):
        raise_flag(&job.spoiled)
    for i in range(job.side * job.side):
        if pixels[i] != unwanted:
            finish(job.context, &job.epilogue, job.out, job.residual, pixels[i] - job.out, filters)


cdef void run_task(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef Job* job = <Job*> argument
    cdef Py_ssize_t start = task // job.parts * job.block, tiles = min(job.block, job.tiles - start), tile
    cdef Py_ssize_t first = task % job.parts * job.part, end = min(first + job.part, job.filters), filters
    cdef float* inputs = job.scratch + worker * job.scratch_step
    cdef float* sums = inputs + job.points * job.input_step
    if load_flag(&job.spoiled) or not keep_going(job.context, worker):
        return
    for tile in range(tiles):
        transform(job, start + tile, inputs + tile * round_up(job.channels, PAD))
    while first < end and keep_going(job.context, worker):
        filters = min(job.width, end - first)
        multiply_points(job, inputs, tiles, first, filters, sums)
        for tile in range(tiles):
            transform_back(
                job, start + tile, sums + tile * job.width, first, filters, sums + job.points * job.sum_step
            )
        first += filters


cdef void run(Job* job) noexcept nogil:
    cdef Context* context = job.context
    cdef Py_ssize_t weights = job.points * job.channels * job.filters
    cdef Py_ssize_t panels = divide_up(job.filters, job.panel)
    cdef int threads = threads_for(context, nanoseconds_for(context, <double> weights * (job.tiles + 12)))
    cdef Py_ssize_t blocks = divide_up(job.tiles, FEW_TILES if weights <= CACHED_WEIGHTS else MANY_TILES)
    job.parts = 1
    if blocks < threads and weights > CACHED_WEIGHTS:  # each thread then fetches only its share of them
        job.parts = min(divide_up(threads, blocks), panels)
    if blocks * job.parts < threads or job.parts == 1:
        blocks = round_up(blocks, divide_up(threads, job.parts))
    job.block, job.part = divide_up(job.tiles, blocks), divide_up(panels, job.parts) * job.panel
    job.parts, job.width = divide_up(job.filters, job.part), max(FILTERS // job.panel, 1) * job.panel
    job.input_step = job.block * round_up(job.channels, PAD) + PAD
    job.sum_step = round_up(job.block * job.width, PAD) + PAD
    job.scratch_step = job.points * (job.input_step + job.sum_step) + round_up(job.width, PAD)
    job.scratch = <float*> reserve(context, <double> threads * job.scratch_step * sizeof(float))
    job.zeros = <float*> allocate(context, job.channels * sizeof(float))
    if not context.out_of_memory:
        parallel_for(run_task, job, divide_up(job.tiles, job.block) * job.parts, threads)
    release(<char*> job.scratch)
    release(<char*> job.zeros)


def convolve(
    cnp.ndarray source not None, cnp.ndarray weights not None, cnp.ndarray bias, cnp.ndarray residual,
    tuple activation, cnp.ndarray out not None, axes, int side,
):
    """Returns False, with `out` unfinished, if the method overflows or would spread an infinity or NaN."""
    cdef Context context
    cdef Job job
    open_context(&context)
    job.context, job.y, job.x, job.spoiled = &context, axis_of(axes[0]), axis_of(axes[1]), False
    job.side, job.points = side, (side + 2) * (side + 2)
    job.channels, job.filters = cnp.PyArray_DIM(source, 3), cnp.PyArray_DIM(out, 3)
    job.down, job.across = divide_up(job.y.out, side), divide_up(job.x.out, side)
    job.tiles, job.panel = len(source) * job.down * job.across, panel_for(&context, job.filters)
    job.source = floats_of(source, len(source) * job.y.size * job.x.size * job.channels)
    job.weights = floats_of(weights, packed_size(&context, job.points * job.channels, job.filters))
    job.out = floats_of(out, len(source) * job.y.out * job.x.out * job.filters)
    job.bias, job.residual = floats_of(bias, job.filters), floats_of(residual, cnp.PyArray_SIZE(out))
    job.epilogue = epilogue_of(activation, residual is None)
    with nogil:
        run(&job)
    check(&context)
    return not job.spoiled


def finite_points(int side):
    """Where the kernels interpolate, besides infinity."""
    cdef Context context
    open_context(&context)
    near, far = context.winograd.near, context.winograd.far
    return [0.0, 1.0, -1.0] if side == 2 else [0.0, near, -near, far, -far]
