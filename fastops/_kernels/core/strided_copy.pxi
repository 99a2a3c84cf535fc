"""Copies of views that are not empty, for cores that run without the GIL and so without NumPy."""

from libc.stdlib cimport llabs
from libc.string cimport memcpy

from fastops._kernels.core.context cimport MOST_AXES, Context, View
from fastops._kernels.core.micro.convert cimport size_of
from fastops._kernels.core.strided_copy cimport Held


cdef void hold(Held* held, View* view) noexcept nogil:
    cdef int i
    held.view = view[0]
    held.memory = NULL
    for i in range(view.ndim):  # without axes the pointers are NULL, which memcpy may not be given
        held.shape[i], held.strides[i] = view.shape[i], view.strides[i]
    held.view.shape, held.view.strides = &held.shape[0], &held.strides[0]


cdef void order_axes(View* view, int* axes, bint c_order) noexcept nogil:
    """List the axes from the outermost to the innermost, in C's order or by their strides."""
    cdef int i, j
    for i in range(view.ndim):
        j = i
        while j and not c_order and llabs(view.strides[axes[j - 1]]) < llabs(view.strides[i]):
            axes[j] = axes[j - 1]
            j -= 1
        axes[j] = i


cdef inline void copy_runs(
    char* read, Py_ssize_t step, char* write, Py_ssize_t target_step, Py_ssize_t length, size_t run
) noexcept nogil:
    """Copy `length` runs of `run` bytes. Where `run` is a constant, each memcpy becomes one move."""
    cdef Py_ssize_t i
    for i in range(length):
        memcpy(write + i * target_step, read + i * step, run)


cdef void copy_axes(
    View* source, View* target, int* axes, int count, char* read, char* write, size_t run
) noexcept nogil:
    """Copy a run of `run` bytes for each index along the `count` axes that are listed, outermost first."""
    cdef Py_ssize_t length = source.shape[axes[0]], i
    cdef Py_ssize_t step = source.strides[axes[0]], target_step = target.strides[axes[0]]
    if count > 1:
        for i in range(length):
            copy_axes(source, target, axes + 1, count - 1, read + i * step, write + i * target_step, run)
    elif run == 1:
        copy_runs(read, step, write, target_step, length, 1)
    elif run == 2:
        copy_runs(read, step, write, target_step, length, 2)
    elif run == 3:  # a pixel of RGB bytes
        copy_runs(read, step, write, target_step, length, 3)
    elif run == 4:
        copy_runs(read, step, write, target_step, length, 4)
    elif run == 8:
        copy_runs(read, step, write, target_step, length, 8)
    else:
        copy_runs(read, step, write, target_step, length, run)


cdef void copy_values(View* source, View* target) noexcept nogil:
    """Copy a view to another of the same shape and type, which lies apart from it."""
    cdef int axes[<int> MOST_AXES]
    cdef int count = source.ndim, axis
    cdef Py_ssize_t run = size_of(source.kind)
    order_axes(target, axes, False)
    while count:
        axis = axes[count - 1]
        if source.shape[axis] > 1 and not source.strides[axis] == target.strides[axis] == run:
            copy_axes(source, target, axes, count, source.data, target.data, run)
            return
        run, count = run * source.shape[axis], count - 1
    memcpy(target.data, source.data, run)


cdef double describe_like(View* model, Held* held, bint c_order) noexcept nogil:
    """Describe a copy without gaps, with the axes in C's order or else the model's, and return its bytes.

    Until it is given memory, its address is one that no array has.
    """
    cdef int axes[<int> MOST_AXES]
    cdef Py_ssize_t size = size_of(model.kind)
    cdef int i
    hold(held, model)
    order_axes(model, axes, c_order)
    for i in range(model.ndim - 1, -1, -1):
        held.strides[axes[i]] = size
        size *= model.shape[axes[i]]
    held.view.data, held.view.aligned = <char*> held, True
    return size


cdef bint make_like(Context* context, View* model, Held* held, bint c_order) noexcept nogil:
    """Hold new memory for a copy as `describe_like` lays it out. False if there is none."""
    cdef double size = describe_like(model, held, c_order)
    held.view.data = held.memory = reserve(context, size)
    return held.memory != NULL


cdef bint detach(Context* context, Held* held, bint c_order) noexcept nogil:
    """Move the values to new memory. False if there is none."""
    cdef Held old
    cdef char* memory = held.memory
    hold(&old, &held.view)
    if make_like(context, &old.view, held, c_order):
        copy_values(&old.view, &held.view)
    release(memory)
    return held.memory != NULL


cdef bint is_contiguous(View* view) noexcept nogil:
    """Return whether the view is aligned, and without gaps in C's order."""
    cdef Py_ssize_t size = size_of(view.kind)
    cdef int i
    for i in range(view.ndim - 1, -1, -1):
        if view.shape[i] > 1 and view.strides[i] != size:
            return False
        size *= view.shape[i]
    return view.aligned


cdef size_t bound(View* view, bint upper) noexcept nogil:
    cdef size_t address = <size_t> view.data + upper * size_of(view.kind)
    cdef int i
    for i in range(view.ndim):
        if (view.strides[i] > 0) == upper:
            address += (view.shape[i] - 1) * view.strides[i]
    return address


cdef bint may_overlap(View* a, View* b) noexcept nogil:
    """Return whether two views may overlap, judging by their first and last bytes alone."""
    return bound(a, False) < bound(b, True) and bound(b, False) < bound(a, True)
