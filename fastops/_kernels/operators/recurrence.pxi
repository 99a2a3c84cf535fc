"""All time steps of one direction of a recurrent layer whose functions are activations of `nn`.

Each step multiplies the states by the packed weights, and then each row of the batch goes through its gates.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.context cimport Context, load_flag, round_up
from fastops._kernels.core.drivers cimport Range, check, floats_of, for_ranges, open_context, release, reserve
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.drivers cimport prepare_linear, run_linear
from fastops._kernels.nn.epilogue cimport spec_of
from fastops._kernels.nn.gemm cimport GemmPlan
from fastops._kernels.nn.layer_data cimport LayerData
from fastops._kernels.nn.micro.activation cimport IDENTITY, ActivationKernels, ActivationSpec

cdef double GATE_NS_PER_VALUE = 0.6  # an estimate, which only decides the number of threads

cdef enum:
    SIMPLE_GATES = 1
    GRU_GATES = 3
    LSTM_GATES = 4

cdef struct StateProduct:
    GemmPlan plan
    LayerData data

cdef struct Recurrence:
    ActivationKernels* kernels
    ActivationSpec functions[3]  # of the gates, of the candidate, and of an LSTM's cell state
    StateProduct products[2]  # a GRU that resets its state before the product has the second
    bint resets_first
    Py_ssize_t batch, hidden, gates, time, y_step
    int32_t* lengths  # may be NULL
    float* projected  # the input's share of the gates at `time`
    float* h
    float* c
    float* y  # at `time`; may be NULL


cdef inline void apply(
    Recurrence* job, int function, float* source, float* addend, float* out, Py_ssize_t gates
) noexcept nogil:
    job.kernels.activate(&job.functions[function], source, addend, out, gates * job.hidden)


cdef inline void next_lstm(Recurrence* job, float* given, float* sums, float* h, float* c) noexcept nogil:
    """Update both states. The gates' order is input, output, forget and candidate."""
    cdef Py_ssize_t n = job.hidden, i
    apply(job, 0, sums, given, sums, 3)
    apply(job, 1, sums + 3 * n, given + 3 * n, sums + 3 * n, 1)
    for i in range(n):
        c[i] = sums[2 * n + i] * c[i] + sums[i] * sums[3 * n + i]
    apply(job, 2, c, NULL, h, 1)
    for i in range(n):
        h[i] *= sums[n + i]


