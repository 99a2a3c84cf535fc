# The mean and variance of float32 values in one pass.
#
# Each chunk is summed in float32 about the mean of those before it, and merged in float64. Only the first
# chunk can be far from its centre without that distance being part of the variance, so only it may be read
# twice.

from libc.math cimport isfinite

from fastops._kernels.nn.micro.norms cimport NormKernels, Sums


cdef enum:
    CHUNK = 2048  # values of a row; the kernel spreads them over at least four sums
    CHUNK_ROWS = 64

cdef struct Spread:
    double mean, squares  # the latter summed, about the mean


cdef inline void absorb(
    Spread* spread, Sums sums, float centre, Py_ssize_t count, double share
) noexcept nogil:
    """Add `count` values that were summed about `centre`. `share` is 1 / the new number of values."""
    cdef double shift = spread.mean - centre, plain = sums.plain - count * shift
    spread.squares += sums.squares - shift * (sums.plain + plain) - plain * plain * share
    spread.mean += plain * share


cdef inline Spread spread_of_row(NormKernels* kernels, float* source, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t done = min(count, CHUNK), length
    cdef Spread spread = Spread(0, 0)
    cdef Sums sums = kernels.sum_row(source, done, 0)
    if sums.plain * sums.plain > 0.5 * done * sums.squares:  # more than a bit would cancel
        spread.mean = sums.plain / <float> done
        sums = kernels.sum_row(source, done, <float> spread.mean)
    absorb(&spread, sums, <float> spread.mean, done, 1.0 / done)
    while done < count:
        length = min(count - done, CHUNK)
        sums = kernels.sum_row(source + done, length, <float> spread.mean)
        done += length
        absorb(&spread, sums, <float> spread.mean, length, 1.0 / done)
    return spread


cdef inline void spread_of_columns(
    NormKernels* kernels, float* source, Py_ssize_t rows, Py_ssize_t step, Py_ssize_t columns, float* scratch,
    Spread* spreads,
) noexcept nogil:
    """`scratch` has room for three rows."""
    cdef float* plain = scratch + columns
    cdef float* squares = plain + columns
    cdef Py_ssize_t done = 0, length = min(rows, CHUNK_ROWS), x
    cdef double share = 1.0 / length
    kernels.sum_columns(source, length, step, columns, source, plain, squares)
    for x in range(columns):
        scratch[x] = <float> (source[x] + plain[x] * share)
        spreads[x] = Spread(scratch[x], 0)
    while done < rows:
        length = min(rows - done, CHUNK_ROWS)
        kernels.sum_columns(source + done * step, length, step, columns, scratch, plain, squares)
        done += length
        share = 1.0 / done
        for x in range(columns):
            absorb(&spreads[x], Sums(plain[x], squares[x]), scratch[x], length, share)
            scratch[x] = <float> spreads[x].mean


cdef inline bint trusted(double variance) noexcept nogil:
    """Whether squares in float32 neither overflowed nor vanished. `variance` includes epsilon."""
    return isfinite(variance) and variance > 1e-30
