"""Scaled dot-product attention, one panel of queries at a time, so that the scores never leave the cache."""

cimport numpy as cnp
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, exp
from libc.string cimport memset

from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport (
    active_context, allocate, check, for_ranges, keep_going, open_context, release, threads_for, view_of,
)
from fastops._kernels.core.micro.convert cimport F32
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.attention cimport MOST_QUERIES, AttentionKernels, Panel
from fastops._kernels.tensor.dispatch cimport tensor_kernels


cdef enum:
    LONG_ATTENTION_SUM = 32768  # keys, after which the float32 sums are put aside in float64
    KEYS = 128  # in a block, at most

cdef struct AttentionJob:
    Context* context
    AttentionKernels* kernels
    View query, key, value, out, mask  # the mask's data is NULL if there is none
    float scale, least
    Py_ssize_t vectors, panels, block  # of one head's queries; keys in a block
    float* scratch
    double* carried  # for each thread, what `carry_attention` has put aside; NULL unless the sums are long
    Py_ssize_t scratch_step


cdef inline float* row_of(View* view, Py_ssize_t head, Py_ssize_t row) noexcept nogil:
    """`head` counts through the batch."""
    cdef Py_ssize_t at = head // view.shape[1] * view.strides[0] + head % view.shape[1] * view.strides[1]
    return <float*> (view.data + at + row * view.strides[2])


cdef void copy_mask(View* mask, char* row, Py_ssize_t count, float* target) noexcept nogil:
    cdef Py_ssize_t step = mask.strides[3], x
    if mask.kind == F32:
        for x in range(count):
            target[x] = (<float*> (row + x * step))[0]
    elif step == 1:  # which compilers vectorize
        for x in range(count):
            target[x] = 0 if row[x] else -INFINITY
    else:
        for x in range(count):
            target[x] = 0 if row[x * step] else -INFINITY


cdef void place_mask(
    AttentionJob* job, Panel* panel, char* corner, Py_ssize_t queries, float* spare
) noexcept nogil:
    cdef Py_ssize_t step = job.mask.strides[2], y
    cdef float* rows = <float*> corner
    panel.masked = step != 0
    if job.mask.kind != F32 or job.mask.strides[3] != sizeof(float):
        for y in range(queries if panel.masked else 1):
            copy_mask(&job.mask, corner + y * step, panel.count, spare + y * panel.count)
        rows, step = spare, panel.count * sizeof(float)
    panel.key_mask, panel.mask_step = rows, 1
    if panel.masked:
        tensor_kernels(job.context).transpose.by_size[4](
            rows, step // 4, panel.scores, panel.vectors * job.kernels.lanes, queries, panel.count
        )


cdef void carry_attention(Panel* panel, Py_ssize_t width, double* carried, bint back) noexcept nogil:
    """Move the panel's sums so far into `carried`, or with `back` move those into the panel.

    `carried` has a row for each of the panel's `sums`, one for `total`, and one for their `top`.
    """
    cdef double* tops = carried + (panel.value_depth + 1) * width
    cdef double fading, whole
    cdef float* part
    cdef Py_ssize_t i, row
    for i in range(width):
        fading, tops[i] = exp(min(tops[i] - panel.top[i], 0)), panel.top[i]
        for row in range(panel.value_depth + 1):
            part = panel.sums + row * width + i if row < panel.value_depth else &panel.total[i]
            whole = carried[row * width + i] * fading + part[0]
            carried[row * width + i] = 0 if back else whole
            part[0] = <float> whole if back else 0


cdef void attend_panel(AttentionJob* job, Py_ssize_t head, Py_ssize_t place, int worker) noexcept nogil:
    cdef Py_ssize_t lanes = job.kernels.lanes, keys = job.key.shape[2], key = 0, i
    cdef Py_ssize_t first = place * job.vectors // job.panels * lanes
    cdef Py_ssize_t width = (place + 1) * job.vectors // job.panels * lanes - first
    cdef Py_ssize_t queries = min(width, job.query.shape[2] - first)
    cdef float zero = 0
    cdef Panel panel
    panel.vectors, panel.depth, panel.value_depth = width // lanes, job.key.shape[3], job.value.shape[3]
    panel.key_step, panel.value_step = job.key.strides[2] // 4, job.value.strides[2] // 4
    panel.scale, panel.masked, panel.key_mask, panel.mask_step = job.scale, False, &zero, 0
    panel.queries = job.scratch + worker * job.scratch_step
    panel.sums = panel.queries + panel.depth * width
    panel.scores = panel.sums + panel.value_depth * width
    for i in range(width):
        panel.top[i], panel.total[i] = -FLT_MAX, 0
    if queries < width:  # what was left in the spare lanes might be denormal, and slow
        memset(panel.queries, 0, panel.depth * width * sizeof(float))
    memset(panel.sums, 0, panel.value_depth * width * sizeof(float))
    tensor_kernels(job.context).transpose.by_size[4](
        row_of(&job.query, head, first), job.query.strides[2] // 4, panel.queries, width, queries, panel.depth
    )
    cdef Py_ssize_t terms = 0  # added in float32
    cdef double* carried = job.carried
    if carried != NULL:
        carried += worker * (panel.value_depth + 2) * <int> MOST_QUERIES
        memset(carried, 0, (panel.value_depth + 2) * width * sizeof(double))
    while key < keys and (key == 0 or keep_going(job.context, worker)):
        panel.count = min(job.block, keys - key)
        panel.keys, panel.values = row_of(&job.key, head, key), row_of(&job.value, head, key)
        if job.mask.data != NULL:
            place_mask(
                job, &panel, <char*> row_of(&job.mask, head, first) + key * job.mask.strides[3], queries,
                panel.scores + job.block * width,
            )
        job.kernels.absorb(&panel)
        key, terms = key + panel.count, terms + panel.count
        if carried != NULL and (terms >= LONG_ATTENTION_SUM or key == keys):
            carry_attention(&panel, width, carried, key == keys)
            terms = 0
    job.kernels.normalize(&panel, job.least)
    tensor_kernels(job.context).transpose.by_size[4](
        panel.sums, width, row_of(&job.out, head, first), job.out.strides[2] // 4, panel.value_depth, queries
    )


