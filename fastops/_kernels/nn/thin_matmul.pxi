"""Products too thin or too small for a GEMM's tile: few columns and a short sum, or batches of vectors.

Rows that do not fill a vector take plain loops, which with constant lengths compilers unroll. A single vector
times a matrix adds up the matrix's rows where they lie.
"""

from fastops._kernels.core.context cimport Context, divide_up, round_up
from fastops._kernels.core.drivers cimport for_ranges, threads_for
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.gemm cimport BatchAxis, GemmData, GemmJob, GemmPlan
from fastops._kernels.simd.prefetch cimport keep_loop


cdef enum:  # The first four are estimates.
    THIN_DEPTH = 16  # the longest sum
    THIN_RIGHT = 24  # values in the right matrix, up to which a row takes less time than in a tile
    THIN_DOT = 8  # the longest sum that beats a dot product
    TINY_PRODUCT = 320  # multiplications and copies, which take less time than the start of a GEMM's task
    MOST_ADDED = 2048  # columns whose sums stay in the first-level cache
    THIN_COLUMNS = 4  # made at a time
    THIN_ROWS = 1024  # of one item of work

cdef double THIN_MULTIPLICATION_NS = 0.15, THIN_PRODUCT_NS = 5, ADDED_VALUE_NS = 0.08  # estimates

cdef struct ThinProduct:
    float* left
    float* right
    float* out
    Py_ssize_t rows, left_step, down, across, out_step  # `down` and `across` are the right matrix's steps


cdef inline bint is_vector_by_rows(GemmPlan* gemm) noexcept nogil:
    """Whether one vector meets rows too long for their sums to stay in registers."""
    return gemm.rows == 1 and gemm.pack == pack_rows and gemm.columns > NARROW_ROW and (
        gemm.depth <= DEEPEST_IN_PLACE
    )


cdef bint suits_thin(GemmPlan* gemm) noexcept nogil:
    """Whether `run_thin` takes a product that has neither bias nor activation, and beats the others."""
    cdef double right = <double> gemm.depth * gemm.columns
    if is_vector_by_rows(gemm):
        return True
    if gemm.depth > THIN_DEPTH:
        return gemm.batch_axes and gemm.columns == gemm.right_step == 1 and gemm.left_step == gemm.depth
    if gemm.columns == 1 and not gemm.batch_axes:
        return gemm.depth <= THIN_DOT
    return gemm.columns <= THIN_COLUMNS and right <= THIN_RIGHT or (gemm.rows + 1) * right <= TINY_PRODUCT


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


cdef void combine_rows_range(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Make pieces of outputs that are one row each."""
    cdef GemmJob* job = <GemmJob*> argument
    cdef GemmPlan* gemm = job.plan
    cdef Py_ssize_t width = (<Py_ssize_t*> job.owner)[0], across = divide_up(gemm.columns, width), item, x
    cdef GemmData data
    for item in range(start, end):
        data, x = product_data(job, item // across), item % across * width
        nn_kernels(job.context).gemm.combine_rows(
            data.right + x, gemm.right_step, gemm.depth, data.left, data.out + x, min(width, gemm.columns - x)
        )


cdef void run_vectors_by_rows(GemmJob job, Py_ssize_t products) noexcept nogil:
    """Cut the rows into as few pieces as the cache and the threads allow. No sum depends on the cuts."""
    cdef GemmPlan* gemm = job.plan
    cdef double column_nanoseconds = ADDED_VALUE_NS * gemm.depth
    cdef int threads = threads_for(job.context, column_nanoseconds * gemm.columns * products)
    cdef Py_ssize_t across = round_up(divide_up(gemm.columns, MOST_ADDED), divide_up(threads, products))
    cdef Py_ssize_t width = round_up(divide_up(gemm.columns, across), NARROW_ROW)
    job.owner = &width
    for_ranges(
        job.context, combine_rows_range, &job, products * divide_up(gemm.columns, width),
        column_nanoseconds * width,
    )


cdef void run_thin(GemmPlan* gemm, Context* context, GemmData data) noexcept nogil:
    cdef GemmJob job = GemmJob(gemm, context, data, NULL, NULL, NULL)
    cdef Py_ssize_t items = divide_up(gemm.rows, THIN_ROWS)
    cdef double each = THIN_MULTIPLICATION_NS * min(gemm.rows, THIN_ROWS) * gemm.depth * gemm.columns
    cdef int axis
    for axis in range(gemm.batch_axes):
        items *= gemm.batch[axis].count
    if is_vector_by_rows(gemm):
        run_vectors_by_rows(job, items)
    else:
        for_ranges(context, thin_range, &job, items, THIN_PRODUCT_NS + each)
