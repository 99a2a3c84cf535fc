"""The filters of the C interface: each turns bad arguments into a status, then prepares and runs a plan."""

from libc.math cimport INFINITY
from libc.string cimport memcmp

cimport fastops.capi as c
from fastops._kernels.capi.calls cimport accept, is_empty, outcome
from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.borders cimport CONSTANT, Mode
from fastops._kernels.core.context cimport MOST_AXES, Context
from fastops._kernels.core.drivers cimport copy_values, detach, may_overlap, release, reserve
from fastops._kernels.core.strided_copy cimport Held
from fastops._kernels.filters.arithmetic cimport SumOptions
from fastops._kernels.filters.correlate_nd cimport CorrelatePlan
from fastops._kernels.filters.drivers cimport (
    fill_gaussian, gaussian_radius, gaussian_smooths, list_edge_passes, longest_window, place_window,
    prepare_box_weights, prepare_correlate, prepare_separable, prepare_weights, run_correlate, run_separable,
)
from fastops._kernels.filters.separable cimport SeparablePlan
from fastops._kernels.filters.weights cimport BYTES_PER_WEIGHT, AxisPass, PreparedWeights


cdef double MOST_WEIGHTS = 2.0 ** 48  # more than any memory holds, but their count cannot wrap around

ctypedef const c.fastops_array* Array
ctypedef const c.fastops_options* Options

cdef struct FilterCall:
    Context context
    Held source, target
    Mode mode
    SumOptions sums
    int count  # of passes
    AxisPass passes[<int> MOST_AXES]
    int owned  # how many of the passes have their weights here
    PreparedWeights weights[<int> MOST_AXES]
    char* memory[<int> MOST_AXES]  # of the weights' values, to release


cdef int open_filter_call(
    FilterCall* call, Array source, Array target, int mode, double cval, Options options
) noexcept nogil:
    """Check the arguments that all filters take, and begin a call without passes. Return a status."""
    cdef int status = accept(source, &call.source, False) or accept(target, &call.target, True)
    if status:
        return status
    if source.ndim != target.ndim or memcmp(source.shape, target.shape, source.ndim * sizeof(Py_ssize_t)):
        return c.FASTOPS_BAD_SHAPE
    if not 0 <= mode <= <int> CONSTANT:
        return c.FASTOPS_BAD_MODE
    call.mode, call.sums, call.count, call.owned = <Mode> mode, SumOptions(cval, False, False, False), 0, 0
    return open_call(options, &call.context)


cdef int accept_window(
    FilterCall* call, int axis, Py_ssize_t size, Py_ssize_t origin, Window* window
) noexcept nogil:
    """Check the size and origin of a window along `axis`, and place it. Return a status."""
    if not 1 <= size <= longest_window(call.source.shape[axis]):
        return c.FASTOPS_BAD_WINDOW
    return c.FASTOPS_OK if place_window(window, size, origin, call.mode) else c.FASTOPS_BAD_ORIGIN


cdef int add_pass(
    FilterCall* call, int axis, const double* weights, Py_ssize_t size, Py_ssize_t origin
) noexcept nogil:
    """Append a pass with these weights, or a box if they are NULL. Return a status."""
    cdef AxisPass* added = &call.passes[call.count]
    cdef PreparedWeights* prepared = &call.weights[call.owned]
    cdef char* memory = NULL
    cdef int status = accept_window(call, axis, size, origin, &added.window)
    if status:
        return status
    if weights == NULL:
        prepare_box_weights(prepared, size)
    else:
        memory = reserve(&call.context, <double> size * <int> BYTES_PER_WEIGHT)
        if memory == NULL:
            return c.FASTOPS_NO_MEMORY
        prepare_weights(prepared, weights, size, memory)
    added.axis, added.weights, call.memory[call.owned] = axis, prepared, memory
    call.count, call.owned = call.count + 1, call.owned + 1
    return c.FASTOPS_OK


cdef int add_gaussian(FilterCall* call, int axis, double sigma, double truncate) noexcept nogil:
    """Append a Gaussian's pass. Return a status."""
    cdef Py_ssize_t radius = gaussian_radius(sigma, truncate, call.source.shape[axis])
    if radius < 0:
        return c.FASTOPS_BAD_WINDOW
    cdef double* weights = <double*> reserve(&call.context, (2.0 * radius + 1) * sizeof(double))
    if weights == NULL:
        return c.FASTOPS_NO_MEMORY
    fill_gaussian(weights, sigma, radius)
    cdef int status = add_pass(call, axis, weights, 2 * radius + 1, 0)
    release(<char*> weights)
    return status


cdef bint separate_arrays(FilterCall* call) noexcept nogil:
    """Copy the source if it may overlap the target. Return False if it is empty, or memory is short."""
    if is_empty(&call.source.view):
        return False
    return not may_overlap(&call.source.view, &call.target.view) or detach(&call.context, &call.source, False)


