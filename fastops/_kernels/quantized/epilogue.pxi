"""What becomes of a layer's sums: zero points, scales, bias, residual, activation and rounding.

With a and w as the micro-kernel sees them, and za and zw their zero points,
sum((a - za) * (w - zw)) = sum(a * w) - zw * sum(a) - za * sum(w - zw). The last sum is known ahead.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport floats_of, open_context
from fastops._kernels.core.workspace cimport Workspace, carve_zeros
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.epilogue cimport epilogue_of, no_clamp, spec_of
from fastops._kernels.nn.micro.activation cimport IDENTITY, ActivationSpec, Clamp
from fastops._kernels.quantized.micro.kernels cimport QuantizedKernels
from fastops._kernels.quantized.micro.requantize cimport (
    ABSENT, COLUMN_SLACK, REALS, SUMS, Coding, Recipe, Rows, bytes_of,
)


cdef enum:
    WHOLE_STEP = 64  # values that `requantize` takes at once on the widest tier
    LONGEST_JOINED = 768  # values in rows that are joined

cdef struct Filters:  # a value for each filter; `scales` is NULL for bfloat16, and the last three may be NULL
    float* scales
    int32_t* totals  # sum(w - zw)
    int32_t* zeros
    int32_t* bias
    float* shifts

cdef struct Layer:
    Context context
    QuantizedKernels* kernels
    Operand source, residual, out
    Py_ssize_t columns  # filters
    Py_ssize_t joined  # short rows that are taken as one, for which the recipe's arrays are repeated
    Filters filters
    float unit  # the real value of 1 after the recipe's factors
    Recipe recipe
    ActivationSpec activation  # if there is one, `recipe` makes floats and `after` stores them
    Recipe after


cdef Py_ssize_t rows_to_join(Py_ssize_t columns) noexcept nogil:
    """Return the fewest rows that make two or more whole steps, or else as many as are allowed."""
    cdef Py_ssize_t rows = 1
    while (columns % WHOLE_STEP or columns == WHOLE_STEP) and 2 * columns <= LONGEST_JOINED:
        rows, columns = 2 * rows, 2 * columns
    return rows


cdef int open_layer(
    Layer* layer, Py_ssize_t columns, Py_ssize_t count, tuple filters, cnp.ndarray residual, cnp.ndarray out,
    tuple epilogue,
) except -1:
    """Fill in all but the source and the recipe's arrays, for `count` outputs.

    `filters` has the arrays of `Filters`, and `epilogue` the fields of `nn._quantized_weights.Epilogue`.
    """
    scales, totals, zeros, bias, shifts = filters
    rounded, residual_quantization, activation, least, most, quantization = epilogue
    open_context(&layer.context)
    layer.kernels, layer.columns = active_kernels(), columns
    layer.filters = Filters(
        floats_of(scales, columns), <int32_t*> data_of(totals, columns, cnp.NPY_INT32),
        <int32_t*> data_of(zeros, columns, cnp.NPY_INT32), <int32_t*> data_of(bias, columns, cnp.NPY_INT32),
        floats_of(shifts, columns),
    )
    layer.joined = rows_to_join(columns) if zeros is None else 1
    layer.residual = operand_of(residual, residual_quantization, count)
    layer.out = output_of(out, quantization, count)
    if (scales is None) != (totals is None) or scales is None and layer.out.coding.format == SUMS:
        raise TypeError("integer sums need scales and totals, and only they can go out as int32")
    if layer.out.coding.format == SUMS and (activation or rounded or residual is not None):
        raise ValueError("int32 sums take no epilogue")
    cdef Operand stored = levels_of(rounded) if rounded else Operand(NULL, Coding(ABSENT, 0, 0), 1)
    write_recipes(
        layer, &stored, spec_of(activation) if activation else ActivationSpec(IDENTITY, 0), Clamp(least, most)
    )
    return 0


cdef void write_recipes(Layer* layer, Operand* stored, ActivationSpec activation, Clamp clamp) noexcept nogil:
    cdef Coding reals = Coding(REALS, 0, 0)
    cdef Coding source = Coding(SUMS if layer.filters.scales != NULL else REALS, 0, 0)
    cdef Operand floats = Operand(NULL, reals, 1)
    cdef Operand* target = &layer.out
    cdef Clamp relu = epilogue_of(activation, True).clamp
    layer.activation = epilogue_of(activation, True).rest
    clamp = Clamp(min(max(relu.low, clamp.low), clamp.high), min(max(relu.high, clamp.low), clamp.high))
    if layer.activation.function != IDENTITY:
        layer.after = recipe_for(reals, 1 / layer.out.scale, &layer.out, clamp)
        target, clamp = &floats, no_clamp()
    layer.unit = target.scale if stored.coding.format == ABSENT else stored.scale
    layer.recipe = recipe_for(source, 1 / layer.unit, target, clamp)
    if stored.coding.format != ABSENT:
        layer.recipe.rounds, layer.recipe.rounded = True, limits_of(stored, no_clamp())
        layer.recipe.rounded_gain = stored.scale / target.scale
    layer.recipe.residual = layer.residual.coding
    layer.recipe.residual_gain = layer.residual.scale / target.scale


cdef void carve_recipe(Layer* layer, Workspace* workspace) noexcept nogil:
    cdef double size = 4.0 * (layer.joined * layer.columns + COLUMN_SLACK)
    if layer.filters.scales != NULL:
        layer.recipe.offsets = <int32_t*> carve_zeros(workspace, size)
        layer.recipe.factors = <float*> carve_zeros(workspace, size)
    if layer.filters.zeros != NULL:
        layer.recipe.zeros = <int32_t*> carve_zeros(workspace, size)
    if layer.filters.shifts != NULL:
        layer.recipe.shifts = <float*> carve_zeros(workspace, size)


cdef void fill_recipe(Layer* layer, int zero) noexcept nogil:
    """Compute the recipe's arrays, given the source's zero point as the micro-kernel sees it."""
    cdef Filters filters = layer.filters
    cdef Recipe recipe = layer.recipe
    cdef float scale = layer.source.scale, unit = layer.unit
    cdef Py_ssize_t x, columns = layer.columns
    if filters.scales != NULL:
        if filters.bias != NULL:
            memcpy(recipe.offsets, filters.bias, 4 * columns)
        for x in range(columns):
            (<uint32_t*> recipe.offsets)[x] -= <uint32_t> zero * <uint32_t> filters.totals[x]
        for x in range(columns):
            recipe.factors[x] = scale * filters.scales[x] / unit
    if filters.zeros != NULL:
        memcpy(recipe.zeros, filters.zeros, 4 * columns)
    if filters.shifts != NULL:
        for x in range(columns):
            recipe.shifts[x] = filters.shifts[x] / unit
    for x in range(1, layer.joined):
        if filters.scales != NULL:
            memcpy(recipe.offsets + x * columns, recipe.offsets, 4 * columns)
            memcpy(recipe.factors + x * columns, recipe.factors, 4 * columns)
        if filters.shifts != NULL:
            memcpy(recipe.shifts + x * columns, recipe.shifts, 4 * columns)


cdef void follow_recipes(Layer* layer, Rows* rows) noexcept nogil:
    cdef bint is_dense = rows.source_step == rows.columns
    cdef float* values
    cdef Py_ssize_t y
    if layer.activation.function == IDENTITY:
        layer.kernels.requantize.requantize(&layer.recipe, rows)
        return
    cdef Rows in_place = rows[0]
    in_place.out, in_place.out_step = rows.source, rows.source_step
    layer.kernels.requantize.requantize(&layer.recipe, &in_place)
    for y in range(1 if is_dense else rows.rows):
        values = <float*> rows.source + y * rows.source_step
        nn_kernels(&layer.context).activation.activate(
            &layer.activation, values, NULL, values, rows.columns * (rows.rows if is_dense else 1)
        )
    layer.kernels.requantize.requantize(&layer.after, rows)


cdef void finish(
    Layer* layer, char* sums, Py_ssize_t step, int32_t* row_sums, Py_ssize_t row, Py_ssize_t count,
    Py_ssize_t column, Py_ssize_t columns,
) noexcept nogil:
    """Store `count` rows of sums, which lie `step` values apart and are spoiled, at (row, column)."""
    cdef Py_ssize_t at = row * layer.columns + column, joined = layer.joined * columns, done
    cdef Py_ssize_t residual_size = bytes_of(layer.residual.coding.format)
    cdef Py_ssize_t out_size = bytes_of(layer.out.coding.format)
    cdef Rows rows = Rows(
        sums, layer.residual.data + at * residual_size, layer.out.data + at * out_size, row_sums, step,
        layer.columns, layer.columns, count, column, columns,
    )
    if layer.joined > 1 and step == columns == layer.columns:
        rows.source_step = rows.residual_step = rows.out_step = rows.columns = joined
        rows.rows = count // layer.joined
        done = rows.rows * joined
        follow_recipes(layer, &rows)
        rows.source, rows.out = sums + 4 * done, rows.out + done * out_size
        rows.residual += done * residual_size
        rows.rows, rows.columns = 1, count * columns - done
    if rows.columns:
        follow_recipes(layer, &rows)
