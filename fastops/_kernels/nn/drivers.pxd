# What native code outside `nn` may call.

from fastops._kernels.core.context cimport Context, View
from fastops._kernels.nn.activation cimport ActivationPlan
from fastops._kernels.nn.attention cimport AttentionArrays, AttentionPlan
from fastops._kernels.nn.batch_norm cimport BatchNormPlan
from fastops._kernels.nn.epilogue cimport Epilogue
from fastops._kernels.nn.global_pool cimport GlobalPoolPlan
from fastops._kernels.nn.matmul cimport Dots
from fastops._kernels.nn.micro.activation cimport ActivationSpec
from fastops._kernels.nn.micro.upsample cimport ResampleTable
from fastops._kernels.nn.norms cimport NormPlan
from fastops._kernels.nn.softmax cimport SoftmaxPlan
from fastops._kernels.nn.upsample cimport UpsamplePlan


# matmul.pxi
cdef void run_dots(Dots* job) noexcept nogil
cdef void run_product(
    Context* context, View* left, View* right, float* bias, Epilogue epilogue, View* out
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
