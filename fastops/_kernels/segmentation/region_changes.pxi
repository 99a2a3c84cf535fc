"""Tells whether a program has written to a region's labels or intensities since they were measured."""

cimport numpy as cnp
from libc.stdint cimport uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.context cimport View
from fastops._kernels.core.drivers cimport view_of
from fastops._kernels.simd.prefetch cimport keep_loop, prefetch


cdef enum:
    FETCHED_RUNS = 64

cdef struct OneRegion:
    Run* first
    Run* end
    Box* box


cdef void fetch_runs(View* image, Run* run, Run* end) noexcept nogil:
    """Prefetch the ends of a region's first runs, which lie in too many rows for the CPU to foresee."""
    cdef Py_ssize_t k
    for k in range(min(end - run, <Py_ssize_t> FETCHED_RUNS)):
        prefetch(pixel_at(image, run[k].z, run[k].y, run[k].start))
        prefetch(pixel_at(image, run[k].z, run[k].y, run[k].stop - 1))
        keep_loop()


cdef OneRegion region_at(tuple regions, Py_ssize_t index) except *:
    runs, firsts, boxes = regions
    cdef Py_ssize_t count = len(boxes)
    cdef Py_ssize_t* first = <Py_ssize_t*> data_of(firsts, count + 1, sizeof(Py_ssize_t))
    cdef Run* table = <Run*> data_of(runs, 4 * first[count], 4)
    cdef Box* box = <Box*> data_of(boxes, 6 * count, 4)
    if not 0 <= index < count:
        raise IndexError("there is no such region")
    return OneRegion(table + first[index], table + first[index + 1], box + index)


cdef inline Py_ssize_t count_equal(char* at, Py_ssize_t stride, Py_ssize_t count, word value) noexcept nogil:
    cdef uint32_t found = 0
    cdef word pixel = 0
    cdef Py_ssize_t k
    if stride == sizeof(word):  # a constant stride lets the loop vectorize
        for k in range(count):
            memcpy(&pixel, at + k * sizeof(word), sizeof(word))
            found += pixel == value
    else:
        for k in range(count):
            memcpy(&pixel, at + k * stride, sizeof(word))
            found += pixel == value
    return found


cdef bint has_just_its_runs(View* labels, OneRegion region, word* label) noexcept nogil:
    cdef Py_ssize_t stride = labels.strides[2], left = region.box.low[2], width = region.box.high[2] - left
    cdef Py_ssize_t strays, length, z, y
    cdef Run* run = region.first
    for z in range(region.box.low[0], region.box.high[0]):
        for y in range(region.box.low[1], region.box.high[1]):
            strays = count_equal(pixel_at(labels, z, y, left), stride, width, label[0])
            while run < region.end and run.z == z and run.y == y:
                length = run.stop - run.start
                if count_equal(pixel_at(labels, z, y, run.start), stride, length, label[0]) != length:
                    return False
                strays, run = strays - length, run + 1
            if strays:
                return False
    return True


def region_is_intact(tuple regions, cnp.ndarray labels not None, cnp.ndarray values, Py_ssize_t index):
    """Return whether the pixels of a region's box that hold its label are still those of its runs.

    `labels` has three axes, and `values` has each region's label in the same dtype.
    """
    cdef OneRegion region = region_at(regions, index)
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(labels)
    cdef char* label = data_of(values, len(regions[2]), size) + index * size
    cdef View view
    view_of(labels, &view)
    if view.ndim != 3:
        raise ValueError("the labels must have three axes")
    fetch_runs(&view, region.first, region.end)
    if size == 1:
        return has_just_its_runs(&view, region, <uint8_t*> label)
    if size == 2:
        return has_just_its_runs(&view, region, <uint16_t*> label)
    if size == 4:
        return has_just_its_runs(&view, region, <uint32_t*> label)
    return has_just_its_runs(&view, region, <uint64_t*> label)


cdef inline uint64_t mix(uint64_t digest, uint64_t bits) noexcept nogil:
    digest = (digest ^ bits) * GOLDEN_FRACTION
    return digest ^ digest >> 32


cdef inline uint64_t mix_bytes(uint64_t digest, char* at, Py_ssize_t count) noexcept nogil:
    cdef uint64_t bits = 0
    cdef Py_ssize_t k
    if count < 8:
        for k in range(count):
            bits = bits << 8 | <uint8_t> at[k]
        return mix(digest, bits)
    for k in range((count - 1) // 8):
        memcpy(&bits, at + 8 * k, 8)
        digest = mix(digest, bits)
    memcpy(&bits, at + count - 8, 8)
    return mix(digest, bits)


cdef uint64_t digest_runs(View* values, Py_ssize_t size, Run* run, Run* end) noexcept nogil:
    cdef Py_ssize_t channels = values.shape[3], x, channel
    cdef bint in_a_row = values.strides[2] == channels * size and (channels == 1 or values.strides[3] == size)
    cdef uint64_t digest = 1
    cdef char* at
    while run < end:
        at = pixel_at(values, run.z, run.y, run.start)
        if in_a_row:
            digest = mix_bytes(digest, at, (run.stop - run.start) * channels * size)
        else:
            for x in range(run.stop - run.start):
                for channel in range(channels):
                    digest = mix_bytes(digest, at + x * values.strides[2] + channel * values.strides[3], size)
        run += 1
    return digest


def region_digest(tuple regions, cnp.ndarray values not None, Py_ssize_t index):
    """Return a hash of the bytes of a region's pixels, in an image with the axes z, y, x and channel."""
    cdef OneRegion region = region_at(regions, index)
    cdef View view
    view_of(values, &view)
    if view.ndim != 4:
        raise ValueError("the values must have four axes")
    fetch_runs(&view, region.first, region.end)
    return digest_runs(&view, cnp.PyArray_ITEMSIZE(values), region.first, region.end)
