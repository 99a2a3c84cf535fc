"""Elementwise operators of two arrays.

NumPy's iterator does the broadcasting and converting, with a copy of it for each thread. Rows that our
kernels do not take (powers, and odd strides) go to the inner loop of NumPy's own ufunc, still on our threads.
"""

cimport numpy as cnp
from cpython.object cimport PyObject
from numpy cimport npy_intp, npy_uint32

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport allocate, check, for_ranges, open_context, release, threads_for
from fastops._kernels.tensor.dispatch cimport tensor_kernels
from fastops._kernels.tensor.micro.elementwise cimport EQUAL, NOT_EQUAL, POWER, Combine, Operator

import numpy as np

ctypedef void (*Loop)(char** data, const npy_intp* count, const npy_intp* steps, void* extra) noexcept nogil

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

cdef extern from "numpy/ufuncobject.h":
    ctypedef struct PyUFuncObject:
        Loop* functions
        void** data


cdef enum:
    PIECE = 64  # elements that are never divided, so that threads share no cache line

cdef struct Inner:
    Loop loop
    void* extra

cdef struct ElementwiseJob:
    Context* context
    Operator how
    Combine combine
    Inner numpy
    npy_intp count, size, out_size
    char* data[3]  # if everything lies in a row
    npy_intp steps[3]
    NpyIter** iterators  # otherwise


cdef Inner inner_loop(cnp.ufunc function, str letter):
    cdef Py_ssize_t i = [types[:2] for types in (<object> function).types].index(2 * letter)
    cdef PyUFuncObject* loops = <PyUFuncObject*> function
    cdef Inner inner = Inner(loops.functions[i], NULL)
    if loops.data != NULL:
        inner.extra = loops.data[i]
    return inner


cdef cnp.dtype BOOL = np.dtype(bool)
cdef Inner inner_loops[7][2]
for place, name in enumerate(["add", "subtract", "multiply", "divide", "equal", "not_equal", "power"]):
    inner_loops[place][0] = inner_loop(getattr(np, name), "f")
    inner_loops[place][1] = inner_loop(getattr(np, name), "d")


cdef inline void one_row(ElementwiseJob* job, char** data, npy_intp count, npy_intp* steps) noexcept nogil:
    cdef npy_intp a = steps[0], b = steps[1], size = job.size
    cdef bint gapless = steps[2] == job.out_size and (a == size and b in (0, size) or a == 0 and b == size)
    if gapless and job.how != POWER:
        job.combine(job.how, data[0], a != 0, data[1], b != 0, data[2], count)
    else:
        job.numpy.loop(data, &count, steps, job.numpy.extra)


