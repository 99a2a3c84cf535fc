# Counts of values and channels must be constants, so that the arrays of vectors become registers.

from libc.stdint cimport int32_t, uint16_t, uint8_t

from fastops._kernels.simd.vector cimport Vec


cdef extern from "pixels.hpp" namespace "simd" nogil:
    enum:
        HALVES  # vectors of float64 that hold as many lanes as one of float32
        BLENDS_BYTES  # whether the tier has a `ByteBlend`
        SHUFFLES_BYTES  # whether the tier has a `ByteShuffle`
    const double FIXED_POINT

    Vec[int32_t] vtruncate(Vec[float] value)  # which must fit
    Vec[int32_t] vor(Vec[int32_t] a, Vec[int32_t] b)
    int vsigns(Vec[int32_t] value)  # a bit for each negative lane
    Vec[T] vwhole_part[T](Vec[T] value)  # floor
    Vec[T] vmagnitude[T](Vec[T] value)
    Vec[float] vrough_power(Vec[float] x, float exponent)  # within 4%, for an exponent from -1/3 to 0
    Vec[double] vrough_power(Vec[double] x, float exponent)

    # Loads FLOATS values as HALVES vectors, in the order of lanes that `vsplit_fixed` expects.
    void vload_halves[T](T* source, Vec[double]* halves)
    # Takes coordinates to which FIXED_POINT was added. A NaN, and one that is 2**19 or more from zero, gets
    # a whole part that is at least so far. The fraction has 32 bits.
    void vsplit_fixed(Vec[double]* halves, Vec[int32_t]* whole, Vec[int32_t]* fraction)
    # The same for FLOATS float32 plus `bias`, which is about -1, 0 or, if no fraction is wanted, a half.
    void vsplit_floats(float* source, double bias, Vec[int32_t]* whole, Vec[int32_t]* fraction)
    Vec[float] vfraction(Vec[int32_t] fraction)  # from 0 to below 1

    # values[i] is element i after each lane's offset in bytes, for i below `count`. Bytes are read in pieces
    # of 16 and a last one of 4, 8 or 16.
    void vload_scattered[T](T* origin, int32_t* offsets, int count, Vec[float]* values)
    # Copies eight pixels of up to 4 bytes side by side. Each may be read as 4.
    void copy_eight(char* origin, int32_t* offsets, int size, uint8_t* out)
    # Loads neighbouring pixels of three channels: uint8 and uint16 as float32, and floats as they are.
    void vload_three[S, T](S* source, Vec[T]* channels)
    void vload_three_of_four[S](S* source, Vec[float]* channels)
    # Stores pixels of 1, 3 or 4 channels. uint8 and uint16 come from float32, rounded and saturated.
    void vstore_pixels[D, T](D* target, int count, Vec[T]* channels)
    # Linear interpolation of eight pixels of 1, 3 or 4 uint8 in integers, within 0.04 of a level before
    # rounding. It reads no more than `vload_scattered` does, and takes the fractions of `vsplit_fixed`.
    cdef cppclass ByteBlend:
        void read(char* top, char* bottom, int32_t* offsets, int channels, int32_t* xs, int32_t* ys)
        void read_row(char* top, char* bottom, int32_t* offsets, int channels, int32_t* xs, int32_t y)
        void write(uint8_t* out, int channels)

    # Makes 32 bytes, each half from the 16 bytes at one offset, or `twice` from those at two. `tables` has 32
    # indices into the first, 32 into the second, and 32 bytes that replace a second. Index 255 takes nothing.
    cdef cppclass ByteShuffle:
        void load(int32_t* four_offsets, uint8_t* tables)
        void read(uint8_t* source, bint twice)
        void write(uint8_t* out)  # what was last read

    void widen_float16(uint16_t* source, float* out)  # FLOATS values
    void narrow_float16(float* source, uint16_t* out)  # to nearest, ties to even