cdef void reset_states(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Open a GRU's update and reset gates, and write the source of its second product."""
    cdef Recurrence* job = <Recurrence*> argument
    cdef Py_ssize_t n = job.hidden, row, i
    cdef float* gates
    for row in range(start, end):
        gates = job.products[0].data.out + row * 2 * n
        apply(job, 0, gates, job.projected + row * 3 * n, gates, 2)
        for i in range(n):
            job.products[1].data.source[row * n + i] = gates[n + i] * job.h[row * n + i]


cdef inline void next_gru(Recurrence* job, float* given, Py_ssize_t row, float* h) noexcept nogil:
    cdef Py_ssize_t n = job.hidden, i
    cdef float* gates = job.products[0].data.out + row * (2 if job.resets_first else 3) * n
    cdef float* candidate = job.products[1].data.out + row * n if job.resets_first else gates + 2 * n
    if not job.resets_first:
        apply(job, 0, gates, given, gates, 2)
        for i in range(n):
            candidate[i] *= gates[n + i]
    apply(job, 1, candidate, given + 2 * n, candidate, 1)
    for i in range(n):
        h[i] = candidate[i] + gates[i] * (h[i] - candidate[i])


cdef void next_states(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Finish a step for some rows. Beyond the end of its sequence, a row keeps its states and gives zeros."""
    cdef Recurrence* job = <Recurrence*> argument
    cdef Py_ssize_t n = job.hidden, width = job.gates * n, row
    cdef float* sums = job.products[0].data.out
    cdef float* given
    for row in range(start, end):
        given = job.projected + row * width
        if job.lengths != NULL and job.time >= job.lengths[row]:
            if job.y != NULL:
                memset(job.y + row * job.y_step, 0, 4 * n)
            continue
        if job.gates == LSTM_GATES:
            next_lstm(job, given, sums + row * width, job.h + row * n, job.c + row * n)
        elif job.gates == GRU_GATES:
            next_gru(job, given, row, job.h + row * n)
        else:
            apply(job, 0, sums + row * n, given, job.h + row * n, 1)
        if job.y != NULL:
            memcpy(job.y + row * job.y_step, job.h + row * n, 4 * n)


cdef inline void multiply_then(
    Recurrence* job, Context* context, int product, Range finish, char* workspace
) noexcept nogil:
    run_linear(&job.products[product].plan, context, &job.products[product].data, workspace)
    if job.batch == 1:
        finish(job, 0, 1, 0)
    else:
        for_ranges(context, finish, job, job.batch, GATE_NS_PER_VALUE * job.gates * job.hidden)


cdef int prepare_product(
    Recurrence* job, Context* context, int product, tuple layer, Py_ssize_t gates, float* source, float* out
) except -1:
    cdef StateProduct* made = &job.products[product]
    cdef Py_ssize_t outputs = gates * job.hidden
    weights, bias = layer
    prepare_linear(&made.plan, context, job.batch, job.hidden, outputs, ActivationSpec(IDENTITY, 0))
    if weights.shape[3] != made.plan.nr:
        raise ValueError("the weights were packed for another shape or tier")
    cdef float* packed = floats_of(weights, job.hidden * round_up(outputs, made.plan.nr))
    made.data = LayerData(source, packed, floats_of(bias, outputs), NULL, out)
    return 0


def run_recurrence(
    list layers not None, list functions not None, cnp.ndarray states not None,
    cnp.ndarray projected not None, cnp.ndarray lengths, cnp.ndarray y, bint backwards,
):
    """Advance `states`, which is h and an LSTM's c, over `projected`, which is (time, batch, gates * hidden).

    A layer is the packed weights of the state and their bias. `y` gets h at each time.
    """
    cdef Context context
    cdef Recurrence job
    cdef Py_ssize_t steps = len(projected), kept, step
    kept, job.batch, job.hidden = (<object> states).shape
    cdef Py_ssize_t size = job.batch * job.hidden
    job.gates, job.resets_first = projected.size // max(steps * size, 1), len(layers) == 2
    if (job.gates, kept, len(layers), len(functions)) not in {
        (SIMPLE_GATES, 1, 1, 1), (GRU_GATES, 1, 1, 2), (GRU_GATES, 1, 2, 2), (LSTM_GATES, 2, 1, 3)
    }:
        raise ValueError("the arrays are not those of an RNN, a GRU or an LSTM")
    open_context(&context)
    for step, function in enumerate(functions):
        job.functions[step] = spec_of(function)
    job.kernels, job.h = nn_kernels(&context).activation, floats_of(states, kept * size)
    job.c, job.lengths = job.h + size, <int32_t*> data_of(lengths, "int32", job.batch)
    cdef float* inputs = floats_of(projected, steps * job.gates * size)
    cdef float* outputs = <float*> NULL if y is None else rows_of(y, (steps, job.batch, job.hidden))
    cdef Py_ssize_t time_step = 0 if y is None else y.strides[0] // 4
    job.y_step = 0 if y is None else y.strides[1] // 4
    cdef cnp.npy_intp room = (job.gates + 1) * size
    cdef cnp.ndarray scratch = cnp.PyArray_EMPTY(1, &room, cnp.NPY_FLOAT32, 0)
    cdef float* sums = <float*> scratch.data
    prepare_product(&job, &context, 0, layers[0], job.gates - job.resets_first, job.h, sums)
    cdef double needed = job.products[0].plan.workspace
    if job.resets_first:
        prepare_product(&job, &context, 1, layers[1], 1, sums + 3 * size, sums + 2 * size)
        needed = max(needed, job.products[1].plan.workspace)
    cdef char* workspace = reserve(&context, needed)
    check(&context)
    with nogil:
        for step in range(steps):
            job.time = steps - 1 - step if backwards else step
            job.projected = inputs + job.time * job.gates * size
            job.y = outputs + job.time * time_step  # NULL stays
            if job.resets_first:
                multiply_then(&job, &context, 0, reset_states, workspace)
            multiply_then(&job, &context, job.resets_first, next_states, workspace)
            if load_flag(&context.cancelled):
                break
    release(workspace)
    check(&context)
