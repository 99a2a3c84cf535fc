# What native code outside `tensor` may call.

from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.micro.convert cimport Type
from fastops._kernels.tensor.copy4d cimport Copy4dPlan
from fastops._kernels.tensor.elementwise cimport ElementwisePlan, Operation
from fastops._kernels.tensor.micro.elementwise cimport BinaryOperator
from fastops._kernels.tensor.permute cimport PermutePlan
from fastops._kernels.tensor.transpose cimport TransposePlan


# elementwise.pxi
cdef Operation arithmetic_operation(Context* context, BinaryOperator how, Type kind) noexcept nogil
cdef void prepare_elementwise(
    ElementwisePlan* plan, Context* context, Operation operation, Py_ssize_t count, bint a_is_scalar,
    bint b_is_scalar,
) noexcept nogil
cdef void run_elementwise(
    ElementwisePlan* plan, Context* context, char* a, char* b, char* out, char* _workspace
) noexcept nogil

# transpose.pxi
cdef void prepare_transpose(
    TransposePlan* plan, Context* context, Py_ssize_t size, Py_ssize_t count, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil
cdef void run_transpose(
    TransposePlan* plan, Context* context, char* source, char* target, char* _workspace
) noexcept nogil

# permute.pxi
cdef void prepare_permute(
    PermutePlan* plan, Context* context, View* source, int* order, View* target
) noexcept nogil
cdef void run_permute(
    PermutePlan* plan, Context* context, View* source, View* target, char* workspace
) noexcept nogil

# copy4d.pxi
cdef void prepare_copy4d(Copy4dPlan* plan, Context* context, View* source, View* target) noexcept nogil
cdef void run_copy4d(
    Copy4dPlan* plan, Context* context, char* source, char* target, char* _workspace
) noexcept nogil
