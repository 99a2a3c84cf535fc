# Arithmetic on quantized values, or levels.

from libc.stdint cimport int16_t, int32_t, uint8_t

from fastops._kernels.simd.vector cimport Vec


cdef extern from "levels.hpp" namespace "simd" nogil:
    enum:
        TAP_CHANNELS  # how many channels `add_two_taps` takes; the same on every tier
        TAP_VECTORS  # and how many vectors of int32 hold them

    Vec[int32_t] vxor(Vec[int32_t] a, Vec[int32_t] b)
    # Limits a value to a range and rounds it as `vround` does. A quiet NaN gives `low`.
    Vec[int32_t] vround_within(Vec[float] value, Vec[float] low, Vec[float] high)
    # The same, but it may give any lesser number in place of `low`.
    Vec[int32_t] vround_below(Vec[float] value, Vec[float] low, Vec[float] high)
    # Adds first[c] * weights[2 * c] + second[c] * weights[2 * c + 1] to the sum of each channel c.
    void add_two_taps(uint8_t* first, uint8_t* second, int16_t* weights, Vec[int32_t]* sums)
