"""Turns labels into slots, and adds each pixel to its slot's row of a table.

Neighbours mostly share a slot, and then each addition to memory would wait for the one before. So a group of
pixels with one slot is added up in registers first. The order of additions is the same on every tier.
"""

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.context cimport MOST_AXES
from fastops._kernels.measure.micro.label_statistics cimport (
    CHUNK, GROUP, Assign, LabelStatisticsKernels, Mark, PixelChunk,
)
from fastops._kernels.simd.prefetch cimport prefetch


ctypedef fused bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused key:
    uint32_t
    uint64_t

ctypedef fused whole:
    int64_t
    uint64_t

ctypedef fused extreme:
    double
    int64_t
    uint64_t


cdef void apart(bits* labels, uint64_t low, uint64_t span, uint32_t* slots, Py_ssize_t count) noexcept nogil:
    """Give the `span` labels from `low` on the slots from 0 on, and all others slot `span`."""
    cdef Py_ssize_t x
    for x in range(count):
        if bits is uint64_t:
            slots[x] = <uint32_t> min(labels[x] - low, span)
        else:
            slots[x] = min(<uint32_t> <bits> (labels[x] - <bits> low), <uint32_t> span)


cdef void together(
    bits* labels, uint64_t low, uint64_t span, uint32_t* slots, Py_ssize_t count
) noexcept nogil:
    """Give the `span` labels from `low` on slot 0, and all others slot 1. `span` fits the labels' type."""
    cdef Py_ssize_t x
    for x in range(count):
        slots[x] = <bits> (labels[x] - <bits> low) >= <bits> span


cdef bint mark_labels(
    bits* labels, uint64_t low, uint64_t span, uint8_t* marks, Py_ssize_t count
) noexcept nogil:
    """Return whether any is among the `span` labels from `low` on, and if so mark those with 1.

    `span` is not 0, and those labels fit the type.
    """
    cdef bits first = <bits> low, last = <bits> (span - 1), nearest = <bits> -1
    cdef Py_ssize_t x
    cdef uint64_t found = 0
    for x in range(count):
        if bits is uint64_t:  # few tiers have their minimum
            found |= labels[x] - first <= last
        else:
            nearest = min(nearest, <bits> (labels[x] - first))
    if not (found if bits is uint64_t else nearest <= last):
        return False
    for x in range(count):
        marks[x] = <bits> (labels[x] - first) <= last
    return True


cdef inline void prefetch_next_chunk(PixelChunk* chunk, Py_ssize_t x) noexcept nogil:
    prefetch(chunk.ahead[0] + x * chunk.sizes[0])
    prefetch(chunk.ahead[1] + x * chunk.sizes[1])


cdef inline uint64_t two(uint32_t* slots) noexcept nogil:
    cdef uint64_t both
    memcpy(&both, slots, 8)
    return both


cdef inline bint alike(uint32_t* s) noexcept nogil:
    """Whether all GROUP slots are the same."""
    cdef uint64_t first = two(s)
    return first == two(s + 5) and not ((first ^ two(s + 2)) | (first ^ two(s + 4)) | (first ^ two(s + 6)))


cdef inline double total(double* v) noexcept nogil:
    return ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]))


cdef inline void add_pair(double* cells, double first, double second) noexcept nogil:
    cells[0], cells[1] = cells[0] + first, cells[1] + second


cdef void totals(PixelChunk* chunk) noexcept nogil:
    cdef uint32_t* slots = chunk.slots
    cdef double* values = <double*> chunk.values
    cdef double* table = <double*> chunk.table
    cdef Py_ssize_t x = 0, j, count = chunk.count
    while x + GROUP <= count:
        prefetch_next_chunk(chunk, x)
        if alike(slots + x):
            table[slots[x]] += total(values + x)
        else:
            for j in range(GROUP):
                table[slots[x + j]] += values[x + j]
        x += GROUP
    for j in range(x, count):
        table[slots[j]] += values[j]


cdef inline void add_values(
    double* table, size_t slot, int count, double* values, bint sampled
) noexcept nogil:
    """Add one value or a group to the slot's count and sum. If `sampled`, a third cell takes the first."""
    cdef double* cells = table + (2 + sampled) * slot
    cdef double first = values[0]
    add_pair(cells, count, first if count == 1 else total(values))
    if sampled:
        cells[2] = first


