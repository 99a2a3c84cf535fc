"""Max pooling that also tells where each maximum lies."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport check, floats_of, for_ranges, open_context
from fastops._kernels.nn.conv_geometry cimport ConvAxis, Interval, conv_axis_of, inside, window_start

cdef double INDEXED_NS_PER_TAP = 1  # an estimate, which only decides the number of threads

cdef struct IndexedPoolJob:
    ConvAxis z, y, x
    float* source
    float* out
    int64_t* places


cdef inline Interval inputs_seen(ConvAxis* axis, Py_ssize_t position) noexcept nogil:
    """Return the first input position in a window, and a bound on the others, which are a dilation apart."""
    cdef Py_ssize_t start = window_start(axis, position)
    cdef Interval taps = inside(start, axis.dilation, axis.window, axis.size)
    return Interval(start + taps.start * axis.dilation, start + taps.end * axis.dilation)


cdef void pool_indexed_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Make the rows of outputs from `start` to `end`, counted through all volumes."""
    cdef IndexedPoolJob job = (<IndexedPoolJob*> argument)[0]
    cdef Py_ssize_t row, volume, column, z, y, x, line, found, better
    cdef Interval slices, rows, columns
    cdef float best, value
    for row in range(start, end):
        volume = row // (job.z.out * job.y.out)
        slices, rows = inputs_seen(&job.z, row // job.y.out % job.z.out), inputs_seen(&job.y, row % job.y.out)
        for column in range(job.x.out):
            columns, best, found, z = inputs_seen(&job.x, column), -INFINITY, -1, slices.start
            if slices.start < slices.end and rows.start < rows.end and columns.start < columns.end:
                found = ((volume * job.z.size + z) * job.y.size + rows.start) * job.x.size + columns.start
            while z < slices.end:
                y = rows.start
                while y < rows.end:
                    line, x = ((volume * job.z.size + z) * job.y.size + y) * job.x.size, columns.start
                    while x < columns.end:
                        value = job.source[line + x]
                        better = -<Py_ssize_t> (value > best)  # a mask, as a branch would be unpredictable
                        found = ((line + x) & better) | (found & ~better)
                        best = value if value > best else best
                        if value != value and best == best:
                            found, best = line + x, value
                        x += job.x.dilation
                    y += job.y.dilation
                z += job.z.dilation
            job.out[row * job.x.out + column], job.places[row * job.x.out + column] = best, found


def max_pool_with_indices(
    cnp.ndarray source not None, cnp.ndarray out not None, cnp.ndarray places not None, Py_ssize_t volumes,
    tuple axes not None,
):
    """Pool volumes of one channel by three `ConvAxis`.

    `places` gets the int64 index in all of `source` of each window's first maximum or NaN.
    """
    cdef Context context
    cdef IndexedPoolJob job
    job.z, job.y, job.x = conv_axis_of(axes[0]), conv_axis_of(axes[1]), conv_axis_of(axes[2])
    cdef Py_ssize_t rows = volumes * job.z.out * job.y.out
    cdef double taps = <double> job.z.window * job.y.window * job.x.window
    job.source = floats_of(source, volumes * job.z.size * job.y.size * job.x.size)
    job.out, job.places = floats_of(out, rows * job.x.out), places_of(places, rows * job.x.out)
    open_context(&context)
    with nogil:
        for_ranges(&context, pool_indexed_rows, &job, rows, INDEXED_NS_PER_TAP * taps * job.x.out)
    check(&context)
