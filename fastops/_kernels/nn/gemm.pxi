"""The loops around the matrix tile, shared by matmul, linear layers and convolution.

A block of the right matrix is packed into panels and stays in the second-level cache. Strips of six rows of
the left matrix pass over it, read where they lie through a table of pointers: that is what lets a convolution
go without an im2col buffer. How the sums are split depends on the shapes only, never on the threads.
"""

cimport numpy as cnp
from libc.string cimport memset

from fastops._kernels.core.context cimport LINE, Context, divide_up, round_up
from fastops._kernels.core.drivers cimport allocate, floats_of, keep_going, release, reserve, threads_for
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.epilogue cimport finish, no_clamp
from fastops._kernels.nn.gemm cimport MOST_RUNS, SPARE, Block, Product, Steps
from fastops._kernels.nn.micro.activation cimport IDENTITY
from fastops._kernels.nn.micro.gemm cimport MR, SLACK, GemmArgs
from fastops._kernels.tensor.dispatch cimport tensor_kernels


cdef enum:
    KC = 512  # of a block: a strip this long is 12 KB, and stays in the first-level cache
    SHALLOW = 16  # for a matrix that is read in place, each of whose rows is a stream to the prefetcher
    BLOCK = 64 * 1024  # floats
    WIDEST = 1024  # columns of a block; at most SPARE
    ROWS_IF_PACKED = 288  # for one task: their outputs stay in cache from one block to the next
    FETCHERS = 32  # strips; fewer would ask more of the memory than it delivers meanwhile
    ROWS_TO_PACK = 2048  # here each task packs for itself
    LONG_SUM = 64 * KC  # terms, after which the float32 sums are put aside in float64

cdef struct Plan:
    Product* product
    Py_ssize_t runs, depth, columns, rows  # at most, in one block or task
    Py_ssize_t across, down  # tasks for one product
    bint in_place
    float* scratch
    Py_ssize_t scratch_step
    double* totals  # for each thread, those of a task's outputs; NULL unless the sums are long


cdef inline Py_ssize_t even_share(Py_ssize_t total, Py_ssize_t most) noexcept nogil:
    """The size of the fewest equal parts of at most `most`."""
    return divide_up(total, divide_up(total, most)) if total > 0 else 1


cdef double nanoseconds_for(Context* context, double multiplications) noexcept nogil:
    return multiplications / (6 * nn_kernels(context).gemm.lanes)


