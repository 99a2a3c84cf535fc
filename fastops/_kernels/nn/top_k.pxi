"""Selects the largest or smallest few along the middle axis of (outer, length, inner).

A candidate is one integer, with its rank above its index, so the least is the best and ties go to the first.
Once enough are held, the worst of them sets a bar, and a vector loop skips the values that do not clear it.
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport check, floats_of, open_context, release, reserve
from fastops._kernels.core.schedule cimport (
    Schedule, run_schedule, schedule_with_scratch, worker_part, workspace_for,
)
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.reduce cimport ReduceKernels


cdef extern from "<algorithm>" nogil:
    void partition_keys "std::nth_element"(uint64_t* first, uint64_t* nth, uint64_t* last)
    void sort_keys "std::sort"(uint64_t* first, uint64_t* last)

cdef enum:
    MOST_INSERTED = 32  # so few candidates are kept in order; more are partitioned whenever they have doubled

# Estimates, which only decide the number of threads.
cdef double TOP_NS_PER_VALUE = 0.2, TOP_NS_PER_RESULT = 50

cdef struct TopJob:
    ReduceKernels* kernels
    Schedule schedule
    Py_ssize_t length, inner, count
    bint largest
    float* source
    float* values  # either result may be NULL
    int64_t* places
    char* workspace


cdef inline uint64_t candidate_of(float value, Py_ssize_t index, bint largest) noexcept nogil:
    """Return the candidate for a value. Both zeros rank alike, and a NaN above every number."""
    cdef uint32_t bits, top = (<uint32_t> 1) << 31
    value += <float> 0
    memcpy(&bits, &value, 4)
    bits = ~(<uint32_t> 0) if value != value else bits ^ (-(bits >> 31) | top)
    return <uint64_t> (<uint32_t> ~bits if largest else bits) << 32 | <uint64_t> index


cdef inline void insert_candidate(uint64_t* held, Py_ssize_t count, uint64_t candidate) noexcept nogil:
    """Add one to `count` candidates that are in order."""
    while count and held[count - 1] > candidate:
        held[count], count = held[count - 1], count - 1
    held[count] = candidate


cdef void select_line(TopJob* job, float* line, uint64_t* held) noexcept nogil:
    """Put the best candidates in order at the start of `held`, which has room for twice as many."""
    cdef Py_ssize_t wanted = job.count, step = job.inner, count = 0, i = 0
    cdef bint inserts = wanted <= MOST_INSERTED, barred = False
    cdef float low = -INFINITY, high = INFINITY, bar
    while i < job.length:
        if inserts:
            insert_candidate(held, count, candidate_of(line[i * step], i, job.largest))
        else:
            held[count] = candidate_of(line[i * step], i, job.largest)
        count, i = count + 1, i + 1
        if count >= (wanted if inserts else 2 * wanted):
            if not inserts:
                partition_keys(held, held + wanted - 1, held + count)
            count, barred, bar = wanted, True, line[<uint32_t> held[wanted - 1] * step]
            low, high = -INFINITY if job.largest else bar, bar if job.largest else INFINITY
        if barred:
            i += job.kernels.count_within(line + i * step, job.length - i, step, low, high)
    if not inserts:
        partition_keys(held, held + wanted - 1, held + count)
        sort_keys(held, held + wanted)


cdef void select_lines(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef TopJob* job = <TopJob*> argument
    cdef uint64_t* held = <uint64_t*> worker_part(&job.schedule, job.workspace, worker)
    cdef Py_ssize_t item, at, i, index
    cdef float* line
    for item in range(start, end):
        line = job.source + item // job.inner * job.length * job.inner + item % job.inner
        select_line(job, line, held)
        at = item // job.inner * job.count * job.inner + item % job.inner
        for i in range(job.count):
            index = <uint32_t> held[i]
            if job.values != NULL:
                job.values[at + i * job.inner] = line[index * job.inner]
            if job.places != NULL:
                job.places[at + i * job.inner] = index


def top_k(
    cnp.ndarray source not None, cnp.ndarray values, cnp.ndarray places, tuple shape not None,
    Py_ssize_t count, bint largest,
):
    """Write the best `count` float32 in order, and their int64 indices. Either result may be None."""
    cdef Context context
    cdef TopJob job
    cdef Py_ssize_t outer
    outer, job.length, job.inner = shape
    if not 1 <= count <= job.length <= 2**32:
        raise ValueError(f"cannot select {count} of {job.length} values")
    open_context(&context)
    job.kernels, job.count, job.largest = nn_kernels(&context).reduce, count, largest
    job.source = floats_of(source, outer * job.length * job.inner)
    job.values = floats_of(values, outer * count * job.inner)
    job.places = places_of(places, outer * count * job.inner)
    job.schedule = schedule_with_scratch(
        &context, outer * job.inner, TOP_NS_PER_VALUE * job.length + TOP_NS_PER_RESULT * count,
        8.0 * min(2 * count, job.length),
    )
    job.workspace = reserve(&context, workspace_for(&job.schedule))
    check(&context)
    with nogil:
        run_schedule(&job.schedule, &context, select_lines, &job)
    release(job.workspace)
    check(&context)
