"""Work that runs at the machine's limits, on every thread that the caller allows."""

cimport numpy as cnp
from libc.string cimport memcpy

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.dispatch cimport core_kernels
from fastops._kernels.core.micro.roofline cimport MultiplyAdd
from fastops.runtime._pool cimport parallel_for


cdef struct PeakJob:
    MultiplyAdd kernel
    char* memory
    Py_ssize_t turns, length


cdef void compute(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef PeakJob* job = <PeakJob*> argument
    job.kernel(job.turns, 1)


cdef void move(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef PeakJob* job = <PeakJob*> argument
    cdef char* source = job.memory + 2 * task * job.length
    cdef Py_ssize_t _
    for _ in range(job.turns):
        memcpy(source + job.length, source, job.length)


def multiply_add_peak(Py_ssize_t turns, bint in_float64):
    """Run `turns` rounds of multiply-adds on every thread, and return the operations done."""
    cdef Context context
    open_context(&context)
    cdef PeakJob job = PeakJob(core_kernels(&context).roofline.multiply_add[in_float64], NULL, turns, 0)
    with nogil:
        parallel_for(compute, &job, context.threads, context.threads)
    return context.threads * turns * core_kernels(&context).roofline.flops[in_float64]


def copy_bandwidth(cnp.ndarray memory, Py_ssize_t turns):
    """Copy half of `memory` over the other half, `turns` times. Returns the bytes read and written."""
    if not cnp.PyArray_ISCARRAY(memory) or cnp.PyArray_TYPE(memory) != cnp.NPY_UINT8:
        raise ValueError("the memory must be contiguous, writable bytes")
    cdef Context context
    open_context(&context)
    cdef PeakJob job = PeakJob(NULL, memory.data, turns, cnp.PyArray_SIZE(memory) // (2 * context.threads))
    with nogil:
        parallel_for(move, &job, context.threads, context.threads)
    return context.threads * turns * 2 * job.length
