from libc.stdint cimport int32_t

from fastops._kernels.nn.micro.activation cimport Clamp


cdef enum:
    COLUMN_SLACK = 16  # values after each of a Recipe's arrays, which are read

cdef enum Format:
    ABSENT, LEVELS, SUMS, REALS  # no array; bytes; int32; float32

cdef struct Coding:  # a byte q stands for (q ^ flip) - zero, so signed bytes have a flip of 0x80
    Format format
    int flip, zero

cdef struct Recipe:  # the steps from a source to an output, in their order
    Coding source
    # Sums become (sum + offsets[x] - zeros[x] * row_sums[y]) * factors[x]. `zeros` may be NULL.
    int32_t* offsets
    int32_t* zeros
    float* factors
    float gain  # other sources are multiplied by this,
    bint divides  # or divided
    float* shifts  # are added, unless NULL
    bint rounds  # within `rounded`, to whole numbers, which are multiplied by `rounded_gain`
    Clamp rounded
    float rounded_gain
    Coding residual  # is added after it is multiplied by `residual_gain`,
    float residual_gain
    bint multiplies  # or is a factor
    Clamp clamp  # for levels, within what the bytes can hold
    bint saturates  # `clamp` starts at the unsigned level 0, below which no byte can be stored anyway
    Coding out  # sums go out before they meet their factors

cdef struct Rows:  # the steps are in values
    char* source
    char* residual
    char* out  # may be the source or the residual, if their formats are the same
    int32_t* row_sums
    Py_ssize_t source_step, residual_step, out_step, rows, first_column, columns

cdef struct RequantizeKernels:
    void (*requantize)(Recipe* recipe, Rows* rows) noexcept nogil
    Clamp (*extremes)(float* source, Py_ssize_t count) noexcept nogil
    int32_t (*sum_row)(char* row, Py_ssize_t count, int left_type) noexcept nogil


cdef inline bint makes_plain_levels(Recipe* recipe) noexcept nogil:
    """Whether the recipe takes sums to unsigned levels, without zero points of the weights."""
    return (
        recipe.source.format == SUMS and recipe.out.format == LEVELS and not recipe.out.flip
        and recipe.zeros == NULL
    )


cdef inline Py_ssize_t bytes_of(Format format) noexcept nogil:
    return 0 if format == ABSENT else 1 if format == LEVELS else 4
