from fastops._kernels.nn.micro.activation cimport ActivationKernels
from fastops._kernels.nn.micro.attention cimport AttentionKernels
from fastops._kernels.nn.micro.depthwise cimport DepthwiseKernels
from fastops._kernels.nn.micro.gemm cimport GemmKernels
from fastops._kernels.nn.micro.norms cimport NormKernels
from fastops._kernels.nn.micro.reduce cimport ReduceKernels
from fastops._kernels.nn.micro.softmax cimport SoftmaxKernels
from fastops._kernels.nn.micro.upsample cimport UpsampleKernels
from fastops._kernels.nn.micro.winograd cimport WinogradKernels
from fastops._kernels.nn.micro.winograd_outliers cimport OutlierKernels


cdef struct NnKernels:
    ActivationKernels* activation
    SoftmaxKernels* softmax
    GemmKernels* gemm
    DepthwiseKernels* depthwise
    NormKernels* norms
    UpsampleKernels* upsample
    AttentionKernels* attention
    WinogradKernels* winograd
    OutlierKernels* winograd_outliers
    ReduceKernels* reduce
