# The buffers on which a prepared linear layer, convolution or pooling runs. All are contiguous.

cdef struct LayerData:
    float* source
    float* weights  # NULL for pooling
    float* bias  # may be NULL
    float* residual  # laid out as `out`; may be NULL
    float* out
