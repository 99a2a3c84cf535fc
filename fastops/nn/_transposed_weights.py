"""Transposed convolution, as ordinary convolutions whose results are interleaved.

Along an axis, tap t takes input i to output i * stride + t * dilation. The taps that reach the same outputs
make a *phase*, which is a convolution with no stride. Phases with equally many taps share one.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise, product
from typing import Any, NamedTuple

import numpy as np

from fastops._arrays import FLOAT32, Array, in_a_row, output_for
from fastops._kernels.nn import drivers
from fastops._kernels.tensor.drivers import copy4d
from fastops.nn._activations import ActivationSpec
from fastops.nn._conv_weights import ConvWeights
from fastops.nn._geometry import ConvAxis
from fastops.runtime.timing import Call

# Both are estimates.
_PIECE = 2**18  # values of the result that are made at a time, roughly: 1 MiB, to stay in the cache
_LEAST_PIXELS = 512  # of the input; fewer would not repay reading the weights


class _Phases(NamedTuple):
    """Phases that share a convolution.

    Its position j is output j * stride + offset, for each phase's offset.
    """

    taps: list[list[int]]  # of each phase, in the order of that convolution
    offsets: list[int]
    stride: int
    dilation: int


class _Cut(NamedTuple):
    """The part of such a convolution that some outputs need."""

    axis: ConvAxis
    copies: list[tuple[int, slice, slice]]  # a phase, its positions and the outputs that they are


def phases_of(size: int, stride: int, dilation: int, shared: bool) -> Iterator[_Phases]:
    common = math.gcd(stride, dilation)
    period = stride // common
    each = [list(range(first, size, period))[::-1] for first in range(min(period, size))]
    for taps in [list(alike) for _, alike in groupby(each, len)] if shared else [[one] for one in each]:
        yield _Phases(taps, [one[-1] * dilation for one in taps], stride, dilation // common)


def _cut(phases: _Phases, inputs: int, first: int, outputs: int) -> _Cut:
    """Return the part of the phases' convolution that the outputs from `first` on need.

    Padding cannot be negative, so no input is left out.
    """
    window, stride = len(phases.taps[0]), phases.stride
    overhang = (window - 1) * phases.dilation
    spans = [
        (phase, offset - first, start, end)
        for phase, offset in enumerate(phases.offsets)
        if (start := max(-((offset - first) // stride), 0))
        < (end := min(-((offset - first - outputs) // stride), inputs + overhang))
    ]
    low, high = min([overhang, *(span[2] for span in spans)]), max([inputs, *(span[3] for span in spans)])
    copies = [
        (
            phase,
            slice(start - low, end - low),
            slice(start * stride + shift, (end - 1) * stride + shift + 1, stride),
        )
        for phase, shift, start, end in spans
    ]
    return _Cut(
        ConvAxis(inputs, high - low, window, 1, phases.dilation, overhang - low, high - inputs), copies
    )


def _copy_bytes(source: Array, target: Array) -> None:
    """Copy channels-last images a whole pixel at a time, since NumPy's loop over few bytes is slow."""
    pixel = f"V{source.shape[3]}"
    np.copyto(target.view(pixel), source.view(pixel))


def _call_all(calls: Sequence[Call]) -> None:
    for call in calls:
        call()


def activated_bias(
    bias: Array | None, filters: int, channels_last: bool, activation: ActivationSpec
) -> Array:
    """Return the value of the outputs that no tap reaches, in a shape that broadcasts to an image."""
    level = np.zeros(filters, FLOAT32) if bias is None else bias.copy()
    drivers.activate(level, activation, level)
    return level if channels_last else level[:, None, None]


