"""Finds connected components as a union of runs of bits, and the bounding boxes of labels."""

from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

from fastops._kernels.measure.micro.label cimport ALL_THREE, Enclose, LabelKernels, Link, Number, Paint, Runs
from fastops._kernels.simd.bitmaps cimport pack_word
from fastops._kernels.simd.regions cimport lowest_one, spread_runs
from fastops._kernels.simd.tallies cimport count_ones
from fastops._kernels.simd.vector cimport lanes, splat, vstore

cdef enum:
    FEW = 16  # fewer pixels are taken one by one

ctypedef fused label_t:
    int32_t
    int64_t

ctypedef fused unsigned_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef Py_ssize_t count_runs(
    Runs* runs, Py_ssize_t start, Py_ssize_t end, Py_ssize_t before, bint long_runs
) noexcept nogil:
    """Fill `starts` and `before`, and return the count so far. Without `long_runs`, each bit is a run."""
    cdef uint64_t* bits = runs.bits
    cdef uint64_t starts, joined = -<uint64_t> long_runs
    cdef Py_ssize_t word
    for word in range(start, end):
        starts = bits[word] & ~((bits[word] << 1 | bits[word - 1] >> 63) & joined)
        runs.starts[word], runs.before[word] = starts, before
        before += count_ones(starts)
    return before


