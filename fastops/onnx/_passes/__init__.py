"""The rewrites of a graph. Each takes a `Graph` and returns another; `_plan` runs them in this order.

At load:

lowering          writes ONNX Runtime's fused operators as standard ones
joining           makes one node of those whose results come from one kernel
quantized         checks scales and zero points, and drops the conversions between quantized operators
quantized_weights gives quantized weights to layers that keep them so
folding           evaluates what depends on no input
preparing         lets an operator pack its weights or seed its generator
fold_affine       folds constant scales and shifts, such as batch norm, into the layer before them
packing           hands each layer's weights to an object that packs them once, for all plans

With the first inputs' shapes, and again only for inputs that `_symbolic` finds not to fit:

folding           finds every shape, and evaluates the arithmetic on shapes
pattern_fusion    recognises spelled-out layer and RMS norm, GELU, SiLU and hard swish
attention         recognises spelled-out attention
transposes        lets a matrix product read a transposed operand where it lies
fusion            lets a layer do its padding, residual sum and activation
epilogues         lets a quantized layer do those and its rounding
layouts           chooses which values are channels-last, and adds the conversions
signals           makes that choice for stacks of 1-D convolutions
elementwise       makes one node of each run of elementwise ones
memory_planning   rewrites nothing, but gives each value its offset in one block of memory
"""
