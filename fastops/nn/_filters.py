"""The weights of a convolution: chooses an algorithm for them, packs them and binds them to arrays."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, Array, in_a_row, output_for
from fastops._kernels.drivers import convolution, matrices, winograd
from fastops._kernels.drivers.windows import reduce_windows
from fastops.formats import convert_layout
from fastops.nn._activations import Curve
from fastops.nn._arguments import realigned
from fastops.nn._geometry import WEIGHTED, Axis
from fastops.nn._winograd import best_side, transformed
from fastops.runtime.tiers import Tier, active_tier

Call = Callable[[], object]


class Filters:
    """Takes over a contiguous float32 weight in PyTorch's order, and lets go of it once it is packed.

    `by_winograd` forces or rules out Winograd's method where it applies. Several threads may bind at once.
    """

    def __init__(
        self,
        weight: Array,
        bias: Array | None,
        groups: int,
        by_winograd: bool | None = None,
        reused: bool = True,
    ) -> None:
        self.shape, self.bias, self.groups = weight.shape, bias, groups
        self._by_winograd, self._reused = by_winograd, reused
        # With more filters for a channel, a matrix product fills its vectors.
        self._depthwise = weight.shape[1] == 1 and len(weight) <= 4 * groups
        self._weight: Array | None = weight
        self._packs: dict[tuple[Tier, int], Array] = {}
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        """Without the packed weights, which the tier that loads it makes for itself."""
        return {**vars(self), "_weight": self.weight(), "_packs": {}, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(realigned(state), _lock=threading.RLock())

    def weight(self) -> Array:
        """In PyTorch's order."""
        if (weight := self._weight) is not None:
            return weight
        packed = next(one for (_, side), one in self._packs.copy().items() if side == 0)
        filters, channels = self.shape[:2]
        groups, panels, _, panel = packed.shape
        by_filter = packed.reshape(groups, panels, -1, channels, panel).transpose(0, 1, 4, 3, 2)
        return in_a_row(by_filter.reshape(groups, panels * panel, -1)[:, : filters // groups]).reshape(
            self.shape
        )

    def method(self, images: int, axes: tuple[Axis, Axis], last: bool) -> str:
        """The name of the algorithm that `bind` would choose."""
        if self._depthwise:
            return "depthwise"
        if side := self._side(images, axes, last):
            return f"Winograd {side}x{side}"
        return "pointwise" if self.shape[2:] == (1, 1) else "direct"

    def bind(
        self, x: Array, residual: Array | None, out: Array, axes: tuple[Axis, Axis], last: bool, curve: Curve
    ) -> Call:
        """A call that convolves whatever the arrays then hold, on the tier that is active now.

        They are contiguous and have four axes, and `out` overlaps neither of the others.
        """
        if not len(x):
            return lambda: None
        if not last and x.shape[2:] == out.shape[2:] == (1, 1):  # the layouts coincide, and this one batches
            x, out, last = x.reshape(len(x), 1, 1, -1), out.reshape(len(x), 1, 1, -1), True
            residual = None if residual is None else residual.reshape(out.shape)
        if self._depthwise:
            rest = out, axes, last, self._weights_for(last), self.bias, residual, curve
            if (copies := self.shape[0] // self.groups) == 1:
                return partial(reduce_windows, WEIGHTED, x, *rest)
            return lambda: reduce_windows(WEIGHTED, x.repeat(copies, axis=3 if last else 1), *rest)
        side = self._side(len(x), axes, last)
        if side == 0 or self._packed(side).size == 0:
            weights = self._weights_for(last)
            return partial(
                convolution.convolve, x, weights, self.bias, residual, curve, out, axes, self.groups, last
            )
        run = _by_tiles if last else _by_tiles_of_planes
        return partial(
            run, x, self._packed(side), self._packed(0), self.bias, residual, curve, out, axes, side
        )

    def _side(self, images: int, axes: tuple[Axis, Axis], last: bool) -> int:
        """That of Winograd's tiles, or 0."""
        if self._by_winograd is False or self.groups > 1 or any(axis[2:5] != (3, 1, 1) for axis in axes):
            return 0
        filters, channels = self.shape[:2]
        forced = bool(self._by_winograd)
        return best_side(images, axes[0].out, axes[1].out, channels, filters, last, self._reused, forced)

    def _weights_for(self, last: bool) -> Array:
        if last:
            return self._packed(0)
        self._weight = weight = self.weight()
        return weight

    def _packed(self, side: int) -> Array:
        """For channels last: Winograd's weights for tiles of this side, or with 0 the direct ones."""
        key = active_tier(), side
        if key not in self._packs:
            with self._lock:
                if key not in self._packs:
                    self._packs[key] = self._pack(side)
                    self._weight = None
        return self._packs[key]

    def _pack(self, side: int) -> Array:
        """Empty if Winograd's method cannot use these weights."""
        filters = self.shape[0]
        if side:
            packed = self._packed(0)
            return transformed(packed, side) if np.isfinite(packed).all() else np.empty(0, FLOAT32)
        if self._depthwise:
            return convert_layout(self.weight().reshape(1, filters, -1), "NCL", "NLC")[None]
        by_tap = self.weight() if self.shape[2:] == (1, 1) else convert_layout(self.weight(), "NCHW", "NHWC")
        return matrices.pack(by_tap.reshape(self.groups, filters // self.groups, -1))


def _by_tiles(
    x: Array,
    points: Array,
    packed: Array,
    bias: Array | None,
    residual: Array | None,
    curve: Curve,
    out: Array,
    axes: tuple[Axis, Axis],
    side: int,
) -> None:
    """Direct convolution keeps an infinity or NaN in its place."""
    if not winograd.convolve(x, points, bias, residual, curve, out, axes, side):
        convolution.convolve(x, packed, bias, residual, curve, out, axes, 1, True)


def _by_tiles_of_planes(
    x: Array,
    points: Array,
    packed: Array,
    bias: Array | None,
    residual: Array | None,
    curve: Curve,
    out: Array,
    axes: tuple[Axis, Axis],
    side: int,
) -> None:
    residual = None if residual is None else convert_layout(residual, "NCHW", "NHWC")
    result = output_for(None, (len(x), axes[0].out, axes[1].out, out.shape[1]), FLOAT32)
    _by_tiles(convert_layout(x, "NCHW", "NHWC"), points, packed, bias, residual, curve, result, axes, side)
    convert_layout(result, "NHWC", "NCHW", out=out)
