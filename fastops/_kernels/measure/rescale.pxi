"""(x - centre) * scale + bias with one set of coefficients per group, optionally split into planes."""

cimport numpy as cnp
from libc.math cimport INFINITY, nextafter, nextafterf

from fastops._kernels.core.context cimport LINE, Context, View, round_up
from fastops._kernels.core.drivers cimport allocate, check, open_context, release, threads_for, view_groups
from fastops._kernels.core.micro.convert cimport F32, F64, size_of
from fastops._kernels.core.parallel cimport still_wanted
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.micro.rescale cimport Affine
from fastops._kernels.measure.reduction_groups cimport Groups, Piece, count_pieces, divide, piece_of
from fastops.runtime._pool cimport parallel_for


cdef enum:  # a worker's scratch rows
    CENTRES, SCALES, BIASES, WIDE, PLANES, ROWS

cdef enum:
    FOLDED_WIDTH = 1025  # rows of coefficients long enough to hide their ends, and short enough for the cache
    PLANE_BYTES = 12288

cdef struct RescaleJob:
    Context* context
    View source, target
    Groups groups
    double* coefficients  # [centre, scale, bias][group]
    Py_ssize_t count  # of groups with coefficients of their own; further groups repeat them
    double top
    char* scratch
    Py_ssize_t pitch, plane_pixels


cdef inline char* row_of(RescaleJob* job, int worker, int row) noexcept nogil:
    return job.scratch + (worker * ROWS + row) * job.pitch


cdef Affine spread(
    RescaleJob* job, int worker, Py_ssize_t group, Py_ssize_t width, Py_ssize_t fold
) noexcept nogil:
    """Write out the coefficients of `width` groups, `fold` times over."""
    cdef Affine by = Affine(
        row_of(job, worker, CENTRES), row_of(job, worker, SCALES), row_of(job, worker, BIASES), job.top,
        width * fold == 1, NULL,
    )
    cdef double centre, scale, bias
    cdef Py_ssize_t x, g, i
    for x in range(width):
        g = (group + x) % job.count
        centre, scale = job.coefficients[g], job.coefficients[job.count + g]
        bias = job.coefficients[2 * job.count + g]
        if job.source.kind == F64:
            for i in range(fold):
                (<double*> by.centre)[i * width + x] = centre
                (<double*> by.scale)[i * width + x] = scale
                (<double*> by.bias)[i * width + x] = bias
            continue
        bias += (<float> centre - centre) * scale  # what rounding the centre takes away
        for i in range(fold):
            (<float*> by.centre)[i * width + x] = <float> centre
            (<float*> by.scale)[i * width + x] = <float> scale
            (<float*> by.bias)[i * width + x] = <float> bias
    return by


cdef inline void emit(
    RescaleJob* job, int worker, char* source, Affine* by, Py_ssize_t at, Py_ssize_t count
) noexcept nogil:
    """Rescale `count` elements into the target, from its element `at` on."""
    cdef char* out = job.target.data + at * size_of(job.target.kind)
    if job.source.kind == F64 and job.target.kind == F32:
        measure_kernels(job.context).rescale.rescale[<int> F64](source, by, row_of(job, worker, WIDE), count)
        job.context.convert.truncate[<int> F32][1](row_of(job, worker, WIDE), out, count)
    else:
        measure_kernels(job.context).rescale.rescale[<int> job.source.kind](source, by, out, count)


