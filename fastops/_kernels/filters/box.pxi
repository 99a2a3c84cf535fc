"""The sums of a box along one axis, made of additions only, so that nothing outlives its window.

BoxLevel 0 is the pixels, and each further level holds the sums of four windows of the level below. The digits
of the size in base 4 say how many windows of each level a box takes, so the cost grows as log(size). Rows and
columns add the same terms in the same order wherever the box lies: equal windows give equal results.
"""

from libc.string cimport memcpy

from fastops._kernels.core.borders cimport CONSTANT
from fastops._kernels.core.context cimport LINE, divide_up
from fastops._kernels.core.micro.convert cimport BLOCK, F64, NARROWED
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip, nothing
from fastops._kernels.filters.box cimport SUM_POINTERS
from fastops._kernels.filters.dispatch cimport filter_kernels
from fastops._kernels.filters.micro.box cimport DIRECT_BOX, AddFour, BoxKernels, Divisor, TallBox

cdef enum:
    MOST_LEVELS = 32
    LONGEST_UNSTREAMED = 1024  # an estimate; whole levels of a longer box are too large for the cache
    STREAMED_PIECE = 256  # elements
    TALLEST_RINGLESS = 23  # up to here, adding level 1 anew in registers beats keeping it (measured on Zen 5)

cdef struct StreamedLevel:  # along a row; its entry j is the sum of the window of `step` elements from j on
    Py_ssize_t step, count  # as in BoxLevel
    char* row
    Py_ssize_t oldest, made  # the row holds the entries between these

cdef struct BoxLevel:  # down the columns; its entry j is the sum of `step` rows from source row j on
    Py_ssize_t step
    Py_ssize_t count  # the entries, `step` apart, that fit in the box
    Py_ssize_t first  # the box takes those from this one on; the next level covers the others
    Py_ssize_t kept  # the rows of its ring, or 0 for the source's own
    char* ring


