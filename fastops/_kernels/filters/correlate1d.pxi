"""One-dimensional filters, and how each runs along a strip's rows or down its columns."""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON, FLT_MAX, FLT_MIN
from libc.math cimport fabs, fma, nextafter, nextafterf
from libc.string cimport memcpy, memset

from fastops._kernels.core.micro.convert cimport F32, F64, UNROUNDED
from fastops._kernels.core.row_pipeline cimport Strip, nothing
from fastops._kernels.filters.correlate1d cimport Filter, Prepared, is_box
from fastops._kernels.filters.dispatch cimport filter_kernels
from fastops._kernels.filters.micro.box cimport BoxKernels, Divisor
from fastops._kernels.filters.micro.correlate1d cimport Taps
from fastops._kernels.simd.prefetch cimport Ahead


cdef enum:
    # Every float32 addition may err by 2**-24 of the total. Folded, this many keep the worst case below 1e-5.
    LONGEST_FLOAT32_LINE = 301


cdef class Line:
    """Weights along one axis, or a box of `size` equal ones if there are none. Reusable and immutable.

    `symmetry` is 1 or -1 to take the weights as even or odd about their centre, and otherwise 0.
    """

    cdef readonly Py_ssize_t size
    cdef object memory
    cdef Prepared prepared

    def __cinit__(self, Py_ssize_t size, weights=None, int symmetry=0):
        if size < 1 or symmetry and size % 2 == 0 or weights is not None and weights.shape != (size,):
            raise ValueError(f"size {size} does not suit the weights")
        self.size = size
        if weights is None:
            prepare_box(&self.prepared, size)
            return
        cdef cnp.ndarray given = doubles(weights)
        cdef cnp.npy_intp length = size + (size + 1) // 2
        cdef cnp.ndarray memory = cnp.PyArray_EMPTY(1, &length, cnp.NPY_DOUBLE, 0)
        self.memory = memory
        prepare_weights(&self.prepared, <double*> given.data, size, symmetry, memory.data)

    @property
    def gain(self):
        return self.prepared.gain

    @property
    def fits_float32(self):
        return self.prepared.fits_float32


cdef cnp.ndarray doubles(weights):
    return cnp.PyArray_FROM_OTF(weights, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)


cdef void set_taps(Prepared* line, Py_ssize_t size, int symmetry) noexcept nogil:
    memset(line, 0, sizeof(Prepared))
    # SciPy starts a line's sum with its first product, and only -0.0 leaves every such product as it is.
    line.filters[0].taps = line.filters[1].taps = Taps(NULL, size, symmetry, False, UNROUNDED, -0.0)
    line.filters[1].wide = True


cdef void prepare_box(Prepared* line, Py_ssize_t size) noexcept nogil:
    set_taps(line, size, 0)
    cdef double n = size, high = 1 / n
    cdef float narrow = <float> high
    # Rounding down keeps both parts positive, so an infinite sum stays infinite.
    if narrow * n >= 1:
        narrow = nextafterf(narrow, 0)
    if fma(-high, n, 1) <= 0:
        high = nextafter(high, 0)
    line.filters[0].divisor = Divisor(n, narrow, 1 / n - narrow, 0, 0, UNROUNDED)
    line.filters[1].divisor = Divisor(n, high, fma(-high, n, 1) / n, 0, 0, UNROUNDED)
    line.gain = n
    line.fits_float32 = True


cdef void prepare_weights(
    Prepared* line, const double* weights, Py_ssize_t size, int symmetry, char* memory
) noexcept nogil:
    """The line keeps its weights in `memory`, which has 12 bytes for each."""
    cdef double* wide = <double*> memory
    cdef float* narrow = <float*> (wide + size)
    cdef int turn = symmetry == 0  # without symmetry SciPy starts its sum with the last weight
    cdef Py_ssize_t k
    set_taps(line, size, symmetry)
    line.fits_float32 = size <= LONGEST_FLOAT32_LINE or turn  # unfolded sums are added up in parts
    for k in range(size):
        wide[k] = weights[(k + size - turn) % size]
        narrow[k] = <float> wide[k]
        line.gain += fabs(wide[k])
        line.fits_float32 &= wide[k] == 0 or FLT_MIN <= fabs(wide[k]) <= FLT_MAX
    line.filters[0].taps.weights, line.filters[1].taps.weights = narrow, wide


