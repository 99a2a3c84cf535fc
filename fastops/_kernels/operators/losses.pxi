"""The negative log-likelihood of labels, along the middle axis of (outer, classes, inner)."""

cimport numpy as cnp
from cython cimport floating
from libc.stdint cimport int64_t

cdef struct LossJob:
    Py_ssize_t outer, classes, inner
    int64_t* labels
    int64_t ignored
    bint ignores
    char* weights  # these two may be NULL
    char* out
    double total, shares


cdef bint sum_losses(LossJob* job, floating* logarithms) noexcept nogil:
    """Set the job's sums, and return whether all labels were in range."""
    cdef double total = 0, shares = 0
    cdef floating share, loss
    cdef Py_ssize_t matrix, i
    cdef int64_t label
    for matrix in range(job.outer):
        for i in range(job.inner):
            label, loss = job.labels[matrix * job.inner + i], 0
            if not (job.ignores and label == job.ignored):
                if not 0 <= label < job.classes:
                    return False
                share = 1 if job.weights == NULL else (<floating*> job.weights)[label]
                loss = -logarithms[(matrix * job.classes + label) * job.inner + i] * share
                total, shares = total + loss, shares + share
            if job.out != NULL:
                (<floating*> job.out)[matrix * job.inner + i] = loss
    job.total, job.shares = total, shares
    return True


def label_losses(
    cnp.ndarray logarithms not None, tuple shape not None, cnp.ndarray labels not None, cnp.ndarray weights,
    object ignored, cnp.ndarray out,
):
    """Return the sums of the losses and of their weights. `out`, unless it is None, gets each loss."""
    cdef LossJob job
    job.outer, job.classes, job.inner = shape
    job.ignores, job.ignored = ignored is not None, ignored or 0
    job.labels = <int64_t*> data_of(labels, "int64", job.outer * job.inner)
    job.weights = data_of(weights, logarithms.dtype, job.classes)
    job.out = data_of(out, logarithms.dtype, job.outer * job.inner)
    cdef char* source = data_of(logarithms, logarithms.dtype, job.outer * job.classes * job.inner)
    cdef bint doubles = is_double(logarithms), done
    with nogil:
        done = sum_losses(&job, <double*> source) if doubles else sum_losses(&job, <float*> source)
    if not done:
        counted = labels[labels != ignored]
        raise ValueError(
            f"the labels run from {counted.min()} to {counted.max()}, but there are {job.classes} classes"
        )
    return job.total, job.shares
