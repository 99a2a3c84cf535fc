from libc.stdint cimport int64_t


cdef enum Fold:  # how a reduction takes in a value
    FOLD_SUM, FOLD_SQUARES, FOLD_MAGNITUDES, FOLD_PRODUCT, FOLD_MAXIMUM, FOLD_MINIMUM

cdef enum:
    FOLD_COLUMNS = 1024  # the most in one call; their totals stay in the first-level cache

cdef struct FoldArgs:  # `count` rows or columns of `length` values, each of which gives one output
    Fold fold
    float* source
    Py_ssize_t count, length, step  # from one row to the next
    Py_ssize_t spacing  # for `fold_rows` and `locate_in_rows`: of a row's values, and of the outputs
    double scale  # of a sum
    bint root  # whether a sum's square root is wanted
    float* out

cdef struct ReduceKernels:
    void (*fold_rows)(FoldArgs* args) noexcept nogil
    void (*fold_columns)(FoldArgs* args) noexcept nogil
    void (*fold_taps)(
        float* source, Py_ssize_t taps, Py_ssize_t step, Py_ssize_t count, bint largest, float weight,
        float* out,
    ) noexcept nogil
    void (*locate_in_rows)(FoldArgs* args, bint last, int64_t* places) noexcept nogil
    void (*locate_in_columns)(FoldArgs* args, bint last, int64_t* places) noexcept nogil
    Py_ssize_t (*count_within)(
        float* source, Py_ssize_t count, Py_ssize_t step, float low, float high
    ) noexcept nogil
