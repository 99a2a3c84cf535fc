"""Activation functions of contiguous arrays."""

cimport numpy as cnp

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport check, floats_of, open_context
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.nn.activation cimport ActivationPlan
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.activation cimport (
    GELU, GELU_TANH, HARDSIGMOID, HARDSWISH, IDENTITY, LEAKY_RELU, RELU, RELU6, SIGMOID, SILU, TANH,
    Activation, ActivationKernels, ActivationSpec,
)

ACTIVATIONS = {
    "identity": IDENTITY, "relu": RELU, "relu6": RELU6, "leaky_relu": LEAKY_RELU, "sigmoid": SIGMOID,
    "tanh": TANH, "silu": SILU, "hardswish": HARDSWISH, "gelu": GELU, "gelu_tanh": GELU_TANH,
    "hardsigmoid": HARDSIGMOID,
}

# Estimates for one value, which only decide the number of threads.
cdef double PIECEWISE_ACTIVATION_NS = 0.15
cdef double SMOOTH_ACTIVATION_NS = 0.35

cdef enum:
    ACTIVATION_PIECE = 64  # values that are never divided, so that threads share no cache line

cdef struct ActivationJob:
    ActivationPlan* plan
    ActivationKernels* kernels
    float* source
    float* out


cdef void prepare_activation(
    ActivationPlan* plan, Context* context, ActivationSpec activation, Py_ssize_t count
) noexcept nogil:
    """Plan an activation of `count` values."""
    cdef bint smooth = activation.function in (SIGMOID, TANH, SILU, GELU, GELU_TANH)
    cdef double each = SMOOTH_ACTIVATION_NS if smooth else PIECEWISE_ACTIVATION_NS
    plan.activation, plan.count, plan.workspace = activation, count, 0
    plan.schedule = schedule_for(context, divide_up(count, ACTIVATION_PIECE), each * ACTIVATION_PIECE)


cdef void activate_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ActivationJob* job = <ActivationJob*> argument
    start, end = start * ACTIVATION_PIECE, min(end * ACTIVATION_PIECE, job.plan.count)
    job.kernels.activate(&job.plan.activation, job.source + start, NULL, job.out + start, end - start)


cdef void run_activation(
    ActivationPlan* plan, Context* context, float* source, float* out, char* _workspace
) noexcept nogil:
    """Write the activation of `source` to `out`, which may be the same memory."""
    cdef ActivationJob job = ActivationJob(plan, nn_kernels(context).activation, source, out)
    run_schedule(&plan.schedule, context, activate_pieces, &job)


def activate(cnp.ndarray source not None, tuple activation not None, cnp.ndarray out not None):
    """Apply `activation`, which is (a value of ACTIVATIONS, slope). `out` may be `source`."""
    cdef Context context
    cdef ActivationPlan plan
    cdef Py_ssize_t count = cnp.PyArray_SIZE(source)
    cdef float* reading = floats_of(source, count)
    cdef float* writing = floats_of(out, count)
    open_context(&context)
    prepare_activation(
        &plan, &context, ActivationSpec(<Activation> <int> activation[0], activation[1]), count
    )
    with nogil:
        run_activation(&plan, &context, reading, writing, NULL)
    check(&context)
