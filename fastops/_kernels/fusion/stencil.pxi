"""A filter's slices. Along every axis but x, a border is only a matter of which rows the kernel is given.

The kernels, and the order of their terms, are those of the filters themselves, so the bits are too.
"""

cimport numpy as cnp

from fastops._kernels.core.borders cimport Mode, border_index
from fastops._kernels.core.context cimport Context
from fastops._kernels.core.micro.convert cimport (
    BLOCK, F32, F64, NARROWED, ROUNDED, UNROUNDED, Store, Type, size_of,
)
from fastops._kernels.filters.dispatch cimport filter_kernels
from fastops._kernels.filters.drivers cimport prepared_weights_of
from fastops._kernels.filters.micro.box cimport DIRECT_BOX, BoxKernels, Divisor
from fastops._kernels.filters.micro.correlate1d cimport Taps
from fastops._kernels.filters.micro.correlate_nd cimport Stencil
from fastops._kernels.fusion.stage cimport (
    AXES, BOX_COLUMNS, BOX_ROW, DENSE, EXTREME, EXTREME_COLUMNS, EXTREME_ROW, FOLD_COLUMNS, FOLD_ROW, MEAN,
    NO_BORDER, RANK, SOBEL, WEIGHTED_SUM, Borders, Operand, Operation, Progress, StencilPlan, Worker,
)
from fastops._kernels.morphology.dispatch cimport morphology_kernels
from fastops._kernels.morphology.drivers cimport plan_selection
from fastops._kernels.morphology.micro.minmax_filter cimport Across, Operands
from fastops._kernels.morphology.micro.rank_network cimport Network
from fastops._kernels.morphology.rank_filter cimport NetworkPlan
from fastops._kernels.simd.prefetch cimport Ahead
from fastops._kernels.tensor.dispatch cimport tensor_kernels


cdef extern from "<cfenv>" nogil:
    int FE_OVERFLOW, FE_UNDERFLOW
    int feclearexcept(int flags)
    int fetestexcept(int flags)

cdef enum:
    SPARE_ROWS = BLOCK - 1
    LONGEST_BOX = 31  # a longer one has more than one level of partial sums

cdef Py_ssize_t THE_CONSTANT = -(<Py_ssize_t> 1 << 59)  # an offset that shows in any sum of AXES others

cdef dict METHODS = {
    "weighted_sum": WEIGHTED_SUM, "fold_row": FOLD_ROW, "mean": MEAN, "box_row": BOX_ROW, "extreme": EXTREME,
    "extreme_row": EXTREME_ROW, "rank": RANK, "sobel": SOBEL, "fold_columns": FOLD_COLUMNS,
    "box_columns": BOX_COLUMNS, "extreme_columns": EXTREME_COLUMNS, "dense": DENSE,
}
cdef dict STORES = {"unrounded": UNROUNDED, "rounded": ROUNDED, "narrowed": NARROWED}
cdef dict EXCEPTIONS = {"": 0, "overflow": FE_OVERFLOW, "range": FE_OVERFLOW | FE_UNDERFLOW}

BLOCK_ROWS, LONGEST_FUSED_BOX = <int> BLOCK, <int> LONGEST_BOX


cdef int unpack_stencil(StencilPlan* plan, object given, Context* context, list kept) except -1:
    """Fill a plan from a `Kernel` of `_fusion/stencils.py`."""
    cdef cnp.ndarray cells = cnp.PyArray_FROM_OTF(given.cells, cnp.NPY_INTP, cnp.NPY_ARRAY_IN_ARRAY)
    stencil = given.stencil
    kept += [cells, given]
    plan.method, plan.block_axis = METHODS[given.method], given.block_axis
    plan.kind = <Type> <int> type_of(stencil.work)
    plan.cells, plan.cell_count = <Py_ssize_t*> cells.data, len(cells)
    plan.size, plan.height, plan.choice = given.size, given.height, stencil.choice
    plan.exact, plan.divides = stencil.exact, stencil.divides
    plan.store, plan.watched = <Store> <int> STORES[stencil.store], EXCEPTIONS[stencil.watched]
    if stencil.weights is not None:
        plan.weights = prepared_weights_of(stencil.weights)
    if given.values is not None:
        plan.values = cnp.PyArray_DATA(<cnp.ndarray?> given.values)
    if plan.method == RANK:
        plan.network = <NetworkPlan*> kept_zeros(kept, sizeof(NetworkPlan))
        plan_selection(plan.network, context, plan.kind, plan.cell_count, plan.choice)
    return 0


