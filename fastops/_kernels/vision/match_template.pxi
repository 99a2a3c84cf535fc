"""The normalized correlation of a template with every window of an image.

A window's score is its product with the template, by FFT, over the root of its spread: the sum of its squared
deviations from each channel's mean, from running sums. Both err by a share of the whole tile's energy, so a
score stands only if its spread is large beside that. The other windows are flat, hold a NaN, or vary too
little. A small spread means that all of a window's pixels lie near its first. So further rounds look only at
the pixels near one such value, and what is left in the end is summed directly.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs, isfinite, ldexp, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.borders cimport NEAREST
from fastops._kernels.core.context cimport Context, round_up
from fastops._kernels.core.drivers cimport check, keep_going, open_context, release, reserve
from fastops._kernels.core.micro.convert cimport F32
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.vision.micro.correlation cimport WHOLE, Selection


cdef double LEAST_SPREAD = 2.0 ** -30  # of the energy; an error of 64 roundoffs in it moves a score by 4e-6
cdef double LARGEST_DEVIATION = 1e140  # whose squares can be summed
cdef double TINY_SPREAD = 1e-280  # below it, squares may have been lost to underflow
cdef double SCORE_TAP_NS = 1.5  # for each pixel of a window that is summed directly, on a Zen 3

cdef enum:  # marks of a pixel, and then of the window that starts there
    CHANGES_ACROSS = 1  # the next pixel differs
    CHANGES_DOWN = 2
    HUGE_VALUE = 4
    NOT_FINITE = 8

cdef struct MatchWorker:  # whose planes have rows as wide as the tile's
    TileWorker at
    double* shifts  # for each channel, a value near its pixels
    double* centred  # one channel's pixels less its shift
    double* products
    double* spreads
    double* sums  # three rows: the columns' sums, those of their squares, and zeros
    # For the windows that need more than one round:
    double* pixels  # of every channel
    double* scores
    double* ranges  # how far a window's pixels may lie from its first; 0 once it has its score
    char* contents

cdef struct MatchPlan:
    Tiling tiling
    double* weights  # the template: (C, h, w), flipped, with means of 0 and a norm of 1
    char* spectra
    Py_ssize_t area  # of a tile
    MatchWorker* workers


cdef void add_spreads(MatchPlan* plan, MatchWorker* worker, bint first) noexcept nogil:
    """Add the windows' spreads in `centred`, and the products in the tile, to the other channels'."""
    cdef TileFFT* fft = &plan.tiling.fft
    cdef Py_ssize_t width = fft.width, tall = fft.kernel_height, wide = fft.kernel_width, x, y
    cdef double* sums = worker.sums
    cdef double* squares = sums + width
    cdef double* zeros = squares + width
    cdef double* spreads
    cdef double* products
    cdef double* old_spreads
    cdef double* old_products
    cdef double* row
    cdef double share = 1.0 / (tall * wide), total, square
    memset(sums, 0, 3 * width * sizeof(double))
    for y in range(1 - tall, worker.at.rows):
        row = worker.centred + (y - 1) * width if y > 0 else zeros
        plan.tiling.kernels.slide_sums(worker.centred + (y + tall - 1) * width, row, sums, squares, width)
        if y < 0:
            continue
        spreads, products, total, square = worker.spreads + y * width, worker.products + y * width, 0, 0
        row = <double*> take_row(fft, worker.at.tile, y, worker.at.row)
        old_spreads, old_products = zeros if first else spreads, zeros if first else products
        for x in range(wide):
            total, square = total + sums[x], square + squares[x]
        for x in range(worker.at.columns):  # the last step reads one value of the next row, and wastes it
            spreads[x] = old_spreads[x] + (square - total * total * share)
            products[x] = old_products[x] + row[x]
            total, square = total + (sums[x + wide] - sums[x]), square + (squares[x + wide] - squares[x])
        for x in range(worker.at.columns, round_up(worker.at.columns, fft.lanes)):  # the last vector's rest
            spreads[x], products[x] = 1, 0


cdef double least_spread(MatchPlan* plan, double energy) noexcept nogil:
    """Return the spread above which a score is accurate, in a tile of this energy."""
    cdef Planes* source = &plan.tiling.source
    cdef double least = max(LEAST_SPREAD * energy, TINY_SPREAD)
    if <int> source.view.kind >= <int> F32 or energy > 2.0 ** 52:
        return least
    # Sums of integers are exact, so only the window's own energy counts. Unless it is flat, its spread is 0.5
    # or more.
    cdef TileFFT* fft = &plan.tiling.fft
    cdef double values = <double> source.channels * fft.kernel_height * fft.kernel_width
    return min(least, max(0.25, ldexp(LEAST_SPREAD / 16 * values, 16 * <int> source.codec.size)))


cdef double match_round(MatchPlan* plan, MatchWorker* worker, double cap, bint* dropped) noexcept nogil:
    """Find the products and spreads of the pixels within `cap` of the shifts. Return the least valid spread.

    With `dropped`, this is the first round: it chooses the shifts, and says if a pixel was beyond the cap.
    """
    cdef Tiling* tiling = &plan.tiling
    cdef TileFFT* fft = &tiling.fft
    cdef Selection how = Selection(WHOLE, 0, cap, 1, 0)
    cdef bint surveys = dropped != NULL and <int> tiling.source.view.kind >= <int> F32
    cdef Py_ssize_t channel, y, i
    cdef double energy = 0
    cdef double* row = <double*> worker.at.row
    for channel in range(tiling.source.channels):
        if dropped != NULL:
            y = (worker.at.rows + fft.kernel_height - 1) // 2
            load_tile_row(tiling, &worker.at, channel, y, worker.at.row, 0)
            how.shift = row[(worker.at.columns + fft.kernel_width - 1) // 2]
            worker.shifts[channel] = how.shift if fabs(how.shift) < LARGEST_DEVIATION / 4 else 0
        how.shift = worker.shifts[channel]
        for i in range(fft.height):
            y = nth_row(fft, i)
            load_tile_row(tiling, &worker.at, channel, y, worker.at.row, how.shift)
            if surveys:
                dropped[0] |= tiling.kernels.survey(row, fft.width, how.shift, cap).dropped
            tiling.kernels.select(row, worker.centred + y * fft.width, fft.width, &how)
            put_row(fft, worker.at.tile, y, worker.centred + y * fft.width)
        energy += fft.kernels.energy[1](worker.centred, plan.area // fft.lanes)
        convolve_tile(
            fft, worker.at.tile, plan.spectra + channel * <size_t> tile_bytes(fft), worker.at.line, False
        )
        add_spreads(plan, worker, channel == 0)
    return least_spread(plan, energy)


cdef void mark_pixels(MatchPlan* plan, char* contents, double* pixels, bint dropped) noexcept nogil:
    """Add the marks of one channel's pixels. Unless a round has `dropped` one, none is huge."""
    cdef TileFFT* fft = &plan.tiling.fft
    cdef Py_ssize_t width = fft.width, area = plan.area, at
    cdef bint across = fft.kernel_width > 1, down = fft.kernel_height > 1
    plan.tiling.kernels.mark_changes(pixels, 1, contents, area - 1, CHANGES_ACROSS * across)
    plan.tiling.kernels.mark_changes(pixels, width, contents, area - width, CHANGES_DOWN * down)
    for at in range(area if dropped else 0):
        if not fabs(pixels[at]) < LARGEST_DEVIATION / 2:
            contents[at] |= HUGE_VALUE if isfinite(pixels[at]) else NOT_FINITE


