"""The bilateral filter over a disc.

Two pixels give each other the same weight, so it is computed once. Each row is weighed against itself and the
rows below it, one chord of the disc at a time, and adds to both rows' sums. A band starts a radius early, so
that every output gets its terms in the same order.
"""

cimport numpy as cnp
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport M_LN2, sqrt
from libc.string cimport memset

from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.borders cimport CONSTANT, REFLECT, Mode
from fastops._kernels.core.context cimport LINE, Context, divide_up, round_up
from fastops._kernels.core.drivers cimport check, keep_going, open_context, place_tile, release, reserve
from fastops._kernels.core.micro.convert cimport F32, F64
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.row_io cimport Tile
from fastops._kernels.core.workspace cimport Workspace, carve, carve_zeros, measuring, within
from fastops._kernels.vision.micro.bilateral cimport WEIGHED_VECTORS, BilateralKernels, Chord
from fastops._kernels.vision.micro.kernels cimport VisionKernels


cdef double BILATERAL_NS = 0.1  # an estimate, for each element and neighbour

cdef enum:
    PIECE_PIXELS = 256  # the weights of a short chord then stay in the first-level cache
    LONG_CHORD = 64  # from which on Ctrl-C is looked for within a row

cdef struct BilateralWorker:  # whose two rings have radius + 1 rows
    char* pixels
    char* sums
    char* weights
    char* raw
    double* nearness
    Tile tile
    int number

cdef struct BilateralPlan:
    BilateralKernels* kernels
    Planes source, target
    Bands bands
    bint in_float64
    bint shares  # weights; on a narrow image, their margins would cost more than weighing twice
    # In elements. A piece's weights have a margin on either side, and a plane twice that before its pixels.
    Py_ssize_t radius, margin, piece, plane, weight_row
    double falloff  # of the spatial weight's base-2 logarithm, with the square of the distance
    double steepness  # the colour weight's falls with the square of this times the distance
    BilateralWorker* workers


cdef inline char* ring_row(BilateralPlan* plan, char* ring, Py_ssize_t planes, Py_ssize_t y) noexcept nogil:
    """Return the first pixel of row y, which is at least -radius."""
    cdef Py_ssize_t slot = (y + plan.radius) % (plan.radius + 1)
    return ring + (slot * planes * plan.plane + 2 * plan.margin) * plan.source.codec.work_size


cdef void pair_rows(
    BilateralPlan* plan, BilateralWorker* worker, Py_ssize_t y, Py_ssize_t down, Band* band
) noexcept nogil:
    """Weigh row y against the one so far down, and add to the sums of each that is in the band."""
    cdef Py_ssize_t size = plan.source.codec.work_size, channels = plan.source.channels
    cdef Py_ssize_t margin = plan.margin if plan.shares else 0
    cdef Py_ssize_t last = <Py_ssize_t> sqrt(<double> plan.radius * plan.radius - <double> down * down)
    cdef Py_ssize_t first = -last if down else 1, x = 0, count, tap
    cdef char* here = ring_row(plan, worker.pixels, channels, y)
    cdef char* there = ring_row(plan, worker.pixels, channels, y + down)
    cdef char* own_sums = ring_row(plan, worker.sums, channels + 2, y)
    cdef char* other_sums = ring_row(plan, worker.sums, channels + 2, y + down)
    cdef Chord whole = Chord(last - first + 1, channels, plan.plane, worker.weights, plan.weight_row, 1)
    cdef Chord forth = whole, back = whole
    back.step = -1
    if plan.shares:  # a pixel there finds each neighbour's weight at that neighbour
        forth.weights = worker.weights + margin * size
        back.weights, back.weight_step = worker.weights + (margin - first) * size, plan.weight_row - 1
    for tap in range(first, last + 1):
        worker.nearness[tap - first] = max(-plan.falloff * (tap * tap + down * down), -1e4)
    while x < plan.source.width:
        if last >= <int> LONG_CHORD and not keep_going(plan.bands.context, worker.number):
            return
        count = min(plan.piece, plan.source.width - x)
        plan.kernels.weigh[plan.in_float64](
            &whole, here + (x - margin) * size, there + (x - margin + first) * size, worker.nearness,
            plan.steepness, count + 2 * margin,
        )
        if y >= band.start:
            plan.kernels.add[plan.in_float64](
                &forth, here + x * size, there + (x + first) * size, own_sums + x * size, count
            )
        if y + down < band.end and not plan.shares:
            plan.kernels.weigh[plan.in_float64](
                &back, there + x * size, here + (x - first) * size, worker.nearness, plan.steepness, count
            )
        if y + down < band.end:
            plan.kernels.add[plan.in_float64](
                &back, there + x * size, here + (x - first) * size, other_sums + x * size, count
            )
        x += count


cdef void store_means(
    BilateralPlan* plan, BilateralWorker* worker, Py_ssize_t image, Py_ssize_t y
) noexcept nogil:
    cdef Py_ssize_t channels = plan.source.channels, pitch = plan.plane * plan.source.codec.work_size
    cdef Chord planes = Chord(0, channels, plan.plane, NULL, 0, 0)
    cdef char* sums = ring_row(plan, worker.sums, channels + 2, y)
    cdef char* row = ring_row(plan, worker.pixels, channels, y)
    plan.kernels.finish[plan.in_float64](&planes, row, sums, plan.source.width)
    store_channels(&plan.target, &worker.tile, image, y, worker.raw, sums + 2 * pitch, pitch)


