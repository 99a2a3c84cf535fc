"""The operators of neural networks in plain NumPy. Images are NCHW."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from fastops.runner.references.borders import padded
from fastops.runtime.timing import Call

Pair = Sequence[int]  # for the rows and the columns
Padding = Sequence[Sequence[int]]  # (top, bottom), (left, right)

_NO_PADDING = ((0, 0), (0, 0))
_erfc = np.vectorize(math.erfc, [float])  # NumPy has none


def erf(x: Any) -> Any:
    return np.vectorize(math.erf, [x.dtype])(x)


def _sigmoid(x: Any) -> Any:
    return np.exp(-np.logaddexp(0, -x))


ACTIVATIONS: dict[str | None, Callable[[Any], Any]] = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: np.where(x > 0, x, 0.01 * x),
    "sigmoid": _sigmoid,
    "tanh": np.tanh,
    "silu": lambda x: x * _sigmoid(x),
    "hardsigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "gelu": lambda x: x / 2 * _erfc(-x / math.sqrt(2)).astype(x.dtype),
    "gelu_tanh": lambda x: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x)),
    None: lambda x: x,
}


def strided_windows(x: Any, size: Pair, stride: Pair, padding: Padding, dilation: Pair, fill: float) -> Any:
    """Return a view of each output's window: (N, C, rows, columns, window rows, window columns)."""
    spans = tuple((n - 1) * step + 1 for n, step in zip(size, dilation, strict=True))
    views = sliding_window_view(padded(x, [(0, 0), (0, 0), *padding], cval=fill), spans, (2, 3))
    return views[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def _pooled_taps(x: Any, size: int, stride: int, padding: int, fill: float) -> Iterator[Any]:
    """Yield what each tap of a square window sees."""
    seen = strided_windows(x, (size, size), (stride, stride), [(padding, padding)] * 2, (1, 1), fill)
    return (seen[..., row, column] for row, column in np.ndindex(size, size))


def _in_cubes(x: Any, size: int) -> Iterator[Any]:
    """Yield what each tap sees of cubes that lie side by side."""
    seen = sliding_window_view(x, (size,) * 3, (2, 3, 4))[:, :, ::size, ::size, ::size]
    return (seen[(..., *at)] for at in np.ndindex(size, size, size))


def convolution(
    x: Any,
    weight: Any,
    stride: Pair = (1, 1),
    padding: Padding = _NO_PADDING,
    dilation: Pair = (1, 1),
    groups: int = 1,
    dtype: DTypeLike = np.float64,
) -> Any:
    """Return PyTorch's `conv2d` without a bias, as one matrix product for each tap."""
    seen = strided_windows(np.asarray(x, dtype), weight.shape[2:], stride, padding, dilation, 0)
    (filters, channels), pixels = weight.shape[:2], math.prod(seen.shape[2:4])
    by_group = weight.reshape(groups, filters // groups, *weight.shape[1:])
    total = np.zeros((len(x), groups, filters // groups, pixels), dtype)
    with np.errstate(invalid="ignore"):
        for i, j in np.ndindex(weight.shape[2:]):
            tap = seen[..., i, j].reshape(len(x), groups, channels, pixels)
            total += by_group[..., i, j].astype(dtype, "C") @ tap
    return total.reshape(len(x), filters, *seen.shape[2:4])


def transposed_convolution(
    x: Any,
    weight: Any,
    stride: Pair,
    padding: Padding = _NO_PADDING,
    output_padding: Pair = (0, 0),
    dilation: Pair = (1, 1),
    groups: int = 1,
    dtype: DTypeLike = np.float64,
) -> Any:
    """Return PyTorch's `conv_transpose2d` without a bias: each tap adds its products to a strided grid."""
    spans = (np.array(x.shape[2:]) - 1) * stride + 1
    height, width = spans + (np.array(weight.shape[2:]) - 1) * dilation + output_padding
    full = np.zeros((len(x), weight.shape[1] * groups, height, width), dtype)
    pixels = np.asarray(x, dtype).reshape(len(x), groups, len(weight) // groups, math.prod(x.shape[2:]))
    by_group = weight.reshape(groups, len(weight) // groups, *weight.shape[1:]).swapaxes(1, 2)
    with np.errstate(invalid="ignore"):
        for i, j in np.ndindex(weight.shape[2:]):
            reached = full[:, :, i * dilation[0] :, j * dilation[1] :]
            reached = reached[:, :, : spans[0] : stride[0], : spans[1] : stride[1]]
            reached += (by_group[..., i, j].astype(dtype, "C") @ pixels).reshape(reached.shape)
    (top, bottom), (left, right) = padding
    return full[:, :, top : max(height - bottom, 0), left : max(width - right, 0)]


def softmax(x: Any, axis: int = -1) -> Any:
    terms = np.exp(x - x.max(axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)


def attention(
    query: Any,
    key: Any,
    value: Any,
    mask: Any = 0.0,
    scale: float | None = None,
    dtype: DTypeLike = np.float64,
) -> Any:
    """Return scaled dot-product attention. A query that sees no key gives NaN."""
    scale = max(query.shape[-1], 1) ** -0.5 if scale is None else scale
    mask = np.where(mask, 0, -np.inf) if np.asarray(mask).dtype == bool else mask
    with np.errstate(invalid="ignore"):
        return softmax(np.asarray(query, dtype) @ key.swapaxes(-1, -2) * scale + mask) @ value


def standardized(x: Any, eps: float = 1e-5, dtype: DTypeLike = np.float64) -> Any:
    """Return `x` with a mean of 0 and a variance of 1 along its last axis."""
    centred = x - x.mean(-1, dtype, keepdims=True)
    return centred / np.sqrt(np.square(centred).mean(-1, keepdims=True) + eps)


def _enlarged(x: Any, axis: int, factor: int, mode: str) -> Any:
    length = x.shape[axis]
    centres = (np.arange(length * factor) + 0.5) / factor - 0.5
    total = 0
    for tap in (0, 1) if mode == "bilinear" else (-1, 0, 1, 2):
        sources = np.floor(centres).astype(int) + tap
        d = np.abs(sources - centres)
        cubic = 1.25 * d**3 - 2.25 * d**2 + 1 if tap in (0, 1) else -0.75 * d**3 + 3.75 * d**2 - 6 * d + 3
        weights = (1 - d if mode == "bilinear" else cubic).astype(x.dtype).reshape(-1, *[1] * (3 - axis))
        total = total + x.take(sources, axis, mode="clip") * weights
    return total


def plain_images(layout: str, *numbers: Any) -> bool:
    """Return whether the images are NCHW, and the other arguments are single numbers."""
    return layout in ("NCHW", "best") and all(isinstance(number, int) for number in numbers)


class NumpyNetworks:
    def nn_conv2d(
        self,
        x: Any,
        weight: Any,
        bias: Any,
        stride: int = 1,
        padding: int = 0,
        groups: int = 1,
        layout: str = "NCHW",
    ) -> Call | None:
        def call() -> object:
            steps, widths = (stride, stride), [(padding, padding)] * 2
            return convolution(x, weight, steps, widths, groups=groups, dtype=x.dtype) + bias[:, None, None]

        return call if plain_images(layout, stride, padding) else None

    def nn_matmul(self, a: Any, b: Any) -> Call:
        return partial(np.matmul, a, b)

    def nn_linear(self, x: Any, weight: Any, bias: Any) -> Call:
        return lambda: x @ weight.T + bias

    def nn_conv_transpose2d(
        self, x: Any, weight: Any, bias: Any, stride: int = 1, padding: int = 0, layout: str = "NCHW"
    ) -> Call | None:
        def call() -> object:
            steps, widths = (stride, stride), [(padding, padding)] * 2
            return transposed_convolution(x, weight, steps, widths, dtype=x.dtype) + bias[:, None, None]

        return call if plain_images(layout, stride, padding) else None

    nn_Conv2d, nn_ConvTranspose2d, nn_Linear = nn_conv2d, nn_conv_transpose2d, nn_linear

    def nn_conv3d(self, x: Any, weight: Any, bias: Any, padding: int = 0) -> Call:
        def call() -> object:
            seen = sliding_window_view(
                padded(x, [(0, 0)] * 2 + [(padding, padding)] * 3), weight.shape[2:], (2, 3, 4)
            )
            taps = (
                np.tensordot(weight[(..., *at)], seen[(..., *at)], (1, 1))
                for at in np.ndindex(weight.shape[2:])
            )
            return np.swapaxes(sum(taps), 0, 1) + bias[:, None, None, None]

        return call

    def nn_conv_transpose3d(self, x: Any, weight: Any, bias: Any, stride: int = 1) -> Call | None:
        def call() -> object:
            blocks = np.einsum("ncdhw,cfijk->nfdihjwk", x, weight, optimize=True)
            return blocks.reshape(len(x), -1, *np.multiply(x.shape[2:], stride)) + bias[:, None, None, None]

        return call if weight.shape[2:] == (stride,) * 3 else None  # the windows then lie side by side

    def nn_max_pool3d(self, x: Any, size: int) -> Call:
        return lambda: reduce(np.maximum, _in_cubes(x, size))

    def nn_avg_pool3d(self, x: Any, size: int) -> Call:
        return lambda: sum(_in_cubes(x, size)) / size**3

    def nn_attention(self, query: Any, key: Any, value: Any) -> Call:
        return partial(attention, query, key, value, dtype=query.dtype)

    def nn_upsample(
        self, x: Any, scale_factor: int, mode: str = "nearest", layout: str = "NCHW"
    ) -> Call | None:
        if not plain_images(layout, scale_factor):
            return None
        if mode.startswith("nearest"):
            return lambda: x.repeat(scale_factor, 3).repeat(scale_factor, 2)
        return lambda: _enlarged(_enlarged(x, 3, scale_factor, mode), 2, scale_factor, mode)

    def nn_max_pool2d(
        self, x: Any, size: int, stride: int = 0, padding: int = 0, layout: str = "NCHW"
    ) -> Call | None:
        taps = partial(_pooled_taps, x, size, stride or size, padding, -math.inf)
        return (lambda: reduce(np.maximum, taps())) if plain_images(layout, size, stride, padding) else None

    def nn_avg_pool2d(
        self, x: Any, size: int, stride: int = 0, padding: int = 0, layout: str = "NCHW"
    ) -> Call | None:
        taps = partial(_pooled_taps, x, size, stride or size, padding, 0)
        return (lambda: sum(taps()) / size**2) if plain_images(layout, size, stride, padding) else None

    def nn_global_avg_pool(self, x: Any, layout: str = "NCHW") -> Call | None:
        return partial(x.mean, (2, 3), keepdims=True) if plain_images(layout) else None

    def nn_batch_norm(
        self, x: Any, mean: Any, var: Any, weight: Any, bias: Any, layout: str = "NCHW"
    ) -> Call | None:
        mean, var, weight, bias = (each[:, None, None] for each in (mean, var, weight, bias))
        return (lambda: (x - mean) * (weight / np.sqrt(var + 1e-5)) + bias) if plain_images(layout) else None

    def nn_group_norm(self, x: Any, num_groups: int, layout: str = "NCHW") -> Call | None:
        groups = x.reshape(len(x), num_groups, -1) if plain_images(layout) else None
        return None if groups is None else lambda: standardized(groups, dtype=x.dtype).reshape(x.shape)

    def nn_layer_norm(self, x: Any, weight: Any, bias: Any) -> Call:
        return lambda: standardized(x, dtype=x.dtype) * weight + bias

    def nn_rms_norm(self, x: Any, weight: Any) -> Call:
        return lambda: x / np.sqrt(np.square(x).mean(-1, keepdims=True) + 1e-6) * weight

    def nn_softmax(self, x: Any, axis: int = -1) -> Call:
        return partial(softmax, x, axis)

    def nn_log_softmax(self, x: Any, axis: int = -1) -> Call:
        def call() -> object:
            below = x - x.max(axis, keepdims=True)
            return below - np.log(np.exp(below).sum(axis, keepdims=True))

        return call

    def nn_gelu(self, x: Any, approximate: str = "none") -> Call:
        return partial(ACTIVATIONS["gelu_tanh" if approximate == "tanh" else "gelu"], x)

    def layout_convert_layout(self, x: Any, source: str, target: str) -> Call:
        return lambda: np.ascontiguousarray(x.transpose([source.index(axis) for axis in target]))
