"""What lets Python keep a layer's plan, and run it on any arrays of the shapes that it was prepared for."""

cimport numpy as cnp

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport check, floats_of, open_context, release, reserve
from fastops._kernels.nn.conv_geometry cimport ConvShape
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.layer_data cimport LayerData


cdef class PreparedLayer:
    """Holds a plan for the tier and thread count that were active when it was made.

    A subclass prepares the plan in `__cinit__` and says how to run it. No call changes the object, and each
    has its own workspace, so several threads may call it at once.
    """

    cdef tuple arguments
    cdef Context context
    cdef double workspace
    cdef Py_ssize_t source_size, weights_size, bias_size, out_size
    cdef Py_ssize_t nr  # the last length of the packed weights; 0 if they are the same on every tier

    def __cinit__(self, *arguments):
        self.arguments = arguments
        open_context(&self.context)

    cdef void expect_images(self, ConvShape* shape) noexcept:
        """Set the sizes of the source, the bias and the result."""
        self.source_size = shape.images * shape.channels * shape.y.size * shape.x.size
        self.out_size = shape.images * shape.filters * shape.y.out * shape.x.out
        self.bias_size = shape.filters

    cdef PreparedLayer for_caller(self, Context* context):
        """Open `context`, and return this layer, or a new one if the tier or thread count is now another."""
        open_context(context)
        if nn_kernels(context) == nn_kernels(&self.context) and context.threads == self.context.threads:
            return self
        return type(self)(*self.arguments)

    cdef LayerData data_of(
        self, cnp.ndarray source, cnp.ndarray weights, cnp.ndarray bias, cnp.ndarray residual, cnp.ndarray out
    ) except *:
        """Check the arrays against the plan, and return their data."""
        if weights is None and self.weights_size:
            raise ValueError("the layer needs its weights")
        if self.nr and (cnp.PyArray_NDIM(weights) != 4 or cnp.PyArray_DIM(weights, 3) != self.nr):
            raise ValueError("the weights were packed for another shape or tier")
        return LayerData(
            floats_of(source, self.source_size), floats_of(weights, self.weights_size),
            floats_of(bias, self.bias_size), floats_of(residual, self.out_size),
            floats_of(out, self.out_size),
        )

    cdef void run(self, Context* context, LayerData* data, char* workspace) noexcept nogil:
        pass

    def __call__(
        self, cnp.ndarray source not None, cnp.ndarray weights, cnp.ndarray bias, cnp.ndarray residual,
        cnp.ndarray out not None, /,
    ):
        cdef Context context
        cdef PreparedLayer layer = self.for_caller(&context)
        cdef LayerData data = layer.data_of(source, weights, bias, residual, out)
        cdef char* workspace = reserve(&context, layer.workspace) if layer.workspace else NULL
        check(&context)
        with nogil:
            layer.run(&context, &data, workspace)
        release(workspace)
        check(&context)
