"""From sums, levels or floats to levels or floats: every epilogue and elementwise operator of this subject.

Nothing is fused, so that all tiers give the same bits.
"""

from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from fastops._kernels.nn.micro.activation cimport Clamp
from fastops._kernels.quantized.micro.requantize cimport (
    ABSENT, LEVELS, REALS, SUMS, Coding, Recipe, RequantizeKernels, Rows, bytes_of, makes_plain_levels,
)
from fastops._kernels.simd.dot_kernel cimport LEFT_INT8, LEFT_WIDENED
from fastops._kernels.simd.levels cimport vround_below, vround_within, vxor
from fastops._kernels.simd.masked cimport clamp, load, splatf
from fastops._kernels.simd.vector cimport (
    FLOATS, Vec, splat, vfloat, vlargest, vload, vload_as, vmax, vmin, vstore, vstore_as, vstore_levels, vsum,
)


cdef inline Vec[int32_t] splati(int32_t value) noexcept nogil:
    return splat(value)


cdef inline Vec[int32_t] load_levels(char* source, int flip) noexcept nogil:
    return vxor(vload_as(<uint8_t*> source, <int32_t> 0), splati(flip))


cdef inline void load_values(Coding* coding, char* source, Vec[float]* values, int vectors) noexcept nogil:
    """Load floats, or levels less their zero point."""
    cdef int v
    if coding.format == LEVELS:
        for v in range(vectors):
            values[v] = vfloat(load_levels(source + v * FLOATS, coding.flip) - splati(coding.zero))
    else:
        for v in range(vectors):
            values[v] = vload(<float*> source + v * FLOATS)


cdef inline void store_values(Recipe* recipe, char* out, Vec[float]* values, int vectors) noexcept nogil:
    cdef Vec[int32_t] levels[4]
    cdef int v
    if recipe.out.format == REALS:
        for v in range(vectors):
            vstore(<float*> out + v * FLOATS, clamp(values[v], recipe.clamp.low, recipe.clamp.high))
        return
    if vectors == 4 and recipe.saturates:
        for v in range(vectors):
            levels[v] = vround_below(values[v], splatf(recipe.clamp.low), splatf(recipe.clamp.high))
    else:
        for v in range(vectors):
            levels[v] = vround_within(values[v], splatf(recipe.clamp.low), splatf(recipe.clamp.high))
    if recipe.out.zero:
        for v in range(vectors):
            levels[v] = levels[v] + splati(recipe.out.zero)
    if recipe.out.flip:
        for v in range(vectors):
            levels[v] = vxor(levels[v], splati(0x80))
    if vectors == 4:
        vstore_levels(<uint8_t*> out, &levels[0])
    else:
        vstore_as(<uint8_t*> out, levels[0])


cdef inline void requantize_vectors(
    Recipe* recipe, char* source, char* residual, char* out, Py_ssize_t x, int32_t row_sum, int vectors
) noexcept nogil:
    """Follow the recipe for one vector or four, which start at column x."""
    cdef Vec[int32_t] sums[4]
    cdef Vec[float] values[4]
    cdef Vec[float] others[4]
    cdef int v
    if recipe.source.format == SUMS:
        for v in range(vectors):
            sums[v] = vload(<int32_t*> source + v * FLOATS) + vload(recipe.offsets + x + v * FLOATS)
        if recipe.zeros != NULL:
            for v in range(vectors):
                sums[v] = sums[v] - vload(recipe.zeros + x + v * FLOATS) * splati(row_sum)
        if recipe.out.format == SUMS:
            for v in range(vectors):
                vstore(<int32_t*> out + v * FLOATS, sums[v])
            return
        for v in range(vectors):
            values[v] = vfloat(sums[v]) * vload(recipe.factors + x + v * FLOATS)
    else:
        load_values(&recipe.source, source, &values[0], vectors)
        if recipe.divides:
            for v in range(vectors):
                values[v] = values[v] / splatf(recipe.gain)
        else:
            for v in range(vectors):
                values[v] = values[v] * splatf(recipe.gain)
    if recipe.shifts != NULL:
        for v in range(vectors):
            values[v] = values[v] + vload(recipe.shifts + x + v * FLOATS)
    if recipe.rounds:
        for v in range(vectors):
            sums[v] = vround_within(values[v], splatf(recipe.rounded.low), splatf(recipe.rounded.high))
            values[v] = vfloat(sums[v]) * splatf(recipe.rounded_gain)
    if recipe.residual.format != ABSENT:
        load_values(&recipe.residual, residual, &others[0], vectors)
        if recipe.multiplies:
            for v in range(vectors):
                values[v] = values[v] * others[v]
        else:
            for v in range(vectors):
                values[v] = values[v] + others[v] * splatf(recipe.residual_gain)
    store_values(recipe, out, &values[0], vectors)


cdef void requantize_few(
    Recipe* recipe, char* source, char* residual, char* out, Py_ssize_t x, int32_t row_sum, Py_ssize_t count
) noexcept nogil:
    """Follow the recipe for less than a vector, through copies."""
    cdef int32_t[3][FLOATS] copies
    memset(copies, 0, sizeof(copies))
    memcpy(copies[0], source, count * bytes_of(recipe.source.format))
    if recipe.residual.format != ABSENT:
        memcpy(copies[1], residual, count * bytes_of(recipe.residual.format))
    requantize_vectors(recipe, <char*> copies[0], <char*> copies[1], <char*> copies[2], x, row_sum, 1)
    memcpy(out, copies[2], count * bytes_of(recipe.out.format))


