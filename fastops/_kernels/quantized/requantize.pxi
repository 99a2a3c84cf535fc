"""Arrays and quantizations as parts of a recipe, and the elementwise operators, each of which is one."""

cimport numpy as cnp
from libc.float cimport FLT_MAX
from libc.math cimport rintf
from libc.stdint cimport uint8_t
from libc.string cimport memset

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport check, floats_of, for_ranges, open_context
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.nn.epilogue cimport no_clamp
from fastops._kernels.nn.micro.activation cimport Clamp
from fastops._kernels.quantized.micro.kernels cimport QuantizedKernels
from fastops._kernels.quantized.micro.requantize cimport (
    ABSENT, LEVELS, REALS, SUMS, Coding, Recipe, Rows, bytes_of,
)


cdef enum:
    MOST_SCANNERS = 64  # threads that look for an array's extremes; fewer already fill the memory's bandwidth

cdef double NANOSECONDS_PER_VALUE = 0.15  # an estimate

cdef struct Operand:
    char* data
    Coding coding
    float scale  # 1 unless it holds levels


cdef char* data_of(cnp.ndarray array, Py_ssize_t count, int kind) except? NULL:
    """Return the data of a contiguous array of `count` values of NumPy's type `kind`; NULL for None."""
    if array is None:
        return NULL
    if not cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), kind):
        raise TypeError(f"the array is {array.dtype}, not {cnp.PyArray_DescrFromType(kind)}")
    if not cnp.PyArray_ISCARRAY_RO(array):
        raise ValueError("the array must be contiguous and native")
    if cnp.PyArray_SIZE(array) != count:
        raise ValueError(f"the array has {cnp.PyArray_SIZE(array)} elements, not {count}")
    return <char*> cnp.PyArray_DATA(array)


cdef Operand levels_of(quantization) except *:
    """Read a `fastops.nn._quantization.Quantization`."""
    cdef cnp.ndarray scale = <cnp.ndarray?> quantization[0], zero = <cnp.ndarray?> quantization[1]
    cdef int flip = 0x80 if cnp.PyArray_TYPE(zero) == cnp.NPY_INT8 else 0
    cdef int level = (<uint8_t*> data_of(zero, 1, cnp.NPY_INT8 if flip else cnp.NPY_UINT8))[0] ^ flip
    return Operand(NULL, Coding(LEVELS, flip, level), floats_of(scale, 1)[0])


cdef Operand operand_of(cnp.ndarray array, quantization, Py_ssize_t count) except *:
    """Describe `count` bytes with their quantization, or float32 without one, or None."""
    cdef Operand operand = Operand(NULL, Coding(ABSENT if array is None else REALS, 0, 0), 1)
    cdef int kind = cnp.NPY_FLOAT
    if array is not None and quantization is not None:
        operand = levels_of(quantization)
        kind = cnp.NPY_INT8 if operand.coding.flip else cnp.NPY_UINT8
    operand.data = data_of(array, count, kind)
    return operand


cdef Operand output_of(cnp.ndarray out, quantization, Py_ssize_t count) except *:
    """Describe an output as `operand_of` does. It may also be int32, for the sums themselves."""
    if not cnp.PyArray_ISWRITEABLE(out):
        raise ValueError("out must be writable")
    if quantization is None and out.descr.kind == c'i' and cnp.PyArray_ITEMSIZE(out) == 4:
        return Operand(data_of(out, count, cnp.NPY_INT32), Coding(SUMS, 0, 0), 1)
    return operand_of(out, quantization, count)


cdef Clamp limits_of(Operand* out, Clamp real) noexcept nogil:
    """Return a range of real values as the output's levels less its zero point, within what it can hold."""
    if out.coding.format != LEVELS:
        return real
    cdef float a = real.low / out.scale, b = real.high / out.scale
    cdef float low = -out.coding.zero, high = 255 - out.coding.zero
    if out.scale < 0:
        a, b = b, a
    return Clamp(min(a, high) if a > low else low, max(b, low) if b < high else high)


cdef Recipe recipe_for(Coding source, float gain, Operand* out, Clamp real) noexcept nogil:
    """Return the recipe that multiplies a source by `gain`, limits it and stores it."""
    cdef Recipe recipe
    memset(&recipe, 0, sizeof(recipe))
    recipe.source, recipe.gain, recipe.out, recipe.clamp = source, gain, out.coding, limits_of(out, real)
    recipe.saturates = not out.coding.flip and recipe.clamp.low == -out.coding.zero
    return recipe


cdef struct FlatJob:
    QuantizedKernels* kernels
    Recipe recipe
    char* source
    char* residual
    char* out
    Py_ssize_t period  # after which the residual repeats


