"""Copies between parts of images: the phases of a transposed convolution, or the pieces of a model."""

cimport numpy as cnp
from libc.string cimport memcpy

from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.drivers cimport check, open_context, view_pair
from fastops._kernels.core.micro.convert cimport F32
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.tensor.copy4d cimport Copy4dPlan

# Estimates, which only decide the number of threads.
cdef double COPY_NS_PER_ROW = 4
cdef double COPY_NS_PER_VALUE = 0.15

cdef struct Copy4dJob:
    Copy4dPlan* plan
    char* source
    char* target


cdef void prepare_copy4d(Copy4dPlan* plan, Context* context, View* source, View* target) noexcept nogil:
    """Plan a copy between aligned float32 arrays of one shape with four axes, the source's last gapless."""
    cdef Py_ssize_t* shape = source.shape
    cdef int i
    for i in range(4):
        plan.shape[i] = shape[i]
        plan.source_strides[i], plan.target_strides[i] = source.strides[i], target.strides[i]
    plan.schedule = schedule_for(
        context, shape[0] * shape[1], shape[2] * (COPY_NS_PER_ROW + COPY_NS_PER_VALUE * shape[3])
    )
    plan.workspace = 0


cdef inline void copy_row(char* source, Py_ssize_t count, char* target, Py_ssize_t step) noexcept nogil:
    """Copy `count` contiguous floats to places that are `step` floats apart."""
    cdef Py_ssize_t x
    if step == 1:
        memcpy(target, source, count * sizeof(float))
    else:
        for x in range(count):
            (<float*> target)[x * step] = (<float*> source)[x]


cdef void copy_matrices(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Copy a range of the matrices that the last two axes make."""
    cdef Copy4dJob* job = <Copy4dJob*> argument
    cdef Py_ssize_t* shape = job.plan.shape
    cdef Py_ssize_t* reading = job.plan.source_strides
    cdef Py_ssize_t* writing = job.plan.target_strides
    cdef Py_ssize_t item, n, i, j
    for item in range(start, end):
        n, i = item // shape[1], item % shape[1]
        for j in range(shape[2]):
            copy_row(
                job.source + n * reading[0] + i * reading[1] + j * reading[2], shape[3],
                job.target + n * writing[0] + i * writing[1] + j * writing[2], writing[3] // 4,
            )


cdef void run_copy4d(
    Copy4dPlan* plan, Context* context, char* source, char* target, char* _workspace
) noexcept nogil:
    """Copy `source` to `target`, which does not overlap it."""
    cdef Copy4dJob job = Copy4dJob(plan, source, target)
    run_schedule(&plan.schedule, context, copy_matrices, &job)


def copy4d(cnp.ndarray source not None, cnp.ndarray target not None):
    """Copy `source` to `target`. They are float32 with four axes, and the source's last is contiguous."""
    cdef Context context
    cdef Copy4dPlan plan
    cdef View reading, writing
    if not view_pair(source, target, &reading, &writing):
        return
    if not (reading.ndim == 4 and reading.kind == writing.kind == F32):
        raise ValueError("the arrays must be float32, with four axes")
    if not (reading.aligned and writing.aligned) or reading.shape[3] > 1 and reading.strides[3] != 4:
        raise ValueError("the arrays must be aligned, and the source's rows contiguous")
    open_context(&context)
    prepare_copy4d(&plan, &context, &reading, &writing)
    with nogil:
        run_copy4d(&plan, &context, reading.data, writing.data, NULL)
    check(&context)
