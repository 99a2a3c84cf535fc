# Call the templates without brackets: Cython deduces their arguments, fused types included.
# No load or store needs alignment. On the scalar tier Vec[T] is simply T.

from libc.stdint cimport int32_t, uint8_t, uint16_t


cdef extern from "simd.hpp" namespace "simd" nogil:
    enum:
        REGISTERS  # how many vectors the CPU can hold
        FLOATS  # how many float32 a vector holds
        HAS_FMA  # whether vfma rounds only once

    cdef cppclass Vec[T]:
        Vec()
        Vec operator+(Vec)
        Vec operator-(Vec)
        Vec operator*(Vec)
        Vec operator/(Vec)
        Vec operator>>(int)

    Py_ssize_t lanes[T](T any_value)
    Vec[T] splat[T](T value)
    Vec[T] vload[T](T* source)
    void vstore[T](T* target, Vec[T] value)
    Vec[T] vfma[T](Vec[T] a, Vec[T] b, Vec[T] c)  # a * b + c
    Vec[T] vsqrt[T](Vec[T] value)
    Vec[T] vmin[T](Vec[T] a, Vec[T] b)  # with a NaN, vmin and vmax may return either argument
    Vec[T] vmax[T](Vec[T] a, Vec[T] b)
    Vec[float] min_nan(Vec[float] value, Vec[float] top)  # the smaller of the two, but a NaN value stays
    Vec[double] min_nan(Vec[double] value, Vec[double] top)
    Vec[T] vkeep_nan[T](Vec[T] value, Vec[T] otherwise)  # `value` where it is NaN
    Vec[T] vand[T](Vec[T] a, Vec[T] b)  # a named function, as Cython would take operator& for address-of

    # Loads lanes(T) narrower values: uint8 or uint16 as any wider type, or float as double.
    Vec[T] vload_as[S, T](S* source, T any_value)
    # Stores uint16 lanes as uint8, or int32 lanes as uint8 or uint16. The values must fit.
    void vstore_as[D, T](D* target, Vec[T] value)
    # Stores four vectors as uint8 or uint16, saturating values within 2**30 of zero.
    void vstore_levels(uint8_t* target, Vec[int32_t]* four)
    void vstore_levels(uint16_t* target, Vec[int32_t]* four)
    # Loads bytes of any type and alignment as 16-bit lanes.
    Vec[uint16_t] vload_pairs(void* source)

    Vec[float] vfloat(Vec[int32_t] value)
    Vec[int32_t] vround(Vec[float] value)  # to nearest, ties to even, for values below 2**22
    Vec[uint16_t] vmulhi(Vec[uint16_t] a, Vec[uint16_t] b)  # a * b >> 16
    # The products of lanes below 2**15, spread over the result's lanes with at most two in each.
    Vec[int32_t] vdot(Vec[uint16_t] a, Vec[uint16_t] b)

    Vec[float] max_nan(Vec[float] value, Vec[float] bottom)  # the larger of the two, but a NaN value stays
    Vec[float] vabs(Vec[float] value)
    Vec[float] vcopysign(Vec[float] value, Vec[float] sign)
    Vec[float] vexponent(Vec[float] value)  # the lowest bits of `value`, moved into the exponent
    float vsum(Vec[float] value)  # over the lanes
    float vlargest(Vec[float] value)
    # Only the first `count` lanes, from 1 to FLOATS, touch memory. A load takes the others from `rest`.
    Vec[float] vload_some(float* source, Py_ssize_t count, Vec[float] rest)
    void vstore_some(float* target, Vec[float] value, Py_ssize_t count)
