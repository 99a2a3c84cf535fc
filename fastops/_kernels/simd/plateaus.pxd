# Weights that add up to 1 do so only to rounding, which would break a plateau into several values. So a
# weighted mean that is within its own rounding error of its first and last term becomes that term.
# Summing differences from a term instead would cost more, and turn an infinity into NaN.
#
# A mean is near enough if its distance, times `damping`, is lost when it is added to the term: that is
# up to 0.5 / damping units in the last place.

from fastops._kernels.simd.vector cimport Vec


cdef extern from "plateaus.hpp" namespace "simd" nogil:
    T snap[T](T mean, T value, T damping, bint alike)  # `value` if `alike` and the mean is near it
    Vec[T] vsnap[T](Vec[T] mean, Vec[T] first, Vec[T] last, Vec[T] damping)
    Vec[T] vsnap_pair[T](Vec[T] mean, Vec[T] first, Vec[T] last)  # for a mean of only these two
