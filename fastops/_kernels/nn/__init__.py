"""The layers of neural networks, in float32.

gemm                the blocked matrix product, under matmul, conv and winograd
matmul              products of matrices, and of a matrix and a few vectors
conv, winograd      convolution as a product of patches, and by Winograd's F(4x4, 3x3)
depthwise, pool     windows that treat each channel alone
activation          elementwise functions; `epilogue.pxd` applies them at the end of another layer
softmax             softmax and its logarithm, along any axis
batch_norm          normalization by given statistics
norms               layer, RMS and group normalization; `variance.pxd` measures their statistics
global_pool         the mean of each channel
upsample            resampling by a table of sources and weights for each axis
attention           scaled dot-product attention with an online softmax

An operator's plan is in its `.pxd`, its `prepare`, `run` and Python function are in its `.pxi`, and its
micro-kernels are in `micro/`. `batch_norm` and `global_pool` use those of `norms`.

The path of `fastops.nn.group_norm`: Python checks the arguments and calls `normalize` in `norms.pxi`. There
`prepare_norm` chooses a method, the threads and the size of the workspace from the shape. `run_norm` then
hands ranges of groups to the threads, which call `sum_row` and `scale_row` of the context's tier.
"""
