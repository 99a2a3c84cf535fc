"""Finds each descriptor's nearest in another set, and the reverse, from one block of distances at a time."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.string cimport memcpy

from fastops._kernels.core.caches cimport L2_BYTES
from fastops._kernels.core.context cimport Context, View, divide_up, round_up
from fastops._kernels.core.drivers cimport check, open_context, release, reserve, view_of
from fastops._kernels.core.micro.convert cimport F32, F64, I32, Type, size_of
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.measure.descriptor_match cimport DescriptorMatchPlan
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.micro.descriptor_match cimport MOST_COLUMNS, MR, PANEL, PanelSearch
from fastops._kernels.tensor.dispatch cimport tensor_kernels


cdef enum:
    MATCH_BLOCK_BYTES = L2_BYTES // 2  # of `a`, which stay in the cache while the panels of `b` go by
    LEAST_BLOCK_ROWS = 64  # however long they are: each block packs every panel anew
    # Estimates, in steps of one value against one panel, each of which takes about a nanosecond.
    STEPS_TO_KEEP_ROW = 8
    STEPS_TO_PACK_VALUE = 8

cdef struct Matches:  # the best so far of every row, and then of every column
    double* distances
    Py_ssize_t* indices

cdef struct MatchJob:
    DescriptorMatchPlan* plan
    Context* context
    char* a
    char* b
    char* panels  # one for each worker
    Matches first, further  # those of worker 0, which are the result, and of each other worker in turn


cdef void carve_match(MatchJob* job, DescriptorMatchPlan* plan, Workspace* workspace) noexcept nogil:
    cdef double further = (plan.schedule.threads - 1.0) * (plan.rows + plan.columns)
    job.panels = carve(workspace, <double> plan.schedule.threads * plan.depth * <int> PANEL)
    job.further.distances = <double*> carve(workspace, further * sizeof(double))
    job.further.indices = <Py_ssize_t*> carve(workspace, further * sizeof(Py_ssize_t))


cdef inline Matches matches_of(MatchJob* job, int worker) noexcept nogil:
    if worker == 0:
        return job.first
    cdef Py_ssize_t at = (worker - 1) * (job.plan.rows + job.plan.columns)
    return Matches(job.further.distances + at, job.further.indices + at)


cdef inline void offer_match(Matches best, Py_ssize_t at, double distance, Py_ssize_t index) noexcept nogil:
    """Replace a match by one that is nearer, or as near with a lower index."""
    if distance < best.distances[at] or (distance == best.distances[at] and index < best.indices[at]):
        best.distances[at], best.indices[at] = distance, index


cdef void pack_panel(MatchJob* job, Py_ssize_t first, Py_ssize_t count, char* panel) noexcept nogil:
    """Transpose `count` descriptors of `b` into a panel. Spare columns repeat the last, and lose ties."""
    cdef Py_ssize_t size = job.plan.size, depth = job.plan.depth, k, x
    tensor_kernels(job.context).transpose.by_size[size](
        job.b + first * depth * size, depth, panel, PANEL // size, count, depth
    )
    for x in range(count, PANEL // size):
        for k in range(depth):
            memcpy(panel + k * PANEL + x * size, panel + k * PANEL + (count - 1) * size, size)


cdef void search_blocks(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    """Search each block of `a` in a range against its panel of `b`, and update the worker's matches."""
    cdef MatchJob* job = <MatchJob*> argument
    cdef DescriptorMatchPlan* plan = job.plan
    cdef Matches best = matches_of(job, worker)
    cdef double found[<int> MOST_COLUMNS]
    cdef Py_ssize_t rows[<int> MOST_COLUMNS]
    cdef Py_ssize_t width = PANEL // plan.size, item, top, first, count, x
    cdef char* panel = job.panels + worker * plan.depth * PANEL
    cdef PanelSearch search
    for item in range(start, end):
        top, first = item // plan.panels * plan.block_rows, item % plan.panels * width
        count = min(width, plan.columns - first)
        pack_panel(job, first, count, panel)
        search = PanelSearch(
            job.a + top * plan.depth * plan.size, panel, min(plan.block_rows, plan.rows - top), plan.depth,
            first, best.distances + top, best.indices + top, &found[0], &rows[0],
        )
        plan.nearest(&search)
        for x in range(count):
            offer_match(best, plan.rows + first + x, found[x], top + rows[x])


