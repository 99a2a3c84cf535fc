"""The steps of a chain or graph."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from fastops._arrays import whole_number
from fastops._support.enums import Name
from fastops.formats import checked_shape

LONGEST = 2**40  # of an axis, so that no product of them overflows a float


class OperationType(Name):
    CONVOLUTION = "convolution"
    FULLY_CONNECTED = "fully_connected"
    POOLING = "pooling"
    NORMALIZATION = "normalization"
    REDUCTION = "reduction"
    ACTIVATION = "activation"
    ELEMENTWISE = "elementwise"


@dataclass(frozen=True)
class Operation:
    """One step of a chain or graph.

    Parameters
    ----------
    op_type : OperationType or str
        A fully connected step mixes the channels of each pixel, and a reduction averages over space.
    shape : (N, C, *spatial)
        Of the input, in this order whatever the layout.
    out_channels : int, optional
        For a convolution or a fully connected step; C unless given.
    kernel_size, stride : int
        For a convolution or pooling, on every spatial axis. Padding keeps the size at a stride of 1.
    groups : int
        For a convolution. For a normalization, 1 means batch normalization and more means group
        normalization.

    Examples
    --------
    >>> Operation("convolution", (1, 3, 224, 224), out_channels=64, kernel_size=7, stride=2).output_shape
    (1, 64, 112, 112)
    """

    op_type: OperationType | str
    shape: tuple[int, ...]
    _: KW_ONLY
    out_channels: int | None = None
    kernel_size: int = 1
    stride: int = 1
    groups: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "op_type", OperationType.parse(self.op_type, "op_type"))
        object.__setattr__(self, "shape", tensor_shape(self.shape))
        for name in ("kernel_size", "stride", "groups", *["out_channels"] * (self.out_channels is not None)):
            object.__setattr__(self, name, whole_number(getattr(self, name), name, 1, LONGEST))
        mixes = self.op_type in (OperationType.CONVOLUTION, OperationType.FULLY_CONNECTED)
        if not mixes and self.out_channels not in (None, self.shape[1]):
            raise ValueError(
                f"out_channels is {self.out_channels}, but {self.op_type} keeps its {self.shape[1]}"
            )
        for channels in (self.shape[1], self.output_shape[1]):
            if channels % self.groups:
                raise ValueError(f"groups is {self.groups}, which does not divide {channels} channels")

    @property
    def slides(self) -> bool:
        """Whether the step slides a window over its input."""
        return self.op_type in (OperationType.CONVOLUTION, OperationType.POOLING)

    @property
    def output_shape(self) -> tuple[int, ...]:
        images, channels, *space = self.shape
        if self.op_type is OperationType.REDUCTION:
            space = [1] * len(space)
        elif self.slides:
            space = [-(-length // self.stride) for length in space]
        return (images, self.out_channels or channels, *space)

    def __str__(self) -> str:
        words = [str(self.op_type), "x".join(map(str, self.shape))]
        words += [f"to {self.out_channels}"] * (self.out_channels not in (None, self.shape[1]))
        for name, value in (("window", self.kernel_size), ("stride", self.stride), ("groups", self.groups)):
            words += [f"{name} {value}"] * (value > 1)
        return " ".join(words)


def follows(step: Operation, before: Operation) -> bool:
    """Return whether `step` can take the result of `before`, flattened if `step` is fully connected.

    A window with less padding than `output_shape` assumes gives a few pixels fewer, and one with more padding
    or a rounded-up size a few more. Both are accepted.
    """
    (images, channels, *space), given = before.output_shape, step.shape
    flat = (images, channels * math.prod(space), *[1] * len(space))
    if step.op_type is OperationType.FULLY_CONNECTED and given == flat:
        return True
    slack = -(-(before.kernel_size - 1) // before.stride) if before.slides else 0
    return given[:2] == (images, channels) and all(
        abs(length - made) <= slack for length, made in zip(given[2:], space, strict=True)
    )


def tensor_shape(shape: Sequence[int]) -> tuple[int, ...]:
    return checked_shape(shape, 1, LONGEST)
