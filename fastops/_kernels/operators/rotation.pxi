"""Rotary position embeddings of (batch, heads, tokens, depth), in the order of the input's memory."""

cimport numpy as cnp
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport check, floats_of, for_ranges, open_context

cdef double ROTATION_NS_PER_VALUE = 0.25  # an estimate, which only decides the number of threads

cdef struct RotationJob:  # an item is one head of one token
    float* source
    float* cos
    float* sin
    float* out
    int64_t* positions
    Py_ssize_t lengths[3]
    Py_ssize_t source_steps[3]
    Py_ssize_t out_steps[3]
    Py_ssize_t position_steps[3]
    Py_ssize_t depth, pairs
    bint interleaved


cdef inline void rotate_head(RotationJob* job, float* x, int64_t position, float* out) noexcept nogil:
    cdef Py_ssize_t n = job.pairs, i
    cdef float* cos = job.cos + position * n
    cdef float* sin = job.sin + position * n
    cdef float a, b, c, s
    if job.interleaved:
        for i in range(n):
            a, b, c, s = x[2 * i], x[2 * i + 1], cos[i], sin[i]
            out[2 * i], out[2 * i + 1] = a * c - b * s, a * s + b * c
    else:
        for i in range(n):
            a, b, c, s = x[i], x[n + i], cos[i], sin[i]
            out[i], out[n + i] = a * c - b * s, a * s + b * c
    if job.depth > 2 * n:
        memcpy(out + 2 * n, x + 2 * n, 4 * (job.depth - 2 * n))


cdef inline Py_ssize_t offset_of(Py_ssize_t* steps, Py_ssize_t a, Py_ssize_t b, Py_ssize_t c) noexcept nogil:
    return a * steps[0] + b * steps[1] + c * steps[2]


cdef void rotate_heads(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef RotationJob job = (<RotationJob*> argument)[0]
    cdef Py_ssize_t line = start // job.lengths[2], _
    cdef Py_ssize_t a = line // job.lengths[1], b = line % job.lengths[1], c = start % job.lengths[2]
    for _ in range(start, end):
        rotate_head(
            &job, job.source + offset_of(job.source_steps, a, b, c),
            job.positions[offset_of(job.position_steps, a, b, c)],
            job.out + offset_of(job.out_steps, a, b, c),
        )
        c += 1
        if c == job.lengths[2]:
            b, c = b + 1, 0
        if b == job.lengths[1]:
            a, b = a + 1, 0


def rotate(
    cnp.ndarray source not None, cnp.ndarray cos not None, cnp.ndarray sin not None,
    cnp.ndarray positions not None, bint interleaved, cnp.ndarray out not None,
):
    """Rotate each head's leading pairs by the rows `positions` of two tables of (positions, pairs).

    `positions` is (batch or 1, tokens).
    """
    cdef Context context
    cdef RotationJob job
    cdef Py_ssize_t batch, heads, tokens, known, entries = len(positions), i
    shape = batch, heads, tokens, job.depth = (<object> source).shape
    known, job.pairs = (<object> cos).shape
    if 2 * job.pairs > job.depth or entries not in (1, batch):
        raise ValueError("the tables or the positions do not suit the input")
    job.source, job.out, job.interleaved = rows_of(source, shape), rows_of(out, shape), interleaved
    job.cos, job.sin = floats_of(cos, known * job.pairs), floats_of(sin, known * job.pairs)
    job.positions = <int64_t*> data_of(positions, "int64", entries * tokens)
    for i in range(entries * tokens):
        if not 0 <= job.positions[i] < known:
            raise ValueError(
                f"the positions run from {positions.min()} to {positions.max()}, but cos_cache has {known}"
            )
    cdef int axis, inner = 1 if source.strides[1] < source.strides[2] else 2
    for i in range(3):
        axis = 0 if i == 0 else inner if i == 2 else 3 - inner
        job.lengths[i], job.source_steps[i] = source.shape[axis], source.strides[axis] // 4
        job.out_steps[i] = out.strides[axis] // 4
        job.position_steps[i] = tokens * (entries > 1) if axis == 0 else axis - 1
    open_context(&context)
    with nogil:
        for_ranges(&context, rotate_heads, &job, batch * heads * tokens, ROTATION_NS_PER_VALUE * job.depth)
    check(&context)
