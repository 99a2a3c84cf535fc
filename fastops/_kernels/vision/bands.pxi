"""Cuts each image of a batch into bands of rows, one for each task."""

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport keep_going, threads_for


cdef double NANOSECONDS_PER_POLL = 200e3  # for Ctrl-C

cdef struct Bands:
    Context* context
    Py_ssize_t rows, each, tasks  # in an image; bands in an image; bands in all
    Py_ssize_t rows_per_poll
    int threads

cdef struct Band:
    Py_ssize_t image, start, end


cdef Bands plan_bands(
    Context* context, Py_ssize_t images, Py_ssize_t rows, Py_ssize_t least_rows, double row_nanoseconds
) noexcept nogil:
    """Give each thread a few tasks. A band gets fewer than `least_rows` only to keep all threads busy."""
    cdef int threads = threads_for(context, row_nanoseconds * images * rows)
    cdef Py_ssize_t each = 1 if threads == 1 else min(divide_up(4 * threads, images), rows // least_rows)
    each = min(max(each, divide_up(threads, images)), rows)
    cdef Py_ssize_t rows_per_poll = 1 + <Py_ssize_t> (NANOSECONDS_PER_POLL / (row_nanoseconds + 20))
    return Bands(
        context, rows, each, images * each, rows_per_poll, <int> min(<Py_ssize_t> threads, images * each)
    )


cdef inline Band band_of(Bands* bands, Py_ssize_t task) noexcept nogil:
    cdef Py_ssize_t i = task % bands.each
    return Band(task // bands.each, i * bands.rows // bands.each, (i + 1) * bands.rows // bands.each)


cdef inline bint row_is_wanted(Bands* bands, int worker, Py_ssize_t rows_done) noexcept nogil:
    return rows_done % bands.rows_per_poll != 0 or keep_going(bands.context, worker)
