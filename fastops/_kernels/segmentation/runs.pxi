"""An image as runs of equal pixels along its last axis.

`starts` has the flat position of each run's first pixel, and then the image's size. Every pixel is in a run,
and every row begins one.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.context cimport MOST_AXES, Context
from fastops._kernels.core.drivers cimport check, for_ranges, keep_going, open_context, release, reserve

import numpy as np


cdef enum:
    SCANNED_PIXELS = 1 << 16  # at a time, so that no array needs room for a run in every pixel
    PAINTED_BYTES = 32  # at a time
    ROWS_PER_POLL = 64

cdef struct Joining:
    Context* context
    char* pixels
    uint64_t background
    int32_t* starts
    int32_t* firsts  # each row's first run, and then the number of runs
    int32_t* parents  # -1 for the background
    Py_ssize_t rows, width, link_count
    int outer  # the number of axes before the last
    Py_ssize_t* shape
    Py_ssize_t* links

cdef struct Painting:
    char* target
    char* values
    int32_t* starts
    int32_t* components
    int size


cdef inline bint eight_repeat(word* pixels) noexcept nogil:
    """Whether each of eight pixels equals the one before it."""
    cdef uint64_t here = 0, before = 0, changes = 0
    cdef size_t k
    for k in range(sizeof(word)):
        memcpy(&here, <char*> pixels + 8 * k, 8)
        memcpy(&before, <char*> (pixels - 1) + 8 * k, 8)
        changes |= here ^ before
    return changes == 0


cdef Py_ssize_t scan_runs(
    word* pixels, Py_ssize_t at, Py_ssize_t end, Py_ssize_t width, int32_t* starts
) noexcept nogil:
    """List the starts from `at` to `end`, and return their number. `starts` has one place to spare."""
    cdef Py_ssize_t count = 0, stop, k
    while at < end:
        stop = min(end, at - at % width + width)
        if at % width == 0:
            starts[count] = at
            count, at = count + 1, at + 1
        while at + 8 <= stop:
            if not eight_repeat(pixels + at):
                for k in range(8):
                    starts[count] = at + k
                    count += pixels[at + k] != pixels[at + k - 1]
            at += 8
        while at < stop:
            starts[count] = at
            count += pixels[at] != pixels[at - 1]
            at += 1
    return count


def find_runs(cnp.ndarray image not None):
    """Return the starts of an image's runs."""
    cdef char* pixels = pixels_of(image)
    cdef Py_ssize_t total = cnp.PyArray_SIZE(image), size = cnp.PyArray_ITEMSIZE(image)
    cdef Py_ssize_t width = width_of(image), at = 0, end, count
    cdef cnp.ndarray found = np.empty(min(total, <Py_ssize_t> SCANNED_PIXELS) + 1, np.int32)
    cdef int32_t* starts = int32_of(found)
    parts = []
    while at < total:
        end = min(at + SCANNED_PIXELS, total)
        with nogil:
            if size == 1:
                count = scan_runs(<uint8_t*> pixels, at, end, width, starts)
            elif size == 2:
                count = scan_runs(<uint16_t*> pixels, at, end, width, starts)
            elif size == 4:
                count = scan_runs(<uint32_t*> pixels, at, end, width, starts)
            else:
                count = scan_runs(<uint64_t*> pixels, at, end, width, starts)
        starts[count] = total
        parts.append(found[:count + (end == total)].copy())
        at = end
        PyErr_CheckSignals()
    return np.concatenate(parts)


cdef inline int32_t root_of(int32_t* parents, int32_t run) noexcept nogil:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


cdef void join_rows(
    Joining* job, word* pixels, Py_ssize_t row, Py_ssize_t other, Py_ssize_t sideways
) noexcept nogil:
    """Unite each run of a row with the equal ones of an earlier row that lie within `sideways` of it."""
    cdef int32_t* starts = job.starts
    cdef int32_t* parents = job.parents
    cdef Py_ssize_t back = (row - other) * job.width, first = job.firsts[other], end = job.firsts[other + 1]
    cdef Py_ssize_t run, near, left, right
    cdef int32_t root, theirs
    cdef word value
    for run in range(job.firsts[row], job.firsts[row + 1]):
        if parents[run] < 0:
            continue
        left, right = starts[run] - back - sideways, starts[run + 1] - back + sideways
        value, root = pixels[starts[run]], root_of(parents, run)
        while starts[first + 1] <= left:
            first += 1
        near = first
        while near < end and starts[near] < right:
            if pixels[starts[near]] == value:
                theirs = root_of(parents, near)
                parents[max(root, theirs)] = min(root, theirs)
                root = min(root, theirs)
            near += 1


cdef Py_ssize_t linked_row(Joining* job, Py_ssize_t* place, Py_ssize_t* link) noexcept nogil:
    """Return the row that a link leads to from `place`, or -1 if that is outside."""
    cdef Py_ssize_t row = 0
    cdef int axis
    for axis in range(job.outer):
        if not 0 <= place[axis] + link[axis] < job.shape[axis]:
            return -1
        row = row * job.shape[axis] + place[axis] + link[axis]
    return row