cdef void gather_marks(
    char* contents, Py_ssize_t count, Py_ssize_t step, Py_ssize_t length, char change
) noexcept nogil:
    """Give each place the marks of `length` places `step` apart, but for the last one's mark of `change`."""
    cdef uint64_t kept = ~(<uint64_t> -1 // 255 * change), here, there
    cdef Py_ssize_t covered = 1, ahead, at
    while covered < length:
        ahead = min(max(covered - 1, 1), length - covered)  # the marks of change cover one place less
        for at in range(0, count - ahead * step, 8):
            memcpy(&here, contents + at, 8)
            memcpy(&there, contents + at + ahead * step, 8)
            here |= there & kept
            memcpy(contents + at, &here, 8)
        covered, kept = covered + ahead, <uint64_t> -1


cdef double direct_score(MatchPlan* plan, double* window) noexcept nogil:
    """Return the score of a finite window. Halves cannot overflow, and scaled ones cannot underflow."""
    cdef TileFFT* fft = &plan.tiling.fft
    cdef Py_ssize_t tall = fft.kernel_height, wide = fft.kernel_width, channel, x, y
    cdef double largest = 0, product = 0, spread = 0, total, value
    cdef double* pixels
    cdef double* weight
    for channel in range(plan.tiling.source.channels):
        pixels = window + channel * plan.area
        for y in range(tall):
            for x in range(wide):
                largest = max(largest, fabs(0.5 * pixels[y * fft.width + x] - 0.5 * pixels[0]))
    cdef double scale = 1 / power_above(largest)
    for channel in range(plan.tiling.source.channels):
        pixels, weight, total = window + channel * plan.area, plan.weights + (channel + 1) * tall * wide, 0
        for y in range(tall):
            for x in range(wide):
                value, weight = (0.5 * pixels[y * fft.width + x] - 0.5 * pixels[0]) * scale, weight - 1
                total, spread, product = total + value, spread + value * value, product + value * weight[0]
        spread -= total * total / (tall * wide)
    return max(-1.0, min(product / sqrt(spread), 1.0)) if spread > 0 else 0


cdef inline void normalize_row(MatchPlan* plan, MatchWorker* worker, Py_ssize_t y) noexcept nogil:
    """Put a row of the round's scores in the worker's row."""
    cdef Py_ssize_t at = y * plan.tiling.fft.width
    plan.tiling.kernels.normalize(
        worker.products + at, worker.spreads + at, <double*> worker.at.row, worker.at.columns
    )


cdef Py_ssize_t take_scores(MatchPlan* plan, MatchWorker* worker, double least, double cap) noexcept nogil:
    """Take a round's valid scores for the windows whose pixels it has all seen. Return how many are left."""
    cdef Py_ssize_t width = plan.tiling.fft.width, left = 0, channel, at, y
    cdef double* row = <double*> worker.at.row
    cdef bint seen
    for y in range(worker.at.rows):
        normalize_row(plan, worker, y)
        for at in range(y * width, y * width + worker.at.columns):
            seen = 0 < worker.ranges[at] < INFINITY
            for channel in range(plan.tiling.source.channels if seen and cap < INFINITY else 0):
                seen &= fabs(worker.pixels[channel * plan.area + at] - worker.shifts[channel]) <= (
                    cap - worker.ranges[at]
                )
            if seen and worker.spreads[at] > least:
                worker.scores[at], worker.ranges[at] = row[at - y * width], 0
            elif seen:
                worker.ranges[at] = min(worker.ranges[at], 2 * sqrt(least))
            left += 0 < worker.ranges[at] < INFINITY
    return left


cdef double aim_round(MatchPlan* plan, MatchWorker* worker) noexcept nogil:
    """Take the shifts from the first window that another round may help, and return that round's cap."""
    cdef Py_ssize_t at = 0, channel
    while not 0 < worker.ranges[at] < INFINITY or at % plan.tiling.fft.width >= worker.at.columns:
        at += 1
    for channel in range(plan.tiling.source.channels):
        worker.shifts[channel] = worker.pixels[channel * plan.area + at]
    return 2 * worker.ranges[at]


cdef void repair_scores(MatchPlan* plan, MatchWorker* worker, double least, bint dropped) noexcept nogil:
    """Make and store all of a tile's scores, after a first round with this least valid spread."""
    cdef Tiling* tiling = &plan.tiling
    cdef TileFFT* fft = &tiling.fft
    cdef Py_ssize_t channels = tiling.source.channels, rounds = 1, channel, at, y
    cdef double direct_ns = SCORE_TAP_NS * fft.kernel_height * fft.kernel_width, cap = INFINITY
    cdef char content
    memset(worker.contents, 0, plan.area + 8)
    for channel in range(channels):
        for y in range(fft.height):
            at = channel * plan.area + y * fft.width
            load_tile_row(tiling, &worker.at, channel, y, <char*> (worker.pixels + at), 0)
        mark_pixels(plan, worker.contents, worker.pixels + channel * plan.area, dropped)
    gather_marks(worker.contents, plan.area, 1, fft.kernel_width, CHANGES_ACROSS)
    gather_marks(worker.contents, plan.area, fft.width, fft.kernel_height, CHANGES_DOWN)
    for at in range(worker.at.rows * fft.width):
        content = worker.contents[at]
        worker.scores[at] = NAN if content & NOT_FINITE else 0
        worker.ranges[at] = 0
        if content & (CHANGES_ACROSS | CHANGES_DOWN) and not content & NOT_FINITE:
            worker.ranges[at] = INFINITY if content & HUGE_VALUE else LARGEST_DEVIATION
    while take_scores(plan, worker, least, cap) * direct_ns > 3 * rounds * fft.nanoseconds:
        if not keep_going(tiling.context, worker.at.number):
            return
        cap, rounds = aim_round(plan, worker), rounds + 1
        least = match_round(plan, worker, cap, NULL)
    for y in range(worker.at.rows):
        for at in range(y * fft.width, y * fft.width + worker.at.columns):
            if worker.ranges[at] > 0 and keep_going(tiling.context, worker.at.number):
                worker.scores[at] = direct_score(plan, worker.pixels + at)
        store_tile_row(tiling, &worker.at, 0, y, worker.scores + y * fft.width)


cdef void match_task(void* job, Py_ssize_t task, int number) noexcept nogil:
    cdef MatchPlan* plan = <MatchPlan*> job
    cdef Tiling* tiling = &plan.tiling
    cdef MatchWorker* worker = plan.workers + number
    cdef Py_ssize_t width = tiling.fft.width, y
    cdef bint dropped = False
    if not keep_going(tiling.context, number):
        return
    go_to_tile(tiling, &worker.at, task)
    cdef double least = match_round(plan, worker, LARGEST_DEVIATION, &dropped)
    for y in range(worker.at.rows):
        if dropped or not tiling.kernels.all_beyond(worker.spreads + y * width, worker.at.columns, least):
            repair_scores(plan, worker, least, dropped)
            return
        normalize_row(plan, worker, y)
        store_tile_row(tiling, &worker.at, 0, y, worker.at.row)


cdef double lay_out_match(MatchPlan* plan, Workspace workspace) noexcept nogil:
    """Carve the memory of a run, and return its size."""
    cdef Tiling* tiling = &plan.tiling
    cdef double size = plane_bytes(tiling), channels = tiling.source.channels
    cdef Py_ssize_t taps = tiling.fft.kernel_height * tiling.fft.kernel_width
    cdef MatchWorker unplaced
    cdef MatchWorker* worker
    cdef int number
    lay_out_twiddles(&tiling.fft, &workspace)
    plan.weights = <double*> carve(&workspace, 8 * channels * taps)
    plan.spectra = carve(&workspace, channels * tile_bytes(&tiling.fft))
    plan.workers = <MatchWorker*> carve(&workspace, tiling.threads * sizeof(MatchWorker))
    for number in range(tiling.threads):
        worker = plan.workers + number if plan.workers else &unplaced
        lay_out_tile_worker(tiling, &workspace, &worker.at, number)
        worker.shifts = <double*> carve(&workspace, channels * sizeof(double))
        worker.centred, worker.products = <double*> carve(&workspace, size), <double*> carve(&workspace, size)
        worker.spreads = <double*> carve(&workspace, size)
        worker.sums = <double*> carve(&workspace, 3 * row_bytes(tiling))
        worker.pixels = <double*> carve(&workspace, channels * size)
        worker.scores, worker.ranges = <double*> carve(&workspace, size), <double*> carve(&workspace, size)
        worker.contents = carve(&workspace, size / 8)
    return workspace.size


cdef void standardize_template(MatchPlan* plan, double* given) noexcept nogil:
    """Make the plan's weights from a finite template of (h, w, C). Halves cannot overflow."""
    cdef Py_ssize_t taps = plan.tiling.fft.kernel_height * plan.tiling.fft.kernel_width
    cdef Py_ssize_t channels = plan.tiling.source.channels, channel, i
    cdef double largest = 0, energy = 0, total, mean
    cdef double* plane
    for channel in range(channels):
        plane = plan.weights + channel * taps
        for i in range(taps):
            plane[i] = 0.5 * given[(taps - 1 - i) * channels + channel] - 0.5 * given[channel]
            largest = max(largest, fabs(plane[i]))
    cdef double scale = 1 / power_above(largest)
    for channel in range(channels):
        plane, mean, total = plan.weights + channel * taps, 0, 0
        for i in range(taps):
            mean += plane[i] * scale
        mean /= taps
        for i in range(taps):
            plane[i] = plane[i] * scale - mean
            total += plane[i]
        mean = total / taps  # the first mean's rounding error
        for i in range(taps):
            plane[i] -= mean
            energy += plane[i] * plane[i]
    scale = 1 / sqrt(energy) if energy > 0 else 0
    for i in range(channels * taps):
        plan.weights[i] *= scale


cdef void run_match(MatchPlan* plan, double* given, char* workspace) noexcept nogil:
    cdef Tiling* tiling = &plan.tiling
    cdef Py_ssize_t taps = tiling.fft.kernel_height * tiling.fft.kernel_width, channel
    cdef char* spectrum
    lay_out_match(plan, within(workspace))
    standardize_template(plan, given)
    for channel in range(tiling.source.channels):
        spectrum = plan.spectra + channel * <size_t> tile_bytes(&tiling.fft)
        transform_kernel(tiling, &plan.workers.at, plan.weights + channel * taps, WHOLE, 0, spectrum)
    share_tasks(tiling.context, match_task, plan, tiling.tasks, tiling.threads)


def score_windows(cnp.ndarray source, cnp.ndarray target, cnp.ndarray template):
    """Score the windows of (N, H, W, C) images into an array (N, H - h + 1, W - w + 1, 1) apart from them.

    The template is (h, w, C).
    """
    cdef Context context
    cdef MatchPlan plan
    cdef Planes* reading = &plan.tiling.source
    cdef Planes* writing = &plan.tiling.target
    cdef double* given = weights_of(template, 3)
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(template)):
        if not isfinite(given[i]):
            raise ValueError("template holds a NaN or an infinity")
    view_planes(source, reading, False)
    view_planes(target, writing, True)
    cdef Py_ssize_t height = template.shape[0], width = template.shape[1]
    if reading.images != writing.images or reading.channels != template.shape[2] or (
        reading.height != writing.height + height - 1 or reading.width != writing.width + width - 1
    ):
        raise ValueError("the shapes of the source, the target and the template do not fit")
    open_context(&context)
    plan_tiling(&plan.tiling, &context, vision_kernels(), True, height, width, 0, 0, NEAREST, 0)
    plan.area = plan.tiling.fft.height * plan.tiling.fft.width
    cdef char* workspace = reserve(&context, lay_out_match(&plan, measuring()))
    if workspace != NULL:
        with nogil:
            run_match(&plan, given, workspace)
        release(workspace)
    check(&context)
