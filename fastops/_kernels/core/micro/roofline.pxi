"""Multiply-adds with nothing in their way: the rate that no kernel can exceed."""

from cython cimport floating

from fastops._kernels.core.micro.roofline cimport MultiplyAdd, PeakKernels
from fastops._kernels.simd.vector cimport REGISTERS, Vec, lanes, splat, vfma, vstore

cdef enum:
    CHAINS = 3 * REGISTERS // 4  # independent sums, more than any CPU's units times their latency
    MOST_LANES = 16


cdef inline double multiply_add(Py_ssize_t turns, floating start) noexcept nogil:
    """Returns a value that depends on every operation, so that the compiler keeps them all."""
    cdef Vec[floating] total[CHAINS]
    cdef Vec[floating] factor = splat(start / 2), term = splat(start)
    cdef floating spilled[MOST_LANES]
    cdef Py_ssize_t _, j
    for j in range(CHAINS):
        total[j] = splat(start * j)
    for _ in range(turns):
        for j in range(CHAINS // 2):  # in halves, since compilers unroll only short loops
            total[j] = vfma(total[j], factor, term)
        for j in range(CHAINS // 2, CHAINS):
            total[j] = vfma(total[j], factor, term)
    for j in range(CHAINS // 2):
        term = term + total[j] + total[CHAINS // 2 + j]
    vstore(&spilled[0], term)
    return spilled[0]


cdef double float32_peak(Py_ssize_t turns, double start) noexcept nogil:
    return multiply_add(turns, <float> start)


cdef double float64_peak(Py_ssize_t turns, double start) noexcept nogil:
    return multiply_add(turns, start)


cdef PeakKernels roofline_table
roofline_table.multiply_add[:] = [<MultiplyAdd> float32_peak, <MultiplyAdd> float64_peak]
roofline_table.flops[:] = [2 * CHAINS * lanes(<float> 0), 2 * CHAINS * lanes(<double> 0)]
