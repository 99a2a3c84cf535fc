"""Activation functions on rows."""

from fastops._kernels.nn.micro.activation cimport (
    GELU, GELU_BY_TANH, HARDSWISH, IDENTITY, LEAKY_RELU, RELU, RELU6, SIGMOID, SILU, TANH, Activation,
    ActivationKernels, Curve,
)
from fastops._kernels.simd.compare cimport vbelow, vchoose
from fastops._kernels.simd.masked cimport clamp, load, splatf, store
from fastops._kernels.simd.math cimport gelu, gelu_by_tanh, sigmoid, tanh
from fastops._kernels.simd.vector cimport FLOATS, Vec, max_nan


cdef enum:
    HARDSIGMOID = GELU_BY_TANH + 1


cdef inline Vec[float] evaluate(Curve curve, Vec[float] x, float slope) noexcept nogil:
    if curve == RELU:
        return max_nan(x, splatf(0))
    if curve == RELU6:
        return clamp(x, 0, 6)
    if curve == LEAKY_RELU:
        return vchoose(vbelow(splatf(0), x), x, x * splatf(slope))
    if curve == SIGMOID:
        return sigmoid(x)
    if curve == TANH:
        return tanh(x)
    if curve == SILU:
        return x * sigmoid(x)
    if curve == HARDSWISH:
        return x * (clamp(x + splatf(3), 0, 6) * splatf(1.0 / 6))
    if curve == GELU:
        return gelu(x)
    if curve == GELU_BY_TANH:
        return gelu_by_tanh(x)
    if curve == <Curve> HARDSIGMOID:
        return clamp(x + splatf(3), 0, 6) * splatf(1.0 / 6)
    return x


cdef inline void one(
    Curve curve, float slope, float* source, float* addend, float* out, Py_ssize_t x, Py_ssize_t count
) noexcept nogil:
    cdef Vec[float] value = load(source + x, count)
    if addend != NULL:
        value = value + load(addend + x, count)
    store(out + x, evaluate(curve, value, slope), count)


cdef inline void row(
    Curve curve, float slope, float* source, float* addend, float* out, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t x = 0
    while x + <int> FLOATS <= count:
        one(curve, slope, source, addend, out, x, FLOATS)
        x += FLOATS
    if x < count:
        one(curve, slope, source, addend, out, x, count - x)


cdef void activate(
    Activation* activation, float* source, float* addend, float* out, Py_ssize_t count
) noexcept nogil:
    """out = activation(source + addend), for any count. `addend` may be NULL, and `out` may be `source`."""
    cdef Curve curve = activation.curve
    if curve == RELU:
        row(RELU, 0, source, addend, out, count)
    elif curve == RELU6:
        row(RELU6, 0, source, addend, out, count)
    elif curve == LEAKY_RELU:
        row(LEAKY_RELU, activation.slope, source, addend, out, count)
    elif curve == SIGMOID:
        row(SIGMOID, 0, source, addend, out, count)
    elif curve == TANH:
        row(TANH, 0, source, addend, out, count)
    elif curve == SILU:
        row(SILU, 0, source, addend, out, count)
    elif curve == HARDSWISH:
        row(HARDSWISH, 0, source, addend, out, count)
    elif curve == GELU:
        row(GELU, 0, source, addend, out, count)
    elif curve == GELU_BY_TANH:
        row(GELU_BY_TANH, 0, source, addend, out, count)
    elif curve == <Curve> HARDSIGMOID:
        row(<Curve> HARDSIGMOID, 0, source, addend, out, count)
    else:
        row(IDENTITY, 0, source, addend, out, count)


cdef ActivationKernels activation_table = ActivationKernels(activate)
