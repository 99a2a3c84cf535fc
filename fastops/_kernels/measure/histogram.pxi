"""Counts the values of a plane by bin, and replaces them by their bin's entry in a table.

A plane is 2-D, aligned and native, with any strides. `bins` is (count, factor, low, span). An integer is its
own bin. A float's is (value * factor - low) / span * count, kept within the count, and a NaN has none.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint16_t, uint8_t

from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport (
    active_context, check, for_ranges, open_context, threads_for, view_groups, view_of, view_pair,
)
from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.micro.pixels cimport PixelKernels

import numpy as np


ctypedef fused pixel:
    uint8_t
    uint16_t
    float
    double

cdef enum:
    HISTOGRAM_PIECE = 4096  # values of a row
    WAYS = 8  # copies of a small histogram, so that equal neighbours do not wait for one counter

cdef struct Bins:
    Py_ssize_t count
    double factor, low, span

cdef struct HistogramJob:
    PixelKernels* kernels
    View source, target, entries
    Bins bins
    Py_ssize_t pieces
    int64_t* counts  # for each worker, `ways` histograms that lie `pitch` apart; NULL when translating
    Py_ssize_t ways, pitch


cdef inline Py_ssize_t bin_of(pixel value, Bins* bins) noexcept nogil:
    """A NaN goes one past the last."""
    cdef double place
    if pixel is uint8_t or pixel is uint16_t:
        return value
    else:
        if value != value:
            return bins.count
        place = (value * bins.factor - bins.low) / bins.span * bins.count
        return <Py_ssize_t> min(max(place, 0.0), bins.count - 1.0)


cdef inline void count_values(
    pixel* row, Py_ssize_t step, Py_ssize_t length, Bins bins, int64_t* counts, Py_ssize_t pitch
) noexcept nogil:
    cdef Py_ssize_t x = 0, j
    while x + WAYS <= length:
        for j in range(WAYS):
            counts[j * pitch + bin_of(row[(x + j) * step], &bins)] += 1
        x += WAYS
    for j in range(x, length):
        counts[bin_of(row[j * step], &bins)] += 1


cdef inline void work_on(
    HistogramJob* job, pixel* row, Py_ssize_t y, Py_ssize_t x, int worker
) noexcept nogil:
    cdef Py_ssize_t size = sizeof(pixel), step = job.source.strides[1] // size, out_step, i
    cdef Py_ssize_t length = min(job.source.shape[1] - x, <int> HISTOGRAM_PIECE)
    cdef Bins bins = job.bins
    cdef int64_t* counts
    if job.counts != NULL:
        counts = job.counts + worker * job.ways * job.pitch
        if pixel is uint8_t and step == 1:  # constants save an instruction or two out of four
            count_values(row, 1, length, bins, counts, 256 + WAYS)
        else:
            count_values(row, step, length, bins, counts, job.pitch if job.ways > 1 else 0)
        return
    cdef pixel* entries = <pixel*> job.entries.data
    cdef pixel* out = <pixel*> (job.target.data + y * job.target.strides[0] + x * job.target.strides[1])
    out_step = job.target.strides[1] // size
    if pixel is uint8_t and step == 1 and out_step == 1:
        job.kernels.look_up(<uint8_t*> row, <uint8_t*> entries, <uint8_t*> out, length)
        return
    for i in range(length):
        out[i * out_step] = entries[bin_of(row[i * step], &bins)]


cdef void work_on_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef HistogramJob* job = <HistogramJob*> argument
    cdef Py_ssize_t item, y, x
    cdef char* row
    for item in range(start, end):
        y, x = item // job.pieces, item % job.pieces * HISTOGRAM_PIECE
        row = job.source.data + y * job.source.strides[0] + x * job.source.strides[1]
        if job.source.kind == U8:
            work_on(job, <uint8_t*> row, y, x, worker)
        elif job.source.kind == U16:
            work_on(job, <uint16_t*> row, y, x, worker)
        elif job.source.kind == F32:
            work_on(job, <float*> row, y, x, worker)
        else:
            work_on(job, <double*> row, y, x, worker)


cdef double open_job(HistogramJob* job, tuple bins) except -1:
    """Returns the nanoseconds that a piece takes."""
    cdef View* plane = &job.source
    if plane.ndim != 2 or plane.swapped or not plane.aligned or plane.kind not in (U8, U16, F32, F64):
        raise ValueError("the source must be a plane")
    job.bins = Bins(bins[0], bins[1], bins[2], bins[3])
    if job.bins.count < 1 or job.bins.count != {U8: 256, U16: 65536}.get(plane.kind, job.bins.count):
        raise ValueError("integers need one bin for each level, and floats at least one")
    job.kernels, job.pieces = measure_kernels(active_context()).pixels, divide_up(
        plane.shape[1], HISTOGRAM_PIECE
    )
    return 10 + min(plane.shape[1], <int> HISTOGRAM_PIECE) * (0.5 if plane.kind == U8 else 2)


def count_bins(cnp.ndarray source not None, tuple bins not None):
    cdef Context context
    cdef HistogramJob job
    open_context(&context)
    view_of(source, &job.source)
    cdef double cost = open_job(&job, bins)
    cdef Py_ssize_t pieces = job.source.shape[0] * job.pieces
    job.ways, job.pitch = WAYS if job.bins.count <= 256 else 1, job.bins.count + WAYS
    cdef cnp.ndarray counts = np.zeros((threads_for(&context, pieces * cost) * job.ways, job.pitch), np.int64)
    job.counts = <int64_t*> cnp.PyArray_DATA(counts)
    with nogil:
        for_ranges(&context, work_on_pieces, &job, pieces, cost)
    check(&context)
    return counts.sum(0)[: job.bins.count]


def look_up_bins(
    cnp.ndarray source not None, tuple bins not None, cnp.ndarray entries not None,
    cnp.ndarray target not None,
):
    """All arrays have one dtype. One more entry follows the bins', for NaN. `target` may be `source`."""
    cdef Context context
    cdef HistogramJob job
    open_context(&context)
    view_pair(source, target, &job.source, &job.target)
    cdef double cost = open_job(&job, bins)
    view_groups(entries, &job.entries, 1, job.bins.count + 1, 1)
    if not (source.dtype == target.dtype == entries.dtype and job.target.aligned):
        raise ValueError("the target must be a plane, and all arrays have one dtype")
    job.counts = NULL
    with nogil:
        for_ranges(&context, work_on_pieces, &job, job.source.shape[0] * job.pieces, cost)
    check(&context)
