"""Matrix products of arrays as they lie, by GEMM or by dot products."""

cimport numpy as cnp

from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport (
    check, floats_of, for_ranges, is_contiguous, open_context, release, reserve, view_of,
)
from fastops._kernels.core.workspace cimport Workspace, carve, carve_zeros, measuring, within
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.epilogue cimport Epilogue, apply_epilogue, epilogue_of, spec_of
from fastops._kernels.nn.gemm cimport BatchAxis, GemmData, GemmPlan
from fastops._kernels.nn.matmul cimport (
    BY_GEMM, EMPTY_SUM, MATRIX_BY_VECTOR, THIN, VECTORS_BY_MATRIX, MatmulPlan,
)
from fastops._kernels.nn.micro.activation cimport IDENTITY, ActivationSpec


cdef enum:
    DOTS_AT_ONCE = 8  # rows of the matrix that stay in cache while each vector passes
    FEW_VECTORS = 6  # an estimate; up to here, dot products beat packing a transposed matrix

cdef double DOT_NANOSECONDS = 0.1  # for each value of the matrix; an estimate

cdef struct DotsJob:  # out = activation(vectors @ matrix.T + bias), for `count` vectors; all are contiguous
    Context* context
    float* matrix
    float* vectors
    float* bias  # may be NULL
    float* out
    Py_ssize_t count, rows, depth
    Epilogue epilogue


