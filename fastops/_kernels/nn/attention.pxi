"""Scaled dot-product attention, one panel of queries at a time, so that the scores never leave the cache."""

cimport numpy as cnp
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, exp
from libc.string cimport memset

from fastops._kernels.core.caches cimport L1_BYTES
from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport check, keep_going, open_context, release, reserve, view_of
from fastops._kernels.core.micro.convert cimport F32
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.core.workspace cimport Workspace, carve, carve_zeros, measuring, within
from fastops._kernels.nn.attention cimport AttentionArrays, AttentionPlan
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.attention cimport MOST_QUERIES, QueryPanel
from fastops._kernels.tensor.dispatch cimport tensor_kernels
from fastops._kernels.tensor.micro.transpose cimport Transpose

# Estimates, which only decide the number of threads.
cdef double ATTENTION_NS_PER_PANEL = 100
cdef double ATTENTION_NS_PER_VECTOR = 0.25  # of multiply-adds
cdef double TRANSPOSES_AS_KEYS = 8  # moving a panel in and out costs as much as this many keys
cdef double SOFTMAX_AS_DEPTH = 16  # and a score's exponential as much as this many multiply-adds

cdef enum:
    FEW_QUERIES = 3  # so few would leave most of a panel's lanes idle, so they go one by one
    LONG_ATTENTION_SUM = 32768  # keys, after which the float32 sums are put aside in float64
    MOST_BLOCK_KEYS = <int> L1_BYTES // (4 * <int> MOST_QUERIES)  # whose scores fill the first-level cache

cdef struct AttentionJob:
    AttentionPlan* plan
    AttentionArrays* arrays
    Context* context
    Transpose transpose
    float* panels  # for each worker: queries, sums, scores, and a block of the mask
    double* carried  # for each worker, what `carry_attention` has put aside; NULL unless the sums are long


cdef inline void carve_query_panels(AttentionJob* job, Workspace* workspace) noexcept nogil:
    """Give the job its workers' panels and float64 sums."""
    cdef AttentionPlan* plan = job.plan
    cdef double size = plan.schedule.threads * plan.panel_floats * sizeof(float)
    # A mask leaves the scores' spare lanes as they were, and a denormal there would be slow.
    job.panels = <float*> (carve_zeros(workspace, size) if plan.masked else carve(workspace, size))
    job.carried = NULL
    if plan.carried_doubles:
        job.carried = <double*> carve(
            workspace, plan.schedule.threads * plan.carried_doubles * sizeof(double)
        )


cdef void prepare_attention(
    AttentionPlan* plan, Context* context, AttentionArrays* arrays, float scale, bint empty_rows_are_zero
) noexcept nogil:
    """Plan attention for arrays of these shapes, whose result is not empty.

    A query whose scores are all -inf gives NaN, or zeros with `empty_rows_are_zero`.
    """
    cdef Py_ssize_t keys = arrays.key.shape[2], value_depth = arrays.value.shape[3]
    cdef Py_ssize_t depths = arrays.key.shape[3] + value_depth
    cdef Workspace workspace = measuring()
    cdef AttentionJob job
    plan.kernels, plan.masked = nn_kernels(context).attention, arrays.mask.ndim != 0
    plan.scale, plan.least_total = scale, empty_rows_are_zero or keys == 0
    plan.vectors = divide_up(arrays.query.shape[2], plan.kernels.lanes)
    plan.panels = divide_up(plan.vectors, plan.kernels.most_vectors)
    plan.block = divide_up(keys, max(divide_up(keys, MOST_BLOCK_KEYS), 1))
    plan.panel_floats = (depths + 2.0 * plan.block) * <int> MOST_QUERIES
    plan.carried_doubles = (value_depth + 2.0) * <int> MOST_QUERIES if keys > LONG_ATTENTION_SUM else 0
    cdef double products = (keys + TRANSPOSES_AS_KEYS) * (depths + SOFTMAX_AS_DEPTH)
    plan.schedule = schedule_for(
        context, arrays.out.shape[0] * arrays.out.shape[1] * plan.panels,
        ATTENTION_NS_PER_PANEL + ATTENTION_NS_PER_VECTOR * plan.vectors / plan.panels * products,
    )
    job.plan = plan
    carve_query_panels(&job, &workspace)
    plan.workspace = workspace.size


