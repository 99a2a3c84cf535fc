"""Softmax and its logarithm, along one axis of a contiguous array."""

cimport numpy as cnp

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport check, floats_of, open_context
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.softmax cimport SoftmaxKernels
from fastops._kernels.nn.softmax cimport SoftmaxPlan

# Estimates, which only decide the number of threads.
cdef double SOFTMAX_NS_PER_ROW = 10
cdef double SOFTMAX_NS_PER_VALUE = 0.25

cdef enum:
    SOFTMAX_COLUMNS = 64  # in one item of work: four of the widest vectors

cdef struct SoftmaxJob:
    SoftmaxPlan* plan
    SoftmaxKernels* kernels
    float* source
    float* out


cdef void prepare_softmax(
    SoftmaxPlan* plan, Context* context, Py_ssize_t outer, Py_ssize_t length, Py_ssize_t inner, bint log
) noexcept nogil:
    """Plan a softmax, or its logarithm, along the middle one of three axes, none of which is empty."""
    plan.length, plan.inner, plan.log, plan.along_rows, plan.workspace = length, inner, log, inner == 1, 0
    if plan.along_rows:
        plan.schedule = schedule_for(context, outer, SOFTMAX_NS_PER_ROW + SOFTMAX_NS_PER_VALUE * length)
    else:
        plan.schedule = schedule_for(
            context, outer * divide_up(inner, SOFTMAX_COLUMNS),
            SOFTMAX_NS_PER_VALUE * SOFTMAX_COLUMNS * length,
        )


cdef void softmax_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef SoftmaxJob* job = <SoftmaxJob*> argument
    cdef Py_ssize_t at = start * job.plan.length
    job.kernels.along_rows(job.source + at, end - start, job.plan.length, job.plan.log, job.out + at)


cdef void softmax_columns(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef SoftmaxJob* job = <SoftmaxJob*> argument
    cdef Py_ssize_t length = job.plan.length, inner = job.plan.inner
    cdef Py_ssize_t pieces = divide_up(inner, SOFTMAX_COLUMNS), item, first, at
    for item in range(start, end):
        first = item % pieces * SOFTMAX_COLUMNS
        at = item // pieces * length * inner + first
        job.kernels.down_columns(
            job.source + at, length, inner, min(SOFTMAX_COLUMNS, inner - first), job.plan.log, job.out + at
        )


cdef void run_softmax(
    SoftmaxPlan* plan, Context* context, float* source, float* out, char* _workspace
) noexcept nogil:
    """Write the softmax of `source` to `out`, which may be the same memory."""
    cdef SoftmaxJob job = SoftmaxJob(plan, nn_kernels(context).softmax, source, out)
    run_schedule(&plan.schedule, context, softmax_rows if plan.along_rows else softmax_columns, &job)


def softmax(cnp.ndarray source not None, cnp.ndarray out not None, tuple shape not None, bint log):
    """Take the softmax along the middle axis of `shape`, which has three and no 0. `out` may be `source`."""
    cdef Context context
    cdef SoftmaxPlan plan
    cdef Py_ssize_t outer, length, inner
    outer, length, inner = shape
    cdef float* reading = floats_of(source, outer * length * inner)
    cdef float* writing = floats_of(out, outer * length * inner)
    open_context(&context)
    prepare_softmax(&plan, &context, outer, length, inner, log)
    with nogil:
        run_softmax(&plan, &context, reading, writing, NULL)
    check(&context)
