"""Finds each descriptor's nearest in another set, and the reverse, from one block of distances at a time."""

cimport numpy as cnp
from libc.string cimport memcpy

from fastops._kernels.core.context cimport Context, View, divide_up, round_up
from fastops._kernels.core.drivers cimport (
    active_context, check, for_ranges, open_context, release, reserve, threads_for, view_of,
)
from fastops._kernels.core.micro.convert cimport F32, F64, I32, size_of
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.micro.descriptor_match cimport MOST_COLUMNS, PANEL, Nearest, Search
from fastops._kernels.tensor.dispatch cimport tensor_kernels

import numpy as np


cdef enum:
    BLOCK_BYTES = 1 << 18  # of `a`, which stay in the second-level cache while the panels of `b` go by
    LEAST_ROWS = 64  # in a block, however long: each block packs every panel anew

cdef struct MatchJob:
    Context* context
    Nearest nearest
    char* a
    char* b
    Py_ssize_t rows, columns, depth, size
    Py_ssize_t block, panels  # rows in a block
    char* packed  # a panel for each worker
    double* distances  # for each worker, the best of every row and then of every column
    Py_ssize_t* indices


cdef void pack(MatchJob* job, Py_ssize_t first, Py_ssize_t count, char* panel) noexcept nogil:
    """Spare columns repeat the last, and lose every tie with it."""
    cdef Py_ssize_t size = job.size, k, x
    tensor_kernels(job.context).transpose.by_size[size](
        job.b + first * job.depth * size, job.depth, panel, PANEL // size, count, job.depth
    )
    for x in range(count, PANEL // size):
        for k in range(job.depth):
            memcpy(panel + k * PANEL + x * size, panel + k * PANEL + (count - 1) * size, size)


cdef void search_blocks(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef MatchJob* job = <MatchJob*> argument
    cdef double* distances = job.distances + worker * (job.rows + job.columns)
    cdef Py_ssize_t* indices = job.indices + worker * (job.rows + job.columns)
    cdef double found[<int> MOST_COLUMNS]
    cdef Py_ssize_t rows[<int> MOST_COLUMNS]
    cdef Py_ssize_t width = PANEL // job.size, task, top, first, count, x, at
    cdef char* panel = job.packed + worker * job.depth * PANEL
    cdef Search search
    for task in range(start, end):
        top, first = task // job.panels * job.block, task % job.panels * width
        count = min(width, job.columns - first)
        pack(job, first, count, panel)
        search = Search(
            job.a + top * job.depth * job.size, panel, min(job.block, job.rows - top), job.depth, first,
            distances + top, indices + top, &found[0], &rows[0],
        )
        job.nearest(&search)
        for x in range(count):
            at = job.rows + first + x
            if found[x] < distances[at] or (found[x] == distances[at] and top + rows[x] < indices[at]):
                distances[at], indices[at] = found[x], top + rows[x]


cdef void merge_matches(MatchJob* job, int workers) noexcept nogil:
    """Into the first worker's results."""
    cdef Py_ssize_t count = job.rows + job.columns, worker, i, at
    for worker in range(1, workers):
        for i in range(count):
            at = worker * count + i
            if job.distances[at] < job.distances[i] or (
                job.distances[at] == job.distances[i] and job.indices[at] < job.indices[i]
            ):
                job.distances[i], job.indices[i] = job.distances[at], job.indices[at]


def nearest_descriptors(cnp.ndarray a not None, cnp.ndarray b not None):
    """The distance to the nearest of the other set and its index, for the rows of `a` and then those of `b`.

    Floats give squared L2 distances, and int32 Hamming distances. If none is finite the index is -1.
    """
    cdef Context context
    cdef View left, right
    cdef MatchJob job
    open_context(&context)
    view_of(a, &left)
    view_of(b, &right)
    if not (cnp.PyArray_ISCARRAY_RO(a) and cnp.PyArray_ISCARRAY_RO(b) and left.ndim == right.ndim == 2):
        raise ValueError("the arrays must be contiguous, native matrices")
    if left.kind != right.kind or left.kind not in (F32, F64, I32) or left.shape[1] != right.shape[1]:
        raise ValueError("the arrays must agree in their columns and dtype")
    job.context = &context
    job.nearest = measure_kernels(active_context()).descriptor_match.nearest[<int> left.kind]
    job.a, job.b, job.size = left.data, right.data, size_of(left.kind)
    job.rows, job.columns, job.depth = left.shape[0], right.shape[0], left.shape[1]
    job.block = round_up(max(BLOCK_BYTES // ((job.depth + 8) * job.size) + 1, LEAST_ROWS), 4)
    job.panels = divide_up(job.columns, PANEL // job.size)
    cdef Py_ssize_t tasks = divide_up(job.rows, job.block) * job.panels
    cdef double cost = (min(job.block, job.rows) + 8.0) * (job.depth + 8)
    cdef int workers = threads_for(&context, tasks * cost)
    cdef cnp.ndarray distances = np.full((workers, job.rows + job.columns), np.inf)
    cdef cnp.ndarray indices = np.full((workers, job.rows + job.columns), -1, np.intp)
    job.distances, job.indices = <double*> distances.data, <Py_ssize_t*> indices.data
    with nogil:
        job.packed = reserve(&context, 1.0 * workers * job.depth * PANEL)
        if job.packed != NULL:
            for_ranges(&context, search_blocks, &job, tasks, cost)
            merge_matches(&job, workers)
        release(job.packed)
    check(&context)
    return distances[0], indices[0]
