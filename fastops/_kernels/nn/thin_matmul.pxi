"""Products too thin or too small for a GEMM's tile: few columns and a short sum, or batches of vectors.

Their rows do not fill a vector, so they are plain loops, which with constant lengths compilers unroll.
"""

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport for_ranges
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.gemm cimport BatchAxis, GemmData, GemmJob, GemmPlan
from fastops._kernels.simd.prefetch cimport keep_loop


cdef enum:  # The first two are estimates.
    THIN_DEPTH = 16  # the longest sum
    TINY_PRODUCT = 512  # multiplications, which take less time than the start of a GEMM's task
    THIN_COLUMNS = 4  # made at a time
    THIN_ROWS = 1024  # of one item of work

cdef double THIN_MULTIPLICATION_NS = 0.15, THIN_PRODUCT_NS = 5  # estimates

cdef struct ThinProduct:
    float* left
    float* right
    float* out
    Py_ssize_t rows, left_step, down, across, out_step  # `down` and `across` are the right matrix's steps


cdef bint suits_thin(GemmPlan* gemm) noexcept nogil:
    """Whether `run_thin` takes a product that has neither bias nor activation, and beats the GEMM."""
    if gemm.depth > THIN_DEPTH:
        return gemm.batch_axes and gemm.columns == gemm.right_step == 1 and gemm.left_step == gemm.depth
    return gemm.columns <= THIN_COLUMNS or <double> gemm.rows * gemm.columns * gemm.depth <= TINY_PRODUCT


cdef inline void multiply_thin(ThinProduct product, Py_ssize_t depth, int columns) noexcept nogil:
    cdef float right[THIN_DEPTH][THIN_COLUMNS]
    cdef float sums[THIN_COLUMNS]
    cdef float* left
    cdef Py_ssize_t y, k
    cdef int x
    for k in range(depth):
        for x in range(columns):
            right[k][x] = product.right[k * product.down + x * product.across]
    for y in range(product.rows):
        left = product.left + y * product.left_step
        for x in range(columns):
            sums[x] = 0
        for k in range(depth):
            for x in range(columns):
                sums[x] += left[k] * right[k][x]
        for x in range(columns):
            product.out[y * product.out_step + x] = sums[x]
        keep_loop()  # vectors along the rows would need gathers


cdef inline void multiply_columns(ThinProduct* product, Py_ssize_t depth, int columns) noexcept nogil:
    if depth == 2:
        multiply_thin(product[0], 2, columns)
    elif depth == 3:
        multiply_thin(product[0], 3, columns)
    elif depth == 4:
        multiply_thin(product[0], 4, columns)
    else:
        multiply_thin(product[0], depth, columns)


cdef void multiply_rows(GemmJob* job, GemmData* data, Py_ssize_t row, Py_ssize_t rows) noexcept nogil:
    """Make some rows of one product of the batch."""
    cdef GemmPlan* gemm = job.plan
    cdef bint by_rows = gemm.pack == pack_rows
    cdef Py_ssize_t left = gemm.columns
    cdef ThinProduct product = ThinProduct(
        data.left + row * gemm.left_step, data.right, data.out + row * gemm.out_step, rows, gemm.left_step,
        gemm.right_step if by_rows else 1, 1 if by_rows else gemm.right_step, gemm.out_step,
    )
    if gemm.depth > THIN_DEPTH:
        nn_kernels(job.context).gemm.dots(product.left, rows, gemm.depth, product.right, product.out)
        return
    while left >= THIN_COLUMNS:
        multiply_columns(&product, gemm.depth, THIN_COLUMNS)
        left -= THIN_COLUMNS
        product.right += THIN_COLUMNS * product.across
        product.out += THIN_COLUMNS
    if left == 1:
        multiply_columns(&product, gemm.depth, 1)
    elif left == 2:
        multiply_columns(&product, gemm.depth, 2)
    elif left == 3:
        multiply_columns(&product, gemm.depth, 3)


cdef void thin_range(void* argument, Py_ssize_t item, Py_ssize_t end, int _worker) noexcept nogil:
    """Do the items up to `end`, stepping along the batch's last axis so that few need a division."""
    cdef GemmJob* job = <GemmJob*> argument
    cdef GemmPlan* gemm = job.plan
    cdef Py_ssize_t down = divide_up(gemm.rows, THIN_ROWS), row, count, _
    cdef BatchAxis last = gemm.batch[gemm.batch_axes - 1] if gemm.batch_axes else BatchAxis(1, 0, 0, 0, 0)
    cdef GemmData data
    while item < end:
        data, row = product_data(job, item // down), item % down * THIN_ROWS
        count = min(end - item, last.count - item % last.count) if down == 1 else 1
        for _ in range(count):
            multiply_rows(job, &data, row, min(<Py_ssize_t> THIN_ROWS, gemm.rows - row))
            data.left += last.left
            data.right += last.right
            data.out += last.out
        item += count


cdef void run_thin(GemmPlan* gemm, Context* context, GemmData data) noexcept nogil:
    cdef GemmJob job = GemmJob(gemm, context, data, NULL, NULL, NULL)
    cdef Py_ssize_t items = divide_up(gemm.rows, THIN_ROWS)
    cdef double each = THIN_MULTIPLICATION_NS * min(gemm.rows, THIN_ROWS) * gemm.depth * gemm.columns
    cdef int axis
    for axis in range(gemm.batch_axes):
        items *= gemm.batch[axis].count
    for_ranges(context, thin_range, &job, items, THIN_PRODUCT_NS + each)