cdef double tolerance_of(const double* weights, Py_ssize_t size) noexcept nogil:
    """The size up to which a weight, or the difference of two, counts as zero.

    SciPy takes machine epsilon whatever the weights' scale, which is wrong for tiny ones. The last bit of a
    sum hangs on that threshold, so it is kept unless it exceeds a billionth of the largest weight.
    """
    cdef double largest = 0
    cdef Py_ssize_t k
    for k in range(size):
        largest = max(largest, fabs(weights[k]))
    return DBL_EPSILON if DBL_EPSILON <= 1e-9 * largest else 0


cdef int symmetry_of(const double* weights, Py_ssize_t size) noexcept nogil:
    cdef double tolerance = tolerance_of(weights, size)
    cdef bint even = size % 2, odd = size % 2
    cdef Py_ssize_t k
    for k in range(size // 2):
        even &= fabs(weights[k] - weights[size - 1 - k]) <= tolerance
        odd &= fabs(weights[k] + weights[size - 1 - k]) <= tolerance
    return 1 if even else -1 if odd else 0


def negligible(weights):
    """See `tolerance_of`."""
    cdef cnp.ndarray given = doubles(weights)
    return tolerance_of(<double*> given.data, cnp.PyArray_SIZE(given))


def weighted_line(weights):
    """A line with whatever symmetry the weights have."""
    cdef cnp.ndarray given = doubles(weights)
    cdef Py_ssize_t size = cnp.PyArray_SIZE(given)
    return Line(size, given, symmetry_of(<double*> given.data, size))


cdef Filter filter_of(Prepared* line, bint wide, bint exact) noexcept nogil:
    """The filter is valid for as long as the line's weights."""
    cdef Filter filter = line.filters[wide]
    filter.taps.exact = exact
    return filter


cdef double cost_of(Filter* filter) noexcept nogil:
    """Nanoseconds per element, roughly, on a wide tier."""
    return (1 + filter.wide) * (0.3 if is_box(filter) else 0.05 + 0.02 * filter.taps.count)


cdef void along_row(
    Strip* strip, Filter* filter, char* first, void* out, char* levels, Ahead ahead
) noexcept nogil:
    """Filter strip.count elements; `first` is the left end of the first one's window."""
    cdef Py_ssize_t step = strip.pipeline.roles.channel.length, size = filter.taps.count, n, k
    cdef Py_ssize_t element = 8 if filter.wide else 4
    cdef BoxKernels* box = filter_kernels(strip.pipeline.context).box
    if is_box(filter):
        n = sum_windows(
            strip, box.add_four[<int> (F64 if filter.wide else F32)], first, element, size, levels
        )
        box.mean[filter.wide](strip.pointers, n, &filter.divisor, out, strip.count, ahead)
    elif filter.taps.symmetry:
        filter_kernels(strip.pipeline.context).correlate1d.fold_row[filter.wide](
            first, step, &filter.taps, out, strip.count, ahead
        )
    else:
        for k in range(size):
            strip.pointers[k] = first + (k - 1 if k else size - 1) * step * element
        filter_kernels(strip.pipeline.context).correlate1d.weighted_sum[filter.wide](
            strip.pointers, &filter.taps, out, strip.count, ahead
        )


cdef void down_columns(
    Strip* strip, Filter* filter, void** rows, void** out, Py_ssize_t count, char* levels
) noexcept nogil:
    """Filter `count` columns into the strip's BLOCK outputs; rows[0] is the top of the first window."""
    cdef Py_ssize_t size = filter.taps.count, i
    if is_box(filter):
        box_columns(strip, size, &filter.divisor, rows, out, count, levels)
    elif filter.taps.symmetry:
        filter_kernels(strip.pipeline.context).correlate1d.fold_columns[filter.wide](
            rows, &filter.taps, out, count
        )
    else:
        for i in range(strip.height):
            strip.pointers[0] = rows[i + size - 1]
            memcpy(strip.pointers + 1, rows + i, (size - 1) * sizeof(void*))
            filter_kernels(strip.pipeline.context).correlate1d.weighted_sum[filter.wide](
                strip.pointers, &filter.taps, out[i], count, nothing(strip)
            )
