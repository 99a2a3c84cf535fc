"""RoiAlign. A bin's samples lie on a grid, so the taps are listed for each axis, and merged by their pixel.

A bin then costs no more than its pixels, however many samples it has.
"""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport INFINITY, ceil
from libc.stdint cimport int64_t

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport check, open_context, release, reserve
from fastops._kernels.core.schedule cimport (
    Schedule, run_schedule, schedule_with_scratch, worker_part, workspace_for,
)

cdef double REGION_NS_PER_BIN = 5  # in one channel; an estimate, which only decides the number of threads

cdef struct BinTap:
    Py_ssize_t pixel
    double high, low  # the largest and least weight; for a mean, `high` is their sum

cdef struct Bin:
    Py_ssize_t first, end  # of its taps
    bint outside  # whether a sample lies off the image, and so is zero

cdef struct RegionAxis:
    Py_ssize_t length, bins, room  # `room` is the most taps of a bin
    Bin* listed
    BinTap* taps

cdef struct RegionJob:
    Schedule schedule
    RegionAxis y, x
    Py_ssize_t channels, samples
    bint largest, doubles
    char* source
    char* spans
    int64_t* owners
    char* out
    char* workspace


cdef inline void merge_tap(
    BinTap* taps, Bin* bin, Py_ssize_t pixel, double weight, bint largest
) noexcept nogil:
    """Add a tap of a sample. The samples ascend, so a pixel that is listed is one of the last two."""
    cdef Py_ssize_t i
    for i in range(max(bin.end - 2, bin.first), bin.end):
        if taps[i].pixel == pixel:
            taps[i].high = max(taps[i].high, weight) if largest else taps[i].high + weight
            taps[i].low = min(taps[i].low, weight)
            return
    taps[bin.end] = BinTap(pixel, weight, weight)
    bin.end += 1


cdef void list_bins(RegionJob* job, RegionAxis* axis, floating start, floating extent) noexcept nogil:
    cdef floating width = extent / axis.bins, half = 0.5, place
    cdef Py_ssize_t count = job.samples or <Py_ssize_t> max(ceil(width), 0)
    cdef Py_ssize_t last = axis.length - 1, at, i, low
    cdef double share = 1 if job.largest else 1.0 / max(count, 1)
    cdef Bin* bin
    for at in range(axis.bins):
        bin = axis.listed + at
        bin.first = bin.end = axis.listed[at - 1].end if at else 0
        bin.outside = count == 0
        for i in range(count):
            place = start + at * width + ((i if width >= 0 else count - 1 - i) + half) * width / count
            if not -1 <= place <= axis.length:
                bin.outside = True
                continue
            low = min(<Py_ssize_t> max(place, 0), last)
            place = max(place, 0) - low if low < last else 0
            merge_tap(axis.taps, bin, low, (1 - place) * share, job.largest)
            merge_tap(axis.taps, bin, min(low + 1, last), place * share, job.largest)


cdef inline void pool_bin(
    RegionJob* job, bint largest, floating** planes, Bin* rows, Bin* columns, floating* results
) noexcept nogil:
    """Pool CHANNELS_AT_ONCE planes. As in ONNX's reference, the maximum is that of the weighted taps."""
    cdef floating totals[CHANNELS_AT_ONCE]
    cdef floating probes[CHANNELS_AT_ONCE]  # sums of squares, which are NaN once a value is
    cdef floating high, low, value
    cdef BinTap* down
    cdef BinTap* across
    cdef Py_ssize_t y, x, k
    for k in range(CHANNELS_AT_ONCE):
        totals[k], probes[k] = -INFINITY if largest and not (rows.outside or columns.outside) else 0, 0
    for y in range(rows.first, rows.end):
        down = job.y.taps + y
        for x in range(columns.first, columns.end):
            across = job.x.taps + x
            high, low = <floating> (down.high * across.high), <floating> (down.low * across.low)
            for k in range(CHANNELS_AT_ONCE):
                value = planes[k][down.pixel * job.x.length + across.pixel]
                if largest:
                    totals[k] = max(totals[k], max(value * high, value * low))
                    probes[k] += value * value
                else:
                    totals[k] += value * high
    for k in range(CHANNELS_AT_ONCE):
        results[k] = totals[k] if probes[k] == probes[k] else probes[k]


