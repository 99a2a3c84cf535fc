"""Passes over boolean arrays that are packed into words of 64 bits."""

cimport numpy as cnp
from libc.stdint cimport uint64_t, uint8_t

from fastops._kernels.core.context cimport Context, divide_up, raise_flag
from fastops._kernels.core.drivers cimport (
    active_context, allocate, check, for_ranges, keep_going, open_context, release, reserve,
)
from fastops._kernels.morphology.dispatch cimport morphology_kernels
from fastops._kernels.morphology.micro.binary_morphology cimport WORDS_PER_BLOCK, BitKernels, Flood, Move


cdef enum:
    PIECE = 1 << 15  # the most pixels of a row that are packed at a time

BLOCK_WORDS = WORDS_PER_BLOCK

cdef struct Rows:
    BitKernels* kernels
    uint8_t* pixels
    char* words
    cnp.npy_intp* shape
    cnp.npy_intp* strides  # of the words
    int last  # axis
    Py_ssize_t pieces  # in a row
    uint64_t flip
    bint packing

cdef struct BitPass:
    BitKernels* kernels
    uint64_t* source
    uint64_t* free
    uint64_t* target
    Py_ssize_t* offsets
    Py_ssize_t terms
    bint add, changed


cdef uint64_t* words_of(cnp.ndarray array, Py_ssize_t count) except NULL:
    if array.descr.kind != c'u' or cnp.PyArray_ITEMSIZE(array) != 8 or not cnp.PyArray_ISCARRAY_RO(array):
        raise ValueError("a bitmap must be uint64, contiguous and native")
    if cnp.PyArray_SIZE(array) != count or count % WORDS_PER_BLOCK:
        raise ValueError("the bitmaps must have the same whole number of blocks")
    return <uint64_t*> cnp.PyArray_DATA(array)


