"""One-dimensional filters, and how each runs along a strip's rows or down its columns."""

cimport numpy as cnp
from libc.float cimport FLT_MAX, FLT_MIN
from libc.math cimport fabs, fma, nextafter, nextafterf
from libc.string cimport memcpy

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
        self.filters[0].taps = self.filters[1].taps = Taps(NULL, size, symmetry, False)
        self.filters[1].wide = True
        if weights is None:
            set_box(self)
        else:
            set_weights(self, weights)


cdef void set_box(Line line) noexcept:
    cdef double n = line.size, high = 1 / n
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


cdef int set_weights(Line line, weights) except -1:
    cdef cnp.npy_intp size = line.size, k
    cdef cnp.ndarray given = cnp.PyArray_FROM_OTF(weights, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    cdef cnp.ndarray wide = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
    cdef cnp.ndarray narrow = cnp.PyArray_EMPTY(1, &size, cnp.NPY_FLOAT, 0)
    cdef double weight
    # Without symmetry SciPy starts its sum with the last weight.
    cdef int turn = line.filters[0].taps.symmetry == 0
    line.fits_float32 = size <= LONGEST_FLOAT32_LINE or turn  # unfolded sums are added up in parts
    for k in range(size):
        weight = (<double*> given.data)[(k + size - turn) % size]
        (<double*> wide.data)[k] = weight
        (<float*> narrow.data)[k] = <float> weight
        line.gain += fabs(weight)
        line.fits_float32 &= weight == 0 or FLT_MIN <= fabs(weight) <= FLT_MAX
    line.arrays = wide, narrow
    line.filters[0].taps.weights, line.filters[1].taps.weights = narrow.data, wide.data
    return 0


cdef Filter filter_of(Line line, bint wide, bint exact) noexcept:
    """The filter is valid for as long as `line` lives."""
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
