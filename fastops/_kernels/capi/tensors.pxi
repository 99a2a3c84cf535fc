"""The C interface's matmul and convert_layout."""

from libc.string cimport memcmp

cimport fastops.capi as c
from fastops._kernels.capi.calls cimport accept, is_empty, outcome
from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.drivers cimport (
    copy_values, detach, hold, is_contiguous, make_like, may_overlap, release, reserve,
)
from fastops._kernels.core.micro.convert cimport F32
from fastops._kernels.core.strided_copy cimport Held
from fastops._kernels.nn.drivers cimport prepare_matmul, run_matmul
from fastops._kernels.nn.matmul cimport MatmulPlan, contiguous_along
from fastops._kernels.nn.micro.activation cimport IDENTITY, ActivationSpec
from fastops._kernels.tensor.drivers cimport prepare_permute, run_permute
from fastops._kernels.tensor.permute cimport PermutePlan


cdef enum:
    FEW_COLUMNS = 6  # as in `nn.matmul`, whose bits the product must have


cdef void move_axis(Held* held, int axis, int place) noexcept nogil:
    cdef int step = 1 if place > axis else -1
    while axis != place:
        held.shape[axis], held.shape[axis + step] = held.shape[axis + step], held.shape[axis]
        held.strides[axis], held.strides[axis + step] = held.strides[axis + step], held.strides[axis]
        axis += step


cdef bint is_quicker_transposed(Held* a, Held* b) noexcept nogil:
    """Whether `a` is in Fortran's order and `b` is thin. Then b.T @ a.T reads `a` where it lies."""
    cdef bint by_columns = a.shape[1] > 1 and a.strides[0] == 4 and a.strides[1] == 4 * a.shape[0]
    return by_columns and b.shape[1] <= FEW_COLUMNS < a.shape[0]


cdef void multiply(Context* context, Held* a, Held* b, View* out) noexcept nogil:
    """Set `out` to a @ b, after copying an operand that `prepare_matmul` cannot take as it lies."""
    cdef MatmulPlan plan
    if a.shape[1] != 0:
        if not (contiguous_along(&a.view, -1) or detach(context, a, True)):
            return
        if not (contiguous_along(&b.view, -1) or contiguous_along(&b.view, -2) or detach(context, b, True)):
            return
    prepare_matmul(&plan, context, &a.view, &b.view, out, False, ActivationSpec(IDENTITY, 0))
    cdef char* workspace = reserve(context, plan.workspace) if plan.workspace else NULL
    if not context.out_of_memory:
        run_matmul(
            &plan, context, <float*> a.view.data, <float*> b.view.data, NULL, <float*> out.data, workspace
        )
    release(workspace)


cdef int matmul(
    const c.fastops_array* a, const c.fastops_array* b, const c.fastops_array* target,
    const c.fastops_options* options,
) noexcept nogil:
    cdef Context context
    cdef Held left, right, out, result
    cdef int status = accept(a, &left, False) or accept(b, &right, False) or accept(target, &out, True)
    status = status or open_call(options, &context)
    if status or not left.view.kind == right.view.kind == out.view.kind == F32:
        return status or c.FASTOPS_BAD_TYPE
    if not (a.ndim == b.ndim == target.ndim == 2 and a.shape[1] == b.shape[0]):
        return c.FASTOPS_BAD_SHAPE
    if out.shape[0] != a.shape[0] or out.shape[1] != b.shape[1]:
        return c.FASTOPS_BAD_SHAPE
    if is_empty(&out.view):
        return c.FASTOPS_OK
    cdef bint transposed = is_quicker_transposed(&left, &right)
    if transposed:
        move_axis(&left, 0, 1)
        move_axis(&right, 0, 1)
        move_axis(&out, 0, 1)
    hold(&result, &out.view)
    if not is_contiguous(&out.view) or a.shape[1] and (
        may_overlap(&out.view, &left.view) or may_overlap(&out.view, &right.view)
    ):
        if not make_like(&context, &out.view, &result, True):
            return c.FASTOPS_NO_MEMORY
    multiply(&context, &right if transposed else &left, &left if transposed else &right, &result.view)
    if result.memory != NULL and not outcome(&context):
        copy_values(&result.view, &out.view)
    release(left.memory)
    release(right.memory)
    release(result.memory)
    return outcome(&context)


cdef inline bint is_layout(int layout) noexcept nogil:
    return layout == c.FASTOPS_CHANNELS_FIRST or layout == c.FASTOPS_CHANNELS_LAST


cdef void layout_order(int source_layout, int target_layout, int ndim, int* order) noexcept nogil:
    """Write, for each of the target's axes, the source's axis that it is."""
    cdef int turn = 0, axis  # a rotation of the axes after the batch
    if source_layout != target_layout:
        turn = 1 if target_layout == c.FASTOPS_CHANNELS_LAST else ndim - 2
    order[0] = 0
    for axis in range(1, ndim):
        order[axis] = 1 + (axis - 1 + turn) % (ndim - 1)


cdef int convert_layout(
    const c.fastops_array* source, const c.fastops_array* target, int source_layout, int target_layout,
    const c.fastops_options* options,
) noexcept nogil:
    """Copy `source` to `target` in another layout. Returns a status."""
    cdef Context context
    cdef PermutePlan plan
    cdef Held given, out
    cdef int order[5]
    cdef int status = accept(source, &given, False) or accept(target, &out, True), axis
    status = status or open_call(options, &context)
    if status or source.type != target.type:
        return status or c.FASTOPS_BAD_TYPE
    if not (is_layout(source_layout) and is_layout(target_layout) and 3 <= source.ndim <= 5):
        return c.FASTOPS_BAD_LAYOUT
    if source.ndim != target.ndim:
        return c.FASTOPS_BAD_SHAPE
    layout_order(source_layout, target_layout, source.ndim, order)
    for axis in range(source.ndim):
        if out.shape[axis] != given.shape[order[axis]]:
            return c.FASTOPS_BAD_SHAPE
    if is_empty(&out.view):
        return c.FASTOPS_OK
    if may_overlap(&given.view, &out.view) and not detach(&context, &given, True):
        return c.FASTOPS_NO_MEMORY
    prepare_permute(&plan, &context, &given.view, order, &out.view)
    run_permute(&plan, &context, &given.view, &out.view, NULL)
    release(given.memory)
    return outcome(&context)