cdef Py_ssize_t levels_of(Py_ssize_t size) noexcept nogil:
    """Return how many levels a box has above its pixels, which are the scratch rows of `sum_windows`."""
    return 0 if size <= DIRECT_BOX else 1 + levels_of(size // 4)


cdef Py_ssize_t sum_windows(
    Strip* strip, AddFour add, char* first, Py_ssize_t element, Py_ssize_t size, char* levels
) noexcept nogil:
    """List in strip.pointers a few rows that add up to the sums of `size` neighbouring pixels.

    `first` is the left end of the first window, and `levels` the first scratch row. Return the list's length.
    """
    cdef Py_ssize_t step = strip.pipeline.roles.channel.length, n = 0, j
    cdef void* quarters[4]
    while size > DIRECT_BOX:
        for j in range(size - size % 4, size):
            strip.pointers[n] = first + j * step * element
            n += 1
        for j in range(4):
            quarters[j] = first + j * step * element
        size //= 4
        step *= 4
        add(quarters, levels, strip.count + (size - 1) * step)
        first = levels
        levels += strip.pipeline.pitch
    for j in range(size):
        strip.pointers[n + j] = first + j * step * element
    return n + size


cdef inline char* streamed_entry(StreamedLevel* level, Py_ssize_t j, Py_ssize_t element) noexcept nogil:
    return level.row + (j - level.oldest) * element


cdef void extend_level(
    StreamedLevel* level, AddFour add, Py_ssize_t end, Py_ssize_t element
) noexcept nogil:
    """Make a level's entries up to `end` from the level below, after dropping those that are spent."""
    cdef Py_ssize_t needed = (<int> DIRECT_BOX - 1) * level.step + LINE, j
    cdef void* quarters[4]
    if level.made - level.oldest > 3 * needed:
        memcpy(level.row, streamed_entry(level, level.made - needed, element), needed * element)
        level.oldest = level.made - needed
    for j in range(4):
        quarters[j] = streamed_entry(level - 1, level.made + j * level[-1].step, element)
    add(quarters, streamed_entry(level, level.made, element), end - level.made)
    level.made = end


cdef void slide_box(
    Strip* strip, Py_ssize_t size, Divisor* by, double* first, char* out, double* sums
) noexcept nogil:
    """Do as `stream_box` does for one channel of small whole numbers, whose sums are exact in any order."""
    cdef Py_ssize_t out_size = 4 if by.store == NARROWED else 8, x = 0, count, i
    cdef double total = 0
    for i in range(size - 1):
        total += first[i]
    strip.pointers[0] = sums
    while x < strip.count:
        count = STREAMED_PIECE if x + 2 * STREAMED_PIECE <= strip.count else strip.count - x
        for i in range(count):
            sums[i] = total + first[x + i + size - 1]
            total += first[x + i + size - 1] - first[x + i]
        filter_kernels(strip.pipeline.context).box.mean[1](
            strip.pointers, 1, by, out + x * out_size, count, nothing(strip)
        )
        x += count


cdef inline bint holds_whole_numbers(RowPipeline* pipeline) noexcept nogil:
    """Whether the rows of a pipeline with a single pass suit `slide_box`."""
    return pipeline.reader.size <= 2 and pipeline.work == F64 and pipeline.roles.channel.length == 1 and (
        pipeline.cval == 0 or pipeline.roles.x.window.mode != CONSTANT
    )


cdef void stream_box(
    Strip* strip, Py_ssize_t size, Divisor* by, char* first, char* out, char* rows
) noexcept nogil:
    """Put the means of a long box along a row into `out`, with the sums of `sum_windows`.

    All levels advance together, a piece at a time. A box takes only the newest few windows of each, so the
    lower levels stay in the first-level cache.
    """
    cdef BoxKernels* box = filter_kernels(strip.pipeline.context).box
    cdef bint in_float64 = strip.pipeline.work == F64
    cdef Py_ssize_t element = strip.pipeline.reader.work_size, step = strip.pipeline.roles.channel.length
    cdef Py_ssize_t out_size = 4 if by.store == NARROWED else element, end, needed, n, j
    cdef Py_ssize_t x = -divide_up(size * step, STREAMED_PIECE) * STREAMED_PIECE
    cdef StreamedLevel levels[<int> MOST_LEVELS]
    cdef StreamedLevel* level
    cdef int top = levels_of(size), i
    for i in range(top + 1):
        levels[i] = StreamedLevel(step, size, first, 0, 0)
        step, size, first = 4 * step, size // 4, rows + i * strip.pipeline.pitch
    while x < strip.count:
        end = x + STREAMED_PIECE if x < 0 or x + 2 * STREAMED_PIECE <= strip.count else strip.count
        n = 0
        for i in range(top + 1):
            level = &levels[i]
            needed = end + (level.count - 1) * level.step
            if i and needed >= LINE:  # a kernel takes at least a vector
                extend_level(level, box.add_four[<int> strip.pipeline.work], needed, element)
            for j in range(0 if i == top else level.count - level.count % 4, level.count if x >= 0 else 0):
                strip.pointers[n] = streamed_entry(level, x + j * level.step, element)
                n += 1
        if x >= 0:
            box.mean[in_float64](strip.pointers, n, by, out + x * out_size, end - x, nothing(strip))
        x = end


cdef int list_levels(Py_ssize_t size, BoxLevel* levels) noexcept nogil:
    """Describe the levels of a box, all but where their rings lie, and return how many there are."""
    cdef int top = levels_of(size), i
    cdef Py_ssize_t step = 1, oldest
    for i in range(top + 1):
        levels[i].step, levels[i].count = step, size
        levels[i].first = 0 if i == top else size - size % 4
        oldest = max(levels[i].first - 4, 0)  # the next level's newest entry reaches back this far
        levels[i].kept = (size - 1 - oldest) * step + BLOCK if i else 0
        step, size = 4 * step, size // 4
    return top + 1


cdef Py_ssize_t level_rows(Py_ssize_t size) noexcept nogil:
    """Return the scratch rows that box_columns keeps from one step to the next, about as many as `size`."""
    cdef BoxLevel levels[<int> MOST_LEVELS]
    cdef Py_ssize_t total = 0
    cdef int i
    for i in range(list_levels(size, levels) if size > TALLEST_RINGLESS else 0):
        total += levels[i].kept
    return total


cdef inline void* level_entry(Strip* strip, BoxLevel* level, void** rows, Py_ssize_t j) noexcept nogil:
    """Return a level's entry j, counted from the top of the step's first window."""
    return level.ring + (strip.y + j) % level.kept * strip.pipeline.pitch if level.kept else rows[j]


cdef inline Py_ssize_t newest_entry(BoxLevel* level, Py_ssize_t i) noexcept nogil:
    """Return the last of a level's entries that the box of output row `i` holds."""
    return i + (level.count - 1) * level.step


cdef inline void list_sum(
    Strip* strip, BoxLevel* level, void** rows, Py_ssize_t j, void** five
) noexcept nogil:
    """List the four entries of the level below that add up to entry j, and then that entry."""
    cdef int k
    for k in range(4):
        five[k] = level_entry(strip, level - 1, rows, j + k * level[-1].step)
    five[4] = level_entry(strip, level, rows, j)


cdef void fill_levels(
    Strip* strip, BoxLevel* levels, int depth, void** rows, Py_ssize_t count
) noexcept nogil:
    """Make the entries that earlier steps would have left behind."""
    cdef AddFour add = filter_kernels(strip.pipeline.context).box.add_four[<int> strip.pipeline.work]
    cdef void* five[5]
    cdef Py_ssize_t i
    cdef int at
    for i in range(-levels.count, 0):
        for at in range(1, depth):
            if newest_entry(&levels[at], i) >= 0:
                list_sum(strip, &levels[at], rows, newest_entry(&levels[at], i), five)
                add(five, five[4], count)


cdef void tall_box(
    Strip* strip, Py_ssize_t size, Divisor* by, void** rows, void** out, Py_ssize_t count, char* rings
) noexcept nogil:
    """Do box_columns' work for a box whose levels are kept in rings of rows.

    Each level gains BLOCK entries in a step. This lists them and the entries that each output adds up, and
    the micro-kernel then makes both in one sweep along the rows.
    """
    cdef BoxLevel levels[<int> MOST_LEVELS]
    cdef void* fours[<int> BLOCK]
    cdef void* higher[5 * <int> BLOCK * <int> MOST_LEVELS]
    cdef void* terms[<int> BLOCK * <int> SUM_POINTERS]
    cdef int depth = list_levels(size, levels), at
    cdef TallBox box = TallBox(rows + levels[0].first - 4, size % 4, &fours[0], &higher[0], &terms[0], 0, 0)
    cdef Py_ssize_t i, k
    for at in range(1, depth):
        levels[at].ring = rings
        rings += levels[at].kept * strip.pipeline.pitch
        for i in range(BLOCK):
            if at == 1:
                fours[i] = level_entry(strip, &levels[at], rows, newest_entry(&levels[at], i))
            else:
                list_sum(strip, &levels[at], rows, newest_entry(&levels[at], i), &higher[5 * box.sums])
                box.sums += 1
        for k in range(levels[at].first, levels[at].count):
            for i in range(BLOCK):
                terms[box.term_count * BLOCK + i] = level_entry(
                    strip, &levels[at], rows, i + k * levels[at].step
                )
            box.term_count += 1
    if strip.fresh:
        fill_levels(strip, levels, depth, rows, count)
    filter_kernels(strip.pipeline.context).box.mean_tall[strip.pipeline.work == F64](&box, by, out, count)


cdef void box_columns(
    Strip* strip, Py_ssize_t size, Divisor* by, void** rows, void** out, Py_ssize_t count, char* rings
) noexcept nogil:
    """Put the means of `size` rows into the strip's outputs; rows[0] is the top of the first window."""
    cdef BoxKernels* box = filter_kernels(strip.pipeline.context).box
    cdef Py_ssize_t i
    if size > TALLEST_RINGLESS:
        tall_box(strip, size, by, rows, out, count, rings)
    elif size >= 3:
        box.mean_columns[strip.pipeline.work == F64](rows, size, by, out, count)
    else:
        for i in range(strip.height):
            box.mean[strip.pipeline.work == F64](rows + i, size, by, out[i], count, nothing(strip))
