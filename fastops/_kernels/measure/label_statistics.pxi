"""One pass over an array and its labels, which adds each pixel to the slot of its label.

The pixels, in C order, are cut into as many bands as there are tables, and one thread fills each table.
"""

cimport numpy as cnp
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from fastops._kernels.core.axes cimport Roles
from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport (
    active_context, allocate, check, keep_going, open_context, read_row, reader, release, threads_for,
    view_of,
)
from fastops._kernels.core.micro.convert cimport F64, I64, U64, Convert, size_of
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.row_io cimport RowCodec, Tile
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.micro.label_statistics cimport (
    BINS, CHUNK, COUNTS, DEVIATIONS, EXTREMES, LONG_KEYS, MOMENTS, SAMPLED_SUMS, SHORT_KEYS, SIGNED_EXTREMES,
    SIGNED_SUMS, SUMS, TOTALS, UNSIGNED_EXTREMES, UNSIGNED_SUMS, Assign, Chunk, Count, RegionKernels, Tally,
)
from fastops._kernels.morphology.drivers cimport make_keys

import numpy as np


cdef enum Form:  # in which a kernel takes the values
    NOT_AT_ALL, AS_THEY_ARE, AS_DOUBLES, AS_KEYS

cdef struct Source:
    View view
    RowCodec codec
    bint in_a_row

cdef struct Entry:  # of a hash table with linear probing
    uint64_t key
    uint32_t slot
    bint used

cdef struct TallyJob:
    Context context
    Source labels, values
    Py_ssize_t size, band, slots
    Assign assign  # or else `entries`; with neither, every pixel has slot 0
    uint64_t low, span
    Entry* entries
    int shift
    Form form
    Convert to_doubles
    uint64_t* bases
    Count count
    Chunk chunk

cdef struct Scratch:
    uint64_t raw[CHUNK]
    uint64_t made[CHUNK]
    uint32_t slots[CHUNK]


cdef int open_source(Context* context, cnp.ndarray array, Source* source) except -1:
    cdef Roles roles
    view_of(array, &source.view)
    roles.x.source, roles.channel.source = source.view.strides[source.view.ndim - 1], 0
    roles.channel.length = 1
    source.codec = reader(context, &source.view, &roles, source.view.kind)
    source.in_a_row = cnp.PyArray_ISCARRAY_RO(array)
    return 0


cdef char* fetch(Source* source, Py_ssize_t start, Py_ssize_t count, char* room) noexcept nogil:
    """`count` elements from `start` on: where they lie if that is in a row, or else copied to `room`."""
    cdef View* view = &source.view
    cdef Py_ssize_t size = source.codec.size, length = view.shape[view.ndim - 1], done = 0, rest
    cdef Tile tile = Tile(0, 0, 0, 0, 0, 0, NULL, False, True)
    cdef char* row
    cdef int axis
    if source.in_a_row:
        return view.data + start * size
    while done < count:
        row, rest, tile.first = view.data, (start + done) // length, (start + done) % length
        for axis in range(view.ndim - 2, -1, -1):
            row, rest = row + rest % view.shape[axis] * view.strides[axis], rest // view.shape[axis]
        tile.inside = min(length - tile.first, count - done)
        read_row(&source.codec, &tile, row, 0, NULL, room + done * size)
        done += tile.inside
    return room


cdef inline void aim(Chunk* chunk, int which, Source* source, Py_ssize_t size) noexcept nogil:
    if source.in_a_row and chunk.start + 2 * CHUNK <= size:
        chunk.sizes[which] = source.codec.size
        chunk.ahead[which] = source.view.data + (chunk.start + CHUNK) * source.codec.size
    else:
        chunk.sizes[which], chunk.ahead[which] = 0, <char*> chunk


cdef inline Entry* entry_for(Entry* entries, int shift, uint64_t key) noexcept nogil:
    """The key's entry, or the unused one where it would go."""
    cdef uint64_t golden = 0x9E3779B97F4A7C15ULL, mixed = key * golden
    cdef uint64_t at = (mixed ^ mixed >> 32) * golden >> shift
    while entries[at].key != key and entries[at].used:
        at = (at + 1) & (<uint64_t> -1 >> shift)
    return entries + at


