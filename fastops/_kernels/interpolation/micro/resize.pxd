from fastops._kernels.core.micro.convert cimport TYPES
from fastops._kernels.simd.prefetch cimport keep_loop, prefetch_far


cdef enum:
    COLUMN = 64  # bytes in one column of a band, which so has 16 rows of float32 or 8 of float64
    MOST_ROWS = 16
    CHUNK = 64  # columns that are transposed at a time

cdef struct ResizeWindow:  # an output is the weighted sum of `count` sources, from `first` on
    Py_ssize_t first, count
    void* weights

# A band is worked on from left to right, which is too many streams for the CPU's own prefetcher. A scout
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

cdef struct Band:  # what some consecutive output rows are made from
    char* starts[<int> MOST_ROWS]  # the first source row of each
    ResizeWindow* windows
    Py_ssize_t rows, step, length  # source rows lie `step` bytes apart and hold `length` values
    double damping  # see plateaus.pxd; with 0 the sums stay as they are
    Prefetcher source, target
    void* spare  # (MOST_ROWS + 1) * CHUNK float32, which start as zeros

ctypedef void (*Down)(Band* band, Py_ssize_t x, void* columns, void* unused) noexcept nogil
ctypedef void (*Across)(
    char* ring, ResizeWindow* windows, Py_ssize_t count, Py_ssize_t channels, void* columns, double damping
) noexcept nogil
ctypedef void (*Emit)(Band* band, void* columns, char* out, Py_ssize_t step) noexcept nogil
ctypedef void (*Halve)(
    char* upper, Py_ssize_t step, Py_ssize_t channels, void* out, Py_ssize_t count
) noexcept nogil

# An index of 2 is the arithmetic: 0 for float32, 1 for float64.
cdef struct ResampleKernels:
    Down down[<int> TYPES][2]
    Across across[2]
    Emit emit[<int> TYPES]  # U8, U16 and F32 from float32, and F64 from float64
    Halve halve[<int> TYPES]


cdef inline Py_ssize_t group_of(Py_ssize_t channels) noexcept nogil:
    """How many values of an output row `across` makes from one window."""
    return channels if channels == 3 or channels == 4 else 1


cdef inline void next_row(Prefetcher* scout) noexcept nogil:
    cdef Py_ssize_t block = MOST_ROWS * scout.chunk, first
    scout.y += 1
    if scout.y == min(scout.top + scout.height, scout.outputs):
        scout.start += block
        if scout.start >= scout.length:
            scout.top, scout.start = scout.y % scout.outputs, 0
        scout.y = scout.top
    first, scout.rows = scout.y, 1
    if scout.windows != NULL:
        first = scout.windows[scout.y].first
        if scout.y > scout.top:
            first = max(first, scout.windows[scout.y - 1].first + scout.windows[scout.y - 1].count)
        scout.rows = scout.windows[scout.y].first + scout.windows[scout.y].count - first
    scout.at = scout.image + first * scout.step + scout.start
    scout.end = scout.at + min(block, scout.length - scout.start)


cdef inline void send(Prefetcher* scout, Py_ssize_t top, Py_ssize_t x) noexcept nogil:
    """To the block after the one that holds byte x of the band."""
    scout.top, scout.y = top, min(top + scout.height, scout.outputs) - 1
    scout.start = x - x % (MOST_ROWS * scout.chunk)
    next_row(scout)


cdef inline void advance(Prefetcher* scout, Py_ssize_t rows, Py_ssize_t chunk) noexcept nogil:
    """`rows` and `chunk` are the scout's own, which the caller may know as constants."""
    cdef Py_ssize_t row, line
    for row in range(rows):
        for line in range(0, chunk, 64):
            prefetch_far(scout.at + row * scout.step + line)
        keep_loop()
    scout.at += chunk
    if scout.at >= scout.end:
        next_row(scout)
