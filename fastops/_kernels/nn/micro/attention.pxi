"""Attention for a panel of queries, with a softmax that takes the keys a block at a time."""

from libc.math cimport INFINITY

from fastops._kernels.nn.micro.attention cimport MOST_QUERIES, AttentionKernels, QueryPanel
from fastops._kernels.simd.masked cimport load, load_or, splatf, store
from fastops._kernels.simd.math cimport exp_of_negative
from fastops._kernels.simd.prefetch cimport prefetch_far
from fastops._kernels.simd.vector cimport (
    FLOATS, REGISTERS, Vec, max_nan, splat, vfma, vlargest, vload, vmax, vstore, vsum,
)


cdef enum:
    KEY_ROWS = 6
    QUERY_VECTORS = 4  # at most; as in a matrix product, 6 x 4 sums suit 32 registers and 6 x 2 suit 16
    ATTENTION_LINE_FLOATS = 16
    CHAINS = 4  # independent sums of one query, which hide the latency of their additions


cdef inline void attention_product(
    float* left, Py_ssize_t row_step, Py_ssize_t step, float* right, Py_ssize_t depth,
    Vec[float] total[][QUERY_VECTORS], int rows, int vectors,
) noexcept nogil:
    """Set total[r] to the sum over k of left[r * row_step + k * step] * row k of `right`."""
    cdef Vec[float] column[QUERY_VECTORS]
    cdef Vec[float] value
    cdef Py_ssize_t _, r, j
    for r in range(rows):
        for j in range(vectors):
            total[r][j] = splatf(0)
    for _ in range(depth):
        for j in range(vectors):
            column[j] = vload(right + j * FLOATS)
        for r in range(rows):
            value = splat(left[r * row_step])
            for j in range(vectors):
                total[r][j] = vfma(value, column[j], total[r][j])
        left, right = left + step, right + vectors * FLOATS


cdef inline void score_keys(QueryPanel* panel, Py_ssize_t key, int rows, int vectors) noexcept nogil:
    """Write the scaled and masked scores of `rows` keys from `key` on."""
    cdef Vec[float] total[KEY_ROWS][QUERY_VECTORS]
    cdef Vec[float] scale, mask
    cdef float* keys = panel.keys + key * panel.key_step
    cdef float* scores = panel.scores + key * vectors * FLOATS
    cdef Py_ssize_t r, j, x = 0
    while x < panel.depth:  # rows this far apart are no stream to the CPU's own prefetcher
        for r in range(rows):
            prefetch_far(keys + (r + 2 * KEY_ROWS) * panel.key_step + x)
            prefetch_far(panel.values + (key + r) * panel.value_step + x)
        x += ATTENTION_LINE_FLOATS
    attention_product(keys, panel.key_step, 1, panel.queries, panel.depth, total, rows, vectors)
    scale = splatf(panel.scale)
    if panel.masked:
        for r in range(rows):
            for j in range(vectors):
                x = (r * vectors + j) * FLOATS
                vstore(scores + x, vfma(total[r][j], scale, vload(scores + x)))
    else:
        for r in range(rows):
            mask = splatf(panel.key_mask[(key + r) * panel.mask_step])
            for j in range(vectors):
                vstore(scores + (r * vectors + j) * FLOATS, vfma(total[r][j], scale, mask))


cdef inline void raise_maxima(QueryPanel* panel, Vec[float]* maximum, int vectors) noexcept nogil:
    """Find each query's largest score, this block's included. It may pass over a NaN."""
    cdef float* scores = panel.scores
    cdef Py_ssize_t count = panel.count, key, j
    for j in range(vectors):
        maximum[j] = vload(&panel.maximum[j * FLOATS])
    for key in range(count):
        for j in range(vectors):
            maximum[j] = vmax(maximum[j], vload(scores + (key * vectors + j) * FLOATS))


cdef inline void exponentiate_scores(
    QueryPanel* panel, Vec[float]* maximum, Vec[float]* total, int vectors
) noexcept nogil:
    """Replace each score by exp(score - maximum), and sum each query's into `total`."""
    cdef Vec[float] value
    cdef float* scores = panel.scores
    cdef Py_ssize_t count = panel.count, key, j
    for j in range(vectors):
        total[j] = splatf(0)
    for key in range(count):
        for j in range(vectors):
            value = exp_of_negative(vload(scores + (key * vectors + j) * FLOATS) - maximum[j])
            vstore(scores + (key * vectors + j) * FLOATS, value)
            total[j] = total[j] + value


