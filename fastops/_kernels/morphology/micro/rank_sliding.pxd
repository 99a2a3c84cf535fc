from libc.stdint cimport int32_t, uint16_t, uint32_t, uint8_t


cdef struct Edges:  # the offsets, from a window's old place, of what it gains and loses by one step
    int32_t* entering
    int32_t* leaving
    Py_ssize_t count, step

cdef struct Members:  # which of a block's values, each known by its rank in the block, are in the window
    uint8_t* flags  # 255 or 0 for each rank, up to a multiple of 64
    uint32_t pivot  # a multiple of 64
    Py_ssize_t below, wanted  # how many members lie below the pivot, and below the result

# Cumulative counts of uint8 in sixteen bins. `coarse` counts the high four bits of each column's values;
# after it come sixteen tables like it, each counting the low four bits of the values in one coarse bin.
cdef struct Histograms:
    uint16_t* coarse
    Py_ssize_t columns, window, wanted

cdef struct SlidingKernels:
    void (*slide)(
        Members* members, Edges* edges, uint32_t* ranks, uint32_t* out, Py_ssize_t count
    ) noexcept nogil
    void (*exchange)(Histograms* histograms, uint8_t* entering, uint8_t* leaving) noexcept nogil
    void (*search)(Histograms* histograms, uint8_t* out) noexcept nogil
