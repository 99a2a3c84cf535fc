"""Passes over boolean arrays that are packed into words of 64 bits."""

cimport numpy as cnp
from libc.stdint cimport uint64_t, uint8_t

from fastops._kernels.core.context cimport Context, View, divide_up, raise_flag
from fastops._kernels.core.drivers cimport check, keep_going, open_context, release, reserve, view_of
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.core.workspace cimport Workspace, carve, carve_zeros, measuring, within
from fastops._kernels.morphology.binary_morphology cimport BlendPlan, ConvertBitsPlan, FloodPlan, GatherPlan
from fastops._kernels.morphology.dispatch cimport morphology_kernels
from fastops._kernels.morphology.micro.binary_morphology cimport WORDS_PER_BLOCK, BitKernels, Flood, Move


BLOCK_WORDS = WORDS_PER_BLOCK

cdef enum:
    PIECE_PIXELS = 1 << 15  # the most of a row that are packed at a time
    MOVES_PER_POLL = 200_000

# Estimates of the nanoseconds, which choose the threads.
cdef double PACK_NS_PER_PIECE = 3, PACK_NS_PER_PIXEL = 0.05
cdef double GATHER_NS_PER_BLOCK = 4, GATHER_NS_PER_TERM = 3, BLEND_NS_PER_BLOCK = 15

cdef struct ConvertBitsJob:
    ConvertBitsPlan* plan
    uint8_t* pixels
    char* words

cdef struct GatherJob:
    GatherPlan* plan
    uint64_t* source
    Py_ssize_t* offsets
    uint64_t* target

cdef struct BlendJob:
    BitKernels* kernels
    uint64_t* source
    uint64_t* free
    uint64_t* target
    bint changed


cdef uint64_t* words_of(cnp.ndarray array, Py_ssize_t count) except NULL:
    """Return the data of a bitmap, which must have `count` words, in whole blocks."""
    if array.descr.kind != c'u' or cnp.PyArray_ITEMSIZE(array) != 8 or not cnp.PyArray_ISCARRAY_RO(array):
        raise ValueError("a bitmap must be uint64, contiguous and native")
    if cnp.PyArray_SIZE(array) != count or count % WORDS_PER_BLOCK:
        raise ValueError("the bitmaps must have the same whole number of blocks")
    return <uint64_t*> cnp.PyArray_DATA(array)


