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


cdef inline Epilogue no_epilogue() noexcept nogil:
    return Epilogue(no_clamp(), ActivationSpec(IDENTITY, 0))


cdef inline ActivationSpec spec_of(tuple activation) except *:
    """Convert Python's (function, slope)."""
    return ActivationSpec(<Activation> <int> activation[0], activation[1])


cdef inline Epilogue epilogue_of(ActivationSpec activation, bint may_clamp) noexcept nogil:
    """Split an activation. A kernel that cannot add the residual must not clamp before it is added."""
    cdef Epilogue epilogue = Epilogue(no_clamp(), activation)
    if may_clamp and (activation.function == RELU or activation.function == RELU6):
        epilogue.clamp = Clamp(0, 6 if activation.function == RELU6 else INFINITY)
        epilogue.rest.function = IDENTITY
    return epilogue


cdef inline bint has_pass(Epilogue* epilogue) noexcept nogil:
    """Whether anything remains of the activation after the clamp."""
    return epilogue.rest.function != IDENTITY


cdef inline void apply_epilogue(
    Context* context, Epilogue* epilogue, float* out, float* residual, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    """Add `residual`, unless it is NULL, to `count` values from out[at] on, and finish their activation."""
    if residual != NULL:
        nn_kernels(context).activation.activate(&epilogue.rest, out + at, residual + at, out + at, count)
    elif has_pass(epilogue):
        nn_kernels(context).activation.activate(&epilogue.rest, out + at, NULL, out + at, count)
