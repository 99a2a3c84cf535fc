"""SLIC superpixels (Achanta and others, 2012), with scikit-image's arithmetic and ties.

A pixel goes to the nearest centre whose window holds it, and among equals to the first. The image is cut into
tiles, and a centre is tried on a tile only if a bound from the tile's box of places and colours lets it win a
pixel. Rounding is monotonic, so a bound that is computed as the distance is holds to the last bit.
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport (
    check, for_ranges, keep_going, open_context, release, reserve, threads_for,
)
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.micro.slic cimport TILE_PIXELS, TILE_ROWS, TILE_WIDTH, Contend, Contender
from fastops._kernels.simd.prefetch cimport fetch_block, keep_loop, prefetch


cdef enum:
    TILES_PER_SPAN = 8  # which share a shorter list of centres

cdef double CLUSTERED_PIXEL_NS = 5  # an estimate, which chooses the threads

cdef struct Clustering:
    Context* context
    Contend contend
    char* image  # (z, y, x, channel)
    char* centres  # each has z, y, x and its colour
    char* colour_scales  # SLICO's divisor for each centre, or NULL
    char* colour_boxes  # for each tile, the lowest and highest value of each channel
    int32_t* labels  # -1 where no window has reached
    Box* windows
    Py_ssize_t* members
    char* scratch
    Py_ssize_t count, channels, scratch_each, parts
    Py_ssize_t shape[3]
    Py_ssize_t tile[3]
    Py_ssize_t tiles[3]
    Py_ssize_t steps[3]
    double spacing[3]
    double weight
    bint single, first_round

cdef struct TileScratch:
    int32_t* in_band
    int32_t* in_span
    int32_t* in_tile
    char* bounds
    char* planes


cdef TileScratch carve_tile_scratch(Clustering* job, Workspace* workspace) noexcept nogil:
    cdef TileScratch scratch
    scratch.in_band = <int32_t*> carve(workspace, 4.0 * job.count)
    scratch.in_span = <int32_t*> carve(workspace, 4.0 * job.count)
    scratch.in_tile = <int32_t*> carve(workspace, 4.0 * job.count)
    scratch.bounds = carve(workspace, 8.0 * job.count)
    scratch.planes = carve(workspace, 8.0 * job.channels * <int> TILE_PIXELS)
    return scratch


cdef void place_windows(Clustering* job, real* centres) noexcept nogil:
    """Give each centre the window within two steps of it. One without pixels is NaN, and gets none."""
    cdef Py_ssize_t k, axis
    cdef real place, low, high
    memset(job.windows, 0, job.count * sizeof(Box))
    for k in range(job.count):
        for axis in range(3):
            place = centres[k * (3 + job.channels) + axis]
            low, high = place - <real> (2 * job.steps[axis]), place + <real> (2 * job.steps[axis])
            high += <real> 1
            if place == place:
                job.windows[k].low[axis] = <int32_t> min(max(<double> low, 0.0), <double> job.shape[axis])
                job.windows[k].high[axis] = <int32_t> min(<double> high, <double> job.shape[axis])


cdef inline bint boxes_meet(Box* a, Box* b, int axis) noexcept nogil:
    return (a.low[axis] < b.high[axis]) & (b.low[axis] < a.high[axis])


cdef Py_ssize_t narrow_centres(
    Clustering* job, Box* box, int32_t* given, Py_ssize_t count, int32_t* kept
) noexcept nogil:
    """List those of the given centres whose windows reach the box's columns."""
    cdef Py_ssize_t found = 0, k
    for k in range(count):
        kept[found] = given[k]
        found += boxes_meet(job.windows + given[k], box, 2)
    return found


cdef inline void locate_row(
    Clustering* job, Box* box, Py_ssize_t row, Py_ssize_t* z, Py_ssize_t* y
) noexcept nogil:
    """Find a tile's row; a volume has 4 in each of 4 planes. At an edge, the last is repeated."""
    z[0] = min(box.low[0] + (row >> 2 if job.tile[0] > 1 else 0), box.high[0] - 1)
    y[0] = min(box.low[1] + (row & job.tile[1] - 1), box.high[1] - 1)


