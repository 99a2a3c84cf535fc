"""Floods an image from markers, in scikit-image's order: by level, and then by the time of arrival.

Markers all arrive at once, so among those of one level the order is that of its heap. So the flood runs
on `tie_heap` until the last such tie that can matter is settled, and then on the faster `level_queue`.

Each pixel of the padded image is one cell, which holds its level's key until it gets its label.
"""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memset

from fastops._kernels.core.context cimport MOST_AXES, Context, bit_length
from fastops._kernels.core.drivers cimport allocate, check, keep_going, open_context, release, reserve


cdef extern from *:
    """
    #define CELL_MASKED (1ull << 50)
    #define CELL_LABEL (CELL_MASKED - 1)
    #define CELL_QUEUED 0ull
    #define CELL_OPEN (1ull << 51)
    """
    const uint64_t CELL_LABEL  # the bits of a label, in two's complement
    const uint64_t CELL_MASKED  # outside the mask, or on a watershed line
    const uint64_t CELL_QUEUED  # without a label yet, but not to be queued again
    const uint64_t CELL_OPEN  # this and above is a key

cdef struct Flood:
    Context* context
    uint64_t* cells
    Py_ssize_t* row_starts  # in the cells
    Py_ssize_t size, rows, width
    Py_ssize_t* offsets  # to the neighbours, in the order in which they are reached
    Py_ssize_t* steps  # the same along each axis
    Py_ssize_t* shape  # of the cells
    Py_ssize_t neighbours
    int ndim
    double compactness
    bint lines
    bint tracks_sources  # whether a pixel is labelled only as it comes off the queue, by its item's marker
    uint64_t last_tie  # the heap's last level; 0 once the queue has taken over
    uint32_t age
    Items heap
    Items visits  # with sources, an item in the heap has the index of one of these; free ones form a list
    uint64_t free_visit
    LevelQueue* queue


cdef bint load_cells(Flood* job, double* image, uint8_t* mask, word* markers) noexcept nogil:
    """Fill the cells, and list the markers in the heap. Return False for a NaN or a label beyond 50 bits."""
    cdef uint64_t* cells = job.cells
    cdef Py_ssize_t width = job.width, done = 0, row, x, start
    cdef bint unfit = False
    append(job.context, &job.heap, Item(0, 0, 0))
    for row in range(job.rows):
        if row % ROWS_PER_POLL == 0 and not keep_going(job.context, 0):
            return False
        start = job.row_starts[row]
        for x in range(done, start):
            cells[x] = CELL_MASKED
        for x in range(width):
            if mask != NULL and not mask[x]:
                cells[start + x] = CELL_MASKED
                continue
            unfit |= image[x] != image[x]
            cells[start + x] = key_of(image[x])
            if markers[x]:
                unfit |= markers[x] + (CELL_MASKED >> 1) > CELL_LABEL
                append(job.context, &job.heap, Item(cells[start + x], start + x, 0))
                cells[start + x] = markers[x] & CELL_LABEL
        done, image, markers = start + width, image + width, markers + width
        if mask != NULL:
            mask += width
    for x in range(done, job.size):
        cells[x] = CELL_MASKED
    return not unfit and not job.context.out_of_memory


cdef void store_labels(Flood* job, word* target) noexcept nogil:
    cdef uint64_t sign = CELL_MASKED >> 1, label
    cdef uint64_t* cells
    cdef Py_ssize_t width = job.width, row, x
    for row in range(job.rows):
        cells = job.cells + job.row_starts[row]
        for x in range(width):
            label = cells[x] & CELL_LABEL & -((cells[x] >> 51) - 1 >> 63)  # 0 for a key
            target[row * width + x] = <word> ((label ^ sign) - sign)


cdef inline bint can_spread(Flood* job, uint32_t index) noexcept nogil:
    """Whether a marker's turn can change anything."""
    cdef Py_ssize_t k
    for k in range(job.neighbours):
        if job.cells[index + job.offsets[k]] >= CELL_OPEN:
            return True
    return job.lines