class PhasedWeights(ABC):
    """Cuts a weight of shape (channels, filters / groups, height, width) into those of its phases.

    `part(weight, count)` makes the convolution for `count` phases, whose filters follow one another.
    """

    def __init__(
        self,
        weight: Array,
        groups: int,
        strides: Sequence[int],
        dilations: Sequence[int],
        part: Callable[[Array, int], Any],
    ) -> None:
        self.channels, self.filters = len(weight), weight.shape[1] * groups
        self._stride, self._span = strides[0], (weight.shape[2] - 1) * dilations[0] + 1
        by_tap = weight.reshape(groups, -1, *weight.shape[1:]).transpose(3, 4, 0, 2, 1)
        along = [
            phases_of(*axis, groups == 1) for axis in zip(weight.shape[2:], strides, dilations, strict=True)
        ]
        self._parts = []
        for down, across in product(*along):
            picked = by_tap[np.array(down.taps)[:, None, :, None], np.array(across.taps)[:, None, :]]
            count = len(down.taps) * len(across.taps)
            plain = np.moveaxis(picked, (2, 3), (-2, -1)).reshape(
                count * self.filters, -1, *picked.shape[2:4]
            )
            self._parts.append((down, across, part(in_a_row(plain), count)))

    @abstractmethod
    def _bind_part(
        self, part: Any, x: Array, out: Array, axes: tuple[ConvAxis, ...], channels_last: bool, finish: Any
    ) -> Call: ...

    @abstractmethod
    def _bind_fill(self, out: Array, channels_last: bool, finish: Any) -> Call:
        """Return a call that fills `out` with the value of the outputs that no tap reaches."""

    def bind(self, x: Array, out: Array, before: Sequence[int], channels_last: bool, finish: Any) -> Call:
        """Return a call that convolves whatever `x` then holds, on the tier that is active now.

        Both are contiguous, with four axes, and apart. `out` is the part of the full result that starts at
        row and column `before`, and may reach beyond it on any side.
        """
        steps, spatial = [], slice(1, 3) if channels_last else slice(2, 4)
        for source, target, top in self._pieces(x, out, before[0], channels_last) if out.size else ():
            inputs, outputs = source.shape[spatial], target.shape[spatial]
            for down, across, filters in self._parts:
                cuts = _cut(down, inputs[0], top, outputs[0]), _cut(across, inputs[1], before[1], outputs[1])
                if cuts[0].copies and cuts[1].copies:
                    pixels, channels = [cut.axis.out for cut in cuts], filters.shape[0]
                    shape = (
                        (len(source), *pixels, channels)
                        if channels_last
                        else (len(source), channels, *pixels)
                    )
                    steps.append((source, target, cuts, len(across.taps), filters, shape))
        scratch = output_for(None, (max((math.prod(step[-1]) for step in steps), default=0),), out.dtype)
        calls: list[Call] = []
        copy = copy4d if out.dtype == FLOAT32 else _copy_bytes
        reached = 0
        for source, target, (y_cut, x_cut), phases, filters, shape in steps:
            made = scratch[: math.prod(shape)].reshape(shape)
            calls.append(
                self._bind_part(filters, source, made, (y_cut.axis, x_cut.axis), channels_last, finish)
            )
            for (y, from_y, to_y), (phase, from_x, to_x) in product(y_cut.copies, x_cut.copies):
                first = (y * phases + phase) * self.filters
                own = slice(first, first + self.filters)
                part = made[:, from_y, from_x, own] if channels_last else made[:, own, from_y, from_x]
                calls.append(
                    partial(copy, part, target[:, to_y, to_x] if channels_last else target[..., to_y, to_x])
                )
                reached += part.size
        if reached < out.size:
            calls.insert(0, self._bind_fill(out, channels_last, finish))
        return partial(_call_all, calls)

    def _pieces(
        self, x: Array, out: Array, top: int, channels_last: bool
    ) -> Iterator[tuple[Array, Array, int]]:
        """Yield contiguous parts of `x` and `out` whose phases fit the cache, each with its own `top`."""
        wanted = max(_PIECE, _LEAST_PIXELS * self._stride**2 * self.filters)
        each = out.size // len(out)
        images, bands = max(wanted // each, 1), each // wanted if channels_last else 0
        for image in range(0, len(x), images):
            source, target = x[image : image + images], out[image : image + images]
            if bands <= 1:
                yield source, target, top
                continue
            height = -(-out.shape[1] // (bands * self._stride)) * self._stride
            edges = [0, *range(height + -top % self._stride, out.shape[1], height), out.shape[1]]
            for start, end in pairwise(edges):
                first = min(max((top + start - self._span) // self._stride + 1, 0), x.shape[1] - 1)
                stop = max((top + end - 1) // self._stride, first) + 1
                yield source[:, first:stop], target[:, start:end], top + start - first * self._stride


class TransposedConvWeights(PhasedWeights):
    """Copies a float32 weight, and keeps its bias. `finish` is the activation."""

    def __init__(
        self, weight: Array, bias: Array | None, groups: int, strides: Sequence[int], dilations: Sequence[int]
    ) -> None:
        def part(plain: Array, count: int) -> ConvWeights:
            return ConvWeights(plain, None if bias is None else np.tile(bias, count), groups, "direct")

        super().__init__(weight, groups, strides, dilations, part)
        self._bias = bias

    def bind(self, x: Array, out: Array, before: Sequence[int], channels_last: bool, finish: Any) -> Call:
        if channels_last and out.size and not any(before) and (direct := self._bind_tiles(x, out, finish)):
            return direct
        return super().bind(x, out, before, channels_last, finish)

    def _bind_part(
        self, part: Any, x: Array, out: Array, axes: tuple[ConvAxis, ...], channels_last: bool, finish: Any
    ) -> Call:
        call: Call = part.bind(x, None, out, axes, channels_last, finish)
        return call

    def _bind_fill(self, out: Array, channels_last: bool, finish: Any) -> Call:
        return partial(np.copyto, out, activated_bias(self._bias, self.filters, channels_last, finish))

    def _bind_tiles(self, x: Array, out: Array, activation: ActivationSpec) -> Call | None:
        """Return a call that writes windows straight to their places, or None if that cannot be done.

        It serves windows that lie side by side, as U-Net's do.
        """
        down, across, filters = self._parts[0]
        for phases, inputs, outputs in zip((down, across), x.shape[1:3], out.shape[1:3], strict=True):
            taps = range(phases.stride)
            if outputs != inputs * len(taps) or len(phases.taps) != len(taps) or len(self._parts) > 1:
                return None
            if phases.offsets != list(taps) or len(phases.taps[0]) > 1:
                return None
        direct: Call | None = filters.bind_subpixel(x, out, down.stride, activation)
        return direct
