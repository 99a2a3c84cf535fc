# What native code outside `nn` may call.

from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.workspace cimport Workspace
from fastops._kernels.nn.activation cimport ActivationPlan
from fastops._kernels.nn.attention cimport AttentionArrays, AttentionPlan
from fastops._kernels.nn.batch_norm cimport BatchNormPlan
from fastops._kernels.nn.conv cimport ConvPlan
from fastops._kernels.nn.conv_geometry cimport ConvShape
from fastops._kernels.nn.depthwise cimport DepthwisePlan
from fastops._kernels.nn.gemm cimport GemmData, GemmPlan
from fastops._kernels.nn.global_pool cimport GlobalPoolPlan
from fastops._kernels.nn.layer_data cimport LayerData
from fastops._kernels.nn.matmul cimport MatmulPlan
from fastops._kernels.nn.micro.activation cimport ActivationSpec
from fastops._kernels.nn.micro.upsample cimport ResampleTable
from fastops._kernels.nn.norms cimport NormPlan
from fastops._kernels.nn.softmax cimport SoftmaxPlan
from fastops._kernels.nn.upsample cimport UpsamplePlan
from fastops._kernels.nn.winograd cimport WinogradPlan


# gemm.pxi
cdef void prepare_gemm(GemmPlan* plan, Context* context) noexcept nogil
cdef void run_gemm(
    GemmPlan* plan, Context* context, GemmData data, void* owner, Workspace workspace
) noexcept nogil

# matmul.pxi
cdef void prepare_matmul(
    MatmulPlan* plan, Context* context, View* left, View* right, View* out, bint has_bias,
    ActivationSpec activation,
) noexcept nogil
cdef void run_matmul(
    MatmulPlan* plan, Context* context, float* left, float* right, float* bias, float* out, char* workspace
) noexcept nogil

# linear.pxi
cdef void describe_linear(
    GemmPlan* plan, Py_ssize_t rows, Py_ssize_t inputs, Py_ssize_t outputs, ActivationSpec activation
) noexcept nogil
cdef void prepare_linear(
    GemmPlan* plan, Context* context, Py_ssize_t rows, Py_ssize_t inputs, Py_ssize_t outputs,
    ActivationSpec activation,
) noexcept nogil
cdef void run_linear(GemmPlan* plan, Context* context, LayerData* data, char* workspace) noexcept nogil

# conv_method.pxi
cdef enum ConvMethod:
    AUTOMATIC, DIRECT, POINTWISE, WINOGRAD, DEPTHWISE
cdef ConvMethod choose_conv_method(ConvShape* shape, ConvMethod wanted) noexcept nogil

# conv.pxi
cdef void prepare_conv(
    ConvPlan* plan, Context* context, ConvShape* shape, ActivationSpec activation
) noexcept nogil
cdef void run_conv(ConvPlan* plan, Context* context, LayerData* data, char* workspace) noexcept nogil

# subpixel_conv.pxi
cdef bint prepare_subpixel_conv(
    GemmPlan* plan, Context* context, ConvShape* shape, Py_ssize_t parts, ActivationSpec activation
) noexcept nogil

# winograd.pxi
cdef void prepare_winograd(
    WinogradPlan* plan, Context* context, ConvShape* shape, ActivationSpec activation
) noexcept nogil
cdef void run_winograd(
    WinogradPlan* plan, Context* context, LayerData* data, float* peaks, char* marks, char* workspace
) noexcept nogil

# depthwise.pxi
cdef void prepare_depthwise(
    DepthwisePlan* plan, Context* context, ConvShape* shape, bint has_residual, ActivationSpec activation
) noexcept nogil
cdef void run_depthwise(
    DepthwisePlan* plan, Context* context, LayerData* data, char* workspace
) noexcept nogil

# pool.pxi
cdef enum Pooling:
    MAX_POOL, AVERAGE_POOL
cdef void prepare_pool(
    DepthwisePlan* plan, Context* context, ConvShape* shape, Pooling pooling, bint count_padding,
    double divisor,
) noexcept nogil
cdef void run_pool(
    DepthwisePlan* plan, Context* context, float* source, float* out, char* workspace
) noexcept nogil

# activation.pxi
cdef void prepare_activation(
    ActivationPlan* plan, Context* context, ActivationSpec activation, Py_ssize_t count
) noexcept nogil
cdef void run_activation(
    ActivationPlan* plan, Context* context, float* source, float* out, char* _workspace
) noexcept nogil

# softmax.pxi
cdef void prepare_softmax(
    SoftmaxPlan* plan, Context* context, Py_ssize_t outer, Py_ssize_t length, Py_ssize_t inner, bint log
) noexcept nogil
cdef void run_softmax(
    SoftmaxPlan* plan, Context* context, float* source, float* out, char* _workspace
) noexcept nogil

# batch_norm.pxi
cdef void prepare_batch_norm(
    BatchNormPlan* plan, Context* context, Py_ssize_t images, Py_ssize_t channels, Py_ssize_t pixels,
    bint channels_last, double epsilon,
) noexcept nogil
cdef void run_batch_norm(
    BatchNormPlan* plan, Context* context, float* source, float* means, float* variances, float* weights,
    float* biases, float* out, char* workspace,
) noexcept nogil

# global_pool.pxi
cdef void prepare_global_pool(
    GlobalPoolPlan* plan, Context* context, Py_ssize_t images, Py_ssize_t channels, Py_ssize_t pixels,
    bint channels_last,
) noexcept nogil
cdef void run_global_pool(
    GlobalPoolPlan* plan, Context* context, float* source, float* out, char* _workspace
) noexcept nogil

# norms.pxi
cdef void prepare_norm(
    NormPlan* plan, Context* context, Py_ssize_t images, Py_ssize_t channels, Py_ssize_t pixels,
    bint channels_last, Py_ssize_t groups, double epsilon, bint centred,
) noexcept nogil
cdef void run_norm(
    NormPlan* plan, Context* context, float* source, float* weights, float* biases, float* out,
    char* workspace,
) noexcept nogil

# upsample.pxi
cdef void prepare_upsample(
    UpsamplePlan* plan, Context* context, Py_ssize_t* shape, ResampleTable rows, ResampleTable columns
) noexcept nogil
cdef void pack_upsample(UpsamplePlan* plan, char* packed) noexcept nogil
cdef void run_upsample(
    UpsamplePlan* plan, Context* context, float* source, float* out, char* workspace
) noexcept nogil

# attention.pxi
cdef void prepare_attention(
    AttentionPlan* plan, Context* context, AttentionArrays* arrays, float scale, bint empty_rows_are_zero
) noexcept nogil
cdef void run_attention(
    AttentionPlan* plan, Context* context, AttentionArrays* arrays, char* workspace
) noexcept nogil