cdef inline void update_totals(
    QueryPanel* panel, Vec[float]* maximum, Vec[float]* total, float* correction, int vectors
) noexcept nogil:
    """Move the panel to the new `maximum`, and add the block's `total` to the corrected earlier one."""
    cdef Vec[float] value
    cdef Py_ssize_t j
    for j in range(vectors):
        value = exp_of_negative(vload(&panel.maximum[j * FLOATS]) - maximum[j])
        vstore(correction + j * FLOATS, value)
        vstore(&panel.maximum[j * FLOATS], maximum[j])
        vstore(&panel.total[j * FLOATS], vfma(vload(&panel.total[j * FLOATS]), value, total[j]))


cdef inline void online_softmax(QueryPanel* panel, float* correction, int vectors) noexcept nogil:
    """Turn the block's scores into weights, in place, and bring `panel.maximum` and `panel.total` up to date.

    A weight is exp(score - maximum), by the largest score so far. `correction` gets each query's
    exp(old maximum - new maximum), by which the caller must multiply its earlier sums. A NaN among a
    query's scores makes its total NaN.
    """
    cdef Vec[float] maximum[QUERY_VECTORS]
    cdef Vec[float] total[QUERY_VECTORS]
    raise_maxima(panel, maximum, vectors)
    exponentiate_scores(panel, maximum, total, vectors)
    update_totals(panel, maximum, total, correction, vectors)


cdef inline void add_weighted_values(
    QueryPanel* panel, Py_ssize_t first, float* correction, int rows, int vectors
) noexcept nogil:
    """Correct `rows` of the panel's sums from `first` on, and add the block's weighted values to them."""
    cdef Vec[float] total[KEY_ROWS][QUERY_VECTORS]
    cdef float* sums = panel.sums + first * vectors * FLOATS
    cdef Py_ssize_t r, j, x
    attention_product(
        panel.values + first, 1, panel.value_step, panel.scores, panel.count, total, rows, vectors
    )
    for r in range(rows):
        for j in range(vectors):
            x = (r * vectors + j) * FLOATS
            vstore(sums + x, vfma(vload(sums + x), vload(correction + j * FLOATS), total[r][j]))


cdef inline bint takes_six(Py_ssize_t left) noexcept nogil:
    """Whether the next tile has six rows. Two tiles of four are quicker than one of six and single rows."""
    return left >= KEY_ROWS and left != 8 and left != 9


cdef inline void attend_block_with(QueryPanel* panel, int vectors) noexcept nogil:
    cdef float correction[MOST_QUERIES]
    cdef Py_ssize_t row = 0
    while takes_six(panel.count - row):
        score_keys(panel, row, KEY_ROWS, vectors)
        row += KEY_ROWS
    while row + 4 <= panel.count:
        score_keys(panel, row, 4, vectors)
        row += 4
    for row in range(row, panel.count):
        score_keys(panel, row, 1, vectors)
    online_softmax(panel, correction, vectors)
    row = 0
    while takes_six(panel.value_depth - row):
        add_weighted_values(panel, row, correction, KEY_ROWS, vectors)
        row += KEY_ROWS
    while row + 4 <= panel.value_depth:
        add_weighted_values(panel, row, correction, 4, vectors)
        row += 4
    for row in range(row, panel.value_depth):
        add_weighted_values(panel, row, correction, 1, vectors)


cdef void attend_block(QueryPanel* panel) noexcept nogil:
    """Take `count` more keys and values into `maximum`, `total` and `sums`. No lane depends on another."""
    if <int> REGISTERS == 32 and panel.vectors == 4:
        attend_block_with(panel, 4)
    elif <int> REGISTERS == 32 and panel.vectors == 3:
        attend_block_with(panel, 3)
    elif panel.vectors == 2:
        attend_block_with(panel, 2)
    else:
        attend_block_with(panel, 1)


