# A row has its channels in planes that lie `plane` elements apart. A row of sums has two more planes before
# those: the sum of the weights, and one to waste. The tables are indexed by the arithmetic.

cdef enum:  # the vectors that a count is rounded up to
    WEIGHED_VECTORS = 4
    SUMMED_VECTORS = 2

cdef struct Chord:  # a run of neighbours in one row, for each pixel of another row
    Py_ssize_t taps, channels, plane
    void* weights  # a row for each neighbour
    Py_ssize_t weight_step  # elements from a neighbour's weight to the next one's
    Py_ssize_t step  # from a neighbour to the next: 1 or -1

ctypedef void (*WeighChord)(
    Chord* chord, void* centres, void* others, double* nearness, double steepness, Py_ssize_t count
) noexcept nogil
ctypedef void (*SumChord)(
    Chord* chord, void* centres, void* others, void* sums, Py_ssize_t count
) noexcept nogil
ctypedef void (*FinishMeans)(Chord* chord, void* centres, void* sums, Py_ssize_t count) noexcept nogil

cdef struct BilateralKernels:
    WeighChord weigh[2]
    SumChord add[2]
    FinishMeans finish[2]