cdef void join_all(Joining* job, word* pixels) noexcept nogil:
    cdef Py_ssize_t place[MOST_AXES]
    cdef Py_ssize_t run = 0, row, other, k
    cdef Py_ssize_t* link
    cdef int axis
    memset(place, 0, sizeof(place))
    job.firsts[0] = 0
    for row in range(job.rows):
        if row % ROWS_PER_POLL == 0 and not keep_going(job.context, 0):
            return
        while job.starts[run] < (row + 1) * job.width:
            job.parents[run] = -1 if pixels[job.starts[run]] == job.background else run
            run += 1
        job.firsts[row + 1] = run
        for k in range(job.link_count):
            link = job.links + k * (job.outer + 1)
            other = linked_row(job, place, link)
            if 0 <= other < row:
                join_rows(job, pixels, row, other, link[job.outer])
        for axis in range(job.outer - 1, -1, -1):
            place[axis] += 1
            if place[axis] < job.shape[axis]:
                break
            place[axis] = 0


cdef int32_t number_roots(int32_t* parents, Py_ssize_t runs) noexcept nogil:
    """Replace each run's parent, which never comes after it, by its component. Return their number."""
    cdef int32_t count = 0
    cdef Py_ssize_t run
    for run in range(runs):
        if parents[run] == run:
            count += 1
            parents[run] = count
        else:
            parents[run] = 0 if parents[run] < 0 else parents[parents[run]]
    return count


def join_runs(
    cnp.ndarray image not None, cnp.ndarray starts not None, uint64_t background, cnp.ndarray links not None
):
    """Return each run's connected component, from 1 or 0 for the `background`, and the number of components.

    A link has the steps along each outer axis to an earlier row, and then how far it reaches sideways.
    """
    cdef Context context
    cdef Py_ssize_t runs = cnp.PyArray_SIZE(starts) - 1, size = cnp.PyArray_ITEMSIZE(image)
    cdef int ndim = cnp.PyArray_NDIM(image)
    cdef int32_t count = 0
    components = np.empty(runs, np.int32)
    cdef Joining job = Joining(
        &context, pixels_of(image), background, int32_of(starts), NULL, int32_of(components),
        cnp.PyArray_SIZE(image) // width_of(image), width_of(image), cnp.PyArray_SIZE(links) // ndim,
        ndim - 1, <Py_ssize_t*> cnp.PyArray_DIMS(image), intp_of(links),
    )
    open_context(&context)
    job.firsts = <int32_t*> reserve(&context, 4.0 * (job.rows + 1))
    check(&context)
    with nogil:
        if size == 1:
            join_all(&job, <uint8_t*> job.pixels)
        elif size == 2:
            join_all(&job, <uint16_t*> job.pixels)
        elif size == 4:
            join_all(&job, <uint32_t*> job.pixels)
        else:
            join_all(&job, <uint64_t*> job.pixels)
        if not context.cancelled:
            count = number_roots(job.parents, runs)
        release(<char*> job.firsts)
    check(&context)
    return components, count


def count_pixels(cnp.ndarray starts not None, cnp.ndarray components not None, Py_ssize_t count):
    """Return the number of pixels in each component from 0 to `count`."""
    cdef int32_t* start = int32_of(starts)
    cdef int32_t* component = <int32_t*> data_of(components, cnp.PyArray_SIZE(starts) - 1, 4)
    sizes = np.zeros(count + 1, np.int32)
    cdef int32_t* total = int32_of(sizes)
    cdef Py_ssize_t run
    for run in range(cnp.PyArray_SIZE(components)):
        total[component[run]] += start[run + 1] - start[run]
    return sizes


cdef void paint_words(Painting* job, word* target, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
    """Paint a range of runs. Each writes whole vectors, and the next paints over what was too much."""
    cdef Py_ssize_t step = PAINTED_BYTES // sizeof(word), limit = job.starts[end], run, at, stop, k
    cdef word value
    for run in range(first, end):
        at, stop, value = job.starts[run], job.starts[run + 1], <word> job.components[run]
        if job.values != NULL:
            value = (<word*> job.values)[job.components[run]]
        if stop + step > limit:
            for k in range(at, stop):
                target[k] = value
            continue
        while at < stop:
            for k in range(step):
                target[at + k] = value
            at += step


cdef void paint_range(void* argument, Py_ssize_t first, Py_ssize_t end, int _worker) noexcept nogil:
    cdef Painting* job = <Painting*> argument
    if job.size == 1:
        paint_words(job, <uint8_t*> job.target, first, end)
    elif job.size == 2:
        paint_words(job, <uint16_t*> job.target, first, end)
    elif job.size == 4:
        paint_words(job, <uint32_t*> job.target, first, end)
    else:
        paint_words(job, <uint64_t*> job.target, first, end)


def paint_runs(
    cnp.ndarray target not None, cnp.ndarray starts not None, cnp.ndarray components not None,
    cnp.ndarray values,
):
    """Fill each run with its component's entry in `values`, or without those with its component."""
    cdef Context context
    cdef Py_ssize_t runs = cnp.PyArray_SIZE(starts) - 1, size = cnp.PyArray_ITEMSIZE(target)
    cdef Painting job = Painting(
        pixels_of(target), NULL, int32_of(starts), <int32_t*> data_of(components, runs, 4), size
    )
    if values is not None:
        job.values = data_of(values, cnp.PyArray_SIZE(values), size)
    if job.starts[runs] != cnp.PyArray_SIZE(target):
        raise ValueError("the runs must cover the target")
    open_context(&context)
    with nogil:
        for_ranges(&context, paint_range, &job, runs, 2 + 0.1 * size * job.starts[runs] / runs)
    check(&context)