cdef void load_tile(Clustering* job, Box* box, real* planes) noexcept nogil:
    cdef Py_ssize_t channels = job.channels, last = box.high[2] - box.low[2] - 1, z = 0, y = 0, row, c, x
    cdef real* source
    for row in range(TILE_ROWS):
        locate_row(job, box, row, &z, &y)
        source = <real*> job.image + ((z * job.shape[1] + y) * job.shape[2] + box.low[2]) * channels
        fetch_block(<char*> (source + TILE_WIDTH * channels), 0, 1, TILE_WIDTH * channels * sizeof(real))
        if channels == 3 and last == TILE_WIDTH - 1:
            for x in range(TILE_WIDTH):
                for c in range(3):
                    planes[c * TILE_PIXELS + row * TILE_WIDTH + x] = source[3 * x + c]
            continue
        for c in range(channels):
            for x in range(TILE_WIDTH):
                planes[c * TILE_PIXELS + row * TILE_WIDTH + x] = source[min(x, last) * channels + c]


cdef void bound_colours(real* planes, Py_ssize_t channels, real* colour_box) noexcept nogil:
    cdef Py_ssize_t c, k
    cdef real low, high
    for c in range(channels):
        low = high = planes[c * TILE_PIXELS]
        for k in range(c * TILE_PIXELS, (c + 1) * TILE_PIXELS):
            low, high = min(low, planes[k]), max(high, planes[k])
        colour_box[2 * c], colour_box[2 * c + 1] = low, high


cdef inline real gap(real value, real low, real high, bint farthest) noexcept nogil:
    """Return the distance to the nearest or the farthest point of a range, with any sign."""
    return max(value - low, high - value) if farthest else value - min(max(value, low), high)


cdef inline real bound_distance(
    Clustering* job, Box* box, real* colour_box, Py_ssize_t k, bint farthest
) noexcept nogil:
    """Return a distance from a centre that no pixel of the tile falls below, or if `farthest` exceeds."""
    cdef real* centre = <real*> job.centres + k * (3 + job.channels)
    cdef real space = 0, colour = 0, apart
    cdef Py_ssize_t c
    for c in range(3):
        if farthest and (job.windows[k].low[c] > box.low[c] or job.windows[k].high[c] < box.high[c]):
            return INFINITY
        apart = <real> job.spacing[c] * gap(centre[c], <real> box.low[c], <real> (box.high[c] - 1), farthest)
        space += apart * apart
    for c in range(job.channels):
        apart = gap(centre[3 + c], colour_box[2 * c], colour_box[2 * c + 1], farthest)
        colour += apart * apart
    if job.colour_scales != NULL:
        colour /= (<real*> job.colour_scales)[k]
    return space * <real> job.weight + colour


cdef inline real axis_term(Clustering* job, real* centre, Box* window, int axis, int at) noexcept nogil:
    cdef real apart = <real> job.spacing[axis] * (centre[axis] - <real> at)
    return apart * apart if window.low[axis] <= at < window.high[axis] else <real> INFINITY


cdef inline void axis_terms(
    Clustering* job, Box* box, Box* window, real* centre, int axis, real* out
) noexcept nogil:
    """Store the squared distance from a centre to each of the tile's places along an axis."""
    cdef real spacing = <real> job.spacing[axis], middle = centre[axis], low = box.low[axis], apart
    cdef int k
    if window.low[axis] <= box.low[axis] and box.low[axis] + TILE_WIDTH <= min(window.high[axis], 1 << 24):
        for k in range(TILE_WIDTH):
            apart = spacing * (middle - (low + <real> k))
            out[k] = apart * apart
    else:
        for k in range(job.tile[axis]):
            out[k] = axis_term(job, centre, window, axis, min(box.low[axis] + k, box.high[axis] - 1))


cdef real try_centre(Clustering* job, Box* box, real* planes, Py_ssize_t k, real* state) noexcept nogil:
    """Give a centre the pixels that it wins, and return the largest distance that is left in the tile."""
    cdef real rows[TILE_ROWS]
    cdef real columns[TILE_WIDTH]
    cdef real* centre = <real*> job.centres + k * (3 + job.channels)
    cdef Box window = job.windows[k]
    cdef Contender contender = Contender(centre + 3, &rows[0], &columns[0], job.channels, job.weight, 1, k)
    cdef Py_ssize_t planes_in_tile = job.tile[0], rows_in_plane = job.tile[1], z, y
    cdef real down
    if job.colour_scales != NULL:
        contender.colour_scale = (<real*> job.colour_scales)[k]
    axis_terms(job, box, &window, centre, 1, &columns[0])
    for z in range(planes_in_tile):
        down = axis_term(job, centre, &window, 0, min(box.low[0] + z, box.high[0] - 1))
        for y in range(rows_in_plane):
            rows[z * rows_in_plane + y] = down + columns[y]
    axis_terms(job, box, &window, centre, 2, &columns[0])
    return <real> job.contend(&contender, planes, state)


