"""The operators, by family. Importing a family enters it in `OPERATORS`.

registry                         the table, and the contract of an operator's `build` function; read it first
arguments, sliding               shared readers of small inputs and attributes, and of windows
convolution, transposed, matmul  layers with weights, both as ONNX has them and packed
pooling, resizing, attention     the other operators on `fastops.nn`'s kernels
activations, normalization       activation functions, softmax and norms
arithmetic, reductions           elementwise operators, and sums, means and extremes
shapes, indexing                 reshapes, casts and transposes; gathers and searches for indices
concat_slice_pad                 copies between views
control_flow, sequences          dynamic operators: subgraphs; lists of tensors and optionals
data_dependent                   dynamic operators whose results' shapes depend on values
layouts                          the conversions that the choice of layouts adds
formulas                         runs of elementwise operators, fused

A plan calls each node's `build` with its inputs' shapes, and gets a `Kernel`. A workspace binds that to
arrays, and every run repeats the bound call.
"""

from fastops.onnx._operators import (  # noqa: F401
    activations,
    arithmetic,
    attention,
    concat_slice_pad,
    control_flow,
    convolution,
    formulas,
    data_dependent,
    indexing,
    layouts,
    matmul,
    normalization,
    pooling,
    reductions,
    resizing,
    sequences,
    shapes,
    transposed,
)
from fastops.onnx._operators.registry import OPERATORS, Kernel

__all__ = ["OPERATORS", "Kernel"]