cdef inline void counted_sums(PixelChunk* chunk, bint sampled) noexcept nogil:
    cdef uint32_t* slots = chunk.slots
    cdef double* values = <double*> chunk.values
    cdef double* table = <double*> chunk.table
    cdef Py_ssize_t x = 0, j, count = chunk.count
    while x + GROUP <= count:
        prefetch_next_chunk(chunk, x)
        if alike(slots + x):
            add_values(table, slots[x], GROUP, values + x, sampled)
        else:
            for j in range(GROUP):
                add_values(table, slots[x + j], 1, values + x + j, sampled)
        x += GROUP
    for j in range(x, count):
        add_values(table, slots[j], 1, values + j, sampled)


cdef void sums(PixelChunk* chunk) noexcept nogil:
    counted_sums(chunk, False)


cdef void sampled_sums(PixelChunk* chunk) noexcept nogil:
    counted_sums(chunk, True)


cdef inline void add_halves(int64_t* cells, whole* values, int count) noexcept nogil:
    cdef int64_t low = 0, high = 0
    cdef int j
    for j in range(count):
        low += <uint32_t> values[j]
        high += <int64_t> (values[j] >> 32)
    cells[0], cells[1], cells[2] = cells[0] + count, cells[1] + low, cells[2] + high


cdef inline void whole_sums(PixelChunk* chunk, whole* values) noexcept nogil:
    """Add 64-bit integers by their halves, which is exact for up to 2**31 pixels in a table."""
    cdef uint32_t* slots = chunk.slots
    cdef int64_t* table = <int64_t*> chunk.table
    cdef Py_ssize_t x = 0, j, count = chunk.count
    while x + GROUP <= count:
        prefetch_next_chunk(chunk, x)
        if alike(slots + x):
            add_halves(table + 3 * <size_t> slots[x], values + x, GROUP)
        else:
            for j in range(GROUP):
                add_halves(table + 3 * <size_t> slots[x + j], values + x + j, 1)
        x += GROUP
    for j in range(x, count):
        add_halves(table + 3 * <size_t> slots[j], values + j, 1)


cdef inline void deviate(double* table, double* centres, size_t slot, double value) noexcept nogil:
    value -= centres[slot]
    add_pair(table + 2 * slot, value, value * value)


cdef void deviations(PixelChunk* chunk) noexcept nogil:
    cdef uint32_t* slots = chunk.slots
    cdef double* values = <double*> chunk.values
    cdef double* table = <double*> chunk.table
    cdef double* centres = <double*> chunk.given
    cdef double differences[GROUP]
    cdef double squares[GROUP]
    cdef Py_ssize_t x = 0, j, count = chunk.count
    while x + GROUP <= count:
        prefetch_next_chunk(chunk, x)
        if alike(slots + x):
            for j in range(GROUP):
                differences[j] = values[x + j] - centres[slots[x]]
                squares[j] = differences[j] * differences[j]
            add_pair(table + 2 * <size_t> slots[x], total(differences), total(squares))
        else:
            for j in range(GROUP):
                deviate(table, centres, slots[x + j], values[x + j])
        x += GROUP
    for j in range(x, count):
        deviate(table, centres, slots[j], values[j])


cdef inline void add_moments(double* cells, double mass, double moment, double* row, int ndim) noexcept nogil:
    """Add a mass within one row to a slot's 1 + ndim cells: its total, and its moment along each axis.

    `row` holds the coordinates along the other axes, which the whole mass shares. Along the last axis they
    differ, so the caller gives that `moment`.
    """
    cdef int axis
    cells[0] += mass
    for axis in range(ndim - 1):
        cells[1 + axis] += mass * row[axis]
    cells[ndim] += moment


