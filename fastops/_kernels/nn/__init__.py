"""The layers of neural networks, in float32.

gemm                the blocked matrix product, under matmul, linear and conv
thin_matmul         products with few columns and short sums, and batches of tiny ones
matmul              products of matrices, and of a matrix and a few vectors
linear              products with weights that are packed ahead
conv_method         chooses among the methods of convolution
conv, winograd      convolution as a product of patches, and by Winograd's F(4x4, 3x3)
subpixel_conv       a transposed convolution whose windows lie side by side
depthwise, pool     windows that treat each channel alone
row_pool            pooling with vectors along the rows, for few channels
pool_indices        max pooling that tells where each maximum lies
prepared_layer      the base of the objects in which Python keeps a linear, conv or pool plan
activation          elementwise functions; `epilogue.pxd` applies them at the end of another layer
softmax             softmax and its logarithm, along any axis
batch_norm          normalization by given statistics
norms               layer, RMS and group normalization; `variance.pxd` measures their statistics
global_pool         the mean of each channel
upsample            resampling by a table of sources and weights for each axis
attention           scaled dot-product attention with an online softmax
reduce, scan        sums, extremes, their places and running sums along one axis, for ONNX
top_k, gather       the best few values along an axis, and single values by their indices, for ONNX
suppress            non-maximum suppression of boxes, for ONNX

An operator's plan is in its `.pxd`, its `prepare`, `run` and Python function are in its `.pxi`, and its
micro-kernels are in `micro/`. `batch_norm` and `global_pool` use those of `norms`, and `pool` those of
`depthwise`. `row_pool`, `top_k` and `suppress` use those of `reduce`. Drivers that only Python calls have no
`.pxd`.

The path of `fastops.nn.group_norm`: Python checks the arguments and calls `normalize` in `norms.pxi`. There
`prepare_norm` chooses a method, the threads and the size of the workspace from the shape. `run_norm` then
hands ranges of groups to the threads, which call `sum_row` and `scale_row` of the context's tier.
"""
