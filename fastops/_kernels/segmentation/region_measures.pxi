"""Measures regions from their runs, which are sorted by region and then in C's order."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memset

from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.drivers cimport (
    allocate, check, for_ranges, open_context, release, reserve, view_of,
)
from fastops._kernels.core.micro.convert cimport F32, I16, I32, I64, I8, U16, U32, U64, U8
from fastops._kernels.core.micro.dtypes cimport number

import numpy as np


cdef enum:
    READ_PIXELS = 256  # of a run at a time
    POWERS = 4  # the moments' orders along each axis, from 0
    INSIDE = 1
    OUTLINE = 2

cdef double REGION_NS = 200, RUN_NS = 40  # estimates, which choose the threads

cdef struct Run:  # in a picture z is 0
    int32_t z, y, start, stop

cdef struct Box:
    int32_t low[3]
    int32_t high[3]  # past the last pixel

cdef struct Point:
    int64_t y, x

cdef struct Measuring
ctypedef void (*Measure)(Measuring* job, Run* run, Run* end, Py_ssize_t region) noexcept nogil

cdef struct Measuring:
    Context* context
    Measure measure
    Run* runs
    Py_ssize_t* firsts
    Box* boxes
    View values  # with three axes, and no data if every weight is 1
    double* centres
    double* spacing
    Py_ssize_t planes  # of moments: 1 for a picture
    double* results
    void* search  # what a measure of another file needs
    int worker


cdef inline void widen_box(Box* box, Run run, bint first) noexcept nogil:
    if first:
        box.low[0], box.low[1], box.low[2], box.high[1], box.high[2] = run.z, run.y, run.start, 0, 0
    box.low[1], box.low[2] = min(box.low[1], run.y), min(box.low[2], run.start)
    box.high[0], box.high[1], box.high[2] = run.z + 1, max(box.high[1], run.y + 1), max(box.high[2], run.stop)


def sort_runs(cnp.ndarray starts not None, cnp.ndarray ranks not None, int count, int height, int width):
    """Return the `regions` that the measures take, from each run's rank: up to `count`, or else below 1.

    A region is the runs of one rank, and a rank without runs is left out.
    """
    cdef Py_ssize_t runs = cnp.PyArray_SIZE(starts) - 1, regions = 0, k
    cdef int32_t* start = int32_of(starts)
    cdef int32_t* rank = <int32_t*> data_of(ranks, runs, 4)
    cdef int32_t z = 0, y = 0, row_start = 0
    counts = np.zeros(count + 1, np.int32)
    cdef int32_t* place = int32_of(counts)
    for k in range(runs):
        if rank[k] > count:
            raise ValueError("a rank is too high")
        place[max(rank[k], 0)] += rank[k] > 0
    firsts = np.concatenate([[0], counts[counts > 0].cumsum()], dtype=np.intp)
    table, boxes = np.empty((counts.sum(), 4), np.int32), np.empty((len(firsts) - 1, 2, 3), np.int32)
    cdef Py_ssize_t* first = intp_of(firsts)
    cdef Run* sorted_runs = <Run*> int32_of(table)
    cdef Box* box = <Box*> int32_of(boxes)
    with nogil:
        for k in range(1, count + 1):
            if place[k]:
                place[k], regions = first[regions], regions + 1
        for k in range(runs):
            if start[k] - row_start == width:
                row_start, y = start[k], y + 1
                if y == height:
                    z, y = z + 1, 0
            if rank[k] > 0:
                sorted_runs[place[rank[k]]] = Run(z, y, start[k] - row_start, start[k + 1] - row_start)
                place[rank[k]] += 1
        while regions:
            regions -= 1
            for k in range(first[regions], first[regions + 1]):
                widen_box(box + regions, sorted_runs[k], k == first[regions])
    return table, firsts, boxes


cdef inline void read_numbers(number* at, Py_ssize_t stride, Py_ssize_t count, double* out) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        out[k] = (<number*> (<char*> at + k * stride))[0]


cdef Py_ssize_t read_piece(View* values, Run* run, Py_ssize_t x, double* out) noexcept nogil:
    """Read up to READ_PIXELS of a run from column `x` on, and return how many."""
    cdef Py_ssize_t count = min(run.stop - x, <Py_ssize_t> READ_PIXELS), stride, k
    if values.data == NULL:
        for k in range(count):
            out[k] = 1
        return count
    stride = values.strides[2]
    cdef char* at = values.data + run.z * values.strides[0] + run.y * values.strides[1] + x * stride
    if values.kind == U8:
        read_numbers(<uint8_t*> at, stride, count, out)
    elif values.kind == I8:
        read_numbers(<int8_t*> at, stride, count, out)
    elif values.kind == U16:
        read_numbers(<uint16_t*> at, stride, count, out)
    elif values.kind == I16:
        read_numbers(<int16_t*> at, stride, count, out)
    elif values.kind == U32:
        read_numbers(<uint32_t*> at, stride, count, out)
    elif values.kind == I32:
        read_numbers(<int32_t*> at, stride, count, out)
    elif values.kind == U64:
        read_numbers(<uint64_t*> at, stride, count, out)
    elif values.kind == I64:
        read_numbers(<int64_t*> at, stride, count, out)
    elif values.kind == F32:
        read_numbers(<float*> at, stride, count, out)
    else:
        read_numbers(<double*> at, stride, count, out)
    return count


cdef void measure_intensity(Measuring* job, Run* run, Run* end, Py_ssize_t region) noexcept nogil:
    """Store the sum, the minimum, the maximum and the sum of squared distances from the centre."""
    cdef double piece[READ_PIXELS]
    cdef double total = 0, low = INFINITY, high = -INFINITY, squares = 0, part, part_squares, value
    cdef double centre = job.centres[region]
    cdef bint missing = False
    cdef Py_ssize_t x, count, k
    while run < end:
        x = run.start
        while x < run.stop:
            count, part, part_squares = read_piece(&job.values, run, x, piece), 0, 0
            for k in range(count):
                value = piece[k]
                part, part_squares = part + value, part_squares + (value - centre) * (value - centre)
                low, high, missing = min(low, value), max(high, value), missing | (value != value)
            total, squares, x = total + part, squares + part_squares, x + count
        run += 1
    cdef double* out = job.results + 4 * region
    out[0], out[1], out[2], out[3] = total, NAN if missing else low, NAN if missing else high, squares


cdef inline void add_powers(
    double* sums, double* terms, Py_ssize_t count, double distance, Py_ssize_t powers
) noexcept nogil:
    """Add `count` terms times each power of the distance to consecutive groups of sums."""
    cdef double factor = 1
    cdef Py_ssize_t power, k
    for power in range(powers):
        for k in range(count):
            sums[power * count + k] += factor * terms[k]
        factor *= distance


cdef void measure_moments(Measuring* job, Run* run, Run* end, Py_ssize_t region) noexcept nogil:
    """Add up the moments about a centre, which is given from the corner of the region's box."""
    cdef double piece[READ_PIXELS]
    cdef double row[POWERS]
    cdef double plane[POWERS * POWERS]
    cdef double* centre = job.centres + 3 * region
    cdef int32_t* low = job.boxes[region].low
    cdef double* out = job.results + region * job.planes * POWERS * POWERS
    cdef Py_ssize_t x, count, k
    memset(plane, 0, sizeof(plane))
    while run < end:
        memset(row, 0, sizeof(row))
        x = run.start
        while x < run.stop:
            count = read_piece(&job.values, run, x, piece)
            for k in range(count):
                add_powers(row, piece + k, 1, (x + k - low[2]) * job.spacing[2] - centre[2], POWERS)
            x += count
        add_powers(plane, row, POWERS, (run.y - low[1]) * job.spacing[1] - centre[1], POWERS)
        if run + 1 == end or run[1].z != run.z:
            add_powers(out, plane, POWERS * POWERS, (run.z - low[0]) * job.spacing[0] - centre[0], job.planes)
            memset(plane, 0, sizeof(plane))
        run += 1