cdef uint64_t find_last_tie(Flood* job) noexcept nogil:
    """Return the highest level at which the order of the markers can change the result, or 0.

    In the plain flood, a pixel goes to the path whose levels, read backwards, are lowest. Equal paths come
    from markers of one level, so the order among those does not matter if they all have one label.
    """
    cdef int bits = bit_length(job.heap.count) + 1
    cdef uint32_t* table = <uint32_t*> allocate(job.context, 4.0 * (<uint64_t> 1 << bits))
    cdef Item* markers = job.heap.data
    cdef uint64_t last = 0, slot
    cdef Py_ssize_t k
    if table == NULL:
        return 0
    for k in range(1, job.heap.count):
        if markers[k].key <= last or not can_spread(job, markers[k].index):
            continue
        slot = (markers[k].key ^ markers[k].key >> 32) * GOLDEN_FRACTION >> 64 - bits
        while table[slot] and markers[table[slot]].key != markers[k].key:
            slot = slot + 1 & (<uint64_t> 1 << bits) - 1
        if not table[slot]:
            table[slot] = k
        elif job.tracks_sources or job.cells[markers[table[slot]].index] != job.cells[markers[k].index]:
            last = markers[k].key
    release(<char*> table)
    return last


cdef uint32_t note_visit(Flood* job, uint32_t index, uint32_t source) noexcept nogil:
    """Store a pixel with its marker, and return the place, which is never 0 unless memory has run out."""
    cdef uint32_t place = <uint32_t> job.free_visit
    if place == 0:
        return job.visits.count - 1 if append(job.context, &job.visits, Item(0, index, source)) else 0
    job.free_visit = job.visits.data[place].key
    job.visits.data[place] = Item(0, index, source)
    return place


cdef inline Item recall_visit(Flood* job, Item item) noexcept nogil:
    """Return an item of the heap as the queue would hold it, with its marker as the tag."""
    if not job.tracks_sources or item.tag == 0:
        return Item(item.key, item.index, item.index)
    cdef Item* visit = job.visits.data + item.index
    visit.key, job.free_visit = job.free_visit, item.index
    return Item(item.key, visit.index, visit.tag)


cdef void leave_heap(Flood* job) noexcept nogil:
    """Move the heap's items to the queue in the order of their arrival, which a second queue finds."""
    cdef LevelQueue* by_age = open_queue(job.context, 0)
    cdef Item item
    cdef Py_ssize_t k
    job.last_tie = 0
    if by_age == NULL:
        return
    for k in range(1, job.heap.count):
        item = job.heap.data[k]
        if item.tag:
            enqueue(by_age, Item(item.tag, k, 0))
        elif can_spread(job, item.index):
            enqueue(job.queue, recall_visit(job, item))
    while dequeue(by_age, &item):
        enqueue(job.queue, recall_visit(job, job.heap.data[item.index]))
    close_queue(by_age)
    discard(&job.heap)
    discard(&job.visits)


cdef bint take_from_heap(Flood* job, Item* item) noexcept nogil:
    """Take the next pixel if a tie is still open, or else leave the heap."""
    cdef Item after_ties = Item(job.last_tie, 0, 1)
    if job.heap.count == 1 or not precedes(job.heap.data + 1, &after_ties) or job.context.out_of_memory:
        leave_heap(job)
        return False
    if not job.tracks_sources:
        fetch_around(job.queue, job.heap.data[1].index)  # arrives while the heap is put in order
    item[0] = recall_visit(job, heap_pop(&job.heap))
    return True


cdef inline bint take_next(Flood* job, Item* item) noexcept nogil:
    return job.last_tie != 0 and take_from_heap(job, item) or dequeue(job.queue, item)


