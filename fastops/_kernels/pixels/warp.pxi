"""Samples a batch of images at the coordinates that a matrix or two arrays give for each output."""

cimport numpy as cnp
from libc.math cimport fabs, isfinite
from libc.stdint cimport int32_t, uint32_t, uint8_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from fastops._kernels.core.borders cimport CONSTANT, MIRROR, NEAREST, REFLECT, WRAP, Mode
from fastops._kernels.core.context cimport LINE, Context, divide_up
from fastops._kernels.core.drivers cimport check, open_context, release, reserve
from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8
from fastops._kernels.core.schedule cimport run_schedule, schedule_with_scratch, worker_part, workspace_for
from fastops._kernels.pixels.batches cimport Batch
from fastops._kernels.pixels.micro.warp cimport (
    AFFINE, FLOAT32_MAPS, FLOAT64_MAPS, GROUP, GROUPS_AHEAD, MOST_TAPS, NEAR, PERSPECTIVE, Block, Border,
    Group, Groups, Map, MapKind, Taps, Source, prefetch_group, spare_pixels,
)
from fastops._kernels.pixels.warp cimport Maps, WarpImage, WarpJob, WarpPlan


cdef extern from "Python.h":
    const bint IS_LITTLE_ENDIAN "PY_LITTLE_ENDIAN"

NARROWEST_WARP = <int> GROUP

cdef enum:
    BLOCK_GROUPS = 128  # that are located at a time; a list of them fits the first-level cache
    LISTED_GROUPS = 2 * BLOCK_GROUPS + GROUPS_AHEAD
    TILE_SIDE = 64
    WIDE_TILE_ROWS = 16
    PATCH_BYTES = 8192
    LARGEST_MOVE = 16  # bytes of a pixel that are copied with a constant size

# Pixels of the usual sizes, as types, so that each gets its own loops.
cdef struct ThreeBytes:
    uint8_t values[3]

cdef struct ThreeWords:
    uint32_t values[3]

cdef struct AnyPixel:
    uint8_t first

ctypedef fused sized:
    uint8_t
    ThreeBytes
    uint32_t
    ThreeWords
    AnyPixel

# Estimates, which decide only how the work is shared among threads.
cdef double NS_PER_LOCATED_PIXEL = 0.3, NS_PER_TAP = 0.08, EXACT_SLOWDOWN = 6
cdef double GENTLE_SLOPE = 0.05  # which a map is taken to have


cdef inline void copy_groups(
    char* source, Group* groups, Py_ssize_t count, Py_ssize_t pixel, size_t move
) noexcept nogil:
    """Copy the nearest pixels. All but the last of a group go as `move` bytes, which may be a few more."""
    cdef Py_ssize_t i, lane
    cdef size_t exact = pixel
    cdef char* out
    for i in range(count):
        out = groups[i].out
        if 2 < pixel <= LARGEST_MOVE:
            prefetch_group(source, &groups[i + GROUPS_AHEAD], pixel)
        for lane in range(<int> GROUP):
            memcpy(out + lane * pixel, source + groups[i].x[lane], move if lane < GROUP - 1 else exact)


cdef inline void copy_windows(WarpImage* image, Taps* taps, int count, char* out, sized* _) noexcept nogil:
    """Copy each lane's window of `count` by `count` pixels, with its borders and with no branch."""
    cdef size_t pixel = sizeof(sized)
    if sized is AnyPixel:
        pixel = image.plan.source.pixel
    cdef size_t width = image.plan.source.width, height = image.plan.source.height, fill = <size_t> image.fill
    cdef size_t origin = <size_t> image.map.source - fill, step = image.plan.source.step, x, y, row, row_mask
    cdef size_t columns[<int> MOST_TAPS]
    cdef size_t masks[<int> MOST_TAPS]
    # Three bytes go as four, into a patch: with the byte after them, or at a row's end with the one before.
    cdef bint as_words = sizeof(sized) == 3 and count > 1 and width > 1 and IS_LITTLE_ENDIAN
    cdef size_t early[<int> MOST_TAPS]
    cdef uint32_t word
    cdef char* tap
    cdef int lane, r, k
    for lane in range(<int> GROUP):
        for k in range(count):
            x = taps.x[k][lane]
            early[k] = x == width - 1
            columns[k], masks[k] = x * pixel, 0 - <size_t> (x < width)
        for r in range(count):
            y = taps.y[r][lane]
            row, row_mask = origin + y * step, 0 - <size_t> (y < height)
            for k in range(count):
                tap = <char*> (fill + ((row + columns[k]) & row_mask & masks[k]))
                if as_words:
                    memcpy(&word, tap - early[k], 4)
                    word >>= 8 * early[k]
                    memcpy(out, &word, 4)
                else:
                    memcpy(out, tap, pixel)
                out += pixel


