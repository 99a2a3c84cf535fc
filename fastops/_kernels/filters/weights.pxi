"""One-dimensional weights, prepared once for both arithmetics, and the passes that apply them."""

cimport cython
cimport numpy as cnp
from libc.float cimport DBL_EPSILON, FLT_MAX, FLT_MIN
from libc.math cimport fabs, fma, nextafter, nextafterf
from libc.string cimport memset

from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.context cimport MOST_AXES, divide_up
from fastops._kernels.core.micro.convert cimport UNROUNDED
from fastops._kernels.filters.micro.box cimport Divisor
from fastops._kernels.filters.weights cimport BYTES_PER_WEIGHT, AxisPass, PreparedWeights


cdef enum:
    # Every float32 addition may err by 2**-24 of the total. Folded, this many keep the worst case below 1e-5.
    MOST_FOLDED_FLOAT32_TAPS = 301


cdef inline bint is_normal_in_float32(double weight) noexcept nogil:
    """Whether float32 holds the weight with all of its digits."""
    return FLT_MIN <= fabs(weight) <= FLT_MAX


cdef double negligible_weight(const double* weights, Py_ssize_t size) noexcept nogil:
    """Return the magnitude up to which a weight, or the difference of two, counts as zero.

    SciPy takes machine epsilon whatever the weights' scale, which is wrong for tiny ones. The last bit of a
    sum hangs on that threshold, so it is kept unless it exceeds a billionth of the largest weight.
    """
    cdef double largest = 0
    cdef Py_ssize_t k
    for k in range(size):
        largest = max(largest, fabs(weights[k]))
    return DBL_EPSILON if DBL_EPSILON <= 1e-9 * largest else 0


