"""Copies between parts of images: the phases of a transposed convolution, or the pieces of a model."""

cimport numpy as cnp
from libc.string cimport memcpy

from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.drivers cimport check, for_ranges, open_context, view_pair
from fastops._kernels.core.micro.convert cimport F32


cdef struct Copy4dJob:
    View source, target


cdef inline void copy_row(Copy4dJob* job, char* source, char* target) noexcept nogil:
    """Of whole pixels, or of one plane."""
    cdef Py_ssize_t count = job.source.shape[3], step = job.target.strides[3] // 4, x
    if step == 1:
        memcpy(target, source, count * sizeof(float))
    else:
        for x in range(count):
            (<float*> target)[x * step] = (<float*> source)[x]


cdef void copy_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef Copy4dJob* job = <Copy4dJob*> argument
    cdef Py_ssize_t* reading = job.source.strides
    cdef Py_ssize_t* writing = job.target.strides
    cdef Py_ssize_t item, n, i, j
    for item in range(start, end):
        n, i = item // job.source.shape[1], item % job.source.shape[1]
        for j in range(job.source.shape[2]):
            copy_row(
                job, job.source.data + n * reading[0] + i * reading[1] + j * reading[2],
                job.target.data + n * writing[0] + i * writing[1] + j * writing[2],
            )


def copy4d(cnp.ndarray source not None, cnp.ndarray target not None):
    """target[...] = source, for float32 with four axes. The source's last is contiguous."""
    cdef Context context
    cdef Copy4dJob job
    open_context(&context)
    if not view_pair(source, target, &job.source, &job.target):
        return
    if not (job.source.ndim == 4 and job.source.kind == job.target.kind == F32):
        raise ValueError("the arrays must be float32, with four axes")
    cdef Py_ssize_t* shape = job.source.shape
    if not (job.source.aligned and job.target.aligned) or shape[3] > 1 and job.source.strides[3] != 4:
        raise ValueError("the arrays must be aligned, and the source's rows contiguous")
    with nogil:
        for_ranges(&context, copy_rows, &job, shape[0] * shape[1], shape[2] * (4 + 0.15 * shape[3]))
    check(&context)