cdef inline void moments_in(PixelChunk* chunk, int ndim) noexcept nogil:
    """Add the chunk's masses and moments row by row, counting up the coordinates in `place` and `column`."""
    cdef uint32_t* slots = chunk.slots
    cdef double* values = <double*> chunk.values
    cdef double* table = <double*> chunk.table
    cdef Py_ssize_t* shape = chunk.shape
    cdef double place[MOST_AXES]
    cdef double products[GROUP]
    cdef double column
    cdef Py_ssize_t x = 0, rest = chunk.start, width = ndim + 1, end, j
    cdef int axis
    for axis in range(ndim - 1, -1, -1):
        place[axis], rest = rest % shape[axis], rest // shape[axis]
    column = place[ndim - 1]
    while x < chunk.count:
        end = min(chunk.count, x + shape[ndim - 1] - <Py_ssize_t> column)
        while x + GROUP <= end:
            prefetch_next_chunk(chunk, x)
            for j in range(GROUP):
                products[j] = values[x + j] * (column + j)
            if alike(slots + x):
                add_moments(table + width * slots[x], total(values + x), total(products), place, ndim)
            else:
                for j in range(GROUP):
                    add_moments(table + width * slots[x + j], values[x + j], products[j], place, ndim)
            x, column = x + GROUP, column + GROUP
        while x < end:
            add_moments(table + width * slots[x], values[x], values[x] * column, place, ndim)
            x, column = x + 1, column + 1
        column = 0
        for axis in range(ndim - 2, -1, -1):
            place[axis] += 1
            if place[axis] < shape[axis]:
                break
            place[axis] = 0


cdef void label_moments(PixelChunk* chunk) noexcept nogil:
    if chunk.width == 3:
        moments_in(chunk, 2)
    elif chunk.width == 4:
        moments_in(chunk, 3)
    else:
        moments_in(chunk, <int> chunk.width - 1)


cdef void widen_extremes(extreme* cells, extreme value, int64_t at) noexcept nogil:
    """Take in the value at flat position `at`. The first NaN becomes both extremes, and stays.

    A slot starts with its least value above its greatest.
    """
    if extreme is double:
        if cells[0] != cells[0]:
            return
    cdef bint first = cells[0] > cells[1]
    if first or not value >= cells[0]:
        cells[0], (<int64_t*> cells)[2] = value, at
    if first or not value <= cells[1]:
        cells[1], (<int64_t*> cells)[3] = value, at


cdef inline void check_extremes(extreme* cells, extreme value, int64_t at) noexcept nogil:
    if not (cells[0] <= value and value <= cells[1]):
        widen_extremes(cells, value, at)


cdef inline void label_extremes(PixelChunk* chunk, extreme* values) noexcept nogil:
    cdef uint32_t* slots = chunk.slots
    cdef extreme* table = <extreme*> chunk.table
    cdef Py_ssize_t x = 0, j, count = chunk.count, start = chunk.start
    while x + GROUP <= count:
        prefetch_next_chunk(chunk, x)
        for j in range(GROUP):
            check_extremes(table + 4 * <size_t> slots[x + j], values[x + j], start + x + j)
        x += GROUP
    for j in range(x, count):
        check_extremes(table + 4 * <size_t> slots[j], values[j], start + j)


cdef Py_ssize_t bin_of(double value, double* edges, Py_ssize_t bins) noexcept nogil:
    """Find the value's bin by bisection, or return `bins` for none. The last includes its upper edge."""
    cdef Py_ssize_t low = 0, high = bins, middle
    if not edges[0] <= value <= edges[bins]:
        return bins
    while high - low > 1:
        middle = (low + high) // 2
        if edges[middle] <= value:
            low = middle
        else:
            high = middle
    return low


cdef inline Py_ssize_t confirmed(Py_ssize_t at, double value, double* edges, Py_ssize_t bins) noexcept nogil:
    if edges[at] <= value and value < edges[at + 1]:
        return at
    return bin_of(value, edges, bins)


cdef void label_histogram(PixelChunk* chunk) noexcept nogil:
    """Count the values in from 1 to 2**31 - 1 bins. Arithmetic guesses each bin, and the edges confirm it."""
    cdef uint32_t* slots = chunk.slots
    cdef double* values = <double*> chunk.values
    cdef double* edges = <double*> chunk.given
    cdef int64_t* table = <int64_t*> chunk.table
    cdef Py_ssize_t width = chunk.width, bins = width - 1, count = chunk.count, x, j
    cdef double low = edges[0], scale = bins / (edges[bins] - low), last = bins - 1, guess
    cdef int32_t guesses[CHUNK]
    for x in range(count):
        guess = (values[x] - low) * scale
        guess = guess if guess > 0 else 0
        guesses[x] = <int32_t> (guess if guess < last else last)
    x = 0
    while x + GROUP <= count:
        prefetch_next_chunk(chunk, x)
        for j in range(GROUP):
            table[width * slots[x + j] + confirmed(guesses[x + j], values[x + j], edges, bins)] += 1
        x += GROUP
    for j in range(x, count):
        table[width * slots[j] + confirmed(guesses[j], values[j], edges, bins)] += 1


