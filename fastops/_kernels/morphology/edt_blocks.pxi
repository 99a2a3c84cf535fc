"""The distance transform's passes on one block of a larger array, and what they carry to the next block.

A pass takes the lower envelope of one parabola for each element of a line. Of the parabolas outside a block,
few can be lowest inside it, and a *carry* lists those: an int32 count for each line, and a float64 array with
a row for each parabola. A row holds its place, its height, and any indices of its zero on the earlier axes.
Places rise towards the block, so in a carry that travels `backward` they are negated.

All but `edt_pass` see a block as (outer, length, inner), with its lines along the middle axis.
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np

from fastops._kernels.core.context cimport MOST_AXES, Context
from fastops._kernels.core.drivers cimport check, open_context, release, reserve
from fastops._kernels.morphology.edt cimport EdtPlan


cdef struct Carry:
    int32_t* counts
    double* rows
    Py_ssize_t lines, total, width

cdef struct BlockLines:
    double* squares
    Py_ssize_t count, length, inner
    Py_ssize_t face, step  # from a line's start to its element at the face, and from there inwards


cdef Carry read_carry(tuple given) except *:
    """Check a carry's two arrays, which the caller keeps alive."""
    cdef Carry carry
    counts, rows = given
    carry.lines, (carry.total, carry.width) = len(counts), rows.shape
    carry.counts = <int32_t*> data_of(counts, (carry.lines,), 4)
    carry.rows = <double*> data_of(rows, rows.shape, 8)
    if carry.width < 2 or counts.min(initial=0) < 0 or counts.sum(dtype=np.int64) != carry.total:
        raise ValueError("the carry's counts do not fit its rows")
    return carry


cdef BlockLines lines_from_face(cnp.ndarray squares, bint at_end) except *:
    """Describe a block's lines as seen from their first elements, or from their last."""
    cdef Py_ssize_t outer, length, inner
    outer, length, inner = shape = (<object> squares).shape
    return BlockLines(
        <double*> data_of(squares, shape, 8), outer * inner, length, inner,
        (length - 1) * inner if at_end else 0, -inner if at_end else inner,
    )


cdef inline Py_ssize_t face_of(BlockLines* lines, Py_ssize_t line) noexcept nogil:
    """Return the flat index of a line's element at the face."""
    return line // lines.inner * lines.length * lines.inner + line % lines.inner + lines.face


cdef inline double parabola_at(double* row, double place, double spacing) noexcept nogil:
    cdef double way = (place - row[0]) * spacing
    return row[1] + way * way


def edt_pass(
    cnp.ndarray pixels not None, int axis, double spacing, cnp.ndarray squares not None, cnp.ndarray indices
):
    """Make one pass of `distance_transform`, and take no roots. Only that along axis 0 reads `pixels`."""
    cdef Context context
    cdef EdtPlan plan
    cdef EdtJob job
    cdef double steps[<int> MOST_AXES]
    cdef tuple shape = (<object> pixels).shape
    cdef int i
    if not 0 < min(shape) <= max(shape) <= LONGEST_EDT_AXIS or not 0 <= axis < len(shape):
        raise ValueError("the axis must exist, and each needs a length that fits in int32")
    for i in range(pixels.ndim):
        steps[i] = spacing
    job.pixels, job.squares = <uint8_t*> data_of(pixels, shape, 1), <double*> data_of(squares, shape, 8)
    job.indices = NULL
    if indices is not None:
        job.indices = <int32_t*> data_of(indices, (len(shape), *shape), 4)
    open_context(&context)
    cdef Py_ssize_t* lengths = <Py_ssize_t*> cnp.PyArray_DIMS(pixels)
    prepare_edt(&plan, &context, pixels.ndim, lengths, steps, job.indices != NULL)
    job.context, job.kernels, job.size, job.axis = &context, plan.kernels, plan.size, axis
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            run_edt_pass(&plan.passes[axis], &job, workspace, False)
            release(workspace)
    check(&context)


cdef int32_t list_near_face(BlockLines* lines, Py_ssize_t line, double spacing, int64_t* out) noexcept nogil:
    """Count the parabolas that no nearer one undercuts just beyond the face.

    Unless `out` is NULL, their flat indices go before it, the nearest last.
    """
    cdef Py_ssize_t at = face_of(lines, line), depth
    cdef double lowest = INFINITY, way, value
    cdef int32_t count = 0
    for depth in range(1, lines.length + 1):
        way = depth * spacing
        if way * way > lowest:
            break
        value = lines.squares[at] + way * way
        if value <= lowest and value < INFINITY:
            lowest, count = value, count + 1
            if out != NULL:
                out[-count] = at
        at += lines.step
    return count


