"""Makes one pass over an array and its labels, which adds each pixel to the slot of its label.

The pixels, in C order, are cut into as many bands as there are tables, and one thread fills each table.
"""

cimport numpy as cnp
from cpython.long cimport PyLong_AsUnsignedLongLongMask
from libc.stdint cimport INT32_MAX, int64_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memmove, memset

from fastops._kernels.core.axes cimport Roles
from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport (
    check, is_contiguous, keep_going, open_context, read_row, reader, release, reserve, threads_for, view_of,
)
from fastops._kernels.core.micro.convert cimport F64, I64, U64, size_of
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.row_io cimport Tile
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.label_statistics cimport (
    AS_DOUBLES, AS_KEYS, AS_THEY_ARE, LESS_BASES, NOT_AT_ALL, FlatReader, LabelStatisticsBuffers,
    LabelStatisticsPlan, TableShape,
)
from fastops._kernels.measure.micro.label_statistics cimport CHUNK, GROUP, LabelStatisticsKernels, PixelChunk
from fastops._kernels.morphology.drivers cimport make_keys


cdef enum:
    LEAST_BAND = 1 << 17  # pixels; a sum of so many 32-bit integers is exact in float64
    MOST_BAND = 1 << 30  # pixels; the sums of the halves of so many 64-bit integers do not overflow
    PIXELS_PER_CELL = 32  # keeps the tables small beside the input
    FEW_LISTED = 4096  # for fewer labels the hash table is at most an eighth full, and otherwise half
    CHUNK_GROUPS = 64  # CHUNK / GROUP
    CHUNKS_PER_POLL = 256
    CHUNKS_PER_TRIAL = 8  # after a chunk with many wanted pixels, so many are not searched for them

cdef double ACCUMULATED_PIXEL_NS = 1  # an estimate

cdef struct HashEntry:  # of a table with linear probing
    uint64_t key
    uint32_t slot
    bint used

cdef struct LabelStatisticsJob:
    LabelStatisticsPlan* plan
    Context* context
    LabelStatisticsBuffers* buffers
    HashEntry* entries

cdef struct ChunkScratch:
    uint64_t raw[CHUNK]
    uint64_t converted[CHUNK]
    uint32_t slots[CHUNK]
    uint8_t marks[CHUNK]
    Py_ssize_t groups  # that have wanted pixels, and start at the `places`; 0 if the chunk is taken whole
    Py_ssize_t places[CHUNK_GROUPS]


cdef FlatReader flat_reader(Context* context, View* view) noexcept nogil:
    cdef Roles roles
    roles.x.source, roles.channel.source, roles.channel.length = view.strides[view.ndim - 1], 0, 1
    cdef bint in_a_row = is_contiguous(view) and not view.swapped
    return FlatReader(view.kind, reader(context, view, &roles, view.kind), in_a_row)


cdef char* read_flat(
    FlatReader* source, View* view, Py_ssize_t start, Py_ssize_t count, char* room
) noexcept nogil:
    """Return `count` elements from `start` on: in place if they lie in a row, or else copied to `room`."""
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


cdef inline void aim_prefetch(
    PixelChunk* chunk, int which, FlatReader* source, View* view, Py_ssize_t pixels
) noexcept nogil:
    """Point one of the two prefetches at the next chunk of an array, if that is whole and in a row."""
    if source.in_a_row and chunk.start + 2 * CHUNK <= pixels:
        chunk.sizes[which] = source.codec.size
        chunk.ahead[which] = view.data + (chunk.start + CHUNK) * source.codec.size
    else:
        chunk.sizes[which], chunk.ahead[which] = 0, <char*> chunk


cdef inline HashEntry* entry_for(HashEntry* entries, int bits, uint64_t key) noexcept nogil:
    """Return the key's entry in a table of 2**bits, or the unused one where it would go."""
    cdef int shift = 64 - bits
    cdef uint64_t golden = 0x9E3779B97F4A7C15ULL, mixed = key * golden
    cdef uint64_t at = (mixed ^ mixed >> 32) * golden >> shift
    while entries[at].key != key and entries[at].used:
        at = (at + 1) & (<uint64_t> -1 >> shift)
    return entries + at


