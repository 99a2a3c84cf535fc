"""One-dimensional filters, and how each runs along a strip's rows or down its columns."""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON, FLT_MAX, FLT_MIN
from libc.math cimport fabs, fma, nextafter, nextafterf
from libc.string cimport memcpy, memset

from fastops._kernels.drivers.strips cimport nothing
from fastops._kernels.micro.box cimport BoxKernels
from fastops._kernels.micro.convert cimport F32, F64
from fastops._kernels.micro.linear cimport BLOCK

cnp.import_array()

cdef enum:
    # Every float32 addition may err by 2**-24 of the total. Folded, this many keep the worst case below 1e-5.
    LONGEST_FLOAT32_LINE = 301


cdef class Line:
    """Weights along one axis, or a box of `size` equal ones if there are none. Reusable and immutable.

    `symmetry` is 1 or -1 to take the weights as even or odd about their centre, and otherwise 0.
    """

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
    line.filters[0].taps = line.filters[1].taps = Taps(NULL, size, symmetry, False)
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
    line.filters[0].divisor = Divisor(n, narrow, 1 / n - narrow, 0, 0)
    line.filters[1].divisor = Divisor(n, high, fma(-high, n, 1) / n, 0, 0)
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


cdef double tolerance_of(const double* weights, Py_ssize_t size, bint to_integers) noexcept nogil:
    """The size up to which a weight, or the difference of two, counts as zero.

    SciPy takes machine epsilon whatever the weights' scale, which is wrong for tiny ones. Integer results
    hang on the last bit of a sum, so for them the threshold is kept wherever it is harmless.
    """
    cdef double largest = 0
    cdef Py_ssize_t k
    for k in range(size if to_integers else 0):
        largest = max(largest, fabs(weights[k]))
    return min(DBL_EPSILON, 1e-9 * largest)


