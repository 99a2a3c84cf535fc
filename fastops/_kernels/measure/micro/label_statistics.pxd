from libc.stdint cimport uint32_t, uint64_t


cdef enum Tally:  # what is kept for each slot, in cells of 8 bytes
    TOTALS  # the sum, as a double
    SUMS  # the count and the sum, as doubles
    SAMPLED_SUMS  # those, and one of the values
    SIGNED_SUMS, UNSIGNED_SUMS  # of 64-bit integers: the count, and the sums of their low and high halves
    DEVIATIONS  # the sums of the differences from given[slot], and of their squares
    MOMENTS  # the sum, and for each axis that of value * coordinate; `given` is the shape
    EXTREMES, SIGNED_EXTREMES, UNSIGNED_EXTREMES  # least and greatest value, and where each comes first
    BINS  # the count in each bin between the edges in `given`, and then that of all other values
    COUNTS  # the count, as an integer
    SHORT_KEYS, LONG_KEYS  # where in `given` the slot's next key goes; keys beyond `room` are dropped
    TALLIES

cdef struct Chunk:  # consecutive pixels, in C order
    uint32_t* slots
    void* values  # doubles, unless the tally is for integers or keys
    Py_ssize_t start, count
    void* table  # `width` cells for each slot
    Py_ssize_t width
    void* given
    Py_ssize_t room
    # The next chunk's labels and values, and the bytes in each of them; 0 where they are not in a row.
    char* ahead[2]
    Py_ssize_t sizes[2]

ctypedef void (*Assign)(
    void* labels, uint64_t low, uint64_t span, uint32_t* slots, Py_ssize_t count
) noexcept nogil
ctypedef void (*Count)(Chunk* chunk) noexcept nogil

cdef enum:
    CHUNK = 512  # the most pixels in one

cdef struct RegionKernels:
    Assign apart[9]  # by the labels' size in bytes
    Assign together[9]
    Count tally[<int> TALLIES]