cdef void fill_hash_table(LabelStatisticsJob* job) noexcept nogil:
    """Enter the listed labels. Unused entries hold the last slot, so that a look-up needs no test."""
    cdef LabelStatisticsPlan* plan = job.plan
    cdef uint32_t last = plan.tables.slots - 1
    cdef uint64_t key
    cdef Py_ssize_t i
    for i in range(<Py_ssize_t> 1 << plan.hash_bits):
        job.entries[i] = HashEntry(0, last, False)
    for i in range(<Py_ssize_t> plan.span):
        make_keys(job.buffers.listed_labels + i * plan.labels.codec.size, plan.labels.kind, 1, &key)
        entry_for(job.entries, plan.hash_bits, key)[0] = HashEntry(
            key, min(job.buffers.listed_slots[i], last), True
        )


cdef Py_ssize_t list_groups(ChunkScratch* scratch) noexcept nogil:
    """List where the groups with a mark start in a whole chunk, and return their number."""
    cdef Py_ssize_t count = 0, x
    cdef uint64_t marks
    for x in range(CHUNK_GROUPS):
        memcpy(&marks, scratch.marks + x * GROUP, GROUP)
        scratch.places[count] = x * GROUP
        count += marks != 0
    return count


cdef inline char* listed_groups(ChunkScratch* scratch, char* whole, Py_ssize_t size) noexcept nogil:
    """Return a chunk's elements, which are only those of the listed groups if there are any."""
    cdef Py_ssize_t i, j
    for i in range(scratch.groups):
        for j in range(size):  # a group has 8 * size bytes, and `whole` may be the same memory
            memmove(scratch.raw + i * size + j, whole + scratch.places[i] * size + 8 * j, 8)
    return <char*> scratch.raw if scratch.groups else whole


