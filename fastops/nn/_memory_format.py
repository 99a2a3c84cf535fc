"""Works on a tensor in the layout of its memory, where that is not the layout of its axes.

PyTorch's channels-last tensors are such: their shape is NCHW, but their memory NHWC.
"""

from collections.abc import Callable
from typing import NamedTuple

from fastops._arrays import FLOAT32, Array, check_out, output_for
from fastops.formats import DataLayout, convert_layout, layouts_of_rank, transpose


class MemoryFormat(NamedTuple):
    given: DataLayout  # of the axes
    layout: DataLayout  # of the memory
    order: tuple[int, ...]
    back: tuple[int, ...]

    def view(self, array: Array) -> Array:
        return array.transpose(self.order)

    def run(
        self,
        operator: Callable[..., Array],
        x: Array,
        shape: tuple[int, ...],
        out: Array | None,
        **alike: Array,
    ) -> Array:
        """Run `operator` on `x` with the least conversion, and return the result.

        A new result is contiguous, as any other. An `out` that lies as `x` does is written directly.

        Otherwise the inputs are converted, or the result if it is smaller. `alike` have the result's shape.
        """
        result = output_for(None, shape, FLOAT32) if out is None else check_out(out, shape, FLOAT32)
        views = {name: self.view(array) for name, array in alike.items()}
        if self.view(result).flags.c_contiguous:
            operator(self.view(x), layout=self.layout, out=self.view(result), **views)
        elif x.size + sum(one.size for one in alike.values() if not one.flags.c_contiguous) <= result.size:
            operator(transpose(self.view(x), self.back), layout=self.given, out=result, **alike)
        else:
            transpose(operator(self.view(x), layout=self.layout, out=None, **views), self.back, out=result)
        return result


def other_memory_format(
    x: Array, channels_last: bool, batched: bool = False, rank: int = 2
) -> MemoryFormat | None:
    """Return the format of `x` if it is contiguous in the other layout alone, and otherwise None.

    Unless `batched`, the channels and `rank` axes are one image or volume.
    """
    if x.flags.c_contiguous or x.ndim < 3:
        return None
    alone = x.ndim == rank + 1 and not batched
    first, last = layouts_of_rank(x.ndim + alone)
    given, other = (last, first) if channels_last else (first, last)
    order, back = (
        tuple(axis - alone for axis in a.to_permutation(b)[alone:])
        for a, b in ((given, other), (other, given))
    )
    return MemoryFormat(given, other, order, back) if x.transpose(order).flags.c_contiguous else None


def through_channels_last(
    layer: Callable[[Array, Array | None, Array], object], x: Array, residual: Array | None, out: Array
) -> None:
    """Run a channels-last `layer(x, residual, out)` on batches of images whose channels come first."""
    source = convert_layout(x, "NCHW", "NHWC")
    added = None if residual is None else convert_layout(residual, "NCHW", "NHWC")
    result = output_for(None, (len(out), *out.shape[2:], out.shape[1]), FLOAT32)
    layer(source, added, result)
    convert_layout(result, "NHWC", "NCHW", out=out)
