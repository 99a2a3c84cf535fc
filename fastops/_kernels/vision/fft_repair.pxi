"""Finds the outputs of a tile that one FFT does not give accurately enough.

They lie beside a NaN or a huge value, among zeros, or where their terms cancel. Any may be summed directly,
but if they are many, further FFTs are cheaper:

1. That of |weights| and |pixels| shows which outputs are small only because their terms cancel.
2. For float64's tight tolerance, pixels and weights are split into coarse and fine parts. The coarse parts'
   convolution has so few bits that it can be rounded to its exact value, and the rest errs far less.
3. The largest pixels are dropped, and all starts again. The FFT of which pixels were dropped shows the
   outputs that would miss them, and those are summed directly. So NaNs and infinities go in the first round.
"""

from libc.float cimport DBL_MAX
from libc.math cimport NAN, fabs, frexp, ldexp, sqrt
from libc.string cimport memchr, memcmp, memcpy, memset

from fastops._kernels.core.drivers cimport keep_going
from fastops._kernels.core.workspace cimport Workspace, carve
from fastops._kernels.vision.micro.correlation cimport (
    COARSE, DIRECT_VECTORS, DROPPED, FINE, MAGNITUDE, PARTS, SUPPORT, WHOLE, Part, Selection, Survey, Tap,
)


cdef enum:  # the states of an output
    SETTLED, PENDING, DIRECT

cdef enum:
    MOST_REPAIR_ROUNDS = 6

cdef double CAP_STEP = 2.0 ** -12  # a round keeps the pixels up to this share of the last one's largest
cdef double PIXEL_QUANTUM = 2.0 ** -14  # of pixels that are scaled to 1 at most
# Times the kernel's norm and the root of the tile's area, this is the weights' quantum. The coarse parts then
# err by less than a quarter of the two quanta's product even at 256 roundoffs, which is the worst case.
cdef double WEIGHT_QUANTUM = 2.0 ** -28
cdef double SPLIT_GAIN = 2.0 ** -11  # about the least by which splitting shrinks the error
cdef double STEP_FFTS = 1.5, SPLIT_FFTS = 3.5  # estimates of what a further step costs, and a split
cdef double TAP_NS = 1.2  # for DIRECT_VECTORS vectors, on a Zen 3


cdef void lay_out_repairs(ConvolvePlan* plan, Workspace* workspace, ConvolveWorker* worker) noexcept nogil:
    cdef TileFFT* fft = &plan.tiling.fft
    cdef double size = plane_bytes(&plan.tiling)
    cdef int part
    worker.pixels, worker.results = <double*> carve(workspace, size), <double*> carve(workspace, size)
    worker.sizes, worker.states = <double*> carve(workspace, size), carve(workspace, size / 8)
    worker.taps = <Tap*> carve(workspace, <double> fft.kernel_height * fft.kernel_width * sizeof(Tap))
    worker.tap_count = -1
    for part in range(<int> PARTS):
        worker.norms[part] = -1
        if part in (MAGNITUDE, SUPPORT) or plan.tolerance < TIGHT_TOLERANCE and part in (COARSE, FINE):
            worker.spectra[part] = carve(workspace, tile_bytes(fft))


cdef void list_taps(ConvolvePlan* plan, ConvolveWorker* worker) noexcept nogil:
    cdef TileFFT* fft = &plan.tiling.fft
    cdef double* weight = plan.weights + fft.kernel_height * fft.kernel_width
    cdef Py_ssize_t count = 0, positive = 0, x, y
    for y in range(fft.kernel_height):
        for x in range(fft.kernel_width):
            weight -= 1
            if weight[0] != 0:
                worker.taps[count] = Tap(y * fft.width + x, weight[0])
                count, positive = count + 1, positive + (weight[0] > 0)
    worker.tap_count, worker.one_sign = count, positive == 0 or positive == count
    worker.spectra[<int> WHOLE], worker.norms[<int> WHOLE] = plan.spectrum, plan.norm


cdef double power_above(double value) noexcept nogil:
    """Return the next power of two, among those whose reciprocal is a normal number too."""
    cdef int exponent
    frexp(value, &exponent)
    return ldexp(1, max(-1022, min(exponent, 1022)))


cdef inline double weight_quantum(ConvolvePlan* plan) noexcept nogil:
    cdef TileFFT* fft = &plan.tiling.fft
    return power_above(WEIGHT_QUANTUM * plan.norm * sqrt(<double> fft.height * fft.width))


