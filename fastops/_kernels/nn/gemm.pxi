"""The loops around the GEMM micro-kernel, shared by matmul, linear layers and convolution.

The names are those of BLIS. A block of KC x NC values of the right matrix is packed into panels of NR columns
and stays in the second-level cache. A task's MC rows of the left matrix pass over it in slivers of MR rows,
read where they lie through a table of pointers: that is what lets a convolution go without an im2col buffer.
How the sums are split depends on the shapes only, never on the threads.
"""

from libc.string cimport memset

from fastops._kernels.core.caches cimport L1_BYTES, L2_BYTES
from fastops._kernels.core.context cimport LINE, Context, divide_up, round_up
from fastops._kernels.core.drivers cimport keep_going, threads_for
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.workspace cimport Workspace, carve, carve_zeros, measuring
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.epilogue cimport apply_epilogue, has_pass, no_clamp
from fastops._kernels.nn.gemm cimport (
    MOST_RUNS, SPARE_FLOATS, BatchAxis, GemmBlock, GemmBlocking, GemmData, GemmJob, GemmPlan,
)
from fastops._kernels.nn.micro.gemm cimport MR, SLACK, GemmArgs
from fastops._kernels.tensor.dispatch cimport tensor_kernels


cdef enum:
    KC = L1_BYTES * 3 // 8 // (4 * MR)  # 512: a sliver this deep stays in the first-level cache
    NARROW_ROW = 64  # floats; a matrix whose rows lie no further apart is one stream
    KC_IN_PLACE = 16  # for a matrix that is read in place, each of whose rows is a stream to the prefetcher
    DEEPEST_IN_PLACE = 8192  # beyond it, the sums of so short blocks would lose too many digits
    BLOCK_FLOATS = L2_BYTES // 2 // 4  # KC x NC
    NC = 1024  # at most SPARE_FLOATS
    MC_IF_PACKED = 288  # the outputs of so many rows stay in cache from one block to the next
    MC_IF_PACKING = 2048  # here each task packs for itself
    FETCHERS = 32  # slivers; fewer would ask more of the memory than it delivers meanwhile
    LAST_SLIVERS = 3  # share the rows that are left over, since a tile of one or two rows is slow
    LONG_GEMM_SUM = 64 * KC  # terms, after which the float32 sums are put aside in float64

# The terms of the cost rules. All are estimates.
cdef enum:
    FMAS_PER_NANOSECOND = 6  # of vectors
    READING_IN_ROWS = 12  # reading the right matrix takes as long as multiplying so many rows by it
    FETCHING_IN_ROWS = 8  # and so does a task's fetching of its packed columns,
    PACKING_IN_ROWS = 32  # or its packing of them
    FETCHING_IN_COLUMNS = 32  # a task's fetching of its rows
    EVEN_ENOUGH = 8  # tasks for each thread, with which the last round hardly matters


cdef inline Py_ssize_t even_share(Py_ssize_t total, Py_ssize_t most) noexcept nogil:
    """Return the size of the fewest equal parts of `total` that are no larger than `most`."""
    return divide_up(total, divide_up(total, most)) if total > 0 else 1


cdef int gemm_threads(Context* context, double multiplications) noexcept nogil:
    """Return the threads worth using on a matrix product with so many multiplications."""
    return threads_for(context, multiplications / (FMAS_PER_NANOSECOND * nn_kernels(context).gemm.lanes))


