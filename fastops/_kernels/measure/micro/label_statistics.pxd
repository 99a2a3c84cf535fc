from libc.stdint cimport uint32_t, uint64_t, uint8_t


cdef struct PixelChunk:  # consecutive pixels, in C order
    uint32_t* slots
    void* values  # doubles, unless the kernel is for integers or keys
    Py_ssize_t start, count
    void* table  # `width` cells for each slot
    Py_ssize_t width
    void* given
    Py_ssize_t room
    Py_ssize_t* shape  # of the whole array
    # The next chunk's labels and values, and the bytes in each of them; 0 where they are not in a row.
    char* ahead[2]
    Py_ssize_t sizes[2]

ctypedef void (*Assign)(
    void* labels, uint64_t low, uint64_t span, uint32_t* slots, Py_ssize_t count
) noexcept nogil
ctypedef bint (*Mark)(
    void* labels, uint64_t low, uint64_t span, uint8_t* marks, Py_ssize_t count
) noexcept nogil
ctypedef void (*Accumulate)(PixelChunk* chunk) noexcept nogil

cdef enum:
    CHUNK = 512  # the most pixels in a chunk
    GROUP = 8  # pixels that are added up in registers if they share a slot

cdef struct LabelStatisticsKernels:
    Assign apart[9]  # by the labels' size in bytes
    Assign together[9]
    Mark mark[9]
    # Each of these keeps something else for a slot, in cells of 8 bytes.
    Accumulate totals  # the sum, as a double
    Accumulate sums  # the count and the sum, as doubles
    Accumulate sampled_sums  # those, and one of the values
    Accumulate halves[2]  # of uint64 and of int64: the count, and the sums of their low and high halves
    Accumulate deviations  # the sums of the differences from given[slot], and of their squares
    Accumulate moments  # the sum, and for each axis that of value * coordinate
    Accumulate extremes  # the least and greatest value, and where each comes first
    Accumulate integer_extremes[2]  # the same of uint64 and of int64
    Accumulate bins  # the count in each bin between the edges in `given`, and then that of all other values
    Accumulate counts  # the count, as an integer
    Accumulate keys[2]  # of 4 and 8 bytes: where in `given` the slot's next goes; none goes beyond `room`
