"""The weights of a convolution or transposed convolution of volumes, as those of layers for images."""

import math
from collections.abc import Sequence
from functools import partial

from fastops._arrays import Array, in_a_row
from fastops._kernels.nn import drivers
from fastops.nn._activations import ActivationSpec, activation_spec
from fastops.nn._conv_weights import ConvWeights
from fastops.nn._geometry import ConvAxis
from fastops.nn._slabs import DepthTaps, Term, by_slice, run_slabs, slab_shape, stacked_weight
from fastops.nn._transposed_weights import TransposedConvWeights, activated_bias, phases_of
from fastops.runtime.timing import Call


def _is_pointwise(axis: ConvAxis) -> bool:
    return axis.window == axis.stride == 1 and axis.size == axis.out


def _with_long_columns(volumes: Array, channels_last: bool) -> Array:
    """Return contiguous volumes as images, with their slices one below the other."""
    shape, axis = volumes.shape, 1 if channels_last else 2
    return volumes.reshape(*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :])


class VolumeConvWeights:
    """Does for a weight with five axes and for volumes what `ConvWeights` does for images."""

    def __init__(self, weight: Array, bias: Array | None, groups: int, wanted: str = "auto") -> None:
        self.shape, self.bias, self.groups = weight.shape, bias, groups
        # Stacked, a depthwise layer would be one no longer, so each tap is a layer that adds to the last.
        depthwise = drivers.is_depthwise(weight.shape[1] * groups, len(weight), groups)
        apart = depthwise and (groups > 1 or len(weight) == 1)
        parts = [weight[:, :, tap] for tap in range(weight.shape[2])] if apart else [stacked_weight(weight)]
        self._parts = [
            ConvWeights(in_a_row(part), None if i else bias, groups, wanted) for i, part in enumerate(parts)
        ]

    def method(self, images: int, axes: Sequence[ConvAxis], channels_last: bool) -> str:
        """Return the name of the method that a whole slab takes."""
        (depth, down, across), first = axes, self._parts[0]
        values = first.shape[1] * self.groups * down.size * across.size
        slab = slab_shape(images, depth.out, down.out * across.out, values)
        return f"{first.method(math.prod(slab), (down, across), channels_last)}, by slabs"

    def bind(
        self,
        x: Array,
        residual: Array | None,
        out: Array,
        axes: Sequence[ConvAxis],
        channels_last: bool,
        activation: ActivationSpec,
    ) -> Call:
        """Return a call that convolves whatever the arrays then hold. They are contiguous, 5-D and apart."""
        depth, down, across = axes
        if not out.size:
            return lambda: None
        if _is_pointwise(depth) and _is_pointwise(down):
            x, out = _with_long_columns(x, channels_last), _with_long_columns(out, channels_last)
            added = None if residual is None else residual.reshape(out.shape)
            down = down._replace(size=depth.size * down.size, out=depth.size * down.size)
            return self._parts[0].bind(x, added, out, (down, across), channels_last, activation)

        def convolve(part: ConvWeights, images: Array, added: Array | None, result: Array) -> None:
            finish = activation if part is self._parts[-1] else activation_spec(None)
            part.bind(images, added, result, (down, across), channels_last, finish)()

        starts = [tap * depth.dilation - depth.before for tap in range(depth.window)]
        each = depth.window // len(self._parts)
        terms: list[Term] = [
            (DepthTaps(starts[i * each : (i + 1) * each], depth.stride), partial(convolve, part))
            for i, part in enumerate(self._parts)
        ]
        x, out = by_slice(x, channels_last), by_slice(out, channels_last)
        added = None if residual is None else by_slice(residual, channels_last)
        return partial(run_slabs, terms, x, added, out, self.groups, channels_last)


class VolumeTransposedWeights:
    """Does for volumes what `TransposedConvWeights` does for images, with one of those per depth phase."""

    def __init__(
        self, weight: Array, bias: Array | None, groups: int, strides: Sequence[int], dilations: Sequence[int]
    ) -> None:
        self.channels, self.filters = len(weight), weight.shape[1] * groups
        self._bias, self._groups, self._stride = bias, groups, strides[0]
        by_group = weight.reshape(groups, -1, *weight.shape[1:])
        self._phases = []
        for phase in phases_of(weight.shape[2], strides[0], dilations[0], False):
            (taps,), (offset,) = phase.taps, phase.offsets
            stacked = by_group[:, :, :, taps].transpose(0, 3, 1, 2, 4, 5)
            layer = TransposedConvWeights(
                stacked.reshape(-1, *stacked.shape[3:]), bias, groups, strides[1:], dilations[1:]
            )
            self._phases.append((offset, range((1 - len(taps)) * phase.dilation, 1, phase.dilation), layer))

    def bind(
        self, x: Array, out: Array, before: Sequence[int], channels_last: bool, activation: ActivationSpec
    ) -> Call:
        """Return a call as `TransposedConvWeights.bind` does, with one axis more."""
        x, out = by_slice(x, channels_last), by_slice(out, channels_last)

        def convolve(layer: TransposedConvWeights, images: Array, _: Array | None, result: Array) -> None:
            layer.bind(images, result, before[1:], channels_last, activation)()

        def run() -> None:
            if len(self._phases) < self._stride:
                out[...] = activated_bias(self._bias, self.filters, channels_last, activation)
            for offset, starts, layer in self._phases:
                skipped, first = divmod(offset - before[0], self._stride)
                taps = DepthTaps([start - skipped for start in starts], 1)
                if (target := out[:, first :: self._stride]).size:
                    run_slabs(
                        [(taps, partial(convolve, layer))], x, None, target, self._groups, channels_last
                    )

        return run
