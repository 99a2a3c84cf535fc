"""Maps each value by itself: through a table or along a curve."""

cimport numpy as cnp
from cython cimport floating
from libc.stdint cimport uint16_t, uint32_t, uint64_t, uint8_t

from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.drivers cimport Range, check, for_ranges, open_context, view_of
from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8, size_of


ctypedef fused bits:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused level:
    uint8_t
    uint16_t

cdef double MAPPED_BYTE_NS = 0.2, CURVE_NS = 3  # estimates, which only choose the threads

cdef struct ToneJob:
    View source, target
    char* table  # an entry for each level, or the knots
    double* heights
    double* slopes
    Py_ssize_t knots


cdef int view_flat(cnp.ndarray array, Py_ssize_t size, bint written, View* view) except -1:
    """View an array that must be contiguous and native, and have `size` elements."""
    if not (cnp.PyArray_ISCARRAY(array) if written else cnp.PyArray_ISCARRAY_RO(array)):
        raise ValueError("an array is not contiguous and native, or is a read-only target")
    if cnp.PyArray_SIZE(array) != size:
        raise ValueError(f"an array has {cnp.PyArray_SIZE(array)} elements, not {size}")
    return view_of(array, view)


cdef double* doubles_of(cnp.ndarray array, Py_ssize_t size) except? NULL:
    cdef View view
    view_flat(array, size, False, &view)
    if view.kind != F64:
        raise TypeError(f"an array has dtype {array.dtype}, not float64")
    return <double*> view.data


cdef int run_ranges(Range work, void* job, Py_ssize_t count, double nanoseconds_each) except -1:
    """Do all items on the caller's threads."""
    cdef Context context
    open_context(&context)
    with nogil:
        for_ranges(&context, work, job, count, nanoseconds_each)
    return check(&context)


cdef inline void look_up_row(level* source, bits* table, bits* target, Py_ssize_t count) noexcept nogil:
    """Read eight entries before any is stored, which lets the compiler store them together."""
    cdef bits found[8]
    cdef Py_ssize_t i = 0, k
    while i + 8 <= count:
        for k in range(8):
            found[k] = table[source[i + k]]
        for k in range(8):
            target[i + k] = found[k]
        i += 8
    for k in range(i, count):
        target[k] = table[source[k]]


cdef inline void look_up_as(bits* table, ToneJob* job, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    cdef bits* target = <bits*> job.target.data + start
    if size_of(job.source.kind) == 1:
        look_up_row(<uint8_t*> job.source.data + start, table, target, end - start)
    else:
        look_up_row(<uint16_t*> job.source.data + start, table, target, end - start)


cdef void look_up_range(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ToneJob* job = <ToneJob*> argument
    cdef Py_ssize_t size = size_of(job.target.kind)
    if size == 1:
        look_up_as(<uint8_t*> job.table, job, start, end)
    elif size == 2:
        look_up_as(<uint16_t*> job.table, job, start, end)
    elif size == 4:
        look_up_as(<uint32_t*> job.table, job, start, end)
    else:
        look_up_as(<uint64_t*> job.table, job, start, end)


def look_up_levels(cnp.ndarray source not None, cnp.ndarray table not None, cnp.ndarray target not None):
    """Write `table[source]` to `target`, which may be the source. The table has every uint8, or uint16."""
    cdef ToneJob job
    cdef View entries
    cdef Py_ssize_t size = cnp.PyArray_SIZE(source)
    view_flat(source, size, False, &job.source)
    view_flat(target, size, True, &job.target)
    view_flat(table, 256 if job.source.kind == U8 else 65536, False, &entries)
    if job.source.kind != U8 and job.source.kind != U16 or entries.kind != job.target.kind:
        raise TypeError("the source must be uint8 or uint16, and the table have the target's type")
    job.table = entries.data
    run_ranges(look_up_range, &job, size, MAPPED_BYTE_NS * size_of(entries.kind))


cdef inline void follow_as(floating* source, ToneJob* job, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    """Guess each value's segment as if the knots were evenly spaced, and then let the knots decide."""
    cdef floating* target = <floating*> job.target.data
    cdef double* knots = <double*> job.table
    cdef double* heights = job.heights
    cdef double* slopes = job.slopes
    cdef Py_ssize_t last = job.knots - 1, i, k
    cdef double low = knots[0], high = knots[last], scale = last / (high - low), value, place
    for i in range(start, end):
        value = source[i]
        value = low if value < low else high if value > high else value
        place = (value - low) * scale
        k = <Py_ssize_t> place if place < last else last
        while k > 0 and value < knots[k]:
            k -= 1
        while k < last and value >= knots[k + 1]:
            k += 1
        target[i] = <floating> (slopes[k] * (value - knots[k]) + heights[k])


cdef void follow_range(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ToneJob* job = <ToneJob*> argument
    if job.source.kind == F32:
        follow_as(<float*> job.source.data, job, start, end)
    else:
        follow_as(<double*> job.source.data, job, start, end)


def follow_curve(
    cnp.ndarray source not None, cnp.ndarray knots not None, cnp.ndarray heights not None,
    cnp.ndarray target not None,
):
    """Write `np.interp(source, knots, heights)` to a target of the source's float type.

    The knots are finite float64, at least two, and rise about evenly.
    """
    cdef ToneJob job
    cdef Py_ssize_t size = cnp.PyArray_SIZE(source)
    view_flat(source, size, False, &job.source)
    view_flat(target, size, True, &job.target)
    job.knots = cnp.PyArray_SIZE(knots)
    if job.source.kind != job.target.kind or job.source.kind not in (F32, F64):
        raise TypeError("the source and the target must have one float type")
    if job.knots < 2 or not (knots[1:] > knots[:-1]).all():
        raise ValueError("the knots must rise")
    slopes = heights * 0
    slopes[:-1] = (heights[1:] - heights[:-1]) / (knots[1:] - knots[:-1])
    job.table = <char*> doubles_of(knots, job.knots)
    job.heights, job.slopes = doubles_of(heights, job.knots), doubles_of(slopes, job.knots)
    run_ranges(follow_range, &job, size, CURVE_NS)
