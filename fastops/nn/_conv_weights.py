"""The weights of a convolution: chooses an algorithm for them, packs them and binds them to arrays."""

from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import Array, in_a_row
from fastops._kernels.nn import drivers
from fastops._kernels.nn.drivers import reduce_windows
from fastops.formats import convert_layout
from fastops.nn._activations import ActivationSpec
from fastops.nn._geometry import WEIGHTED, Axis
from fastops.nn._packed_weights import PackedWeights
from fastops.nn._winograd import winograd_convolve, winograd_is_cheaper
from fastops.runtime.timing import Call

GEMM_METHODS = ("pointwise", "direct")  # the methods whose `out` may be the residual

# Estimates; no measurement of them is on record.
_MOST_DEPTHWISE_FILTERS = 4  # for each channel; with more, a matrix product fills its vectors
_CACHED_WEIGHTS = 2**17  # values, or 512 KiB, which stay in the second-level cache
_LEAST_ROW_CACHED, _LEAST_ROW = 12, 64  # pixels that repay reading such weights, and larger ones


class ConvWeights(PackedWeights):
    """Takes over a contiguous float32 weight in PyTorch's order, and lets go of it once it is packed.

    `by_winograd` forces or rules out Winograd's method where it applies. Several threads may bind at once.
    """

    def __init__(
        self, weight: Array, bias: Array | None, groups: int, by_winograd: bool | None = None
    ) -> None:
        super().__init__(weight)
        self.shape, self.bias, self.groups = weight.shape, bias, groups
        self._by_winograd = by_winograd
        self._depthwise = weight.shape[1] == 1 and len(weight) <= _MOST_DEPTHWISE_FILTERS * groups
        self._peaks: Array | None = None  # each channel's largest weight, once Winograd's method needs it

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the peaks too, which are found from a packed copy."""
        return {**super().__getstate__(), "_peaks": None}

    def _pack(self, weight: Array, by_tap: bool) -> Array:
        if self._depthwise:
            return convert_layout(weight.reshape(1, len(weight), -1), "NCL", "NLC")[None]
        return drivers.pack_conv_weights(weight, self.groups, by_tap)

    def _unpack(self, packed: Array, by_tap: bool) -> Array:
        filters, channels = self.shape[:2]
        groups, panels, _, panel = packed.shape
        by_filter = np.moveaxis(
            packed.reshape(groups, panels, -1, channels if by_tap else 1, panel), (4, 3), (2, 3)
        )
        by_group = by_filter.reshape(groups, panels * panel, -1)[:, : filters // groups]
        return in_a_row(by_group).reshape(self.shape)

    def method(self, images: int, axes: tuple[Axis, Axis], channels_last: bool) -> str:
        """Return the name of the algorithm that `bind` would choose."""
        if self._depthwise:
            return "depthwise"
        if self._uses_winograd(images, axes, channels_last):
            return "Winograd 4x4"
        return "pointwise" if self.shape[2:] == (1, 1) else "direct"

    def bind(
        self,
        x: Array,
        residual: Array | None,
        out: Array,
        axes: tuple[Axis, Axis],
        channels_last: bool,
        activation: ActivationSpec,
    ) -> Call:
        """Return a call that convolves whatever the arrays then hold, on the tier that is active now.

        They are contiguous and 4-D, and `out` overlaps neither of the others (but see GEMM_METHODS).
        """
        if not len(x):
            return lambda: None
        if not channels_last and x.shape[2:] == out.shape[2:] == (
            1,
            1,
        ):  # the layouts coincide, and this one batches
            x, out, channels_last = x.reshape(len(x), 1, 1, -1), out.reshape(len(x), 1, 1, -1), True
            residual = None if residual is None else residual.reshape(out.shape)
        if self._depthwise:
            rest = out, axes, channels_last, self._weights_for(channels_last), self.bias, residual, activation
            if (copies := self.shape[0] // self.groups) == 1:
                return partial(reduce_windows, WEIGHTED, x, *rest)
            return lambda: reduce_windows(WEIGHTED, x.repeat(copies, axis=3 if channels_last else 1), *rest)
        if self._uses_winograd(len(x), axes, channels_last):
            packed = self.packed(False)
            if self._peaks is None:
                self._peaks = drivers.weight_peaks(packed)
            return partial(
                winograd_convolve,
                x,
                packed,
                self._peaks,
                self.packed,
                self.bias,
                residual,
                activation,
                out,
                axes,
                channels_last,
            )
        weights = self._weights_for(channels_last)
        return partial(
            drivers.direct_conv,
            x,
            weights,
            self.bias,
            residual,
            activation,
            out,
            axes,
            self.groups,
            channels_last,
        )

    def bind_spread(self, x: Array, out: Array, parts: int, activation: ActivationSpec) -> Call | None:
        """Return a call in which each part of the 1x1 filters fills a row of `out` from a row of `x`.

        The arrays are channels-last.

        None if the weights cannot be used so, or if a row is too short to pay for reading them.
        """
        filters, channels = self.shape[0] // parts, self.shape[1]
        pixels = x.shape[2]
        least = _LEAST_ROW_CACHED if self.shape[0] * channels <= _CACHED_WEIGHTS else _LEAST_ROW
        if self._depthwise or self.groups > 1 or pixels < least or not drivers.whole_panels(parts, filters):
            return None
        rows, spread = x.reshape(-1, pixels, channels), out.reshape(-1, parts, pixels, filters)
        return partial(drivers.spread, rows, self.packed(), self.bias, activation, spread)

    def _uses_winograd(self, images: int, axes: tuple[Axis, Axis], channels_last: bool) -> bool:
        if self.groups > 1 or any((one.window, one.stride, one.dilation) != (3, 1, 1) for one in axes):
            return False
        if self._by_winograd is None:
            return winograd_is_cheaper(
                images, axes[0].out, axes[1].out, self.shape[1], self.shape[0], channels_last
            )
        return self._by_winograd

    def _weights_for(self, channels_last: bool) -> Array:
        return self.packed() if channels_last else self.weight(keep=True)