cdef inline Taps taps_of(const StencilPlan* plan) noexcept nogil:
    """Return the weights with the zero that their sum starts from, which shows in a sum of zeros."""
    if plan.weights == NULL:
        return Taps(plan.values, plan.cell_count, 0, plan.exact, plan.store, 0.0)
    cdef void* values = plan.weights.values[plan.kind == F64]
    return Taps(values, plan.weights.size, plan.weights.symmetry, plan.exact, plan.store, -0.0)


cdef void box_means(
    Worker* worker, const StencilPlan* plan, void** out, Py_ssize_t count, Ahead ahead
) noexcept nogil:
    """Make a box's means. Along a row it adds its leftover pixels first, and then sums of four."""
    cdef BoxKernels* kernels = filter_kernels(worker.context).box
    cdef Divisor divisor = plan.weights.divisors[plan.kind == F64]
    cdef Py_ssize_t size = plan.size, element = size_of(plan.kind), k
    cdef void** rows = worker.pointers
    cdef char* first = <char*> rows[0]
    divisor.store = plan.store
    if plan.divides:
        divisor.high = 0
    if plan.method == BOX_COLUMNS:
        kernels.mean_columns[plan.kind == F64](rows, size, &divisor, out, count)
        return
    if plan.method == BOX_ROW:
        for k in range(min(size, <Py_ssize_t> DIRECT_BOX)):
            rows[k] = first + k * element
    if plan.method == BOX_ROW and size > DIRECT_BOX:
        kernels.add_four[<int> plan.kind](rows, worker.spare, count + (size // 4 - 1) * 4)
        for k in range(size % 4):
            rows[k] = first + (size - size % 4 + k) * element
        for k in range(size // 4):
            rows[size % 4 + k] = worker.spare + 4 * k * element
        size = size % 4 + size // 4
    kernels.mean[plan.kind == F64](rows, size, &divisor, out[0], count, ahead)


cdef void extremes(
    Worker* worker, const StencilPlan* plan, void** out, Py_ssize_t count, Ahead ahead
) noexcept nogil:
    """Make minima or maxima. Along a row, windows of 4, 16, ... pixels serve until few cover the size."""
    cdef Across across = morphology_kernels(worker.context).minmax_filter.across[<int> plan.kind]
    cdef Operands operands = Operands(worker.pointers, plan.cell_count, plan.values, plan.choice)
    cdef Py_ssize_t element = size_of(plan.kind), covered = 1, level = 0, k
    cdef char* first = <char*> worker.pointers[0]
    if plan.method == EXTREME_COLUMNS:
        operands.count = plan.size
        morphology_kernels(worker.context).minmax_filter.down[<int> plan.kind](&operands, out, count)
        return
    if plan.method == EXTREME_ROW:
        while plan.size > DIRECT_BOX * covered:
            for k in range(4):
                worker.pointers[k] = first + k * covered * element
            operands.count, covered, level = 4, 4 * covered, 1 - level
            first = worker.spare + level * worker.plan.row_bytes
            across(&operands, first, count + plan.size - covered, ahead)
        operands.count = (plan.size + covered - 1) // covered
        for k in range(operands.count):
            worker.pointers[k] = first + min(k * covered, plan.size - covered) * element
    across(&operands, out[0], count, ahead)


cdef void ranks(
    Worker* worker, const StencilPlan* plan, void* out, Py_ssize_t count, Ahead ahead
) noexcept nogil:
    """Select a rank. A window's maximum is NaN exactly where the result must be."""
    cdef NetworkPlan* chosen = plan.network
    cdef Network network = Network(
        &chosen.comparators[2 * chosen.first], chosen.length, chosen.wires, chosen.rank
    )
    cdef Operands operands = Operands(worker.pointers, plan.cell_count, NULL, True)
    worker.pointers[plan.cell_count] = worker.pointers[0]
    chosen.select(
        worker.pointers, &network, worker.spare + <int> SPARE_ROWS * worker.plan.row_bytes, out, count, ahead
    )
    if plan.kind == F32 or plan.kind == F64:
        morphology_kernels(worker.context).minmax_filter.across[<int> plan.kind](
            &operands, worker.spare, count, ahead
        )
        tensor_kernels(worker.context).pointwise.spread_nan[plan.kind == F64](worker.spare, out, count)


cdef void run_kernel(
    Worker* worker, const StencilPlan* plan, void** out, Py_ssize_t count, Ahead* ahead
) noexcept nogil:
    """Make one row, or BLOCK, from the rows in worker.pointers."""
    cdef Context* context = worker.context
    cdef bint wide = plan.kind == F64
    cdef void** rows = worker.pointers
    cdef Taps taps = taps_of(plan)
    cdef Stencil dense
    cdef Py_ssize_t span = plan.height + BLOCK - 1
    if plan.method == WEIGHTED_SUM:
        filter_kernels(context).correlate1d.weighted_sum[wide](rows, &taps, out[0], count, ahead[0])
    elif plan.method == FOLD_ROW:
        filter_kernels(context).correlate1d.fold_row[wide](rows[0], 1, &taps, out[0], count, ahead[0])
    elif plan.method == FOLD_COLUMNS:
        filter_kernels(context).correlate1d.fold_columns[wide](rows, &taps, out, count)
    elif plan.method == DENSE:
        dense = Stencil(
            plan.values, plan.cell_count // span, plan.height, plan.size, span, 1, plan.exact, plan.store
        )
        filter_kernels(context).correlate_nd.dense[wide](rows, &dense, out, count, ahead)
    elif plan.method == MEAN or plan.method == BOX_ROW or plan.method == BOX_COLUMNS:
        box_means(worker, plan, out, count, ahead[0])
    elif plan.method == RANK:
        ranks(worker, plan, out[0], count, ahead[0])
    elif plan.method == SOBEL:
        out[0], out[plan.choice] = out[plan.choice], out[0]  # the other two results go to spare rows
        filter_kernels(context).sobel.gradients[wide](rows, 1, out, count, ahead)
    else:
        extremes(worker, plan, out, count, ahead[0])


cdef void list_offsets(
    Worker* worker, const Operation* operation, int axis, Py_ssize_t start, Py_ssize_t wanted, Py_ssize_t stop
) noexcept nogil:
    """Fill the axis's table with the source's offsets for the outputs from `start` up to `stop`.

    It begins a halo before `start`. A block's rows before `wanted` or from `stop` on are surplus, and the
    entries that only they read repeat their neighbours.
    """
    cdef const Borders* borders = &operation.borders
    cdef const Operand* source = worker.plan.operands + operation.first_operand
    cdef Py_ssize_t* table = worker.tables + axis * worker.plan.longest_table
    cdef Py_ssize_t halo = borders.halo[axis], first = borders.first[axis] - worker.origin[axis]
    cdef Py_ssize_t length = borders.end[axis] - borders.first[axis], count = stop - start + 2 * halo, i, k
    for k in range(count):
        i = max(start + k, wanted) - halo
        if borders.modes[axis] != NO_BORDER:
            i = border_index(i - first, length, <Mode> borders.modes[axis])
            if i < 0:
                table[k] = THE_CONSTANT
                continue
            i += first
        table[k] = i * source.strides[axis] if axis else slice_offset(source, i)
    for k in range(BLOCK - 1):
        table[count + k] = table[count - 1]


cdef inline void point_at_rows(
    Worker* worker, const Operation* operation, const Progress* progress, const Py_ssize_t* at, int x
) noexcept nogil:
    """List in worker.pointers the source rows of the output row at `at`."""
    cdef const StencilPlan* plan = &operation.stencil
    cdef const Py_ssize_t* cell = plan.cells
    cdef const Py_ssize_t* tables[<int> AXES]
    cdef Py_ssize_t element = size_of(plan.kind), offset, k
    cdef char* base = worker.bases[operation.first_operand]
    cdef int axis
    for axis in range(x):
        tables[axis] = worker.tables + axis * worker.plan.longest_table + operation.borders.halo[axis]
        tables[axis] += at[axis] - progress.start[axis] if axis else 0
    for k in range(plan.cell_count):
        offset = (at[x] + cell[x]) * element
        for axis in range(x):
            offset += tables[axis][cell[axis]]
        worker.pointers[k] = operation.constant if offset < THE_CONSTANT // 2 else base + offset
        cell += x + 1


cdef void stencil_slices(Worker* worker, const Operation* operation, const Progress* progress) noexcept nogil:
    """Make the operation's next slice, or its next BLOCK if they lie along z."""
    cdef const StencilPlan* plan = &operation.stencil
    cdef const Operand* target = worker.plan.operands + operation.first_operand + 1
    cdef int ndim = worker.plan.ndim, x = ndim - 1, along = plan.block_axis, axis
    cdef Py_ssize_t slices = min(operation.period, progress.stop[0] - progress.next), rows, early, k
    cdef Py_ssize_t at[<int> AXES]
    cdef char* targets[<int> BLOCK]
    cdef void* out[<int> BLOCK]
    cdef Ahead ahead[<int> BLOCK]
    for k in range(BLOCK):
        ahead[k] = Ahead(worker.spare, worker.spare, 0, 0)
    first_row(progress, at, ndim)
    list_offsets(worker, operation, 0, at[0], progress.wanted[0], at[0] + slices)
    for axis in range(1, x):
        list_offsets(
            worker, operation, axis, progress.start[axis], progress.wanted[axis], progress.stop[axis]
        )
    for k in range(slices):
        targets[k] = worker.bases[operation.first_operand + 1] + slice_offset(target, at[0] + k)
    for k in range(1, BLOCK if along > 0 else 0):
        targets[k] = targets[0] + k * target.strides[along]
    if plan.watched and fetestexcept(plan.watched):
        feclearexcept(plan.watched)
    while True:
        rows = min(<Py_ssize_t> BLOCK, progress.stop[along] - at[along]) if along > 0 else slices
        early = progress.wanted[along] - at[along] if along >= 0 else 0
        for k in range(BLOCK):
            if early <= k < rows:
                out[k] = targets[k] + row_offset(target, at, ndim)
            else:
                out[k] = worker.spare + (k - (k >= rows)) * worker.plan.row_bytes
        if ndim == 2:  # with a constant, the loops over the axes vanish
            point_at_rows(worker, operation, progress, at, 1)
        elif ndim == 3:
            point_at_rows(worker, operation, progress, at, 2)
        else:
            point_at_rows(worker, operation, progress, at, x)
        if operation.operand_count > 2:
            ahead[0].source, ahead[0].source_size = address(worker, operation, 2, at), target[1].step
        if operation.operand_count > 3:
            ahead[0].target, ahead[0].target_size = address(worker, operation, 3, at), target[2].step
        run_kernel(worker, plan, out, progress.stop[x] - progress.start[x], ahead)
        if not next_row(progress, at, ndim, along, BLOCK):
            break
    if plan.watched and fetestexcept(plan.watched):
        worker.out_of_range = True
