"""Chooses the method of a convolution. That comes before its plan, since each method packs weights its way.

The choice changes a result's last digits, so it depends on the shapes alone and is the same on every machine.
"""

from fastops._kernels.core.context cimport divide_up
from fastops._kernels.nn.conv_geometry cimport ConvAxis, ConvShape, conv_shape_of
from fastops._kernels.nn.micro.winograd cimport POINTS, TILE_SIDE


# Estimates; no measurement of them is on record. Costs are in the time of one multiplication in a GEMM.
cdef enum:
    MOST_DEPTHWISE_FILTERS = 4  # for each channel; with more, a matrix product fills its vectors
    WEIGHT_FETCH_COST = 4  # reading a weight
    WEIGHT_TRANSFORM_COST = 3  # making a transformed weight
    VALUE_TRANSFORM_COST = 20  # transforming a channel's value, either way
    VALUE_TRANSPOSE_COST = 40  # changing the layout of one
    WIDEST_LANES = 16  # of any tier's vectors; fewer channels cost as much as these

CONV_METHODS = {
    "auto": AUTOMATIC, "direct": DIRECT, "pointwise": POINTWISE, "winograd": WINOGRAD, "depthwise": DEPTHWISE,
}


cpdef bint is_depthwise(Py_ssize_t channels, Py_ssize_t filters, Py_ssize_t groups) noexcept nogil:
    """Whether a layer is convolved channel by channel, whatever its images."""
    return channels == groups and filters <= MOST_DEPTHWISE_FILTERS * groups


cdef inline bint suits_winograd(ConvAxis* axis) noexcept nogil:
    return axis.window == 3 and axis.stride == 1 and axis.dilation == 1


cdef bint winograd_is_cheaper(ConvShape* shape) noexcept nogil:
    """Whether tiles of 4x4 outputs, with 36 points each, cost less than direct convolution."""
    cdef double images = shape.images, weights = <double> shape.channels * shape.filters
    cdef double pixels = images * shape.y.out * shape.x.out
    cdef double tiles = images * divide_up(shape.y.out, TILE_SIDE) * divide_up(shape.x.out, TILE_SIDE)
    cdef double values = max(shape.channels, WIDEST_LANES) + max(shape.filters, WIDEST_LANES)
    cdef double point = weights * (tiles + <int> WEIGHT_TRANSFORM_COST)
    point += tiles * values * <int> VALUE_TRANSFORM_COST
    cdef double transposes = 0 if shape.channels_last else pixels * values * <int> VALUE_TRANSPOSE_COST
    return <int> POINTS * point + transposes < 9 * weights * (pixels + <int> WEIGHT_FETCH_COST)


cdef ConvMethod choose_conv_method(ConvShape* shape, ConvMethod wanted) noexcept nogil:
    """Return the method for `shape`. `wanted` forces or rules out Winograd's where that applies."""
    if is_depthwise(shape.channels, shape.filters, shape.groups):
        return DEPTHWISE
    if shape.groups == 1 and suits_winograd(&shape.y) and suits_winograd(&shape.x):
        if wanted == WINOGRAD or wanted == AUTOMATIC and winograd_is_cheaper(shape):
            return WINOGRAD
    return POINTWISE if shape.y.window == shape.x.window == 1 else DIRECT


def conv_method(tuple shape not None, int wanted):
    """Return the method for a `ConvShape`. It and `wanted` are values of CONV_METHODS."""
    cdef ConvShape converted = conv_shape_of(shape)
    return <int> choose_conv_method(&converted, <ConvMethod> wanted)
