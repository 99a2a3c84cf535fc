"""The operators, by family. Importing a family enters it in `OPERATORS`."""

from fastops.onnx._operators import (  # noqa: F401
    activations,
    arithmetic,
    attention,
    concat_slice_pad,
    convolution,
    indexing,
    layouts,
    matmul,
    normalization,
    pooling,
    reductions,
    resizing,
    shapes,
    transposed,
)
from fastops.onnx._operators.registry import OPERATORS, Kernel

__all__ = ["OPERATORS", "Kernel"]
