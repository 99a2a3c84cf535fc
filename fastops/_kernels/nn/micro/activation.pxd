cdef enum Activation:  # Python reads the values by name, from ACTIVATIONS in nn/activation.pxi
    IDENTITY, RELU, RELU6, LEAKY_RELU, SIGMOID, TANH, SILU, HARDSWISH, GELU, GELU_TANH, HARDSIGMOID

cdef struct ActivationSpec:
    Activation function
    float slope  # of LEAKY_RELU

cdef struct Clamp:  # the activations that other kernels apply before they store
    float low, high

cdef struct ActivationKernels:
    void (*activate)(
        ActivationSpec* activation, float* source, float* addend, float* out, Py_ssize_t count
    ) noexcept nogil
