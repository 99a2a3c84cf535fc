"""The operators, by family. Importing a family enters it in `OPERATORS`.

registry                         the table, and the contract of an operator's `build` function; read it first
arguments, sliding               shared readers of small inputs and attributes, and of windows
scoring                          what the attention operators share
folds                            the passes by which any axes are reduced
convolution, transposed, matmul  layers with weights, both as ONNX has them and packed
pooling, resizing, attention     the other operators on `fastops.nn`'s kernels
activations, normalization       activation functions, softmax and norms
arithmetic, reductions           elementwise operators, and sums, means and extremes
shapes, indexing                 reshapes, casts and transposes; gathers and running sums
ranking                          the best few values, and the places of extremes
concat_slice_pad                 copies between views
control_flow, sequences          dynamic operators: subgraphs; lists of tensors and optionals
data_dependent                   dynamic operators whose results' shapes depend on values
recurrent, rotary, einsum        LSTM, GRU and RNN; rotary embeddings; Einstein sums
scatter, warping                 writes to indexed places; reads between pixels
spectra, random_numbers          Fourier transforms and windows; random draws
losses                           the losses of classifiers
contrib, contrib_attention       the fused operators that ONNX Runtime's optimizers write
quantization, integer_layers     conversions to and from integers; products and convolutions of those
byte_operators                   sums, look-ups and pools of quantized values
contrib_quantized                the quantized operators that ONNX Runtime's tools write
layouts                          the conversions that the choice of layouts adds
formulas                         runs of elementwise operators, fused

A plan calls each node's `build` with its inputs' shapes, and gets a `Kernel`. A workspace binds that to
arrays, and every run repeats the bound call.
"""

from fastops.onnx._operators import (  # noqa: F401
    activations,
    arithmetic,
    attention,
    byte_operators,
    concat_slice_pad,
    contrib,
    contrib_attention,
    contrib_quantized,
    control_flow,
    convolution,
    data_dependent,
    einsum,
    formulas,
    indexing,
    integer_layers,
    layouts,
    losses,
    matmul,
    normalization,
    pooling,
    quantization,
    random_numbers,
    ranking,
    recurrent,
    reductions,
    resizing,
    rotary,
    scatter,
    sequences,
    shapes,
    spectra,
    transposed,
    warping,
)
from fastops.onnx._operators.registry import OPERATORS, Kernel

__all__ = ["OPERATORS", "Kernel"]