cdef Py_ssize_t nr_for(Context* context, Py_ssize_t columns) noexcept nogil:
    """Return the width of the fewest equal panels of whole vectors that hold so many columns."""
    cdef Py_ssize_t lanes = nn_kernels(context).gemm.lanes
    return lanes * even_share(divide_up(columns, lanes), nn_kernels(context).gemm.most_nr // lanes)


cdef Py_ssize_t packed_size(Context* context, Py_ssize_t depth, Py_ssize_t columns) noexcept nogil:
    """Return the floats in a packed matrix, which is laid out as [panel][depth][column]."""
    return depth * round_up(columns, nr_for(context, columns))


cdef Py_ssize_t point_at_rows(GemmJob* job, GemmBlock* block, Py_ssize_t row, GemmArgs* args) noexcept nogil:
    """Serve as `GemmPlan.point` for a left matrix whose rows lie `left_step` apart."""
    cdef Py_ssize_t step = job.plan.left_step, r
    args.next_shift = args.rows * step
    for r in range(args.rows):
        args.left[r] = block.left + (row + r) * step + block.offset
    return job.plan.rows


cdef void pack_rows(GemmJob* job, GemmBlock* block, float* target) noexcept nogil:
    """Serve as `GemmPlan.pack` for a right matrix whose rows are contiguous."""
    cdef GemmPlan* plan = job.plan
    nn_kernels(job.context).gemm.pack(
        block.right + block.offset * plan.right_step + block.first_column, plan.right_step, block.depth,
        block.columns, target, plan.nr, block.depth * plan.nr,
    )


cdef void pack_columns(GemmJob* job, GemmBlock* block, float* target) noexcept nogil:
    """Serve as `GemmPlan.pack` for a right matrix whose columns are contiguous."""
    cdef Py_ssize_t nr = job.plan.nr, step = job.plan.right_step, x = 0, width
    while x < block.columns:
        width = min(nr, block.columns - x)
        if width < nr:
            memset(target, 0, block.depth * nr * sizeof(float))
        tensor_kernels(job.context).transpose.by_size[4](
            block.right + (block.first_column + x) * step + block.offset, step, target, nr, width, block.depth
        )
        x, target = x + nr, target + block.depth * nr


cdef Py_ssize_t point_at_block(GemmJob* job, GemmBlock* block, GemmArgs* args) noexcept nogil:
    """Point `args` at a block of the right matrix, packing it if need be.

    Returns how many bytes further on the next block lies, or 0 if that is not worth fetching.
    """
    cdef GemmPlan* plan = job.plan
    cdef Py_ssize_t whole = plan.runs * plan.depth, nr = plan.nr
    cdef Py_ssize_t start = block.first_run * plan.depth + block.offset, depth = block.runs * block.depth
    args.nr = args.right_step = nr
    if plan.pack == NULL:
        args.right = block.right + block.first_column * whole + start * nr
        args.panel_step = whole * nr
        if plan.rows == 1 or depth == whole and plan.blocking.across == 1:
            return 0
        return 4 * (depth * nr if start + depth < whole else plan.blocking.nc * whole - start * nr)
    # The tile reads whole vectors, so in place it needs some of the matrix to lie beyond the block.
    cdef Py_ssize_t lanes = nn_kernels(job.context).gemm.lanes
    if plan.in_place and (block.columns % lanes == 0 or (whole - start - depth) * plan.right_step >= lanes):
        args.right = block.right + start * plan.right_step + block.first_column
        args.right_step, args.panel_step = plan.right_step, nr
    else:
        args.right, args.panel_step = block.spare + SPARE_FLOATS, depth * nr
        plan.pack(job, block, args.right)
    return 0


cdef inline void point_at_outputs(
    GemmPlan* plan, GemmData* data, Py_ssize_t row, Py_ssize_t column, bint first, GemmArgs* args
) noexcept nogil:
    """Point `args` at a sliver's outputs, and at what is added to its sums.

    The `first` block adds the residual and the bias, and each later one the sums so far.
    """
    cdef Py_ssize_t at = row * plan.out_step + column
    args.out = args.addend = data.out + at
    args.row_bias = args.column_bias = NULL
    if first:
        args.addend = data.residual + at if data.residual != NULL else NULL
        if data.bias != NULL and plan.bias_by_row:
            args.row_bias = data.bias + row
        elif data.bias != NULL:
            args.column_bias = data.bias + column


cdef inline Py_ssize_t fetch_next_block(GemmArgs* args, Py_ssize_t offset, Py_ssize_t share) noexcept nogil:
    """Let a sliver fetch `share` bytes for each row of a panel, from `offset` bytes past this block's start.

    Returns how many bytes further on the next sliver's fetching starts.
    """
    args.fetch, args.pace, args.fetch_step = <char*> args.right + offset, share, 4 * args.panel_step
    return share * args.runs * args.depth


cdef inline Py_ssize_t fetch_next_outputs(GemmArgs* args, Py_ssize_t pace) noexcept nogil:
    """Let a sliver fetch the next one's residual, or else its outputs. Returns as `fetch_next_block` does."""
    cdef Py_ssize_t size = 4 * MR * args.columns
    args.fetch = <char*> (args.out if args.addend == NULL else args.addend) + size
    args.pace, args.fetch_step = pace, 4 * MR * args.nr
    return size


cdef void multiply_slivers(
    GemmJob* job, GemmArgs* args, Py_ssize_t count, Py_ssize_t fetched, bint activates
) noexcept nogil:
    """Multiply `count` slivers that share their pointers. Each fetches `fetched` bytes past the last."""
    cdef Py_ssize_t step = args.next_shift, i, r
    for i in range(count):
        args.shift, args.next_shift = i * step, (i + 1) * step
        nn_kernels(job.context).gemm.multiply(args)
        if activates and args.columns == args.out_step:
            apply_epilogue(job.context, &job.plan.epilogue, args.out, NULL, 0, args.rows * args.columns)
        elif activates:
            for r in range(args.rows):
                apply_epilogue(
                    job.context, &job.plan.epilogue, args.out, NULL, r * args.out_step, args.columns
                )
        args.out += args.rows * args.out_step
        args.fetch += fetched
        if args.addend != NULL:
            args.addend += args.rows * args.out_step
        if args.row_bias != NULL:
            args.row_bias += args.rows


cdef void multiply_block(
    GemmJob* job, GemmData* data, GemmBlock* block, Py_ssize_t row, Py_ssize_t end
) noexcept nogil:
    """Add the product of one block with the left matrix's rows from `row` to `end`: BLIS's macro-kernel.

    `data` is that of one product of the batch. The first block along the depth overwrites the outputs, and
    the last applies the activation. Meanwhile the first slivers fetch the next block, each its share of every
    row of a panel, and the others fetch the outputs of the sliver that follows.
    """
    cdef GemmPlan* plan = job.plan
    cdef bint first = block.first_run == block.start_run and block.offset == 0
    cdef bint last = block.first_run + block.runs == block.end_run
    last &= block.offset + block.depth == plan.depth
    cdef float* table[MOST_RUNS * MR + SLACK]
    cdef GemmArgs args
    cdef Py_ssize_t i = 0, count, fetched, r
    args.left, args.runs, args.depth = table, block.runs, block.depth
    args.columns, args.out_step = block.columns, plan.out_step
    args.clamp = plan.epilogue.clamp if last else no_clamp()
    for r in range(SLACK):
        table[block.runs * MR + r] = block.left

    cdef Py_ssize_t next_block = point_at_block(job, block, &args), slivers = divide_up(end - row, MR)
    cdef Py_ssize_t depth = block.runs * block.depth, pace = divide_up(4 * MR * plan.nr, depth)
    cdef Py_ssize_t share = min(divide_up(4 * plan.nr, min(slivers, FETCHERS)), LINE)
    cdef Py_ssize_t fetchers = divide_up(4 * plan.nr, share) if next_block else 0

    while i < slivers:
        args.rows = MR if slivers - i > LAST_SLIVERS else divide_up(end - row, slivers - i)
        point_at_outputs(plan, data, row, block.first_column, first, &args)
        if i < fetchers:
            fetched = fetch_next_block(&args, next_block + i * share * depth, share)
        elif first and block.columns == plan.out_step:
            fetched = fetch_next_outputs(&args, pace)
        else:
            args.fetch, args.pace, args.fetch_step, fetched = <char*> args.right, 0, 0, 0
        count = min(plan.point(job, block, row, &args), slivers - i - LAST_SLIVERS)
        count = max(min(count, fetchers - i) if i < fetchers else count, 1)
        multiply_slivers(job, &args, count, fetched, last and has_pass(&plan.epilogue))
        row, i = row + count * args.rows, i + count


cdef void carry_sums(
    float* out, Py_ssize_t out_step, Py_ssize_t rows, Py_ssize_t columns, double* totals, bint back
) noexcept nogil:
    """Move the sums so far from `out` into `totals`, or with `back` move the totals into `out`."""
    cdef Py_ssize_t y, x
    cdef double total
    for y in range(rows):
        for x in range(columns):
            total = totals[y * columns + x] + out[y * out_step + x]
            totals[y * columns + x] = 0 if back else total
            out[y * out_step + x] = <float> total if back else 0


cdef inline GemmData product_data(GemmJob* job, Py_ssize_t index) noexcept nogil:
    """Return the data of the product with this index in the flattened batch."""
    cdef GemmData data = job.data
    cdef BatchAxis* steps
    cdef Py_ssize_t i
    cdef int axis
    for axis in range(job.plan.batch_axes - 1, -1, -1):
        steps = &job.plan.batch[axis]
        i, index = index % steps.count, index // steps.count
        data.left += i * steps.left
        data.right += i * steps.right
        data.out += i * steps.out
        if data.residual != NULL:
            data.residual += i * steps.out
        if data.bias != NULL:
            data.bias += i * steps.bias
    return data


cdef void gemm_task(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    """Make up to MC x NC outputs of one product, block by block along the depth."""
    cdef GemmJob* job = <GemmJob*> argument
    cdef GemmPlan* plan = job.plan
    cdef GemmBlocking* blocking = &plan.blocking
    cdef Py_ssize_t each = blocking.across * blocking.down, product = task // each
    if plan.batch_axes == 1 and plan.batch[0].out < plan.out_step:
        # The products share cache lines, as the groups of a channels-last layer do, so they take turns.
        product, task = task % plan.batch[0].count, task // plan.batch[0].count
    cdef GemmData data = product_data(job, product)
    cdef Py_ssize_t row = task // blocking.across % blocking.down * blocking.mc
    cdef Py_ssize_t end = min(row + blocking.mc, plan.rows)
    cdef GemmBlock block
    block.left, block.right = data.left, data.right
    block.first_column = task % blocking.across * blocking.nc
    block.columns = min(blocking.nc, plan.columns - block.first_column)
    block.spare = job.scratch + worker * plan.scratch_step
    block.product, block.start_run, block.end_run = product, 0, plan.runs
    if plan.trim != NULL:
        plan.trim(job, &block)
    block.first_run, block.offset = block.start_run, 0
    cdef float* out = data.out + row * plan.out_step + block.first_column
    cdef double* totals = job.totals + worker * blocking.mc * blocking.nc if job.totals != NULL else NULL
    cdef Py_ssize_t to_add = (block.end_run - block.start_run) * plan.depth, in_float32 = 0  # terms
    if to_add <= LONG_GEMM_SUM:
        totals = NULL
    while block.first_run < block.end_run and keep_going(job.context, worker):
        block.runs = min(blocking.runs, block.end_run - block.first_run)
        block.depth = min(blocking.kc, plan.depth - block.offset)
        to_add -= block.runs * block.depth
        if totals != NULL and (in_float32 >= LONG_GEMM_SUM or to_add == 0):  # the last block activates
            carry_sums(out, plan.out_step, end - row, block.columns, totals, to_add == 0)
            in_float32 = 0
        multiply_block(job, &data, &block, row, end)
        in_float32 += block.runs * block.depth
        block.offset += block.depth
        if block.offset == plan.depth:
            block.first_run, block.offset = block.first_run + block.runs, 0


cdef double cut_products(
    GemmPlan* plan, GemmBlocking* blocking, Py_ssize_t across, Py_ssize_t down, Py_ssize_t products
) noexcept nogil:
    """Cut each product into about this many tasks. Returns how long the busiest thread would take."""
    blocking.nc = round_up(divide_up(plan.columns, across), plan.nr)
    blocking.mc = divide_up(plan.rows, down)
    if blocking.mc < MR or blocking.mc > 8 * MR:
        blocking.mc = round_up(blocking.mc, MR)
    blocking.across, blocking.down = divide_up(plan.columns, blocking.nc), divide_up(plan.rows, blocking.mc)
    cdef double rows = blocking.mc + (FETCHING_IN_ROWS if plan.pack == NULL else PACKING_IN_ROWS)
    cdef double task = rows * (blocking.nc + FETCHING_IN_COLUMNS)
    return task * divide_up(products * blocking.across * blocking.down, plan.threads)


cdef void choose_blocking(GemmPlan* plan, Py_ssize_t products) noexcept nogil:
    """Choose blocks that fit the caches, and then cut them further until the threads get equal shares."""
    cdef GemmBlocking* blocking = &plan.blocking
    cdef Py_ssize_t panels = divide_up(plan.columns, plan.nr), threads = plan.threads
    plan.in_place = plan.pack == pack_rows and plan.rows <= MR
    cdef bint one_stream = plan.in_place and 0 < plan.right_step <= NARROW_ROW
    plan.in_place &= one_stream or plan.depth <= DEEPEST_IN_PLACE
    blocking.kc = even_share(plan.depth, KC_IN_PLACE if plan.in_place and not one_stream else KC)
    blocking.runs = even_share(plan.runs, min(KC // blocking.kc, MOST_RUNS))
    cdef Py_ssize_t widest = min(NC, BLOCK_FLOATS // (blocking.runs * blocking.kc))
    if plan.rows == 1 and plan.pack == NULL:  # no block is read twice, so none need fit the cache
        widest = NC
    cdef Py_ssize_t across = divide_up(panels, max(widest // plan.nr, 1))
    cdef Py_ssize_t down = divide_up(plan.rows, MC_IF_PACKED if plan.pack == NULL else MC_IF_PACKING)
    cdef Py_ssize_t rounds, more, i
    cdef Py_ssize_t[2] downs
    cdef double least = cut_products(plan, blocking, across, down, products), time
    cdef GemmBlocking trial = blocking[0]
    if threads == 1 or products * across * down >= EVEN_ENOUGH * threads:
        return
    for more in range(across, min(across + threads, panels + 1)):
        rounds = divide_up(products * more * down, threads)
        downs[0], downs[1] = rounds * threads // (products * more), round_up(down, threads)
        for i in range(2):
            time = cut_products(plan, &trial, more, downs[i], products)
            if time < least:
                least, blocking[0] = time, trial


cdef void carve_gemm(GemmJob* job, Workspace* workspace) noexcept nogil:
    cdef GemmPlan* plan = job.plan
    job.scratch = <float*> carve(workspace, 4.0 * plan.threads * plan.scratch_step)
    job.totals = NULL
    if plan.runs * plan.depth > LONG_GEMM_SUM:
        job.totals = <double*> carve_zeros(
            workspace, 8.0 * plan.threads * plan.blocking.mc * plan.blocking.nc
        )


cdef void prepare_gemm(GemmPlan* plan, Context* context) noexcept nogil:
    """Complete a plan that describes its product, whose depth is not 0."""
    cdef Py_ssize_t products = 1
    cdef int axis
    for axis in range(plan.batch_axes):
        products *= plan.batch[axis].count
    plan.nr, plan.tasks, plan.threads, plan.workspace = nr_for(context, plan.columns), 0, 1, 0
    plan.trim = NULL
    if products == 0 or plan.rows == 0 or plan.columns == 0:
        return
    cdef double rows = plan.rows + READING_IN_ROWS
    plan.threads = gemm_threads(context, rows * products * plan.columns * plan.runs * plan.depth)
    choose_blocking(plan, products)
    plan.tasks, plan.scratch_step = products * plan.blocking.down * plan.blocking.across, SPARE_FLOATS
    if plan.pack != NULL:
        plan.scratch_step += round_up(plan.blocking.kc * plan.blocking.nc, LINE)
    cdef Workspace workspace = measuring()
    cdef GemmJob job
    job.plan = plan
    carve_gemm(&job, &workspace)
    plan.workspace = workspace.size


cdef void run_gemm(
    GemmPlan* plan, Context* context, GemmData data, void* owner, Workspace workspace
) noexcept nogil:
    """Multiply, in the rest of `workspace`. `out` overlaps nothing, except that it may be the residual."""
    cdef GemmJob job = GemmJob(plan, context, data, owner, NULL, NULL)
    if plan.tasks:
        carve_gemm(&job, &workspace)
        share_tasks(context, gemm_task, &job, plan.tasks, plan.threads)
