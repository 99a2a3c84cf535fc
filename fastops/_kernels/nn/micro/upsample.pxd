from libc.stdint cimport int32_t


cdef struct Table:  # output i is the sum of weights[i * taps + t] * source[indices[i * taps + t]]
    Py_ssize_t* indices
    float* weights
    Py_ssize_t count, taps

cdef struct Lanes:  # a Table for single values, as [vector][tap][lane], padded to whole vectors
    Py_ssize_t* starts  # one for each vector and tap; the places count from there
    int32_t* places
    float* weights
    Py_ssize_t count, taps
    Py_ssize_t readable  # from each start; 0 unless all places are below this, and it is at most a vector

cdef struct BlendKernels:
    Py_ssize_t lanes
    void (*pixels)(float* source, Table* table, Py_ssize_t channels, float* out) noexcept nogil
    void (*values)(float* source, Lanes* lanes, float* out) noexcept nogil