cdef inline float* head_row(View* view, Py_ssize_t head, Py_ssize_t row) noexcept nogil:
    """Return the start of a row of a head. `head` counts through the batch."""
    cdef Py_ssize_t at = head // view.shape[1] * view.strides[0] + head % view.shape[1] * view.strides[1]
    return <float*> (view.data + at + row * view.strides[2])


cdef void copy_mask(View* mask, char* row, Py_ssize_t count, float* target) noexcept nogil:
    """Write `count` values of a row of the mask as the floats to add to the scores."""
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
    AttentionJob* job, QueryPanel* panel, char* corner, Py_ssize_t queries, float* spare
) noexcept nogil:
    """Give the panel the block of the mask from `corner` on, through `spare` unless it is rows of floats.

    A mask that is the same for all queries becomes `key_mask`. Any other is transposed into `scores`.
    """
    cdef View* mask = &job.arrays.mask
    cdef Py_ssize_t step = mask.strides[2], width = panel.vectors * job.plan.kernels.lanes, y
    cdef float* rows = <float*> corner
    panel.masked = step != 0
    if mask.kind != F32 or mask.strides[3] != sizeof(float):
        for y in range(queries if panel.masked else 1):
            copy_mask(mask, corner + y * step, panel.count, spare + y * panel.count)
        rows, step = spare, panel.count * sizeof(float)
    panel.key_mask, panel.mask_step = rows, 1
    if panel.masked:
        job.transpose(rows, step // 4, panel.scores, width, queries, panel.count)


cdef void carry_attention(QueryPanel* panel, Py_ssize_t width, double* carried, bint back) noexcept nogil:
    """Move the panel's sums so far into `carried`, or with `back` move those into the panel.

    `carried` has a row for each of the panel's `sums`, one for `total`, and one for their `maximum`.
    """
    cdef double* maxima = carried + (panel.value_depth + 1) * width
    cdef double correction, whole
    cdef float* part
    cdef Py_ssize_t i, row
    for i in range(width):
        correction, maxima[i] = exp(min(maxima[i] - panel.maximum[i], 0)), panel.maximum[i]
        for row in range(panel.value_depth + 1):
            part = panel.sums + row * width + i if row < panel.value_depth else &panel.total[i]
            whole = carried[row * width + i] * correction + part[0]
            carried[row * width + i] = 0 if back else whole
            part[0] = <float> whole if back else 0


cdef inline void begin_query_panel(
    AttentionJob* job, QueryPanel* panel, float* rows, Py_ssize_t queries, Py_ssize_t width, int worker
) noexcept nogil:
    """Set up a panel of `width` lanes that has seen no key, for the `queries` from `rows` on."""
    cdef AttentionArrays* arrays = job.arrays
    cdef Py_ssize_t i
    panel.vectors, panel.scale = width // job.plan.kernels.lanes, job.plan.scale
    panel.depth, panel.value_depth = arrays.key.shape[3], arrays.value.shape[3]
    panel.key_step, panel.value_step = arrays.key.strides[2] // 4, arrays.value.strides[2] // 4
    panel.queries = job.panels + worker * <Py_ssize_t> job.plan.panel_floats
    panel.sums = panel.queries + panel.depth * width
    panel.scores = panel.sums + panel.value_depth * width
    for i in range(width):
        panel.maximum[i], panel.total[i] = -FLT_MAX, 0
    if queries < width:  # what was left in the spare lanes might be denormal, and slow
        memset(panel.queries, 0, panel.depth * width * sizeof(float))
    memset(panel.sums, 0, panel.value_depth * width * sizeof(float))
    job.transpose(rows, arrays.query.strides[2] // 4, panel.queries, width, queries, panel.depth)


cdef inline void attend_keys(
    AttentionJob* job, QueryPanel* panel, Py_ssize_t head, Py_ssize_t first, Py_ssize_t queries, int worker
) noexcept nogil:
    """Take all keys and values of a head into the panel of its `queries` from `first` on, block by block."""
    cdef AttentionArrays* arrays = job.arrays
    cdef Py_ssize_t keys = arrays.key.shape[2], width = panel.vectors * job.plan.kernels.lanes, key = 0
    cdef Py_ssize_t terms = 0  # added in float32
    cdef double* carried = job.carried
    cdef char* corner
    if carried != NULL:
        carried += worker * <Py_ssize_t> job.plan.carried_doubles
        memset(carried, 0, (panel.value_depth + 2) * width * sizeof(double))
    while key < keys and (key == 0 or keep_going(job.context, worker)):
        panel.count = min(job.plan.block, keys - key)
        panel.keys, panel.values = head_row(&arrays.key, head, key), head_row(&arrays.value, head, key)
        if job.plan.masked:
            corner = <char*> head_row(&arrays.mask, head, first) + key * arrays.mask.strides[3]
            place_mask(job, panel, corner, queries, panel.scores + job.plan.block * width)
        job.plan.kernels.attend_block(panel)
        key, terms = key + panel.count, terms + panel.count
        if carried != NULL and (terms >= LONG_ATTENTION_SUM or key == keys):
            carry_attention(panel, width, carried, key == keys)
            terms = 0


cdef void attend_panels(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    """Write the results of a range of panels, which count through the heads."""
    cdef AttentionJob* job = <AttentionJob*> argument
    cdef AttentionPlan* plan = job.plan
    cdef View* out = &job.arrays.out
    cdef Py_ssize_t item, head, place, first, width, queries
    cdef float zero = 0
    cdef QueryPanel panel
    panel.masked, panel.key_mask, panel.mask_step = False, &zero, 0
    for item in range(start, end):
        head, place = item // plan.panels, item % plan.panels
        first = place * plan.vectors // plan.panels * plan.kernels.lanes
        width = (place + 1) * plan.vectors // plan.panels * plan.kernels.lanes - first
        queries = min(width, out.shape[2] - first)
        begin_query_panel(job, &panel, head_row(&job.arrays.query, head, first), queries, width, worker)
        attend_keys(job, &panel, head, first, queries, worker)
        plan.kernels.divide_by_totals(&panel, plan.least_total)
        job.transpose(
            panel.sums, width, head_row(out, head, first), out.strides[2] // 4, panel.value_depth, queries
        )


cdef inline void attend_head(AttentionJob* job, QueryPanel* panel, Py_ssize_t head) noexcept nogil:
    """Sum the weighted values in a head's rows of the result. Its queries take turns on each block."""
    cdef AttentionArrays* arrays = job.arrays
    cdef Py_ssize_t keys = arrays.key.shape[2], key = 0, query
    cdef char* corner
    while key < keys:
        panel.count = min(job.plan.block, keys - key)
        panel.keys, panel.values = head_row(&arrays.key, head, key), head_row(&arrays.value, head, key)
        for query in range(arrays.out.shape[2]):
            panel.queries = head_row(&arrays.query, head, query)
            panel.sums = head_row(&arrays.out, head, query)
            if job.plan.masked:
                corner = <char*> head_row(&arrays.mask, head, query) + key * arrays.mask.strides[3]
                copy_mask(&arrays.mask, corner, panel.count, panel.scores)
            else:
                memset(panel.scores, 0, panel.count * sizeof(float))
            job.plan.kernels.attend_alone(panel, query)
        key += panel.count


cdef void attend_heads(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    """Write the results of a range of heads that have FEW_QUERIES, as in the generation of a token."""
    cdef AttentionJob* job = <AttentionJob*> argument
    cdef AttentionArrays* arrays = job.arrays
    cdef float scores[MOST_BLOCK_KEYS]
    cdef Py_ssize_t head, query, x
    cdef float share
    cdef float* sums
    cdef QueryPanel panel
    panel.scores, panel.scale = &scores[0], job.plan.scale
    panel.depth, panel.value_depth = arrays.key.shape[3], arrays.value.shape[3]
    panel.key_step, panel.value_step = arrays.key.strides[2] // 4, arrays.value.strides[2] // 4
    for head in range(start, end):
        for query in range(arrays.out.shape[2]):
            panel.maximum[query], panel.total[query] = -FLT_MAX, 0
            memset(head_row(&arrays.out, head, query), 0, panel.value_depth * sizeof(float))
        attend_head(job, &panel, head)
        for query in range(arrays.out.shape[2]):
            sums = head_row(&arrays.out, head, query)
            share = 1 / max(panel.total[query], job.plan.least_total)
            for x in range(panel.value_depth):
                sums[x] *= share


cdef void run_attention(
    AttentionPlan* plan, Context* context, AttentionArrays* arrays, char* workspace
) noexcept nogil:
    """Write the attention of arrays of the planned shapes to `arrays.out`, which overlaps no other."""
    cdef Workspace parts = within(workspace)
    cdef AttentionJob job = AttentionJob(
        plan, arrays, context, tensor_kernels(context).transpose.by_size[4], NULL, NULL
    )
    carve_query_panels(&job, &parts)
    cdef bint few = arrays.out.shape[2] <= FEW_QUERIES and plan.panels == 1 and not plan.carried_doubles
    run_schedule(&plan.schedule, context, attend_heads if few else attend_panels, &job)


cdef int view_heads(
    cnp.ndarray array, View* view, View* model, Py_ssize_t rows, Py_ssize_t columns
) except -1:
    """View an array with the batch and heads of `model`. A negative `rows` or `columns` allows any."""
    view_of(array, view)
    if view.ndim != 4 or view.swapped or not view.aligned:
        raise ValueError("the arrays must have four axes, and be aligned and native")
    if view.shape[0] != model.shape[0] or view.shape[1] != model.shape[1]:
        raise ValueError("the arrays must have the same batch and heads")
    if 0 <= rows != view.shape[2] or 0 <= columns != view.shape[3]:
        raise ValueError("the arrays' tokens and depths do not match")
    return 0


cdef inline bint has_float_rows(View* view) noexcept:
    return view.kind == F32 and (view.strides[3] == 4 or view.shape[3] <= 1 or view.shape[2] == 0)


def attend(
    cnp.ndarray query not None, cnp.ndarray key not None, cnp.ndarray value not None, cnp.ndarray mask,
    float scale, bint empty_rows_are_zero, cnp.ndarray out not None,
):
    """Write the attention to `out`, which overlaps no other array. AttentionArrays says how they lie."""
    cdef Context context
    cdef AttentionPlan plan
    cdef AttentionArrays arrays
    cdef View* model = &arrays.query
    view_heads(query, model, model, -1, -1)
    view_heads(key, &arrays.key, model, -1, model.shape[3])
    view_heads(value, &arrays.value, model, arrays.key.shape[2], -1)
    view_heads(out, &arrays.out, model, model.shape[2], arrays.value.shape[3])
    arrays.mask.ndim = 0
    if mask is not None:
        view_heads(mask, &arrays.mask, model, model.shape[2], arrays.key.shape[2])
        if arrays.mask.kind != F32 and cnp.PyArray_TYPE(mask) != cnp.NPY_BOOL:
            raise TypeError("the mask must be float32 or boolean")
    if cnp.PyArray_SIZE(out) == 0:
        return
    if not (
        has_float_rows(&arrays.query) and has_float_rows(&arrays.key) and has_float_rows(&arrays.value)
        and has_float_rows(&arrays.out)
    ):
        raise ValueError("the arrays must be float32, with contiguous rows")
    if not cnp.PyArray_ISWRITEABLE(out):
        raise ValueError("out is read-only")
    open_context(&context)
    prepare_attention(&plan, &context, &arrays, scale, empty_rows_are_zero)
    cdef char* workspace = reserve(&context, plan.workspace)
    check(&context)
    with nogil:
        run_attention(&plan, &context, &arrays, workspace)
    release(workspace)
    check(&context)