cdef void enter_row(
    BilateralPlan* plan, BilateralWorker* worker, Py_ssize_t image, Py_ssize_t y
) noexcept nogil:
    """Load a row into the ring, and clear its sums."""
    cdef Planes* source = &plan.source
    cdef Py_ssize_t size = source.codec.work_size, channel
    cdef char* row = ring_row(plan, worker.pixels, source.channels, y) - plan.radius * size
    cdef char* sums = ring_row(plan, worker.sums, source.channels + 2, y)
    memset(sums, 0, source.width * size)
    for channel in range(source.channels):
        memset(sums + (channel + 2) * plan.plane * size, 0, source.width * size)
    load_channels(source, &worker.tile, image, y, worker.raw, row, plan.plane * size)


cdef void bilateral_task(void* job, Py_ssize_t task, int number) noexcept nogil:
    cdef BilateralPlan* plan = <BilateralPlan*> job
    cdef BilateralWorker* worker = plan.workers + number
    cdef Band band = band_of(&plan.bands, task)
    cdef Py_ssize_t first = band.start - plan.radius, down, y
    place_tile(&worker.tile, &plan.source.roles, 0, plan.source.width)
    for y in range(first, band.start):
        enter_row(plan, worker, band.image, y)
    for y in range(first, band.end):
        if not row_is_wanted(&plan.bands, number, y - first):
            return
        enter_row(plan, worker, band.image, y + plan.radius)
        for down in range(max(band.start - y, 0), plan.radius + 1):
            if y >= band.start or y + down < band.end:
                pair_rows(plan, worker, y, down, &band)
        if y >= band.start:
            store_means(plan, worker, band.image, y)


cdef double lay_out_bilateral(BilateralPlan* plan, Workspace workspace) noexcept nogil:
    """Carve the memory of a run, and return its size."""
    cdef double size = plan.source.codec.work_size, ring = (plan.radius + 1) * size * plan.plane
    cdef BilateralWorker unplaced
    cdef BilateralWorker* worker
    cdef int number
    plan.workers = <BilateralWorker*> carve(&workspace, plan.bands.threads * sizeof(BilateralWorker))
    for number in range(plan.bands.threads):
        worker = plan.workers + number if plan.workers else &unplaced
        worker.pixels = carve_zeros(&workspace, ring * plan.source.channels)
        worker.sums = carve_zeros(&workspace, ring * (plan.source.channels + 2))
        worker.weights = carve_zeros(&workspace, (2 * plan.radius + 1) * size * plan.weight_row)
        worker.raw = carve(&workspace, raw_bytes(&plan.source))
        worker.nearness = <double*> carve(&workspace, 8.0 * (2 * plan.radius + 1))
        worker.tile.borders = <Py_ssize_t*> carve(&workspace, 16.0 * plan.radius)
        worker.number = number
    return workspace.size


cdef void prepare_bilateral(
    BilateralPlan* plan, Context* context, VisionKernels* kernels, Py_ssize_t radius, double space,
    double color, Mode mode,
) noexcept nogil:
    """Plan the filter with these two sigmas, between a source and a target that are already viewed."""
    cdef Planes* source = &plan.source
    cdef Py_ssize_t lanes = kernels.fft.lanes[plan.in_float64], block = <int> WEIGHED_VECTORS * lanes
    source.roles.x.window = Window(radius, radius, mode, True)
    read_as(source, context, F64 if plan.in_float64 else F32)
    write_from(&plan.target, context, source.codec.work)
    plan.kernels, plan.radius, plan.falloff = kernels.bilateral, radius, 1 / (2 * M_LN2 * space * space)
    plan.steepness = min(1 / (sqrt(2 * M_LN2) * color), DBL_MAX if plan.in_float64 else FLT_MAX)
    plan.margin = round_up(radius, lanes)
    cdef Py_ssize_t pieces = divide_up(source.width, max(<Py_ssize_t> PIECE_PIXELS, 4 * radius))
    plan.shares = round_up(source.width + 2 * plan.margin, block) <= 2 * round_up(source.width, block)
    plan.weight_row = round_up(divide_up(source.width, pieces) + 2 * plan.margin * plan.shares, block)
    plan.piece = plan.weight_row - 2 * plan.margin * plan.shares  # a multiple of SUMMED_VECTORS
    # An odd number of cache lines spreads the planes over the cache.
    cdef Py_ssize_t line = <int> LINE // source.codec.work_size
    plan.plane = round_up(source.width + 4 * plan.margin + block, 2 * line) + line
    cdef double row_nanoseconds = BILATERAL_NS * (3.0 * radius * radius + 8) * source.width * source.channels
    plan.bands = plan_bands(context, source.images, source.height, 16 * (radius + 1), row_nanoseconds)


def smooth_bilaterally(
    cnp.ndarray source, cnp.ndarray target, Py_ssize_t radius, double space, double color, int mode,
    double cval, bint in_float64,
):
    """Filter (N, H, W, C) images into an array apart from them. `space` and `color` are the two sigmas."""
    cdef Context context
    cdef BilateralPlan plan
    view_planes(source, &plan.source, False)
    view_planes(target, &plan.target, True)
    if not cnp.PyArray_SAMESHAPE(source, target):
        raise ValueError("the target must have the source's shape")
    if not (0 <= radius < 1 << 20 and <int> REFLECT <= mode <= <int> CONSTANT and space > 0 and color > 0):
        raise ValueError("the radius, the mode or a sigma is out of range")
    open_context(&context)
    plan.in_float64, plan.source.cval = in_float64, cval
    prepare_bilateral(&plan, &context, vision_kernels(), radius, space, color, <Mode> mode)
    cdef char* workspace = reserve(&context, lay_out_bilateral(&plan, measuring()))
    if workspace != NULL:
        with nogil:
            lay_out_bilateral(&plan, within(workspace))
            share_tasks(&context, bilateral_task, &plan, plan.bands.tasks, plan.bands.threads)
        release(workspace)
    check(&context)