cdef Py_ssize_t panel_for(Context* context, Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t lanes = nn_kernels(context).gemm.lanes
    return lanes * even_share(divide_up(columns, lanes), nn_kernels(context).gemm.widest_panel // lanes)


cdef Py_ssize_t packed_size(Context* context, Py_ssize_t depth, Py_ssize_t columns) noexcept nogil:
    """A packed matrix is laid out as [panel][depth][column]."""
    return depth * round_up(columns, panel_for(context, columns))


cdef Py_ssize_t point_at_rows(Product* product, Block* block, Py_ssize_t row, GemmArgs* strip) noexcept nogil:
    cdef Py_ssize_t r
    strip.next_shift = strip.rows * product.left_step
    for r in range(strip.rows):
        strip.left[r] = block.left + (row + r) * product.left_step + block.offset
    return product.rows


cdef void pack_rows(Product* product, Block* block, float* target) noexcept nogil:
    nn_kernels(product.context).gemm.pack(
        block.right + block.offset * product.right_step + block.first_column, product.right_step, block.depth,
        block.columns, target, product.panel, block.depth * product.panel,
    )


cdef void pack_columns(Product* product, Block* block, float* target) noexcept nogil:
    """For a right matrix that is stored transposed."""
    cdef Py_ssize_t panel = product.panel, x = 0, width
    while x < block.columns:
        width = min(panel, block.columns - x)
        if width < panel:
            memset(target, 0, block.depth * panel * sizeof(float))
        tensor_kernels(product.context).transpose.by_size[4](
            block.right + (block.first_column + x) * product.right_step + block.offset, product.right_step,
            target, panel, width, block.depth,
        )
        x, target = x + panel, target + block.depth * panel


cdef Py_ssize_t place_right(Plan* plan, Block* block, GemmArgs* strip) noexcept nogil:
    """Returns how many bytes further on the next block lies, if it is worth fetching."""
    cdef Product* product = plan.product
    cdef Py_ssize_t whole = product.runs * product.depth, panel = product.panel
    cdef Py_ssize_t start = block.first_run * product.depth + block.offset, depth = block.runs * block.depth
    strip.panel = strip.right_step = panel
    if product.pack == NULL:
        strip.right = block.right + block.first_column * whole + start * panel
        strip.panel_step = whole * panel
        if depth == whole and plan.across == 1:
            return 0
        return 4 * (depth * panel if start + depth < whole else plan.columns * whole - start * panel)
    # The tile reads whole vectors, so in place it needs some of the matrix to lie beyond the block.
    if plan.in_place and (whole - start - depth) * product.right_step >= nn_kernels(product.context).gemm.lanes:
        strip.right = block.right + start * product.right_step + block.first_column
        strip.right_step, strip.panel_step = product.right_step, panel
    else:
        strip.right, strip.panel_step = block.spare + SPARE, depth * panel
        product.pack(product, block, strip.right)
    return 0


cdef void multiply_strips(
    Product* product, GemmArgs* strip, Py_ssize_t count, Py_ssize_t fetched, bint last
) noexcept nogil:
    """Each strip's fetching starts `fetched` bytes after that of the one before."""
    cdef Py_ssize_t step = strip.next_shift, i, r
    for i in range(count):
        strip.shift, strip.next_shift = i * step, (i + 1) * step
        nn_kernels(product.context).gemm.multiply(strip)
        if last and strip.columns == strip.out_step:
            finish(product.context, &product.epilogue, strip.out, NULL, 0, strip.rows * strip.columns)
        elif last and product.epilogue.rest.function != IDENTITY:
            for r in range(strip.rows):
                finish(product.context, &product.epilogue, strip.out, NULL, r * strip.out_step, strip.columns)
        strip.out += strip.rows * strip.out_step
        strip.fetch += fetched
        if strip.addend != NULL:
            strip.addend += strip.rows * strip.out_step
        if strip.row_bias != NULL:
            strip.row_bias += strip.rows


cdef void pass_over(
    Plan* plan, Block* block, Py_ssize_t row, Py_ssize_t end, Py_ssize_t out_at, Py_ssize_t bias_at
) noexcept nogil:
    """Multiply one block by the rows from `row` to `end`."""
    cdef Product* product = plan.product
    cdef bint first = block.first_run == 0 and block.offset == 0
    cdef bint last = block.first_run + block.runs == product.runs
    last &= block.offset + block.depth == product.depth
    cdef float* table[MOST_RUNS * MR + SLACK]
    cdef GemmArgs strip
    cdef Py_ssize_t ahead = place_right(plan, block, &strip), strips = divide_up(end - row, MR)
    cdef Py_ssize_t depth = block.runs * block.depth, pace = divide_up(4 * MR * product.panel, depth)
    cdef Py_ssize_t share = min(divide_up(4 * product.panel, min(strips, FETCHERS)), LINE)
    cdef Py_ssize_t fetchers = divide_up(4 * product.panel, share) if ahead else 0
    cdef Py_ssize_t i = 0, count, fetched, r, at
    strip.left, strip.runs, strip.depth = table, block.runs, block.depth
    strip.columns, strip.out_step = block.columns, product.out_step
    strip.clamp = product.epilogue.clamp if last else no_clamp()
    strip.row_bias = strip.column_bias = strip.addend = NULL
    if first and product.bias != NULL and not product.bias_by_row:
        strip.column_bias = product.bias + bias_at + block.first_column
    for r in range(SLACK):
        table[block.runs * MR + r] = block.left
    while i < strips:
        # Only the last few strips are short, and none by much: a tile of one or two rows is slow.
        strip.rows = MR if strips - i > 3 else divide_up(end - row, strips - i)
        at = out_at + row * product.out_step + block.first_column
        strip.out = product.out + at
        if not first:
            strip.addend = strip.out
        elif product.residual != NULL:
            strip.addend = product.residual + at
        if first and product.bias != NULL and product.bias_by_row:
            strip.row_bias = product.bias + bias_at + row
        strip.fetch, strip.pace, strip.fetch_step, fetched = <char*> strip.right, 0, 0, 0
        if i < fetchers:  # the first strips fetch the next block, each its share for a row of a panel
            strip.fetch += ahead + i * share * depth
            strip.pace, strip.fetch_step, fetched = share, 4 * strip.panel_step, share * depth
        elif first and block.columns == product.out_step:  # the others, the next strip's residual or output
            strip.fetch = <char*> (strip.out if strip.addend == NULL else strip.addend)
            strip.pace, strip.fetch_step, fetched = pace, 4 * MR * product.panel, 4 * MR * block.columns
            strip.fetch += fetched
        count = min(product.point(product, block, row, &strip), strips - i - 3)
        count = max(min(count, fetchers - i) if i < fetchers else count, 1)
        multiply_strips(product, &strip, count, fetched, last)
        row, i = row + count * strip.rows, i + count


cdef void carry(
    Product* product, float* out, Py_ssize_t rows, Py_ssize_t columns, double* totals, bint back
) noexcept nogil:
    """Move the sums so far from `out` into `totals`, or with `back` move the totals into `out`."""
    cdef Py_ssize_t y, x
    cdef double total
    for y in range(rows):
        for x in range(columns):
            total = totals[y * columns + x] + out[y * product.out_step + x]
            totals[y * columns + x] = 0 if back else total
            out[y * product.out_step + x] = <float> total if back else 0


cdef void run_task(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef Plan* plan = <Plan*> argument
    cdef Product* product = plan.product
    cdef Py_ssize_t row = task // plan.across % plan.down * plan.rows
    cdef Py_ssize_t end = min(row + plan.rows, product.rows)
    cdef Py_ssize_t index = task // (plan.across * plan.down), out_at = 0, bias_at = 0, i
    cdef Steps* steps
    cdef Block block
    cdef int axis
    block.left, block.right = product.left, product.right
    for axis in range(product.batch_axes - 1, -1, -1):
        steps = &product.batch[axis]
        i, index = index % steps.count, index // steps.count
        block.left, block.right = block.left + i * steps.left, block.right + i * steps.right
        out_at, bias_at = out_at + i * steps.out, bias_at + i * steps.bias
    block.first_column = task % plan.across * plan.columns
    block.columns = min(plan.columns, product.columns - block.first_column)
    block.spare = plan.scratch + worker * plan.scratch_step
    block.first_run = block.offset = 0
    cdef float* out = product.out + out_at + row * product.out_step + block.first_column
    cdef double* totals = plan.totals + worker * plan.rows * plan.columns if plan.totals != NULL else NULL
    cdef Py_ssize_t left = product.runs * product.depth, terms = 0  # still to add, and added in float32
    while block.first_run < product.runs and keep_going(product.context, worker):
        block.runs = min(plan.runs, product.runs - block.first_run)
        block.depth = min(plan.depth, product.depth - block.offset)
        left -= block.runs * block.depth
        if totals != NULL and (terms >= LONG_SUM or left == 0):  # the last block applies the activation
            carry(product, out, end - row, block.columns, totals, left == 0)
            terms = 0
        pass_over(plan, &block, row, end, out_at, bias_at)
        terms += block.runs * block.depth
        block.offset += block.depth
        if block.offset == product.depth:
            block.first_run, block.offset = block.first_run + block.runs, 0


cdef double cut(
    Plan* plan, Py_ssize_t across, Py_ssize_t down, Py_ssize_t products, int threads
) noexcept nogil:
    """Cut each product into about this many tasks. Returns how long the busiest thread would take."""
    cdef Product* product = plan.product
    plan.columns = round_up(divide_up(product.columns, across), product.panel)
    plan.rows = divide_up(product.rows, down)
    if plan.rows < MR or plan.rows > 8 * MR:
        plan.rows = round_up(plan.rows, MR)
    plan.across, plan.down = divide_up(product.columns, plan.columns), divide_up(product.rows, plan.rows)
    # Beside its arithmetic, a task fetches or packs its columns and fetches its rows.
    cdef double task = (plan.rows + (8.0 if product.pack == NULL else 32.0)) * (plan.columns + 32.0)
    return task * divide_up(products * plan.across * plan.down, threads)


cdef void divide(Plan* plan, Py_ssize_t products, int threads) noexcept nogil:
    """Choose the blocks, and then cut them further until the threads get equal shares."""
    cdef Product* product = plan.product
    cdef Py_ssize_t panels = divide_up(product.columns, product.panel)
    plan.in_place = product.pack == pack_rows and product.rows <= MR and product.depth <= KC * SHALLOW
    plan.depth = even_share(product.depth, SHALLOW if plan.in_place else KC)
    plan.runs = even_share(product.runs, min(KC // plan.depth, MOST_RUNS))
    cdef Py_ssize_t widest = min(WIDEST, BLOCK // (plan.runs * plan.depth))
    cdef Py_ssize_t across = divide_up(panels, max(widest // product.panel, 1))
    cdef Py_ssize_t down = divide_up(product.rows, ROWS_IF_PACKED if product.pack == NULL else ROWS_TO_PACK)
    cdef Py_ssize_t rounds, more, i
    cdef Py_ssize_t[2] downs
    cdef double least = cut(plan, across, down, products, threads), time
    cdef Plan trial = plan[0]
    if threads == 1 or products * across * down >= 8 * threads:
        return
    for more in range(across, min(across + threads, panels + 1)):
        rounds = divide_up(products * more * down, threads)
        downs[0], downs[1] = rounds * threads // (products * more), round_up(down, threads)
        for i in range(2):
            time = cut(&trial, more, downs[i], products, threads)
            if time < least:
                least, plan[0] = time, trial


cdef void multiply(Product* product) noexcept nogil:
    """`out` overlaps nothing. With `pack` there is only one run."""
    cdef Context* context = product.context
    cdef Py_ssize_t products = 1
    cdef int axis
    for axis in range(product.batch_axes):
        products *= product.batch[axis].count
    if products == 0 or product.rows == 0 or product.columns == 0:
        return
    # Reading the right matrix takes about as long as multiplying a dozen rows by it.
    cdef double work = (product.rows + 12.0) * products * product.columns * product.runs * product.depth
    cdef int threads = threads_for(context, nanoseconds_for(context, work))
    cdef Plan plan
    plan.product, product.panel = product, panel_for(context, product.columns)
    divide(&plan, products, threads)
    plan.scratch_step = SPARE + (0 if product.pack == NULL else round_up(plan.depth * plan.columns, LINE))
    plan.scratch = <float*> reserve(context, threads * plan.scratch_step * sizeof(float))
    plan.totals = NULL
    if product.runs * product.depth > LONG_SUM:
        plan.totals = <double*> allocate(context, 8.0 * threads * plan.rows * plan.columns)
    if not context.out_of_memory:
        share_tasks(context, run_task, &plan, products * plan.down * plan.across, threads)
    release(<char*> plan.totals)
    release(<char*> plan.scratch)


cdef float* packed_floats(
    Context* context, cnp.ndarray packed, Py_ssize_t groups, Py_ssize_t depth, Py_ssize_t columns
) except NULL:
    """The data of (groups, panels, depth, columns of a panel)."""
    if cnp.PyArray_NDIM(packed) != 4 or cnp.PyArray_DIM(packed, 3) != panel_for(context, columns):
        raise ValueError("the weights were not packed for the active tier")
    return floats_of(packed, groups * packed_size(context, depth, columns))
