# Vectors of which only the first `count` lanes may exist. With a constant count of FLOATS the test folds
# away.

from fastops._kernels.simd.vector cimport (
    FLOATS, Vec, max_nan, min_nan, splat, vload, vstore, vstore_some,
)


cdef extern from "masked.hpp" namespace "simd" nogil:
    Vec[float] vload_first(float* source, Py_ssize_t count, Vec[float] rest)


cdef inline Vec[float] splatf(float value) noexcept nogil:
    return splat(value)


cdef inline Vec[float] load_or(float* source, Py_ssize_t count, Vec[float] rest) noexcept nogil:
    if count == <int> FLOATS:
        return vload(source)
    return vload_first(source, count, rest)


cdef inline Vec[float] load(float* source, Py_ssize_t count) noexcept nogil:
    return load_or(source, count, splatf(0))


cdef inline void store(float* target, Vec[float] value, Py_ssize_t count) noexcept nogil:
    if count == <int> FLOATS:
        vstore(target, value)
    else:
        vstore_some(target, value, count)


cdef inline Vec[float] clamp(Vec[float] value, float low, float high) noexcept nogil:
    """Limit the values to a range. A NaN stays."""
    return min_nan(max_nan(value, splat(low)), splat(high))