cdef inline void count_outline(uint8_t* at, Py_ssize_t pitch, double* counts) noexcept nogil:
    """Count a pixel of the outline as straight, diagonal or a turn, by its neighbours on the outline."""
    cdef int sides = (at[-1] >> 1) + (at[1] >> 1) + (at[-pitch] >> 1) + (at[pitch] >> 1)
    cdef int corners = (at[-pitch - 1] >> 1) + (at[1 - pitch] >> 1) + (at[pitch - 1] >> 1)
    corners += at[pitch + 1] >> 1
    counts[0] += (2 <= sides) & (sides <= 3) & (corners <= 2)
    counts[1] += (sides <= 1) & (corners == sides + 2)
    counts[2] += (sides == 1) & (1 <= corners) & (corners <= 2)


cdef void measure_outline(Measuring* job, Run* first, Run* end, Py_ssize_t region) noexcept nogil:
    """Count the three kinds of pixel on the outline, which is those that touch the outside with a side."""
    cdef Box* box = job.boxes + region
    cdef Py_ssize_t pitch = box.high[2] - box.low[2] + 2, stage, length, k
    cdef uint8_t* drawing = <uint8_t*> allocate(job.context, <double> pitch * (box.high[1] - box.low[1] + 2))
    cdef uint8_t* at
    cdef Run* run
    if drawing == NULL:
        return
    for stage in range(3):
        run = first
        while run < end:
            at = drawing + (run.y - box.low[1] + 1) * pitch + run.start - box.low[2] + 1
            length = run.stop - run.start
            if stage == 0:
                memset(at, INSIDE, length)
            elif stage == 1:
                for k in range(length):
                    at[k] = INSIDE + OUTLINE - OUTLINE * (at[k - pitch] & at[k + pitch] & INSIDE)
                at[0] = at[length - 1] = INSIDE + OUTLINE
            else:
                for k in range(length):
                    if at[k] & OUTLINE:
                        count_outline(at + k, pitch, job.results + 3 * region)
            run += 1
    release(<char*> drawing)


