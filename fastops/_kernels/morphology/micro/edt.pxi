"""The passes of an exact Euclidean distance transform. Of equally near points they choose the first."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.morphology.micro.edt cimport EdtKernels, EdtLine
from fastops._kernels.simd.compare cimport vbelow, vchoose
from fastops._kernels.simd.regions cimport lowest_one, which_less
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vload, vmax, vmin, vsqrt, vstore

cdef enum:
    EDT_UNROLL = 4


cdef void note_zeros(
    uint8_t* pixels, int32_t row, int32_t* known, int32_t* latest, Py_ssize_t count
) noexcept nogil:
    """Set latest[x] to `row` at a zero, or else to known[x]. The two are one array, or lie apart."""
    cdef Py_ssize_t x
    cdef int32_t before
    for x in range(count):
        before = known[x]
        latest[x] = before if pixels[x] else row


cdef inline int32_t nearer(int32_t above, int32_t below, int32_t row) noexcept nogil:
    """Return the one of two rows that is nearer to `row`, which is ABSENT only if both are.

    Without a sign, the way down to ABSENT is longer than any other; the way up is made so.
    """
    return above if <uint32_t> ((row - above) | above >> 31) <= <uint32_t> (below - row) else below


cdef void choose_zeros(
    int32_t* above, int32_t* below, int32_t row, double spacing, double* squares, int32_t* nearest,
    Py_ssize_t count,
) noexcept nogil:
    """Store the squared distance from `row` to the nearer of two rows, or infinity, and that row.

    `nearest` may be NULL, and `below` is used up.
    """
    cdef Py_ssize_t x
    cdef double way
    for x in range(count):
        below[x] = nearer(above[x], below[x], row)
    for x in range(count):
        way = (below[x] - row) * spacing
        squares[x] = way * way + (INFINITY if below[x] < 0 else 0)
    if nearest != NULL:
        memcpy(nearest, below, count * sizeof(int32_t))


cdef void roots(double* squares, double* out, Py_ssize_t count) noexcept nogil:
    """Store the square root of each of `count` squares."""
    cdef Py_ssize_t width = lanes(0.0), x = 0
    while x + width <= count:
        vstore(out + x, vsqrt(vload(squares + x)))
        x += width
    for x in range(x, count):
        out[x] = sqrt(squares[x])


cdef inline uint64_t all_lanes() noexcept nogil:
    """Return the mask with a bit for each lane of a vector of float64."""
    return (<uint64_t> 1 << lanes(0.0)) - 1


cdef inline bint search_nearest(EdtLine* line, double* squares, Py_ssize_t x, bint choosing) noexcept nogil:
    """Try ever farther neighbours of EDT_UNROLL vectors. Returns whether the search got far enough."""
    cdef Py_ssize_t width = lanes(0.0), farthest = 2 + 3 * width, j, k = 1
    cdef Vec[double] best[EDT_UNROLL]
    cdef Vec[double] step[EDT_UNROLL]
    cdef Vec[double] cost, worst, left, right, zero = splat(0.0)
    cdef double way
    for j in range(EDT_UNROLL):
        best[j], step[j] = vload(squares + x + j * width), zero
    if x + EDT_UNROLL * width > line.length:  # lanes past the end must not keep the search going
        for j in range(EDT_UNROLL):
            best[j] = vchoose(
                vbelow(vload(line.places + x + j * width), splat(<double> line.length)), best[j], zero
            )
    while k < line.length:
        way = line.places[k] * line.spacing
        cost, worst = splat(way * way), vmax(vmax(best[0], best[1]), vmax(best[2], best[3]))
        if which_less(worst, cost) == all_lanes():
            break
        if k > farthest:
            return False
        for j in range(EDT_UNROLL):
            left, right = vload(squares + x + j * width - k), vload(squares + x + j * width + k)
            if choosing:
                left, right = left + cost, right + cost
                step[j] = vchoose(vbelow(best[j], left), step[j], splat(-line.places[k]))
                best[j] = vmin(best[j], left)
                step[j] = vchoose(vbelow(right, best[j]), splat(line.places[k]), step[j])
                best[j] = vmin(best[j], right)
            else:
                best[j] = vmin(best[j], vmin(left, right) + cost)
        k += 1
    for j in range(EDT_UNROLL):
        vstore(line.heights + x + j * width, best[j])
        if choosing:
            vstore(line.chosen + x + j * width, vload(line.places + x + j * width) + step[j])
    return True


cdef inline Py_ssize_t sift(EdtLine* line, double* squares, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    """List in `hull` the finite points that are not hidden by two at equal steps to either side."""
    cdef Py_ssize_t width = lanes(0.0), count = 0, x, j, k
    cdef double weight = max(line.spacing * line.spacing, DBL_MIN)  # zeros stay even without a spacing
    cdef Vec[double] lowest
    cdef double* here
    cdef uint64_t kept
    while start < end:
        kept, x = 0, 0
        while x < 64 and start + x < end:
            here, lowest = squares + start + x, splat(<double> INFINITY)
            for j in range(min(2 + width // 2, 6)):
                k = 1 << j
                lowest = vmin(lowest, vload(here - k) + vload(here + k) + splat(2 * k * k * weight))
            kept |= which_less(vload(here) + vload(here), lowest) << x
            x += width
        if end - start < 64:
            kept &= (<uint64_t> 1 << (end - start)) - 1
        while kept:
            line.hull[count] = start + lowest_one(kept)
            count += 1
            kept &= kept - 1
        start += 64
    return count


cdef inline Py_ssize_t lower_hull(EdtLine* line, double* squares, Py_ssize_t count) noexcept nogil:
    """Keep those of the listed points whose parabolas are the lowest somewhere."""
    cdef double weight = line.spacing * line.spacing, a, b, c, at_a, at_b, at_c
    cdef int32_t* hull = line.hull
    cdef Py_ssize_t top = 1, i, point
    if count < 3:
        return count
    a, at_a, b, at_b = hull[0], squares[hull[0]], hull[1], squares[hull[1]]
    for i in range(2, count):
        point = hull[i]
        c, at_c = line.places[point], squares[point]
        while (at_b - at_a) * (c - b) - (at_c - at_b) * (b - a) >= weight * (b - a) * ((c - a) * (c - b)):
            top, b, at_b = top - 1, a, at_a
            if top == 0:
                break
            a, at_a = line.places[hull[top - 1]], squares[hull[top - 1]]
        top, a, at_a, b, at_b = top + 1, b, at_b, c, at_c
        hull[top] = point
    return top + 1


cdef inline void envelope(
    EdtLine* line, double* squares, Py_ssize_t count, Py_ssize_t start, Py_ssize_t end, bint choosing
) noexcept nogil:
    """Evaluate the hull's parabolas from `start` to `end`. Each overwrites what the one before overran."""
    cdef Py_ssize_t width = lanes(0.0), i, x, stop
    cdef double weight = line.spacing * line.spacing, a, b, crossing, last = end - 1
    cdef Vec[double] way, place, height, spacing = splat(line.spacing)
    cdef double* places = line.places
    cdef double* heights = line.heights
    cdef double* chosen = line.chosen
    cdef int32_t* hull = line.hull
    if count == 0:  # everything is infinite
        hull[0], count = start, 1
    for i in range(count):
        a, stop = places[hull[i]], end
        if i + 1 < count:
            b = places[hull[i + 1]]
            crossing = (squares[hull[i + 1]] - squares[hull[i]] + weight * (b - a) * (a + b)) / (
                2 * weight * (b - a)
            )
            crossing = crossing if crossing < last else last
            stop = <Py_ssize_t> (crossing if crossing > -1 else -1) + (crossing >= 0)
        x, place, height = start, splat(a), splat(squares[hull[i]])
        while True:
            way = (vload(places + x) - place) * spacing
            vstore(heights + x, height + way * way)
            if choosing:
                vstore(chosen + x, place)
            x += width
            if x >= stop:
                break
        start = max(start, stop)