cdef void pool_region(RegionJob* job, Py_ssize_t region, floating* source) noexcept nogil:
    cdef floating* span = <floating*> job.spans + 4 * region
    cdef floating* planes[CHANNELS_AT_ONCE]
    cdef floating results[CHANNELS_AT_ONCE]
    cdef Py_ssize_t size = job.y.length * job.x.length, bins = job.y.bins * job.x.bins, channel = 0, y, x, k
    cdef floating* out = <floating*> job.out + region * job.channels * bins
    source += job.owners[region] * job.channels * size
    list_bins(job, &job.x, span[0], span[2])
    list_bins(job, &job.y, span[1], span[3])
    while channel < job.channels:
        for k in range(CHANNELS_AT_ONCE):
            planes[k] = source + min(channel + k, job.channels - 1) * size
        for y in range(job.y.bins):
            for x in range(job.x.bins):
                if job.largest:
                    pool_bin(job, True, &planes[0], job.y.listed + y, job.x.listed + x, &results[0])
                else:
                    pool_bin(job, False, &planes[0], job.y.listed + y, job.x.listed + x, &results[0])
                for k in range(min(job.channels - channel, CHANNELS_AT_ONCE)):
                    out[(channel + k) * bins + y * job.x.bins + x] = results[k]
        channel += CHANNELS_AT_ONCE


cdef inline double axis_bytes(RegionAxis* axis) noexcept nogil:
    return axis.bins * (sizeof(Bin) + <double> axis.room * sizeof(BinTap))


cdef void pool_regions(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef RegionJob job = (<RegionJob*> argument)[0]
    cdef Py_ssize_t region
    job.y.listed = <Bin*> worker_part(&job.schedule, job.workspace, worker)
    job.x.listed = job.y.listed + job.y.bins
    job.y.taps = <BinTap*> (job.x.listed + job.x.bins)
    job.x.taps = job.y.taps + job.y.bins * job.y.room
    for region in range(start, end):
        if job.doubles:
            pool_region(&job, region, <double*> job.source)
        else:
            pool_region(&job, region, <float*> job.source)


def align_regions(
    cnp.ndarray source not None, cnp.ndarray spans not None, cnp.ndarray owners not None,
    cnp.ndarray out not None, Py_ssize_t samples, bint largest,
):
    """Pool regions of the images `owners`. A span is a finite left, top, width and height, in pixels.

    A bin has `samples` along each axis or, with 0, one for each pixel.
    """
    cdef Context context
    cdef RegionJob job
    cdef Py_ssize_t images, count = len(owners), i
    images, job.channels, job.y.length, job.x.length = (<object> source).shape
    job.y.bins, job.x.bins = (<object> out).shape[2:]
    job.samples, job.largest, job.doubles = samples, largest, is_double(source)
    job.source = data_of(source, source.dtype, source.size)
    job.spans = data_of(spans, source.dtype, 4 * count)
    job.out = data_of(out, source.dtype, count * job.channels * job.y.bins * job.x.bins)
    job.owners = <int64_t*> data_of(owners, "int64", count)
    for i in range(count):
        if not 0 <= job.owners[i] < images:
            raise ValueError(f"batch_indices has {job.owners[i]}, but there are {images} images")
    if not out.size:
        return
    if not source.size or samples < 0:
        raise ValueError("the images are empty, or the number of samples is negative")
    job.y.room = min(2 * samples, job.y.length) or job.y.length
    job.x.room = min(2 * samples, job.x.length) or job.x.length
    open_context(&context)
    job.schedule = schedule_with_scratch(
        &context, count, REGION_NS_PER_BIN * job.channels * job.y.bins * job.x.bins,
        axis_bytes(&job.y) + axis_bytes(&job.x),
    )
    job.workspace = reserve(&context, workspace_for(&job.schedule))
    check(&context)
    with nogil:
        run_schedule(&job.schedule, &context, pool_regions, &job)
    release(job.workspace)
    check(&context)
