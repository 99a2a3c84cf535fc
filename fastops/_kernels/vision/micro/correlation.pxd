# Rows of float64. A count is rounded up to whole vectors, for which every row must have room.

cdef enum Part:  # of a value v that lies within a Selection's cap; any other value gives 0
    WHOLE  # v * scale
    MAGNITUDE  # the absolute value of that
    COARSE  # the nearest multiple of the quantum to that
    FINE  # what COARSE leaves
    SUPPORT  # 1 unless v is 0
    DROPPED  # 0; but here a value beyond the cap gives 1, and a NaN gives `scale`
    PARTS

cdef struct Selection:
    Part part
    double shift, cap  # v is a value less the shift
    double scale, quantum  # the second is a power of two

cdef struct Survey:  # of the values within a cap, and 0
    double lowest, highest
    bint dropped  # some value is beyond it, or NaN

cdef struct Tap:
    Py_ssize_t offset
    double weight

cdef enum:
    DIRECT_VECTORS = 4  # that `sum_taps` makes

cdef struct CorrelationKernels:
    void (*select)(double* values, double* out, Py_ssize_t count, Selection* how) noexcept nogil
    Survey (*survey)(double* values, Py_ssize_t count, double shift, double cap) noexcept nogil
    bint (*all_beyond)(double* values, Py_ssize_t count, double bound) noexcept nogil
    void (*sum_taps)(double* pixels, Tap* taps, Py_ssize_t count, double* out) noexcept nogil
    void (*slide_sums)(
        double* entering, double* leaving, double* sums, double* squares, Py_ssize_t count
    ) noexcept nogil
    void (*mark_changes)(
        double* values, Py_ssize_t step, char* marks, Py_ssize_t count, char mark
    ) noexcept nogil
    void (*normalize)(double* products, double* spreads, double* out, Py_ssize_t count) noexcept nogil
