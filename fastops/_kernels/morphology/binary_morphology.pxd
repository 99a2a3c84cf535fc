from libc.stdint cimport uint64_t

from fastops._kernels.core.context cimport MOST_AXES
from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.morphology.micro.binary_morphology cimport BitKernels


cdef struct ConvertBitsPlan:
    BitKernels* kernels
    Schedule ranges  # of the pieces of all rows; has the threads
    double workspace  # none
    int ndim
    Py_ssize_t shape[<int> MOST_AXES]  # of the pixels
    Py_ssize_t strides[<int> MOST_AXES]  # of the words
    Py_ssize_t pieces  # in a row
    uint64_t flip
    bint packing

cdef struct GatherPlan:
    BitKernels* kernels
    Schedule ranges  # of blocks of words; has the threads
    double workspace  # none
    Py_ssize_t terms
    bint add

cdef struct BlendPlan:
    BitKernels* kernels
    Schedule ranges  # of blocks of words; has the threads
    double workspace  # none

cdef struct FloodPlan:  # a flood runs on one thread
    BitKernels* kernels
    double workspace  # bytes
    Py_ssize_t halo  # the words at either end of the bitmaps that must be zero
    Py_ssize_t words, chord_count, most_moves, steps
    bint fill_up, fill_down  # as in Flood
