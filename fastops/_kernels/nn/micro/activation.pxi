"""Activation functions on rows."""

from fastops._kernels.nn.micro.activation cimport (
    GELU, GELU_TANH, HARDSIGMOID, HARDSWISH, IDENTITY, LEAKY_RELU, RELU, RELU6, SIGMOID, SILU, TANH,
    Activation, ActivationKernels, ActivationSpec,
)
from fastops._kernels.simd.compare cimport vbelow, vchoose
from fastops._kernels.simd.masked cimport clamp, load, splatf, store
from fastops._kernels.simd.math cimport gelu, gelu_by_tanh, sigmoid, tanh
from fastops._kernels.simd.vector cimport FLOATS, Vec, max_nan


cdef inline Vec[float] evaluate_activation(Activation function, Vec[float] x, float slope) noexcept nogil:
    """Return the activation of each lane. With a constant `function`, only its branch is compiled."""
    if function == RELU:
        return max_nan(x, splatf(0))
    if function == RELU6:
        return clamp(x, 0, 6)
    if function == LEAKY_RELU:
        return vchoose(vbelow(splatf(0), x), x, x * splatf(slope))
    if function == SIGMOID:
        return sigmoid(x)
    if function == TANH:
        return tanh(x)
    if function == SILU:
        return x * sigmoid(x)
    if function == HARDSWISH:
        return x * (clamp(x + splatf(3), 0, 6) * splatf(1.0 / 6))
    if function == GELU:
        return gelu(x)
    if function == GELU_TANH:
        return gelu_by_tanh(x)
    if function == HARDSIGMOID:
        return clamp(x + splatf(3), 0, 6) * splatf(1.0 / 6)
    return x


cdef inline void activate_vector(
    Activation function, float slope, float* source, float* addend, float* out, Py_ssize_t x, Py_ssize_t count
) noexcept nogil:
    cdef Vec[float] value = load(source + x, count)
    if addend != NULL:
        value = value + load(addend + x, count)
    store(out + x, evaluate_activation(function, value, slope), count)


cdef inline void activate_row(
    Activation function, float slope, float* source, float* addend, float* out, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x + <int> FLOATS <= count:
        activate_vector(function, slope, source, addend, out, x, FLOATS)
        x += FLOATS
    if x < count:
        activate_vector(function, slope, source, addend, out, x, count - x)


cdef void activate(
    ActivationSpec* activation, float* source, float* addend, float* out, Py_ssize_t count
) noexcept nogil:
    """Write activation(source + addend), for any count. `addend` may be NULL, and `out` may be `source`."""
    cdef Activation function = activation.function
    if function == RELU:
        activate_row(RELU, 0, source, addend, out, count)
    elif function == RELU6:
        activate_row(RELU6, 0, source, addend, out, count)
    elif function == LEAKY_RELU:
        activate_row(LEAKY_RELU, activation.slope, source, addend, out, count)
    elif function == SIGMOID:
        activate_row(SIGMOID, 0, source, addend, out, count)
    elif function == TANH:
        activate_row(TANH, 0, source, addend, out, count)
    elif function == SILU:
        activate_row(SILU, 0, source, addend, out, count)
    elif function == HARDSWISH:
        activate_row(HARDSWISH, 0, source, addend, out, count)
    elif function == GELU:
        activate_row(GELU, 0, source, addend, out, count)
    elif function == GELU_TANH:
        activate_row(GELU_TANH, 0, source, addend, out, count)
    elif function == HARDSIGMOID:
        activate_row(HARDSIGMOID, 0, source, addend, out, count)
    else:
        activate_row(IDENTITY, 0, source, addend, out, count)


cdef ActivationKernels activation_table = ActivationKernels(activate)
