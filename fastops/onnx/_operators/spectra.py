"""Fourier transforms, on NumPy's FFT, and the windows and filter banks that go with them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastops._arrays import FLOAT64, Array
from fastops.onnx._graph import Node, Shape, Tensor
from fastops.onnx._operators.arguments import dtype_attribute, number
from fastops.onnx._operators.concat_slice_pad import with_length
from fastops.onnx._operators.registry import Kernel, axis_of, calling, operator

# The weights of cos(0), cos(x) and cos(2x). From opset 29, attributes give the Hamming window's.
_WINDOWS = {
    "HannWindow": (0.5, -0.5),
    "HammingWindow": (25 / 46, -21 / 46),
    "BlackmanWindow": (0.42, -0.5, 0.08),
}
# By `inverse` and `onesided`.
_TRANSFORMS: dict[tuple[bool, bool], Callable[..., Any]] = {
    (False, False): np.fft.fft,
    (False, True): np.fft.rfft,
    (True, False): np.fft.ifft,
    (True, True): np.fft.irfft,
}

_typed = partial(operator, result_types=dtype_attribute("output_datatype"))


def _numbers(array: Array) -> Array:
    """Return a view without the last axis, which holds a real number or the parts of a complex one."""
    return (array if array.shape[-1] == 1 else array.view(f"c{2 * array.itemsize}"))[..., 0]


def _positive(given: Tensor | None, name: str, default: int = 0) -> int:
    if (value := number(given, name) if given else default) < 1:
        raise ValueError(f"{name} is {value}, but it must be positive")
    return value


def _computed(shape: Shape, function: Callable[[], Any]) -> Kernel:
    """Build the kernel of a result that the known inputs decide."""
    return Kernel(shape, lambda out, *_: lambda: np.copyto(out, function(), "unsafe"))


@operator("DFT", reads=(1, 2))
def dft(node: Node, x: Tensor, dft_length: Tensor | None = None, which: Tensor | None = None) -> Kernel:
    axis = axis_of(number(which, "axis") if which else node.attributes.get("axis", -2), x.ndim)
    inverse, onesided = bool(node.attributes["inverse"]), bool(node.attributes["onesided"])
    parts = (1 + inverse,) if onesided else (1, 2)
    if axis == x.ndim - 1 or x.shape[-1] not in parts:
        raise ValueError(f"the last axis must have a length in {list(parts)}, and cannot be transformed")
    to_real = inverse and onesided
    length = _positive(dft_length, "dft_length", 2 * (x.shape[axis] - 1) if to_real else x.shape[axis])
    bins = length // 2 + 1 if onesided and not inverse else length

    def run(signal: Array, *_: Array, out: Array) -> None:
        _numbers(out)[...] = _TRANSFORMS[inverse, onesided](_numbers(signal), length, axis)

    return Kernel((*with_length(x.shape[:-1], axis, bins), 1 if to_real else 2), calling(run))


def _lift_off_the_cut(bins: Array) -> None:
    """Give negative real bins an imaginary part that is positive, but far below their rounding error.

    PyTorch gives them a phase of pi. Its exported atan2 gives -pi unless the imaginary part is above zero, as
    ONNX Runtime's rounding happens to leave it, and a vocoder then makes other sounds than it learned.
    """
    np.multiply(bins[..., 0], -(np.finfo(bins.dtype).eps ** 2), out=bins[..., 1], where=bins[..., 0] < 0)


@operator("STFT", reads=(1, 3))
def stft(
    node: Node,
    x: Tensor,
    frame_step: Tensor,
    window: Tensor | None = None,
    frame_length: Tensor | None = None,
) -> Kernel:
    shape, onesided = (*x.shape, 1) if x.ndim == 2 else x.shape, bool(node.attributes["onesided"])
    if len(shape) != 3 or shape[2] not in ((1,) if onesided else (1, 2)):
        raise ValueError("signal must be (batch, samples, 1), or have two parts and onesided=0")
    step = _positive(frame_step, "frame_step")
    length = _positive(frame_length, "frame_length", window.size if window else shape[1])
    if length > shape[1] or (window and window.shape != (length,)):
        raise ValueError(f"a frame of {length} must be as long as the window, and no longer than the signal")

    def run(signal: Array, _: Array, weights: Array | None = None, *__: Array, out: Array) -> None:
        frames = sliding_window_view(_numbers(signal.reshape(shape)), length, 1)[:, ::step]
        if weights is not None:
            # Products that are rounded to float32 cancel exactly in some bins of a constant frame, and
            # the phase that vocoders take from those, atan(0 / 0), is NaN.
            frames = frames * weights.astype(FLOAT64)
        _numbers(out)[...] = _TRANSFORMS[False, onesided](frames)
        for place in ([0] if length % 2 else [0, length // 2]) if shape[2] == 1 else ():
            _lift_off_the_cut(out[:, :, place])

    bins = length // 2 + 1 if onesided else length
    return Kernel((shape[0], (shape[1] - length) // step + 1, bins, 2), calling(run))


@_typed(*_WINDOWS, reads=(0,))
def cosine_window(node: Node, size: Tensor) -> Kernel:
    count, attributes = number(size, "size"), node.attributes
    weights = (attributes["alpha"], -attributes["beta"]) if "alpha" in attributes else _WINDOWS[node.op]

    def window() -> Any:
        angles = 2 * np.pi * np.arange(count) / (count - (not attributes["periodic"]))
        return sum(weight * np.cos(harmonic * angles) for harmonic, weight in enumerate(weights))

    return _computed((count,), window)


@_typed("MelWeightMatrix", reads=(0, 1, 2, 3, 4))
def mel_weights(_: Node, *inputs: Tensor) -> Kernel:
    """Build triangular filters, whose corners are rounded down to whole bins of the spectrum."""
    bands, length, rate = map(_positive, inputs, ("num_mel_bins", "dft_length", "sample_rate"))
    low, high = map(number, inputs[3:], ("lower_edge_hertz", "upper_edge_hertz"))
    if not 0 <= low <= high <= rate / 2:
        raise ValueError(f"the edges are {low} and {high} Hz, but they must rise within 0 to {rate / 2}")

    def weights() -> Any:
        hertz = np.geomspace(700 + low, 700 + high, bands + 2, endpoint=False) - 700  # even on the mel scale
        corners = np.floor(hertz * (length + 1) / rate)
        left, centre, right, bins = (
            corners[:-2],
            corners[1:-1],
            corners[2:],
            np.arange(length // 2 + 1)[:, None],
        )
        width = np.where(bins < centre, centre - left, right - centre)
        return np.maximum(1 - np.abs(bins - centre) / np.maximum(width, 1), 0)

    return _computed((length // 2 + 1, bands), weights)
