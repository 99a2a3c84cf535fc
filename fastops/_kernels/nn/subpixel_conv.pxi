"""Sub-pixel convolution: a 1x1 convolution that writes each part of its filters to a row of its own.

It takes (rows, pixels, channels) to (rows, parts, pixels, filters of a part). That is a channels-last
transposed convolution whose windows lie side by side, with no pass to interleave the results.
"""

from fastops._kernels.core.caches cimport L2_BYTES
from fastops._kernels.core.context cimport Context
from fastops._kernels.nn.conv_geometry cimport ConvShape, conv_shape_of
from fastops._kernels.nn.epilogue cimport spec_of
from fastops._kernels.nn.gemm cimport BatchAxis, GemmPlan
from fastops._kernels.nn.layer_data cimport LayerData
from fastops._kernels.nn.micro.activation cimport ActivationSpec


cdef enum:
    CACHED_WEIGHTS = L2_BYTES // 4
    LEAST_ROW_IF_CACHED = 12  # pixels that repay reading such weights; an estimate
    LEAST_ROW = 64  # the same for larger ones


cdef bint suits_subpixel(Context* context, ConvShape* shape, Py_ssize_t parts) noexcept nogil:
    """Whether a row pays for reading the weights, and the parts pack together as they would apart."""
    cdef Py_ssize_t outputs = shape.filters // parts, nr = nr_for(context, outputs)
    cdef bint cached = shape.filters * shape.channels <= CACHED_WEIGHTS
    if shape.groups > 1 or is_depthwise(shape.channels, shape.filters, shape.groups):
        return False
    if shape.x.size < (LEAST_ROW_IF_CACHED if cached else LEAST_ROW):
        return False
    return outputs % nr == 0 and nr == nr_for(context, shape.filters)


cdef bint prepare_subpixel_conv(
    GemmPlan* plan, Context* context, ConvShape* shape, Py_ssize_t parts, ActivationSpec activation
) noexcept nogil:
    """Plan a channels-last 1x1 convolution in `parts`, for `run_linear`. False if it does not suit."""
    cdef Py_ssize_t pixels = shape.x.size, outputs = shape.filters // parts, line = pixels * outputs
    if not suits_subpixel(context, shape, parts):
        return False
    describe_linear(plan, pixels, shape.channels, outputs, activation)
    plan.batch_axes = 2
    plan.batch[0] = BatchAxis(shape.images * shape.y.size, pixels * shape.channels, 0, parts * line, 0)
    plan.batch[1] = BatchAxis(parts, 0, shape.channels * outputs, line, outputs)
    prepare_gemm(plan, context)
    return True


cdef class PreparedSubpixelConv(PreparedLayer):
    """A sub-pixel convolution, which may be called only if it `suits`. Its weights are packed by tap."""

    cdef GemmPlan plan
    cdef readonly bint suits

    def __cinit__(self, tuple shape not None, Py_ssize_t parts, tuple activation not None, /):
        cdef ConvShape converted = conv_shape_of(shape)
        self.suits = prepare_subpixel_conv(&self.plan, &self.context, &converted, parts, spec_of(activation))
        self.expect_images(&converted)
        self.weights_size, self.workspace = converted.channels * converted.filters, self.plan.workspace
        self.nr = self.plan.nr if self.suits else -1  # which no weights match

    cdef void run(self, Context* context, LayerData* data, char* workspace) noexcept nogil:
        run_linear(&self.plan, context, data, workspace)