cdef void copy_nearest(char* source, Group* groups, Py_ssize_t count, Py_ssize_t pixel) noexcept nogil:
    """Copy the groups' pixels, the usual sizes by moves of a constant size."""
    if pixel == 1:
        copy_groups(source, groups, count, 1, 1)
    elif pixel == 2:
        copy_groups(source, groups, count, 2, 2)
    elif pixel == 3:
        copy_groups(source, groups, count, 3, 4)
    elif pixel == 4:
        copy_groups(source, groups, count, 4, 4)
    elif pixel == 6:
        copy_groups(source, groups, count, 6, 8)
    elif pixel == 8:
        copy_groups(source, groups, count, 8, 8)
    elif pixel == 12:
        copy_groups(source, groups, count, 12, 16)
    else:
        copy_groups(source, groups, count, pixel, pixel)


cdef void copy_sized(WarpImage* image, Taps* taps, char* out, sized* _) noexcept nogil:
    if image.plan.taps == 1:
        copy_windows(image, taps, 1, out, _)
    elif image.plan.taps == 2:
        copy_windows(image, taps, 2, out, _)
    else:
        copy_windows(image, taps, 4, out, _)


cdef void copy_with_borders(WarpImage* image, Taps* taps, char* out) noexcept nogil:
    cdef Py_ssize_t pixel = image.plan.source.pixel
    if pixel == 1:
        copy_sized(image, taps, out, <uint8_t*> NULL)
    elif pixel == 3:
        copy_sized(image, taps, out, <ThreeBytes*> NULL)
    elif pixel == 4:
        copy_sized(image, taps, out, <uint32_t*> NULL)
    elif pixel == 12:
        copy_sized(image, taps, out, <ThreeWords*> NULL)
    else:
        copy_windows(image, taps, image.plan.taps, out, <AnyPixel*> NULL)


