"""Two-dimensional convolution: checks a layer, chooses its algorithm and keeps its packed weights."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, Array, deliver, in_a_row, output_for, whole_number
from fastops._kernels.drivers import convolution, matrices, winograd
from fastops._kernels.drivers.windows import reduce_windows
from fastops.formats import DataLayout, convert_layout
from fastops.nn._activations import Activation, curve_of
from fastops.nn._arguments import as_float32, as_images, as_tensor, kept, optional, realigned
from fastops.nn._geometry import WEIGHTED, Axis, Padding, Pair, slide, windows
from fastops.nn._turning import turn_for
from fastops.nn._winograd import best_side, transformed
from fastops.runtime.names import Name
from fastops.runtime.tiers import Tier, active_tier


class Algorithm(Name):
    """How to convolve. Winograd's method serves 3x3 windows with no stride, dilation or groups.

    It multiplies up to four times less, and its error is up to 1e-4 of the largest output instead of 1e-5.
    """

    AUTO = "auto"
    DIRECT = "direct"
    WINOGRAD = "winograd"


class Conv2d:
    """`conv2d` with weights that are copied now, and packed once on first use.

    Examples
    --------
    >>> layer = Conv2d(np.ones((8, 3, 3, 3), np.float32), padding=1, stride=2, activation="relu")
    >>> layer(np.ones((1, 32, 32, 3), np.float32), layout="NHWC").shape
    (1, 16, 16, 8)
    """

    _reused = True

    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike | None = None,
        *,
        stride: Pair = 1,
        padding: Padding = 0,
        dilation: Pair = 1,
        groups: int = 1,
        activation: Activation | str | None = None,
        algorithm: Algorithm | str = "auto",
    ) -> None:
        weight, groups = as_tensor(weight, "weight"), whole_number(groups, "groups", 1)
        if weight.ndim != 4 or weight.size == 0:
            raise ValueError(
                f"weight has shape {weight.shape}, not (filters, channels / groups, height, width)"
            )
        if len(weight) % groups:
            raise ValueError(f"groups is {groups}, which does not divide the {len(weight)} filters of weight")
        bias = optional(bias, "bias", len(weight), "filter")
        if self._reused:
            weight, bias = kept(weight), None if bias is None else kept(bias)
        self._weight, self._bias, self._groups, self._curve = weight, bias, groups, curve_of(activation)
        self._windows = windows((weight.shape[2], weight.shape[3]), stride, dilation, padding)
        self._algorithm = Algorithm.parse(algorithm, "algorithm")
        if groups > 1 or any(window[:3] != (3, 1, 1) for window in self._windows):
            if self._algorithm is Algorithm.WINOGRAD:
                raise ValueError(
                    "algorithm is winograd, which needs a 3x3 weight and no stride, dilation or groups"
                )
            self._algorithm = Algorithm.DIRECT
        self._packs: dict[tuple[Tier, int], Array] = {}

    def __getstate__(self) -> dict[str, object]:
        """Without the packed weights, which the tier that loads it makes for itself."""
        return {**vars(self), "_packs": {}}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(realigned(state))

    def __call__(
        self,
        x: ArrayLike,
        *,
        residual: ArrayLike | None = None,
        layout: DataLayout | str = "NCHW",
        out: Array | None = None,
    ) -> Array:
        x, residual, last, axes, shape = self._checked(x, residual, layout)
        if turn := turn_for(x, last):
            added = {} if residual is None else {"residual": residual}
            return turn.run(partial(Conv2d.__call__, self), x, shape, out, **added)  # not a subclass's again
        x, residual = in_a_row(x), None if residual is None else in_a_row(residual)
        result = output_for(out, shape, FLOAT32, x, residual, self._weight, self._bias)
        if x.ndim == 3:
            self._run(x[None], None if residual is None else residual[None], result[None], axes, last)
        elif len(x):
            self._run(x, residual, result, axes, last)
        return deliver(result, out)

    def _checked(
        self, x: ArrayLike, residual: ArrayLike | None, layout: DataLayout | str
    ) -> tuple[Array, Array | None, bool, tuple[Axis, Axis], tuple[int, ...]]:
        """The two as arrays, whether the channels are last, the axes and the result's shape."""
        x, last = as_images(x, layout)
        channels, wanted = x.shape[-1 if last else -3], self._weight.shape[1] * self._groups
        if channels != wanted:
            raise ValueError(
                f"x has shape {x.shape}, which in {layout} has {channels} channels, but weight of shape "
                f"{self._weight.shape} with groups={self._groups} takes {wanted}"
            )
        axes, shape = slide(self._windows, x.shape, last, len(self._weight))
        residual = None if residual is None else as_float32(residual, "residual")
        if residual is not None and residual.shape != shape:
            raise ValueError(f"residual has shape {residual.shape}, but the result has shape {shape}")
        return x, residual, last, axes, shape

    def _run(self, x: Array, residual: Array | None, out: Array, axes: tuple[Axis, Axis], last: bool) -> None:
        filters = len(self._weight)
        if not last and x.shape[2:] == out.shape[2:] == (1, 1):  # the layouts coincide, and this one batches
            x, out, last = x.reshape(len(x), 1, 1, -1), out.reshape(len(x), 1, 1, -1), True
            residual = None if residual is None else residual.reshape(out.shape)
        if self._depthwise():
            if filters > self._groups:
                x = x.repeat(filters // self._groups, axis=3 if last else 1)
            weights = self._packed(0) if last else self._weight
            reduce_windows(WEIGHTED, x, out, axes, last, weights, self._bias, residual, self._curve)
        elif self._algorithm is Algorithm.DIRECT or not self._by_winograd(x, residual, out, axes, last):
            weights = self._packed(0) if last else self._weight
            convolution.convolve(x, weights, self._bias, residual, self._curve, out, axes, self._groups, last)

    def _depthwise(self) -> bool:
        """With more filters for a channel, a matrix product fills its vectors."""
        filters, channels = self._weight.shape[:2]
        return bool(channels == 1 and filters <= 4 * self._groups)

    def _by_winograd(
        self, x: Array, residual: Array | None, out: Array, axes: tuple[Axis, Axis], last: bool
    ) -> bool:
        """False if direct convolution is quicker, or is needed to keep an infinity or NaN in its place."""
        filters, channels = self._weight.shape[:2]
        forced = self._algorithm is Algorithm.WINOGRAD
        side = best_side(len(x), axes[0].out, axes[1].out, channels, filters, last, self._reused, forced)
        if side == 0 or (weights := self._packed(side)).size == 0:
            return False
        if last:
            return winograd.convolve(x, weights, self._bias, residual, self._curve, out, axes, side)
        x = convert_layout(x, "NCHW", "NHWC")
        residual = None if residual is None else convert_layout(residual, "NCHW", "NHWC")
        result = output_for(None, (len(x), axes[0].out, axes[1].out, filters), FLOAT32)
        if not winograd.convolve(x, weights, self._bias, residual, self._curve, result, axes, side):
            return False
        convert_layout(result, "NHWC", "NCHW", out=out)
        return True

    def _packed(self, side: int) -> Array:
        """For channels last: Winograd's weights for tiles of this side, or with 0 the direct ones."""
        key = active_tier(), side
        if key not in self._packs:
            self._packs[key] = self._pack(side)
        return self._packs[key]

    def _pack(self, side: int) -> Array:
        """Empty if Winograd's method cannot use these weights."""
        filters = len(self._weight)
        if self._depthwise():
            return convert_layout(self._weight.reshape(1, filters, -1), "NCL", "NLC")
        by_tap = convert_layout(self._weight, "NCHW", "NHWC")
        packed = matrices.pack(by_tap.reshape(self._groups, filters // self._groups, -1))
        if side == 0:
            return packed
        return transformed(packed, side) if np.isfinite(by_tap).all() else np.empty(0, FLOAT32)


class _UsedOnce(Conv2d):
    _reused = False


def describe_convolution(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    residual: ArrayLike | None = None,
    layout: DataLayout | str = "NCHW",
    **options: Any,
) -> tuple[Array, Array, tuple[tuple[str, Array], ...], dict[str, Any], tuple[int, ...]]:
    """Check a call of `conv2d`. Returns x, the weight, other arrays, the options and the result's shape."""
    layer = _UsedOnce(weight, bias, **options)
    x, residual, last, (down, across), shape = layer._checked(x, residual, layout)
    named = tuple(
        (name, one) for name, one in (("bias", layer._bias), ("residual", residual)) if one is not None
    )
    options = {
        "stride": (down.stride, across.stride),
        "padding": ((down.before, down.after), (across.before, across.after)),
        "dilation": (down.dilation, across.dilation),
        "groups": layer._groups,
        "activation": list(Activation)[layer._curve[0]].value,
        "layout": "NHWC" if last else "NCHW",
    }
    return x, layer._weight, named, options, shape


def conv2d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    activation: Activation | str | None = None,
    residual: ArrayLike | None = None,
    layout: DataLayout | str = "NCHW",
    algorithm: Algorithm | str = "auto",
    out: Array | None = None,
) -> Array:
    """activation(correlation of x with weight + bias + residual). `Conv2d` is quicker for repeated calls.

    Parameters
    ----------
    x : array
        A batch of images in `layout`, or one without the batch axis.
    weight : array
        (filters, channels / groups, height, width), whatever the layout.
    padding
        Zeros around the image. Besides numbers, "valid" is none and "same" keeps the size.
    residual : array, optional
        With the result's shape and layout.
    algorithm : Algorithm or str
        "auto" chooses by the shapes, the batch included, so an image's last digits can depend on its batch.

    Examples
    --------
    >>> conv2d([[[[1, 2, 3, 4, 5]]]], [[[[1, 1, 1]]]], dilation=2, padding="same")
    array([[[[4., 6., 9., 6., 8.]]]], dtype=float32)
    """
    layer = _UsedOnce(
        weight,
        bias,
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
        activation=activation,
        algorithm=algorithm,
    )
    return layer(x, residual=residual, layout=layout, out=out)