cdef inline void dot_keys(QueryPanel* panel, Py_ssize_t key, int rows) noexcept nogil:
    """Add one query's scaled products with `rows` keys from `key` on to their scores."""
    cdef Vec[float] total[CHAINS]
    cdef Vec[float] query
    cdef float* keys = panel.keys + key * panel.key_step
    cdef Py_ssize_t x = 0, left, r
    for r in range(rows):
        total[r] = splatf(0)
    while x + <int> FLOATS <= panel.depth:
        query = vload(panel.queries + x)
        for r in range(rows):
            total[r] = vfma(query, vload(keys + r * panel.key_step + x), total[r])
        x += FLOATS
    left = panel.depth - x
    for r in range(rows if left else 0):
        total[r] = vfma(load(panel.queries + x, left), load(keys + r * panel.key_step + x, left), total[r])
    for r in range(rows):
        panel.scores[key + r] += vsum(total[r]) * panel.scale


cdef inline Vec[float] weigh_scores(QueryPanel* panel, Py_ssize_t query) noexcept nogil:
    """Do `online_softmax` for one query whose scores lie along the lanes, and return its correction."""
    cdef Vec[float] maximum = splatf(panel.maximum[query]), total = splatf(0), weights, correction
    cdef Py_ssize_t key = 0, count
    while key < panel.count:
        maximum = vmax(maximum, load_or(panel.scores + key, min(panel.count - key, <int> FLOATS), maximum))
        key += FLOATS
    cdef float largest = vlargest(maximum)
    key = 0
    while key < panel.count:
        count = min(panel.count - key, <int> FLOATS)
        weights = exp_of_negative(load_or(panel.scores + key, count, splatf(-INFINITY)) - splatf(largest))
        store(panel.scores + key, weights, count)
        total, key = total + weights, key + <int> FLOATS
    correction = exp_of_negative(splatf(panel.maximum[query] - largest))
    panel.maximum[query] = largest
    panel.total[query] = panel.total[query] * vlargest(correction) + vsum(total)
    return correction


cdef inline void add_value_columns(
    QueryPanel* panel, Py_ssize_t x, Vec[float] correction, int vectors, Py_ssize_t count
) noexcept nogil:
    """Correct one query's sums from `x` on, and add the weighted values. A vector has `count` lanes."""
    cdef Vec[float] total[CHAINS]
    cdef float* values = panel.values + x
    cdef Py_ssize_t key, j
    for j in range(vectors):
        total[j] = splatf(0)
    for key in range(panel.count):
        for j in range(vectors):
            total[j] = vfma(splatf(panel.scores[key]), load(values + j * FLOATS, count), total[j])
        values += panel.value_step
    for j in range(vectors):
        values = panel.sums + x + j * FLOATS
        store(values, vfma(load(values, count), correction, total[j]), count)


cdef void attend_alone(QueryPanel* panel, Py_ssize_t query) noexcept nogil:
    """Do `attend_block` for one query, with the depth along the lanes.

    `queries` and `sums` are its own rows, and `scores` holds its row of the mask.
    """
    cdef Py_ssize_t key = 0, x, r
    while key + CHAINS <= panel.count:
        x = 0
        while query == 0 and x < panel.depth:  # as in `score_keys`
            for r in range(key, key + CHAINS):
                prefetch_far(panel.keys + (r + 2 * KEY_ROWS) * panel.key_step + x)
                prefetch_far(panel.values + r * panel.value_step + x)
            x += ATTENTION_LINE_FLOATS
        dot_keys(panel, key, CHAINS)
        key += CHAINS
    for key in range(key, panel.count):
        dot_keys(panel, key, 1)
    cdef Vec[float] correction = weigh_scores(panel, query)
    x = 0
    while x + CHAINS * FLOATS <= panel.value_depth:
        add_value_columns(panel, x, correction, CHAINS, FLOATS)
        x += CHAINS * FLOATS
    while x < panel.value_depth:
        add_value_columns(panel, x, correction, 1, min(panel.value_depth - x, <int> FLOATS))
        x += FLOATS


cdef void divide_by_totals(QueryPanel* panel, float least) noexcept nogil:
    """Divide `sums` by `total`, or by `least` if that is more. A total is 0, or else at least 1."""
    cdef Vec[float] share
    cdef float* sums
    cdef Py_ssize_t row, j
    for j in range(panel.vectors):
        share = splatf(1) / max_nan(vload(&panel.total[j * FLOATS]), splatf(least))
        for row in range(panel.value_depth):
            sums = panel.sums + (row * panel.vectors + j) * FLOATS
            vstore(sums, vload(sums) * share)


cdef AttentionKernels attention_table = AttentionKernels(
    FLOATS, <int> REGISTERS // 8, attend_block, attend_alone, divide_by_totals
)