def edt_near_face(cnp.ndarray squares not None, double spacing, bint backward):
    """Return how many of each line's parabolas may matter in later blocks, and their flat indices."""
    cdef BlockLines lines = lines_from_face(squares, not backward)
    cdef cnp.ndarray counts = np.empty(lines.count, np.int32)
    cdef int32_t* count = <int32_t*> cnp.PyArray_DATA(counts)
    cdef Py_ssize_t total = 0, line
    with nogil:
        for line in range(lines.count):
            count[line] = list_near_face(&lines, line, spacing, NULL)
            total += count[line]
    cdef cnp.ndarray found = np.empty(total, np.int64)
    cdef int64_t* end = <int64_t*> cnp.PyArray_DATA(found)
    with nogil:
        for line in range(lines.count):
            end += count[line]
            list_near_face(&lines, line, spacing, end)
    return counts, found


cdef inline bint lies_above(double* a, double* b, double* c, double spacing) noexcept nogil:
    """Whether parabola b is everywhere higher than a or c, between whose places it lies."""
    cdef double left = b[0] - a[0], right = c[0] - b[0]
    return right * (b[1] - a[1]) + left * (b[1] - c[1]) > spacing * spacing * left * right * (left + right)


cdef Py_ssize_t add_to_envelope(
    double* rows, Py_ssize_t count, double* new, Py_ssize_t width, double first, double last, double spacing
) noexcept nogil:
    """Add a parabola after `count` others. Returns how many are left that matter from `first` to `last`."""
    cdef double* top
    while count:
        top = rows + (count - 1) * width
        if parabola_at(new, last, spacing) > parabola_at(top, last, spacing):
            return count
        if parabola_at(new, first, spacing) >= parabola_at(top, first, spacing) and not (
            count > 1 and lies_above(top - width, top, new, spacing)
        ):
            break
        count -= 1
    memcpy(rows + count * width, new, width * sizeof(double))
    return count + 1


def edt_envelope(tuple earlier not None, tuple later not None, double first, double last, double spacing):
    """Join two carries, keeping the parabolas that are lowest, or tie, somewhere from `first` to `last`."""
    cdef Carry[2] parts = [read_carry(earlier), read_carry(later)]
    cdef Py_ssize_t width = parts[0].width, total = 0, line, kept, _
    cdef int i
    if parts[0].lines != parts[1].lines or width != parts[1].width:
        raise ValueError("the carries are of different blocks")
    cdef cnp.ndarray counts = np.empty(parts[0].lines, np.int32)
    cdef cnp.ndarray rows = np.empty((parts[0].total + parts[1].total, width))
    cdef int32_t* count = <int32_t*> cnp.PyArray_DATA(counts)
    cdef double* out = <double*> cnp.PyArray_DATA(rows)
    with nogil:
        for line in range(parts[0].lines):
            kept = 0
            for i in range(2):
                for _ in range(parts[i].counts[line]):
                    kept = add_to_envelope(
                        out + total * width, kept, parts[i].rows, width, first, last, spacing
                    )
                    parts[i].rows += width
            count[line], total = <int32_t> kept, total + kept
    return counts, rows[:total].copy()


cdef void carry_into_line(
    BlockLines* lines, Py_ssize_t line, Carry* carry, int32_t* indices, double place, double spacing,
    bint backward,
) noexcept nogil:
    """Lower a line from its face on, for as long as the carry is lower. Of equals, the lower index wins."""
    cdef Py_ssize_t at = face_of(lines, line), width = carry.width, size = lines.count * lines.length, _, axis
    cdef double* row = carry.rows
    cdef double* last = row + (carry.counts[line] - 1) * width
    cdef double value, following
    for _ in range(lines.length):
        value = parabola_at(row, place, spacing)
        while row < last:
            following = parabola_at(row + width, place, spacing)
            if following > value or following == value and not backward:
                break
            row, value = row + width, following
        if value > lines.squares[at] or value == lines.squares[at] and backward:
            return
        lines.squares[at] = value
        if indices != NULL:
            for axis in range(width - 2):
                indices[axis * size + at] = <int32_t> row[axis + 2]
            indices[(width - 2) * size + at] = <int32_t> (-row[0] if backward else row[0])
        at, place = at + lines.step, place + 1


def edt_carry_in(
    cnp.ndarray squares not None, cnp.ndarray indices, tuple given not None, double first, double spacing,
    bint backward,
):
    """Add a carry to the result of `edt_pass`. The face that it enters by lies at the place `first`.

    `indices` is None, or has those of this axis and the earlier ones. The forward carry must come first.
    """
    cdef BlockLines lines = lines_from_face(squares, backward)
    cdef Carry carry = read_carry(given)
    cdef int32_t* nearest = NULL
    cdef Py_ssize_t line
    if carry.lines != lines.count:
        raise ValueError("the carry is of another block")
    if indices is not None:
        nearest = <int32_t*> data_of(indices, (carry.width - 1, *(<object> squares).shape), 4)
    with nogil:
        for line in range(lines.count):
            if carry.counts[line]:
                carry_into_line(&lines, line, &carry, nearest, first, spacing, backward)
                carry.rows += carry.counts[line] * carry.width