cdef double convolve_parts(
    ConvolvePlan* plan, ConvolveWorker* worker, Selection how, Part of_pixels, Part of_weights
) noexcept nogil:
    """Convolve a part of the pixels with a part of the weights into the worker's tile. Return the error."""
    cdef int k = <int> of_weights
    if worker.norms[k] < 0:
        worker.norms[k] = transform_kernel(
            &plan.tiling, &worker.at, plan.weights, of_weights, weight_quantum(plan), worker.spectra[k]
        )
    how.part = of_pixels
    cdef double norm = convolve_part(&plan.tiling, &worker.at, worker.pixels, &how, worker.spectra[k])
    return FFT_ERROR * norm * worker.norms[k]


cdef enum Update:  # what a convolved tile does to a pending output
    EXCLUDE  # it counts the dropped pixels in the window, a NaN as more than all others together
    ASSIGN  # it is the result
    BOUND  # it is the sum of |weight * value|
    ROUND  # it is the result's coarse part
    ADD  # it is a further part


cdef inline Py_ssize_t next_pending(char* states, Py_ssize_t x, Py_ssize_t columns) noexcept nogil:
    """Return the first pending column from `x` on, or else `columns`."""
    cdef char* found = <char*> memchr(states + x, PENDING, columns - x) if x < columns else <char*> NULL
    return columns if found == NULL else found - states


cdef inline Py_ssize_t end_of_run(char* states, Py_ssize_t x, Py_ssize_t columns) noexcept nogil:
    """Return the first column after `x` that has another state, or else `columns`."""
    while x + 9 <= columns and memcmp(states + x, states + x + 1, 8) == 0:
        x += 8
    while x + 1 < columns and states[x + 1] == states[x]:
        x += 1
    return min(x + 1, columns)


cdef inline void update_run(
    ConvolveWorker* worker, Update how, double* row, Py_ssize_t at, Py_ssize_t count, double unit,
    double amount,
) noexcept nogil:
    """Update `count` neighbouring outputs from `at` on."""
    cdef double* results = worker.results + at
    cdef double* sizes = worker.sizes + at
    cdef double rounder = 1.5 * 2.0 ** 52 * amount
    cdef Py_ssize_t x
    if how == ASSIGN:
        for x in range(count):
            results[x], sizes[x] = row[x] * unit, fabs(row[x]) - amount
    elif how == BOUND:
        for x in range(count):
            sizes[x] = row[x] - amount
    elif how == ROUND:
        for x in range(count):
            results[x] = ((row[x] + rounder) - rounder) * unit
    elif how == ADD:
        for x in range(count):
            results[x] += row[x] * unit
    else:
        for x in range(count):
            if row[x] > 0.5:
                results[x] = NAN
                worker.states[at + x] = SETTLED if row[x] > worker.tap_count + 0.5 else DIRECT


cdef void update_pending(
    ConvolvePlan* plan, ConvolveWorker* worker, Update how, double unit, double amount
) noexcept nogil:
    """Take the tile's values, which count in `unit`s. `amount` is their error, or for ROUND their quantum."""
    cdef TileFFT* fft = &plan.tiling.fft
    cdef Py_ssize_t columns = worker.at.columns, end, x, y
    cdef double* row
    cdef char* states
    for y in range(worker.at.rows):
        states = worker.states + y * fft.width
        x = next_pending(states, 0, columns)
        row = <double*> take_row(fft, worker.at.tile, y, worker.at.row) if x < columns else <double*> NULL
        while x < columns:
            end = end_of_run(states, x, columns)
            update_run(worker, how, row + x, y * fft.width + x, end - x, unit, amount)
            x = next_pending(states, end, columns)


cdef double settle(ConvolvePlan* plan, ConvolveWorker* worker, double error, bint commits) noexcept nogil:
    """Settle the outputs that can bear an error, and return the cost in FFTs of summing the rest directly.

    Unless it `commits`, it only returns that cost for those that could bear it.
    """
    cdef TileFFT* fft = &plan.tiling.fft
    cdef Py_ssize_t block = <int> DIRECT_VECTORS * fft.lanes, columns = worker.at.columns, blocks = 0
    cdef Py_ssize_t end, x, y, i
    cdef double least = error / plan.tolerance
    cdef double* sizes
    cdef char* states
    for y in range(worker.at.rows):
        states, sizes = worker.states + y * fft.width, worker.sizes + y * fft.width
        x = next_pending(states, 0, columns) if commits else columns
        while x < columns:
            end = end_of_run(states, x, columns)
            for i in range(x, end):
                states[i] = SETTLED if sizes[i] >= least else PENDING
            x = next_pending(states, end, columns)
        x = next_pending(states, 0, columns)
        while x < columns:
            if states[x] == PENDING and (commits or sizes[x] >= least):
                blocks, x = blocks + 1, next_pending(states, x + block, columns)
            else:
                x += 1
    return TAP_NS * blocks * worker.tap_count / fft.nanoseconds


