"""Copies an array with its axes in another order."""

cimport numpy as cnp

from fastops._kernels.core.context cimport MOST_AXES, Context, View
from fastops._kernels.core.drivers cimport check, copy_values, is_contiguous, open_context
from fastops._kernels.core.micro.convert cimport U16, U32, U64, U8, size_of
from fastops._kernels.tensor.permute cimport PermutePlan


cdef int first_swapped_axis(int* order, int ndim) noexcept nogil:
    """Return where the last two runs of axes start if `order` only exchanges them, and otherwise -1."""
    cdef int first = 0, i
    while first < ndim and order[first] == first:
        first += 1
    for i in range(first + 1, ndim):
        if order[i] != (order[i - 1] + 1 if order[i - 1] + 1 < ndim else first):
            return -1
    return first if first < ndim else -1


cdef inline Py_ssize_t elements_in(View* view, int start, int stop) noexcept nogil:
    """Return the product of the lengths of the axes from `start` up to `stop`."""
    cdef Py_ssize_t count = 1
    cdef int axis
    for axis in range(start, stop):
        count *= view.shape[axis]
    return count


cdef void prepare_permute(
    PermutePlan* plan, Context* context, View* source, int* order, View* target
) noexcept nogil:
    """Plan a copy in which the target's axis i is the source's order[i]. They are not empty, and of one type.

    Between contiguous arrays, an exchange of the last two runs of axes transposes a batch of matrices.
    """
    cdef int first = first_swapped_axis(order, source.ndim), axis
    cdef Py_ssize_t rows = 1, columns = 1
    if first >= 0 and is_contiguous(source) and is_contiguous(target):
        rows = elements_in(source, first, order[first])
        columns = elements_in(source, order[first], source.ndim)
    plan.transposes = rows > 1 and columns > 1
    if plan.transposes:
        prepare_transpose(
            &plan.transpose, context, size_of(source.kind), elements_in(source, 0, first), rows, columns
        )
        plan.workspace = plan.transpose.workspace
    else:
        for axis in range(source.ndim):
            plan.strides[axis] = source.strides[order[axis]]
        plan.workspace = 0


cdef void run_permute(
    PermutePlan* plan, Context* context, View* source, View* target, char* workspace
) noexcept nogil:
    """Copy `source` to `target`, which lie apart and have the planned strides and alignment."""
    cdef View permuted = source[0]
    if plan.transposes:
        run_transpose(&plan.transpose, context, source.data, target.data, workspace)
    else:
        permuted.shape, permuted.strides = target.shape, &plan.strides[0]
        copy_values(&permuted, target)


cdef int read_order(tuple axes, int* order) except -1:
    """Copy a permutation of axes into `order`, and return their number."""
    cdef int ndim = len(axes), i
    if ndim > MOST_AXES:
        raise ValueError("the order has more axes than an array can")
    for i in range(ndim):
        order[i] = axes[i]
        if not 0 <= order[i] < ndim:
            raise ValueError(f"the order names axis {order[i]} of {ndim}")
    return ndim


cdef void view_words(cnp.ndarray array, View* view) noexcept:
    """View elements of 1, 2, 4 or 8 bytes as unsigned integers, which is how the kernels move them.

    NumPy calls complex numbers, strings and records aligned where those integers would not be.
    """
    cdef size_t size = cnp.PyArray_ITEMSIZE(array)
    view[0] = View(
        array.data, cnp.PyArray_NDIM(array), <Py_ssize_t*> cnp.PyArray_DIMS(array),
        <Py_ssize_t*> cnp.PyArray_STRIDES(array),
        U8 if size == 1 else U16 if size == 2 else U32 if size == 4 else U64, False,
        <size_t> array.data % size == 0,
    )


def swaps_last_runs(tuple axes not None):
    """Whether a permutation only exchanges the last two runs of axes, which is what a transpose does."""
    cdef int order[<int> MOST_AXES]
    return first_swapped_axis(order, read_order(axes, order)) >= 0


def try_permute(cnp.ndarray source not None, tuple axes not None, cnp.ndarray target not None):
    """Write source.transpose(axes) to `target` if the plan is a transpose, and return whether it is.

    The strided copies are left to NumPy, which takes elements of any size. The arrays do not overlap.
    """
    cdef Context context
    cdef PermutePlan plan
    cdef View reading, writing
    cdef int order[<int> MOST_AXES]
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(source), count = cnp.PyArray_SIZE(source)
    if read_order(axes, order) != cnp.PyArray_NDIM(source):
        raise ValueError("the order must name each of the source's axes")
    if cnp.PyArray_ITEMSIZE(target) != size or cnp.PyArray_SIZE(target) != count:
        raise ValueError("the target must have as many elements as the source, of the same size")
    if size not in (1, 2, 4, 8) or count == 0:
        return False
    view_words(source, &reading)
    view_words(target, &writing)
    open_context(&context)
    prepare_permute(&plan, &context, &reading, order, &writing)
    if plan.transposes:
        with nogil:
            run_permute(&plan, &context, &reading, &writing, NULL)
        check(&context)
    return plan.transposes
