"""A Gaussian's radius and weights.

Results hang on the last bit of the weights, so every rounding here is the one that SciPy's go through. The
exponentials and their sum therefore come from NumPy's own loops, which need no GIL.
"""

cimport numpy as cnp
from cpython.pyport cimport PY_SSIZE_T_MAX

from fastops._kernels.core.ufunc_loops cimport UfuncLoop, find_ufunc_loop

import numpy as np


cdef double SMALLEST_SIGMA = 1e-15  # SciPy's
cdef UfuncLoop NUMPY_EXP = find_ufunc_loop(np.exp, "d")
cdef UfuncLoop NUMPY_ADD = find_ufunc_loop(np.add, "dd")
# Before 2.3, np.sum gives its loop one buffer of values at a time, and that shows in the rounding.
cdef Py_ssize_t NUMPY_SUM_LENGTH = (
    8192 if [int(part) for part in np.__version__.split(".")[:2]] < [2, 3] else PY_SSIZE_T_MAX
)


cpdef bint gaussian_smooths(double sigma) noexcept nogil:
    """Whether a Gaussian filter has a pass along an axis with this sigma."""
    return not sigma <= SMALLEST_SIGMA


cpdef Py_ssize_t gaussian_radius(double sigma, double truncate, Py_ssize_t length) noexcept nogil:
    """Return a Gaussian's radius; -1 if it is negative, NaN or too long for an axis of this length."""
    cdef double radius = truncate * sigma + 0.5
    return <Py_ssize_t> radius if -1 < radius <= longest_window(length) / 2 else -1


cdef void exp_as_numpy(double* values, cnp.npy_intp count) noexcept nogil:
    """Replace each value by its exponential, with np.exp's bits."""
    cdef char* arrays[2]
    cdef cnp.npy_intp[2] steps = [sizeof(double), sizeof(double)]
    arrays[0] = arrays[1] = <char*> values
    NUMPY_EXP.function(arrays, &count, steps, NUMPY_EXP.extra)


cdef double sum_as_numpy(double* values, Py_ssize_t count) noexcept nogil:
    """Return the sum of the values, with np.sum's bits."""
    cdef double total = 0
    cdef char* arrays[3]
    cdef cnp.npy_intp[3] steps = [0, sizeof(double), 0]
    cdef cnp.npy_intp length
    while count:
        length = min(count, NUMPY_SUM_LENGTH)
        arrays[0], arrays[1], arrays[2] = <char*> &total, <char*> values, <char*> &total
        NUMPY_ADD.function(arrays, &length, steps, NUMPY_ADD.extra)
        values, count = values + length, count - length
    return total


cdef void fill_bell(double* weights, double falloff, Py_ssize_t radius) noexcept nogil:
    """Store exp(falloff * x**2) for x from -radius to radius, scaled to a sum of 1."""
    cdef Py_ssize_t size = 2 * radius + 1, k
    for k in range(size):
        weights[k] = falloff * (<double> (k - radius) * (k - radius))
    exp_as_numpy(weights, size)
    cdef double total = sum_as_numpy(weights, size)
    for k in range(size):
        weights[k] /= total


cdef void fill_gaussian(double* weights, double sigma, Py_ssize_t radius) noexcept nogil:
    """Store the 2 * radius + 1 weights of a Gaussian."""
    fill_bell(weights, -0.5 / (sigma * sigma), radius)


def gaussian_bell(sigma, Py_ssize_t radius):
    """Return the weights of `fill_gaussian`. As in SciPy, a float32 sigma is squared in its own type."""
    if not 0 <= radius < PY_SSIZE_T_MAX // 2:
        raise ValueError(f"a Gaussian cannot have the radius {radius}")
    cdef cnp.npy_intp size = 2 * radius + 1
    cdef cnp.ndarray weights = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
    if isinstance(sigma, float):
        fill_gaussian(<double*> weights.data, sigma, radius)
    else:
        fill_bell(<double*> weights.data, -0.5 / (sigma * sigma), radius)
    return weights
