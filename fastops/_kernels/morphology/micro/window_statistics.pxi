"""Sums, variances and ranks over windows that may have gaps. Each lane has a window of its own."""

from cython cimport floating
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint16_t

from fastops._kernels.morphology.micro.rank_network cimport Network
from fastops._kernels.morphology.micro.window_statistics cimport (
    WINDOW_DEVIATION, WINDOW_SUM, WINDOW_VARIANCE, RankRule, SelectPresent, WindowCells, WindowKernels,
    WindowMoment, mean_of_two,
)
from fastops._kernels.simd.compare cimport vchoose, vwithin
from fastops._kernels.simd.order cimport vexchange, vload_once
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vload, vsqrt, vstore


cdef enum:  # of NumPy's pairwise summation, whose order is kept so that its bits are
    PARTIAL_SUMS = 8
    LONGEST_LEAF = 128


cdef inline Vec[double] window_term(double* at, Vec[double]* centre, bint omits) noexcept nogil:
    """Return a value, or its squared distance from `centre` unless that is NULL. An omitted NaN gives 0."""
    cdef Vec[double] value = vload(at), term = value
    if centre != NULL:
        term = value - centre[0]
        term = term * term
    return vchoose(vwithin(value, value, value), term, splat(<double> 0)) if omits else term


cdef inline Vec[double] leaf_sum(
    double* values, int32_t* offsets, Py_ssize_t count, Vec[double]* centre, bint omits
) noexcept nogil:
    """Add up to LONGEST_LEAF terms: in turns to eight sums, then those in pairs, and then the rest."""
    cdef Vec[double] sums[<int> PARTIAL_SUMS]
    cdef Vec[double] total = splat(<double> 0)
    cdef Py_ssize_t done = 0, k
    if count >= PARTIAL_SUMS:
        for k in range(<int> PARTIAL_SUMS):
            sums[k] = total
        while done + PARTIAL_SUMS <= count:
            for k in range(<int> PARTIAL_SUMS):
                sums[k] = sums[k] + window_term(values + offsets[done + k], centre, omits)
            done += PARTIAL_SUMS
        total = ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))
    for k in range(done, count):
        total = total + window_term(values + offsets[k], centre, omits)
    return total


cdef Vec[double] pairwise_sum(
    double* values, int32_t* offsets, Py_ssize_t count, Vec[double]* centre, bint omits
) noexcept nogil:
    """Return the sum of `window_term` over the offsets, by halves."""
    cdef Py_ssize_t half = count // (2 * PARTIAL_SUMS) * PARTIAL_SUMS
    cdef Vec[double] first
    if count > LONGEST_LEAF:
        first = pairwise_sum(values, offsets, half, centre, omits)
        return first + pairwise_sum(values, offsets + half, count - half, centre, omits)
    if centre == NULL and omits:
        return leaf_sum(values, offsets, count, NULL, True)
    if centre == NULL:
        return leaf_sum(values, offsets, count, NULL, False)
    first = centre[0]
    if omits:
        return leaf_sum(values, offsets, count, &first, True)
    return leaf_sum(values, offsets, count, &first, False)


cdef inline Vec[double] presence(double* at) noexcept nogil:
    """Return 0 for a NaN, and 1 for any other value."""
    cdef Vec[double] value = vload(at)
    return vchoose(vwithin(value, value, value), splat(<double> 1), splat(<double> 0))


cdef inline Vec[double] count_present(double* values, WindowCells* cells) noexcept nogil:
    """Return how many of the window's values are not NaN. Four counts at once hide an addition's latency."""
    cdef Vec[double] counts[4]
    cdef Py_ssize_t done = 0, k
    for k in range(4):
        counts[k] = splat(<double> 0)
    while done + 4 <= cells.count:
        for k in range(4):
            counts[k] = counts[k] + presence(values + cells.offsets[done + k])
        done += 4
    for k in range(done, cells.count):
        counts[0] = counts[0] + presence(values + cells.offsets[k])
    return (counts[0] + counts[1]) + (counts[2] + counts[3])


cdef void window_moments(
    double* values, WindowCells* cells, WindowMoment moment, bint omits, double* out, Py_ssize_t count
) noexcept nogil:
    """Write a moment of each window, with the roundings that NumPy makes on a list of its values."""
    cdef Vec[double] members = splat(<double> cells.count), result
    cdef Py_ssize_t x = 0
    while x < count:
        result = pairwise_sum(values + x, cells.offsets, cells.count, NULL, omits)
        if moment != WINDOW_SUM:
            if omits:
                members = count_present(values + x, cells)
            result = result / members
        if moment == WINDOW_VARIANCE or moment == WINDOW_DEVIATION:
            result = pairwise_sum(values + x, cells.offsets, cells.count, &result, omits) / members
        vstore(out + x, vsqrt(result) if moment == WINDOW_DEVIATION else result)
        x += lanes(<double> 0)


cdef inline void load_wires(floating* values, WindowCells* cells, floating* room) noexcept nogil:
    """Put a vector of each cell on its wire, with infinity for NaN. The wire after them counts the others."""
    cdef Py_ssize_t pitch = 2 * lanes(<floating> 0), k
    cdef Vec[floating] zero = splat(<floating> 0), one = splat(<floating> 1), top = splat(<floating> INFINITY)
    cdef Vec[floating] total = zero, value
    for k in range(cells.count):
        value = vload(values + cells.offsets[k])
        vstore(room + k * pitch, vchoose(vwithin(value, value, value), value, top))
        total = total + vchoose(vwithin(value, value, value), one, zero)
    vstore(room + cells.count * pitch, total)


cdef void select_present(
    floating* values, WindowCells* cells, Network* network, RankRule* rule, floating* room, double* out,
    Py_ssize_t count,
) noexcept nogil:
    """Sort each window by the network, with its NaNs last, and write the value that the rule chooses."""
    cdef Py_ssize_t width = lanes(<floating> 0), pitch = 2 * width, x = 0, j, present, rank
    cdef uint16_t* step
    cdef uint16_t* end = network.comparators + 2 * network.length
    cdef floating* low
    cdef floating* high
    cdef Vec[floating] a, b
    while x < count:
        for j in range(2):
            load_wires(values + x + j * width, cells, room + j * width)
        step = network.comparators
        while step != end:
            low, high = room + pitch * step[0], room + pitch * step[1]
            for j in range(2):
                a, b = vload_once(low + j * width), vload_once(high + j * width)
                vexchange(&a, &b)
                vstore(low + j * width, a)
                vstore(high + j * width, b)
            step += 2
        for j in range(min(pitch, count - x)):
            present = <Py_ssize_t> room[cells.count * pitch + j]
            rank = rule.ranks[present]
            if rank < 0:
                out[x + j] = NAN
            elif rule.halves and not present & 1:
                out[x + j] = mean_of_two(room[rank * pitch + j], room[(rank + 1) * pitch + j])
            else:
                out[x + j] = room[rank * pitch + j]
        x += pitch


cdef WindowKernels window_statistics_table
window_statistics_table.moments = window_moments
window_statistics_table.select[0] = <SelectPresent> select_present[float]
window_statistics_table.select[1] = <SelectPresent> select_present[double]
