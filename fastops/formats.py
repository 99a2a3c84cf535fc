"""The orders in which a tensor's axes can lie, and conversion between them.

`fastops.layout` exports these names too. They live here because the operators need them.
"""

import sys
from collections.abc import Sequence

from numpy.typing import ArrayLike

from fastops._arrays import Array, deliver, output_for, unmasked, whole_numbers
from fastops._kernels.tensor.drivers import try_permute
from fastops._support.enums import Name

__all__ = ["DataLayout", "convert_layout", "infer_layout", "transpose"]


class DataLayout(Name):
    """The order of a tensor's axes.

    N is the batch and C the channels; L, H, W and D are length, height, width and depth.

    Examples
    --------
    >>> DataLayout.NCHW.to_permutation("nhwc")
    (0, 2, 3, 1)
    """

    NCL = "NCL"
    NLC = "NLC"
    NCHW = "NCHW"
    NHWC = "NHWC"
    NCDHW = "NCDHW"
    NDHWC = "NDHWC"

    @property
    def ndim(self) -> int:
        return len(self)

    @property
    def channel_axis(self) -> int:
        return self.index("C")

    @property
    def is_channels_first(self) -> bool:
        return self[1] == "C"

    def to_permutation(self, target: "DataLayout | str") -> tuple[int, ...]:
        """Return the argument of `transpose` that takes an array from this layout to `target`."""
        return _PERMUTATIONS[self, same_rank(self, target, "target")]


_PERMUTATIONS = {(a, b): tuple(map(a.index, b)) for a in DataLayout for b in DataLayout if len(a) == len(b)}


def same_rank(source: DataLayout, target: DataLayout | str, argument: str) -> DataLayout:
    target = DataLayout.parse(target, argument)
    if len(target) != len(source):
        raise ValueError(
            f"{argument} is {target}, with {len(target)} axes, but {source} has {len(source)}: "
            "there is no conversion between ranks"
        )
    return target


def layouts_of_rank(ndim: int) -> tuple[DataLayout, DataLayout]:
    """Return the channels-first and the channels-last layout with `ndim` axes."""
    first, last = (layout for layout in DataLayout if layout.ndim == ndim)
    return first, last


def checked_shape(shape: Sequence[int], least: int = 0, most: int = sys.maxsize) -> tuple[int, ...]:
    lengths = whole_numbers(shape, "shape", least, most)
    if not 3 <= len(lengths) <= 5:
        raise ValueError(f"shape is {lengths}, but layouts have 3, 4 or 5 axes; give a matrix as (N, C, 1)")
    return lengths


def convert_layout(
    x: ArrayLike, source: DataLayout | str, target: DataLayout | str, *, out: Array | None = None
) -> Array:
    """Return a contiguous copy of `x`, whose axes are `source`, with its axes as `target`.

    Contiguous arrays with elements of 1, 2, 4 or 8 bytes go through SIMD transposes; NumPy copies the rest.

    Examples
    --------
    >>> convert_layout([[[1, 2, 3], [4, 5, 6]]], "NCL", "NLC").tolist()
    [[[1, 4], [2, 5], [3, 6]]]
    """
    x, source = unmasked(x, "x"), DataLayout.parse(source, "source")
    target, shape = same_rank(source, target, "target"), x.shape
    if len(shape) != len(source):
        raise ValueError(f"x has shape {shape}, but {source} has {len(source)} axes")
    return _permuted(x, _PERMUTATIONS[source, target], out)


def permutation(x: Array, axes: Sequence[int] | None) -> tuple[int, ...]:
    """Check `axes` as np.transpose takes them, and return them with none negative."""
    if axes is None:
        return tuple(range(x.ndim))[::-1]
    order = tuple(axis % x.ndim for axis in whole_numbers(axes, "axes", -x.ndim, x.ndim - 1))
    if sorted(order) != list(range(x.ndim)):
        raise ValueError(f"axes is {axes}, but it must name each of the {x.ndim} axes of x once")
    return order


def _permuted(x: Array, order: tuple[int, ...], out: Array | None) -> Array:
    if x.dtype.hasobject:
        raise TypeError(f"x has dtype {x.dtype}, which holds objects, not values")
    moved = x.transpose(order)
    result = output_for(out, moved.shape, x.dtype, x)
    if not try_permute(x, order, result):
        result[...] = moved
    return deliver(result, out)


def transpose(x: ArrayLike, axes: Sequence[int] | None = None, *, out: Array | None = None) -> Array:
    """Return a contiguous copy of np.transpose(x, axes).

    SIMD serves an exchange of the last two runs of axes.
    """
    x = unmasked(x, "x")
    return _permuted(x, permutation(x, axes), out)


def infer_layout(shape: Sequence[int]) -> DataLayout:
    """Guess the layout of an array from its shape.

    Two signs count: an axis of at most four is probably the channels, and equal axes are probably space.
    With no sign, or signs for both layouts, this raises ValueError.

    Examples
    --------
    >>> print(infer_layout((8, 480, 640, 3)), infer_layout((1, 64, 56, 56)))
    NHWC NCHW
    """
    lengths = checked_shape(shape)
    first, last = layouts_of_rank(len(lengths))
    likely = [
        layout
        for layout, channels, space in ((first, lengths[1], lengths[2:]), (last, lengths[-1], lengths[1:-1]))
        if channels <= 4 or (len(space) > 1 and len(set(space)) == 1)
    ]
    if len(likely) != 1:
        raise ValueError(f"shape {lengths} is ambiguous: it could be {first} or {last}, so name the layout")
    return likely[0]