cdef void interleaved(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef RescaleJob* job = <RescaleJob*> argument
    cdef Groups* groups = &job.groups
    cdef Piece piece = piece_of(groups, count_pieces(groups) - 1 - task)  # measured last, so still in cache
    cdef Py_ssize_t fold = groups.fold, size = size_of(job.source.kind), done = 0, at
    cdef Affine by = spread(job, worker, piece.group, piece.width, 1 if groups.inner == 1 else fold)
    if not still_wanted(job.context, worker, task, piece.length * piece.width):
        return
    if groups.inner == 1 and (job.source.kind != F64 or job.target.kind == F64):
        fold = piece.length
    while done < piece.length:
        at = piece.offset + done * groups.inner
        emit(job, worker, job.source.data + at * size, &by, at, min(fold, piece.length - done) * piece.width)
        done += fold


cdef void planar(void* argument, Py_ssize_t task, int worker) noexcept nogil:
    cdef RescaleJob* job = <RescaleJob*> argument
    cdef Groups* groups = &job.groups
    cdef Py_ssize_t size = size_of(job.source.kind), channels = groups.inner, c
    cdef Py_ssize_t runs = (groups.length - 1) // job.plane_pixels + 1
    cdef Py_ssize_t image = task // runs, start = task % runs * job.plane_pixels
    cdef Py_ssize_t pixels = min(job.plane_pixels, groups.length - start)
    cdef void** planes = <void**> row_of(job, worker, PLANES)
    cdef char* source = job.source.data + (image * groups.length + start) * channels * size
    cdef Affine by
    if not still_wanted(job.context, worker, task, pixels * channels):
        return
    for c in range(channels):
        planes[c] = <char*> (planes + round_up(channels, LINE)) + c * job.plane_pixels * size
    job.context.convert.split[<int> job.source.kind](source, planes, channels, pixels)
    for c in range(channels):
        by = spread(job, worker, c, 1, 1)
        by.later = source + (channels + c) * pixels * size
        emit(job, worker, <char*> planes[c], &by, (image * channels + c) * groups.length + start, pixels)


cdef void rescale_core(RescaleJob* job, bint split) noexcept nogil:
    cdef Groups* groups = &job.groups
    cdef Py_ssize_t size = size_of(job.source.kind), tasks = count_pieces(groups)
    cdef Py_ssize_t row_bytes = groups.tile_width * groups.fold * sizeof(double)
    if split:
        job.plane_pixels = round_up(PLANE_BYTES // (groups.inner * size) + 1, LINE)
        tasks = groups.outer * ((groups.length - 1) // job.plane_pixels + 1)
        row_bytes = round_up(groups.inner, LINE) * sizeof(void*) + groups.inner * job.plane_pixels * size
    cdef double cost = 0.03 * size_of(job.target.kind) * groups.outer * groups.length * groups.inner
    cdef int threads = min(threads_for(job.context, cost), tasks)
    job.pitch = round_up(row_bytes, LINE) + LINE
    job.scratch = allocate(job.context, <double> threads * ROWS * job.pitch)
    if job.scratch != NULL:
        parallel_for(planar if split else interleaved, job, tasks, threads)
        release(job.scratch)


def rescale(
    cnp.ndarray source, cnp.ndarray target, tuple shape, coefficients, double top=INFINITY, bint split=False
):
    """Both arrays are seen as (outer, length, inner), or the target as (outer, inner, length) if `split`.

    `coefficients` has the rows centre, scale and bias. Results are capped at `top`.
    """
    cdef cnp.ndarray table = cnp.PyArray_FROM_OTF(coefficients, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    cdef Context context
    cdef RescaleJob job
    cdef Py_ssize_t outer, length, inner
    outer, length, inner = shape
    view_groups(source, &job.source, outer, length, inner)
    view_groups(target, &job.target, outer, length, inner)
    job.count = cnp.PyArray_SIZE(table) // 3
    if job.count == 0 or job.target.kind != F32 and (job.target.kind != F64 or job.source.kind != F64):
        raise ValueError("the coefficients or the target do not suit the source")
    job.context, job.coefficients, job.top = &context, <double*> table.data, top
    cdef bint flat = inner == 1 and (job.source.kind != F64 or job.target.kind == F64)
    job.groups = divide(outer, length, inner, 1 if flat else FOLDED_WIDTH, size_of(job.target.kind))
    open_context(&context)
    with nogil:
        rescale_core(&job, split and inner > 1)
    check(&context)


cdef cnp.ndarray new_coefficients(cnp.ndarray statistics):
    if statistics.ndim != 2 or statistics.shape[0] != 5 or cnp.PyArray_TYPE(statistics) != cnp.NPY_DOUBLE:
        raise ValueError("the statistics are not those of `measure`")
    cdef cnp.npy_intp[2] dimensions = [3, statistics.shape[1]]
    return cnp.PyArray_ZEROS(2, dimensions, cnp.NPY_DOUBLE, 0)


def to_unit_range(cnp.ndarray statistics, bint wide):
    """Coefficients that take each minimum to 0 and each maximum to exactly 1, and the cap that they need."""
    cdef cnp.ndarray result = new_coefficients(statistics)
    cdef double* given = <double*> statistics.data
    cdef double* out = <double*> result.data
    cdef Py_ssize_t n = statistics.shape[1], g
    cdef double span, top = INFINITY
    for g in range(n):
        out[g], span = given[g], given[n + g] - given[g]
        if span == 0:
            out[2 * n + g] = 0.5
        elif wide:
            out[n + g] = nextafter(1 / span, INFINITY) if span * (1 / span) < 1 else 1 / span
        else:
            span = <float> span
            out[n + g] = <float> (1 / span)
            if <float> (span * out[n + g]) < 1:
                out[n + g] = nextafterf(<float> out[n + g], INFINITY)
        if (span * out[n + g] if wide else <float> (span * out[n + g])) > 1:
            top = 1
    return result, top


def to_unit_variance(cnp.ndarray statistics):
    cdef cnp.ndarray result = new_coefficients(statistics)
    cdef double* given = <double*> statistics.data
    cdef double* out = <double*> result.data
    cdef Py_ssize_t n = statistics.shape[1], g
    for g in range(n):
        out[g], out[n + g] = given[2 * n + g], 0 if given[3 * n + g] == 0 else 1 / given[3 * n + g]
        out[2 * n + g] = -given[4 * n + g] * out[n + g]
    return result
