cdef enum Curve:  # in the order of fastops.nn._activations
    IDENTITY, RELU, RELU6, LEAKY_RELU, SIGMOID, TANH, SILU, HARDSWISH, GELU, GELU_BY_TANH

cdef struct Activation:
    Curve curve
    float slope  # of LEAKY_RELU

cdef struct Clamp:  # the activations that other kernels apply before they store
    float low, high

cdef struct ActivationKernels:
    void (*activate)(
        Activation* activation, float* source, float* addend, float* out, Py_ssize_t count
    ) noexcept nogil