cdef void store_tile(Clustering* job, Box* box, real* numbers, int32_t only) noexcept nogil:
    """Label the tile by the `numbers` that are not negative, or without those all with `only`."""
    cdef Py_ssize_t width = box.high[2] - box.low[2], z = 0, y = 0, row, x
    cdef int32_t* labels
    cdef int32_t number, former
    for row in range(TILE_ROWS):
        locate_row(job, box, row, &z, &y)
        labels = job.labels + (z * job.shape[1] + y) * job.shape[2] + box.low[2]
        if numbers == NULL:
            for x in range(width):
                labels[x] = only
            continue
        for x in range(width):
            number, former = <int32_t> numbers[row * TILE_WIDTH + x], labels[x]
            labels[x] = former if number < 0 else number


cdef inline Py_ssize_t lowest_bound(real* bounds, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t best = 0, k
    for k in range(1, count):
        best = k if bounds[k] < bounds[best] else best
    return best


cdef void assign_tile(
    Clustering* job, TileScratch* scratch, Box* box, real* colour_box, Py_ssize_t count
) noexcept nogil:
    """Try the centres in `scratch.in_tile` in the order of their bounds, until none can win a pixel."""
    cdef real state[2 * TILE_PIXELS]
    cdef real* bounds = <real*> scratch.bounds
    cdef real* planes = <real*> scratch.planes
    cdef int32_t* centres = scratch.in_tile
    cdef Py_ssize_t rivals = 0, z = 0, y = 0, best, k
    if job.first_round:
        load_tile(job, box, planes)
        bound_colours(planes, job.channels, colour_box)
    if count == 0:
        return
    for k in range(TILE_ROWS):
        locate_row(job, box, k, &z, &y)
        prefetch(job.labels + (z * job.shape[1] + y) * job.shape[2] + box.high[2])
        keep_loop()
    for k in range(count):
        bounds[k] = bound_distance(job, box, colour_box, centres[k], False)
    cdef real ceiling = bound_distance(job, box, colour_box, centres[lowest_bound(bounds, count)], True)
    for k in range(count):
        bounds[rivals], centres[rivals] = bounds[k], centres[k]
        rivals += bounds[rivals] <= ceiling
    if rivals == 1 and ceiling < INFINITY:
        store_tile(job, box, <real*> NULL, centres[0])
        return
    if not job.first_round:
        load_tile(job, box, planes)
    for k in range(TILE_PIXELS):
        state[k], state[TILE_PIXELS + k] = INFINITY, -1
    while rivals:
        best = lowest_bound(bounds, rivals)
        if bounds[best] > ceiling:
            break
        ceiling = try_centre(job, box, planes, centres[best], &state[0])
        rivals -= 1
        bounds[best], centres[best] = bounds[rivals], centres[rivals]
    store_tile(job, box, &state[TILE_PIXELS], -1)


cdef inline void cut_box(Clustering* job, Box* box, int axis, Py_ssize_t tile, int tiles) noexcept nogil:
    box.low[axis] = tile * job.tile[axis]
    box.high[axis] = min((tile + tiles) * job.tile[axis], job.shape[axis])


cdef void assign_bands(void* argument, Py_ssize_t first, Py_ssize_t end, int worker) noexcept nogil:
    """Label the pixels in a range of bands, each of which is one row of tiles."""
    cdef Clustering* job = <Clustering*> argument
    cdef Workspace parts = within(job.scratch + worker * job.scratch_each)
    cdef TileScratch scratch = carve_tile_scratch(job, &parts)
    cdef Py_ssize_t in_span = 0, band, in_band, in_tile, tile, colours, k
    cdef Box box
    for band in range(first, end):
        cut_box(job, &box, 0, band // job.tiles[1], 1)
        cut_box(job, &box, 1, band % job.tiles[1], 1)
        in_band = 0
        for k in range(job.count):
            scratch.in_band[in_band] = k
            in_band += boxes_meet(job.windows + k, &box, 0) & boxes_meet(job.windows + k, &box, 1)
        for tile in range(job.tiles[2]):
            if tile % TILES_PER_SPAN == 0:
                cut_box(job, &box, 2, tile, TILES_PER_SPAN)
                in_span = narrow_centres(job, &box, scratch.in_band, in_band, scratch.in_span)
            cut_box(job, &box, 2, tile, 1)
            in_tile = narrow_centres(job, &box, scratch.in_span, in_span, scratch.in_tile)
            colours = 2 * job.channels * (band * job.tiles[2] + tile)
            if job.single:
                assign_tile(job, &scratch, &box, <float*> job.colour_boxes + colours, in_tile)
            else:
                assign_tile(job, &scratch, &box, <double*> job.colour_boxes + colours, in_tile)


cdef inline void add_run(
    real* sums, real* pixels, Py_ssize_t channels, Py_ssize_t z, Py_ssize_t y, Py_ssize_t x, Py_ssize_t stop
) noexcept nogil:
    """Add a run's places and colours one by one, as the order sets the rounding."""
    cdef real planes = sums[0], rows = sums[1], columns = sums[2], first = sums[3], second = 0, third = 0
    cdef Py_ssize_t k, c
    if channels == 3:
        second, third = sums[4], sums[5]
    for k in range(x, stop):
        planes, rows, columns = planes + <real> z, rows + <real> y, columns + <real> k
        first += pixels[k * channels]
        if channels == 3:
            second, third = second + pixels[3 * k + 1], third + pixels[3 * k + 2]
        else:
            for c in range(1, channels):
                sums[3 + c] += pixels[k * channels + c]
    sums[0], sums[1], sums[2], sums[3] = planes, rows, columns, first
    if channels == 3:
        sums[4], sums[5] = second, third


cdef void widen_colour_scale(
    real* scale, real* colour, real* pixels, Py_ssize_t channels, Py_ssize_t count
) noexcept nogil:
    cdef real total, apart, largest = scale[0]
    cdef Py_ssize_t k, c
    for k in range(count):
        total = 0
        for c in range(channels):
            apart = pixels[k * channels + c] - colour[c]
            total += apart * apart
        largest = max(largest, total)
    scale[0] = largest


cdef void visit_members(
    Clustering* job, real* centres, Py_ssize_t first, Py_ssize_t end, bint scaling, int worker
) noexcept nogil:
    """Add each pixel of a range of centres to its sums, or if `scaling` let it widen its colour scale."""
    cdef Py_ssize_t width = job.shape[2], channels = job.channels, row, z, y, x, stop, k
    cdef int32_t* labels
    cdef real* pixels
    cdef real* centre
    for row in range(job.shape[0] * job.shape[1]):
        if row % ROWS_PER_POLL == 0 and not keep_going(job.context, worker):
            return
        labels, pixels = job.labels + row * width, <real*> job.image + row * width * channels
        z, y, stop = row // job.shape[1], row % job.shape[1], 0
        while stop < width:
            x, k = stop, labels[stop]
            stop += 1
            while stop + 8 <= width and eight_repeat(<uint32_t*> labels + stop):
                stop += 8
            while stop < width and labels[stop] == k:
                stop += 1
            if not first <= k < end:
                continue
            centre = centres + k * (3 + channels)
            if scaling:
                widen_colour_scale(
                    <real*> job.colour_scales + k, centre + 3, pixels + x * channels, channels, stop - x
                )
            else:
                job.members[k] += stop - x
                add_run(centre, pixels, channels, z, y, x, stop)


cdef void move_centres(Clustering* job, real* centres, Py_ssize_t part, int worker) noexcept nogil:
    cdef Py_ssize_t first = job.count * part // job.parts, end = job.count * (part + 1) // job.parts
    cdef Py_ssize_t features = 3 + job.channels, k, c
    memset(centres + first * features, 0, (end - first) * features * sizeof(real))
    memset(job.members + first, 0, (end - first) * sizeof(Py_ssize_t))
    visit_members(job, centres, first, end, False, worker)
    for k in range(first, end):
        for c in range(features):
            centres[k * features + c] /= <real> job.members[k]
    if job.colour_scales != NULL:
        visit_members(job, centres, first, end, True, worker)


cdef void move_part(void* argument, Py_ssize_t part, int worker) noexcept nogil:
    cdef Clustering* job = <Clustering*> argument
    if job.single:
        move_centres(job, <float*> job.centres, part, worker)
    else:
        move_centres(job, <double*> job.centres, part, worker)


cdef void carve_clustering(Clustering* job, Workspace* workspace) noexcept nogil:
    job.windows = <Box*> carve(workspace, <double> job.count * sizeof(Box))
    job.members = <Py_ssize_t*> carve(workspace, <double> job.count * sizeof(Py_ssize_t))
    job.colour_boxes = carve(workspace, 16.0 * job.channels * job.tiles[0] * job.tiles[1] * job.tiles[2])
    job.scratch = carve(workspace, <double> job.parts * job.scratch_each)


cdef void run_clustering(Clustering* job, Py_ssize_t rounds) noexcept nogil:
    cdef Workspace one = measuring(), parts = measuring()
    cdef Py_ssize_t bands = job.tiles[0] * job.tiles[1], k
    cdef double band_ns = CLUSTERED_PIXEL_NS * <int> TILE_PIXELS * job.tiles[2]
    carve_tile_scratch(job, &one)
    job.scratch_each, job.parts = <Py_ssize_t> one.size, threads_for(job.context, bands * band_ns)
    carve_clustering(job, &parts)
    parts = within(reserve(job.context, parts.size))
    if parts.block == NULL:
        return
    carve_clustering(job, &parts)
    for k in range(rounds):
        if k:
            share_tasks(job.context, move_part, job, job.parts, job.parts)
        if not keep_going(job.context, 0):
            break
        job.first_round = k == 0
        if job.single:
            place_windows(job, <float*> job.centres)
        else:
            place_windows(job, <double*> job.centres)
        for_ranges(job.context, assign_bands, job, bands, band_ns)
    release(parts.block)


def cluster_pixels(
    cnp.ndarray image not None, cnp.ndarray centres not None, cnp.ndarray colour_scales,
    cnp.ndarray labels not None, steps, spacing, double weight, Py_ssize_t rounds,
):
    """Run k-means on a finite (z, y, x, channel) image, and write each pixel's centre into int32 `labels`.

    The image, the centres and SLICO's scales are all float32 or all float64. `weight` is that of squared
    distances in space, and `spacing` is not negative.
    """
    cdef Context context
    cdef Clustering job
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(image), pixels = cnp.PyArray_SIZE(labels), axis
    if cnp.PyArray_NDIM(image) != 4 or cnp.PyArray_SIZE(image) == 0 or size not in (4, 8):
        raise ValueError("the image must have four axes and some floats")
    job.context, job.channels, job.count, job.weight = &context, width_of(image), len(centres), weight
    job.image, job.single = data_of(image, pixels * job.channels, size), size == 4
    job.centres, job.labels = data_of(centres, job.count * (3 + job.channels), size), int32_of(labels)
    job.colour_scales = <char*> NULL if colour_scales is None else data_of(colour_scales, job.count, size)
    job.tile[0] = 4 if cnp.PyArray_DIM(image, 0) > 1 else 1
    job.tile[1], job.tile[2] = TILE_ROWS // job.tile[0], TILE_WIDTH
    for axis in range(3):
        job.shape[axis], job.steps[axis] = cnp.PyArray_DIM(image, axis), steps[axis]
        job.tiles[axis], job.spacing[axis] = divide_up(job.shape[axis], job.tile[axis]), spacing[axis]
    open_context(&context)
    kernels = measure_kernels(&context).slic
    job.contend = kernels.in_float32 if job.single else kernels.in_float64
    with nogil:
        run_clustering(&job, rounds)
    check(&context)


cdef int32_t gather_fragment(
    int32_t* cells, int32_t* found, Py_ssize_t* offsets, int neighbours, Py_ssize_t most, int32_t label,
    int32_t* touched,
) noexcept nogil:
    """Label up to `most` pixels breadth first from found[0], and return how many.

    `touched` becomes the last other label that the search met.
    """
    cdef int32_t centre = cells[found[0]], count = 1, done = 0, near
    cdef int k
    cells[found[0]] = label
    while done < count < most:
        for k in range(neighbours):
            near = found[done] + offsets[k]
            if cells[near] == centre:
                cells[near], found[count] = label, near
                count += 1
                if count == most:
                    break
            elif cells[near] >= 0 and cells[near] != label:
                touched[0] = cells[near]
        done += 1
    return count


def join_fragments(
    cnp.ndarray padded not None, cnp.ndarray offsets not None, Py_ssize_t least, Py_ssize_t most,
    int32_t first,
):
    """Label the connected fragments from `first` on, and give those below `least` pixels to a neighbour.

    On entry a pixel of centre k holds -2 - k, and the padding, as far as the offsets reach, holds -1.
    """
    cdef Context context
    cdef int32_t* cells = int32_of(padded)
    cdef Py_ssize_t* near = intp_of(offsets)
    cdef Py_ssize_t total = cnp.PyArray_SIZE(padded), at, k
    cdef int neighbours = cnp.PyArray_SIZE(offsets)
    cdef int32_t label = first, count, touched
    open_context(&context)
    cdef int32_t* found = <int32_t*> reserve(&context, 4.0 * max(1, min(most, total)))
    check(&context)
    with nogil:
        for at in range(total):
            if not step_wanted(&context, at):
                break
            if cells[at] < -1:
                found[0], touched = at, label
                count = gather_fragment(cells, found, near, neighbours, most, label, &touched)
                if count >= least:
                    label += 1
                    continue
                for k in range(count):
                    cells[found[k]] = touched
        release(<char*> found)
    check(&context)
