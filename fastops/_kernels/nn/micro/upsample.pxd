from libc.stdint cimport int32_t


cdef struct ResampleTable:  # output i is the sum of weights[i * taps + t] * source[indices[i * taps + t]]
    Py_ssize_t* indices
    float* weights
    Py_ssize_t count, taps

cdef struct LaneTable:  # a ResampleTable for single values, as [vector][tap][lane], padded to whole vectors
    Py_ssize_t* starts  # one for each vector and tap; the places count from there
    int32_t* places
    float* weights
    Py_ssize_t count, taps
    Py_ssize_t readable  # from each start; at most a vector, or two; 0 unless all places are below it

cdef struct UpsampleKernels:
    Py_ssize_t lanes
    void (*blend_pixels)(float* source, ResampleTable* table, Py_ssize_t channels, float* out) noexcept nogil
    void (*blend_lanes)(float* source, LaneTable* lanes, float* out) noexcept nogil