cdef inline void arrive(Flood* job, uint64_t key, uint32_t index, uint32_t source) noexcept nogil:
    if job.last_tie == 0:
        enqueue(job.queue, Item(key, index, source))
        return
    job.age += 1
    if job.tracks_sources:
        index = note_visit(job, index, source)
    heap_push(job.context, &job.heap, Item(key, index, job.age))


cdef inline Py_ssize_t list_open(
    uint64_t* cell, Py_ssize_t* offsets, Py_ssize_t neighbours, uint32_t* found
) noexcept nogil:
    """List the numbers of a cell's neighbours that have no label yet, without a branch."""
    cdef Py_ssize_t count = 0, k
    for k in range(neighbours):
        found[count] = k
        count += cell[offsets[k]] >= CELL_OPEN
    return count


cdef void flood_plainly(Flood* job, uint32_t* found) noexcept nogil:
    """Label each pixel when it is first reached."""
    cdef uint64_t* cells = job.cells
    cdef Py_ssize_t* offsets = job.offsets
    cdef Py_ssize_t neighbours = job.neighbours, step = 0, count, near, k
    cdef uint64_t label
    cdef Item item
    while step_wanted(job.context, step) and take_next(job, &item):
        step, label = step + 1, cells[item.index]
        if neighbours == 4:  # unrolled
            count = list_open(cells + item.index, offsets, 4, found)
        else:
            count = list_open(cells + item.index, offsets, neighbours, found)
        for k in range(count):
            near = item.index + offsets[found[k]]
            arrive(job, max(cells[near], item.key), near, 0)
            cells[near] = label


cdef inline bint meets_another(Flood* job, uint32_t index, uint64_t label) noexcept nogil:
    cdef uint64_t cell
    cdef bint met = False
    cdef Py_ssize_t k
    for k in range(job.neighbours):
        cell = job.cells[index + job.offsets[k]]
        met |= (cell != CELL_QUEUED) & (cell < CELL_MASKED) & (cell != label)
    return met


cdef inline void measure_away(Flood* job, uint32_t index, uint32_t source, double* away) noexcept nogil:
    cdef uint32_t length
    cdef int axis
    for axis in range(job.ndim - 1, 0, -1):
        length = job.shape[axis]
        away[axis] = <double> (index % length) - <double> (source % length)
        index, source = index // length, source // length
    away[0] = <double> index - <double> source


cdef void flood_with_sources(Flood* job, uint32_t* found) noexcept nogil:
    """Label each pixel when it first comes off the queue, for compact basins and watershed lines.

    Only in a compact basin can a later arrival at a pixel overtake the first. The others are made just while
    they shape the heap, since along a line they multiply without bound.
    """
    cdef double away[MOST_AXES]
    cdef uint64_t* cells = job.cells
    cdef Py_ssize_t step = 0, near, k, axis
    cdef Py_ssize_t* steps
    cdef uint64_t cell, label, key
    cdef double square
    cdef Item item
    while step_wanted(job.context, step) and take_next(job, &item):
        step += 1
        cell, label = cells[item.index], cells[item.tag] & CELL_LABEL
        if cell != CELL_QUEUED and cell < CELL_OPEN and item.index != item.tag:
            if cell != CELL_MASKED or job.last_tie == 0:
                continue
        if job.compactness > 0:
            cells[item.index] = label
            measure_away(job, item.index, item.tag, away)
        elif cell != CELL_MASKED and meets_another(job, item.index, label):
            cells[item.index] = CELL_MASKED | (cell if cell < CELL_OPEN else 0)  # a marker keeps its label
        elif cell != CELL_MASKED:
            cells[item.index] = label
        for k in range(list_open(cells + item.index, job.offsets, job.neighbours, found)):
            near = item.index + job.offsets[found[k]]
            key = cells[near]
            if job.compactness > 0:
                square, steps = 0, job.steps + found[k] * job.ndim
                for axis in range(job.ndim):
                    square += (away[axis] + steps[axis]) * (away[axis] + steps[axis])
                key = key_of(value_of(key) + job.compactness * sqrt(square))
            elif job.last_tie == 0:
                cells[near] = CELL_QUEUED
            arrive(job, max(key, item.key), near, item.tag)


