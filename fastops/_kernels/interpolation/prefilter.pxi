"""Turns samples into B-spline coefficients along one axis, in place."""

cimport numpy as cnp

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport (
    active_context, check, for_ranges, open_context, release, reserve, threads_for,
)
from fastops._kernels.core.parallel cimport Pieces, another, pieces_of
from fastops._kernels.interpolation.dispatch cimport interpolation_kernels
from fastops._kernels.interpolation.micro.bspline cimport PERIODIC, SplineKernels, Symmetry
from fastops._kernels.tensor.dispatch cimport tensor_kernels


cdef enum:
    COLUMNS = 1024  # filtered together: a row of them is long enough for the hardware to prefetch
    STACK = 16  # lines that are transposed to lie side by side
    MOST_STACKED = 1 << 19  # elements

cdef struct PrefilterJob:
    Context context
    SplineKernels* kernels
    double* data
    double* scratch
    Py_ssize_t outer, length, inner, stack
    double poles[2]
    int pole_count
    Symmetry symmetry


cdef void filter_columns(
    PrefilterJob* job, int worker, double* lines, Py_ssize_t step, Py_ssize_t count
) noexcept nogil:
    cdef Pieces steps = pieces_of(&job.context, worker, 2 * (job.length - 1), count)
    cdef int i
    for i in range(job.pole_count):
        while another(&steps):
            job.kernels.recurse(
                lines, job.length, step, count, job.poles[i], job.symmetry, steps.start, steps.end
            )


cdef void in_place(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef PrefilterJob* job = <PrefilterJob*> argument
    cdef Py_ssize_t tiles = divide_up(job.inner, COLUMNS), i, x
    cdef double* first
    for i in range(start, end):
        x = i % tiles * COLUMNS
        first = job.data + i // tiles * job.length * job.inner + x
        filter_columns(job, worker, first, job.inner, min(COLUMNS, job.inner - x))


cdef void stacked(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef PrefilterJob* job = <PrefilterJob*> argument
    cdef Py_ssize_t size = job.length * job.inner, i, lines
    cdef double* scratch = job.scratch + worker * job.stack * size
    cdef double* first
    for i in range(start, end):
        first, lines = job.data + i * job.stack * size, min(job.stack, job.outer - i * job.stack)
        tensor_kernels(&job.context).transpose.by_size[8](first, size, scratch, lines, lines, size)
        filter_columns(job, worker, scratch, lines * job.inner, lines * job.inner)
        tensor_kernels(&job.context).transpose.by_size[8](scratch, lines, first, size, size, lines)


cdef void run_prefilter(PrefilterJob* job) noexcept nogil:
    cdef Py_ssize_t size = job.length * job.inner, count
    cdef double cost = 2.0 * job.pole_count * job.length
    job.stack = min(<Py_ssize_t> STACK, job.outer, MOST_STACKED // size)
    if job.inner >= STACK or job.stack < 2:
        count = job.outer * divide_up(job.inner, COLUMNS)
        for_ranges(&job.context, in_place, job, count, cost * min(job.inner, <Py_ssize_t> COLUMNS))
        return
    count, cost = divide_up(job.outer, job.stack), cost * job.inner * job.stack
    job.scratch = <double*> reserve(
        &job.context, 8.0 * job.stack * size * threads_for(&job.context, count * cost)
    )
    if job.scratch != NULL:
        for_ranges(&job.context, stacked, job, count, cost)
    release(<char*> job.scratch)


def prefilter_axis(cnp.ndarray array not None, int axis, tuple poles not None, int symmetry):
    """`array` is C-contiguous float64."""
    cdef PrefilterJob job
    cdef int i
    if cnp.PyArray_TYPE(array) != cnp.NPY_DOUBLE or not cnp.PyArray_ISCARRAY(array):
        raise ValueError("the array must be float64, contiguous, native and writable")
    if not (0 <= axis < array.ndim and 1 <= len(poles) <= 2 and 0 <= symmetry <= PERIODIC):
        raise ValueError("the axis, the number of poles or the symmetry is out of range")
    job.length, job.outer = array.shape[axis], 1
    if job.length < 2 or cnp.PyArray_SIZE(array) == 0:
        return
    for i in range(axis):
        job.outer *= array.shape[i]
    job.inner = cnp.PyArray_SIZE(array) // (job.outer * job.length)
    job.data = <double*> cnp.PyArray_DATA(array)
    job.pole_count, job.symmetry = len(poles), <Symmetry> symmetry
    for i in range(job.pole_count):
        job.poles[i] = poles[i]
    open_context(&job.context)
    job.kernels = interpolation_kernels(active_context()).bspline
    with nogil:
        run_prefilter(&job)
    check(&job.context)