cdef void dots_range(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Multiply every vector by the matrix's rows from `start` to `end`, counted in DOTS_AT_ONCE."""
    cdef DotsJob* job = <DotsJob*> argument
    cdef Py_ssize_t first = start * DOTS_AT_ONCE, stop = min(end * DOTS_AT_ONCE, job.rows), y = first, v
    while y < stop:
        for v in range(job.count):
            nn_kernels(job.context).gemm.dots(
                job.matrix + y * job.depth, min(DOTS_AT_ONCE, stop - y), job.depth,
                job.vectors + v * job.depth, job.out + v * job.rows + y,
            )
        y += DOTS_AT_ONCE
    for v in range(job.count):
        apply_epilogue(job.context, &job.epilogue, job.out + v * job.rows, job.bias, first, stop - first)


cdef void run_dots(DotsJob job) noexcept nogil:
    cdef double each = DOT_NANOSECONDS * DOTS_AT_ONCE * job.depth
    for_ranges(job.context, dots_range, &job, divide_up(job.rows, DOTS_AT_ONCE), each)


cdef Py_ssize_t step_along(View* view, int axis) noexcept nogil:
    """Return the step in elements along `axis`, which counts from the end; 0 if that axis is broadcast."""
    axis += view.ndim
    return 0 if axis < 0 or view.shape[axis] == 1 else view.strides[axis] // 4


cdef void describe_product(GemmPlan* gemm, View* left, View* right, View* out) noexcept nogil:
    """Set the lengths, steps and callbacks of a GEMM from its operands."""
    cdef int ndim = out.ndim, axis
    gemm.rows, gemm.columns = out.shape[ndim - 2], out.shape[ndim - 1]
    gemm.runs, gemm.depth = 1, left.shape[left.ndim - 1]
    gemm.left_step, gemm.out_step = step_along(left, -2), gemm.columns
    gemm.point, gemm.bias_by_row, gemm.batch_axes = point_at_rows, False, ndim - 2
    if gemm.columns == 1 or step_along(right, -1) == 1:
        gemm.pack, gemm.right_step = pack_rows, step_along(right, -2)
    else:
        gemm.pack, gemm.right_step = pack_columns, step_along(right, -1)
    for axis in range(-ndim, -2):
        gemm.batch[ndim + axis] = BatchAxis(
            out.shape[ndim + axis], step_along(left, axis), step_along(right, axis), step_along(out, axis), 0
        )


cdef bint flatten_batch(GemmPlan* gemm, View* left, View* right, View* out) noexcept nogil:
    """Make one product of the batch, if it is contiguous rows by a single matrix. Returns whether it is."""
    cdef Py_ssize_t rows = 1
    cdef int axis
    if right.ndim != 2 or left.ndim != out.ndim or not is_contiguous(left):
        return False
    for axis in range(out.ndim - 1):
        if left.shape[axis] != out.shape[axis]:
            return False
        rows *= out.shape[axis]
    gemm.rows, gemm.left_step, gemm.batch_axes = rows, gemm.depth if rows > 1 else 0, 0
    return True


cdef void describe_empty_sum(GemmPlan* gemm) noexcept nogil:
    """Make the product one of zeros, which a single row of them can supply to both sides."""
    cdef int axis
    gemm.depth, gemm.left_step, gemm.right_step, gemm.pack = 1, 0, 0, pack_rows
    for axis in range(gemm.batch_axes):
        gemm.batch[axis].left = gemm.batch[axis].right = 0


cdef float* carve_operand(MatmulPlan* plan, Workspace* workspace) noexcept nogil:
    """Return the zeros of an empty sum, or room for a copy of a strided vector; otherwise NULL."""
    if plan.method == EMPTY_SUM:
        return <float*> carve_zeros(workspace, 4.0 * plan.gemm.columns)
    if plan.method == MATRIX_BY_VECTOR and plan.gemm.depth > 1 and plan.gemm.right_step != 1:
        return <float*> carve(workspace, 4.0 * plan.gemm.depth)
    return NULL


cdef void prepare_matmul(
    MatmulPlan* plan, Context* context, View* left, View* right, View* out, bint has_bias,
    ActivationSpec activation,
) noexcept nogil:
    """Plan out = activation(left @ right + bias), broadcasting, for float32 matrices of matching shapes.

    `out` is contiguous and not empty. Unless they are empty, `left` is `contiguous_along` its last axis, and
    `right` along one of its last two.
    """
    cdef GemmPlan* gemm = &plan.gemm
    describe_product(gemm, left, right, out)
    plan.method = BY_GEMM
    if gemm.depth == 0:
        plan.method = EMPTY_SUM
        describe_empty_sum(gemm)
    elif flatten_batch(gemm, left, right, out):
        if gemm.columns == 1 and not has_bias:
            plan.method = MATRIX_BY_VECTOR
        elif gemm.rows <= FEW_VECTORS and (gemm.depth == 1 or step_along(right, -2) == 1):
            if gemm.columns == 1 or step_along(right, -1) == gemm.depth:
                plan.method = VECTORS_BY_MATRIX
    if plan.method != EMPTY_SUM and not has_bias and activation.function == IDENTITY and suits_thin(gemm):
        plan.method = THIN
    cdef bint uses_gemm = plan.method == BY_GEMM or plan.method == EMPTY_SUM
    gemm.epilogue, gemm.workspace = epilogue_of(activation, uses_gemm), 0
    if uses_gemm:
        prepare_gemm(gemm, context)
    cdef Workspace workspace = measuring()
    carve_operand(plan, &workspace)
    plan.workspace = workspace.size + gemm.workspace


cdef void run_matmul(
    MatmulPlan* plan, Context* context, float* left, float* right, float* bias, float* out, char* workspace
) noexcept nogil:
    """Multiply. `out` overlaps nothing, and `bias` is NULL unless the plan was prepared for one."""
    cdef GemmPlan* gemm = &plan.gemm
    cdef Workspace parts = within(workspace)
    cdef float* operand = carve_operand(plan, &parts)
    cdef Py_ssize_t k
    if plan.method == BY_GEMM:
        run_gemm(gemm, context, GemmData(left, right, bias, NULL, out), NULL, parts)
    elif plan.method == EMPTY_SUM:
        run_gemm(gemm, context, GemmData(operand, operand, bias, NULL, out), NULL, parts)
    elif plan.method == THIN:
        run_thin(gemm, context, GemmData(left, right, NULL, NULL, out))
    elif plan.method == VECTORS_BY_MATRIX:
        run_dots(DotsJob(context, right, left, bias, out, gemm.rows, gemm.columns, gemm.depth, gemm.epilogue))
    else:
        if operand != NULL:
            for k in range(gemm.depth):
                operand[k] = right[k * gemm.right_step]
            right = operand
        run_dots(DotsJob(context, left, right, NULL, out, 1, gemm.rows, gemm.depth, gemm.epilogue))


def matmul(
    cnp.ndarray left not None, cnp.ndarray right not None, cnp.ndarray bias, tuple activation not None,
    cnp.ndarray out not None,
):
    """Set out = activation(left @ right + bias), for arrays such as `prepare_matmul` takes."""
    cdef Context context
    cdef MatmulPlan plan
    cdef View a, b, c
    open_context(&context)
    view_of(left, &a)
    view_of(right, &b)
    view_of(out, &c)
    cdef float* biases = floats_of(bias, c.shape[c.ndim - 1])
    prepare_matmul(&plan, &context, &a, &b, &c, biases != NULL, spec_of(activation))
    cdef char* workspace = reserve(&context, plan.workspace) if plan.workspace else NULL
    check(&context)
    with nogil:
        run_matmul(&plan, &context, <float*> a.data, <float*> b.data, biases, <float*> c.data, workspace)
    release(workspace)
    check(&context)
