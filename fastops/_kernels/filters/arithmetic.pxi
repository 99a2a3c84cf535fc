"""The choice between float32, float64 and SciPy's exact sums.

A float32 sum can overflow where SciPy's float64 one does not, as next to a no-data value of -3.4e38, and a
plan cannot know the pixels. So the Python function of such an operator returns whether it must be called
again with `in_float64`. If the source has `shared` memory with the target there is no second chance, and the
function looks at the pixels before it writes.
"""

from libc.math cimport INFINITY, fabs, ldexp

from fastops._kernels.core.context cimport View
from fastops._kernels.core.micro.convert cimport F32, F64, Type, size_of
from fastops._kernels.core.row_pipeline cimport OVERFLOWED
from fastops._kernels.filters.arithmetic cimport Arithmetic, SumOptions
from fastops._kernels.filters.weights cimport AxisPass

import numpy as np


cdef double LARGEST_FLOAT32_SUM = 1e38
cdef double LARGEST_SUM_OF_LEVELS = 2.0 ** 19  # float32 keeps five bits below the grey level up to this

FLOAT32_ROOM, LEVELS_ROOM = LARGEST_FLOAT32_SUM, LARGEST_SUM_OF_LEVELS


cdef inline bint is_float(Type kind) noexcept nogil:
    return kind == F32 or kind == F64


cdef inline Type work_type(Arithmetic* arithmetic) noexcept nogil:
    return F64 if arithmetic.in_float64 else F32


cdef inline double at_least_one(double gain) noexcept nogil:
    return 1 if gain < 1 else gain  # a NaN stays


cdef double gain_of_passes(const AxisPass* passes, int count) noexcept nogil:
    """Return how much a partial sum of the chain can exceed the pixels; infinity if float32 will not do."""
    cdef double gain = 2  # symmetric weights add two values before they multiply
    cdef int i
    for i in range(count):
        gain *= at_least_one(passes[i].weights.gain) if passes[i].weights.fits_float32 else INFINITY
    return gain


cdef Arithmetic choose_arithmetic(
    View* source, View* target, double gain, SumOptions* options
) noexcept nogil:
    """Return the narrowest arithmetic that the options allow, for sums of up to `gain` times the pixels."""
    cdef double border = fabs(options.cval), levels
    if not (options.rounds or options.fast and is_float(source.kind) and is_float(target.kind)):
        return Arithmetic(True, True, INFINITY)
    if options.in_float64 or target.kind == F64:
        return Arithmetic(False, True, INFINITY)
    if target.kind != F32:
        levels = ldexp(1, 8 * size_of(source.kind))
        return Arithmetic(False, not gain * (border + levels) <= LARGEST_SUM_OF_LEVELS, INFINITY)
    if size_of(source.kind) <= 4 and gain * (border + 1) < LARGEST_FLOAT32_SUM:
        return Arithmetic(False, False, LARGEST_FLOAT32_SUM / gain)
    return Arithmetic(False, True, INFINITY)


cdef bint might_overflow(Arithmetic* arithmetic, source) except -1:
    """Whether any of the source's pixels, of which there is at least one, is beyond the overflow limit."""
    cdef double limit = arithmetic.overflow_limit
    return limit < INFINITY and not (
        -limit < float(np.fmin.reduce(source, axis=None)) and float(np.fmax.reduce(source, axis=None)) < limit
    )


cdef inline bint did_overflow(Arithmetic* arithmetic, int raised) noexcept nogil:
    """Whether a run that raised these exceptions must be repeated in float64."""
    return raised & OVERFLOWED != 0 and not arithmetic.in_float64