cdef inline void extend_as(EdtLine* line, double* squares, bint choosing) noexcept nogil:
    """Fill line.heights, and line.chosen if `choosing`: by a short search, or else by a lower envelope."""
    cdef Py_ssize_t block = EDT_UNROLL * lanes(0.0), x = 0, start, end, count
    while x < line.length:
        if search_nearest(line, squares, x, choosing):
            x += block
            continue
        # Nothing is seen through a zero, so the stretch between two is a problem of its own.
        start, end = x, min(x + block, line.length - 1)
        while start > 0 and squares[start] > 0:
            start -= 1
        while end < line.length and which_less(splat(0.0), vload(squares + end)) == all_lanes():
            end += lanes(0.0)
        end = min(end, line.length - 1)
        while end < line.length - 1 and squares[end] > 0:
            end += 1
        count = lower_hull(line, squares, sift(line, squares, start, end + 1))
        envelope(line, squares, count, x, end + 1, choosing)
        x = end + 1


cdef void extend(EdtLine* line, double* squares, double* out, int32_t* nearest) noexcept nogil:
    """Set out[x] to the least squares[i] + ((x - i) * spacing)**2, and nearest[x] to that i, unless NULL.

    `squares` has MARGIN infinities on either side, and may be `out`. Where all are infinite, i is any.
    """
    cdef Py_ssize_t x
    cdef int32_t last = line.length - 1
    if nearest == NULL:
        extend_as(line, squares, False)
    else:
        extend_as(line, squares, True)
        for x in range(line.length):
            nearest[x] = min(max(<int32_t> line.chosen[x], 0), last)
    if line.root:
        roots(line.heights, out, line.length)
    else:
        memcpy(out, line.heights, line.length * sizeof(double))


cdef EdtKernels edt_table = EdtKernels(
    note_zeros=note_zeros, choose_zeros=choose_zeros, extend=extend
)
