"""Quotients of integers, remainders of floats, and the determinants of small matrices."""

cimport numpy as cnp
from libc.math cimport INFINITY, copysignf, fabs, fmodf
from libc.stdint cimport int32_t, int64_t, uint64_t

cdef enum:
    MOST_ROWS = 6  # of a matrix; the product of so many float32 stays within float64's range

MOST_DETERMINANT_ROWS = MOST_ROWS

# Below this, a quotient of float32 is never rounded up to a whole number, and its product with the divisor is
# exact in float64.
cdef double EXACT_QUOTIENT = 2.0 ** 28


def divide_int64(cnp.ndarray dividends not None, cnp.ndarray divisors not None, cnp.ndarray result not None):
    """Divide, rounding towards zero, by one divisor or one for each. Dividing by 0 gives 0."""
    cdef Py_ssize_t i, count = cnp.PyArray_SIZE(result), step = cnp.PyArray_SIZE(divisors) != 1
    cdef int64_t* a = <int64_t*> data_of(dividends, "int64", count)
    cdef int64_t* b = <int64_t*> data_of(divisors, "int64", count if step else 1)
    cdef int64_t* out = <int64_t*> data_of(result, "int64", count)
    cdef int64_t divisor
    with nogil:
        for i in range(count):
            divisor = b[i * step]
            if divisor == 0 or divisor == -1:  # the CPU traps both, the second for the least number
                out[i] = <int64_t> (<uint64_t> a[i] * <uint64_t> divisor)
            else:
                out[i] = a[i] // divisor


def fmod_float32(cnp.ndarray dividends not None, cnp.ndarray divisors not None, cnp.ndarray result not None):
    """Give C's `fmod`, by one divisor or one for each."""
    cdef Py_ssize_t i, count = cnp.PyArray_SIZE(result), step = cnp.PyArray_SIZE(divisors) != 1
    cdef float* a = <float*> data_of(dividends, "float32", count)
    cdef float* b = <float*> data_of(divisors, "float32", count if step else 1)
    cdef float* out = <float*> data_of(result, "float32", count)
    cdef double divisor, quotient
    with nogil:
        for i in range(count):
            divisor = b[i * step]
            quotient = a[i] / divisor
            if fabs(quotient) < EXACT_QUOTIENT and fabs(divisor) < INFINITY:
                out[i] = copysignf(<float> (a[i] - <int32_t> quotient * divisor), a[i])
            else:
                out[i] = fmodf(a[i], <float> divisor)


cdef double eliminate(double* matrix, Py_ssize_t n) noexcept nogil:
    """Return the determinant by Gaussian elimination with partial pivoting, which spoils the matrix."""
    cdef Py_ssize_t k, row, column, pivot
    cdef double product = 1, factor
    for k in range(n):
        pivot = k
        for row in range(k + 1, n):
            pivot = row if fabs(matrix[row * n + k]) > fabs(matrix[pivot * n + k]) else pivot
        for column in range(k, n):
            factor = matrix[pivot * n + column]
            matrix[pivot * n + column] = matrix[k * n + column]
            matrix[k * n + column] = factor
        product *= matrix[k * n + k] if pivot == k else -matrix[k * n + k]
        for row in range(k + 1, n):
            factor = matrix[row * n + k] / matrix[k * n + k] if matrix[k * n + k] else matrix[row * n + k]
            for column in range(k + 1, n):
                matrix[row * n + column] -= factor * matrix[k * n + column]
    return product


def determinants(cnp.ndarray source not None, Py_ssize_t n, cnp.ndarray result not None):
    """Fill `result` with the determinants of matrices of n by n that lie one after another."""
    cdef double matrix[MOST_ROWS * MOST_ROWS]
    cdef Py_ssize_t i, place, count = cnp.PyArray_SIZE(result)
    if not 0 <= n <= MOST_ROWS:
        raise ValueError(f"the matrices have {n} rows, but at most {MOST_ROWS} fit")
    cdef float* values = <float*> data_of(source, "float32", count * n * n)
    cdef float* out = <float*> data_of(result, "float32", count)
    with nogil:
        for i in range(count):
            for place in range(n * n):
                matrix[place] = values[i * n * n + place]
            out[i] = <float> eliminate(matrix, n)
