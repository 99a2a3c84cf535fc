"""The operators of neural networks in plain NumPy, as the reference. Images are NCHW."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial, reduce
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from fastops.runner.backends.adapters import Adapters
from fastops.runner.suites.cases import Case
from fastops.runtime.timing import Call


def _sigmoid(x: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(x / 2)


_CURVES: dict[str, Callable[[Any], Any]] = {
    "nn/relu": lambda x: np.maximum(x, 0),
    "nn/relu6": lambda x: x.clip(0, 6),
    "nn/leaky_relu": lambda x: np.where(x > 0, x, 0.01 * x),
    "nn/sigmoid": _sigmoid,
    "nn/tanh": np.tanh,
    "nn/silu": lambda x: x * _sigmoid(x),
    "nn/hardsigmoid": lambda x: (x + 3).clip(0, 6) / 6,
    "nn/hardswish": lambda x: x * (x + 3).clip(0, 6) / 6,
}


def _taps(x: Any, window: tuple[int, ...], stride: int, padding: int, fill: float) -> Iterator[Any]:
    """What each tap of the window sees."""
    padded = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)], constant_values=fill)
    views = np.lib.stride_tricks.sliding_window_view(padded, window, (2, 3))[:, :, ::stride, ::stride]
    return (views[..., row, column] for row, column in np.ndindex(window))


def _standardized(x: Any, eps: float) -> Any:
    centred = x - x.mean(-1, keepdims=True)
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
    """Whether the images are NCHW, and the other arguments are single numbers."""
    return layout in ("NCHW", "best") and all(isinstance(number, int) for number in numbers)


class NumpyNetworks(Adapters):
    _fair = True

    @contextmanager
    def use_threads(self, n: int) -> Iterator[None]:
        """Those of its BLAS. Without threadpoolctl they cannot be set, so matrix products are not timed."""
        self._fair = find_spec("threadpoolctl") is not None
        with import_module("threadpoolctl").threadpool_limits(n, "blas") if self._fair else nullcontext():
            yield

    def prepare(self, case: Case, inputs: tuple[Any, ...]) -> Call | None:
        if not self._fair and case.op.lower().startswith(
            ("nn/attention", "nn/conv", "nn/linear", "nn/matmul")
        ):
            return None
        module, _, name = case.op.partition("/")
        function = getattr(np, name, None) if module == "elementwise" else _CURVES.get(case.op)
        if function is None or case.keywords:
            return super().prepare(case, inputs)
        return partial(function, *inputs)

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
            total: Any = bias.reshape(groups, -1, 1)
            by_tap = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
            for i, seen in enumerate(_taps(x, weight.shape[2:], stride, padding, 0)):
                total = total + by_tap[..., i].copy() @ seen.reshape(len(x), groups, weight.shape[1], -1)
            return total.reshape(len(x), len(weight), *seen.shape[2:])

        return call if plain_images(layout, stride, padding) else None

    def nn_matmul(self, a: Any, b: Any) -> Call:
        return partial(np.matmul, a, b)

    def nn_linear(self, x: Any, weight: Any, bias: Any) -> Call:
        return lambda: x @ weight.T + bias

    def nn_conv_transpose2d(
        self, x: Any, weight: Any, bias: Any, stride: int = 1, padding: int = 0, layout: str = "NCHW"
    ) -> Call | None:
        def call() -> object:
            height, width = ((side - 1) * stride + 1 for side in x.shape[2:])
            rows, columns = height + weight.shape[2] - 1, width + weight.shape[3] - 1
            total = np.zeros((len(x), len(bias), rows, columns), x.dtype)
            for i, j in np.ndindex(weight.shape[2:]):
                reached = total[..., i : i + height : stride, j : j + width : stride]
                reached += (weight[..., i, j].T.copy() @ x.reshape(*x.shape[:2], -1)).reshape(reached.shape)
            return total[..., padding : rows - padding, padding : columns - padding] + bias[:, None, None]

        return call if plain_images(layout, stride, padding) else None

    nn_Conv2d, nn_ConvTranspose2d, nn_Linear = nn_conv2d, nn_conv_transpose2d, nn_linear

    def nn_attention(self, query: Any, key: Any, value: Any) -> Call:
        scale = query.shape[-1] ** -0.5
        return lambda: np.matmul(np.asarray(self.nn_softmax(query @ key.swapaxes(-1, -2) * scale)()), value)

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
        taps = partial(_taps, x, (size, size), stride or size, padding, -math.inf)
        return (lambda: reduce(np.maximum, taps())) if plain_images(layout, size, stride, padding) else None

    def nn_avg_pool2d(
        self, x: Any, size: int, stride: int = 0, padding: int = 0, layout: str = "NCHW"
    ) -> Call | None:
        taps = partial(_taps, x, (size, size), stride or size, padding, 0)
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
        return None if groups is None else lambda: _standardized(groups, 1e-5).reshape(x.shape)

    def nn_layer_norm(self, x: Any, weight: Any, bias: Any) -> Call:
        return lambda: _standardized(x, 1e-5) * weight + bias

    def nn_rms_norm(self, x: Any, weight: Any) -> Call:
        return lambda: x / np.sqrt(np.square(x).mean(-1, keepdims=True) + 1e-6) * weight

    def nn_softmax(self, x: Any, axis: int = -1) -> Call:
        def call() -> object:
            terms = np.exp(x - x.max(axis, keepdims=True))
            return terms / terms.sum(axis, keepdims=True)

        return call

    def nn_log_softmax(self, x: Any, axis: int = -1) -> Call:
        def call() -> object:
            below = x - x.max(axis, keepdims=True)
            return below - np.log(np.exp(below).sum(axis, keepdims=True))

        return call

    def nn_gelu(self, x: Any, approximate: str = "none") -> Call:
        if approximate == "tanh":
            return lambda: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x))
        erf = np.vectorize(math.erf, [x.dtype])  # NumPy has none
        return lambda: x / 2 * (1 + erf(x / math.sqrt(2)))

    def layout_convert_layout(self, x: Any, source: str, target: str) -> Call:
        return lambda: np.ascontiguousarray(x.transpose([source.index(axis) for axis in target]))
