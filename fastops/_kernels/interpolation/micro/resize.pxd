from fastops._kernels.core.micro.convert cimport TYPES
from fastops._kernels.simd.prefetch cimport keep_loop, prefetch_far


cdef enum:
    COLUMN = 64  # bytes in one column of a band, which so has 16 rows of float32 or 8 of float64
    MOST_ROWS = 16
    CHUNK = 64  # columns that are transposed at a time

cdef struct ResizeWindow:  # an output is the weighted sum of `count` sources, from `first` on
    Py_ssize_t first, count
    void* weights

# A band is worked on from left to right, which is too many streams for the CPU's own prefetcher. This one
# runs one block of MOST_ROWS chunks ahead and fetches it row by row, one chunk for each that is used.
cdef struct Prefetcher:
    char* image
    ResizeWindow* windows  # the image rows of each output row; NULL if they are the same
    Py_ssize_t step, length, chunk  # in bytes
    Py_ssize_t outputs, height  # rows in all, and in a band
    Py_ssize_t top, start, y  # the band, the block's first byte, and the output row
    char* at
    char* end
    Py_ssize_t rows

cdef struct ResizeBand:  # what some consecutive output rows are made from
    char* starts[<int> MOST_ROWS]  # the first source row of each
    ResizeWindow* windows
    Py_ssize_t rows, step, length  # source rows lie `step` bytes apart and hold `length` values
    double damping  # see plateaus.pxd; with 0 the sums stay as they are
    Prefetcher source, target
    void* spare  # (MOST_ROWS + 1) * CHUNK float32, which start as zeros

ctypedef void (*SumDown)(ResizeBand* band, Py_ssize_t x, void* columns, void* unused) noexcept nogil
ctypedef void (*SumAcross)(
    char* ring, ResizeWindow* windows, Py_ssize_t count, Py_ssize_t channels, void* columns, double damping
) noexcept nogil
ctypedef void (*EmitRows)(ResizeBand* band, void* columns, char* out, Py_ssize_t step) noexcept nogil
ctypedef void (*Halve)(
    char* upper, Py_ssize_t step, Py_ssize_t channels, void* out, Py_ssize_t count
) noexcept nogil

# An index of 2 is the arithmetic: 0 for float32, 1 for float64.
cdef struct ResizeKernels:
    SumDown down[<int> TYPES][2]
    SumAcross across[2]
    EmitRows emit[<int> TYPES]  # U8, U16 and F32 from float32, and F64 from float64
    Halve halve[<int> TYPES]


cdef inline Py_ssize_t group_of(Py_ssize_t channels) noexcept nogil:
    """Return how many values of an output row `across` makes from one window."""
    return channels if channels == 3 or channels == 4 else 1


cdef inline void next_prefetch_row(Prefetcher* prefetcher) noexcept nogil:
    """Move on to the image rows that the next output row adds; after a band's last, to the next block."""
    cdef Py_ssize_t block = MOST_ROWS * prefetcher.chunk, first
    cdef ResizeWindow* window
    prefetcher.y += 1
    if prefetcher.y == min(prefetcher.top + prefetcher.height, prefetcher.outputs):
        prefetcher.start += block
        if prefetcher.start >= prefetcher.length:
            prefetcher.top, prefetcher.start = prefetcher.y % prefetcher.outputs, 0
        prefetcher.y = prefetcher.top
    first, prefetcher.rows = prefetcher.y, 1
    if prefetcher.windows != NULL:
        window = prefetcher.windows + prefetcher.y
        first = window.first
        if prefetcher.y > prefetcher.top:
            first = max(first, window[-1].first + window[-1].count)
        prefetcher.rows = window.first + window.count - first
    prefetcher.at = prefetcher.image + first * prefetcher.step + prefetcher.start
    prefetcher.end = prefetcher.at + min(block, prefetcher.length - prefetcher.start)


cdef inline void aim_prefetcher(Prefetcher* prefetcher, Py_ssize_t top, Py_ssize_t x) noexcept nogil:
    """Point the prefetcher at the block after the one that holds byte x of the band from row `top` on."""
    prefetcher.top, prefetcher.y = top, min(top + prefetcher.height, prefetcher.outputs) - 1
    prefetcher.start = x - x % (MOST_ROWS * prefetcher.chunk)
    next_prefetch_row(prefetcher)


cdef inline void prefetch_chunk(Prefetcher* prefetcher, Py_ssize_t rows, Py_ssize_t chunk) noexcept nogil:
    """Fetch the next chunk. `rows` and `chunk` are the prefetcher's own, which may be known as constants."""
    cdef Py_ssize_t row, line
    for row in range(rows):
        for line in range(0, chunk, 64):
            prefetch_far(prefetcher.at + row * prefetcher.step + line)
        keep_loop()
    prefetcher.at += chunk
    if prefetcher.at >= prefetcher.end:
        next_prefetch_row(prefetcher)
