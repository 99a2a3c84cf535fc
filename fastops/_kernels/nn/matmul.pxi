"""Matrix products of arrays, and the packing of weights."""

cimport numpy as cnp

from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport check, floats_of, for_ranges, new_array, open_context, view_of
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.epilogue cimport Epilogue, epilogue_of, finish
from fastops._kernels.nn.gemm cimport Block, Product, Steps
from fastops._kernels.nn.matmul cimport Dots


cdef enum:
    DOTS_AT_ONCE = 8  # rows of the matrix that stay in cache while each vector passes


cdef Py_ssize_t step_of(View* view, int axis) noexcept nogil:
    """In elements; 0 along an axis that is broadcast. `axis` counts from the end."""
    axis += view.ndim
    return 0 if axis < 0 or view.shape[axis] == 1 else view.strides[axis] // 4


cdef void describe(Product* product, Context* context, View* left, View* right, View* out) noexcept nogil:
    cdef int ndim = out.ndim, axis
    product.context, product.point = context, point_at_rows
    product.rows, product.columns = out.shape[ndim - 2], out.shape[ndim - 1]
    product.runs, product.depth = 1, left.shape[left.ndim - 1]
    product.left, product.left_step = <float*> left.data, step_of(left, -2)
    product.right = <float*> right.data
    product.out, product.out_step = <float*> out.data, product.columns
    product.residual = NULL
    product.bias_by_row, product.batch_axes = False, ndim - 2
    for axis in range(-ndim, -2):
        product.batch[ndim + axis] = Steps(
            out.shape[ndim + axis], step_of(left, axis), step_of(right, axis), step_of(out, axis), 0
        )


cdef void run_product(
    Context* context, View* left, View* right, float* bias, Epilogue epilogue, View* out
) noexcept nogil:
    """The core of `by_matrix`."""
    cdef Product product
    describe(&product, context, left, right, out)
    product.bias, product.epilogue = bias, epilogue
    if product.columns == 1 or step_of(right, -1) == 1:
        product.pack, product.right_step = pack_rows, step_of(right, -2)
    else:
        product.pack, product.right_step = pack_columns, step_of(right, -1)
    multiply(&product)


cdef int view_three(cnp.ndarray left, cnp.ndarray right, cnp.ndarray out, View* views) except -1:
    return view_of(left, views) or view_of(right, views + 1) or view_of(out, views + 2)


def by_matrix(
    cnp.ndarray left not None, cnp.ndarray right not None, cnp.ndarray bias, tuple activation,
    cnp.ndarray out not None,
):
    """out = activation(left @ right + bias), broadcasting, for aligned float32 matrices of matching shapes.

    The rows of `left` are contiguous, as are either the rows or the columns of `right`, and all of `out`.
    """
    cdef Context context
    cdef View views[3]
    open_context(&context)
    view_three(left, right, out, views)
    cdef float* addend = floats_of(bias, views[2].shape[views[2].ndim - 1])
    cdef Epilogue epilogue = epilogue_of(activation, True)
    with nogil:
        run_product(&context, views, views + 1, addend, epilogue, views + 2)
    check(&context)


def by_packed(
    cnp.ndarray left not None, cnp.ndarray packed not None, cnp.ndarray bias, cnp.ndarray residual,
    tuple activation, cnp.ndarray out not None,
):
    """out = activation(left @ right + bias + residual), where `pack_matrix` made `packed` of `right` on this tier.

    All are contiguous. `out` overlaps nothing, except that it may be `residual`.
    """
    cdef Context context
    cdef Product product
    cdef View views[3]
    open_context(&context)
    view_three(left, packed, out, views)
    if views[0].ndim != 2 or views[1].ndim != 4 or views[2].ndim != 2 or views[0].shape[1] == 0:
        raise ValueError("the operands must be matrices, with something to sum")
    describe(&product, &context, views, views + 1, views + 2)
    if views[1].shape[2] != product.depth or views[1].shape[3] != panel_for(&context, product.columns):
        raise ValueError("the weights were packed for another shape or tier")
    floats_of(left, product.rows * product.depth)
    floats_of(packed, packed_size(&context, product.depth, product.columns))
    floats_of(out, product.rows * product.columns)
    product.residual = floats_of(residual, product.rows * product.columns)
    product.bias, product.epilogue = floats_of(bias, product.columns), epilogue_of(activation, True)
    product.pack = NULL
    with nogil:
        multiply(&product)
    check(&context)


def pack_matrix(cnp.ndarray weights not None):
    """(groups, columns, depth) weights as (groups, panels, depth, columns of a panel).

    They are contiguous, or would be with their last two axes swapped.
    """
    cdef Context context
    cdef Product product
    cdef Block block
    cdef Py_ssize_t groups, group
    cdef bint by_rows = not cnp.PyArray_IS_C_CONTIGUOUS(weights)
    open_context(&context)
    groups, block.columns, block.depth = (<object> weights).shape
    block.right = floats_of(weights.swapaxes(1, 2) if by_rows else weights, cnp.PyArray_SIZE(weights))
    block.offset = block.first_column = 0
    product.context, product.right_step = &context, block.columns if by_rows else block.depth
    product.panel = panel_for(&context, block.columns)
    cdef cnp.npy_intp[4] shape = [groups, divide_up(block.columns, product.panel), block.depth, product.panel]
    cdef cnp.ndarray packed = new_array(4, shape, weights.descr)
    cdef float* target = <float*> cnp.PyArray_DATA(packed)
    with nogil:
        for group in range(groups):
            if by_rows:
                pack_rows(&product, &block, target + group * shape[1] * shape[2] * shape[3])
            else:
                pack_columns(&product, &block, target + group * shape[1] * shape[2] * shape[3])
            block.right += block.columns * block.depth
    return packed


cdef void some_dots(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef Dots* job = <Dots*> argument
    cdef Py_ssize_t first = start * DOTS_AT_ONCE, stop = min(end * DOTS_AT_ONCE, job.rows), y = first, v
    while y < stop:
        for v in range(job.count):
            nn_kernels(job.context).gemm.dots(
                job.matrix + y * job.depth, min(DOTS_AT_ONCE, stop - y), job.depth,
                job.vectors + v * job.depth, job.out + v * job.rows + y,
            )
        y += DOTS_AT_ONCE
    for v in range(job.count):
        finish(job.context, &job.epilogue, job.out + v * job.rows, job.bias, first, stop - first)


cdef void run_dots(Dots* job) noexcept nogil:
    for_ranges(job.context, some_dots, job, divide_up(job.rows, DOTS_AT_ONCE), 0.1 * DOTS_AT_ONCE * job.depth)


def by_vectors(
    cnp.ndarray vectors not None, cnp.ndarray matrix not None, cnp.ndarray bias, tuple activation,
    cnp.ndarray out not None,
):
    """out = activation(vectors @ matrix.T + bias), for a few vectors. All are contiguous."""
    cdef Context context
    cdef Dots job
    open_context(&context)
    job.context, job.epilogue = &context, epilogue_of(activation, False)
    job.count, (job.rows, job.depth) = len(vectors), (<object> matrix).shape
    job.matrix = floats_of(matrix, job.rows * job.depth)
    job.vectors = floats_of(vectors, job.count * job.depth)
    job.bias, job.out = floats_of(bias, job.rows), floats_of(out, job.count * job.rows)
    with nogil:
        run_dots(&job)
    check(&context)