cdef inline void unite(label_t* parents, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    """Unite two runs' trees under the earlier root. Two steps, without a branch, mostly reach the roots."""
    cdef label_t p = parents[parents[a]], q = parents[parents[b]], first
    while (parents[p] ^ p) | (parents[q] ^ q):
        parents[p] = parents[parents[p]]
        parents[q] = parents[parents[q]]
        p, q = parents[p], parents[q]
    first = min(p, q)
    parents[p ^ q ^ first] = parents[a] = parents[b] = first


cdef inline void join_as(
    label_t* parents, Runs* runs, Link* links, Py_ssize_t count, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    cdef uint64_t* bits = runs.bits
    cdef uint64_t* starts = runs.starts
    cdef uint64_t ours, our_starts, theirs, their_starts, contacts, up_to
    cdef Py_ssize_t word, other, k, our_first, their_first
    for word in range(start, end):
        if not (bits[word] | bits[word - 1] >> 63):
            continue
        our_starts, our_first = starts[word], runs.before[word]
        for k in range(count):
            other, ours = word - links[k].back, bits[word]
            theirs, their_starts, their_first = bits[other], starts[other], runs.before[other]
            if links[k].shift == ALL_THREE:  # a run also meets one that starts just past its end
                ours |= ours << 1 | bits[word - 1] >> 63
                theirs |= theirs << 1 | bits[other - 1] >> 63
            elif links[k].shift < 0:
                their_first -= starts[other - 1] >> 63
                theirs = theirs << 1 | bits[other - 1] >> 63
                their_starts = their_starts << 1 | starts[other - 1] >> 63
            elif links[k].shift > 0:
                their_first += their_starts & 1
                theirs = theirs >> 1 | bits[other + 1] << 63
                their_starts = their_starts >> 1 | starts[other + 1] << 63
            contacts = our_starts & theirs | their_starts & ours  # two runs meet where the later one starts
            while contacts:
                up_to = contacts ^ (contacts - 1)
                contacts &= contacts - 1
                unite(
                    parents,
                    our_first + count_ones(our_starts & up_to),
                    their_first + count_ones(their_starts & up_to),
                )


cdef void join_32(Runs* runs, Link* links, Py_ssize_t count, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    """Unite the runs in a range of words with the earlier ones that they touch."""
    join_as(<int32_t*> runs.parents, runs, links, count, start, end)


cdef void join_64(Runs* runs, Link* links, Py_ssize_t count, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    join_as(<int64_t*> runs.parents, runs, links, count, start, end)


cdef Py_ssize_t number(label_t* parents, Py_ssize_t start, Py_ssize_t end, Py_ssize_t used) noexcept nogil:
    """Replace parents by labels, as has been done before `start`. Returns how many labels are then used."""
    cdef Py_ssize_t run, parent
    for run in range(start, end):
        parent = parents[run]
        used += parent == run
        parents[run] = used  # a root reads this back, which spares a branch
        parents[run] = parents[parent]
    return used


cdef inline void paint_word(Runs* runs, Py_ssize_t word, label_t* out) noexcept nogil:
    cdef label_t* labels = <label_t*> runs.parents + runs.before[word]
    cdef uint64_t bits = runs.bits[word], starts = runs.starts[word]
    cdef label_t one
    cdef Py_ssize_t x
    if bits == 0 or (~bits | starts) == 0:
        one = labels[0] if bits else 0
        for x in range(64 // lanes(one)):
            vstore(out + x * lanes(one), splat(one))
    else:
        spread_runs(out, labels, bits, starts)


cdef void paint(Runs* runs, Py_ssize_t word, label_t* out, Py_ssize_t count) noexcept nogil:
    """Write the labels of `count` pixels from the start of `word`. It may read SPARE_LABELS past the runs."""
    cdef Py_ssize_t whole = count >> 6, rest = count & 63, i
    cdef label_t few[64]
    for i in range(whole):
        paint_word(runs, word + i, out + 64 * i)
    cdef label_t* labels = <label_t*> runs.parents + runs.before[word + whole]
    if rest < FEW:
        for i in range(rest):
            labels += runs.starts[word + whole] >> i & 1
            out[64 * whole + i] = labels[0] & -<label_t> (runs.bits[word + whole] >> i & 1)
    else:
        paint_word(runs, word + whole, &few[0])
        memcpy(out + 64 * whole, few, rest * sizeof(label_t))


cdef inline void widen_box(
    Py_ssize_t* box, Py_ssize_t* place, int last, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    cdef int axis
    for axis in range(last):
        box[2 * axis] = max(box[2 * axis], PY_SSIZE_T_MAX - place[axis])
        box[2 * axis + 1] = max(box[2 * axis + 1], place[axis] + 1)
    box[2 * last] = max(box[2 * last], PY_SSIZE_T_MAX - place[last] - start)
    box[2 * last + 1] = max(box[2 * last + 1], place[last] + end)


cdef inline uint64_t run_ends(unsigned_t* labels, Py_ssize_t count) noexcept nogil:
    """Return a bit for each of the first 64 labels, which is set for the last of a run."""
    cdef uint8_t differs[64]
    cdef uint64_t ends = 1
    cdef Py_ssize_t i
    if count <= FEW:
        for i in range(count - 2, -1, -1):
            ends = 2 * ends + (labels[i] != labels[i + 1])
        return ends
    if count > 64:
        for i in range(64):
            differs[i] = labels[i] != labels[i + 1]
    else:
        memset(differs, 0, 64)
        for i in range(count - 1):
            differs[i] = labels[i] != labels[i + 1]
        differs[count - 1] = True
    return pack_word(differs)


cdef void enclose(
    unsigned_t* labels, Py_ssize_t count, uint64_t most, Py_ssize_t* place, int ndim, Py_ssize_t* boxes
) noexcept nogil:
    """Widen the boxes of the labels from 1 to `most` by a part of a row, which begins at `place`.

    For each axis a box has PY_SSIZE_T_MAX less its start, and its stop. So it is empty if all are zeros.
    """
    cdef Py_ssize_t x = 0, start = 0, end
    cdef uint64_t ends, index
    while x < count:
        ends = run_ends(labels + x, count - x)
        while ends:
            end = x + lowest_one(ends) + 1
            ends &= ends - 1
            index = <uint64_t> labels[start] - 1
            if index < most:
                widen_box(boxes + index * 2 * ndim, place, ndim - 1, start, end)
            start = end
        x += 64


cdef LabelKernels label_table
label_table.count_runs = count_runs
label_table.join[4], label_table.join[8] = join_32, join_64
label_table.number[4], label_table.number[8] = <Number> number[int32_t], <Number> number[int64_t]
label_table.paint[4], label_table.paint[8] = <Paint> paint[int32_t], <Paint> paint[int64_t]
label_table.enclose[1], label_table.enclose[2] = <Enclose> enclose[uint8_t], <Enclose> enclose[uint16_t]
label_table.enclose[4], label_table.enclose[8] = <Enclose> enclose[uint32_t], <Enclose> enclose[uint64_t]