cdef void run_flood(Flood* job) noexcept nogil:
    cdef uint32_t* found = <uint32_t*> reserve(job.context, 4.0 * (job.neighbours + 1))
    cdef Py_ssize_t k
    job.queue, job.last_tie = open_queue(job.context, 8), find_last_tie(job)
    append(job.context, &job.visits, Item(0, 0, 0))
    if not job.context.out_of_memory:
        watch_rows(job.queue, <char*> job.cells, job.offsets, job.neighbours)
        if job.last_tie:
            for k in range(2, job.heap.count):
                sift_up(job.heap.data, k, job.heap.data[k])
        else:
            leave_heap(job)
        if job.tracks_sources:
            flood_with_sources(job, found)
        else:
            flood_plainly(job, found)
    if job.queue != NULL:
        close_queue(job.queue)
    release(<char*> found)


cdef bint flood_into(Flood* job, double* image, uint8_t* mask, word* markers, word* target) noexcept nogil:
    cdef bint fit = load_cells(job, image, mask, markers)
    if fit:
        run_flood(job)
        store_labels(job, target)
    discard(&job.heap)
    discard(&job.visits)
    return fit


def flood(
    cnp.ndarray image not None, cnp.ndarray mask, cnp.ndarray markers not None, cnp.ndarray target not None,
    cnp.ndarray cells not None, cnp.ndarray row_starts not None, cnp.ndarray steps not None,
    cnp.ndarray offsets not None, double compactness, bint lines,
):
    """Write the basins of a float64 image into `target`. Return False for a NaN or a label beyond 50 bits.

    `cells` has 8 bytes for each pixel of the image, padded as far as the neighbours' `steps` reach. `offsets`
    are those steps in the flat cells, and `row_starts` says where the image's rows lie there.
    """
    cdef Context context
    cdef Flood job
    cdef Py_ssize_t total = cnp.PyArray_SIZE(image), size = cnp.PyArray_ITEMSIZE(markers)
    cdef double* levels = <double*> data_of(image, total, 8)
    cdef uint8_t* inside = <uint8_t*> NULL if mask is None else <uint8_t*> data_of(mask, total, 1)
    cdef char* seeds = data_of(markers, total, size)
    cdef char* out = data_of(target, total, size)
    cdef bint fit
    memset(&job, 0, sizeof(job))
    job.context, job.size, job.ndim = &context, cnp.PyArray_SIZE(cells), cnp.PyArray_NDIM(cells)
    job.cells, job.shape = <uint64_t*> data_of(cells, job.size, 8), <Py_ssize_t*> cnp.PyArray_DIMS(cells)
    job.row_starts, job.rows, job.width = intp_of(row_starts), cnp.PyArray_SIZE(row_starts), width_of(image)
    job.offsets, job.neighbours = intp_of(offsets), cnp.PyArray_SIZE(offsets)
    job.steps = <Py_ssize_t*> data_of(steps, job.neighbours * job.ndim, sizeof(Py_ssize_t))
    job.compactness, job.lines, job.tracks_sources = compactness, lines, lines or compactness > 0
    if job.rows * job.width != total or job.size > MOST_PIXELS:
        raise ValueError("the rows must cover the image, which must not be too large")
    open_context(&context)
    with nogil:
        if size == 1:
            fit = flood_into(&job, levels, inside, <uint8_t*> seeds, <uint8_t*> out)
        elif size == 2:
            fit = flood_into(&job, levels, inside, <uint16_t*> seeds, <uint16_t*> out)
        elif size == 4:
            fit = flood_into(&job, levels, inside, <uint32_t*> seeds, <uint32_t*> out)
        else:
            fit = flood_into(&job, levels, inside, <uint64_t*> seeds, <uint64_t*> out)
    check(&context)
    return fit
