"""The operators that calibration times, and which of them stands for a given step.

Each kind is timed at a few channel counts and a ladder of sizes. A step is placed among them by its `Load`.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastops import elementwise, nn
from fastops._arrays import Array
from fastops._cost_model.ladders import Load
from fastops.formats import convert_layout
from fastops.layout._operations import Operation, OperationType
from fastops.runtime.timing import Call

# Estimates, which weigh the parts of a step's work against each other. The times come from the probes.
_WEIGHT_FETCH = 10  # multiplications by a weight that take as long as fetching it
_TAPS_PER_FETCH = 4  # taps read from the first-level cache while one value is fetched or stored
# Estimates of where one probe stands for a step better than another.
_LANES = 16  # of the widest vector, which fewer channels in a group, or fewer pixels, do not fill
_STEM_CHANNELS = 4  # at most, in a network's first layer

Prepare = Callable[[Operation, Array, str], Call]  # from an input and the name of its layout


class Kind(NamedTuple):
    prepare: Prepare
    step: Callable[[tuple[int, ...]], Operation]  # from a shape
    channels: tuple[int, ...]
    sizes: tuple[int, ...] = (2**10, 2**14, 2**16, 2**18, 2**20, 2**22)  # values in the input
    same_in_both: bool = False  # the operator cannot tell the layouts apart


def _convolution(step: Operation, x: Array, layout: str) -> Call:
    size, channels = step.kernel_size, step.shape[1] // step.groups
    weight = np.full((step.output_shape[1], channels, size, size), 0.5, np.float32)
    layer = nn.Conv2d(weight, stride=step.stride, padding=size // 2, groups=step.groups)
    return partial(layer, x, layout=layout)


def _batch_norm(step: Operation, x: Array, layout: str) -> Call:
    ones = np.ones(step.shape[1], np.float32)
    return partial(nn.batch_norm, x, ones, ones, ones, ones, layout=layout)


def _conversion(_: Operation, x: Array, layout: str) -> Call:
    return partial(convert_layout, x, layout, "NHWC" if layout == "NCHW" else "NCHW")


def _step(op_type: str, **options: int) -> Callable[[tuple[int, ...]], Operation]:
    return lambda shape: Operation(OperationType(op_type), shape, **options)


def _grouped(op_type: str, channels: int, **options: int) -> Callable[[tuple[int, ...]], Operation]:
    """Return a function from a shape to a step with `channels` channels in each group."""
    return lambda shape: Operation(OperationType(op_type), shape, groups=shape[1] // channels, **options)


_CONVERSION_SIZES = (2**8, 2**13, *(2**power for power in range(15, 23)), 3 * 2**21, 3 * 2**22)
_PRODUCT_SIZES = (2**10, 2**13, 2**15, 2**17, 2**19)
KINDS = {
    "conversion": Kind(_conversion, _step("elementwise"), (1, 3, 8, 48, 208), _CONVERSION_SIZES),
    "pointwise": Kind(_convolution, _step("convolution"), (16, 64, 512), _PRODUCT_SIZES),
    "3x3": Kind(_convolution, _step("convolution", kernel_size=3), (16, 64, 192), _PRODUCT_SIZES),
    "direct": Kind(
        _convolution, _step("convolution", kernel_size=3, stride=2), (16, 64, 192), _PRODUCT_SIZES
    ),
    "stem": Kind(
        _convolution, _step("convolution", kernel_size=5, stride=2, out_channels=32), (3,), _PRODUCT_SIZES
    ),
    "grouped": Kind(_convolution, _grouped("convolution", 8, kernel_size=3), (128,), _PRODUCT_SIZES),
    # Not 512 channels: such pixels clash in the cache, and their time would stand for all wide layers.
    "depthwise": Kind(_convolution, _grouped("convolution", 1, kernel_size=3), (4, 32, 576)),
    "pooling": Kind(
        lambda _, x, layout: partial(nn.max_pool2d, x, 3, stride=2, padding=1, layout=layout),
        _step("pooling", kernel_size=3, stride=2),
        (4, 32, 512),
    ),
    "batch norm": Kind(_batch_norm, _step("normalization"), (4, 32, 512)),
    "group norm": Kind(
        lambda step, x, layout: partial(nn.group_norm, x, step.groups, layout=layout),
        _grouped("normalization", 4),
        (32, 512),
    ),
    "reduction": Kind(
        lambda _, x, layout: partial(nn.global_avg_pool, x, layout=layout), _step("reduction"), (4, 32, 512)
    ),
    "activation": Kind(lambda _, x, __: partial(nn.relu, x), _step("activation"), (16,), same_in_both=True),
    "elementwise": Kind(
        lambda _, x, __: partial(elementwise.add, x, x.copy()), _step("elementwise"), (16,), same_in_both=True
    ),
}


def _kind_of_convolution(step: Operation) -> str:
    channels = step.shape[1] // step.groups
    if step.groups > 1 and channels < _LANES:
        return "depthwise" if channels == 1 else "grouped"
    if not step.slides or step.kernel_size == step.stride == 1:
        return "pointwise"
    if channels <= _STEM_CHANNELS:
        return "stem"
    winograd = (step.kernel_size, step.stride, step.groups) == (3, 1, 1) and len(step.shape) > 3
    return "3x3" if winograd else "direct"


def load_of(step: Operation) -> Load:
    """Return the kind of probe that stands for `step`, and the step's size and work.

    Only counts matter, so 3-D and 5-D steps come out as 4-D steps of the same size.
    """
    inputs, outputs = math.prod(step.shape), math.prod(step.output_shape)
    channels, values = step.shape[1], (inputs + outputs) / 2
    taps = step.kernel_size ** (len(step.shape) - 2) if step.slides else 1
    kind = str(step.op_type)
    if step.op_type in (OperationType.CONVOLUTION, OperationType.FULLY_CONNECTED):
        kind = _kind_of_convolution(step)
        if kind != "depthwise":
            across = math.sqrt(channels * step.output_shape[1]) / step.groups
            depth, filters = taps * channels / step.groups, step.output_shape[1]
            return Load(kind, across, values, (outputs + _WEIGHT_FETCH * filters) * depth)
    elif step.op_type is OperationType.NORMALIZATION:
        kind = "group norm" if step.groups > 1 else "batch norm"
    return Load(kind, channels, values, inputs + outputs + outputs * taps / _TAPS_PER_FETCH * step.slides)


def conversion_load(shape: tuple[int, ...], from_channels_last: bool) -> tuple[Load, bool]:
    """Return a conversion's load, and the direction in which to look it up.

    Few pixels of many channels go as few channels do the other way.
    """
    channels, pixels, values = shape[1], math.prod(shape[2:]), math.prod(shape)
    if pixels < min(channels, _LANES):
        channels, from_channels_last = pixels, not from_channels_last
    return Load("conversion", channels, values, values), from_channels_last
