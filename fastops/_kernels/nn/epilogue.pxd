# An activation in two parts: the clamp that a kernel applies before it stores, and a pass for what remains.

from libc.math cimport INFINITY

from fastops._kernels.core.context cimport Context
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.activation cimport IDENTITY, RELU, RELU6, Activation, ActivationSpec, Clamp


cdef struct Epilogue:
    Clamp clamp
    ActivationSpec rest


cdef inline Clamp no_clamp() noexcept nogil:
    return Clamp(-INFINITY, INFINITY)


cdef inline Epilogue epilogue_of(tuple activation, bint may_clamp) except *:
    """From (function, slope). A kernel that cannot add the residual must not clamp before it is added."""
    cdef Activation function = <Activation> <int> activation[0]
    cdef Epilogue epilogue
    epilogue.clamp, epilogue.rest = no_clamp(), ActivationSpec(function, activation[1])
    if may_clamp and (function == RELU or function == RELU6):
        epilogue.clamp, epilogue.rest.function = Clamp(0, 6 if function == RELU6 else INFINITY), IDENTITY
    return epilogue


cdef inline void finish(
    Context* context, Epilogue* epilogue, float* out, float* residual, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    """Complete `count` values from out[at] on. `residual` may be NULL."""
    if residual != NULL:
        nn_kernels(context).activation.activate(&epilogue.rest, out + at, residual + at, out + at, count)
    elif epilogue.rest.function != IDENTITY:
        nn_kernels(context).activation.activate(&epilogue.rest, out + at, NULL, out + at, count)