cdef void some_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef Rows* job = <Rows*> argument
    cdef Py_ssize_t width = job.shape[job.last], row = start // job.pieces, x = start % job.pieces * PIECE
    cdef Py_ssize_t left = 0, rest, count, _  # `left` rows remain in this plane
    cdef char* words = NULL
    cdef int axis
    for _ in range(start, end):
        if left == 0:
            words, rest, left = job.words, row, job.shape[job.last - 1] - row % job.shape[job.last - 1]
            for axis in range(job.last - 1, -1, -1):
                words += rest % job.shape[axis] * job.strides[axis]
                rest //= job.shape[axis]
        count = min(<Py_ssize_t> PIECE, width - x)
        if job.packing:
            job.kernels.pack(job.pixels + row * width + x, <uint64_t*> words + x // 64, count, job.flip)
        else:
            job.kernels.unpack(<uint64_t*> words + x // 64, job.pixels + row * width + x, count, job.flip)
        x += count
        if x == width:
            words, row, x, left = words + job.strides[job.last - 1], row + 1, 0, left - 1


def convert_bits(cnp.ndarray pixels not None, cnp.ndarray words not None, bint invert, bint packing):
    """Pack the rows of `pixels`, which are bytes, into those of `words`, or else unpack them."""
    cdef Context context
    cdef Rows job
    open_context(&context)
    job.last, job.shape = cnp.PyArray_NDIM(pixels) - 1, cnp.PyArray_DIMS(pixels)
    shape = (<object> pixels).shape
    if job.last < 1 or 0 in shape or (<object> words).shape != (*shape[:-1], divide_up(shape[-1], 64)):
        raise ValueError("the arrays must have the same rows, and some")
    job.strides = cnp.PyArray_STRIDES(words)
    if cnp.PyArray_ITEMSIZE(pixels) != 1 or not cnp.PyArray_IS_C_CONTIGUOUS(pixels) or not (
        cnp.PyArray_ITEMSIZE(words) == 8 and (job.strides[job.last] == 8 or shape[-1] <= 64)
    ):
        raise ValueError("the pixels must be contiguous bytes, and the words contiguous in each row")
    job.kernels, job.packing, job.flip = morphology_kernels(active_context()).binary_morphology, packing, -<uint64_t> invert
    job.pixels, job.words = <uint8_t*> cnp.PyArray_DATA(pixels), <char*> cnp.PyArray_DATA(words)
    cdef Py_ssize_t width = job.shape[job.last], rows = cnp.PyArray_SIZE(pixels) // width
    job.pieces = divide_up(width, PIECE)
    with nogil:
        for_ranges(&context, some_rows, &job, rows * job.pieces, 3 + 0.05 * width / job.pieces)
    check(&context)


cdef void gather_blocks(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef BitPass* job = <BitPass*> argument
    cdef Py_ssize_t first = start * WORDS_PER_BLOCK, count = (end - start) * WORDS_PER_BLOCK
    job.kernels.gather(job.source + first, job.offsets, job.terms, job.target + first, count, job.add)


def gather_bits(
    cnp.ndarray source not None, cnp.ndarray offsets not None, cnp.ndarray target not None, Py_ssize_t start,
    Py_ssize_t end, bint add,
):
    """In the words from `start` to `end`, set each bit of `target` to whether `source` has one at any offset.

    With `add`, bits that are set stay so. The range is a whole number of blocks.
    """
    cdef Context context
    cdef BitPass job
    cdef Py_ssize_t size = cnp.PyArray_SIZE(source), k
    open_context(&context)
    job.kernels, job.add = morphology_kernels(active_context()).binary_morphology, add
    job.source, job.target = words_of(source, size) + start, words_of(target, size) + start
    if cnp.PyArray_ITEMSIZE(offsets) != sizeof(Py_ssize_t) or not cnp.PyArray_ISCARRAY_RO(offsets):
        raise ValueError("the offsets must be intp, contiguous and native")
    if not 0 <= start <= end <= size or (end - start) % WORDS_PER_BLOCK:
        raise ValueError("the range must be whole blocks of the bitmap")
    job.offsets, job.terms = <Py_ssize_t*> cnp.PyArray_DATA(offsets), cnp.PyArray_SIZE(offsets)
    for k in range(job.terms):
        if not -start <= job.offsets[k] >> 6 < size - end:
            raise ValueError("an offset leads out of the bitmap")
    with nogil:
        for_ranges(&context, gather_blocks, &job, (end - start) // WORDS_PER_BLOCK, 4 + 3.0 * job.terms)
    check(&context)


cdef void blend_blocks(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef BitPass* job = <BitPass*> argument
    cdef Py_ssize_t first = start * WORDS_PER_BLOCK, count = (end - start) * WORDS_PER_BLOCK
    if job.kernels.blend(job.source + first, job.free + first, job.target + first, count):
        raise_flag(&job.changed)


def blend_bits(cnp.ndarray source not None, cnp.ndarray free not None, cnp.ndarray target not None):
    """`target` takes the bits of `source` that are not `free`. Returns whether the two then differ."""
    cdef Context context
    cdef BitPass job
    cdef Py_ssize_t size = cnp.PyArray_SIZE(source)
    open_context(&context)
    job.kernels, job.changed = morphology_kernels(active_context()).binary_morphology, False
    job.source, job.free, job.target = words_of(source, size), words_of(free, size), words_of(target, size)
    with nogil:
        for_ranges(&context, blend_blocks, &job, size // WORDS_PER_BLOCK, 15)
    check(&context)
    return job.changed


cdef void add_moves(Flood* flood, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """For bits that move by any number of places from `first` to `last`."""
    cdef Py_ssize_t step, low, high, shift
    cdef uint64_t every = ~(<uint64_t> 0)
    for step in range(first >> 6, ((last + 63) >> 6) + 1):
        low, high = max(first - 64 * step, -63), min(last - 64 * step, 63)
        if step == 0 and -flood.fill_down <= low and high <= flood.fill_up:
            continue
        shift = max(low, min(high, 0))
        flood.moves[flood.move_count] = Move(
            every >> shift if shift > 0 else every << -shift, step, max(shift, 0), max(-shift, 0),
            high - shift, shift - low,
        )
        flood.move_count += 1


def flood_bits(
    cnp.ndarray dry not None, cnp.ndarray fresh not None, cnp.ndarray chords not None, Py_ssize_t steps
):
    """Clear the bits of `dry` that are reached from `fresh` in so many steps, or in any number if -1.

    A bit is reached from those at its offsets, as in `gather_bits`. Each row of `chords` has the first of a run of
    offsets and their number. `fresh` is used up.
    """
    cdef Context context
    cdef Flood job
    cdef BitKernels* kernels = morphology_kernels(active_context()).binary_morphology
    cdef Py_ssize_t size = cnp.PyArray_SIZE(dry), count = cnp.PyArray_SIZE(chords) // 2
    cdef Py_ssize_t* runs = <Py_ssize_t*> cnp.PyArray_DATA(chords)
    cdef Py_ssize_t most = 0, margin = 0, first, last, k
    cdef char* second = NULL
    open_context(&context)
    if cnp.PyArray_ITEMSIZE(chords) != sizeof(Py_ssize_t) or not cnp.PyArray_ISCARRAY_RO(chords):
        raise ValueError("the chords must be intp, contiguous and native")
    job.dry, job.fresh = words_of(dry, size), words_of(fresh, size)
    job.done = job.count = job.next_count = job.move_count = job.fill_up = job.fill_down = 0
    job.rounds = steps
    for k in range(count):
        first, last = runs[2 * k], runs[2 * k] + runs[2 * k + 1] - 1
        most, margin = most + (last - first) // 64 + 3, max(margin, divide_up(max(-first, last), 64))
        job.fill_up |= steps < 0 and first <= -1 <= last
        job.fill_down |= steps < 0 and first <= 1 <= last
    for k in range(min(margin, size)):
        if job.dry[k] or job.fresh[k] or job.dry[size - 1 - k] or job.fresh[size - 1 - k]:
            raise ValueError("an offset leads out of the bitmap")
    with nogil:
        job.moves = <Move*> reserve(&context, <double> most * sizeof(Move))
        job.words = <Py_ssize_t*> reserve(&context, (size + 1.0) * sizeof(Py_ssize_t))
        job.next_words = <Py_ssize_t*> reserve(&context, (size + 1.0) * sizeof(Py_ssize_t))
        job.next_fresh = job.fresh
        if steps >= 0:
            second = allocate(&context, 8.0 * size)
            job.next_fresh = <uint64_t*> second
        if not context.out_of_memory:
            for k in range(count):
                add_moves(&job, 1 - runs[2 * k] - runs[2 * k + 1], -runs[2 * k])
            for k in range(size):
                job.words[job.count] = k
                job.count += job.fresh[k] != 0
            while kernels.advance(&job, 1 + 200_000 // (1 + job.move_count)) and keep_going(&context, 0):
                pass
        release(<char*> job.moves)
        release(<char*> job.words)
        release(<char*> job.next_words)
        release(second)
    check(&context)
