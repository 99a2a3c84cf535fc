"""Where the windows of an ONNX convolution or pooling lie. A signal is taken as an image of one row."""

from collections.abc import Mapping, Sequence

from fastops._arrays import Array
from fastops.nn._geometry import ConvAxis, slide, windows
from fastops.onnx._graph import Node, Shape
from fastops.onnx._operators.registry import as_stored

_AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
ONE_OR_TWO = "one or two spatial axes"


def lacks_rank(node: Node, constants: Mapping[str, Array]) -> str | None:
    weight = constants.get(node.inputs[1]) if len(node.inputs) > 1 else None
    rank = len(node.attributes.get("kernel_shape", ())) if weight is None else weight.ndim - 2
    return f"{rank} spatial axes" if rank > 2 else None


def per_axis(node: Node, name: str, count: int, default: int) -> tuple[int, ...]:
    values = tuple(node.attributes.get(name) or (default,) * count)
    if len(values) != count:
        raise ValueError(f"{name} is {list(values)}, but it takes {count} values")
    return values


def auto_pad(node: Node) -> str:
    auto: str = node.attributes["auto_pad"] or "NOTSET"
    if auto not in _AUTO_PADS:
        raise ValueError(f"auto_pad is {auto!r}, not one of {', '.join(_AUTO_PADS)}")
    return auto


def axes_of(
    node: Node, shape: Shape, size: Sequence[int], ceil_mode: bool = False
) -> tuple[ConvAxis, ConvAxis]:
    """Return a `ConvAxis` for the height and the width, given the input's shape and the window's size."""
    rank, auto = len(size), auto_pad(node)
    if rank not in (1, 2) or len(shape) != rank + 2:
        raise ValueError(f"the window is {tuple(size)}; it and the input must have the same {ONE_OR_TWO}")
    strides, dilations = per_axis(node, "strides", rank, 1), per_axis(node, "dilations", rank, 1)
    if min(*size, *strides) < 1:
        raise ValueError(f"the window is {tuple(size)} and strides is {strides}, but all must be positive")
    ends = per_axis(node, "pads", 2 * rank, 0) if auto == "NOTSET" else (0,) * (2 * rank)
    pads = list(zip(ends[:rank], ends[rank:], strict=True))
    if auto.startswith("SAME"):
        for i, length in enumerate(shape[2:]):
            total = max(
                (length - 1) // strides[i] * strides[i] + (size[i] - 1) * dilations[i] + 1 - length, 0
            )
            before = (total + (auto == "SAME_LOWER")) // 2
            pads[i] = before, total - before
    height, width = (1, *size)[-2:]
    along = windows((height, width), (1, *strides)[-2:], (1, *dilations)[-2:], [(0, 0), *pads][-2:])
    return slide(along, (1, 1, *(1, *shape[2:])[-2:]), False, 1, ceil_mode and auto == "NOTSET")[0]


def result_shape(shape: Shape, channels: int, axes: tuple[ConvAxis, ConvAxis]) -> Shape:
    return (shape[0], channels, *(axis.out for axis in axes[4 - len(shape) :]))


def as_images(array: Array, channels_last: bool) -> Array:
    """Return a contiguous 4-D view, as the kernels take it."""
    return array[:, :, None] if array.ndim == 3 else as_stored(array, channels_last)
