"""A call of every family of kernels, and of each of its methods, at any size.

A workload takes a height and a width, and its work is in proportion to their product. Whatever lies along the
vectors is the width in at least one of them. The tests of memory and threads and `scaling.py` try them all.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastops import elementwise, image, ndimage, nn
from fastops._kernels.nn import drivers
from fastops._kernels.operators import drivers as operators
from fastops.layout import convert_layout
from fastops.nn import _quantization
from fastops.nn._activations import activation_spec
from fastops.nn._block_weights import BlockWeights
from fastops.nn._geometry import slide, windows
from fastops.nn._quantized_weights import Epilogue, QuantizedWeights
from fastops.skimage import (
    color,
    exposure,
    feature,
    measure,
    morphology,
    restoration,
    segmentation,
    transform,
)

Array = NDArray[Any]
Workload = Callable[[int, int], partial[Any]]

WORKLOADS: dict[str, Workload] = {}
PIXELS = "u1 u2 f4 f8"


@cache
def _pattern(dtype: str) -> Array:
    values: Array = np.random.default_rng(0).random(100_003)
    if dtype == "?":
        return values < 0.6
    values = values + 0.5 if dtype.startswith("f") else values * 127 ** min(int(dtype[1]), 2)
    return values.astype(dtype)


def noise(*shape: int, dtype: str = "f4") -> Array:
    return np.resize(_pattern(dtype)[: math.prod(shape)], shape)


def gapped(pixels: Array) -> Array:
    return np.where(pixels > 1.4, pixels.dtype.type(np.nan), pixels)


def regions(height: int, width: int) -> Array:
    """Return labels from 0 to 6, in blocks."""
    rows, columns = np.indices((height, width), np.int32, sparse=True)
    labels: Array = (rows // 5 + columns // 11) % 7
    return labels


def add(name: str, dtypes: str, call: Callable[[Array], partial[Any]], channels: int = 0) -> None:
    """Register a workload on one image, for each of the dtypes."""

    def workload(dtype: str, height: int, width: int) -> partial[Any]:
        return call(noise(height, width, *[channels][: channels > 0], dtype=dtype))

    for dtype in dtypes.split():
        WORKLOADS[f"{name}-{dtype.replace('?', 'bool')}"] = partial(workload, dtype)


def given(function: Callable[..., Any], *arguments: Any, **options: Any) -> Callable[[Array], partial[Any]]:
    return lambda pixels: partial(function, pixels, *arguments, **options)


def scaled(pixels: Array, factor: float) -> tuple[int, int]:
    return math.ceil(len(pixels) * factor), math.ceil(pixels.shape[1] * factor)


def add_filters() -> None:
    add("linear/gaussian", "u1 i2 f4 f8", given(ndimage.gaussian_filter, 1.5))
    add("linear/blur", "u1 u2", given(image.gaussian_blur, 1), channels=3)
    add("linear/lopsided", "f4 i8", given(ndimage.correlate1d, [1, 2, 4, 8]))
    add("linear/box", PIXELS, given(image.box_blur, 7))
    add("linear/long box", "u1 f4", given(ndimage.uniform_filter, 19))
    add("linear/streamed box", "u1 f8", lambda a: partial(ndimage.uniform_filter1d, a.ravel(), 1030))
    add("linear/3x3", "u1 f4", given(image.convolve, noise(3, 3) / 9))
    add("linear/5x4", "u2 f4 f8", given(ndimage.correlate, noise(5, 4) / 20, mode="wrap"))
    add("linear/fft", "u1 f4 f8", given(image.convolve, noise(25, 25) / 625))
    add("linear/template", "u1 f4", lambda a: partial(image.match_template, a, a[:9, :9]), channels=2)
    add("edges/bilateral", "u1 f8", given(image.bilateral_filter, 2, 20), channels=3)
    add("edges/canny", "u1 f8", given(image.canny, 1, 3))
    add("edges/clahe", "u1 u2", given(image.clahe, grid=(5, 2)))
    add("linear/laplace", "f4", given(ndimage.laplace))
    add("linear/gradients", "u1 f4", given(image.sobel_gradients))
    add("linear/volume", "f4", given(ndimage.uniform_filter, 3), channels=5)
    add("statistics/all", PIXELS, given(image.statistics))
    add("statistics/standardize", "u1 f4", given(image.standardize, axis=(0, 1)), channels=3)
    add("statistics/columns", "u2 f8", given(image.normalize, axis=0))
    add("statistics/blocks", "u1 f4", given(measure.block_reduce, (2, 3), np.max))
    add("tones/hsv", "u1 f4", given(color.rgb2hsv), channels=3)
    add("tones/lab", "u1 f8", given(color.rgb2lab), channels=3)
    add("tones/luminance", "u1 u2", given(color.rgb2gray), channels=3)
    add("tones/grey", "u1 f4", given(color.gray2rgb))
    add("tones/equalize", "u1 f4", given(exposure.equalize_hist))
    add("tones/adaptive", "u1", given(exposure.equalize_adapthist))
    add("statistics/short", "u1 f8", lambda a: partial(image.standardize, np.stack([a, a[::-1]]), axis=0))
    add("statistics/tensor", "u1 f4", given(image.to_tensor, mean=0.4, std=0.3), channels=3)


def add_morphology() -> None:
    cross, disc = ndimage.generate_binary_structure(2, 1), np.hypot(*np.ogrid[-4:5, -4:5]) <= 4
    add("ranks/3x3", PIXELS, given(ndimage.median_filter, 3))
    add("ranks/5x5", "u1 f4", given(ndimage.median_filter, 5))
    add("ranks/network", "i2 f4", given(ndimage.rank_filter, 1, footprint=cross))
    add("ranks/large", "u1 f8", given(ndimage.median_filter, 23))
    add("gaps/deviation", "u1 f8", given(ndimage.generic_filter, np.nanstd, 3))
    add("gaps/network", "u1 f8", given(ndimage.generic_filter, np.nanmedian, 4))
    add("gaps/large", "f4", given(ndimage.generic_filter, np.median, 18))
    add("gaps/statistics", "f4 f8", lambda a: partial(image.statistics, gapped(a), axis=0, nan_policy="omit"))
    add("grey/box", "u1 i2 f4 f8 i8", given(ndimage.maximum_filter, 3))
    add("grey/long box", "u1 f4", given(ndimage.minimum_filter, 21))
    add("grey/disc", "u1 f4", given(ndimage.grey_erosion, footprint=disc))
    add("grey/heights", "u1 f8", given(ndimage.grey_dilation, structure=noise(3, 3)))
    add("grey/tophat", "u1", given(ndimage.white_tophat, 5))
    add("binary/erosion", "? u1", given(ndimage.binary_erosion))
    add("binary/opening", "?", given(ndimage.binary_opening, disc))
    add("binary/masked", "?", lambda a: partial(ndimage.binary_dilation, a, iterations=3, mask=~a))
    add("binary/holes", "?", given(ndimage.binary_fill_holes))
    add("binary/volume", "?", given(ndimage.binary_dilation), channels=5)


def add_geometry() -> None:
    def warp(order: int, pixels: Array) -> partial[Any]:
        places = np.indices(pixels.shape, "f4" if order == 1 else "f8") * 1.02 - 0.3
        return partial(ndimage.map_coordinates, pixels, places, order=order, mode="nearest", prefilter=False)

    def resize(method: str, factor: float, antialias: bool, pixels: Array) -> partial[Any]:
        return partial(image.resize, pixels, scaled(pixels, factor), method=method, antialias=antialias)

    turn = [[0.99, 0.1], [-0.1, 0.99]]
    for order, dtypes in (0, "u1 f4"), (1, PIXELS), (3, "u1 f8"):
        add(f"splines/zoom {order}", dtypes, given(ndimage.zoom, 1.3, order=order, prefilter=False))
        add(
            f"splines/affine {order}",
            dtypes,
            given(ndimage.affine_transform, turn, order=order, mode="reflect", prefilter=False),
        )
        add(f"splines/points {order}", dtypes, partial(warp, order))
    add("splines/shift", "f4", given(ndimage.shift, (0.5, -1.5, 0), order=5), channels=3)
    add("splines/colours", "u1", given(ndimage.rotate, 1, reshape=False, order=1), channels=3)
    add("splines/prefilter", "f8", given(ndimage.spline_filter))
    add("resize/lanczos", PIXELS, partial(resize, "lanczos", 0.7, True))
    add("resize/thumbnail", "u1", lambda a: partial(image.resize, a, (2, 3)))
    for channels in 1, 3, 4:
        add(f"resize/linear {channels}", "u1 f4", partial(resize, "linear", 1.3, True), channels)
        add(f"resize/nearest {channels}", "u1 u2", partial(resize, "nearest", 0.7, True), channels)
        add(f"resize/sparse {channels}", "u1", partial(resize, "linear", 0.1, False), channels)
        add(
            f"resize/half {channels}",
            "u1 f4",
            lambda a: resize("area", 0.5, True, a.repeat(2, 1).repeat(2, 0)[: len(a) + len(a) % 2]),
            channels,
        )


def turned(method: str, mode: str, pixels: Array) -> partial[Any]:
    matrix = [[0.98, 0.1, -0.5], [-0.02, 1.05, 0.25]]
    return partial(image.warp_affine, pixels, matrix, pixels.shape[:2], method=method, mode=mode)


def remap_by_each_method(pixels: Array, x: Array, y: Array) -> tuple[Array, ...]:
    return tuple(image.remap(pixels, x, y, method=method) for method in image.WarpMethod)


def remapped(dtype: str, pixels: Array) -> partial[Any]:
    """Take each pixel from nearly its own place, so that the windows meet every edge."""
    y, x = np.indices(pixels.shape[:2], dtype) - 0.25
    return partial(remap_by_each_method, pixels, x, y)


def shrunk(pixels: Array) -> partial[Any]:
    return partial(image.resize, pixels, scaled(pixels, 0.7), method="linear", antialias=False)


def add_pixels() -> None:
    add("pixels/affine", "u1 f4 f8", partial(turned, "linear", "mirror"), channels=3)
    add("pixels/affine nearest", "u1", partial(turned, "nearest", "wrap"), channels=3)
    for channels, maps in (1, "f4"), (3, "f4"), (5, "f8"):
        add(f"pixels/remap {channels}", "u1 u2 f4", partial(remapped, maps), channels)
    for channels in 1, 3:
        add(f"pixels/shrink {channels}", "u1 f4", shrunk, channels)
    for target, dtypes in ("gray", "f2"), ("bgr", "u1 f4"), ("rgba", "u1"), ("lab", "u1 f4"):
        add(f"pixels/{target}", dtypes, given(image.convert_color, "rgb", target), channels=3)
    add("pixels/from gray", "u1", given(image.convert_color, "gray", "rgb"))


def add_analysis() -> None:
    def measure(function: Callable[..., Any], pixels: Array) -> partial[Any]:
        return partial(function, pixels, regions(*pixels.shape), [5, 0, 2])

    def match(descriptors: Array) -> partial[Any]:
        return partial(image.match_features, descriptors, descriptors[:19][::-1].copy())

    add("regions/label", "? u1", given(ndimage.label))
    add("regions/label volume", "?", given(ndimage.label, np.ones((3, 3, 3))), channels=5)
    add("regions/distances", "?", given(ndimage.distance_transform_edt))
    add("regions/nearest", "?", given(ndimage.distance_transform_edt, (1, 1.5), return_indices=True))
    add("regions/objects", "u1 i4", given(ndimage.find_objects))
    add("regions/sum", PIXELS, partial(measure, ndimage.sum_labels))
    add("regions/one", "u1 f8", lambda a: partial(ndimage.extrema, a, regions(*a.shape), 0))
    add("regions/whole", "u1 f4", given(ndimage.variance))
    for name in "variance", "extrema", "center_of_mass", "median":
        add(f"regions/{name}", "u1 f4", partial(measure, getattr(ndimage, name)))
    add("regions/histogram", "u1 f4", lambda a: partial(ndimage.histogram, a, 0, 99, 50, regions(*a.shape)))
    add("vision/equalize", PIXELS, given(image.equalize_histogram))
    add("vision/equalize colours", "u1", given(image.equalize_histogram), channels=3)
    add("vision/maxima", "u1 f4 f8", given(image.non_maximum_suppression, threshold=1, radius=2))
    add("vision/match", "u1 f4 f8", match)


def add_enhancement() -> None:
    add("enhancement/rotate", "u1 f4 f8", given(transform.rotate, 10))
    add("enhancement/rotate cubic", "f8", given(transform.rotate, 1, order=3, mode="wrap"), channels=2)
    add("enhancement/total variation", "f4 f8", given(restoration.denoise_tv_chambolle, max_num_iter=2))
    add("enhancement/non-local means", "f8", given(restoration.denoise_nl_means, 3, 1))
    add("enhancement/rolling ball", "f4", given(restoration.rolling_ball, radius=2))


def add_objects() -> None:
    def on_regions(name: str, call: Callable[[Array, Array], partial[Any]], dtypes: str = "f4") -> None:
        add(f"objects/{name}", dtypes, lambda pixels: call(pixels, regions(*pixels.shape)))

    def table(labels: Array, pixels: Array) -> tuple[Array, ...]:
        names = "perimeter", "solidity", "moments_weighted", "intensity_std"
        return tuple(measure.regionprops_table(labels, pixels, names).values())

    def hulls(labels: Array) -> Array:
        return measure.regionprops_table(labels, None, ["area_convex"])["area_convex"]

    def terraces(pixels: Array) -> Array:
        """Return few levels, since a queue allocates for each, and a test fails every allocation in turn."""
        return np.asarray(pixels % 2 + 1)

    def seeds(pixels: Array) -> Array:
        return np.where(np.arange(pixels.size).reshape(pixels.shape) % 997, 0, 1 + regions(*pixels.shape))

    add("objects/label", "u1 i8", lambda pixels: partial(measure.label, pixels % 3))
    add("objects/small", "?", given(morphology.remove_small_objects, max_size=3))
    add("objects/hulls", "u1", lambda pixels: partial(hulls, np.pad(pixels % 2, 1, constant_values=1)), 2)
    add("objects/watershed", "u1", lambda a: partial(segmentation.watershed, terraces(a), seeds(a)))
    add("objects/compact", "u1", lambda a: partial(segmentation.watershed, terraces(a), 2, compactness=1e-30))
    add(
        "objects/reconstruction",
        "u1",
        lambda a: partial(morphology.reconstruction, terraces(a) * (seeds(a) > 0), terraces(a)),
    )
    add("objects/slic", "f4", given(segmentation.slic, 12, max_num_iter=2), channels=3)
    on_regions("table", lambda pixels, labels: partial(table, labels, pixels))
    on_regions("peaks", lambda pixels, labels: partial(feature.peak_local_max, pixels, 2, labels=labels))


def add_layers(name: str, call: Callable[[Array, int, str], partial[Any]]) -> None:
    """Register call(x, channels, layout), with the width once as the images' and once as the channels."""

    def workload(layout: str, deep: bool, height: int, width: int) -> partial[Any]:
        sizes = {"N": 1, "H": 2 + height // 8, "W": 5 if deep else 2 + width, "C": width if deep else 5}
        return call(noise(*(sizes[axis] for axis in layout)), sizes["C"], layout)

    for layout in "NCHW", "NHWC":
        WORKLOADS[f"{name}-{layout}"] = partial(workload, layout, False)
        WORKLOADS[f"{name}-{layout}-deep"] = partial(workload, layout, True)


def add_convolutions() -> None:
    def convolution(side: int, x: Array, channels: int, layout: str, **options: Any) -> partial[Any]:
        weight = noise(7, channels, side, side)
        return partial(nn.conv2d, x, weight, noise(7), layout=layout, padding=side // 2, **options)

    def widening(algorithm: str, x: Array, channels: int, layout: str) -> partial[Any]:
        few = np.ascontiguousarray(x[:, :3] if layout == "NCHW" else x[..., :3])
        weight = noise(channels, min(channels, 3), 3, 3)
        options: dict[str, Any] = {"layout": layout, "padding": 1, "residual": x, "algorithm": algorithm}
        return partial(nn.conv2d, few, weight, noise(channels), **options)

    def depthwise(side: int, stride: int, x: Array, channels: int, layout: str) -> partial[Any]:
        options: dict[str, Any] = {
            "layout": layout,
            "padding": side // 2,
            "stride": stride,
            "groups": channels,
        }
        return partial(nn.conv2d, x, noise(channels, 1, side, side), noise(channels), **options)

    def plain(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return lambda x, _, layout: partial(function, x, *arguments, layout=layout, **options)

    add_layers("convolution/1x1", partial(convolution, 1, activation="silu"))
    add_layers("convolution/strided", partial(convolution, 5, stride=2))
    for algorithm in "direct", "winograd":
        add_layers(f"convolution/{algorithm}", partial(convolution, 3, algorithm=algorithm))
        add_layers(f"convolution/{algorithm} residual", partial(widening, algorithm))
    add_layers("convolution/depthwise", partial(depthwise, 3, 1))
    add_layers("convolution/depthwise strided", partial(depthwise, 5, 2))
    add_layers(
        "convolution/transposed",
        lambda x, c, layout: partial(nn.conv_transpose2d, x, noise(c, 3, 3, 3), stride=2, layout=layout),
    )
    add_layers("pooling/max", plain(nn.max_pool2d, 3, stride=2, padding=1))
    add_layers("pooling/average", plain(nn.avg_pool2d, 2))
    add_layers("pooling/wide", plain(nn.avg_pool2d, 2, stride=8))
    add("pooling/volume", "f4", lambda a: partial(nn.max_pool3d, a[None], 3, stride=2, padding=1), channels=5)
    add(
        "convolution/volume",
        "f4",
        lambda a: partial(nn.conv3d, a[None], noise(3, 1, 3, 1, 1), padding=1),
        channels=2,
    )
    add_layers("pooling/global", plain(nn.global_avg_pool))
    for mode in "nearest", "bilinear", "bicubic":
        add_layers(f"upsample/{mode}", plain(nn.upsample, scale_factor=2, mode=mode))
    add_layers("upsample/shrink", plain(nn.upsample, scale_factor=0.6, mode="bilinear"))
    add_layers("norms/batch", lambda x, c, to: partial(nn.batch_norm, x, noise(c), noise(c), layout=to))
    add_layers("norms/group", lambda x, c, to: partial(nn.group_norm, x, 1, noise(c), noise(c), layout=to))


def along_axis(axis: int, x: Array) -> tuple[Array, ...]:
    """Run the drivers behind ONNX's reductions, TopK, ArgMax, CumSum and GatherElements on a matrix."""
    x = x[None] if axis == 0 else x[..., None]
    shape, count = (len(x), x.shape[1], x.shape[2]), min(x.shape[1], 3)
    sums, largest, scanned = np.empty_like(x[:, 0]), np.empty_like(x[:, 0]), np.empty_like(x)
    first, best, picked = (
        np.empty(sums.shape, np.int64),
        np.empty(x[:, :count].shape, np.int64),
        x[:, :count].copy(),
    )
    drivers.reduce_axis(x, sums, shape, drivers.FOLDS["sum"], 1, False)
    drivers.reduce_axis(x, largest, shape, drivers.FOLDS["max"], 1, False)
    drivers.running_sums(x, scanned, shape, True, True)
    drivers.locate_extremes(x, first, shape, True, False)
    drivers.top_k(x, None, best, shape, count, True)
    drivers.gather_elements(x, best, picked)
    return sums, largest, scanned, first, picked


def operator_loops(x: Array) -> tuple[Array, ...]:
    """Run the drivers of `_kernels/operators` on a matrix."""
    (height, width), image = x.shape, x[None, None]
    made = [x.copy() for _ in range(7)]
    places, spans = (
        np.arange(height, dtype=np.int64),
        np.array([[-2, -2, width + 4, height + 4]] * 3, x.dtype),
    )
    for taps, padding in (2, "zeros"), (4, "reflection"):
        how = taps, operators.PADDINGS[padding], operators.UNITS["edges"]
        operators.sample_points(image, noise(1, x.size, 2), made[0], *how)
    operators.align_regions(
        image, spans, np.zeros(3, np.int64), bins := np.empty((3, 1, 5, 4), x.dtype), 0, False
    )
    operators.scatter_rows(made[1], places // 2, x, operators.REDUCTIONS["add"])
    operators.add_blocks(x, made[2], 1, [(height, 1, height, 1, 1, 1), (width, 1, width, 2, 1, 1)])
    table = noise(height, width // 2)
    operators.rotate(image, table, table, places[None], True, made[3][None, None])
    operators.keep_triangle(x, 1, True, made[4])
    operators.clip_line(x, 0.2, 0.7, made[5])
    operators.reverse_sequences(x, places % width, True, made[6])
    operators.best_places(x.astype(np.float64), best := np.empty((height, min(width, 40)), np.int64), True)
    return *made, bins, best


def add_tensors() -> None:
    def across(x: Array) -> partial[Any]:
        """Run attention with as many keys as the image is wide."""
        keys = noise(1, x.shape[1], 9)
        return partial(nn.attention, noise(1, len(x), 9), keys, keys, x)

    add("products/deep", "f4", lambda a: partial(nn.matmul, a, noise(a.shape[1], 21)))
    add("products/wide", "f4", lambda a: partial(nn.matmul, noise(21, len(a)), a))
    add("products/transposed", "f4", lambda a: partial(nn.matmul, a.T, noise(21, len(a)).T))
    add("products/row", "f4", lambda a: partial(nn.matmul, noise(len(a)), a))
    add("products/column", "f4", lambda a: partial(nn.matmul, a, noise(a.shape[1])))
    add("products/thin", "f4", lambda a: partial(nn.matmul, a, noise(3, 5)), channels=3)
    add("products/linear", "f4", lambda a: partial(nn.linear, noise(9, len(a)), a.T.copy(), a[0]))
    add("attention/keys", "f4", across)
    add("attention/queries", "f4", lambda a: across(a.T.copy()))
    add("attention/deep", "f4", lambda a: partial(nn.attention, a[None], a[None, :19], a[None, :19]))
    add("axes/rows", "f4", lambda a: partial(along_axis, 1, a))
    add("axes/columns", "f4", lambda a: partial(along_axis, 0, a))
    add("axes/operators", "f4", lambda a: partial(operator_loops, a))
    add("attention/token", "f4", lambda a: partial(nn.attention, a[None, :2], a[None], a[None]))
    add("norms/layer", "f4", lambda a: partial(nn.layer_norm, a, a[0], a[0]))
    add("norms/rms", "f4", lambda a: partial(nn.rms_norm, a, a[0]))
    add("activations/softmax", "f4", given(nn.softmax))
    add("activations/log_softmax", "f4", given(nn.log_softmax, 0))
    for name in "relu", "gelu", "tanh", "hardswish":
        add(f"activations/{name}", "f4", given(getattr(nn, name)))
    add("elementwise/add", "f4 f8", lambda a: partial(elementwise.add, a, a))
    add("elementwise/broadcast", "f4", lambda a: partial(elementwise.divide, a[:, :1].copy(), a[0]))
    add("elementwise/power", "f4 f8", given(elementwise.power, 1.5))
    add("elementwise/square", "f4", given(elementwise.power, 2))
    add("elementwise/exp", "f4 f8", given(elementwise.exp))
    add("elementwise/sqrt", "f4", given(elementwise.sqrt))
    add("elementwise/huge angles", "f4", lambda a: partial(elementwise.sin, a * 2**17))
    add("elementwise/gaps", "f8", lambda a: partial(elementwise.arctan2, a, a[:, ::-1]))
    add("elementwise/equal", "f4 f8", lambda a: partial(elementwise.equal, a, a[0]))
    add("layouts/square", PIXELS, lambda a: partial(convert_layout, a[None], "NCL", "NLC"))
    for channels in 2, 3, 4:
        add(f"layouts/split {channels}", "u1 f4", given(convert_layout, "NLC", "NCL"), channels)
        add(
            f"layouts/join {channels}",
            "u1 f4",
            lambda a: partial(convert_layout, a.reshape(len(a), -1, a.shape[1]), "NCL", "NLC"),
            channels,
        )


def quantized_layers(x: Array, residual: Array, size: int, groups: int) -> tuple[Array, ...]:
    """Convolve and pool channels-last bytes."""
    q, channels = _quantization.quantization(0.1, 60, "u1"), x.shape[3]
    axes, _ = slide(windows((size, size), 1, 1, size // 2), x.shape, True, channels)
    weight, out, pooled = noise(channels, channels // groups, size, size, dtype="u1"), x.copy(), x.copy()
    layer = QuantizedWeights(weight, np.full(1, 1e-3, "f4"), q.zero_point, None, groups)
    layer.bind(x, q, residual, out, Epilogue(residual=q, output=q), axes)()
    _quantization.bind_quantized_pool("average", x, pooled, axes)()
    return out, pooled


def quantize_and_add(x: Array, out: Array | None = None) -> Array:
    q, out = _quantization.quantization(1, 0, "u1"), np.empty(x.shape, "u1") if out is None else out
    _quantization.quantize_dynamically(x, q, out=out)
    _quantization.combine("add", out, q, out, q, q, out=out)
    return out


def four_bit_layer(x: Array, out: Array | None = None) -> Array:
    blocks, out = -(-x.shape[1] // 16), np.empty((len(x), 37), "f4") if out is None else out
    layer = BlockWeights(noise(37, blocks, 8, dtype="u1"), noise(37, blocks), None, x.shape[1], 4, 16)
    layer.bind(x, None, out, activation_spec(None))()
    return out


def add_quantized() -> None:
    for name, channels, size, groups in ("3x3", 3, 3, 1), ("1x1", 12, 1, 1), ("depthwise", 19, 3, 19):
        layers = partial(quantized_layers, size=size, groups=groups)
        add(f"quantized/{name}", "u1", partial(lambda f, a: partial(f, a[None], a[None]), layers), channels)
    add("quantized/elementwise", "f4", given(quantize_and_add))
    add("quantized/4 bits", "f4", given(four_bit_layer))


add_quantized()
add_pixels()
add_enhancement()
add_objects()
for add_family in add_filters, add_morphology, add_geometry, add_analysis, add_convolutions, add_tensors:
    add_family()