cdef void attend_panels(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef AttentionJob* job = <AttentionJob*> argument
    cdef Py_ssize_t item
    for item in range(start, end):
        attend_panel(job, item // job.panels, item % job.panels, worker)


cdef void run_attention(AttentionJob* job) noexcept nogil:
    cdef Py_ssize_t keys = job.key.shape[2], depths = job.key.shape[3] + job.value.shape[3]
    job.vectors = divide_up(job.query.shape[2], job.kernels.lanes)
    job.panels = divide_up(job.vectors, job.kernels.most_vectors)
    job.block = divide_up(keys, max(divide_up(keys, KEYS), 1))
    cdef Py_ssize_t count = job.out.shape[0] * job.out.shape[1] * job.panels
    cdef double each = 100 + 0.25 * job.vectors / job.panels * (keys + 8.0) * (depths + 16.0)
    cdef double floats = (depths + 2.0 * job.block) * <int> MOST_QUERIES
    cdef int threads = threads_for(job.context, count * each)
    job.scratch = <float*> allocate(job.context, threads * floats * 4)
    job.carried = NULL
    if keys > LONG_ATTENTION_SUM:
        job.carried = <double*> allocate(
            job.context, 8.0 * threads * (job.value.shape[3] + 2) * <int> MOST_QUERIES
        )
    if not job.context.out_of_memory:
        job.scratch_step = <Py_ssize_t> floats
        for_ranges(job.context, attend_panels, job, count, each)
    release(<char*> job.carried)
    release(<char*> job.scratch)


cdef int view_heads(
    cnp.ndarray array, View* view, View* model, Py_ssize_t rows, Py_ssize_t columns
) except -1:
    view_of(array, view)
    if view.ndim != 4 or view.swapped or not view.aligned:
        raise ValueError("the arrays must have four axes, and be aligned and native")
    if view.shape[0] != model.shape[0] or view.shape[1] != model.shape[1]:
        raise ValueError("the arrays must have the same batch and heads")
    if 0 <= rows != view.shape[2] or 0 <= columns != view.shape[3]:
        raise ValueError("the arrays' tokens and depths do not match")
    return 0


cdef inline bint has_rows(View* view) noexcept:
    return view.kind == F32 and (view.strides[3] == 4 or view.shape[3] <= 1 or view.shape[2] == 0)


def attend(
    cnp.ndarray query not None, cnp.ndarray key not None, cnp.ndarray value not None, cnp.ndarray mask,
    float scale, bint empty_rows_are_zero, cnp.ndarray out not None,
):
    """All are (batch, heads, rows, columns), with any strides between rows. `out` overlaps no other.

    The mask is float32 or boolean, and its rows too may have any stride.
    """
    cdef Context context
    cdef AttentionJob job
    open_context(&context)
    view_heads(query, &job.query, &job.query, -1, -1)
    view_heads(key, &job.key, &job.query, -1, job.query.shape[3])
    view_heads(value, &job.value, &job.query, job.key.shape[2], -1)
    view_heads(out, &job.out, &job.query, job.query.shape[2], job.value.shape[3])
    job.mask.data = NULL
    if mask is not None:
        view_heads(mask, &job.mask, &job.query, job.query.shape[2], job.key.shape[2])
        if job.mask.kind != F32 and cnp.PyArray_TYPE(mask) != cnp.NPY_BOOL:
            raise TypeError("the mask must be float32 or boolean")
    if cnp.PyArray_SIZE(out) == 0:
        return
    if not (has_rows(&job.query) and has_rows(&job.key) and has_rows(&job.value) and has_rows(&job.out)):
        raise ValueError("the arrays must be float32, with contiguous rows")
    if not cnp.PyArray_ISWRITEABLE(out):
        raise ValueError("out is read-only")
    job.context, job.kernels = &context, nn_kernels(active_context()).attention
    job.scale, job.least = scale, empty_rows_are_zero or job.key.shape[2] == 0
    with nogil:
        run_attention(&job)
    check(&context)
