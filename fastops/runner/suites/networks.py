"""The cases for `nn`, `elementwise` and `layout`.

With `layout=best` the inputs and the result are seen as NCHW, and each backend lays them out in memory in the
way that it finds quickest, before the clock starts.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from fastops.runner.engine.config import DatasetMode
from fastops.runner.suites.cases import Case, Work

Shape = tuple[int, ...]
Layer = tuple[int, int, int, int, int, int]  # channels, side, filters, window, stride, groups

_CURVES = ("relu", "relu6", "leaky_relu", "sigmoid", "tanh", "silu", "hardsigmoid", "hardswish")
_BINARY = ("add", "subtract", "multiply", "divide", "power", "equal", "not_equal")
_COMMON_FUNCTIONS = ("exp", "log", "tanh", "sin")
_OTHER_FUNCTIONS = ("sqrt", "cbrt", "cos", "tan", "arcsin", "arccos", "arctan", "erf", "hypot", "arctan2")
_DOMAINS = {"log": (0.01, 100), "sqrt": (0, 100), "arcsin": (-1, 1), "arccos": (-1, 1), "tan": (-1.5, 1.5)}
_MEMORY_BOUND = "normalizations, softmax, GELU, pooling"


def _resnet50() -> Iterator[Layer]:
    yield 3, 224, 64, 7, 2, 1
    channels, side = 64, 56
    for width, stride in ((64, 1), (128, 2), (256, 2), (512, 2)):
        yield channels, side, width, 1, 1, 1
        yield width, side, width, 3, stride, 1
        yield channels, side, 4 * width, 1, stride, 1
        channels, side = 4 * width, side // stride
        yield from (
            (width, side, channels, 1, 1, 1),
            (channels, side, width, 1, 1, 1),
            (width, side, width, 3, 1, 1),
        )


def _mobilenet_v2() -> Iterator[Layer]:
    yield from ((3, 224, 32, 3, 2, 1), (32, 112, 32, 3, 1, 32), (32, 112, 16, 1, 1, 1))
    channels, side = 16, 112
    for filters, blocks, first in ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)):
        for stride in [first] + [1] * (blocks - 1):
            wide = 6 * channels
            yield from ((channels, side, wide, 1, 1, 1), (wide, side, wide, 3, stride, wide))
            channels, side = filters, side // stride
            yield wide, side, filters, 1, 1, 1
    yield 320, 7, 1280, 1, 1, 1


def _inputs(shapes: Sequence[Shape], dtype: str, positive: bool, rng: np.random.Generator) -> list[Any]:
    """Make random operands. All but the first stay above 0, as a variance or a divisor must."""
    if dtype == "uint8":
        return [rng.integers(256, size=shapes[0], dtype=np.uint8)]
    first = rng.standard_normal(shapes[0], np.dtype(dtype))
    return [
        np.abs(first) if positive else first,
        *(rng.random(shape, np.dtype(dtype)) + 0.5 for shape in shapes[1:]),
    ]


def _normal(shapes: Sequence[Shape], rng: np.random.Generator) -> list[Any]:
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def _plain(
    mode: DatasetMode, group: str, op: str, *shapes: Shape, dtype: str = "float32", **params: Any
) -> Case:
    second = {"window": shapes[1]} if op.startswith("elementwise") and shapes[1] != shapes[0] else {}
    inputs = partial(_inputs, shapes, dtype, op.endswith("power"))
    group = "elementary functions" if op == "elementwise/power" else group
    return Case(op, {"shape": shapes[0], "dtype": dtype, **second, **params}, inputs, mode=mode, group=group)


def _elementary(mode: DatasetMode, name: str, shape: Shape, dtype: str = "float32") -> Case:
    """Make a case of an elementary function, on uniform values from its domain or from -5 to 5."""

    def inputs(rng: np.random.Generator) -> list[Any]:
        operands = 2 if name in ("hypot", "arctan2") else 1
        return [rng.uniform(*_DOMAINS.get(name, (-5, 5)), shape).astype(dtype) for _ in range(operands)]

    params = {"shape": shape, "dtype": dtype}
    return Case(f"elementwise/{name}", params, inputs, mode=mode, group="elementary functions")


def _product(
    mode: DatasetMode, group: str, op: str, shapes: Sequence[Shape], out: int, depth: int, **params: Any
) -> Case:
    """Make a case that computes `out` values, each a sum of `depth` products."""
    return Case(
        op,
        {"shape": shapes[0], "window": shapes[1], **params},
        partial(_normal, shapes),
        mode=mode,
        work=Work(4 * (out + sum(map(math.prod, shapes))), 2 * out * depth),
        rtol=1e-4 if group.endswith("3x3 stride 1") else None,
        group=group,
    )


def _convolution(mode: DatasetMode, group: str, op: str, images: int, layer: Layer) -> Case:
    channels, side, filters, window, stride, groups = layer
    shapes = (images, channels, side, side), (filters, channels // groups, window, window), (filters,)
    group += ", 3x3 stride 1" if layer[3:] == (3, 1, 1) else ", others" if "ResNet" in group else ""
    out, depth = images * filters * (side // stride) ** 2, math.prod(shapes[1][1:])
    return _product(
        mode, group, op, shapes, out, depth, stride=stride, padding=window // 2, groups=groups, layout="best"
    )


def _linear(mode: DatasetMode, op: str, rows: int, inputs: int, outputs: int) -> Case:
    shapes = (rows, inputs), (outputs, inputs), (outputs,)
    return _product(mode, op.replace("/", "."), op, shapes, rows * outputs, inputs)


def _matmul(mode: DatasetMode, side: int) -> Case:
    return _product(mode, "nn.matmul", "nn/matmul", [(side, side)] * 2, side**2, side)


def _attention(mode: DatasetMode, shape: Shape) -> Case:
    size = math.prod(shape)
    work = Work(16 * size, 4 * size * shape[2])
    inputs = partial(_normal, [shape] * 3)
    return Case("nn/attention", {"shape": shape}, inputs, mode=mode, work=work, group="nn.attention")


def _transposed(mode: DatasetMode, op: str, channels: int, side: int, filters: int, window: int) -> Case:
    """Make a case of a transposed convolution that doubles the image's side."""
    shapes = (1, channels, side, side), (channels, filters, window, window), (filters,)
    out, depth = 4 * filters * side**2, channels * window**2 // 4
    options = {"stride": 2, "padding": window // 2 - 1, "layout": "best"}
    return _product(mode, op.replace("/", "."), op, shapes, out, depth, **options)


def _upsampling(mode: DatasetMode, shape: Shape, method: str) -> Case:
    params = {"shape": shape, "scale_factor": 2, "mode": method, "layout": "best"}
    return Case("nn/upsample", params, partial(_normal, [shape]), mode=mode, group="nn.upsample")


def _on_images(mode: DatasetMode, shape: Shape) -> Iterator[Case]:
    case, each = partial(_plain, mode, _MEMORY_BOUND, layout="best"), (shape[1],)
    yield case("nn/batch_norm", shape, each, each, each, each)
    yield case("nn/group_norm", shape, num_groups=32)
    yield case("nn/max_pool2d", shape, size=3, stride=2, padding=1)
    yield case("nn/avg_pool2d", shape, size=2)
    yield case("nn/global_avg_pool", shape)


def _on_volumes(mode: DatasetMode, channels: int, side: int) -> Iterator[Case]:
    """Yield the layers of one level of a 3-D U-Net, channels first."""
    shape, group = (1, channels, side // 2, side, side), "layers on volumes"
    size, kept, halved = math.prod(shape), (channels, channels, 3, 3, 3), (channels, channels // 2, 2, 2, 2)
    yield replace(
        _product(mode, group, "nn/conv3d", (shape, kept, kept[:1]), size, 27 * channels, padding=1), rtol=1e-4
    )
    yield _product(
        mode, group, "nn/conv_transpose3d", (shape, halved, halved[1:2]), 4 * size, channels, stride=2
    )
    yield from (_plain(mode, group, f"nn/{name}_pool3d", shape, size=2) for name in ("max", "avg"))


def _on_tokens(mode: DatasetMode, shape: Shape, scores: Shape) -> Iterator[Case]:
    case, each = partial(_plain, mode, _MEMORY_BOUND), shape[-1:]
    yield from (case("nn/layer_norm", shape, each, each), case("nn/rms_norm", shape, each))
    yield from (case("nn/softmax", scores), case("nn/log_softmax", scores))
    yield from (case("nn/gelu", shape, approximate=form) for form in ("none", "tanh"))
    yield from (_plain(mode, "other activations", f"nn/{name}", shape) for name in _CURVES)


def _conversion(mode: DatasetMode, shape: Shape, dtype: str, source: str) -> Case:
    """Make a case that converts a tensor of `shape`, given as (N, C, *spatial), to the other layout."""
    space = "DHW"[5 - len(shape) :] if len(shape) > 3 else "L"
    ways = [f"NC{space}", f"N{space}C"]
    if source == "last":
        ways, shape = ways[::-1], (shape[0], *shape[2:], shape[1])
    return _plain(
        mode,
        "layout.convert_layout",
        "layout/convert_layout",
        shape,
        dtype=dtype,
        source=ways[0],
        target=ways[1],
    )


def _precommit() -> Iterator[Case]:
    mode = DatasetMode.PRECOMMIT
    for layer in ((32, 28, 32, 3, 1, 1), (96, 28, 96, 3, 2, 96)):
        yield _convolution(mode, "nn.Conv2d", "nn/Conv2d", 1, layer)
    yield _convolution(mode, "nn.conv2d", "nn/conv2d", 1, (64, 28, 64, 1, 1, 1))
    yield from (
        _matmul(mode, 128),
        _linear(mode, "nn/linear", 1, 256, 256),
        _linear(mode, "nn/Linear", 32, 256, 256),
    )
    yield from (
        _attention(mode, (1, 4, 96, 32)),
        _transposed(mode, "nn/ConvTranspose2d", 32, 14, 16, 4),
        _transposed(mode, "nn/conv_transpose2d", 32, 28, 16, 2),
        _upsampling(mode, (1, 32, 28, 28), "bilinear"),
    )
    yield from _on_images(mode, (1, 64, 28, 28))
    yield from _on_volumes(mode, 16, 16)
    yield from _on_tokens(mode, (64, 768), (4, 96, 96))
    yield from (
        _plain(mode, "elementwise", f"elementwise/{name}", (100, 1000), (100, 1000)) for name in _BINARY
    )
    yield from (_elementary(mode, name, (100, 1000)) for name in _COMMON_FUNCTIONS + _OTHER_FUNCTIONS)
    yield _conversion(mode, (1, 64, 28, 28), "float32", "first")


def _nightly() -> Iterator[Case]:
    mode = DatasetMode.NIGHTLY
    for images in (1, 8):
        for name, layers in (("ResNet-50", _resnet50()), ("MobileNetV2", _mobilenet_v2())):
            for layer in dict.fromkeys(layers):
                yield _convolution(mode, f"{name} convolutions", "nn/Conv2d", images, layer)
        yield _convolution(mode, "nn.conv2d", "nn/conv2d", images, (128, 28, 128, 3, 1, 1))
        for channels, side in ((64, 112), (256, 56), (512, 14)):
            yield from _on_images(mode, (images, channels, side, side))
        yield from _on_tokens(mode, (images, 128, 768), (images, 12, 128, 128))
    yield from (*_on_volumes(mode, 32, 64), *_on_volumes(mode, 128, 16))
    yield from (_matmul(mode, side) for side in (256, 512, 1024, 2048))
    for op, rows, size in product(
        ("nn/Linear", "nn/linear"), (1, 128), ((768, 768), (768, 3072), (2048, 1000))
    ):
        yield _linear(mode, op, rows, *size)
    yield from (_attention(mode, each) for each in ((1, 12, 128, 32), (8, 12, 197, 64), (1, 8, 1024, 64)))
    for sizes in ((1024, 16, 512, 2), (128, 128, 64, 2), (256, 32, 128, 4)):
        yield _transposed(mode, "nn/ConvTranspose2d", *sizes)
    yield _transposed(mode, "nn/conv_transpose2d", 128, 64, 64, 2)
    for each, method in product(((1, 256, 40, 40), (1, 64, 128, 128)), ("nearest", "bilinear", "bicubic")):
        yield _upsampling(mode, each, method)
    shape: Shape
    for shape, dtype in product(((250, 400), (1000, 1000), (2500, 2000)), ("float32", "float64")):
        case = partial(_plain, mode, "elementwise", dtype=dtype)
        yield from (case(f"elementwise/{name}", shape, shape) for name in _BINARY)
        yield from (case("elementwise/multiply", shape, other) for other in (shape[1:], (shape[0], 1)))
        functions = _COMMON_FUNCTIONS + _OTHER_FUNCTIONS * (shape == (250, 400))
        yield from (_elementary(mode, name, shape, dtype) for name in functions)
    floats: tuple[Shape, ...] = (
        (1, 64, 56, 56),
        (8, 256, 56, 56),
        (8, 512, 7, 7),
        (2, 512, 32, 32),
        (8, 3, 224, 224),
        (8, 80, 3000),
        (1, 32, 16, 56, 56),
    )
    tensors = [(shape, "float32") for shape in floats] + [
        ((1, channels, 1080, 1920), "uint8") for channels in (3, 4)
    ]
    for (shape, dtype), source in product(tensors, ("first", "last")):
        yield _conversion(mode, shape, dtype, source)


def network_cases() -> Iterator[Case]:
    yield from _precommit()
    yield from _nightly()
