"""Elementwise operators of two arrays.

NumPy's iterator does the broadcasting and converting, with a copy of it for each thread. Arithmetic on rows
with odd strides goes to the inner loop of NumPy's own ufunc, still on our threads.
The iterator needs Python, so native callers can run a plan only on contiguous operands and scalars.
"""

cimport numpy as cnp
from cpython.object cimport PyObject
from numpy cimport npy_intp, npy_uint32

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport allocate, check, open_context, release
from fastops._kernels.core.micro.convert cimport F32, F64, Type, size_of
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.core.ufunc_loops cimport UfuncLoop, find_ufunc_loop
from fastops._kernels.tensor.dispatch cimport tensor_kernels
from fastops._kernels.tensor.elementwise cimport ElementwisePlan, Operation
from fastops._kernels.tensor.micro.elementwise cimport (
    ADD, BINARY_OPERATORS, DIVIDE, EQUAL, MULTIPLY, NOT_EQUAL, POWER, SUBTRACT, BinaryOperator,
)
from fastops._kernels.tensor.micro.math cimport POW

import numpy as np


cdef extern from "numpy/arrayobject.h":
    ctypedef struct NpyIter
    ctypedef int (*Advance "NpyIter_IterNextFunc*")(NpyIter*) noexcept nogil
    enum:
        NPY_ITER_EXTERNAL_LOOP, NPY_ITER_RANGED, NPY_ITER_BUFFERED, NPY_ITER_GROWINNER
        NPY_ITER_DELAY_BUFALLOC
        NPY_ITER_ZEROSIZE_OK, NPY_ITER_READONLY, NPY_ITER_WRITEONLY, NPY_ITER_ALLOCATE, NPY_ITER_ALIGNED
        NPY_ITER_NO_SUBTYPE
    NpyIter* NpyIter_MultiNew(
        int count, cnp.PyArrayObject** operands, npy_uint32 flags, cnp.NPY_ORDER order,
        cnp.NPY_CASTING casting, npy_uint32* operand_flags, cnp.PyArray_Descr** dtypes,
    ) except NULL
    NpyIter* NpyIter_Copy(NpyIter*) except NULL
    int NpyIter_Deallocate(NpyIter*)
    int NpyIter_ResetToIterIndexRange(NpyIter*, npy_intp start, npy_intp end, char** error) nogil
    Advance NpyIter_GetIterNext(NpyIter*, char** error) nogil
    char** NpyIter_GetDataPtrArray(NpyIter*) nogil
    npy_intp* NpyIter_GetInnerStrideArray(NpyIter*) nogil
    npy_intp* NpyIter_GetInnerLoopSizePtr(NpyIter*) nogil
    npy_intp NpyIter_GetIterSize(NpyIter*)
    cnp.PyArrayObject** NpyIter_GetOperandArray(NpyIter*)


OPERATORS = {  # by the names of NumPy's functions
    "add": ADD, "subtract": SUBTRACT, "multiply": MULTIPLY, "divide": DIVIDE, "equal": EQUAL,
    "not_equal": NOT_EQUAL, "power": POWER,
}

cdef double ARITHMETIC_NS_PER_BYTE = 0.04  # an estimate, which only decides the number of threads

cdef enum:
    PIECE = 64  # elements that are never divided, so that threads share no cache line

cdef struct ElementwiseJob:
    ElementwisePlan* plan
    char* data[3]

cdef struct BroadcastJob:
    ElementwisePlan* plan
    Context* context
    NpyIter** iterators  # one for each worker


cdef cnp.dtype BOOL = np.dtype(bool)
cdef UfuncLoop ufunc_loops[<int> BINARY_OPERATORS][2]  # float32, float64
for name, code in OPERATORS.items():
    ufunc_loops[code][0] = find_ufunc_loop(getattr(np, name), "ff")
    ufunc_loops[code][1] = find_ufunc_loop(getattr(np, name), "dd")


cdef inline bint compares(BinaryOperator how) noexcept nogil:
    return how == EQUAL or how == NOT_EQUAL


cdef Operation arithmetic_operation(Context* context, BinaryOperator how, Type kind) noexcept nogil:
    """Return the operation on operands of `kind`, F32 or F64. The results of a comparison are booleans."""
    cdef Operation operation
    operation.unary = NULL
    operation.binary = NULL
    operation.how = how
    operation.kernel = tensor_kernels(context).elementwise.combine[<int> (kind == F64)]
    operation.numpy = ufunc_loops[<int> how][<int> (kind == F64)]
    operation.size = size_of(kind)
    operation.out_size = 1 if compares(how) else operation.size
    operation.nanoseconds = (MATH_NS_PER_BYTE if how == POWER else ARITHMETIC_NS_PER_BYTE) * operation.size
    return operation


