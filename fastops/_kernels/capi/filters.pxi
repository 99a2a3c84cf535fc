"""The filters of the C interface: what `ndimage` and `_filtering` decide in Python, before the same cores."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs
from libc.string cimport memcmp

cimport fastops.capi as c
from fastops._kernels.capi.calls cimport accept, is_empty, outcome
from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.borders cimport CONSTANT, Mode
from fastops._kernels.core.context cimport LINE, MOST_AXES, Context
from fastops._kernels.core.drivers cimport copy_values, detach, may_overlap, release, reserve
from fastops._kernels.core.strided_copy cimport Held
from fastops._kernels.filters.correlate1d cimport Prepared
from fastops._kernels.filters.drivers cimport (
    filter_of, prepare_box, prepare_weights, run_chain, run_dense, symmetry_of, tolerance_of,
)
from fastops._kernels.filters.separable cimport Pass

import numpy as np


cdef double LONGEST_WINDOW = 2 ** 20  # these two are as in `_filtering` and `ndimage`
cdef double SMALLEST_SIGMA = 1e-15

cdef double[1] UNIT_WEIGHT = [1]
cdef double[3] DIFFERENCE = [-1, 0, 1]
cdef double[3] SMOOTHING = [1, 2, 1]

ctypedef const c.fastops_array* Array
ctypedef const c.fastops_options* Options
ctypedef void (*Function)(char** arrays, cnp.npy_intp* count, cnp.npy_intp* steps, void* data) noexcept nogil

cdef struct Loop:
    Function function
    void* data

cdef struct Call:
    Context context
    Held source, target
    Mode mode
    double cval
    int count  # of passes
    Pass passes[<int> MOST_AXES]
    Prepared lines[<int> MOST_AXES]
    char* weights[<int> MOST_AXES]


cdef Loop float64_loop(ufunc, str types) except *:
    cdef Py_ssize_t i = ufunc.types.index(types)
    cdef cnp.ufunc loops = <cnp.ufunc> ufunc
    cdef Loop loop = Loop(<Function> <void*> loops.functions[i], NULL)
    if loop.function == NULL:
        raise ImportError(f"NumPy {np.__version__} has no C loop for {ufunc.__name__}; upgrade fastops-simd")
    if loops.data != NULL:
        loop.data = loops.data[i]
    return loop


# Results hang on the last bit of the weights, so they come from NumPy's loops, which need no GIL.
cdef Loop EXP = float64_loop(np.exp, "d->d")
cdef Loop ADD = float64_loop(np.add, "dd->d")


cdef int start(Call* call, Array source, Array target, int mode, double cval, Options options) noexcept nogil:
    cdef int status = accept(source, &call.source, False) or accept(target, &call.target, True)
    if status:
        return status
    if source.ndim != target.ndim or memcmp(source.shape, target.shape, source.ndim * sizeof(Py_ssize_t)):
        return c.FASTOPS_BAD_SHAPE
    if not 0 <= mode <= <int> CONSTANT:
        return c.FASTOPS_BAD_MODE
    call.mode, call.cval, call.count = <Mode> mode, cval, 0
    return open_call(options, &call.context)


cdef inline bint suits(Call* call, int axis, double size) noexcept nogil:
    return 1 <= size <= max(LONGEST_WINDOW, 16.0 * call.source.shape[axis])


cdef int place(Call* call, Py_ssize_t size, Py_ssize_t origin, Window* window) noexcept nogil:
    if not -(size // 2) <= origin <= (size - 1) // 2:
        return c.FASTOPS_BAD_ORIGIN
    window[0] = Window(size // 2 + origin, (size - 1) // 2 - origin, call.mode, True)
    return c.FASTOPS_OK


cdef int add_pass(
    Call* call, int axis, const double* weights, Py_ssize_t size, Py_ssize_t origin
) noexcept nogil:
    """A box if `weights` is NULL."""
    cdef Prepared* line = &call.lines[call.count]
    cdef char* memory = NULL
    if not suits(call, axis, size):
        return c.FASTOPS_BAD_WINDOW
    if place(call, size, origin, &call.passes[call.count].window):
        return c.FASTOPS_BAD_ORIGIN
    if weights == NULL:
        prepare_box(line, size)
    else:
        memory = reserve(&call.context, 12.0 * size)
        if memory == NULL:
            return c.FASTOPS_NO_MEMORY
        prepare_weights(line, weights, size, symmetry_of(weights, size), memory)
    call.passes[call.count].axis, call.weights[call.count] = axis, memory
    call.passes[call.count].filter = filter_of(line, True, True)
    call.count += 1
    return c.FASTOPS_OK


cdef bint ready(Call* call) noexcept nogil:
    """Whether there is work to do, with a source that lies apart from the target."""
    if is_empty(&call.source.view):
        return False
    return not may_overlap(&call.source.view, &call.target.view) or detach(&call.context, &call.source, False)


cdef int finish(Call* call, int status) noexcept nogil:
    """Run the passes, unless `status` is a failure, and release them."""
    cdef int i
    if not status and call.count == 0 and call.source.view.kind != call.target.view.kind:
        status = add_pass(call, 0, UNIT_WEIGHT, 1, 0)
    if not status and ready(call):
        if call.count == 0:
            copy_values(&call.source.view, &call.target.view)
        else:
            run_chain(
                &call.context, &call.source.view, &call.target.view, call.passes, call.count, call.cval, False
            )
    for i in range(call.count):
        release(call.weights[i])
    release(call.source.memory)
    return status or outcome(&call.context)


cdef int add_gaussian(Call* call, int axis, double sigma, double truncate) noexcept nogil:
    if not (sigma < INFINITY and suits(call, axis, max(2 * (truncate * sigma + 0.5), 1.0))):
        return c.FASTOPS_BAD_WINDOW
    cdef cnp.npy_intp radius = <cnp.npy_intp> (truncate * sigma + 0.5), size = 2 * radius + 1, k
    cdef double* powers = <double*> reserve(&call.context, 16.0 * size + LINE)
    if powers == NULL:
        return c.FASTOPS_NO_MEMORY
    cdef double* weights = powers + size + LINE // 8  # NumPy takes arrays that touch for overlapping
    cdef double total = 0
    for k in range(size):
        powers[k] = -0.5 / (sigma * sigma) * (<double> (k - radius) * (k - radius))
    cdef char* arrays[3]
    cdef cnp.npy_intp steps[3]
    arrays[0], arrays[1], steps[0], steps[1] = <char*> powers, <char*> weights, 8, 8
    EXP.function(arrays, &size, steps, EXP.data)
    arrays[0], arrays[2], steps[0], steps[2] = <char*> &total, <char*> &total, 0, 0
    ADD.function(arrays, &size, steps, ADD.data)
    for k in range(size):
        weights[k] /= total
    cdef int status = add_pass(call, axis, weights, size, 0)
    release(<char*> powers)
    return status


cdef int gaussian(
    Array source, Array target, const double* sigma, double truncate, int mode, double cval, Options options
) noexcept nogil:
    cdef Call call
    cdef int status = start(&call, source, target, mode, cval, options), axis
    if status or sigma == NULL:
        return status or c.FASTOPS_NULL_POINTER
    for axis in range(source.ndim):
        if not (sigma[axis] >= 0 and 0 <= truncate < INFINITY):
            status = c.FASTOPS_BAD_WINDOW
        elif sigma[axis] > SMALLEST_SIGMA:
            status = status or add_gaussian(&call, axis, sigma[axis], truncate)
    return finish(&call, status)


cdef int box(
    Array source, Array target, const Py_ssize_t* size, const Py_ssize_t* origin, int mode, double cval,
    Options options,
) noexcept nogil:
    cdef Call call
    cdef int status = start(&call, source, target, mode, cval, options), axis
    if status or size == NULL:
        return status or c.FASTOPS_NULL_POINTER
    for axis in range(source.ndim):
        if size[axis] != 1:
            status = status or add_pass(&call, axis, NULL, size[axis], origin[axis] if origin else 0)
    return finish(&call, status)


cdef int correlate1d(
    Array source, Array target, const double* weights, Py_ssize_t size, int axis, Py_ssize_t origin,
    int mode, double cval, Options options,
) noexcept nogil:
    cdef Call call
    cdef int status = start(&call, source, target, mode, cval, options)
    if status or weights == NULL:
        return status or c.FASTOPS_NULL_POINTER
    if not -source.ndim <= axis < source.ndim:
        return c.FASTOPS_BAD_AXIS
    return finish(&call, add_pass(&call, (axis + source.ndim) % source.ndim, weights, size, origin))


cdef int sobel(Array source, Array target, int axis, int mode, double cval, Options options) noexcept nogil:
    cdef Call call
    cdef int status = start(&call, source, target, mode, cval, options), other
    if status or not -source.ndim <= axis < source.ndim:
        return status or c.FASTOPS_BAD_AXIS
    axis = (axis + source.ndim) % source.ndim
    status = add_pass(&call, axis, DIFFERENCE, 3, 0)
    for other in range(source.ndim):
        if other != axis:
            status = status or add_pass(&call, other, SMOOTHING, 3, 0)
    return finish(&call, status)


cdef int correlate(
    Array source, Array target, const double* weights, const Py_ssize_t* size, const Py_ssize_t* origin,
    int mode, double cval, Options options,
) noexcept nogil:
    cdef Call call
    cdef Window windows[<int> MOST_AXES]
    cdef int status = start(&call, source, target, mode, cval, options), axis
    cdef Py_ssize_t count = 1, k
    if status or weights == NULL or size == NULL:
        return status or c.FASTOPS_NULL_POINTER
    for axis in range(source.ndim):
        if not suits(&call, axis, size[axis]) or <double> count * size[axis] > 2.0 ** 48:
            return c.FASTOPS_BAD_WINDOW
        if place(&call, size[axis], origin[axis] if origin else 0, &windows[axis]):
            return c.FASTOPS_BAD_ORIGIN
        windows[axis].filtered = size[axis] > 1
        count *= size[axis]
    cdef double* kept = <double*> reserve(&call.context, 8.0 * count)
    cdef double tolerance
    if kept != NULL and ready(&call):
        tolerance = tolerance_of(weights, count)
        for k in range(count):
            kept[k] = 0 if fabs(weights[k]) <= tolerance else weights[k]
        run_dense(&call.context, &call.source.view, &call.target.view, kept, windows, cval, True, True, False)
    release(<char*> kept)
    release(call.source.memory)
    return outcome(&call.context)
