from fastops._kernels.core.context cimport MOST_AXES, Context
from fastops._kernels.nn.epilogue cimport Epilogue
from fastops._kernels.nn.micro.gemm cimport GemmArgs


cdef enum:
    SPARE_FLOATS = 4096  # that a callback may use as it likes
    MOST_RUNS = 32  # in one block

cdef struct BatchAxis:  # its length, and the steps from one product to the next, in elements
    Py_ssize_t count, left, right, out, bias

cdef struct GemmData:
    float* left
    float* right
    float* bias  # may be NULL
    float* residual  # laid out as `out`; may be NULL
    float* out

cdef struct GemmBlock:  # up to KC x NC values of the right matrix, and the columns of the left that meet them
    float* left  # the two matrices of this product of the batch
    float* right
    Py_ssize_t first_run, runs, offset, depth  # `depth` values from `offset` on, in each of these runs
    Py_ssize_t first_column, columns
    Py_ssize_t product  # its index in the flattened batch
    Py_ssize_t start_run, end_run  # the product's runs outside these hold only zeros
    float* spare

cdef struct GemmBlocking:
    Py_ssize_t mc, nc  # the most rows and columns of a task
    Py_ssize_t runs, kc  # the most runs in a block, and values in each
    Py_ssize_t across, down  # tasks for one product

cdef struct GemmPlan:  # out = activation(left @ right + bias + residual), for a batch of matrices
    # An operator fills these in, and then calls `prepare_gemm`.
    Py_ssize_t rows, columns, runs, depth  # a row of the left matrix lies in `runs` pieces of `depth` values
    Py_ssize_t left_step, right_step, out_step
    bint bias_by_row
    Epilogue epilogue
    # Points `args` at a sliver of the left matrix, from `row` on. Returns how many slivers, this one
    # included, can use its pointers, each shifted by its `next_shift` from the one before.
    Py_ssize_t (*point)(GemmJob* job, GemmBlock* block, Py_ssize_t row, GemmArgs* args) noexcept nogil
    # Packs a block into panels of block.depth rows; there is then only one run. NULL if `right` is packed.
    void (*pack)(GemmJob* job, GemmBlock* block, float* target) noexcept nogil
    int batch_axes
    BatchAxis batch[MOST_AXES]
    # `prepare_gemm` sets these.
    Py_ssize_t nr, tasks, scratch_step
    # NULL, unless an operator then sets it, to narrow `start_run` and `end_run` to one run or more.
    void (*trim)(GemmJob* job, GemmBlock* block) noexcept nogil
    GemmBlocking blocking
    bint in_place  # the right matrix is read without packing, wherever that is safe
    int threads
    double workspace

cdef struct GemmJob:
    GemmPlan* plan
    Context* context
    GemmData data
    void* owner  # for the callbacks
    float* scratch
    double* totals  # for each thread, those of a task's outputs; NULL unless the sums are long