cdef void prepare_elementwise(
    ElementwisePlan* plan, Context* context, Operation operation, Py_ssize_t count, bint a_is_scalar,
    bint b_is_scalar,
) noexcept nogil:
    """Plan `count` results."""
    plan.operation, plan.count, plan.workspace = operation, count, 0
    plan.steps[0], plan.steps[1] = 0 if a_is_scalar else operation.size, 0 if b_is_scalar else operation.size
    plan.steps[2] = operation.out_size
    plan.schedule = schedule_for(context, divide_up(count, PIECE), PIECE * operation.nanoseconds)


cdef inline void combine_row(
    ElementwisePlan* plan, char** data, npy_intp count, npy_intp* steps
) noexcept nogil:
    """Write one row with any steps. Arithmetic that the micro-kernel does not take goes to NumPy's loop."""
    cdef Operation* operation = &plan.operation
    cdef npy_intp a = steps[0], b = steps[1], size = operation.size
    cdef bint gapless = steps[2] == plan.steps[2] and (a == size and b in (0, size) or a == 0 and b == size)
    if operation.unary != NULL or operation.binary != NULL:
        math_row(operation, data, count, steps)
    elif gapless and operation.how != POWER:
        operation.kernel(operation.how, data[0], a != 0, data[1], b != 0, data[2], count)
    else:
        operation.numpy.function(data, &count, steps, operation.numpy.extra)


cdef void combine_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ElementwiseJob* job = <ElementwiseJob*> argument
    cdef char* data[3]
    cdef int i
    for i in range(3):
        data[i] = job.data[i] + start * PIECE * job.plan.steps[i]
    combine_row(job.plan, data, min(end * PIECE, job.plan.count) - start * PIECE, job.plan.steps)


cdef void run_elementwise(
    ElementwisePlan* plan, Context* context, char* a, char* b, char* out, char* _workspace
) noexcept nogil:
    """Combine operands that are contiguous or scalars, and aligned. `out` is one of them or overlaps none."""
    cdef ElementwiseJob job
    job.plan, job.data[0], job.data[1], job.data[2] = plan, a, b, out
    run_schedule(&plan.schedule, context, combine_pieces, &job)


cdef void broadcast_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    """Write a range of pieces, in the rows that the worker's iterator gives."""
    cdef BroadcastJob* job = <BroadcastJob*> argument
    cdef NpyIter* iterator = job.iterators[worker]
    cdef char* error = NULL
    if not NpyIter_ResetToIterIndexRange(iterator, start * PIECE, min(end * PIECE, job.plan.count), &error):
        job.context.out_of_memory = True  # for its buffers
        return
    cdef Advance advance = NpyIter_GetIterNext(iterator, &error)
    cdef char** data = NpyIter_GetDataPtrArray(iterator)
    cdef npy_intp* steps = NpyIter_GetInnerStrideArray(iterator)
    cdef npy_intp* count = NpyIter_GetInnerLoopSizePtr(iterator)
    combine_row(job.plan, data, count[0], steps)
    while advance(iterator):
        combine_row(job.plan, data, count[0], steps)


cdef NpyIter* new_iterator(
    cnp.ndarray a, cnp.ndarray b, cnp.ndarray out, cnp.dtype kind, cnp.dtype result
) except NULL:
    """Return an iterator that broadcasts the operands and converts them to `kind`. It may make `out`."""
    cdef (PyObject*)[3] operands = [<PyObject*> a, <PyObject*> b, <PyObject*> out]
    cdef (PyObject*)[3] dtypes = [<PyObject*> kind, <PyObject*> kind, <PyObject*> result]
    cdef npy_uint32 reading = NPY_ITER_READONLY | NPY_ITER_ALIGNED
    cdef npy_uint32[3] flags = [
        reading, reading, NPY_ITER_WRITEONLY | NPY_ITER_ALIGNED | NPY_ITER_ALLOCATE | NPY_ITER_NO_SUBTYPE
    ]
    if out is None:
        operands[2] = NULL
    return NpyIter_MultiNew(
        3, <cnp.PyArrayObject**> operands,
        NPY_ITER_EXTERNAL_LOOP | NPY_ITER_RANGED | NPY_ITER_BUFFERED | NPY_ITER_GROWINNER
        | NPY_ITER_DELAY_BUFALLOC | NPY_ITER_ZEROSIZE_OK,
        cnp.NPY_KEEPORDER, cnp.NPY_SAME_KIND_CASTING, flags, <cnp.PyArray_Descr**> dtypes,
    )