cdef void in_a_row(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ElementwiseJob* job = <ElementwiseJob*> argument
    cdef char* data[3]
    cdef int i
    for i in range(3):
        data[i] = job.data[i] + start * PIECE * job.steps[i]
    one_row(job, data, min(end * PIECE, job.count) - start * PIECE, job.steps)


cdef void by_iterator(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef ElementwiseJob* job = <ElementwiseJob*> argument
    cdef NpyIter* iterator = job.iterators[worker]
    cdef char* error = NULL
    if not NpyIter_ResetToIterIndexRange(iterator, start * PIECE, min(end * PIECE, job.count), &error):
        job.context.out_of_memory = True  # for its buffers
        return
    cdef Advance advance = NpyIter_GetIterNext(iterator, &error)
    cdef char** data = NpyIter_GetDataPtrArray(iterator)
    cdef npy_intp* steps = NpyIter_GetInnerStrideArray(iterator)
    cdef npy_intp* count = NpyIter_GetInnerLoopSizePtr(iterator)
    one_row(job, data, count[0], steps)
    while advance(iterator):
        one_row(job, data, count[0], steps)


cdef inline double nanoseconds_per_piece(ElementwiseJob* job) noexcept nogil:
    return PIECE * (2 if job.how == POWER else 0.04 * job.size)


cdef cnp.ndarray iterate(
    ElementwiseJob* job, cnp.ndarray a, cnp.ndarray b, cnp.ndarray out, cnp.dtype kind, cnp.dtype result
):
    cdef (PyObject*)[3] operands = [<PyObject*> a, <PyObject*> b, <PyObject*> out]
    cdef (PyObject*)[3] dtypes = [<PyObject*> kind, <PyObject*> kind, <PyObject*> result]
    cdef npy_uint32 reading = NPY_ITER_READONLY | NPY_ITER_ALIGNED
    cdef npy_uint32[3] flags = [
        reading, reading, NPY_ITER_WRITEONLY | NPY_ITER_ALIGNED | NPY_ITER_ALLOCATE | NPY_ITER_NO_SUBTYPE
    ]
    cdef Py_ssize_t pieces
    cdef int i
    if out is None:
        operands[2] = NULL
    job.iterators = <NpyIter**> allocate(job.context, job.context.threads * sizeof(NpyIter*))
    check(job.context)
    try:
        job.iterators[0] = NpyIter_MultiNew(
            3, <cnp.PyArrayObject**> operands,
            NPY_ITER_EXTERNAL_LOOP | NPY_ITER_RANGED | NPY_ITER_BUFFERED | NPY_ITER_GROWINNER
            | NPY_ITER_DELAY_BUFALLOC | NPY_ITER_ZEROSIZE_OK,
            cnp.NPY_KEEPORDER, cnp.NPY_SAME_KIND_CASTING, flags, <cnp.PyArray_Descr**> dtypes,
        )
        job.count = NpyIter_GetIterSize(job.iterators[0])
        pieces = divide_up(job.count, PIECE)
        for i in range(1, threads_for(job.context, pieces * nanoseconds_per_piece(job))):
            job.iterators[i] = NpyIter_Copy(job.iterators[0])
        with nogil:
            for_ranges(job.context, by_iterator, job, pieces, nanoseconds_per_piece(job))
        return <cnp.ndarray> NpyIter_GetOperandArray(job.iterators[0])[2]
    finally:
        for i in range(job.context.threads):
            if job.iterators[i] != NULL:
                NpyIter_Deallocate(job.iterators[i])
        release(<char*> job.iterators)


cdef inline bint lies_as(cnp.ndarray array, cnp.ndarray model, cnp.dtype kind) noexcept:
    """Whether `array` is one value, or a row of them in the shape of `model`."""
    return cnp.PyArray_TYPE(array) == kind.type_num and cnp.PyArray_ISCARRAY_RO(array) and (
        cnp.PyArray_NDIM(array) == 0 or cnp.PyArray_SAMESHAPE(array, model)
    )


def combine_arrays(
    int how, cnp.ndarray a not None, cnp.ndarray b not None, cnp.dtype kind not None, cnp.ndarray out
):
    """Computes in `kind`. `out` is None, or has the result's shape and is an operand or overlaps none."""
    cdef Context context
    cdef ElementwiseJob job
    open_context(&context)
    cdef cnp.dtype result = kind
    if how in (EQUAL, NOT_EQUAL):
        result = BOOL
    cdef cnp.ndarray model = a if cnp.PyArray_NDIM(a) else b
    job.context, job.how, job.size, job.out_size = &context, <Operator> how, kind.itemsize, result.itemsize
    job.combine, job.numpy = tensor_kernels(&context).elementwise.combine[job.size // 8], inner_loops[how][job.size // 8]
    if lies_as(a, model, kind) and lies_as(b, model, kind) and (out is None or lies_as(out, model, result)):
        if out is None:  # placed like the operands: stores just ahead of the loads would stall them
            out = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(model), cnp.PyArray_DIMS(model), result.type_num, 0)
        job.count = cnp.PyArray_SIZE(model)
        job.data = [cnp.PyArray_BYTES(a), cnp.PyArray_BYTES(b), cnp.PyArray_BYTES(out)]
        job.steps = [job.size * (cnp.PyArray_NDIM(a) > 0), job.size * (cnp.PyArray_NDIM(b) > 0), job.out_size]
        with nogil:
            for_ranges(&context, in_a_row, &job, divide_up(job.count, PIECE), nanoseconds_per_piece(&job))
    else:
        out = iterate(&job, a, b, out, kind, result)
    check(&context)
    return out
