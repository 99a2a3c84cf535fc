"""Ranks in windows too large for a network, found by counting as the window slides."""

from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t, uint8_t

from fastops._kernels.morphology.micro.rank_sliding cimport SlidingKernels, Edges, Histograms, Members
from fastops._kernels.simd.tallies cimport (
    Bins, bins_up_to, count_ones, load_bins, nth_one, pack_flags, store_bins,
)

cdef uint16_t STEPS[16][16]  # what each value adds to a cumulative histogram
cdef int value, place
for value in range(16):
    for place in range(16):
        STEPS[value][place] = place >= value


cdef void slide(
    Members* members, Edges* edges, uint32_t* ranks, uint32_t* out, Py_ssize_t count
) noexcept nogil:
    """Move the window `count` steps on from `ranks`. After step i, out[i * step] is the wanted member."""
    cdef uint8_t* flags = members.flags
    cdef int32_t* entering = edges.entering
    cdef int32_t* leaving = edges.leaving
    cdef Py_ssize_t n = edges.count, step = edges.step, left = members.wanted - members.below, _, k
    cdef uint32_t pivot = members.pivot, gained, lost
    cdef uint64_t bits
    for _ in range(count):
        for k in range(n):
            gained, lost = ranks[entering[k]], ranks[leaving[k]]
            flags[gained], flags[lost] = 255, 0
            left += <int> (lost < pivot) - <int> (gained < pivot)
        while left < 0:
            pivot -= 64
            left += count_ones(pack_flags(flags + pivot))
        bits = pack_flags(flags + pivot)
        while left >= count_ones(bits):
            left -= count_ones(bits)
            pivot += 64
            bits = pack_flags(flags + pivot)
        out[0] = pivot + nth_one(bits, left)
        ranks += step
        out += step
    members.pivot, members.below = pivot, members.wanted - left


cdef void exchange(Histograms* histograms, uint8_t* entering, uint8_t* leaving) noexcept nogil:
    """Count one value into each column, and one out unless `leaving` is NULL."""
    cdef Py_ssize_t columns = histograms.columns, pitch = 16 * columns, x
    cdef uint16_t* coarse = histograms.coarse
    cdef uint16_t* fine
    cdef size_t gained, lost
    cdef Bins counts
    for x in range(columns):
        gained = entering[x]
        counts = load_bins(coarse) + load_bins(STEPS[gained >> 4])
        fine = coarse + pitch + (gained >> 4) * pitch
        store_bins(fine, load_bins(fine) + load_bins(STEPS[gained & 15]))
        if leaving != NULL:
            lost = leaving[x]
            counts = counts - load_bins(STEPS[lost >> 4])
            fine = coarse + pitch + (lost >> 4) * pitch
            store_bins(fine, load_bins(fine) - load_bins(STEPS[lost & 15]))
        store_bins(coarse, counts)
        coarse += 16


cdef inline Bins total_of(uint16_t* columns, Py_ssize_t count) noexcept nogil:
    """Return the sum of `count` neighbouring columns' histograms."""
    cdef Bins total = load_bins(columns)
    cdef Py_ssize_t x
    for x in range(1, count):
        total = total + load_bins(columns + 16 * x)
    return total


cdef void search(Histograms* histograms, uint8_t* out) noexcept nogil:
    """Set out[x] to the wanted value among `window` columns from x on, which hold fewer than 2**16 values.

    A fine histogram of the window is brought up to date only when the result falls into its bin.
    """
    cdef Py_ssize_t window = histograms.window, pitch = 16 * histograms.columns, x, k
    cdef Py_ssize_t count = histograms.columns - window + 1
    cdef Py_ssize_t valid_at[16]
    cdef uint16_t kept[16][16]
    cdef uint16_t below[32]
    cdef uint16_t* coarse = histograms.coarse
    cdef uint16_t* columns
    cdef int wanted = histograms.wanted, high
    cdef Bins total = total_of(coarse, window), fine
    below[15] = 0
    for k in range(16):
        valid_at[k] = -window
    for x in range(count):
        if x > 0:
            total = total + (load_bins(coarse + 16 * (x + window - 1)) - load_bins(coarse + 16 * (x - 1)))
        high = bins_up_to(total, wanted)
        store_bins(&below[16], total)
        columns = coarse + pitch + high * pitch
        if 2 * (x - valid_at[high]) > window:
            fine = total_of(columns + 16 * x, window)
        else:
            fine = load_bins(kept[high])
            for k in range(valid_at[high], x):
                fine = fine + (load_bins(columns + 16 * (k + window)) - load_bins(columns + 16 * k))
        store_bins(kept[high], fine)
        valid_at[high] = x
        out[x] = 16 * high + bins_up_to(fine, wanted - below[15 + high])


cdef SlidingKernels rank_sliding_table = SlidingKernels(slide, exchange, search)
