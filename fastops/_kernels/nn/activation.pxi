"""Activation functions and softmax of contiguous arrays."""

cimport numpy as cnp

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport check, floats_of, for_ranges, open_context
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.activation cimport (
    GELU, GELU_TANH, HARDSIGMOID, HARDSWISH, IDENTITY, LEAKY_RELU, RELU, RELU6, SIGMOID, SILU, TANH,
    Activation, ActivationSpec,
)

ACTIVATIONS = {
    "identity": IDENTITY, "relu": RELU, "relu6": RELU6, "leaky_relu": LEAKY_RELU, "sigmoid": SIGMOID,
    "tanh": TANH, "silu": SILU, "hardswish": HARDSWISH, "gelu": GELU, "gelu_tanh": GELU_TANH,
    "hardsigmoid": HARDSIGMOID,
}

cdef enum:
    PIECE = 64  # values of an activation, or columns of a softmax, that are never divided

cdef struct ActivationJob:
    Context* context
    float* source
    float* out
    Py_ssize_t length, inner
    ActivationSpec activation
    bint log


cdef void activate_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ActivationJob* job = <ActivationJob*> argument
    start, end = start * PIECE, min(end * PIECE, job.length)
    nn_kernels(job.context).activation.activate(
        &job.activation, job.source + start, NULL, job.out + start, end - start
    )


def activate(cnp.ndarray source not None, tuple activation not None, cnp.ndarray out not None):
    """`activation` is (function, slope). `out` may be `source`."""
    cdef Context context
    cdef ActivationJob job
    open_context(&context)
    job.context, job.length = &context, cnp.PyArray_SIZE(source)
    job.source, job.out = floats_of(source, job.length), floats_of(out, job.length)
    job.activation = ActivationSpec(<Activation> <int> activation[0], activation[1])
    cdef double each = 0.35 if job.activation.function in (SIGMOID, TANH, SILU, GELU, GELU_TANH) else 0.15
    with nogil:
        for_ranges(&context, activate_pieces, &job, divide_up(job.length, PIECE), each * PIECE)
    check(&context)


cdef void softmax_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ActivationJob* job = <ActivationJob*> argument
    cdef Py_ssize_t at = start * job.length
    nn_kernels(job.context).softmax.along_rows(
        job.source + at, end - start, job.length, job.log, job.out + at
    )


cdef void softmax_columns(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ActivationJob* job = <ActivationJob*> argument
    cdef Py_ssize_t pieces = divide_up(job.inner, PIECE), item, first, at
    for item in range(start, end):
        first = item % pieces * PIECE
        at = item // pieces * job.length * job.inner + first
        nn_kernels(job.context).softmax.down_columns(
            job.source + at, job.length, job.inner, min(PIECE, job.inner - first), job.log, job.out + at
        )


def softmax(cnp.ndarray source not None, cnp.ndarray out not None, tuple shape not None, bint log):
    """Along the middle axis of `shape`, which has three and no 0. `out` may be `source`."""
    cdef Context context
    cdef ActivationJob job
    cdef Py_ssize_t outer
    open_context(&context)
    job.context, job.log, (outer, job.length, job.inner) = &context, log, shape
    job.source = floats_of(source, outer * job.length * job.inner)
    job.out = floats_of(out, outer * job.length * job.inner)
    with nogil:
        if job.inner == 1:
            for_ranges(&context, softmax_rows, &job, outer, 10 + 0.25 * job.length)
        else:
            for_ranges(
                &context, softmax_columns, &job, outer * divide_up(job.inner, PIECE),
                0.25 * PIECE * job.length,
            )
    check(&context)
