# The mean and variance of float32 values in one pass.
#
# Each chunk is summed in float32 about the mean of those before it, and merged in float64. Only the first
# chunk can be far from its centre without that distance being part of the variance, so only it may be read
# twice.

from libc.math cimport isfinite

from fastops._kernels.nn.micro.norms cimport CentredSums, NormKernels


cdef enum:
    CHUNK_VALUES = 2048  # values of a row; the kernel spreads them over at least four sums
    CHUNK_ROWS = 64

cdef struct Welford:  # the running statistics of the values so far
    double mean, squares  # the latter summed, about the mean


cdef inline void merge_chunk(
    Welford* state, CentredSums sums, float centre, Py_ssize_t count, double share
) noexcept nogil:
    """Add `count` values that were summed about `centre`. `share` is 1 / the new number of values."""
    cdef double shift = state.mean - centre, plain = sums.plain - count * shift
    state.squares += sums.squares - shift * (sums.plain + plain) - plain * plain * share
    state.mean += plain * share


cdef inline Welford welford_of_row(NormKernels* kernels, float* source, Py_ssize_t count) noexcept nogil:
    """Return the statistics of `count` contiguous values."""
    cdef Py_ssize_t done = min(count, CHUNK_VALUES), length
    cdef Welford state = Welford(0, 0)
    cdef CentredSums sums = kernels.sum_row(source, done, 0)
    if sums.plain * sums.plain > 0.5 * done * sums.squares:  # more than a bit would cancel
        state.mean = sums.plain / <float> done
        sums = kernels.sum_row(source, done, <float> state.mean)
    merge_chunk(&state, sums, <float> state.mean, done, 1.0 / done)
    while done < count:
        length = min(count - done, CHUNK_VALUES)
        sums = kernels.sum_row(source + done, length, <float> state.mean)
        done += length
        merge_chunk(&state, sums, <float> state.mean, length, 1.0 / done)
    return state


cdef inline Welford squares_of_row(NormKernels* kernels, float* source, Py_ssize_t count) noexcept nogil:
    """Return the statistics of `count` contiguous values whose mean is taken to be 0."""
    cdef Welford state = Welford(0, 0)
    while count > 0:
        state.squares += kernels.sum_row(source, min(count, CHUNK_VALUES), 0).squares
        source, count = source + CHUNK_VALUES, count - CHUNK_VALUES
    return state


cdef inline void welford_of_columns(
    NormKernels* kernels, float* source, Py_ssize_t rows, Py_ssize_t step, Py_ssize_t columns, float* scratch,
    Welford* states,
) noexcept nogil:
    """Write the statistics of each column to `states`. `scratch` has room for three rows."""
    cdef float* plain = scratch + columns
    cdef float* squares = plain + columns
    cdef Py_ssize_t done = 0, length = min(rows, CHUNK_ROWS), x
    cdef double share = 1.0 / length
    kernels.sum_columns(source, length, step, columns, source, plain, squares)
    for x in range(columns):
        scratch[x] = <float> (source[x] + plain[x] * share)
        states[x] = Welford(scratch[x], 0)
    while done < rows:
        length = min(rows - done, CHUNK_ROWS)
        kernels.sum_columns(source + done * step, length, step, columns, scratch, plain, squares)
        done += length
        share = 1.0 / done
        for x in range(columns):
            merge_chunk(&states[x], CentredSums(plain[x], squares[x]), scratch[x], length, share)
            scratch[x] = <float> states[x].mean


cdef inline bint fits_float32(double variance) noexcept nogil:
    """Whether squares in float32 neither overflowed nor vanished. `variance` includes epsilon."""
    return isfinite(variance) and variance > 1e-30