cdef int symmetry_of(const double* weights, Py_ssize_t size, bint to_integers) noexcept nogil:
    cdef double tolerance = tolerance_of(weights, size, to_integers)
    cdef bint even = size % 2, odd = size % 2
    cdef Py_ssize_t k
    for k in range(size // 2):
        even &= fabs(weights[k] - weights[size - 1 - k]) <= tolerance
        odd &= fabs(weights[k] + weights[size - 1 - k]) <= tolerance
    return 1 if even else -1 if odd else 0


def negligible(weights, bint to_integers):
    """See `tolerance_of`."""
    cdef cnp.ndarray given = doubles(weights)
    return tolerance_of(<double*> given.data, cnp.PyArray_SIZE(given), to_integers)


def weighted_line(weights, bint to_integers):
    """A line with whatever symmetry the weights have."""
    cdef cnp.ndarray given = doubles(weights)
    cdef Py_ssize_t size = cnp.PyArray_SIZE(given)
    return Line(size, given, symmetry_of(<double*> given.data, size, to_integers))


cdef Filter filter_of(Prepared* line, bint wide, bint exact) noexcept nogil:
    """The filter is valid for as long as the line's weights."""
    cdef Filter filter = line.filters[wide]
    filter.taps.exact = exact
    if exact:
        filter.divisor.high = 0
    return filter


cdef double cost_of(Filter* filter) noexcept nogil:
    """Nanoseconds per element, roughly, on a wide tier."""
    return (1 + filter.wide) * (0.3 if is_box(filter) else 0.05 + 0.02 * filter.taps.count)


cdef Py_ssize_t levels_of(Py_ssize_t size) noexcept nogil:
    """The scratch rows that sum_windows needs."""
    return 0 if size <= DIRECT_BOX else 1 + levels_of(size // 4)


cdef Py_ssize_t sum_windows(
    Strip* strip, AddFour add, char* first, Py_ssize_t element, Py_ssize_t size, char* levels
) noexcept nogil:
    """List in strip.pointers a few rows that add up to the sums of `size` neighbouring pixels.

    Each level holds the sums of four windows of the level below, and the digits of `size` in base 4 say
    how many windows of each level to take. Nothing is subtracted, and the cost grows as log(size).
    """
    cdef Py_ssize_t step = strip.walk.roles.channel.length, n = 0, j
    cdef void* quarters[4]
    while size > DIRECT_BOX:
        for j in range(size - size % 4, size):
            strip.pointers[n] = first + j * step * element
            n += 1
        for j in range(4):
            quarters[j] = first + j * step * element
        size //= 4
        step *= 4
        add(quarters, levels, strip.count + (size - 1) * step)
        first = levels
        levels += strip.walk.pitch
    for j in range(size):
        strip.pointers[n + j] = first + j * step * element
    return n + size


cdef void along_row(
    Strip* strip, Filter* filter, char* first, void* out, char* levels, Ahead ahead
) noexcept nogil:
    """Filter strip.count elements; `first` is the left end of the first one's window."""
    cdef Py_ssize_t step = strip.walk.roles.channel.length, size = filter.taps.count, n, k
    cdef Py_ssize_t element = 8 if filter.wide else 4
    cdef BoxKernels* box = strip.walk.context.box
    if is_box(filter):
        n = sum_windows(
            strip, box.add_four[<int> (F64 if filter.wide else F32)], first, element, size, levels
        )
        box.mean[filter.wide](strip.pointers, n, &filter.divisor, out, strip.count, ahead)
    elif filter.taps.symmetry:
        strip.walk.context.linear.fold_row[filter.wide](first, step, &filter.taps, out, strip.count, ahead)
    else:
        for k in range(size):
            strip.pointers[k] = first + (k - 1 if k else size - 1) * step * element
        strip.walk.context.linear.weighted_sum[filter.wide](strip.pointers, &filter.taps, out, strip.count)


cdef void box_columns(
    Strip* strip, Filter* filter, void** rows, void** out, Py_ssize_t count, char* groups
) noexcept nogil:
    """The rows that all BLOCK windows share are taken four at a time, as sums kept from earlier steps."""
    cdef BoxKernels* box = strip.walk.context.box
    cdef Py_ssize_t size = filter.taps.count, n = groups_of(size), slot, k
    if n:
        slot = strip.y // BLOCK % n
        for k in range(n):
            strip.pointers[3 + k] = groups + slot * strip.walk.pitch
            slot = slot + 1 if slot + 1 < n else 0
            if strip.fresh or k == n - 1:
                box.add_four[<int> (F64 if filter.wide else F32)](
                    rows + 3 + 4 * k, strip.pointers[3 + k], count
                )
        memcpy(strip.pointers, rows, 3 * sizeof(void*))
        memcpy(strip.pointers + 3 + n, rows + 3 + 4 * n, (size - 4 * n) * sizeof(void*))
        rows = strip.pointers
    box.mean_columns[filter.wide](rows, size - 3 - 3 * n, &filter.divisor, out, count)


cdef void down_columns(
    Strip* strip, Filter* filter, void** rows, void** out, Py_ssize_t count, char* groups
) noexcept nogil:
    """Filter `count` columns into the strip's BLOCK outputs; rows[0] is the top of the first window."""
    cdef Py_ssize_t size = filter.taps.count, i
    if is_box(filter) and size >= 3:
        box_columns(strip, filter, rows, out, count, groups)
    elif is_box(filter):
        for i in range(strip.height):
            strip.walk.context.box.mean[filter.wide](
                rows + i, size, &filter.divisor, out[i], count, nothing(strip)
            )
    elif filter.taps.symmetry:
        strip.walk.context.linear.fold_columns[filter.wide](rows, &filter.taps, out, count)
    else:
        for i in range(strip.height):
            strip.pointers[0] = rows[i + size - 1]
            memcpy(strip.pointers + 1, rows + i, (size - 1) * sizeof(void*))
            strip.walk.context.linear.weighted_sum[filter.wide](strip.pointers, &filter.taps, out[i], count)
