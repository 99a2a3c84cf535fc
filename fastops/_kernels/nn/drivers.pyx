"""The drivers of `nn`, compiled as one module. `__init__.py` has the map."""

cimport numpy as cnp

cnp.import_array()

include "prepared_layer.pxi"
include "gemm.pxi"
include "matmul.pxi"
include "linear.pxi"
include "conv_method.pxi"
include "conv.pxi"
include "subpixel_conv.pxi"
include "winograd.pxi"
include "depthwise.pxi"
include "pool.pxi"
include "row_pool.pxi"
include "pool_indices.pxi"
include "activation.pxi"
include "softmax.pxi"
include "batch_norm.pxi"
include "global_pool.pxi"
include "norms.pxi"
include "upsample.pxi"
include "attention.pxi"
include "reduce.pxi"
include "scan.pxi"
include "top_k.pxi"
include "gather.pxi"
