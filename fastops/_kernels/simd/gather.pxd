from libc.stdint cimport int32_t

from fastops._kernels.simd.vector cimport Vec


cdef extern from "gather.hpp" namespace "simd" nogil:
    enum:
        DOUBLES  # how many float64 a vector holds

    Vec[double] vfloor(Vec[double] value)
    Vec[double] vload_each(double* source, int32_t* places)  # source[places[lane]]
    # The same for places among the 16 from `low` on, all of which may be read.
    Vec[double] vload_near(double* source, int32_t* places, int32_t low)

    cdef cppclass Quad:  # four float64 on every tier
        void clear()
        void load(double* source)
        void store(double* target)
        void add(double factor, Quad other)  # grows by factor * other


from libc.stdint cimport int32_t


cdef extern from "gather.hpp" namespace "simd" nogil:
    Vec[float] vgather(float* source, int32_t* places)  # source[places[lane]]
    # The same for places below `readable`, which is at most FLOATS. So many values may be read.
    Vec[float] vshuffle(float* source, int32_t* places, Py_ssize_t readable)
