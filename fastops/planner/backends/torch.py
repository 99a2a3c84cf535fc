"""CUDA, ROCm and Apple GPUs, through PyTorch."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, FLOAT64, Array
from fastops._support.extras import require
from fastops.image._normalization import reduced_axes
from fastops.planner._interface import DeviceInfo
from fastops.planner._jobs import BINARY, OPERATORS
from fastops.planner._running import DEVICE_TYPES
from fastops.planner._stencils import arithmetic_for, padded_indices, taps_of
from fastops.planner.backends.filters import Filters
from fastops.planner.backends.forks import claim
from fastops.runtime.cpu import cpu_model

_FUNCTIONS = {"power": "pow", "equal": "eq"}
_FULL = ("out of memory", "can't allocate memory", "_ALLOC_FAILED")  # the last from cuBLAS and cuDNN
Pair = tuple[int, int]


def torch_devices() -> list[str]:
    """Return the names of the GPUs that PyTorch can use."""
    torch = require("torch", "TorchBackend", "torch")
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [f"cuda:{i}" for i in range(count)] + ["mps"] * torch.backends.mps.is_available()


class TorchBackend(Filters):
    """Runs operations on a PyTorch device.

    `device` is "cuda", "cuda:1", "mps", "cpu" or such a torch.device. ROCm's GPUs go by "cuda" too.
    """

    def __init__(self, device: Any) -> None:
        self._torch = torch = require("torch", "TorchBackend", "torch")
        claim("PyTorch")
        name = str(device).strip().lower()
        if name == "cuda" and torch.cuda.is_available():
            name = f"cuda:{torch.cuda.current_device()}"
        name = {"mps:0": "mps", "cpu:0": "cpu"}.get(name, name)
        if name not in (choices := ["cpu", *torch_devices()]):
            raise ValueError(
                f"device is {device!r}, but PyTorch {torch.__version__} has only {', '.join(choices)} here; "
                "a GPU needs its driver, and a build of PyTorch for CUDA, ROCm or macOS"
            )
        self._device = torch.device(name)
        self._types = {np.dtype(letter): getattr(torch, np.dtype(letter).name) for letter in DEVICE_TYPES}
        self._dtypes = {theirs: ours for ours, theirs in self._types.items()}

    def device_info(self) -> DeviceInfo:
        torch, suffix = self._torch, f" (PyTorch {self._device})"
        if self._device.type == "cuda":
            card = torch.cuda.get_device_properties(self._device)
            return DeviceInfo(
                "gpu", card.name + suffix, "AMD" if torch.version.hip else "NVIDIA", card.total_memory
            )
        if self._device.type == "mps":
            return DeviceInfo("gpu", "Apple GPU" + suffix, "Apple", torch.mps.recommended_max_memory())
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**32
        return DeviceInfo("cpu", cpu_model() + suffix, "PyTorch", memory)

    def supports(self, op: str, dtype: np.dtype[Any]) -> bool:
        return op in OPERATORS and np.dtype(dtype).char in (
            "?Bf" if self._device.type == "mps" else DEVICE_TYPES
        )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        claim("PyTorch")
        try:
            yield
        except RuntimeError as error:
            if any(words in str(error) for words in _FULL):
                raise MemoryError(str(error)) from None
            raise

    def upload(self, array: Array) -> Any:
        with self._guarded():
            # PyTorch refuses the strides that an axis of length 1 can have in a contiguous array.
            plain = np.ndarray(array.shape, array.dtype, np.ascontiguousarray(array).data)
            return self._torch.asarray(plain, device=self._device, copy=True)

    def download(self, array: Any) -> Array:
        with self._guarded():
            return np.asarray(array.to("cpu", copy=True, memory_format=self._torch.contiguous_format).numpy())

    def synchronize(self) -> None:
        if self._device.type == "cuda":
            self._torch.cuda.synchronize(self._device)
        elif self._device.type == "mps":
            self._torch.mps.synchronize()

    def execute(self, op: str, *arrays: Any, **options: Any) -> Any:
        with self._guarded(), self._torch.autocast(self._device.type, enabled=False):
            if op in BINARY:
                dtype = self._types[np.result_type(*map(self._dtype, arrays))]
                return getattr(self._torch, _FUNCTIONS.get(op, op))(*(array.to(dtype) for array in arrays))
            return getattr(self, f"_{op}")(*arrays, **options)

    def _dtype(self, array: Any) -> np.dtype[Any]:
        return self._dtypes[array.dtype]

    def _matmul(self, a: Any, b: Any) -> Any:
        return a @ b

    def _transpose(self, x: Any, axes: Sequence[int] | None = None) -> Any:
        return x.permute(tuple(reversed(range(x.ndim)) if axes is None else axes)).contiguous()

    def _padded(
        self, image: Any, window: Sequence[int], mode: str, cval: float, arithmetic: np.dtype[Any]
    ) -> Any:
        image = image.to(self._types[arithmetic])
        for axis, size in enumerate(window):
            if size > 1 and mode == "constant":
                widths = [0, 0] * (image.ndim - 1 - axis) + [(size - 1) // 2, size // 2]
                image = self._torch.nn.functional.pad(image, widths, value=cval)
            elif size > 1:
                image = image.index_select(axis, self.upload(padded_indices(image.shape[axis], size, mode)))
        return image

    def _correlate(
        self,
        image: Any,
        weights: Array,
        mode: str,
        cval: float,
        arithmetic: np.dtype[Any],
        dtype: np.dtype[Any],
    ) -> Any:
        """Correlate an image with `weights`, tap by tap.

        conv2d would multiply by zero weights, and might spread a NaN through a transform.
        """
        padded, (height, width) = self._padded(image, weights.shape, mode, cval, arithmetic), image.shape[:2]
        *taps, factor = taps_of(weights)
        total = padded.new_zeros(image.shape)
        for y, x, weight in zip(*(np.asarray(each).tolist() for each in taps), strict=True):
            total.add_(padded[y : y + height, x : x + width], alpha=weight)
        if factor != 1:
            total *= factor
        if dtype.kind == "u":
            total = total.nan_to_num_(0).round_().clamp_(0, np.iinfo(dtype).max)
        return total.to(self._types[dtype])

    def _sobel_gradients(self, image: Any, mode: str = "reflect", cval: float = 0.0) -> tuple[Any, ...]:
        dtype = FLOAT64 if self._dtype(image) == FLOAT64 else FLOAT32
        padded = self._padded(image, (3, 3), mode, cval, arithmetic_for(dtype, dtype, None, cval)) / 8
        across, down = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
        gx = (across[:-2] + across[2:]).add_(across[1:-1], alpha=2).mul_(8)
        gy = (down[:, :-2] + down[:, 2:]).add_(down[:, 1:-1], alpha=2).mul_(8)
        magnitude = gx.hypot(gy).masked_fill_(gx.isnan() | gy.isnan(), math.nan)
        return tuple(each.to(self._types[dtype]) for each in (gx, gy, magnitude))

    def _scaled_into_range(self, image: Any, axis: Any) -> tuple[Any, Any, Any, tuple[int, ...]]:
        """Return the image and its extremes, scaled so that squares stay in range, and the axes."""
        x = (image if image.is_floating_point() else image.float()).unsqueeze(-1)
        axes = (*reduced_axes(axis, image.ndim), image.ndim)  # to PyTorch, no axes would mean all
        low, high = x.amin(axes, keepdim=True), x.amax(axes, keepdim=True)
        peak = self._torch.maximum(-low, high)
        most = 1000 if x.element_size() == 8 else 120
        scale = peak.where(peak.isfinite(), 1).log2().floor().clamp(-most, most).neg().exp2()
        return x * scale, low * scale, high * scale, axes

    def _normalize(self, image: Any, axis: Any = None) -> Any:
        x, low, high, _ = self._scaled_into_range(image, axis)
        return x.sub_(low).div_(high - low).masked_fill_((high - low) == 0, 0.5).squeeze(-1)

    def _standardize(self, image: Any, axis: Any = None) -> Any:
        x, low, high, axes = self._scaled_into_range(image, axis)
        x -= x.mean(axes, keepdim=True)
        x -= x.mean(axes, keepdim=True)  # what the first mean lost to rounding
        spread = x.square().mean(axes, keepdim=True).sqrt()
        return x.div_(spread).masked_fill_((high - low) == 0, 0).squeeze(-1)

    def _conv2d(
        self,
        x: Any,
        weight: Any,
        bias: Any = None,
        residual: Any = None,
        stride: Pair = (1, 1),
        padding: tuple[Pair, Pair] = ((0, 0), (0, 0)),
        dilation: Pair = (1, 1),
        groups: int = 1,
        activation: str = "identity",
        layout: str = "NCHW",
    ) -> Any:
        functional, images = self._torch.nn.functional, x if x.ndim == 4 else x[None]
        if layout == "NHWC":
            images = images.permute(0, 3, 1, 2)
        (top, bottom), (left, right) = padding
        if (top, left) != (bottom, right):
            images, top, left = functional.pad(images, (left, right, top, bottom)), 0, 0
        # The public function follows a global switch that lets cuDNN round to TF32, and is on by default.
        y = self._torch._convolution(
            images, weight, bias, stride, (top, left), dilation, False, (0, 0), groups,
            benchmark=False, deterministic=False, cudnn_enabled=True, allow_tf32=False,
        )  # fmt: skip
        y = (y.permute(0, 2, 3, 1) if layout == "NHWC" else y).contiguous()
        y = y if x.ndim == 4 else y[0]
        if residual is not None:
            y += residual
        if activation == "gelu_tanh":
            return functional.gelu(y, approximate="tanh")
        return y if activation == "identity" else getattr(functional, activation)(y)
