"""Layers on 8-bit integers, on weights of 4 or 8 bits in blocks, and on bfloat16.

dispatch       loads a tier's micro-kernels, and the product's micro-kernel of a tier or variant
requantize     the recipe that turns sums, levels or floats into levels or floats; the elementwise operators
epilogue       a layer's recipe: zero points, scales, bias, residual and activation
gemm           linear layers and convolutions in int8 and bfloat16, over any `simd/dot_kernel.pxd`
windows        depthwise convolution and pooling of bytes
block_matmul   float32 times weights in blocks; many rows go through `nn/gemm`

A level is a quantized value. Images are channels-last. Only Python calls these drivers, and a plan is a few
divisions, so each function plans and runs in one call. `variant/kernels.pyx` is compiled for each variant.

The path of a convolution: `nn/_quantized_weights.py` packs the weights for the active kernel and calls
`convolve` in `gemm.pxi`. Each task packs the patches of some pixels, or the rows that hold them, multiplies
them six at a time into sums that stay in the first-level cache, and hands those to `requantize`.
"""
