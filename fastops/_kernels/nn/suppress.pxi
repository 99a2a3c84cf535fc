"""Greedy non-maximum suppression of one class's boxes.

The candidates, encoded as in `top_k`, form a heap, since the search mostly ends long before the last.
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t, uint64_t

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport floats_of, open_context
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.reduce cimport ReduceKernels


cdef extern from "<algorithm>" nogil:
    void make_key_heap "std::make_heap"(uint64_t* first, uint64_t* last)
    void pop_key_heap "std::pop_heap"(uint64_t* first, uint64_t* last)

cdef struct BoxExtents:
    float top, left, bottom, right, area


cdef inline bint overlaps_any(BoxExtents* box, BoxExtents* kept, Py_ssize_t count, float most) noexcept nogil:
    """Whether the box's intersection over union with one of those kept is above `most`."""
    cdef float height, width, shared
    cdef Py_ssize_t i
    for i in range(count):
        height = min(box.bottom, kept[i].bottom) - max(box.top, kept[i].top)
        width = min(box.right, kept[i].right) - max(box.left, kept[i].left)
        shared = height * width
        if min(height, width) > 0 and shared / (box.area + kept[i].area - shared) > most:
            return True
    return False


def suppress_boxes(
    cnp.ndarray extents not None, cnp.ndarray scores not None, Py_ssize_t most, float floor, float overlap
):
    """Return the indices of up to `most` survivors, best first. A `floor` of NaN lets every score pass.

    `extents` has five float32 for each score: the box's two low edges, its two high edges, and its area.
    """
    cdef Py_ssize_t length = scores.size, count = 0, waiting = 0, i = 0
    cdef Context context
    if length > 2**32:
        raise ValueError(f"cannot rank {length} boxes")
    open_context(&context)
    cdef ReduceKernels* kernels = nn_kernels(&context).reduce
    most = max(min(most, length), 0)
    cdef BoxExtents* boxes = <BoxExtents*> floats_of(extents, 5 * length)
    cdef float* ranks = floats_of(scores, length)
    cdef cnp.npy_intp[3] sizes = [length, 5 * most, most]
    cdef cnp.ndarray keys = cnp.PyArray_EMPTY(1, &sizes[0], cnp.NPY_UINT64, 0)
    cdef cnp.ndarray copies = cnp.PyArray_EMPTY(1, &sizes[1], cnp.NPY_FLOAT32, 0)
    cdef cnp.ndarray indices = cnp.PyArray_EMPTY(1, &sizes[2], cnp.NPY_INT64, 0)
    cdef uint64_t* heap = <uint64_t*> cnp.PyArray_DATA(keys)
    cdef BoxExtents* kept = <BoxExtents*> cnp.PyArray_DATA(copies)
    cdef int64_t* places = <int64_t*> cnp.PyArray_DATA(indices)
    with nogil:
        while i < length:
            if ranks[i] <= floor:  # most scores are, so a vector loop skips those that follow
                i += kernels.count_within(ranks + i + 1, length - i - 1, 1, -INFINITY, floor)
            elif ranks[i] == ranks[i]:
                heap[waiting], waiting = ~candidate_of(ranks[i], i, True), waiting + 1  # the best is greatest
            i += 1
        make_key_heap(heap, heap + waiting)
        while waiting and count < most:
            pop_key_heap(heap, heap + waiting)
            waiting -= 1
            i = <uint32_t> ~heap[waiting]
            if not overlaps_any(boxes + i, kept, count, overlap):
                kept[count], places[count] = boxes[i], i
                count += 1
    return indices[:count]