cdef void prepare_descriptor_match(
    DescriptorMatchPlan* plan, Context* context, Type kind, Py_ssize_t rows, Py_ssize_t columns,
    Py_ssize_t depth,
) noexcept nogil:
    """Plan for `rows` descriptors in `a` and `columns` in `b`, each of `depth` values: F32, F64 or I32."""
    cdef Py_ssize_t size = size_of(kind), steps = depth + STEPS_TO_KEEP_ROW
    cdef Workspace workspace = measuring()
    cdef MatchJob job
    plan.nearest = measure_kernels(context).descriptor_match.nearest[<int> kind]
    plan.rows, plan.columns, plan.depth, plan.size = rows, columns, depth, size
    plan.block_rows = round_up(max(MATCH_BLOCK_BYTES // (steps * size) + 1, LEAST_BLOCK_ROWS), MR)
    plan.panels = divide_up(columns, PANEL // size)
    plan.schedule = schedule_for(
        context, divide_up(rows, plan.block_rows) * plan.panels,
        <double> (min(plan.block_rows, rows) + STEPS_TO_PACK_VALUE) * steps,
    )
    carve_match(&job, plan, &workspace)
    plan.workspace = workspace.size


cdef void run_descriptor_match(
    DescriptorMatchPlan* plan, Context* context, char* a, char* b, double* distances, Py_ssize_t* indices,
    char* workspace,
) noexcept nogil:
    """Find the distance to the nearest of the other set and its index, for the rows of `a` and then of `b`.

    Floats give squared L2 distances, and int32 Hamming distances. If none is finite the index is -1.
    """
    cdef Workspace parts = within(workspace)
    cdef MatchJob job
    cdef Matches best
    cdef Py_ssize_t count = plan.rows + plan.columns, i
    cdef int worker
    job.plan, job.context, job.a, job.b, job.first = plan, context, a, b, Matches(distances, indices)
    carve_match(&job, plan, &parts)
    for worker in range(plan.schedule.threads):
        best = matches_of(&job, worker)
        for i in range(count):
            best.distances[i], best.indices[i] = INFINITY, -1
    run_schedule(&plan.schedule, context, search_blocks, &job)
    for worker in range(1, plan.schedule.threads):
        best = matches_of(&job, worker)
        for i in range(count):
            offer_match(job.first, i, best.distances[i], best.indices[i])


def nearest_descriptors(cnp.ndarray a not None, cnp.ndarray b not None):
    """Return the distances and indices that `run_descriptor_match` finds for two matrices."""
    cdef Context context
    cdef View left, right
    cdef DescriptorMatchPlan plan
    view_of(a, &left)
    view_of(b, &right)
    if not (cnp.PyArray_ISCARRAY_RO(a) and cnp.PyArray_ISCARRAY_RO(b) and left.ndim == right.ndim == 2):
        raise ValueError("the arrays must be contiguous, native matrices")
    if left.kind != right.kind or left.kind not in (F32, F64, I32) or left.shape[1] != right.shape[1]:
        raise ValueError("the arrays must agree in their columns and dtype")
    cdef cnp.npy_intp count = left.shape[0] + right.shape[0]
    cdef cnp.ndarray distances = cnp.PyArray_EMPTY(1, &count, cnp.NPY_DOUBLE, 0)
    cdef cnp.ndarray indices = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INTP, 0)
    open_context(&context)
    prepare_descriptor_match(&plan, &context, left.kind, left.shape[0], right.shape[0], left.shape[1])
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            run_descriptor_match(
                &plan, &context, left.data, right.data, <double*> cnp.PyArray_DATA(distances),
                <Py_ssize_t*> cnp.PyArray_DATA(indices), workspace,
            )
    release(workspace)
    check(&context)
    return distances, indices
