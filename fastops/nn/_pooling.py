"""Pooling."""

from collections.abc import Callable
from functools import lru_cache, partial

from numpy.typing import ArrayLike

from fastops._arrays import FLOAT32, Array, deliver, in_a_row, output_for, whole_number
from fastops._kernels.nn import drivers
from fastops._kernels.nn.drivers import POOLINGS, PreparedPool
from fastops.formats import DataLayout
from fastops.nn._arguments import as_channels, as_images
from fastops.nn._geometry import LONGEST, ConvAxis, ConvWindow, Padding, Pair, lengths, slide, windows
from fastops.nn._memory_format import other_memory_format

# Estimates, for the choice of the method that pools along rows.
_FEW_CHANNELS = 8
_LONG_ROW = 32  # pixels, from which it beats transposing planes
_WIDE_STRIDE = 8  # below which it computes a window at every column, and throws some away
_WIDEST = 512  # span of a window, since the sums stay in float32


def _windows(
    size: Pair, stride: Pair | None, dilation: Pair, padding: Padding, rank: int
) -> tuple[ConvWindow, ...]:
    if type(size) is type(dilation) is type(padding) is int and (stride is None or type(stride) is int):
        return _remembered_windows(size, stride, dilation, padding, rank)
    return _new_windows(size, stride, dilation, padding, rank)


def _new_windows(
    size: Pair, stride: Pair | None, dilation: Pair, padding: Padding, rank: int
) -> tuple[ConvWindow, ...]:
    along = windows(lengths(size, "size", rank), size if stride is None else stride, dilation, padding)
    for window in along:
        if 2 * max(window.before, window.after) > window.span:
            raise ValueError(f"padding is {padding}, more than half of a window that spans {window.span}")
    return along


_remembered_windows = lru_cache(maxsize=256)(_new_windows)


def _suits_rows(channels: int, axes: tuple[ConvAxis, ...], channels_last: bool) -> bool:
    """Whether vectors along the rows would be quicker than vectors of so many channels or planes."""
    if any((axis.window - 1) * axis.dilation >= _WIDEST for axis in axes):
        return False
    if channels < _FEW_CHANNELS:
        return True
    across = axes[1]
    return not channels_last and (across.size if across.stride >= _WIDE_STRIDE else across.out) >= _LONG_ROW


def bind_pool(
    pooling: str,
    x: Array,
    out: Array,
    axes: tuple[ConvAxis, ...],
    channels_last: bool,
    count_padding: bool = False,
    divisor: int = 0,
) -> Callable[[], object]:
    """Return a call that pools whatever `x` then holds, by "max" or "average".

    Both arrays are contiguous, with a batch axis, and apart.
    """
    if not out.size:
        return lambda: None
    if len(axes) == 3:
        return partial(_pool_volumes, pooling, x, out, axes, channels_last, count_padding, divisor)
    channels = x.shape[3 if channels_last else 1]
    shape = len(x), channels, channels, channels, axes, channels_last
    by_rows = _suits_rows(channels if channels_last else len(x) * channels, axes, channels_last)
    kind = drivers.PreparedRowPool if by_rows else PreparedPool
    return partial(kind(shape, POOLINGS[pooling], count_padding, divisor), x, None, None, None, out)


