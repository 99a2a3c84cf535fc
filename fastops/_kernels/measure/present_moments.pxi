"""The extremes, mean and deviation of the values that are not NaN, by the corrected two-pass method."""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport INFINITY, NAN, isfinite, sqrt

from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport check, for_ranges, open_context
from fastops._kernels.core.micro.convert cimport F32, F64
from fastops._kernels.core.parallel cimport Pieces, another, pieces_of
from fastops._kernels.measure.moments cimport ERROR_ROW, MAX_ROW, MEAN_ROW, MIN_ROW, RESULT_ROWS, STD_ROW
from fastops._kernels.measure.reduction_groups cimport GroupShape


cdef enum:
    GAPPED_COLUMNS = 256  # whose six rows of float64 fit the first-level cache
    ROWS_PER_COLUMN = 32  # at least, before a group is spread over one more column

cdef struct GappedColumns:
    double centres[<int> GAPPED_COLUMNS]
    double counts[<int> GAPPED_COLUMNS]
    double sums[<int> GAPPED_COLUMNS]  # of the distances from the centre
    double squares[<int> GAPPED_COLUMNS]
    double lows[<int> GAPPED_COLUMNS]
    double highs[<int> GAPPED_COLUMNS]

cdef struct GappedJob:
    Context* context
    View* source
    GroupShape shape
    double* result  # RESULT_ROWS rows, and then the counts


cdef inline void add_present(floating* row, Py_ssize_t count, GappedColumns* to, bint first) noexcept nogil:
    """Add a row to its columns: the first pass has the counts and extremes, and the second the squares."""
    cdef Py_ssize_t x
    cdef double value, distance
    for x in range(count):
        value = row[x]
        distance = (value if value == value else to.centres[x]) - to.centres[x]
        to.sums[x] += distance
        if first:
            to.counts[x] += 1.0 if value == value else 0.0
            to.lows[x] = value if value < to.lows[x] else to.lows[x]
            to.highs[x] = value if value > to.highs[x] else to.highs[x]
        else:
            to.squares[x] += distance * distance


cdef void measure_gapped_tile(
    floating* first, GappedJob* job, Py_ssize_t width, double* result, int worker
) noexcept nogil:
    """Measure `width` neighbouring groups. If they fill whole rows, each gets several columns of sums."""
    cdef Py_ssize_t length = job.shape.length, groups = job.shape.outer * job.shape.inner, fold = 1, y, x
    if width == job.shape.inner:
        fold = min(GAPPED_COLUMNS // width, 1 + length // ROWS_PER_COLUMN)
    cdef Py_ssize_t columns = fold * width, count
    cdef Pieces rows = pieces_of(job.context, worker, divide_up(length, fold), columns)
    cdef GappedColumns of
    cdef double drift
    for x in range(columns):
        of.centres[x] = of.counts[x] = of.sums[x] = of.squares[x] = 0
        of.lows[x], of.highs[x] = INFINITY, -INFINITY
    while another(&rows):
        for y in range(rows.start, rows.end):
            add_present(first + y * fold * job.shape.inner, min(fold, length - y * fold) * width, &of, True)
    for x in range(columns - 1, width - 1, -1):
        of.counts[x - width] += of.counts[x]
        of.sums[x - width] += of.sums[x]
        of.lows[x - width] = min(of.lows[x - width], of.lows[x])
        of.highs[x - width] = max(of.highs[x - width], of.highs[x])
    for x in range(width):  # a constant group's centre is exactly its value
        of.centres[x] = max(of.lows[x], min(of.highs[x], of.sums[x] / of.counts[x]))
    for x in range(columns):
        of.centres[x], of.sums[x] = of.centres[x if x < width else x - width], 0
    while another(&rows):
        for y in range(rows.start, rows.end):
            count = min(fold, length - y * fold) * width
            add_present(first + y * fold * job.shape.inner, count, &of, False)
    for x in range(columns - 1, width - 1, -1):
        of.sums[x - width] += of.sums[x]
        of.squares[x - width] += of.squares[x]
    for x in range(width):
        drift = of.sums[x] / of.counts[x]
        result[MIN_ROW * groups + x] = of.lows[x] if of.counts[x] else NAN
        result[MAX_ROW * groups + x] = of.highs[x] if of.counts[x] else NAN
        result[MEAN_ROW * groups + x] = of.centres[x] + drift
        result[ERROR_ROW * groups + x] = drift - (result[MEAN_ROW * groups + x] - of.centres[x])
        result[STD_ROW * groups + x] = sqrt(max(of.squares[x] / of.counts[x] - drift * drift, 0.0))
        result[RESULT_ROWS * groups + x] = of.counts[x]
        if not (isfinite(of.lows[x]) and isfinite(of.highs[x])):
            result[MEAN_ROW * groups + x], result[STD_ROW * groups + x] = of.lows[x] + of.highs[x], NAN


cdef void measure_gapped_tiles(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef GappedJob* job = <GappedJob*> argument
    cdef Py_ssize_t inner = job.shape.inner, across = divide_up(inner, GAPPED_COLUMNS), tile, left, at, width
    cdef double* result
    for tile in range(start, end):
        left = tile % across * GAPPED_COLUMNS
        at = tile // across * job.shape.length * inner + left
        width = min(inner - left, <Py_ssize_t> GAPPED_COLUMNS)
        result = job.result + tile // across * inner + left
        if job.source.kind == F32:
            measure_gapped_tile(<float*> job.source.data + at, job, width, result, worker)
        else:
            measure_gapped_tile(<double*> job.source.data + at, job, width, result, worker)


def measure_present(cnp.ndarray source not None, tuple shape not None):
    """Return the rows of `measure_moments` for the floats that are not NaN, and how many each group has.

    A group without any has NaN in every row. Squares may overflow or vanish, unless the data are tame.
    """
    cdef Context context
    cdef View view
    cdef GappedJob job
    view_grouped(source, shape, &view, &job.shape)
    if view.kind != F32 and view.kind != F64:
        raise TypeError(f"{source.dtype} has no NaN")
    cdef cnp.npy_intp[2] dimensions = [RESULT_ROWS + 1, job.shape.outer * job.shape.inner]
    cdef cnp.ndarray result = cnp.PyArray_EMPTY(2, dimensions, cnp.NPY_DOUBLE, 0)
    cdef Py_ssize_t tiles = job.shape.outer * divide_up(job.shape.inner, GAPPED_COLUMNS)
    cdef double nanoseconds = <double> cnp.PyArray_SIZE(source) / tiles  # about one for each value
    job.context, job.source, job.result = &context, &view, <double*> cnp.PyArray_DATA(result)
    open_context(&context)
    with nogil:
        for_ranges(&context, measure_gapped_tiles, &job, tiles, nanoseconds)
    check(&context)
    return result[:RESULT_ROWS], result[RESULT_ROWS]