cdef bint repair_round(
    ConvolvePlan* plan, ConvolveWorker* worker, Selection how, Survey found, double error
) noexcept nogil:
    """Settle what the pixels within the cap allow. Return whether the rest are worth another round.

    An `error` above 0 says that the worker's tile has been convolved already, and how well.
    """
    cdef double unit = 1 if error > 0 else power_above(max(found.highest, -found.lowest))
    how.scale = 1 / unit
    if error == 0:
        error = convolve_parts(plan, worker, how, WHOLE, WHOLE)
    update_pending(plan, worker, ASSIGN, unit, error)
    cdef double rest = settle(plan, worker, error, True)
    if rest > STEP_FFTS and (not worker.one_sign or found.lowest < 0 < found.highest):
        update_pending(plan, worker, BOUND, unit, convolve_parts(plan, worker, how, MAGNITUDE, MAGNITUDE))
        rest = settle(plan, worker, error, True)
    if rest <= STEP_FFTS or plan.tolerance >= TIGHT_TOLERANCE:
        return rest > STEP_FFTS
    cdef double near = settle(plan, worker, SPLIT_GAIN * error, False)
    if near <= SPLIT_FFTS:  # a lower cap is for the outputs that even splitting would not settle
        return rest - near > STEP_FFTS
    how.quantum = PIXEL_QUANTUM * power_above(max(found.highest, -found.lowest) * how.scale)
    convolve_parts(plan, worker, how, COARSE, COARSE)
    update_pending(plan, worker, ROUND, unit, how.quantum * weight_quantum(plan))
    error = convolve_parts(plan, worker, how, COARSE, FINE)
    update_pending(plan, worker, ADD, unit, 0)
    error += convolve_parts(plan, worker, how, FINE, WHOLE)
    update_pending(plan, worker, ADD, unit, 0)
    return settle(plan, worker, error, True) > STEP_FFTS


cdef void finish_repairs(
    ConvolvePlan* plan, ConvolveWorker* worker, Py_ssize_t channel, bint only_zeros
) noexcept nogil:
    """Sum the remaining outputs directly, or clear the pending ones if they see `only_zeros`. Store all."""
    cdef Tiling* tiling = &plan.tiling
    cdef Py_ssize_t width = tiling.fft.width, columns = worker.at.columns, end, x, y
    cdef double* results
    cdef char* states
    for y in range(worker.at.rows):
        states, results, x = worker.states + y * width, worker.results + y * width, 0
        while x < columns:
            if states[x] == SETTLED or only_zeros and states[x] == PENDING:
                end = end_of_run(states, x, columns)
                memset(results + x, 0, 0 if states[x] == SETTLED else (end - x) * sizeof(double))
                x = end
                continue
            if not keep_going(tiling.context, worker.at.number):
                return
            tiling.kernels.sum_taps(
                worker.pixels + y * width + x, worker.taps, worker.tap_count, <double*> worker.at.row
            )
            memcpy(results + x, worker.at.row, min(<int> DIRECT_VECTORS * tiling.fft.lanes, columns - x) * 8)
            x += <int> DIRECT_VECTORS * tiling.fft.lanes
        store_tile_row(tiling, &worker.at, channel, y, results)


cdef void repair_tile(
    ConvolvePlan* plan, ConvolveWorker* worker, Py_ssize_t channel, double error
) noexcept nogil:
    """Make and store all of a tile's outputs. `error` is that of the worker's tile; 0 if it is of no use."""
    cdef Tiling* tiling = &plan.tiling
    cdef Py_ssize_t area = tiling.fft.height * tiling.fft.width, y, _
    cdef Selection how = Selection(WHOLE, 0, DBL_MAX, 1, 0)
    cdef Survey found
    cdef bint only_zeros = False
    if worker.tap_count < 0:
        list_taps(plan, worker)
    for y in range(tiling.fft.height):
        load_tile_row(tiling, &worker.at, channel, y, <char*> (worker.pixels + y * tiling.fft.width), 0)
    memset(worker.pixels + area, 0, <int> SLACK_BYTES)
    memset(worker.states, PENDING, area)
    for _ in range(<int> MOST_REPAIR_ROUNDS):
        found = tiling.kernels.survey(worker.pixels, area, 0, how.cap)
        if found.dropped:
            how.scale = worker.tap_count + 1
            convolve_parts(plan, worker, how, DROPPED, SUPPORT)
            update_pending(plan, worker, EXCLUDE, 1, 0)
        only_zeros = found.lowest == found.highest
        if only_zeros or not repair_round(plan, worker, how, found, error):
            break
        how.cap, error = CAP_STEP * max(found.highest, -found.lowest), 0
    finish_repairs(plan, worker, channel, only_zeros)
