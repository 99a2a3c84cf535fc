"""Groups of steps that need no neighbours. What lies between two steps is a register: one piece of a row."""

cimport numpy as cnp

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.ufunc_loops cimport find_ufunc_loop
from fastops._kernels.fusion.stage cimport (
    AXES, BINARY_FUNCTION, CHAIN, CHOOSE, COPY, LOAD, PIECE, RESIZE, ROUND, TRUNCATE, UFUNC_LOOP,
    UNARY_FUNCTION, WIDEST_VECTOR, Operand, Operation, Progress, Step, Worker,
)
from fastops._kernels.tensor.dispatch cimport tensor_kernels
from fastops._kernels.tensor.micro.kernels cimport TensorKernels
from fastops._kernels.tensor.micro.pointwise cimport (
    AT_LEAST_W, AT_MOST_W, MAX_OF_V_W, MAX_OF_W_V, MIN_OF_V_W, MIN_OF_W_V, NO_OPERAND, ROOT_OF_V, V_MINUS_W,
    V_OVER_W, V_PLUS_W, V_SQUARED, V_TIMES_W, W_MINUS_V, W_OVER_V, Link,
)


cdef dict STEP_KINDS = {
    "chain": CHAIN, "ufunc": UFUNC_LOOP, "unary": UNARY_FUNCTION, "binary": BINARY_FUNCTION, "choose": CHOOSE,
    "copy": COPY, "load": LOAD, "truncate": TRUNCATE, "round": ROUND, "resize": RESIZE,
}
cdef dict LINK_CODES = {
    "v+w": V_PLUS_W, "v-w": V_MINUS_W, "w-v": W_MINUS_V, "v*w": V_TIMES_W, "v/w": V_OVER_W, "w/v": W_OVER_V,
    "v*v": V_SQUARED, "sqrt": ROOT_OF_V, "max(v,w)": MAX_OF_V_W, "max(w,v)": MAX_OF_W_V,
    "min(v,w)": MIN_OF_V_W, "min(w,v)": MIN_OF_W_V, "at least": AT_LEAST_W, "at most": AT_MOST_W,
}


cdef void* kept_zeros(list kept, Py_ssize_t size) except NULL:
    """Return cleared memory that lasts as long as `kept`."""
    cdef cnp.npy_intp words = size // 8 + 1
    cdef cnp.ndarray memory = cnp.PyArray_ZEROS(1, &words, cnp.NPY_INT64, 0)
    kept.append(memory)
    return memory.data


cdef int unpack_step(Step* step, object given, list kept) except -1:
    """Fill a step from its description in `_fusion/registers.py`."""
    cdef Py_ssize_t k
    step.kind = STEP_KINDS[given.kind]
    if step.kind == CHAIN:
        step.link_count = len(given.links)
        step.links = <Link*> kept_zeros(kept, step.link_count * sizeof(Link))
        for k, (code, source, operand, target) in enumerate(given.links):
            step.links[k].code, step.links[k].operand = LINK_CODES[code], operand or 0
            step.links[k].source = <int> NO_OPERAND if source is None else source
            step.links[k].target = <int> NO_OPERAND if target is None else target
    if step.kind == UFUNC_LOOP:
        step.loop = find_ufunc_loop(given.index[0], given.index[1])
    else:
        step.index[0], step.index[1] = given.index
    step.operand_count = len(given.operands)
    for k in range(step.operand_count):
        step.operands[k] = given.operands[k]
    return 0


cdef inline void run_step(
    Context* context, const Step* step, char** all_rows, const Py_ssize_t* all_steps, cnp.npy_intp count
) noexcept nogil:
    """Run one step on a piece."""
    cdef TensorKernels* kernels = tensor_kernels(context)
    cdef int first = step.index[0], second = step.index[1], k
    cdef char* rows[4]
    cdef Py_ssize_t steps[4]
    for k in range(step.operand_count):
        rows[k], steps[k] = all_rows[step.operands[k]], all_steps[step.operands[k]]
    if step.kind == CHAIN:
        kernels.pointwise.chain[first](step.links, step.link_count, all_rows, all_steps, count)
    elif step.kind == UFUNC_LOOP:
        step.loop.function(rows, &count, <cnp.npy_intp*> steps, step.loop.extra)
    elif step.kind == UNARY_FUNCTION:
        kernels.math.unary[first][second](rows[0], rows[1], count)
    elif step.kind == BINARY_FUNCTION:
        kernels.math.binary[first][second](rows[0], steps[0] != 0, rows[1], steps[1] != 0, rows[2], count)
    elif step.kind == CHOOSE:
        kernels.pointwise.choose[first](rows, steps, count)
    elif step.kind == COPY:
        kernels.pointwise.copy[first](rows, steps, count)
    elif step.kind == LOAD:
        context.convert.load[first][second](rows[0], rows[1], count)
    elif step.kind == TRUNCATE:
        context.convert.truncate[first][second](rows[0], rows[1], count)
    elif step.kind == ROUND:
        context.convert.round[first][second](rows[0], rows[1], count)
    else:
        kernels.pointwise.resize[first][second](rows[0], rows[1], count)


cdef void pointwise_slice(
    Worker* worker, const Operation* operation, const Progress* progress
) noexcept nogil:
    """Run a group's steps over its next slice, one piece of a row at a time."""
    cdef int ndim = worker.plan.ndim, x = ndim - 1
    cdef const Operand* operands = worker.plan.operands + operation.first_operand
    cdef Py_ssize_t at[<int> AXES]
    cdef Py_ssize_t left, count, k
    first_row(progress, at, ndim)
    for k in range(operation.operand_count):
        worker.slices[k] = worker.bases[operation.first_operand + k] + slice_offset(&operands[k], at[0])
    while True:
        for k in range(operation.operand_count):
            worker.rows[k] = worker.slices[k] + row_offset(&operands[k], at, ndim)
        left = progress.stop[x] - progress.start[x]
        while True:
            count = left if left < <int> PIECE + <int> WIDEST_VECTOR else <int> PIECE
            for k in range(operation.step_count):
                run_step(
                    worker.context, &operation.steps[k], worker.rows, worker.steps + operation.first_operand,
                    count,
                )
            left -= count
            if not left:
                break
            for k in range(operation.operand_count):
                worker.rows[k] += count * operands[k].strides[x]
        if not next_row(progress, at, ndim):
            return
