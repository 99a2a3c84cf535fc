from libc.stdint cimport uint8_t, uint16_t, uint64_t


cdef extern from "tallies.hpp" namespace "simd" nogil:
    int count_ones(uint64_t bits)
    int nth_one(uint64_t bits, int n)  # the place of the set bit that has n below it, which must exist
    uint64_t pack_flags(uint8_t* flags)  # one bit for each of 64 bytes that are 0 or 255

    cdef cppclass Bins:  # sixteen uint16, which wrap around
        Bins()
        Bins operator+(Bins)
        Bins operator-(Bins)

    Bins load_bins(uint16_t* source)
    void store_bins(uint16_t* target, Bins bins)
    int bins_up_to(Bins bins, int n)  # how many of them are at most n
