"""Convolution of images and volumes: checks a layer and its inputs."""

from typing import Any

from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, Array, deliver, in_a_row, output_for, whole_number
from fastops._support.enums import Name
from fastops.formats import DataLayout
from fastops.nn._activations import Activation, activation_name, activation_spec
from fastops.nn._arguments import as_float32, as_images, as_tensor, kept, optional
from fastops.nn._conv_weights import ConvWeights
from fastops.nn._geometry import SIDES, ConvAxis, Padding, Pair, slide, windows
from fastops.nn._memory_format import other_memory_format
from fastops.nn._volume_weights import VolumeConvWeights


class Algorithm(Name):
    """How to convolve. Winograd's method serves 3x3 windows with no stride, dilation or groups.

    In a volume that concerns the height and width, and the depth may be anything.
    It multiplies up to four times less, and its error is up to 1e-4 of the largest output instead of 1e-5.
    A tile of 4x4 outputs in which a value dwarfs its neighbours is convolved directly all the same.
    """

    AUTO = "auto"
    DIRECT = "direct"
    WINOGRAD = "winograd"


class _Conv:
    """What the layers for images and for volumes share."""

    _rank: int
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
        if weight.ndim != self._rank + 2 or weight.size == 0:
            sides = ", ".join(SIDES[-self._rank :])
            raise ValueError(f"weight has shape {weight.shape}, not (filters, channels / groups, {sides})")
        if len(weight) % groups:
            raise ValueError(f"groups is {groups}, which does not divide the {len(weight)} filters of weight")
        bias = optional(bias, "bias", len(weight), "filter")
        if self._reused:
            weight, bias = kept(weight), None if bias is None else kept(bias)
        self._borrowed = () if self._reused else (weight, bias)
        self._activation = activation_spec(activation)
        self._windows = windows(weight.shape[2:], stride, dilation, padding)
        wanted = Algorithm.parse(algorithm, "algorithm")
        if wanted == "winograd" and (
            groups > 1 or any((one.size, one.stride, one.dilation) != (3, 1, 1) for one in self._windows[-2:])
        ):
            raise ValueError(
                "algorithm is winograd, which needs a 3x3 weight and no stride, dilation or groups"
            )
        self._filters = (ConvWeights if self._rank == 2 else VolumeConvWeights)(weight, bias, groups, wanted)

    def _apply(
        self,
        x: ArrayLike,
        residual: ArrayLike | None = None,
        layout: DataLayout | str = "",
        out: Array | None = None,
    ) -> Array:
        x, residual, channels_last, axes, shape = self._checked(x, residual, layout)
        if stored := other_memory_format(x, channels_last, rank=self._rank):
            added = {} if residual is None else {"residual": residual}
            return stored.run(self._apply, x, shape, out, **added)
        x, residual = in_a_row(x), None if residual is None else in_a_row(residual)
        result = target = output_for(out, shape, FLOAT32, x, residual, *self._borrowed)
        if x.ndim == self._rank + 1:
            x, residual, target = x[None], None if residual is None else residual[None], result[None]
        self._filters.bind(x, residual, target, axes, channels_last, self._activation)()
        return deliver(result, out)

    def _checked(
        self, x: ArrayLike, residual: ArrayLike | None, layout: DataLayout | str
    ) -> tuple[Array, Array | None, bool, tuple[ConvAxis, ...], tuple[int, ...]]:
        """Check a call, and return `x`, `residual`, `channels_last`, the axes and the result's shape."""
        x, channels_last = as_images(x, layout, self._rank)
        channels, wanted = (
            x.shape[-1 if channels_last else -self._rank - 1],
            self._filters.shape[1] * self._filters.groups,
        )
        if channels != wanted:
            raise ValueError(
                f"x has shape {x.shape}, which in {layout} has {channels} channels, but weight of shape "
                f"{self._filters.shape} with groups={self._filters.groups} takes {wanted}"
            )
        axes, shape = slide(self._windows, x.shape, channels_last, self._filters.shape[0])
        residual = None if residual is None else as_float32(residual, "residual")
        if residual is not None and residual.shape != shape:
            raise ValueError(f"residual has shape {residual.shape}, but the result has shape {shape}")
        return x, residual, channels_last, axes, shape


class Conv2d(_Conv):
    """A layer that applies `conv2d`, with weights that are copied now and packed once on first use.

    Examples
    --------
    >>> import numpy as np
    >>> layer = Conv2d(np.ones((8, 3, 3, 3), np.float32), padding=1, stride=2, activation="relu")
    >>> layer(np.ones((1, 32, 32, 3), np.float32), layout="NHWC").shape
    (1, 16, 16, 8)
    """

    _rank = 2
    _filters: ConvWeights

    def __call__(
        self,
        x: ArrayLike,
        *,
        residual: ArrayLike | None = None,
        layout: DataLayout | str = "NCHW",
        out: Array | None = None,
    ) -> Array:
        return self._apply(x, residual, layout, out)


class Conv3d(_Conv):
    """A layer that applies `conv3d`, with weights that are copied now and packed once on first use."""

    _rank = 3

    def __call__(
        self,
        x: ArrayLike,
        *,
        residual: ArrayLike | None = None,
        layout: DataLayout | str = "NCDHW",
        out: Array | None = None,
    ) -> Array:
        return self._apply(x, residual, layout, out)


class _UsedOnce(Conv2d):
    _reused = False


class _UsedOnce3d(Conv3d):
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
    x, residual, channels_last, (down, across), shape = layer._checked(x, residual, layout)
    named = tuple(
        (name, one)
        for name, one in (("bias", layer._filters.bias), ("residual", residual))
        if one is not None
    )
    options = {
        "stride": (down.stride, across.stride),
        "padding": ((down.before, down.after), (across.before, across.after)),
        "dilation": (down.dilation, across.dilation),
        "groups": layer._filters.groups,
        "activation": activation_name(layer._activation),
        "layout": "NHWC" if channels_last else "NCHW",
    }
    return x, layer._filters.weight(), named, options, shape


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
    """Return activation(correlation of x with weight + bias + residual).

    `Conv2d` is quicker for repeated calls.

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


def conv3d(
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
    layout: DataLayout | str = "NCDHW",
    algorithm: Algorithm | str = "auto",
    out: Array | None = None,
) -> Array:
    """Do as `conv2d` does, for volumes in "NCDHW" or "NDHWC".

    `weight` is (filters, channels / groups, depth, height, width), and the other arguments take one value or
    three. `Conv3d` is quicker for repeated calls.

    Examples
    --------
    >>> import numpy as np
    >>> conv3d(np.ones((1, 3, 3, 3), np.float32), np.ones((1, 1, 3, 3, 3), np.float32), padding=1)[0, :, 1, 1]
    array([18., 27., 18.], dtype=float32)
    """
    layer = _UsedOnce3d(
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