cdef int make_entries(TallyJob* job, cnp.ndarray wanted, cnp.ndarray slots) except -1:
    cdef Py_ssize_t count = len(wanted), i
    cdef int bits = max(8 * count if count < 4096 else 2 * count, 1).bit_length()
    cdef uint64_t key
    cdef Entry* entry
    job.shift = 64 - bits
    job.entries = <Entry*> allocate(&job.context, sizeof(Entry) * 2.0 ** bits)
    check(&job.context)
    for i in range(<Py_ssize_t> 1 << bits):
        job.entries[i].slot = job.slots - 1
    for i in range(count):
        make_keys(<char*> cnp.PyArray_GETPTR1(wanted, i), job.labels.view.kind, 1, &key)
        entry = entry_for(job.entries, job.shift, key)
        entry[0] = Entry(key, min((<uint32_t*> cnp.PyArray_DATA(slots))[i], job.slots - 1), True)
    return 0


cdef void find_slots(TallyJob* job, Chunk* chunk, Scratch* scratch) noexcept nogil:
    cdef char* labels = fetch(&job.labels, chunk.start, chunk.count, <char*> scratch.raw)
    cdef Py_ssize_t x
    if job.assign != NULL:
        job.assign(labels, job.low, job.span, scratch.slots, chunk.count)
        return
    make_keys(labels, job.labels.view.kind, chunk.count, scratch.made)
    for x in range(chunk.count):
        scratch.slots[x] = entry_for(job.entries, job.shift, scratch.made[x]).slot


cdef void* find_values(TallyJob* job, Chunk* chunk, Scratch* scratch) noexcept nogil:
    cdef char* values = fetch(&job.values, chunk.start, chunk.count, <char*> scratch.raw)
    cdef Py_ssize_t x
    if job.form == AS_THEY_ARE:
        return values
    if job.form == AS_KEYS:
        make_keys(values, job.values.view.kind, chunk.count, scratch.made)
    elif job.bases != NULL:
        for x in range(chunk.count):
            (<double*> scratch.made)[x] = (<uint64_t*> values)[x] - job.bases[scratch.slots[x]]
    else:
        job.to_doubles(values, scratch.made, chunk.count)
    return scratch.made


cdef void one_band(void* argument, Py_ssize_t band, int worker) noexcept nogil:
    cdef TallyJob* job = <TallyJob*> argument
    cdef Py_ssize_t end = min((band + 1) * job.band, job.size), turn = 0
    cdef Chunk chunk = job.chunk
    cdef Scratch scratch
    memset(scratch.slots, 0, sizeof(scratch.slots))
    chunk.slots, chunk.start = scratch.slots, band * job.band
    chunk.table = <uint64_t*> chunk.table + band * job.slots * chunk.width
    while chunk.start < end and (turn % 256 or keep_going(&job.context, worker)):
        chunk.count = min(<Py_ssize_t> CHUNK, end - chunk.start)
        aim(&chunk, 0, &job.labels, job.size)
        aim(&chunk, 1, &job.values, job.size)
        if job.assign != NULL or job.entries != NULL:
            find_slots(job, &chunk, &scratch)
        if job.form != NOT_AT_ALL:
            chunk.values = find_values(job, &chunk, &scratch)
        job.count(&chunk)
        chunk.start += CHUNK
        turn += 1


cdef void* data_of(cnp.ndarray array, Py_ssize_t count, Py_ssize_t size) except? NULL:
    if array is None or not cnp.PyArray_ISCARRAY_RO(array) or array.size != count or array.itemsize != size:
        raise ValueError(f"expected {count} contiguous elements of {size} bytes")
    return cnp.PyArray_DATA(array)


