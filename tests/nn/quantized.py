"""Random quantized layers and their exact results, for the tests of every kernel."""

from typing import NamedTuple

import numpy as np

from fastops.nn._geometry import slide, windows
from fastops.nn._quantization import quantization
from fastops.nn._quantized_weights import QuantizedWeights


class Conv(NamedTuple):
    shape: tuple  # channels last
    filters: int
    size: tuple = (1, 1)
    stride: object = 1
    dilation: object = 1
    padding: object = 0
    groups: int = 1

    @property
    def weight_shape(self):
        return self.filters, self.shape[3] // self.groups, *self.size

    def slide(self):
        along = windows(self.size, self.stride, self.dilation, self.padding)
        return slide(along, self.shape, True, self.filters)


PRODUCTS = [
    # Every number of rows in a tile, of vectors in a panel, and of values in a step.
    *(Conv((1, 1, 1 + i % 13, 1 + i % 17 * 2 + i % 2), 1 + 3 * i) for i in range(46)),
    *(Conv((1, 1, rows, 8), columns) for rows in range(1, 7) for columns in (10, 16, 32, 48, 64)),
    *(Conv((1, 1, rows, 8), columns) for rows in (25, 49, 98, 151) for columns in (2, 24, 70, 200)),
    Conv((2, 9, 11, 3), 16, (7, 7), 2, 1, 3),
    Conv((1, 14, 13, 20), 70, (3, 3), 1, 1, 1),
    # Bands of padded rows, twice each, since odd seeds have zero points and so take patches.
    *(Conv((3, 7, 7, 12), 21, (3, 3), 1, 1, 1) for _ in range(2)),
    *(Conv((2, 21, 18, 8), 9, (5, 4), 2, (2, 1), ((6, 0), (1, 5))) for _ in range(2)),
    *(Conv((9, 2, 1, 40), 9, (3, 5), 1, 1, ((3, 4), (7, 3))) for _ in range(2)),
    Conv((2, 5, 6, 8), 9, (1, 1), 2),
    Conv((1, 4, 4, 8), 5, (1, 1), 1, 1, ((0, 1), (2, 0))),
    Conv((1, 7, 9, 12), 9, (2, 3), (1, 2), (3, 2), ((4, 0), (1, 6)), 3),
    Conv((1, 3, 5, 16), 10, groups=2),
    Conv((3, 1, 1, 5), 4, (3, 3), 1, 1, 1),
    Conv((1, 6, 6, 1), 7, (3, 3)),
    Conv((1, 1, 7, 9001), 37),
    Conv((1, 1, 150, 16), 801),
]
DEPTHWISE = [
    *(Conv((2, 5, 7, c), c, (3, 3), 1 + c % 2, 1, 1, c) for c in (2, 15, 16, 17, 32, 47, 70)),
    Conv((1, 6, 40, 96), 96, (5, 5), 1, 1, 2, 96),
    Conv((1, 8, 9, 9), 27, (2, 3), (2, 3), 2, ((5, 0), (0, 7)), 9),
    Conv((1, 2, 3, 2100), 2100, (1, 1), groups=2100),
]


def levels(rng, shape, dtype):
    """Return bytes, a third of them at the ends of their range."""
    limits = np.iinfo(dtype)
    values = rng.integers(limits.min - 64, limits.max + 64, shape, np.int16)
    return np.asarray(values.clip(limits.min, limits.max), dtype)


def taps(x, axes, fill=0):
    """Return what each tap of a window sees, as (images, y, x, channels, window's y, window's x)."""
    pads = [(axis.before, axis.after + axis.stride) for axis in axes]
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=fill)
    y, x = (np.arange(a.out)[:, None] * a.stride + np.arange(a.window) * a.dilation for a in axes)
    return np.moveaxis(padded[:, y[:, None, :, None], x[None, :, None, :]], -1, 3)


def convolve(x, weight, axes, groups):
    patches = taps(x, axes)
    left = patches.reshape(*patches.shape[:3], groups, -1)
    sums = np.einsum("nyxgk,gfk->nyxgf", left, weight.reshape(groups, len(weight) // groups, -1))
    return sums.reshape(*patches.shape[:3], -1)


def to_levels(real, q):
    limits = np.iinfo(q.zero_point.dtype)
    return (np.rint(real / q.scale) + q.zero_point).clip(limits.min, limits.max)


def to_reals(values, q):
    return (values.astype(np.float64) - q.zero_point) * q.scale


def random_layer(conv, seed, bias_dtype="i4", largest=None):
    """Return a function that runs a layer into `out`, its sums, and their real values."""
    rng = np.random.default_rng(seed)
    x_type, weight_type = ("u1", "i1")[seed % 3 == 1], ("i1", "u1")[seed % 4 == 3]
    x, weight = levels(rng, conv.shape, x_type), levels(rng, conv.weight_shape, weight_type)
    if largest:
        middle = 128 * (weight_type == "u1")
        weight = weight.clip(middle - largest, middle + largest)
    qx = quantization(0.02, levels(rng, (), x_type), x_type)
    zeros = levels(rng, conv.filters, weight_type) if seed % 2 else np.zeros(conv.filters, weight_type)
    scales = (rng.uniform(0.5, 1, conv.filters) / 200 / weight[0].size ** 0.5).astype("f4")
    bias = rng.integers(-9999, 9999, conv.filters).astype("i4")
    axes, _ = conv.slide()
    centred = weight.astype(np.int64) - zeros[:, None, None, None]
    sums = convolve(x.astype(np.int64) - qx.zero_point, centred, axes, conv.groups)
    if bias_dtype == "i4":
        sums, shifts = sums + bias, 0
    else:
        bias = shifts = (bias / 9999).astype("f4")
    layer = QuantizedWeights(weight, scales, zeros, bias, conv.groups)

    def run(out, residual=None, **epilogue):
        layer.bind(x, qx, residual, out, axes=axes, **epilogue)()
        return out

    return run, sums, sums * (qx.scale * scales.astype(np.float64)) + shifts


def check_exact_sums(cases, largest=None):
    for seed, conv in enumerate(cases):
        run, sums, _ = random_layer(conv, seed, largest=largest)
        np.testing.assert_array_equal(run(np.empty(sums.shape, "i4")), sums, err_msg=str(conv))


def check_extreme_sums(least=-128, most=127):
    x, weight = np.full((7, 4096), 255, "u1"), np.repeat(np.int8([[most], [least]] * 20), 4096, 1)
    out = np.empty((7, 40), "i4")
    QuantizedWeights(weight, np.float32(1), None).bind(x, quantization(1, 0, "u1"), None, out)()
    np.testing.assert_array_equal(out, np.tile([255 * most * 4096, 255 * least * 4096], (7, 20)))
