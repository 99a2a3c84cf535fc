from fastops._kernels.nn.micro.activation cimport Clamp


cdef enum:
    MR = 6  # rows of the left matrix that one tile multiplies
    LINE_FLOATS = 16  # in a cache line
    SLACK = 2  # pointers after the last piece of GemmArgs.left, which are only prefetched from

cdef struct GemmArgs:  # out = clamp(left @ right + biases + addend), for up to MR rows
    # Row r of the left matrix lies in `runs` pieces of `depth` values, at left[run * MR + r] + shift.
    float** left
    Py_ssize_t runs, depth, shift, next_shift  # the rows at `next_shift` are fetched
    # The right matrix is in panels of `nr` columns: whole vectors, all of which can be read.
    float* right
    Py_ssize_t right_step, nr, panel_step
    # Any memory, to be fetched meanwhile: `pace` bytes for each row of a panel; the next panel's further on.
    char* fetch
    Py_ssize_t pace, fetch_step
    float* out
    Py_ssize_t rows, columns, out_step
    float* row_bias  # these three may be NULL
    float* column_bias
    float* addend  # laid out as `out`, and may be `out`
    Clamp clamp

cdef struct GemmKernels:
    Py_ssize_t lanes, most_nr  # floats in a vector, and columns in the widest panel
    void (*multiply)(GemmArgs* args) noexcept nogil
    void (*pack)(
        float* source, Py_ssize_t step, Py_ssize_t rows, Py_ssize_t columns, float* target, Py_ssize_t nr,
        Py_ssize_t panel_step,
    ) noexcept nogil
    void (*dots)(
        float* matrix, Py_ssize_t rows, Py_ssize_t depth, float* vector, float* out
    ) noexcept nogil
    void (*combine_rows)(
        float* matrix, Py_ssize_t step, Py_ssize_t depth, float* vector, float* out, Py_ssize_t columns
    ) noexcept nogil