def _pool_volumes(
    pooling: str,
    x: Array,
    out: Array,
    axes: tuple[ConvAxis, ...],
    channels_last: bool,
    count_padding: bool,
    divisor: int,
) -> None:
    """Pool each slice and along the depth apart. A window's count of taps is the product of the two."""
    depth, down, across = axes
    channels = x.shape[-1] if channels_last else 1

    def within_slices(source: Array, target: Array) -> None:
        slices = (
            source.reshape(-1, down.size, across.size, channels)
            if channels_last
            else source.reshape(1, -1, down.size, across.size)
        )
        bind_pool(pooling, slices, target, (down, across), channels_last, count_padding, divisor)()

    def along_depth(source: Array, target: Array, height: int, width: int) -> None:
        rows, slices = (
            ConvAxis(height, height, 1, 1, 1, 0, 0),
            source.reshape(-1, depth.size, height, width * channels),
        )
        bind_pool(pooling, slices, target, (depth, rows), True, count_padding, int(divisor != 0))()

    # Planes are slower to pool than their depth, so the depth goes first unless that makes more of them.
    if not channels_last and depth.out <= depth.size:
        between = output_for(None, (x.size // depth.size * depth.out,), FLOAT32)
        along_depth(x, between, 1, down.size * across.size)
        within_slices(between, out)
    else:
        between = output_for(None, (out.size // depth.out * depth.size,), FLOAT32)
        within_slices(x, between)
        along_depth(between, out, down.out, across.out)


def _divisor(override: int | None) -> int:
    """Check `divisor_override`, and return it, or 0 for none."""
    if override is not None and whole_number(override, "divisor_override", -LONGEST, LONGEST) == 0:
        raise ValueError("divisor_override is 0")
    return int(override or 0)


def _pool(
    pooling: str,
    x: ArrayLike,
    along: tuple[ConvWindow, ...],
    ceil_mode: bool,
    layout: DataLayout | str,
    out: Array | None,
    count_padding: bool = False,
    divisor: int = 0,
) -> Array:
    rank = len(along)
    x, channels_last = as_images(x, layout, rank)
    axes, shape = slide(
        along, x.shape, channels_last, x.shape[-1 if channels_last else -rank - 1], bool(ceil_mode)
    )
    if stored := other_memory_format(x, channels_last, rank=rank):
        pool = partial(_pool, pooling, along=along, ceil_mode=ceil_mode)
        return stored.run(partial(pool, count_padding=count_padding, divisor=divisor), x, shape, out)
    result = output_for(out, shape, FLOAT32, x)
    x = in_a_row(x)
    source, target = (x, result) if x.ndim == rank + 2 else (x[None], result[None])
    bind_pool(pooling, source, target, axes, channels_last, count_padding, divisor)()
    return deliver(result, out)


def max_pool2d(
    x: ArrayLike,
    size: Pair,
    *,
    stride: Pair | None = None,
    padding: Padding = 0,
    dilation: Pair = 1,
    ceil_mode: bool = False,
    layout: DataLayout | str = "NCHW",
    out: Array | None = None,
) -> Array:
    """Return the largest value in each window, or NaN if it holds one.

    `stride` is `size` unless given. With `ceil_mode` a last window may hang over the end, provided that it
    starts before the padding there.

    Examples
    --------
    >>> max_pool2d([[[[1, 2, 3]]]], (1, 2), padding=(0, 1), ceil_mode=True)
    array([[[[1., 3.]]]], dtype=float32)
    """
    return _pool("max", x, _windows(size, stride, dilation, padding, 2), ceil_mode, layout, out)


def avg_pool2d(
    x: ArrayLike,
    size: Pair,
    *,
    stride: Pair | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    layout: DataLayout | str = "NCHW",
    out: Array | None = None,
) -> Array:
    """Return the mean of each window, placed as in `max_pool2d`.

    Padding counts as zeros unless `count_include_pad` is false. `divisor_override` replaces the count.
    """
    divisor, along = _divisor(divisor_override), _windows(size, stride, 1, padding, 2)
    return _pool("average", x, along, ceil_mode, layout, out, bool(count_include_pad), divisor)


def max_pool3d(
    x: ArrayLike,
    size: Pair,
    *,
    stride: Pair | None = None,
    padding: Padding = 0,
    dilation: Pair = 1,
    ceil_mode: bool = False,
    layout: DataLayout | str = "NCDHW",
    out: Array | None = None,
) -> Array:
    """Do as `max_pool2d` does, for volumes in "NCDHW" or "NDHWC". The arguments take one value or three."""
    return _pool("max", x, _windows(size, stride, dilation, padding, 3), ceil_mode, layout, out)


def avg_pool3d(
    x: ArrayLike,
    size: Pair,
    *,
    stride: Pair | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    layout: DataLayout | str = "NCDHW",
    out: Array | None = None,
) -> Array:
    """Do as `avg_pool2d` does, for volumes in "NCDHW" or "NDHWC". The arguments take one value or three."""
    divisor, along = _divisor(divisor_override), _windows(size, stride, 1, padding, 3)
    return _pool("average", x, along, ceil_mode, layout, out, bool(count_include_pad), divisor)


def global_avg_pool(x: ArrayLike, *, layout: DataLayout | str = "NCHW", out: Array | None = None) -> Array:
    """Return the mean of each channel of each image. The spatial axes stay, with length 1.

    `layout` is any `DataLayout`.
    """
    x, shape, channels_last = as_channels(x, layout)
    if shape[2] == 0:
        raise ValueError(f"x has shape {x.shape}, with no pixels to average")
    ones = (1,) * (x.ndim - 2)
    result = output_for(
        out, (shape[0], *ones, shape[1]) if channels_last else (*shape[:2], *ones), FLOAT32, x
    )
    if stored := other_memory_format(
        x, channels_last, batched=True
    ):  # the result's memory is the same in both layouts
        x, channels_last = stored.view(x), not channels_last
    if x.size:
        drivers.global_average(in_a_row(x), result, shape, channels_last)
    return deliver(result, out)
