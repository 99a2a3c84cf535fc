from libc.stdint cimport uint16_t
from fastops._kernels.simd.vector cimport Vec


cdef extern from "order.hpp" namespace "simd" nogil:
    # The larger or the smaller, and NaN if either is. Among zeros and NaNs the choice is associative, so a
    # result does not depend on how a sequence is grouped as long as `earlier` comes from before `later`.
    Vec[T] vextreme[T](Vec[T] earlier, Vec[T] later, bint largest)
    Vec[T] vadd_wrapping[T](Vec[T] a, Vec[T] b)
    bint vany_nan[T](Vec[T] value)

    Vec[T] vload_once[T](T* source)  # GCC would repeat a plain load for each use, even across cache lines

    # With a NaN among their values these give any of them. They may reorder the values.
    V vmedian9[V](V* values)
    V vmedian25[V](V* values)
    void vexchange[V](V* low, V* high)

    cdef struct Comparator:
        uint16_t low, high

    int sorting_network(int wires, Comparator* out)  # returns how many it wrote