cdef inline Py_ssize_t extend_chain(Point* chain, Py_ssize_t count, int64_t y, int64_t x) noexcept nogil:
    """Add a point to the concave chain of the largest x for each y, and return the chain's new length."""
    cdef Point* last
    if count and chain[count - 1].y == y:
        if chain[count - 1].x >= x:
            return count
        count -= 1
    while count >= 2:
        last = chain + count - 1
        if (last.x - last[-1].x) * (y - last.y) > (x - last.x) * (last.y - last[-1].y):
            break
        count -= 1
    chain[count] = Point(y, x)
    return count + 1


cdef inline int64_t floor_divide(int64_t a, int64_t positive) noexcept nogil:
    return a // positive - (a % positive < 0)


cdef int64_t sum_hull_side(Run* run, Run* end, int side, Point* chain) noexcept nogil:
    """Return the sum over the rows of the hull's last column, or for `side` -1 of minus its first.

    The hull is around the midpoints of the pixels' sides. Coordinates are doubled, to make those whole.
    """
    cdef Py_ssize_t count = 0, k
    cdef int64_t total = 0, x, y, rise
    while run < end:
        y, x = 2 * <int64_t> run.y, -2 * <int64_t> run.start
        while run + 1 < end and run[1].y == run.y:
            run += 1
        if side > 0:
            x = 2 * <int64_t> (run.stop - 1)
        count = extend_chain(chain, count, y - 1, x)
        count = extend_chain(chain, count, y, x + 1)
        count = extend_chain(chain, count, y + 1, x)
        run += 1
    y = chain[0].y + 1
    for k in range(count - 1):
        rise = chain[k + 1].y - chain[k].y
        while y <= chain[k + 1].y:
            x = chain[k].x * rise + (chain[k + 1].x - chain[k].x) * (y - chain[k].y)
            total += floor_divide(x, 2 * rise)
            y += 2
    return total


cdef void measure_hull(Measuring* job, Run* run, Run* end, Py_ssize_t region) noexcept nogil:
    """Count the pixels within or on the convex hull of a region in a picture."""
    cdef Point* chain = <Point*> reserve(job.context, 3.0 * (end - run) * sizeof(Point))
    if chain != NULL:
        job.results[region] = (
            sum_hull_side(run, end, 1, chain) + sum_hull_side(run, end, -1, chain) + end[-1].y - run.y + 1
        )
        release(<char*> chain)


cdef void measure_range(void* argument, Py_ssize_t first, Py_ssize_t end, int worker) noexcept nogil:
    cdef Measuring job = (<Measuring*> argument)[0]
    cdef Py_ssize_t region
    job.worker = worker
    for region in range(first, end):
        job.measure(&job, job.runs + job.firsts[region], job.runs + job.firsts[region + 1], region)


cdef measure_regions(Measuring* job, Measure measure, regions, cnp.ndarray values, Py_ssize_t each):
    """Return `each` results of the measure for every region."""
    cdef Context context
    runs, firsts, boxes = regions
    cdef Py_ssize_t count = len(boxes)
    results = np.zeros((count, each))
    job.context, job.measure, job.results = &context, measure, <double*> data_of(results, count * each, 8)
    job.firsts = <Py_ssize_t*> data_of(firsts, count + 1, sizeof(Py_ssize_t))
    job.runs = <Run*> data_of(runs, 4 * job.firsts[count], 4)
    job.boxes, job.values.data = <Box*> data_of(boxes, 6 * count, 4), <char*> NULL
    if values is not None:
        view_of(values, &job.values)
        if job.values.ndim != 3 or job.values.swapped or not job.values.aligned:
            raise ValueError("the values must have three axes, and be native and aligned")
    open_context(&context)
    with nogil:
        for_ranges(&context, measure_range, job, count, REGION_NS + RUN_NS * job.firsts[count] / (count + 1))
    check(&context)
    return results


# `regions` is the table of Run, the first run of each region and then their number, and the table of Box.
def region_intensities(regions, cnp.ndarray values not None, cnp.ndarray centres not None):
    """Return each region's sum, minimum and maximum, and the sum of squared distances from its centre."""
    cdef Measuring job
    job.centres = <double*> data_of(centres, len(regions[2]), 8)
    return measure_regions(&job, measure_intensity, regions, values, 4)


def region_moments(regions, cnp.ndarray weights, cnp.ndarray centres, cnp.ndarray spacing, bint volume):
    """Return each region's 16 moments, or in a volume 64. Centres and spacing have three axes."""
    cdef Measuring job
    job.centres = <double*> data_of(centres, 3 * len(regions[2]), 8)
    job.spacing, job.planes = <double*> data_of(spacing, 3, 8), POWERS if volume else 1
    return measure_regions(&job, measure_moments, regions, weights, job.planes * POWERS * POWERS)


def region_outlines(regions):
    """Return how many pixels of each region's outline are straight, diagonal and turns."""
    cdef Measuring job
    return measure_regions(&job, measure_outline, regions, None, 3)