cdef void counts(PixelChunk* chunk) noexcept nogil:
    cdef uint32_t* slots = chunk.slots
    cdef int64_t* table = <int64_t*> chunk.table
    cdef Py_ssize_t x = 0, j, count = chunk.count
    while x + GROUP <= count:
        if alike(slots + x):
            table[slots[x]] += GROUP
        else:
            for j in range(GROUP):
                table[slots[x + j]] += 1
        x += GROUP
    for j in range(x, count):
        table[slots[j]] += 1


cdef inline void append(uint64_t* next, uint64_t* keys, int count, key* out, uint64_t room) noexcept nogil:
    cdef uint64_t at = next[0]
    cdef int j
    if at + count <= room:
        next[0] = at + count
        for j in range(count):
            out[at + j] = <key> keys[j]
        prefetch(<char*> (out + at) + 64)


cdef inline void deal(PixelChunk* chunk, key* out) noexcept nogil:
    """Append each key to its slot's segment of `out`."""
    cdef uint32_t* slots = chunk.slots
    cdef uint64_t* keys = <uint64_t*> chunk.values
    cdef uint64_t* table = <uint64_t*> chunk.table
    cdef Py_ssize_t x = 0, j, count = chunk.count, room = chunk.room
    while x + GROUP <= count:
        prefetch_next_chunk(chunk, x)
        if alike(slots + x):
            append(table + slots[x], keys + x, GROUP, out, room)
        else:
            for j in range(GROUP):
                append(table + slots[x + j], keys + x + j, 1, out, room)
        x += GROUP
    for j in range(x, count):
        append(table + slots[j], keys + j, 1, out, room)


cdef void signed_sums(PixelChunk* chunk) noexcept nogil:
    whole_sums(chunk, <int64_t*> chunk.values)


cdef void unsigned_sums(PixelChunk* chunk) noexcept nogil:
    whole_sums(chunk, <uint64_t*> chunk.values)


cdef void real_extremes(PixelChunk* chunk) noexcept nogil:
    label_extremes(chunk, <double*> chunk.values)


cdef void signed_extremes(PixelChunk* chunk) noexcept nogil:
    label_extremes(chunk, <int64_t*> chunk.values)


cdef void unsigned_extremes(PixelChunk* chunk) noexcept nogil:
    label_extremes(chunk, <uint64_t*> chunk.values)


cdef void short_keys(PixelChunk* chunk) noexcept nogil:
    deal(chunk, <uint32_t*> chunk.given)


cdef void long_keys(PixelChunk* chunk) noexcept nogil:
    deal(chunk, <uint64_t*> chunk.given)


cdef LabelStatisticsKernels label_statistics_table


cdef void register_assigning(bits* _) noexcept:
    label_statistics_table.apart[sizeof(bits)] = <Assign> apart[bits]
    label_statistics_table.together[sizeof(bits)] = <Assign> together[bits]
    label_statistics_table.mark[sizeof(bits)] = <Mark> mark_labels[bits]


register_assigning(<uint8_t*> NULL)
register_assigning(<uint16_t*> NULL)
register_assigning(<uint32_t*> NULL)
register_assigning(<uint64_t*> NULL)
label_statistics_table.totals = totals
label_statistics_table.sums = sums
label_statistics_table.sampled_sums = sampled_sums
label_statistics_table.halves[:] = [unsigned_sums, signed_sums]
label_statistics_table.deviations = deviations
label_statistics_table.moments = label_moments
label_statistics_table.extremes = real_extremes
label_statistics_table.integer_extremes[:] = [unsigned_extremes, signed_extremes]
label_statistics_table.bins = label_histogram
label_statistics_table.counts = counts
label_statistics_table.keys[:] = [short_keys, long_keys]
