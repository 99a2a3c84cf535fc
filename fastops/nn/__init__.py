"""Neural-network operators for inference, in float32, with PyTorch's arguments and results.

Arrays of any other dtype are refused; lists and Python numbers are converted. Weights are in PyTorch's order.
The operators share these arguments:

layout : DataLayout or str
    The input's axes, such as "NCHW", "NHWC" or "NDHWC". The output has the same.
activation : Activation or str, optional
    A layer computes `activation(product + bias + residual)` while the result is still in cache.
padding : int, (int, int) or ((int, int), (int, int))
    One number, one per axis, or (before, after) per axis.
out : array, optional
    Where the result goes. It may be, or overlap, an input.
"""

from fastops.nn._activations import (
    Activation,
    gelu,
    hardsigmoid,
    hardswish,
    leaky_relu,
    log_softmax,
    relu,
    relu6,
    sigmoid,
    silu,
    softmax,
    tanh,
)
from fastops.nn._attention import attention
from fastops.nn._convolution import Algorithm, Conv2d, Conv3d, conv2d, conv3d
from fastops.nn._matrices import Linear, linear, matmul
from fastops.nn._norms import batch_norm, group_norm, layer_norm, rms_norm
from fastops.nn._pooling import avg_pool2d, avg_pool3d, global_avg_pool, max_pool2d, max_pool3d
from fastops.nn._resampling import upsample
from fastops.nn._transposed import ConvTranspose2d, ConvTranspose3d, conv_transpose2d, conv_transpose3d

__all__ = [
    "Activation",
    "Algorithm",
    "Conv2d",
    "Conv3d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "Linear",
    "attention",
    "avg_pool2d",
    "avg_pool3d",
    "batch_norm",
    "conv2d",
    "conv3d",
    "conv_transpose2d",
    "conv_transpose3d",
    "gelu",
    "global_avg_pool",
    "group_norm",
    "hardsigmoid",
    "hardswish",
    "layer_norm",
    "leaky_relu",
    "linear",
    "log_softmax",
    "matmul",
    "max_pool2d",
    "max_pool3d",
    "relu",
    "relu6",
    "rms_norm",
    "sigmoid",
    "silu",
    "softmax",
    "tanh",
    "upsample",
]