cdef void requantize_rest(Recipe* shared, Rows rows, Py_ssize_t first) noexcept nogil:
    """Follow the recipe for the columns from `first` on, a vector at a time."""
    cdef Recipe recipe = shared[0]
    cdef Py_ssize_t source_size = bytes_of(recipe.source.format), out_size = bytes_of(recipe.out.format)
    cdef Py_ssize_t residual_size = bytes_of(recipe.residual.format), y, x
    cdef int32_t row_sum
    cdef char* source
    cdef char* residual
    cdef char* out
    for y in range(rows.rows):
        row_sum, x = rows.row_sums[y] if recipe.zeros != NULL else 0, first
        while x < rows.columns:
            source = rows.source + (y * rows.source_step + x) * source_size
            out = rows.out + (y * rows.out_step + x) * out_size
            residual = rows.residual + (y * rows.residual_step + x) * residual_size
            if x + FLOATS <= rows.columns:
                requantize_vectors(&recipe, source, residual, out, rows.first_column + x, row_sum, 1)
            else:
                requantize_few(
                    shared, source, residual, out, rows.first_column + x, row_sum, rows.columns - x
                )
            x += FLOATS


cdef inline void requantize_steps(Recipe* recipe, Rows rows, Py_ssize_t columns) noexcept nogil:
    """Follow the recipe for so many columns, which make whole steps of four vectors."""
    cdef Py_ssize_t source_size = bytes_of(recipe.source.format), out_size = bytes_of(recipe.out.format)
    cdef Py_ssize_t residual_size = bytes_of(recipe.residual.format), y, x
    cdef int32_t row_sum
    cdef char* source
    cdef char* residual
    cdef char* out
    for y in range(rows.rows):
        source = rows.source + y * rows.source_step * source_size
        out = rows.out + y * rows.out_step * out_size
        residual = rows.residual + y * rows.residual_step * residual_size
        row_sum, x = rows.row_sums[y] if recipe.zeros != NULL else 0, 0
        while x < columns:
            requantize_vectors(
                recipe, source + x * source_size, residual + x * residual_size, out + x * out_size,
                rows.first_column + x, row_sum, 4,
            )
            x += 4 * FLOATS


cdef void requantize(Recipe* shared, Rows* rows) noexcept nogil:
    """Follow the recipe for every value of the rows. The commonest are compiled without their branches."""
    cdef Recipe recipe = shared[0]  # a copy, which no store can change
    cdef Py_ssize_t whole = rows.columns - rows.columns % (4 * FLOATS)
    if makes_plain_levels(&recipe) and recipe.residual.format == ABSENT and not recipe.rounds:
        requantize_steps(&recipe, rows[0], whole)
    elif (
        makes_plain_levels(&recipe) and recipe.residual.format == LEVELS and recipe.rounds
        and not recipe.residual.flip and not recipe.multiplies
    ):
        requantize_steps(&recipe, rows[0], whole)
    elif (
        recipe.out.format == REALS and recipe.source.format != LEVELS and recipe.residual.format != LEVELS
        and not recipe.rounds and not recipe.divides and not recipe.multiplies
    ):
        requantize_steps(&recipe, rows[0], whole)
    else:
        requantize_steps(&recipe, rows[0], whole)
    if whole < rows.columns:
        requantize_rest(shared, rows[0], whole)


cdef Clamp extremes(float* source, Py_ssize_t count) noexcept nogil:
    """Return the least and greatest of the values and zero; two NaNs unless all are finite."""
    cdef Vec[float] low = splatf(0), high = splatf(0), spoiled = splatf(0), a, b
    cdef Py_ssize_t x = 0
    while x < count:
        if x + 2 * FLOATS <= count:
            a, b, x = vload(source + x), vload(source + x + FLOATS), x + 2 * FLOATS
        else:
            a = b = load(source + x, min(count - x, <Py_ssize_t> FLOATS))
            x += FLOATS
        low, high, spoiled = vmin(low, vmin(a, b)), vmax(high, vmax(a, b)), spoiled + ((a - a) + (b - b))
    return Clamp(vsum(spoiled) - vlargest(splatf(0) - low), vsum(spoiled) + vlargest(high))


cdef int32_t sum_row(char* row, Py_ssize_t count, int left_type) noexcept nogil:
    """Return the sum of a packed row of the left matrix. Compilers vectorize these loops."""
    cdef uint32_t total = 0
    cdef Py_ssize_t x
    if left_type == LEFT_WIDENED:
        for x in range(count):
            total += (<uint16_t*> row)[x]
    elif left_type == LEFT_INT8:
        for x in range(count):
            total += <uint32_t> (<int8_t*> row)[x]
    else:
        for x in range(count):
            total += (<uint8_t*> row)[x]
    return <int32_t> total


cdef RequantizeKernels requantize_table = RequantizeKernels(requantize, extremes, sum_row)
