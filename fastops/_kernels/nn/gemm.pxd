from fastops._kernels.core.context cimport MOST_AXES, Context
from fastops._kernels.nn.epilogue cimport Epilogue
from fastops._kernels.nn.micro.gemm cimport GemmArgs


cdef enum:
    SPARE = 4096  # floats that a callback may use as it likes
    MOST_RUNS = 32  # in one block

cdef struct Steps:  # from one product of a batch to the next, in elements
    Py_ssize_t count, left, right, out, bias

cdef struct Block:  # a part of the right matrix, and the columns of the left that meet it
    float* left  # the two matrices of this product of the batch
    float* right
    Py_ssize_t first_run, runs, offset, depth  # `depth` values from `offset` on, in each of these runs
    Py_ssize_t first_column, columns
    float* spare

cdef struct Product:  # out = activation(left @ right + bias + residual), for a batch of matrices
    Context* context
    Py_ssize_t rows, columns, runs, depth  # a row of the left matrix lies in `runs` pieces of `depth` values
    float* left
    float* right
    float* out
    float* residual  # laid out as `out`; may be NULL
    float* bias  # may be NULL
    bint bias_by_row
    Py_ssize_t left_step, right_step, out_step
    Epilogue epilogue
    int batch_axes
    Steps batch[MOST_AXES]
    # Points a strip at the left matrix from `row` on. Returns how many strips, this one included, can
    # use its pointers, each shifted by its `next_shift` from the one before.
    Py_ssize_t (*point)(Product* product, Block* block, Py_ssize_t row, GemmArgs* strip) noexcept nogil
    # Packs a block into panels of block.depth rows. NULL if `right` is packed already.
    void (*pack)(Product* product, Block* block, float* target) noexcept nogil
    void* owner  # for the callbacks
    Py_ssize_t panel  # set by `multiply`
