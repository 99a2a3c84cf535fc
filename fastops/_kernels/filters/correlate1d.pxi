"""Runs a one-dimensional filter along a strip's rows or down its columns."""

from libc.string cimport memcpy

from fastops._kernels.core.micro.convert cimport UNROUNDED
from fastops._kernels.core.row_pipeline cimport Strip, nothing
from fastops._kernels.filters.arithmetic cimport Arithmetic
from fastops._kernels.filters.correlate1d cimport Filter1D, is_box
from fastops._kernels.filters.dispatch cimport filter_kernels
from fastops._kernels.filters.micro.box cimport BoxKernels
from fastops._kernels.filters.micro.correlate1d cimport Correlate1DKernels, Taps
from fastops._kernels.filters.weights cimport AxisPass, PreparedWeights
from fastops._kernels.simd.prefetch cimport Ahead


# Estimates of the nanoseconds per float32 element on a tier with wide vectors. Float64 takes twice as long.
cdef double BOX_PASS_NS = 0.3
cdef double WEIGHTED_PASS_NS = 0.05
cdef double NS_PER_TAP = 0.02
cdef double ROW_IO_NS = 0.1  # to load and store it


cdef Filter1D filter_for(const AxisPass* given, Arithmetic* arithmetic) noexcept nogil:
    """Return a pass's filter in the arithmetic. It points at the pass's weights."""
    cdef const PreparedWeights* weights = given.weights
    cdef bint in_float64 = arithmetic.in_float64
    # SciPy starts such a sum with its first product, and only -0.0 leaves every product as it is.
    cdef Taps taps = Taps(
        weights.values[in_float64], weights.size, weights.symmetry, arithmetic.exact, UNROUNDED, -0.0
    )
    return Filter1D(taps, weights.divisors[in_float64], given.window.before, in_float64)


cdef double cost_of(Filter1D* filter) noexcept nogil:
    """Return an estimate of the filter's nanoseconds per element."""
    cdef double cost = BOX_PASS_NS if is_box(filter) else WEIGHTED_PASS_NS + NS_PER_TAP * filter.taps.count
    return (1 + filter.in_float64) * cost


cdef void along_row(
    Strip* strip, Filter1D* filter, char* first, void* out, char* levels, Ahead ahead
) noexcept nogil:
    """Filter strip.count elements; `first` is the left end of the first one's window."""
    cdef Py_ssize_t step = strip.pipeline.roles.channel.length, size = filter.taps.count, n, k
    cdef Py_ssize_t element = strip.pipeline.reader.work_size
    cdef BoxKernels* box = filter_kernels(strip.pipeline.context).box
    cdef Correlate1DKernels* kernels = filter_kernels(strip.pipeline.context).correlate1d
    if is_box(filter) and size > LONGEST_UNSTREAMED:
        if holds_whole_numbers(strip.pipeline) and not strip.pipeline.roles.y.window.filtered:
            slide_box(strip, size, &filter.divisor, <double*> first, <char*> out, <double*> levels)
        else:
            stream_box(strip, size, &filter.divisor, first, <char*> out, levels)
    elif is_box(filter):
        n = sum_windows(strip, box.add_four[<int> strip.pipeline.work], first, element, size, levels)
        box.mean[filter.in_float64](strip.pointers, n, &filter.divisor, out, strip.count, ahead)
    elif filter.taps.symmetry:
        kernels.fold_row[filter.in_float64](first, step, &filter.taps, out, strip.count, ahead)
    else:
        for k in range(size):  # the last weight comes first
            strip.pointers[k] = first + (k - 1 if k else size - 1) * step * element
        kernels.weighted_sum[filter.in_float64](strip.pointers, &filter.taps, out, strip.count, ahead)


cdef void down_columns(
    Strip* strip, Filter1D* filter, void** rows, void** out, Py_ssize_t count, char* levels
) noexcept nogil:
    """Filter `count` columns into the strip's BLOCK outputs; rows[0] is the top of the first window."""
    cdef Correlate1DKernels* kernels = filter_kernels(strip.pipeline.context).correlate1d
    cdef Py_ssize_t size = filter.taps.count, i
    if is_box(filter):
        box_columns(strip, size, &filter.divisor, rows, out, count, levels)
    elif filter.taps.symmetry:
        kernels.fold_columns[filter.in_float64](rows, &filter.taps, out, count)
    else:
        for i in range(strip.height):
            strip.pointers[0] = rows[i + size - 1]
            memcpy(strip.pointers + 1, rows + i, (size - 1) * sizeof(void*))
            kernels.weighted_sum[filter.in_float64](
                strip.pointers, &filter.taps, out[i], count, nothing(strip)
            )