cdef cnp.ndarray run_broadcast(ElementwisePlan* plan, Context* context, NpyIter* iterator):
    """Run the plan over `iterator`, with a copy of it for each further thread, and return its result."""
    cdef BroadcastJob job = BroadcastJob(plan, context, NULL)
    cdef int i
    job.iterators = <NpyIter**> allocate(context, plan.schedule.threads * sizeof(NpyIter*))
    check(context)
    try:
        job.iterators[0] = iterator
        for i in range(1, plan.schedule.threads):
            job.iterators[i] = NpyIter_Copy(iterator)
        with nogil:
            run_schedule(&plan.schedule, context, broadcast_pieces, &job)
        return <cnp.ndarray> NpyIter_GetOperandArray(iterator)[2]
    finally:
        for i in range(1, plan.schedule.threads):
            if job.iterators[i] != NULL:
                NpyIter_Deallocate(job.iterators[i])
        release(<char*> job.iterators)


cdef inline bint lies_as(cnp.ndarray array, cnp.ndarray model, cnp.dtype kind) noexcept:
    """Whether `array` is one value, or a row of them in the shape of `model`."""
    return cnp.PyArray_TYPE(array) == kind.type_num and cnp.PyArray_ISCARRAY_RO(array) and (
        cnp.PyArray_NDIM(array) == 0 or cnp.PyArray_SAMESHAPE(array, model)
    )


cdef inline Type float_type(cnp.dtype kind) noexcept:
    return F64 if kind.itemsize == 8 else F32


cdef cnp.ndarray run_on_arrays(
    Context* context, Operation operation, cnp.ndarray a, cnp.ndarray b, cnp.dtype kind, cnp.ndarray out
):
    """Return the result of an operation that is computed in `kind`, for operands of any dtype and strides.

    `out` is None, or has the result's shape and is an operand or overlaps none.
    """
    cdef ElementwisePlan plan
    cdef NpyIter* iterator
    cdef cnp.dtype result = BOOL if operation.out_size == 1 else kind
    cdef cnp.ndarray model = a if cnp.PyArray_NDIM(a) else b
    if lies_as(a, model, kind) and lies_as(b, model, kind) and (out is None or lies_as(out, model, result)):
        if out is None:  # placed like the operands: stores just ahead of the loads would stall them
            out = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(model), cnp.PyArray_DIMS(model), result.type_num, 0)
        prepare_elementwise(
            &plan, context, operation, cnp.PyArray_SIZE(model), cnp.PyArray_NDIM(a) == 0,
            cnp.PyArray_NDIM(b) == 0,
        )
        with nogil:
            run_elementwise(&plan, context, a.data, b.data, out.data, NULL)
    else:
        iterator = new_iterator(a, b, out, kind, result)
        try:
            prepare_elementwise(&plan, context, operation, NpyIter_GetIterSize(iterator), False, False)
            out = run_broadcast(&plan, context, iterator)
        finally:
            NpyIter_Deallocate(iterator)
    check(context)
    return out


def combine_arrays(
    BinaryOperator how, cnp.ndarray a not None, cnp.ndarray b not None, cnp.dtype kind not None,
    cnp.ndarray out,
):
    """Return the result of `how`, a value of OPERATORS. `run_on_arrays` explains the other arguments."""
    cdef Context context
    if how == POWER:  # as NumPy's `**` does, take one correctly rounded operation where that serves
        exponent = b.item() if cnp.PyArray_SIZE(b) == 1 and b.ndim <= a.ndim else None
        if exponent == 0.5:
            return apply_sqrt(a, kind, out)
        elif exponent == 2:
            how, b = MULTIPLY, a
        elif exponent == 1:
            how = MULTIPLY
        elif exponent == -1:
            how, a, b = DIVIDE, np.ones((), kind), a
        elif exponent != 0:  # for which NumPy's loop only fills the result
            return apply_binary(POW, a, b, kind, out)
    open_context(&context)
    return run_on_arrays(&context, arithmetic_operation(&context, how, float_type(kind)), a, b, kind, out)