cdef int choose_tally(TallyJob* job, RegionKernels* kernels, str what, cnp.ndarray given) except -1:
    cdef bint whole = job.values.view.kind in (I64, U64) and job.bases == NULL
    cdef bint has_sign = job.values.view.kind == I64
    cdef Py_ssize_t width = job.chunk.width, size = job.values.codec.size
    cdef Tally tally
    job.form = AS_THEY_ARE if job.values.view.kind == F64 else AS_DOUBLES
    if what == "sums" and width <= 3:
        tally = SAMPLED_SUMS if width == 3 else SUMS if width == 2 else TOTALS
    elif what == "halves" and width == 3 and whole:
        tally, job.form = SIGNED_SUMS if has_sign else UNSIGNED_SUMS, AS_THEY_ARE
    elif what == "deviations" and width == 2:
        tally, job.chunk.given = DEVIATIONS, data_of(given, job.slots, 8)
    elif what == "moments" and width == job.values.view.ndim + 1:
        tally, job.chunk.given = MOMENTS, job.values.view.shape
    elif what == "extremes" and width == 4 and whole:
        tally, job.form = SIGNED_EXTREMES if has_sign else UNSIGNED_EXTREMES, AS_THEY_ARE
    elif what == "extremes" and width == 4:
        tally = EXTREMES
    elif what == "bins" and 1 < width <= 0x7FFFFFFF:
        tally, job.chunk.given = BINS, data_of(given, width, 8)
    elif what == "counts" and width == 1:
        tally, job.form = COUNTS, NOT_AT_ALL
    elif what == "keys" and width == 1:
        tally, job.form, job.chunk.room = LONG_KEYS if size == 8 else SHORT_KEYS, AS_KEYS, len(given)
        job.chunk.given = data_of(given, len(given), max(size, 4))
    else:
        raise ValueError(f"no tally of {what} has {width} cells")
    job.count = kernels.tally[<int> tally]
    return 0


def tally(
    str what, cnp.ndarray values, cnp.ndarray labels, rule, cnp.ndarray tables, cnp.ndarray given=None,
    cnp.ndarray bases=None,
):
    """Update `tables`, which are (bands, slots, cells), as micro/regions.pxd describes.

    Without labels every pixel has slot 0. Otherwise the last slot is for those that `rule` leaves out:
    ("apart", low, span) or ("together", low, span) for a range of the labels' bits, or ("listed", labels,
    slots). `bases` holds a 64-bit integer for each slot that is subtracted, exactly, from its values first.
    """
    cdef RegionKernels* kernels = measure_kernels(active_context()).label_statistics
    cdef TallyJob job
    memset(&job, 0, sizeof(job))
    if values.ndim == 0 or labels is not None and not cnp.PyArray_SAMESHAPE(values, labels):
        raise ValueError("values and labels must have one shape, with at least one axis")
    if tables.ndim != 3 or tables.size == 0 or tables.shape[1] > 0x7FFFFFFF:
        raise ValueError("tables must be (bands, slots, cells), with fewer than 2**31 slots")
    cdef Py_ssize_t bands = tables.shape[0], size
    open_context(&job.context)
    open_source(&job.context, values, &job.values)
    job.size, job.band = values.size, divide_up(values.size, bands * CHUNK) * CHUNK
    job.slots, job.chunk.width = tables.shape[1], tables.shape[2]
    job.chunk.table = data_of(tables, tables.size, 8)
    job.to_doubles = job.context.convert.load[<int> job.values.view.kind][1]
    if bases is not None and job.values.view.kind in (I64, U64):
        job.bases = <uint64_t*> data_of(bases, job.slots, 8)
    choose_tally(&job, kernels, what, given)
    if labels is not None:
        open_source(&job.context, labels, &job.labels)
        size = size_of(job.labels.view.kind)
        if rule[0] == "listed":
            wanted = np.ascontiguousarray(rule[1], labels.dtype.newbyteorder("=")).ravel()
            make_entries(&job, wanted, np.ascontiguousarray(rule[2], np.uint32).reshape(len(wanted)))
        elif job.slots == (rule[2] + 1 if rule[0] == "apart" else 2):
            job.assign = kernels.apart[size] if rule[0] == "apart" else kernels.together[size]
            job.low, job.span = rule[1] % (<object> 1 << 64), rule[2]
        else:
            raise ValueError("the tables do not have the rule's slots")
    with nogil:
        share_tasks(&job.context, one_band, &job, bands, threads_for(&job.context, job.size))
    release(<char*> job.entries)
    check(&job.context)
