from libc.stdint cimport uint16_t

from fastops._kernels.core.micro.convert cimport TYPES
from fastops._kernels.simd.prefetch cimport Ahead


cdef enum:
    MOST_WIRES = 256
    MOST_COMPARATORS = 3839  # of a sorting network with that many
    WIRE_BYTES = 128  # two of the widest vectors

cdef struct Network:
    uint16_t* comparators  # pairs of wires; the first gets the smaller value
    Py_ssize_t length, wires, result

# out[x] is one of the rows[k][x], and unspecified if they hold a NaN. `count` is at least one vector.
# After the wires' rows comes one more. The result says whether that holds a NaN.
ctypedef bint (*Select)(
    void** rows, Network* network, void* room, void* out, Py_ssize_t count, Ahead ahead
) noexcept nogil

cdef struct NetworkKernels:
    Select select[<int> TYPES]  # `room` has WIRE_BYTES for each wire
    Select median9[<int> TYPES]  # these two need no network and no room, and are NULL for the rarer types
    Select median25[<int> TYPES]
    int (*sorting_network)(int wires, uint16_t* comparators) noexcept nogil  # returns its length
    Py_ssize_t lanes[<int> TYPES]