cdef void filter_by_passes(FilterCall* call) noexcept nogil:
    """Prepare and run the call's passes, of which there is at least one."""
    cdef SeparablePlan plan
    prepare_separable(
        &plan, &call.context, &call.source.view, &call.target.view, call.passes, call.count, &call.sums
    )
    cdef char* workspace = reserve(&call.context, plan.workspace)
    if workspace != NULL:
        run_separable(&plan, &call.context, &call.source.view, &call.target.view, workspace)
        release(workspace)


cdef int finish_passes(FilterCall* call, int status) noexcept nogil:
    """Apply the passes, unless `status` is a failure, and release the call's memory. Return its status."""
    cdef double one = 1
    cdef int i
    if not status and call.count == 0 and call.source.view.kind != call.target.view.kind:
        status = add_pass(call, 0, &one, 1, 0)  # for the conversion alone
    if not status and separate_arrays(call):
        if call.count == 0:
            copy_values(&call.source.view, &call.target.view)
        else:
            filter_by_passes(call)
    for i in range(call.owned):
        release(call.memory[i])
    release(call.source.memory)
    return status or outcome(&call.context)


cdef int gaussian(
    Array source, Array target, const double* sigma, double truncate, int mode, double cval, Options options
) noexcept nogil:
    cdef FilterCall call
    cdef int status = open_filter_call(&call, source, target, mode, cval, options), axis
    if status or sigma == NULL:
        return status or c.FASTOPS_NULL_POINTER
    for axis in range(source.ndim):
        if not (sigma[axis] >= 0 and 0 <= truncate < INFINITY):
            status = c.FASTOPS_BAD_WINDOW
        elif gaussian_smooths(sigma[axis]):
            status = status or add_gaussian(&call, axis, sigma[axis], truncate)
    return finish_passes(&call, status)


cdef int box(
    Array source, Array target, const Py_ssize_t* size, const Py_ssize_t* origin, int mode, double cval,
    Options options,
) noexcept nogil:
    cdef FilterCall call
    cdef int status = open_filter_call(&call, source, target, mode, cval, options), axis
    if status or size == NULL:
        return status or c.FASTOPS_NULL_POINTER
    for axis in range(source.ndim):
        if size[axis] != 1:
            status = status or add_pass(&call, axis, NULL, size[axis], origin[axis] if origin else 0)
    return finish_passes(&call, status)


cdef int correlate1d(
    Array source, Array target, const double* weights, Py_ssize_t size, int axis, Py_ssize_t origin,
    int mode, double cval, Options options,
) noexcept nogil:
    cdef FilterCall call
    cdef int status = open_filter_call(&call, source, target, mode, cval, options)
    if status or weights == NULL:
        return status or c.FASTOPS_NULL_POINTER
    if not -source.ndim <= axis < source.ndim:
        return c.FASTOPS_BAD_AXIS
    return finish_passes(&call, add_pass(&call, (axis + source.ndim) % source.ndim, weights, size, origin))


cdef int sobel(Array source, Array target, int axis, int mode, double cval, Options options) noexcept nogil:
    cdef FilterCall call
    cdef Mode modes[<int> MOST_AXES]
    cdef int status = open_filter_call(&call, source, target, mode, cval, options), i
    if status or not -source.ndim <= axis < source.ndim:
        return status or c.FASTOPS_BAD_AXIS
    for i in range(source.ndim):
        modes[i] = call.mode
    list_edge_passes(call.passes, source.ndim, (axis + source.ndim) % source.ndim, modes, False)
    call.count = source.ndim
    return finish_passes(&call, c.FASTOPS_OK)


cdef int correlate(
    Array source, Array target, const double* weights, const Py_ssize_t* size, const Py_ssize_t* origin,
    int mode, double cval, Options options,
) noexcept nogil:
    cdef FilterCall call
    cdef CorrelatePlan plan
    cdef Window windows[<int> MOST_AXES]
    cdef char* workspace
    cdef double count = 1
    cdef int status = open_filter_call(&call, source, target, mode, cval, options), axis
    if status or weights == NULL or size == NULL:
        return status or c.FASTOPS_NULL_POINTER
    for axis in range(source.ndim):
        count *= size[axis]
        if count > MOST_WEIGHTS:
            return c.FASTOPS_BAD_WINDOW
        status = accept_window(&call, axis, size[axis], origin[axis] if origin else 0, &windows[axis])
        if status:
            return status
    if separate_arrays(&call):
        prepare_correlate(
            &plan, &call.context, &call.source.view, &call.target.view, weights, windows, &call.sums
        )
        workspace = reserve(&call.context, plan.workspace)
        if workspace != NULL:
            run_correlate(&plan, &call.context, &call.source.view, &call.target.view, workspace)
            release(workspace)
    release(call.source.memory)
    return outcome(&call.context)
