"""Marks the pixels of each region that no other pixel of that region beats within a window.

A pixel on a slope loses to one of its nearest neighbours, which are tried first. A region of wide plateaus,
on which that would be slow, is left to the caller's maximum filter.
"""

cimport numpy as cnp
from libc.string cimport memcmp

from fastops._kernels.core.context cimport View
from fastops._kernels.core.drivers cimport view_of
from fastops._kernels.core.micro.convert cimport F32, F64, size_of


cdef enum:
    TRIES_PER_PIXEL = 32  # on average, beyond which a maximum filter is faster; an estimate
    SPARE_TRIES = 1 << 15  # for each region; about what the call of a filter costs

cdef struct PeakSearch:
    View values, labels, found
    Py_ssize_t* steps  # z, y and x of each
    Py_ssize_t step_count


cdef inline char* pixel_at(View* view, Py_ssize_t z, Py_ssize_t y, Py_ssize_t x) noexcept nogil:
    return view.data + z * view.strides[0] + y * view.strides[1] + x * view.strides[2]


cdef inline Py_ssize_t first_to_beat(
    PeakSearch* job, Box* box, Run* run, Py_ssize_t x, real value
) noexcept nogil:
    """Return the number of the first step that leads to a higher pixel of the region, or that of all steps.

    A step that leaves the region's box ends on its edge.
    """
    cdef char* label = pixel_at(&job.labels, run.z, run.y, x)
    cdef Py_ssize_t* step = job.steps
    cdef Py_ssize_t k, z, y, column
    for k in range(job.step_count):
        z = min(max(run.z + step[3 * k], box.low[0]), box.high[0] - 1)
        y = min(max(run.y + step[3 * k + 1], box.low[1]), box.high[1] - 1)
        column = min(max(x + step[3 * k + 2], box.low[2]), box.high[2] - 1)
        if (<real*> pixel_at(&job.values, z, y, column))[0] > value:
            if memcmp(pixel_at(&job.labels, z, y, column), label, size_of(job.labels.kind)) == 0:
                return k
    return job.step_count


cdef bint mark_unbeaten(PeakSearch* job, Run* run, Run* end, Box* box, real value) noexcept nogil:
    """Mark a region's unbeaten pixels. Return False if that took too long, or if all of them are."""
    cdef Py_ssize_t stride = job.values.strides[2], tries = SPARE_TRIES, x, k
    cdef bint any_beaten = False, left = False, right = False
    cdef char* at
    for k in range(min(job.step_count, 7)):
        if job.steps[3 * k] == 0 and job.steps[3 * k + 1] == 0:
            left, right = left or job.steps[3 * k + 2] == -1, right or job.steps[3 * k + 2] == 1
    while run < end:
        tries += TRIES_PER_PIXEL * <Py_ssize_t> (run.stop - run.start)
        for x in range(run.start, run.stop):
            at = pixel_at(&job.values, run.z, run.y, x)
            value = (<real*> at)[0]
            if left and x > run.start and (<real*> (at - stride))[0] > value or (
                right and x + 1 < run.stop and (<real*> (at + stride))[0] > value
            ):
                any_beaten = True
                continue
            k = first_to_beat(job, box, run, x, value)
            if k == job.step_count:
                pixel_at(&job.found, run.z, run.y, x)[0] = 1
            any_beaten, tries = any_beaten or k < job.step_count, tries - k
            if tries < 0:
                return False
        run += 1
    return any_beaten


cdef void search_region(Measuring* job, Run* run, Run* end, Py_ssize_t region) noexcept nogil:
    cdef PeakSearch* search = <PeakSearch*> job.search
    if job.values.kind == F32:
        job.results[region] = mark_unbeaten(search, run, end, job.boxes + region, <float> 0)
    else:
        job.results[region] = mark_unbeaten(search, run, end, job.boxes + region, <double> 0)


def region_peaks(
    regions, cnp.ndarray values not None, cnp.ndarray labels not None, cnp.ndarray steps not None,
    cnp.ndarray found not None,
):
    """Set the unbeaten pixels in boolean `found`, and return for which regions that is complete.

    The three images have one shape with three axes, and the values are float32 or float64.
    """
    cdef PeakSearch job
    cdef Measuring measuring
    measuring.search = &job
    view_of(values, &job.values)
    if job.values.kind != F32 and job.values.kind != F64:
        raise TypeError("the values must be float32 or float64")
    if not (cnp.PyArray_SAMESHAPE(values, labels) and cnp.PyArray_SAMESHAPE(values, found)):
        raise ValueError("the images must have one shape")
    view_of(labels, &job.labels)
    view_of(found, &job.found)
    job.steps, job.step_count = intp_of(steps), cnp.PyArray_SIZE(steps) // 3
    return measure_regions(&measuring, search_region, regions, values, 1)[:, 0] != 0