cdef void requantize_range(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef FlatJob* job = <FlatJob*> argument
    cdef Rows rows = Rows(NULL, NULL, NULL, NULL, 0, 0, 0, 1, 0, 0)
    while start < end:
        rows.source = job.source + start * bytes_of(job.recipe.source.format)
        rows.residual = job.residual + start % job.period * bytes_of(job.recipe.residual.format)
        rows.out = job.out + start * bytes_of(job.recipe.out.format)
        rows.columns = min(end - start, job.period - start % job.period)
        job.kernels.requantize.requantize(&job.recipe, &rows)
        start += rows.columns


cdef int run_flat(FlatJob job, Py_ssize_t count) except -1:
    cdef Context context
    if job.recipe.out.format == SUMS:
        raise TypeError("out is int32, not bytes or float32")
    open_context(&context)
    with nogil:
        for_ranges(&context, requantize_range, &job, count, NANOSECONDS_PER_VALUE)
    return check(&context)


def convert(cnp.ndarray x not None, x_quantization, cnp.ndarray out not None, out_quantization, /):
    """Quantize float32, or dequantize bytes. The float32 side has None for its quantization."""
    cdef Py_ssize_t count = cnp.PyArray_SIZE(out)
    cdef Operand source = operand_of(x, x_quantization, count)
    cdef Operand target = output_of(out, out_quantization, count)
    cdef Recipe recipe = recipe_for(source.coding, source.scale / target.scale, &target, no_clamp())
    if source.coding.format == REALS:
        recipe.gain, recipe.divides = target.scale, True
    run_flat(FlatJob(active_kernels(), recipe, source.data, NULL, target.data, count), count)


def combine(
    bint multiplies, cnp.ndarray a not None, a_quantization, cnp.ndarray b not None, b_quantization,
    cnp.ndarray out not None, quantization, float least, float most, /,
):
    """Add or multiply two arrays of levels, of which the second is repeated as often as it takes."""
    cdef Py_ssize_t count = cnp.PyArray_SIZE(out), period = cnp.PyArray_SIZE(b)
    cdef Operand first = operand_of(a, a_quantization, count), second = operand_of(b, b_quantization, period)
    cdef Operand target = output_of(out, quantization, count)
    if count and not period:
        raise ValueError("b is empty")
    cdef float gain = (first.scale * second.scale if multiplies else first.scale) / target.scale
    cdef Recipe recipe = recipe_for(first.coding, gain, &target, Clamp(least, most))
    recipe.residual, recipe.residual_gain = second.coding, second.scale / target.scale
    recipe.multiplies = multiplies
    run_flat(FlatJob(active_kernels(), recipe, first.data, second.data, target.data, period), count)


cdef struct ExtremesJob:
    QuantizedKernels* kernels
    float* source
    Clamp* spans  # one for each worker


cdef inline Clamp joined_span(Clamp a, Clamp b) noexcept nogil:
    """Return the span of both, which is two NaNs if either is."""
    if a.low != a.low or b.low != b.low:
        return a if a.low != a.low else b
    return Clamp(min(a.low, b.low), max(a.high, b.high))


cdef void extremes_range(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef ExtremesJob* job = <ExtremesJob*> argument
    cdef Clamp span = job.kernels.requantize.extremes(job.source + start, end - start)
    job.spans[worker] = joined_span(job.spans[worker], span)


cdef Clamp span_of(float* source, Py_ssize_t count) except *:
    """Return the least and greatest of the values and zero; two NaNs unless all are finite."""
    cdef Context context
    cdef Clamp spans[MOST_SCANNERS]
    cdef ExtremesJob job = ExtremesJob(active_kernels(), source, &spans[0])
    cdef int worker
    open_context(&context)
    context.threads = min(context.threads, <int> MOST_SCANNERS)
    memset(spans, 0, context.threads * sizeof(Clamp))
    with nogil:
        for_ranges(&context, extremes_range, &job, count, NANOSECONDS_PER_VALUE)
    check(&context)
    for worker in range(1, context.threads):
        spans[0] = joined_span(spans[0], spans[worker])
    return spans[0]


def choose_quantization(cnp.ndarray x not None, cnp.ndarray scale not None, cnp.ndarray zero not None, /):
    """Write the scale and uint8 zero point whose levels span zero and all of `x`.

    The scale is a NaN unless all values are finite.
    """
    cdef Py_ssize_t count = cnp.PyArray_SIZE(x)
    if not (cnp.PyArray_ISWRITEABLE(scale) and cnp.PyArray_ISWRITEABLE(zero)):
        raise ValueError("the scale and the zero point must be writable")
    cdef Clamp span = span_of(floats_of(x, count), count)
    cdef float step = (span.high - span.low) / <float> 255
    if step > FLT_MAX:
        step = span.high / <float> 255 - span.low / <float> 255
    elif step == 0:
        step = 1
    cdef float level = rintf(-span.low / step)
    floats_of(scale, 1)[0] = step
    (<uint8_t*> data_of(zero, 1, cnp.NPY_UINT8))[0] = <uint8_t> min(level, 255) if level > 0 else 0


cdef struct LookUpJob:
    Context* context
    uint8_t* source
    uint8_t* table
    uint8_t* out


cdef void look_up_range(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef LookUpJob* job = <LookUpJob*> argument
    measure_kernels(job.context).histogram.look_up(
        job.source + start, job.table, job.out + start, end - start
    )


def look_up(cnp.ndarray x not None, cnp.ndarray table not None, cnp.ndarray out not None, /):
    """Set out = table[x]. All three are uint8."""
    cdef Context context
    cdef Py_ssize_t count = cnp.PyArray_SIZE(out)
    cdef LookUpJob job = LookUpJob(
        &context, <uint8_t*> data_of(x, count, cnp.NPY_UINT8), <uint8_t*> data_of(table, 256, cnp.NPY_UINT8),
        <uint8_t*> data_of(out, count, cnp.NPY_UINT8),
    )
    if not cnp.PyArray_ISWRITEABLE(out):
        raise ValueError("out must be writable")
    open_context(&context)
    with nogil:
        for_ranges(&context, look_up_range, &job, count, NANOSECONDS_PER_VALUE)
    check(&context)