cdef inline void fill_sized(Groups* groups, char* constants, size_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(groups.outsides):
        memcpy(groups.outside[i], constants, size)


cdef void fill_outside(Groups* groups, char* constants, Py_ssize_t pixel) noexcept nogil:
    """Store a group's worth of `constants` in each group that lies outside."""
    if pixel == 1:
        fill_sized(groups, constants, GROUP)
    elif pixel == 3:
        fill_sized(groups, constants, 3 * GROUP)
    elif pixel == 4:
        fill_sized(groups, constants, 4 * GROUP)
    else:
        fill_sized(groups, constants, pixel * GROUP)


cdef void redo_exactly(WarpImage* image, char* out, Py_ssize_t count) noexcept nogil:
    """Make `count` outputs from that at `out` on."""
    cdef Py_ssize_t offset = out - image.target, step = image.plan.target.step
    warp_exactly(image, offset // step, offset % step // image.plan.target.pixel, count)


cdef void sample_groups(
    WarpImage* image, char* source, Py_ssize_t step, Group* groups, Py_ssize_t count
) noexcept nogil:
    """Interpolate. If a result is not finite, a difference may have overflowed, or a weight have been 0.

    The careful sampler then takes over, and what it doubts is redone in float64. A NaN at the tap before the
    coordinate, whose weight is never 0, rightly gives a NaN.
    """
    cdef Py_ssize_t channels = image.plan.source.channels, i, lane, c
    cdef float* results
    cdef float* centre
    image.careful = image.careful or image.plan.sample(source, step, channels, groups, count)
    if not (image.careful and image.plan.careful_sample(source, step, channels, groups, count)):
        return
    source += step + image.plan.source.pixel  # only a cubic is left in doubt
    for i in range(count):
        for lane in range(<int> GROUP):
            results, centre = <float*> groups[i].out + lane * channels, <float*> (source + groups[i].x[lane])
            for c in range(channels):
                if not isfinite(results[c]) and centre[c] == centre[c]:
                    redo_exactly(image, <char*> results, 1)
                    break


cdef void warp_across_edges(WarpImage* image, Group* groups, Py_ssize_t count, char* patch) noexcept nogil:
    """Make groups whose windows do not all lie inside, from copies of those windows in `patch`."""
    cdef WarpPlan* plan = image.plan
    cdef Py_ssize_t step = plan.taps * plan.source.pixel, window = plan.taps * step, held = 0, i, lane
    cdef Group* first = groups
    cdef Taps taps
    for i in range(count):
        if not plan.kernels.find_taps(&groups[i], plan.borders, plan.taps, &taps) and plan.mode != CONSTANT:
            redo_exactly(image, groups[i].out, GROUP)
        elif plan.taps == 1:
            copy_with_borders(image, &taps, groups[i].out)
        else:
            copy_with_borders(image, &taps, patch + held * GROUP * window)
            if first + held != groups + i:
                first[held] = groups[i]
            for lane in range(<int> GROUP):
                first[held].x[lane] = <int32_t> ((held * GROUP + lane) * window)
            held += 1
        if held == plan.patched or (held and i == count - 1):
            sample_groups(image, patch, step, first, held)
            first, held = groups + i + 1, 0


cdef void warp_tile(
    WarpImage* image, Block tile, Groups* groups, char* constants, char* patch
) noexcept nogil:
    cdef WarpPlan* plan = image.plan
    cdef Py_ssize_t end = tile.top + tile.rows, most = <int> BLOCK_GROUPS // divide_up(tile.columns, GROUP)
    while tile.top < end:
        tile.rows = 1 if plan.exact else min(most, end - tile.top)
        if plan.taps > 1 and plan.kind == F64:
            warp_doubles(image, tile.top, tile.left, tile.columns)
        elif plan.exact:
            warp_exactly(image, tile.top, tile.left, tile.columns)
        else:
            plan.kernels.locate(plan.map_kind, &image.map, &tile, &plan.window, groups)
            if plan.taps == 1:
                copy_nearest(
                    image.map.source, groups.inside + groups.copied, groups.insides - groups.copied,
                    plan.source.pixel,
                )
            else:
                sample_groups(image, image.map.source, plan.source.step, groups.inside, groups.insides)
            fill_outside(groups, constants, plan.source.pixel)
            warp_across_edges(image, groups.across, groups.acrosses, patch)
        tile.top += tile.rows


cdef inline WarpImage image_of(WarpJob* job, Py_ssize_t number, char* fill) noexcept nogil:
    cdef Map map = job.maps.first
    map.source = job.source + number * job.plan.source.image_step
    map.matrix += number * job.maps.matrix_step
    map.x, map.y = map.x + number * job.maps.x_step, map.y + number * job.maps.y_step
    return WarpImage(job.plan, job.target + number * job.plan.target.image_step, map, fill, False)


cdef inline Block tile_of(WarpPlan* plan, Py_ssize_t number, char* target) noexcept nogil:
    """Return a tile of one image. The last of a band also has the columns that would not fill a group."""
    cdef Py_ssize_t top = number // plan.tiles_across * plan.tile_rows, across = number % plan.tiles_across
    cdef Py_ssize_t left = across * plan.tile_columns
    return Block(
        top, min(plan.tile_rows, plan.target.height - top), left,
        plan.target.width - left if across == plan.tiles_across - 1 else plan.tile_columns,
        target, plan.target.step, plan.target.pixel,
    )


cdef void warp_tiles(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef WarpJob* job = <WarpJob*> argument
    cdef WarpPlan* plan = job.plan
    cdef Py_ssize_t tiles = plan.bands * plan.tiles_across, pixel = plan.source.pixel, i
    cdef Group* lists = <Group*> worker_part(&plan.schedule, job.workspace, worker)
    cdef Groups groups = Groups(lists, lists + BLOCK_GROUPS, <char**> (lists + LISTED_GROUPS), 0, 0, 0, 0)
    cdef char* constants = <char*> (groups.outside + BLOCK_GROUPS)
    cdef WarpImage image
    for i in range(<int> GROUP):
        memcpy(constants + i * pixel, job.fill, pixel)
    for i in range(start, end):
        image = image_of(job, i // tiles, constants + pixel)  # so that the bytes beside it can be read
        warp_tile(
            &image, tile_of(plan, i % tiles, image.target), &groups, constants, constants + GROUP * pixel
        )


cdef Border border_along(Py_ssize_t length, Mode mode) noexcept nogil:
    cdef float unfolded = 1e30, period
    if mode == CONSTANT:
        return Border(0, 0, unfolded, -1, length)
    if mode == NEAREST or length == 1:
        return Border(0, 0, unfolded, 0, length - 1)
    period = length if mode == WRAP else 2 * length - 2 * (mode == MIRROR)
    return Border(period, 1 / period, unfolded if mode == WRAP else period - (mode == REFLECT), 0, length - 1)


cdef void plan_windows(WarpPlan* plan) noexcept nogil:
    """Describe the source for the vector loops, unless they cannot take it."""
    cdef Batch* source = &plan.source
    cdef int taps = plan.taps, spare
    cdef double span = <double> llabs(source.step) * source.height + source.width * source.pixel
    cdef bint has_offsets = span < 2.0 ** 31  # or else every window is copied
    plan.exact = (taps > 1 and plan.kind == F64) or max(source.width, source.height) > NEAR - 2 * MOST_TAPS
    plan.exact |= source.pixel > 2 ** 20  # or the offsets into a patch could overflow
    if plan.exact:
        return
    if taps == 1:
        spare = 3 if source.pixel == 1 else source.pixel == 2 or source.pixel % 3 == 0
    else:
        spare = spare_pixels(source.channels, source.size, taps)
    plan.window = Source(
        source.width, source.height, taps, max(source.width - taps - spare, -1) if has_offsets else -1,
        max(source.height - taps, -1), source.step if has_offsets else 0, source.pixel, plan.mode == CONSTANT,
        SNAP + (0.5 if taps == 1 else -(taps == 4)),
    )
    plan.borders[0] = border_along(source.width, plan.mode)
    plan.borders[1] = border_along(source.height, plan.mode)
    plan.sample = plan.kernels.cubic[<int> plan.kind] if taps == 4 else plan.kernels.linear[<int> plan.kind]
    plan.careful_sample = plan.kernels.careful_cubic if taps == 4 else plan.kernels.careful_linear


cdef void prepare_warp(WarpPlan* plan, Context* context, double slope) noexcept nogil:
    """Complete a plan whose fields up to `taps` are set.

    The target's rows are at least GROUP wide, and follow each other in memory. Each crosses about `slope`
    rows of the source per pixel: square tiles then keep those in the cache, and wide ones stream better.
    """
    cdef Py_ssize_t height = plan.target.height, width = plan.target.width, pixel = plan.source.pixel
    cdef Py_ssize_t patch = GROUP * plan.taps * plan.taps * pixel
    plan_windows(plan)
    plan.tile_rows, plan.tile_columns = WIDE_TILE_ROWS, (BLOCK_GROUPS - 1) * GROUP
    if slope > GENTLE_SLOPE or (slope > 0 and pixel > 4):
        plan.tile_rows = plan.tile_columns = TILE_SIDE
    plan.tiles_across = divide_up(width - (<int> GROUP - 1), plan.tile_columns)
    plan.bands, plan.patched = divide_up(height, plan.tile_rows), max(<int> PATCH_BYTES // patch, 1)
    cdef double cost = NS_PER_LOCATED_PIXEL + NS_PER_TAP * plan.taps * plan.taps * plan.source.channels
    cost *= (EXACT_SLOWDOWN if plan.exact else 1) * height * width / (plan.bands * plan.tiles_across)
    plan.schedule = schedule_with_scratch(
        context, plan.target.count * plan.bands * plan.tiles_across, cost,
        LISTED_GROUPS * sizeof(Group) + BLOCK_GROUPS * sizeof(char*) + 1.0 * GROUP * pixel
        + plan.patched * patch + LINE,
    )
    plan.workspace = workspace_for(&plan.schedule)


cdef void run_warp(WarpJob* job) noexcept nogil:
    run_schedule(&job.plan.schedule, job.context, warp_tiles, job)


cdef int view_maps(object maps, Batch* target, Maps* view) except -1:
    """View (N, 3, 3) matrices, or a pair of (N, H, W, 1) arrays, where N may also be 1. Return their kind."""
    cdef Batch x, y
    cdef cnp.ndarray matrices
    cdef Py_ssize_t i
    view[0] = Maps(Map(NULL, NULL, NULL, NULL, 0, 0), 0, 0, 0)
    if type(maps) is tuple:
        view_batch(maps[0], &x)
        view_batch(maps[1], &y)
        if not (
            x.count == y.count and x.count in (1, target.count) and x.height == y.height == target.height
            and x.width == y.width == target.width and x.pixel == y.pixel == x.size and x.size in (4, 8)
        ):
            raise ValueError("the maps do not suit the target")
        view.first = Map(NULL, NULL, x.data, y.data, x.step, y.step)
        view.x_step, view.y_step = x.image_step * (x.count > 1), y.image_step * (y.count > 1)
        return FLOAT32_MAPS if x.size == 4 else FLOAT64_MAPS
    matrices = maps
    if cnp.PyArray_TYPE(matrices) != cnp.NPY_DOUBLE or not cnp.PyArray_ISCARRAY_RO(matrices) or (
        cnp.PyArray_SIZE(matrices) not in (9, 9 * target.count)
    ):
        raise ValueError("the matrices do not suit the target")
    view.first.matrix, view.matrix_step = <double*> matrices.data, 9 * (cnp.PyArray_SIZE(matrices) > 9)
    for i in range(0, cnp.PyArray_SIZE(matrices), 9):
        if view.first.matrix[i + 6] != 0 or view.first.matrix[i + 7] != 0 or view.first.matrix[i + 8] != 1:
            return PERSPECTIVE
    return AFFINE


def warp(
    cnp.ndarray source not None, cnp.ndarray target not None, maps, int taps, int mode,
    cnp.ndarray fill not None,
):
    """Fill `target`, which is contiguous and lies apart. `fill` is one pixel, and `maps` lead to the source.

    One tap takes any dtype; two and four take uint8, uint16, float32 and float64.
    """
    cdef Context context
    cdef WarpPlan plan
    cdef WarpJob job
    view_batch(source, &plan.source)
    view_batch(target, &plan.target)
    if not (
        plan.source.count == plan.target.count and plan.target.width >= GROUP and cnp.PyArray_ISCARRAY(target)
        and plan.source.pixel == plan.target.pixel == cnp.PyArray_NBYTES(fill)
        and cnp.PyArray_ISCARRAY_RO(fill) and taps in (1, 2, 4) and <int> REFLECT <= mode <= <int> CONSTANT
    ):
        raise ValueError("the arguments do not suit each other")
    plan.target.step = plan.target.width * plan.target.pixel  # NumPy leaves it open for a single row
    plan.map_kind = <MapKind> view_maps(maps, &plan.target, &job.maps)
    cdef Py_ssize_t size = plan.source.size
    plan.kind = U8 if size == 1 else U16 if size == 2 else F32 if size == 4 else F64
    plan.kernels, plan.taps, plan.mode = pixel_kernels().warp, taps, <Mode> mode
    open_context(&context)
    cdef double* matrix = job.maps.first.matrix
    prepare_warp(&plan, &context, GENTLE_SLOPE if matrix == NULL else fabs(matrix[3]))
    job.plan, job.context = &plan, &context
    job.source, job.target, job.fill = source.data, target.data, fill.data
    job.workspace = reserve(&context, plan.workspace)
    if job.workspace != NULL:
        with nogil:
            run_warp(&job)
        release(job.workspace)
    check(&context)


cdef bint invert(double* m) noexcept nogil:
    """Replace a 3x3 matrix by its inverse, which keeps an affine one affine. Return whether there is one."""
    cdef double adjugate[9]
    cdef double determinant = 0, size = 0
    cdef int i, j, down, below, right, beyond
    for i in range(3):
        for j in range(3):
            down, below, right, beyond = (i + 1) % 3 * 3, (i + 2) % 3 * 3, (j + 1) % 3, (j + 2) % 3
            adjugate[3 * j + i] = m[down + right] * m[below + beyond] - m[down + beyond] * m[below + right]
            if i == 2:
                determinant += m[6 + j] * adjugate[3 * j + i]
                size += fabs(m[6 + j]) * (fabs(m[right] * m[3 + beyond]) + fabs(m[beyond] * m[3 + right]))
    for i in range(9):
        m[i] = adjugate[i] / determinant
        if not isfinite(m[i]):
            return False
    return fabs(determinant) > 1e-15 * size  # or else it is only the rounding of its terms


def complete_matrices(given, bint inverts):
    """Return (N, 2 or 3, 3) matrices as (N, 3, 3), inverted if asked. An error names the first at fault."""
    cdef cnp.ndarray rows = cnp.PyArray_FROM_OTF(
        given, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST
    )
    if rows.ndim != 3 or rows.shape[1] not in (2, 3) or rows.shape[2] != 3:
        raise ValueError("the matrices are not 2x3 or 3x3")
    cdef cnp.npy_intp[3] shape = [rows.shape[0], 3, 3]
    cdef cnp.ndarray matrices = cnp.PyArray_EMPTY(3, shape, cnp.NPY_DOUBLE, 0)
    cdef Py_ssize_t values = 3 * rows.shape[1], i, j
    cdef double* m
    for i in range(shape[0]):
        m, fault = <double*> matrices.data + 9 * i, ""
        for j in range(9):
            m[j] = (<double*> rows.data)[i * values + j] if j < values else j == 8
            if not isfinite(m[j]):
                fault = "must be finite"
        if not fault and inverts and not invert(m):
            fault = "has no inverse, so it does not say where an output comes from"
        if fault:
            raise ValueError(f"matrix[{i}] {fault}" if shape[0] > 1 else f"matrix {fault}")
    return matrices
