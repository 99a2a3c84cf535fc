"""Attention for a panel of queries, with a softmax that takes the keys a block at a time."""

from fastops._kernels.nn.micro.attention cimport MOST_QUERIES, AttentionKernels, Panel
from fastops._kernels.simd.masked cimport splatf
from fastops._kernels.simd.math cimport exp_of_negative
from fastops._kernels.simd.prefetch cimport prefetch_far
from fastops._kernels.simd.vector cimport FLOATS, REGISTERS, Vec, max_nan, splat, vfma, vload, vmax, vstore


cdef enum:
    KEY_ROWS = 6
    QUERY_VECTORS = 4  # at most; as in a matrix product, 6 x 4 sums suit 32 registers and 6 x 2 suit 16
    ATTENTION_LINE_FLOATS = 16


cdef inline void attention_product(
    float* left, Py_ssize_t row_step, Py_ssize_t step, float* right, Py_ssize_t depth,
    Vec[float] total[][QUERY_VECTORS], int rows, int vectors,
) noexcept nogil:
    """total[r] = the sum of left[r * row_step + k * step] * row k of `right`."""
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


cdef inline void score(Panel* panel, Py_ssize_t key, int rows, int vectors) noexcept nogil:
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


cdef inline void weigh(Panel* panel, float* fading, int vectors) noexcept nogil:
    """Scores become weights. `fading` gets what a larger top does to the earlier ones.

    The top may pass over a NaN, which spoils the total anyway.
    """
    cdef Vec[float] top[QUERY_VECTORS]
    cdef Vec[float] total[QUERY_VECTORS]
    cdef Vec[float] value
    cdef float* scores = panel.scores
    cdef Py_ssize_t count = panel.count, key, j
    for j in range(vectors):
        top[j], total[j] = vload(&panel.top[j * FLOATS]), splatf(0)
    for key in range(count):
        for j in range(vectors):
            top[j] = vmax(top[j], vload(scores + (key * vectors + j) * FLOATS))
    for key in range(count):
        for j in range(vectors):
            value = exp_of_negative(vload(scores + (key * vectors + j) * FLOATS) - top[j])
            vstore(scores + (key * vectors + j) * FLOATS, value)
            total[j] = total[j] + value
    for j in range(vectors):
        value = exp_of_negative(vload(&panel.top[j * FLOATS]) - top[j])
        vstore(fading + j * FLOATS, value)
        vstore(&panel.top[j * FLOATS], top[j])
        vstore(&panel.total[j * FLOATS], vfma(vload(&panel.total[j * FLOATS]), value, total[j]))


cdef inline void mix(Panel* panel, Py_ssize_t first, float* fading, int rows, int vectors) noexcept nogil:
    cdef Vec[float] total[KEY_ROWS][QUERY_VECTORS]
    cdef float* sums = panel.sums + first * vectors * FLOATS
    cdef Py_ssize_t r, j, x
    attention_product(
        panel.values + first, 1, panel.value_step, panel.scores, panel.count, total, rows, vectors
    )
    for r in range(rows):
        for j in range(vectors):
            x = (r * vectors + j) * FLOATS
            vstore(sums + x, vfma(vload(sums + x), vload(fading + j * FLOATS), total[r][j]))


cdef inline bint takes_six(Py_ssize_t left) noexcept nogil:
    """Two tiles of four are quicker than one of six and single rows."""
    return left >= KEY_ROWS and left != 8 and left != 9


cdef inline void absorb_with(Panel* panel, int vectors) noexcept nogil:
    cdef float fading[MOST_QUERIES]
    cdef Py_ssize_t row = 0
    while takes_six(panel.count - row):
        score(panel, row, KEY_ROWS, vectors)
        row += KEY_ROWS
    while row + 4 <= panel.count:
        score(panel, row, 4, vectors)
        row += 4
    for row in range(row, panel.count):
        score(panel, row, 1, vectors)
    weigh(panel, fading, vectors)
    row = 0
    while takes_six(panel.value_depth - row):
        mix(panel, row, fading, KEY_ROWS, vectors)
        row += KEY_ROWS
    while row + 4 <= panel.value_depth:
        mix(panel, row, fading, 4, vectors)
        row += 4
    for row in range(row, panel.value_depth):
        mix(panel, row, fading, 1, vectors)


cdef void absorb(Panel* panel) noexcept nogil:
    """Take `count` more keys and values into `top`, `total` and `sums`. No lane depends on another."""
    if <int> REGISTERS == 32 and panel.vectors == 4:
        absorb_with(panel, 4)
    elif <int> REGISTERS == 32 and panel.vectors == 3:
        absorb_with(panel, 3)
    elif panel.vectors == 2:
        absorb_with(panel, 2)
    else:
        absorb_with(panel, 1)


cdef void normalize(Panel* panel, float least) noexcept nogil:
    """Divide `sums` by `total`, or by `least` if that is more. A total is 0, or else at least 1."""
    cdef Vec[float] share
    cdef float* sums
    cdef Py_ssize_t row, j
    for j in range(panel.vectors):
        share = splatf(1) / max_nan(vload(&panel.total[j * FLOATS]), splatf(least))
        for row in range(panel.value_depth):
            sums = panel.sums + (row * panel.vectors + j) * FLOATS
            vstore(sums, vload(sums) * share)


cdef AttentionKernels attention_table = AttentionKernels(FLOATS, <int> REGISTERS // 8, absorb, normalize)
