"""Max and average pooling, by the loops of depthwise convolution with no weights."""

from fastops._kernels.core.context cimport Context
from fastops._kernels.nn.conv_geometry cimport ConvShape, conv_shape_of
from fastops._kernels.nn.depthwise cimport DepthwisePlan
from fastops._kernels.nn.epilogue cimport no_epilogue
from fastops._kernels.nn.layer_data cimport LayerData
from fastops._kernels.nn.micro.depthwise cimport LARGEST, MEAN

POOLINGS = {"max": MAX_POOL, "average": AVERAGE_POOL}


cdef void prepare_pool(
    DepthwisePlan* plan, Context* context, ConvShape* shape, Pooling pooling, bint count_padding,
    double divisor,
) noexcept nogil:
    """Plan a pooling of images that are not empty. An average divides by `divisor`, unless that is 0."""
    cdef ConvShape planes = shape[0]
    if not shape.channels_last:  # planes of different images can go together
        planes.images, planes.channels = 1, shape.images * shape.channels
    plan.reduction, plan.epilogue = LARGEST if pooling == MAX_POOL else MEAN, no_epilogue()
    plan.count_padding, plan.divisor = count_padding, divisor
    prepare_reduction(plan, context, &planes)


cdef void run_pool(
    DepthwisePlan* plan, Context* context, float* source, float* out, char* workspace
) noexcept nogil:
    """Pool contiguous images. `out` overlaps nothing."""
    cdef LayerData data = LayerData(source, NULL, NULL, NULL, out)
    run_depthwise(plan, context, &data, workspace)


cdef class PreparedPool(PreparedLayer):
    """A pooling, which is called with None for the weights, the bias and the residual."""

    cdef DepthwisePlan plan

    def __cinit__(self, tuple shape not None, int pooling, bint count_padding, double divisor, /):
        cdef ConvShape converted = conv_shape_of(shape)
        prepare_pool(&self.plan, &self.context, &converted, <Pooling> pooling, count_padding, divisor)
        self.expect_images(&converted)
        self.workspace = self.plan.workspace

    cdef void run(self, Context* context, LayerData* data, char* workspace) noexcept nogil:
        run_pool(&self.plan, context, data.source, data.out, workspace)
