"""What every driver here needs: its micro-kernels, checked arrays, and workers with scratch memory."""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport allocate, check, open_context, release
from fastops._kernels.core.schedule cimport (
    Schedule, run_schedule, schedule_with_scratch, worker_part, workspace_for,
)
from fastops._kernels.enhancement.micro.kernels cimport EnhancementKernels

from importlib import import_module

from fastops.runtime.tiers import active_tier


cdef struct Worker:
    Context* context
    int number
    char* scratch  # zeros at first

ctypedef void (*ItemRange)(void* job, Py_ssize_t start, Py_ssize_t end, Worker* worker) noexcept nogil

cdef struct Shared:
    Context context
    Schedule schedule
    ItemRange work
    void* job
    char* workspace


cdef EnhancementKernels* enhancement_kernels() except NULL:
    """Return the micro-kernels of the caller's tier. Programs without scikit-image never load them."""
    capsule = import_module(f"fastops._kernels.{active_tier()}.enhancement").KERNELS
    return <EnhancementKernels*> PyCapsule_GetPointer(capsule, b"enhancement")


cdef char* data_of(cnp.ndarray array, int number, Py_ssize_t count) except NULL:
    """Return the memory of a contiguous, native array of `count` elements with this NumPy type number."""
    if array is None or not cnp.PyArray_ISCARRAY_RO(array) or cnp.PyArray_SIZE(array) != count:
        raise ValueError("an array is not contiguous and native, or has the wrong size")
    if not cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), number):
        raise TypeError("an array has the wrong dtype")
    return <char*> cnp.PyArray_DATA(array)


cdef inline int float_number(bint single) noexcept:
    return cnp.NPY_FLOAT if single else cnp.NPY_DOUBLE


cdef inline bint is_single(cnp.ndarray array) noexcept:
    return cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT


cdef void with_scratch(void* argument, Py_ssize_t start, Py_ssize_t end, int number) noexcept nogil:
    cdef Shared* shared = <Shared*> argument
    cdef Worker worker = Worker(
        &shared.context, number, worker_part(&shared.schedule, shared.workspace, number)
    )
    shared.work(shared.job, start, end, &worker)


cdef int share_items(
    ItemRange work, void* job, Py_ssize_t items, double nanoseconds_each, double scratch_bytes
) except -1:
    """Do all items on the caller's threads, each of which has so much scratch memory."""
    cdef Shared shared
    shared.work, shared.job = work, job
    open_context(&shared.context)
    shared.context.threads = min(shared.context.threads, max(items, 1))
    shared.schedule = schedule_with_scratch(&shared.context, items, nanoseconds_each, scratch_bytes)
    shared.workspace = allocate(&shared.context, workspace_for(&shared.schedule))
    if shared.workspace != NULL:
        with nogil:
            run_schedule(&shared.schedule, &shared.context, with_scratch, &shared)
        release(shared.workspace)
    return check(&shared.context)