cdef int symmetry_of(const double* weights, Py_ssize_t size) noexcept nogil:
    """Return 1 if the weights are even about a central one, -1 if they are odd, and otherwise 0."""
    cdef double tolerance = negligible_weight(weights, size)
    cdef bint even = size % 2, odd = size % 2
    cdef Py_ssize_t k
    for k in range(size // 2):
        even &= fabs(weights[k] - weights[size - 1 - k]) <= tolerance
        odd &= fabs(weights[k] + weights[size - 1 - k]) <= tolerance
    return 1 if even else -1 if odd else 0


cdef void prepare_weights(
    PreparedWeights* prepared, const double* weights, Py_ssize_t size, char* memory
) noexcept nogil:
    """Prepare `size` weights, whose values are then kept in `memory`: BYTES_PER_WEIGHT for each."""
    cdef double* doubles = <double*> memory
    cdef float* floats = <float*> (doubles + size)
    cdef Py_ssize_t k
    memset(prepared, 0, sizeof(PreparedWeights))
    prepared.size, prepared.symmetry = size, symmetry_of(weights, size)
    prepared.values[0], prepared.values[1] = floats, doubles
    cdef int unfolded = prepared.symmetry == 0
    prepared.fits_float32 = size <= MOST_FOLDED_FLOAT32_TAPS or unfolded  # these are added up in parts
    for k in range(size):
        doubles[k] = weights[(k + size - unfolded) % size]  # SciPy starts such a sum with the last weight
        floats[k] = <float> doubles[k]
        prepared.gain += fabs(doubles[k])
        prepared.fits_float32 &= doubles[k] == 0 or is_normal_in_float32(doubles[k])


cdef void prepare_box_weights(PreparedWeights* prepared, Py_ssize_t size) noexcept nogil:
    """Prepare the mean of `size` pixels, with the reciprocal of the size as a high and a low part."""
    cdef double n = size, high = 1 / n
    cdef float high_float32 = <float> high
    # Rounding down keeps both parts positive, so an infinite sum stays infinite.
    if high_float32 * n >= 1:
        high_float32 = nextafterf(high_float32, 0)
    if fma(-high, n, 1) <= 0:
        high = nextafter(high, 0)
    memset(prepared, 0, sizeof(PreparedWeights))
    prepared.divisors[0] = Divisor(n, high_float32, 1 / n - high_float32, 0, 0, UNROUNDED)
    prepared.divisors[1] = Divisor(n, high, fma(-high, n, 1) / n, 0, 0, UNROUNDED)
    prepared.size, prepared.gain, prepared.fits_float32 = size, n, True


@cython.final
cdef class Weights1D:
    """Prepared weights along one axis, from `weights_1d` or `box_weights`. They never change."""

    cdef PreparedWeights prepared
    cdef object memory

    @property
    def size(self):
        return self.prepared.size

    @property
    def is_box(self):
        return self.memory is None

    @property
    def symmetry(self):
        """1 if the weights are even about their centre, -1 if they are odd, and otherwise 0."""
        return self.prepared.symmetry

    cdef tuple identity(self):
        cdef Py_ssize_t size = 0 if self.memory is None else self.prepared.size * sizeof(double)
        return self.prepared.size, (<char*> self.prepared.values[1])[:size] if size else b""

    def __eq__(self, other):
        return isinstance(other, Weights1D) and self.identity() == (<Weights1D> other).identity()

    def __hash__(self):
        return hash(self.identity())

    def __reduce__(self):
        size, values = self.identity()
        return (box_weights, (size,)) if self.is_box else (weights_1d, (list(memoryview(values).cast("d")),))


cdef const PreparedWeights* prepared_weights_of(object weights) except NULL:
    """Return what a Weights1D holds, which lasts as long as it does."""
    return &(<Weights1D?> weights).prepared


cdef cnp.ndarray as_float64(values):
    """Return the values as a C-contiguous float64 array, which is a copy only if it must be."""
    return cnp.PyArray_FROM_OTF(values, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)


cdef Weights1D own_weights(const double* values, Py_ssize_t size):
    """Return the values prepared, in memory that the result owns."""
    cdef Weights1D weights = Weights1D.__new__(Weights1D)
    cdef cnp.npy_intp length = divide_up(size * BYTES_PER_WEIGHT, sizeof(double))
    cdef cnp.ndarray memory = cnp.PyArray_EMPTY(1, &length, cnp.NPY_DOUBLE, 0)
    weights.memory = memory
    prepare_weights(&weights.prepared, values, size, memory.data)
    return weights


def weights_1d(values):
    """Return a row of weights prepared for correlation, with whatever symmetry they have."""
    cdef cnp.ndarray given = as_float64(values)
    if given.ndim != 1 or cnp.PyArray_SIZE(given) == 0:
        raise ValueError("the weights must be a row of one or more values")
    return own_weights(<double*> given.data, cnp.PyArray_SIZE(given))


def box_weights(Py_ssize_t size):
    """Return the prepared weights of the mean of `size` pixels."""
    if size < 1:
        raise ValueError(f"a box cannot have the size {size}")
    cdef Weights1D weights = Weights1D.__new__(Weights1D)
    prepare_box_weights(&weights.prepared, size)
    return weights


cdef Weights1D three_weights(double first, double second, double third):
    cdef double[3] values = [first, second, third]
    return own_weights(values, 3)


cdef Weights1D CENTRAL_DIFFERENCE = three_weights(-1, 0, 1)
cdef Weights1D SOBEL_SMOOTHING = three_weights(1, 2, 1)
cdef Weights1D PREWITT_SMOOTHING = three_weights(1, 1, 1)
SECOND_DIFFERENCE = three_weights(1, -2, 1)


cdef void list_edge_passes(
    AxisPass* passes, int ndim, int axis, const Mode* modes, bint prewitt
) noexcept nogil:
    """List the `ndim` passes of Sobel's or Prewitt's filter, which take a mode for each axis.

    As in SciPy, the difference along `axis` comes first, and then the smoothing along the others in order.
    """
    cdef PreparedWeights* smoothing = &PREWITT_SMOOTHING.prepared if prewitt else &SOBEL_SMOOTHING.prepared
    cdef int i
    for i in range(ndim):
        passes[i].weights = smoothing if i else &CENTRAL_DIFFERENCE.prepared
        passes[i].axis = i - (i <= axis) if i else axis
        place_window(&passes[i].window, passes[i].weights.size, 0, modes[passes[i].axis])


def edge_passes(int axis, list modes not None, bint prewitt):
    """Return those of `list_edge_passes` as tuples of (axis, weights, origin, mode)."""
    cdef AxisPass passes[<int> MOST_AXES]
    cdef Mode codes[<int> MOST_AXES]
    cdef Py_ssize_t i
    if not 0 <= axis < len(modes) <= MOST_AXES:
        raise ValueError("the axis, or the number of modes, is out of range")
    for i in range(len(modes)):
        codes[i] = <Mode> <int> modes[i]
    list_edge_passes(passes, len(modes), axis, codes, prewitt)
    smoothing = PREWITT_SMOOTHING if prewitt else SOBEL_SMOOTHING
    return [
        (passes[i].axis, smoothing if i else CENTRAL_DIFFERENCE, 0, <int> passes[i].window.mode)
        for i in range(len(modes))
    ]


cdef int unpack_passes(list given, int ndim, AxisPass* passes) except -1:
    """Fill `passes` from tuples of (axis, weights, origin, mode), and return how many there are."""
    cdef Py_ssize_t origin
    cdef int i, axis, mode
    if len(given) > MOST_AXES:
        raise ValueError("there are more passes than an array has axes")
    for i, (axis, weights, origin, mode) in enumerate(given):
        if not (0 <= axis < ndim and isinstance(weights, Weights1D)):
            raise ValueError("a pass has its axis out of range, or no prepared weights")
        passes[i].weights, passes[i].axis = &(<Weights1D> weights).prepared, axis
        passes[i].window = checked_window(passes[i].weights.size, origin, mode)
    return len(given)


cdef void measure_halo(Py_ssize_t* halo, int ndim, const AxisPass* passes, int count) noexcept nogil:
    """Set the halo along each axis, for passes of which none follows another along the same axis."""
    cdef int i
    for i in range(ndim):
        halo[i] = 0
    for i in range(count):
        halo[passes[i].axis] = max(halo[passes[i].axis], halo_of(&passes[i].window))


def halo_of_passes(list passes not None, int ndim):
    """Return by axis the halo of `correlate_separable`'s plan for these passes."""
    cdef AxisPass unpacked[<int> MOST_AXES]
    cdef Py_ssize_t halo[<int> MOST_AXES]
    if not 0 <= ndim <= MOST_AXES:
        raise ValueError(f"an array cannot have {ndim} axes")
    measure_halo(halo, ndim, unpacked, unpack_passes(passes, ndim, unpacked))
    return {axis: halo[axis] for axis in range(ndim)}