cdef void correct_places(PixelChunk* chunk, ChunkScratch* scratch) noexcept nogil:
    """Move the extremes' places in the first slot from among the listed groups to where they came from."""
    cdef int64_t* places = <int64_t*> chunk.table + 2
    cdef int64_t at
    cdef int i
    for i in range(2):
        at = places[i] - chunk.start
        if 0 <= at < chunk.count:
            places[i] = chunk.start + scratch.places[at // GROUP] + at % GROUP


cdef void find_slots(
    LabelStatisticsJob* job, char* labels, PixelChunk* chunk, ChunkScratch* scratch
) noexcept nogil:
    """Put the slot of each of the chunk's pixels in scratch.slots."""
    cdef LabelStatisticsPlan* plan = job.plan
    cdef int bits = plan.hash_bits
    cdef Py_ssize_t x
    if plan.assign != NULL:
        plan.assign(labels, plan.low, plan.span, scratch.slots, chunk.count)
        return
    make_keys(labels, plan.labels.kind, chunk.count, scratch.converted)
    for x in range(chunk.count):
        scratch.slots[x] = entry_for(job.entries, bits, scratch.converted[x]).slot


cdef void* find_values(LabelStatisticsJob* job, PixelChunk* chunk, ChunkScratch* scratch) noexcept nogil:
    """Return the chunk's values in the form that the micro-kernel takes."""
    cdef LabelStatisticsPlan* plan = job.plan
    cdef Py_ssize_t count = <Py_ssize_t> CHUNK if scratch.groups else chunk.count, x
    cdef char* values = read_flat(&plan.values, &job.buffers.values, chunk.start, count, <char*> scratch.raw)
    values = listed_groups(scratch, values, plan.values.codec.size)
    if plan.form == AS_THEY_ARE:
        return values
    if plan.form == AS_KEYS:
        make_keys(values, plan.values.kind, chunk.count, scratch.converted)
    elif plan.form == LESS_BASES:
        for x in range(chunk.count):
            (<double*> scratch.converted)[x] = (<uint64_t*> values)[x] - job.buffers.bases[scratch.slots[x]]
    else:
        plan.to_doubles(values, scratch.converted, chunk.count)
    return scratch.converted


cdef bint accumulate_chunk(
    LabelStatisticsJob* job, PixelChunk* chunk, ChunkScratch* scratch, bint searches
) noexcept nogil:
    """Add a chunk to its table. Returns False if it `searches` for the wanted pixels, and finds many.

    Groups without any are left out, which changes no sum but that of the last slot.
    """
    cdef LabelStatisticsPlan* plan = job.plan
    cdef bint sparse = True
    cdef char* labels
    scratch.groups = 0
    if plan.assign != NULL or plan.hash_bits:
        labels = read_flat(&plan.labels, &job.buffers.labels, chunk.start, chunk.count, <char*> scratch.raw)
        if searches:
            if not plan.mark(labels, plan.low, plan.span, scratch.marks, chunk.count):
                return True
            if chunk.count == CHUNK:
                scratch.groups = list_groups(scratch)
            sparse = 2 * GROUP * scratch.groups <= CHUNK
            if not sparse or plan.needs_rows:
                scratch.groups = 0
        if scratch.groups:
            chunk.count = GROUP * scratch.groups
        find_slots(job, listed_groups(scratch, labels, plan.labels.codec.size), chunk, scratch)
    if plan.form != NOT_AT_ALL:
        chunk.values = find_values(job, chunk, scratch)
    plan.accumulate(chunk)
    if scratch.groups and plan.has_places:
        correct_places(chunk, scratch)
    return sparse


cdef void accumulate_band(void* argument, Py_ssize_t band, int worker) noexcept nogil:
    """Add one band of the pixels to its table, a chunk at a time."""
    cdef LabelStatisticsJob* job = <LabelStatisticsJob*> argument
    cdef LabelStatisticsPlan* plan = job.plan
    cdef LabelStatisticsBuffers* buffers = job.buffers
    cdef Py_ssize_t end = min((band + 1) * plan.band_pixels, plan.pixels), turn = 0, trial = 0
    cdef PixelChunk chunk
    cdef ChunkScratch scratch
    memset(scratch.slots, 0, sizeof(scratch.slots))
    chunk.slots, chunk.start, chunk.width = scratch.slots, band * plan.band_pixels, plan.tables.cells
    chunk.table = <uint64_t*> buffers.tables + band * plan.tables.slots * plan.tables.cells
    chunk.given, chunk.room, chunk.shape = buffers.given, buffers.room, buffers.values.shape
    while chunk.start < end and (turn % CHUNKS_PER_POLL or keep_going(job.context, worker)):
        chunk.count = min(<Py_ssize_t> CHUNK, end - chunk.start)
        aim_prefetch(&chunk, 0, &plan.labels, &buffers.labels, plan.pixels)
        aim_prefetch(&chunk, 1, &plan.values, &buffers.values, plan.pixels)
        if not accumulate_chunk(job, &chunk, &scratch, plan.mark != NULL and turn >= trial):
            trial = turn + CHUNKS_PER_TRIAL
        chunk.start += CHUNK
        turn += 1


cdef bint choose_accumulation(
    LabelStatisticsPlan* plan, LabelStatisticsKernels* kernels, Statistic statistic, View* values,
    bint has_bases,
) noexcept nogil:
    """Choose the micro-kernel and the form of its values. Returns whether the values and cells suit it."""
    cdef bint long_integers = values.kind == I64 or values.kind == U64, has_sign = values.kind == I64
    cdef bint exact = long_integers and not has_bases
    cdef Py_ssize_t cells = plan.tables.cells
    plan.has_places = statistic == EXTREMES
    plan.needs_rows = statistic == MOMENTS or plan.has_places and plan.tables.slots > 2
    plan.form = AS_THEY_ARE if values.kind == F64 else AS_DOUBLES
    if long_integers and has_bases:
        plan.form = LESS_BASES
    if statistic == TOTALS:
        plan.accumulate = kernels.totals
        return cells == 1
    if statistic == SUMS or statistic == DEVIATIONS:
        plan.accumulate = kernels.sums if statistic == SUMS else kernels.deviations
        return cells == 2
    if statistic == SAMPLED_SUMS:
        plan.accumulate = kernels.sampled_sums
        return cells == 3
    if statistic == HALVES:
        plan.accumulate, plan.form = kernels.halves[has_sign], AS_THEY_ARE
        return cells == 3 and exact
    if statistic == MOMENTS:
        plan.accumulate = kernels.moments
        return cells == values.ndim + 1
    if statistic == EXTREMES:
        plan.accumulate = kernels.integer_extremes[has_sign] if exact else kernels.extremes
        plan.form = AS_THEY_ARE if exact else plan.form
        return cells == 4
    if statistic == BINS:
        plan.accumulate = kernels.bins
        return 1 < cells <= INT32_MAX
    if statistic == COUNTS:
        plan.accumulate, plan.form = kernels.counts, NOT_AT_ALL
        return cells == 1
    plan.accumulate, plan.form = kernels.keys[size_of(values.kind) == 8], AS_KEYS
    return statistic == KEYS and cells == 1


cdef bint choose_assignment(
    LabelStatisticsPlan* plan, LabelStatisticsKernels* kernels, SlotRule rule
) noexcept nogil:
    """Choose how labels become slots. Returns whether the tables have the rule's slots."""
    if rule == LISTED:
        plan.hash_bits = max(bit_length(plan.span * (8 if plan.span < FEW_LISTED else 2)), 1)
        return True
    if plan.span:
        plan.mark = kernels.mark[plan.labels.codec.size]
    if rule == APART:
        plan.assign = kernels.apart[plan.labels.codec.size]
        return <uint64_t> (plan.tables.slots - 1) == plan.span
    plan.assign = kernels.together[plan.labels.codec.size]
    return plan.tables.slots == 2


cdef HashEntry* carve_hash_table(LabelStatisticsPlan* plan, Workspace* workspace) noexcept nogil:
    if plan.hash_bits == 0:
        return NULL
    return <HashEntry*> carve(workspace, <double> (<uint64_t> 1 << plan.hash_bits) * sizeof(HashEntry))


cdef Py_ssize_t bands_for(
    Context* context, Statistic statistic, Py_ssize_t pixels, Py_ssize_t slots, Py_ssize_t cells
) noexcept nogil:
    """Return how many bands, each with a table of its own, the pixels should be cut into.

    For sums that follows from the shapes alone, so that the thread count cannot change them.
    """
    cdef double wanted = <double> slots * cells * <int> PIXELS_PER_CELL
    cdef double band = min(max(wanted, <int> LEAST_BAND), <int> MOST_BAND)
    cdef Py_ssize_t bands = (pixels - 1) // <Py_ssize_t> band + 1 if pixels else 1
    return min(bands, context.threads) if statistic in (EXTREMES, BINS, COUNTS, KEYS) else bands


cdef bint prepare_label_statistics(
    LabelStatisticsPlan* plan, Context* context, Statistic statistic, View* values, bint has_bases,
    View* labels, SlotRule rule, uint64_t low, uint64_t span, TableShape tables,
) noexcept nogil:
    """Plan one pass. Returns False if the tables do not suit the statistic or the rule.

    The values have at least one axis. The labels have their shape, or are NULL for slot 0 everywhere.
    The rule takes the `span` labels whose bits count up from `low`; LISTED takes a list of `span` labels.
    With `has_bases`, 64-bit integers are taken less their slot's base, which is subtracted exactly.
    """
    cdef LabelStatisticsKernels* kernels = measure_kernels(context).label_statistics
    cdef Workspace workspace = measuring()
    memset(plan, 0, sizeof(LabelStatisticsPlan))
    plan.values, plan.pixels, plan.tables = flat_reader(context, values), count_elements(values), tables
    plan.band_pixels = divide_up(plan.pixels, tables.bands * CHUNK) * CHUNK
    plan.to_doubles = context.convert.load[<int> values.kind][1]
    plan.threads = threads_for(context, ACCUMULATED_PIXEL_NS * plan.pixels)
    if labels != NULL:
        plan.labels, plan.low, plan.span = flat_reader(context, labels), low, span
        if not choose_assignment(plan, kernels, rule):
            return False
    carve_hash_table(plan, &workspace)
    plan.workspace = workspace.size
    return choose_accumulation(plan, kernels, statistic, values, has_bases)


cdef void run_label_statistics(
    LabelStatisticsPlan* plan, Context* context, LabelStatisticsBuffers* buffers, char* workspace
) noexcept nogil:
    """Add the pixels to what the tables hold, as micro/label_statistics.pxd describes."""
    cdef Workspace parts = within(workspace)
    cdef LabelStatisticsJob job = LabelStatisticsJob(plan, context, buffers, carve_hash_table(plan, &parts))
    if plan.hash_bits:
        fill_hash_table(&job)
    share_tasks(context, accumulate_band, &job, plan.tables.bands, plan.threads)


cdef void* data_of(cnp.ndarray array, Py_ssize_t count, Py_ssize_t size) except? NULL:
    """Return the data of an array, which must be `count` elements of `size` bytes in a row."""
    if array is None or not cnp.PyArray_ISCARRAY_RO(array) or cnp.PyArray_SIZE(array) != count or (
        cnp.PyArray_ITEMSIZE(array) != size
    ):
        raise ValueError("an array is not contiguous, or not of the size and type that the pass needs")
    return cnp.PyArray_DATA(array)


def count_bands(Statistic statistic, Py_ssize_t pixels, Py_ssize_t slots, Py_ssize_t cells):
    """Return the number of tables that `accumulate_by_label` should be given."""
    cdef Context context
    open_context(&context)
    return bands_for(&context, statistic, pixels, slots, cells)


def accumulate_by_label(
    Statistic statistic, cnp.ndarray values not None, cnp.ndarray labels, tuple rule not None,
    cnp.ndarray tables not None, cnp.ndarray given, cnp.ndarray bases,
):
    """Update `tables`, which are (bands, slots, cells), as `run_label_statistics` does.

    `rule` is (APART, low, span), (TOGETHER, low, span) or (LISTED, labels, uint32 slots). The labels, `given`
    and `bases` may be None.
    """
    cdef Context context
    cdef LabelStatisticsPlan plan
    cdef LabelStatisticsBuffers buffers
    cdef SlotRule kind = rule[0]
    cdef uint64_t low = 0, span = 0
    if values.ndim == 0 or labels is not None and not cnp.PyArray_SAMESHAPE(values, labels):
        raise ValueError("values and labels must have one shape, with at least one axis")
    if tables.ndim != 3 or cnp.PyArray_SIZE(tables) == 0 or tables.shape[1] > INT32_MAX:
        raise ValueError("tables must be (bands, slots, cells), with fewer than 2**31 slots")
    cdef TableShape shape = TableShape(tables.shape[0], tables.shape[1], tables.shape[2])
    memset(&buffers, 0, sizeof(buffers))
    view_of(values, &buffers.values)
    buffers.tables = data_of(tables, cnp.PyArray_SIZE(tables), 8)
    if bases is not None:
        buffers.bases = <uint64_t*> data_of(bases, shape.slots, 8)
    if statistic == DEVIATIONS or statistic == BINS:
        buffers.given = data_of(given, shape.cells if statistic == BINS else shape.slots, 8)
    elif statistic == KEYS:
        buffers.room = len(given)
        buffers.given = data_of(given, buffers.room, max(size_of(buffers.values.kind), 4))
    if labels is not None:
        view_of(labels, &buffers.labels)
        if kind == LISTED:
            span = len(rule[1])
            buffers.listed_labels = <char*> data_of(rule[1], span, size_of(buffers.labels.kind))
            buffers.listed_slots = <uint32_t*> data_of(rule[2], span, 4)
        else:
            low, span = PyLong_AsUnsignedLongLongMask(rule[1]), rule[2]
    open_context(&context)
    if not prepare_label_statistics(
        &plan, &context, statistic, &buffers.values, bases is not None,
        <View*> NULL if labels is None else &buffers.labels, kind, low, span, shape,
    ):
        raise ValueError("the tables do not suit the statistic or the rule")
    cdef char* workspace = reserve(&context, plan.workspace) if plan.workspace else NULL
    if not context.out_of_memory:
        with nogil:
            run_label_statistics(&plan, &context, &buffers, workspace)
    release(workspace)
    check(&context)