cdef void convert_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Pack or unpack a range of the rows' pieces."""
    cdef ConvertBitsJob* job = <ConvertBitsJob*> argument
    cdef ConvertBitsPlan* plan = job.plan
    cdef int y_axis = plan.ndim - 2, axis
    cdef Py_ssize_t height = plan.shape[y_axis], width = plan.shape[y_axis + 1]
    cdef Py_ssize_t row = start // plan.pieces, x = start % plan.pieces * PIECE_PIXELS
    cdef Py_ssize_t left = 0, rest, count, _  # `left` rows remain in this plane
    cdef char* words = NULL
    for _ in range(start, end):
        if left == 0:
            words, rest, left = job.words, row, height - row % height
            for axis in range(y_axis, -1, -1):
                words += rest % plan.shape[axis] * plan.strides[axis]
                rest //= plan.shape[axis]
        count = min(<Py_ssize_t> PIECE_PIXELS, width - x)
        if plan.packing:
            plan.kernels.pack(job.pixels + row * width + x, <uint64_t*> words + x // 64, count, plan.flip)
        else:
            plan.kernels.unpack(<uint64_t*> words + x // 64, job.pixels + row * width + x, count, plan.flip)
        x += count
        if x == width:
            words, row, x, left = words + plan.strides[y_axis], row + 1, 0, left - 1


cdef void prepare_convert_bits(
    ConvertBitsPlan* plan, Context* context, View* pixels, View* words, bint invert, bint packing
) noexcept nogil:
    """Plan to pack the rows of `pixels` into those of `words`, or else to unpack them.

    The pixels are contiguous bytes on at least two axes, and the words are contiguous in each row.
    """
    cdef Py_ssize_t width = pixels.shape[pixels.ndim - 1], rows = 1
    cdef int i
    plan.kernels, plan.workspace = morphology_kernels(context).binary_morphology, 0
    plan.ndim, plan.packing, plan.flip = pixels.ndim, packing, -<uint64_t> invert
    for i in range(pixels.ndim):
        plan.shape[i], plan.strides[i] = pixels.shape[i], words.strides[i]
    for i in range(pixels.ndim - 1):
        rows *= pixels.shape[i]
    plan.pieces = divide_up(width, PIECE_PIXELS)
    cdef double each = PACK_NS_PER_PIECE + PACK_NS_PER_PIXEL * width / plan.pieces
    plan.ranges = schedule_for(context, rows * plan.pieces, each)


cdef void run_convert_bits(
    ConvertBitsPlan* plan, Context* context, uint8_t* pixels, char* words, char* _workspace
) noexcept nogil:
    """Pack or unpack all rows. Packing leaves the bits after a row's end as they are."""
    cdef ConvertBitsJob job = ConvertBitsJob(plan, pixels, words)
    run_schedule(&plan.ranges, context, convert_pieces, &job)


def convert_bits(cnp.ndarray pixels not None, cnp.ndarray words not None, bint invert, bint packing):
    """Pack the rows of `pixels`, which are bytes, into those of `words`, or else unpack them."""
    cdef Context context
    cdef ConvertBitsPlan plan
    cdef View unpacked, packed
    cdef int x_axis = pixels.ndim - 1, i
    view_of(pixels, &unpacked)
    view_of(words, &packed)
    cdef bint fits = x_axis > 0 and words.ndim == pixels.ndim and cnp.PyArray_SIZE(pixels) > 0
    for i in range(pixels.ndim if fits else 0):
        fits &= packed.shape[i] == divide_up(unpacked.shape[i], 64 if i == x_axis else 1)
    if not fits:
        raise ValueError("the arrays must have the same rows, and some")
    if cnp.PyArray_ITEMSIZE(pixels) != 1 or not cnp.PyArray_IS_C_CONTIGUOUS(pixels) or not (
        cnp.PyArray_ITEMSIZE(words) == 8 and (packed.strides[x_axis] == 8 or packed.shape[x_axis] == 1)
    ):
        raise ValueError("the pixels must be contiguous bytes, and the words contiguous in each row")
    open_context(&context)
    prepare_convert_bits(&plan, &context, &unpacked, &packed, invert, packing)
    with nogil:
        run_convert_bits(&plan, &context, <uint8_t*> unpacked.data, packed.data, NULL)
    check(&context)


cdef void gather_blocks(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Gather a range of blocks of words."""
    cdef GatherJob* job = <GatherJob*> argument
    cdef GatherPlan* plan = job.plan
    cdef Py_ssize_t first = start * WORDS_PER_BLOCK, count = (end - start) * WORDS_PER_BLOCK
    plan.kernels.gather(job.source + first, job.offsets, plan.terms, job.target + first, count, plan.add)


cdef void prepare_gather_bits(
    GatherPlan* plan, Context* context, Py_ssize_t words, Py_ssize_t terms, bint add
) noexcept nogil:
    """Plan to unite `terms` shifted copies of a bitmap, over `words` that are a whole number of blocks."""
    plan.kernels, plan.workspace = morphology_kernels(context).binary_morphology, 0
    plan.terms, plan.add = terms, add
    cdef double each = GATHER_NS_PER_BLOCK + GATHER_NS_PER_TERM * terms
    plan.ranges = schedule_for(context, words // WORDS_PER_BLOCK, each)


cdef void run_gather_bits(
    GatherPlan* plan, Context* context, uint64_t* source, Py_ssize_t* offsets, uint64_t* target,
    char* _workspace,
) noexcept nogil:
    """Set each bit of `target` to whether `source` has one at any offset, or keep it set if the plan adds.

    The source must be readable as far as the offsets lead, and for one word more.
    """
    cdef GatherJob job = GatherJob(plan, source, offsets, target)
    run_schedule(&plan.ranges, context, gather_blocks, &job)


def gather_bits(
    cnp.ndarray source not None, cnp.ndarray offsets not None, cnp.ndarray target not None, Py_ssize_t start,
    Py_ssize_t end, bint add,
):
    """In the words from `start` to `end`, set each bit of `target` to whether `source` has one at any offset.

    With `add`, bits that are set stay so. The range is a whole number of blocks.
    """
    cdef Context context
    cdef GatherPlan plan
    cdef Py_ssize_t size = cnp.PyArray_SIZE(source), terms = cnp.PyArray_SIZE(offsets), k
    cdef uint64_t* reading = words_of(source, size)
    cdef uint64_t* writing = words_of(target, size)
    cdef Py_ssize_t* shifts = <Py_ssize_t*> cnp.PyArray_DATA(offsets)
    if cnp.PyArray_ITEMSIZE(offsets) != sizeof(Py_ssize_t) or not cnp.PyArray_ISCARRAY_RO(offsets):
        raise ValueError("the offsets must be intp, contiguous and native")
    if not 0 <= start <= end <= size or (end - start) % WORDS_PER_BLOCK:
        raise ValueError("the range must be whole blocks of the bitmap")
    for k in range(terms):
        if not -start <= shifts[k] >> 6 < size - end:
            raise ValueError("an offset leads out of the bitmap")
    open_context(&context)
    prepare_gather_bits(&plan, &context, end - start, terms, add)
    with nogil:
        run_gather_bits(&plan, &context, reading + start, shifts, writing + start, NULL)
    check(&context)


cdef void blend_blocks(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Blend a range of blocks of words, and note a change."""
    cdef BlendJob* job = <BlendJob*> argument
    cdef Py_ssize_t first = start * WORDS_PER_BLOCK, count = (end - start) * WORDS_PER_BLOCK
    if job.kernels.blend(job.source + first, job.free + first, job.target + first, count):
        raise_flag(&job.changed)


cdef void prepare_blend_bits(BlendPlan* plan, Context* context, Py_ssize_t words) noexcept nogil:
    """Plan to blend bitmaps whose `words` are a whole number of blocks."""
    plan.kernels, plan.workspace = morphology_kernels(context).binary_morphology, 0
    plan.ranges = schedule_for(context, words // WORDS_PER_BLOCK, BLEND_NS_PER_BLOCK)


cdef bint run_blend_bits(
    BlendPlan* plan, Context* context, uint64_t* source, uint64_t* free, uint64_t* target, char* _workspace
) noexcept nogil:
    """Give `target` the bits of `source` that are not `free`. Return whether the two then differ."""
    cdef BlendJob job = BlendJob(plan.kernels, source, free, target, False)
    run_schedule(&plan.ranges, context, blend_blocks, &job)
    return job.changed


def blend_bits(cnp.ndarray source not None, cnp.ndarray free not None, cnp.ndarray target not None):
    """Give `target` the bits of `source` that are not `free`. Return whether the two then differ."""
    cdef Context context
    cdef BlendPlan plan
    cdef Py_ssize_t size = cnp.PyArray_SIZE(source)
    cdef uint64_t* reading = words_of(source, size)
    cdef uint64_t* mask = words_of(free, size)
    cdef uint64_t* writing = words_of(target, size)
    cdef bint changed
    open_context(&context)
    prepare_blend_bits(&plan, &context, size)
    with nogil:
        changed = run_blend_bits(&plan, &context, reading, mask, writing, NULL)
    check(&context)
    return changed


cdef void add_moves(Flood* flood, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """Add the moves between words for bits that go any number of places from `first` to `last`."""
    cdef Py_ssize_t step, low, high, shift
    cdef uint64_t ones = ~(<uint64_t> 0)
    for step in range(first >> 6, ((last + 63) >> 6) + 1):
        low, high = max(first - 64 * step, -63), min(last - 64 * step, 63)
        if step == 0 and -flood.fill_down <= low and high <= flood.fill_up:
            continue
        shift = max(low, min(high, 0))
        flood.moves[flood.move_count] = Move(
            ones >> shift if shift > 0 else ones << -shift, step, max(shift, 0), max(-shift, 0),
            high - shift, shift - low,
        )
        flood.move_count += 1


cdef void lay_out_flood(FloodPlan* plan, Workspace* workspace, Flood* flood) noexcept nogil:
    """Carve the moves, the two lists of words and, for counted steps, a second bitmap of fresh bits."""
    flood.moves = <Move*> carve(workspace, <double> plan.most_moves * sizeof(Move))
    flood.words = <Py_ssize_t*> carve(workspace, (plan.words + 1.0) * sizeof(Py_ssize_t))
    flood.next_words = <Py_ssize_t*> carve(workspace, (plan.words + 1.0) * sizeof(Py_ssize_t))
    if plan.steps >= 0:
        flood.next_fresh = <uint64_t*> carve_zeros(workspace, <double> plan.words * sizeof(uint64_t))


cdef void prepare_flood_bits(
    FloodPlan* plan, Context* context, Py_ssize_t words, Py_ssize_t* chords, Py_ssize_t chord_count,
    Py_ssize_t steps,
) noexcept nogil:
    """Plan a flood of so many steps, or of any number if -1, over bitmaps of `words`.

    A bit is reached from those at its offsets, as in `run_gather_bits`. A chord is a pair: the first of a run
    of offsets, and their number.
    """
    cdef Workspace workspace = measuring()
    cdef Flood flood
    cdef Py_ssize_t first, last, k
    plan.kernels = morphology_kernels(context).binary_morphology
    plan.words, plan.chord_count, plan.steps = words, chord_count, steps
    plan.most_moves = plan.halo = plan.fill_up = plan.fill_down = 0
    for k in range(chord_count):
        first, last = chords[2 * k], chords[2 * k] + chords[2 * k + 1] - 1
        plan.most_moves += (last - first) // 64 + 3
        plan.halo = max(plan.halo, divide_up(max(-first, last), 64))
        plan.fill_up |= steps < 0 and first <= -1 <= last
        plan.fill_down |= steps < 0 and first <= 1 <= last
    lay_out_flood(plan, &workspace, &flood)
    plan.workspace = workspace.size


cdef void run_flood_bits(
    FloodPlan* plan, Context* context, uint64_t* dry, uint64_t* fresh, Py_ssize_t* chords, char* workspace
) noexcept nogil:
    """Clear the bits of `dry` that the planned chords reach from `fresh`, which is used up."""
    cdef Workspace parts = within(workspace)
    cdef Flood flood
    cdef Py_ssize_t count = 0, k
    flood.dry, flood.fresh, flood.next_fresh = dry, fresh, fresh
    flood.rounds, flood.fill_up, flood.fill_down = plan.steps, plan.fill_up, plan.fill_down
    flood.done = flood.next_count = flood.move_count = 0
    lay_out_flood(plan, &parts, &flood)
    for k in range(plan.chord_count):
        add_moves(&flood, 1 - chords[2 * k] - chords[2 * k + 1], -chords[2 * k])
    for k in range(plan.words):
        flood.words[count] = k
        count += fresh[k] != 0
    flood.count = count
    cdef Py_ssize_t visits = 1 + MOVES_PER_POLL // (1 + flood.move_count)
    while plan.kernels.advance(&flood, visits) and keep_going(context, 0):
        pass


def flood_bits(
    cnp.ndarray dry not None, cnp.ndarray fresh not None, cnp.ndarray chords not None, Py_ssize_t steps
):
    """Clear the bits of `dry` that are reached from `fresh` in so many steps, or in any number if -1.

    Each row of `chords` is one of those of `prepare_flood_bits`. `fresh` is used up.
    """
    cdef Context context
    cdef FloodPlan plan
    cdef Py_ssize_t size = cnp.PyArray_SIZE(dry), k
    cdef Py_ssize_t* runs = <Py_ssize_t*> cnp.PyArray_DATA(chords)
    cdef uint64_t* dry_words = words_of(dry, size)
    cdef uint64_t* fresh_words = words_of(fresh, size)
    if cnp.PyArray_ITEMSIZE(chords) != sizeof(Py_ssize_t) or not cnp.PyArray_ISCARRAY_RO(chords):
        raise ValueError("the chords must be intp, contiguous and native")
    open_context(&context)
    prepare_flood_bits(&plan, &context, size, runs, cnp.PyArray_SIZE(chords) // 2, steps)
    for k in range(min(plan.halo, size)):
        if dry_words[k] or fresh_words[k] or dry_words[size - 1 - k] or fresh_words[size - 1 - k]:
            raise ValueError("an offset leads out of the bitmap")
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            run_flood_bits(&plan, &context, dry_words, fresh_words, runs, workspace)
            release(workspace)
    check(&context)
