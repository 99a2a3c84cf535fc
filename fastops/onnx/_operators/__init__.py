"""The operators, by family. Importing a family enters it in `OPERATORS`."""

from fastops.onnx._operators import activations, convolution, layouts, products  # noqa: F401
from fastops.onnx._operators.registry import OPERATORS, Kernel

__all__ = ["OPERATORS", "Kernel"]
