"""Reductions, and the places of extremes, along the middle axis of (outer, length, inner)."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport check, floats_of, for_ranges, open_context
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.micro.reduce cimport (
    FOLD_COLUMNS, FOLD_MAGNITUDES, FOLD_MAXIMUM, FOLD_MINIMUM, FOLD_PRODUCT, FOLD_SQUARES, FOLD_SUM, Fold,
    FoldArgs, ReduceKernels,
)

# Estimates, which only decide the number of threads.
cdef double FOLD_NS_PER_CALL = 3, FOLD_NS_PER_VALUE = 0.08, LOCATE_NS_PER_VALUE = 0.5

FOLDS = {
    "sum": FOLD_SUM, "squares": FOLD_SQUARES, "magnitudes": FOLD_MAGNITUDES, "product": FOLD_PRODUCT,
    "max": FOLD_MAXIMUM, "min": FOLD_MINIMUM,
}

cdef enum:
    FEW_COLUMNS = 8  # fewer fill no vector, so each is taken as a row with gaps
    SHORT_COLUMN = 16  # values; `fold_columns` takes longer ones several rows at a time

cdef struct AxisJob:  # an item is up to FOLD_COLUMNS columns of one matrix
    ReduceKernels* kernels
    FoldArgs whole  # its `step` is the inner length
    Py_ssize_t outer, parts
    int64_t* places
    bint last


cdef int64_t* places_of(cnp.ndarray array, Py_ssize_t count) except? NULL:
    """Return the data of a contiguous array of `count` int64; NULL for None."""
    if array is None:
        return NULL
    if array.dtype != "int64" or not cnp.PyArray_ISCARRAY_RO(array) or cnp.PyArray_SIZE(array) != count:
        raise ValueError(f"the array must be {count} contiguous int64")
    return <int64_t*> cnp.PyArray_DATA(array)


cdef int open_axis_job(AxisJob* job, Context* context, cnp.ndarray source, tuple shape) except -1:
    open_context(context)
    job.outer, job.whole.length, job.whole.step = shape
    if min(shape) < 1:
        raise ValueError(f"the shape {shape} is empty")
    job.kernels, job.parts = nn_kernels(context).reduce, divide_up(job.whole.step, FOLD_COLUMNS)
    job.whole.source = floats_of(source, job.outer * job.whole.length * job.whole.step)
    return 0


cdef inline double item_nanoseconds(AxisJob* job, double per_value) noexcept nogil:
    return FOLD_NS_PER_CALL + per_value * job.whole.length * min(job.whole.step, FOLD_COLUMNS)


cdef inline Py_ssize_t point_at_columns(AxisJob* job, Py_ssize_t item, FoldArgs* args) noexcept nogil:
    """Set the source and count of an item, and return the index of its first result."""
    cdef Py_ssize_t matrix = item if job.parts == 1 else item // job.parts
    cdef Py_ssize_t first = (item - matrix * job.parts) * FOLD_COLUMNS
    args.source = job.whole.source + matrix * args.length * args.step + first
    args.count = min(args.step - first, FOLD_COLUMNS)
    return matrix * args.step + first


cdef inline Py_ssize_t point_at_lines(
    AxisJob* job, Py_ssize_t start, Py_ssize_t end, Py_ssize_t column, FoldArgs* args
) noexcept nogil:
    """Describe one column of some matrices as rows, and return the index of the first result."""
    args.spacing, args.step, args.count = job.whole.step, args.length * job.whole.step, end - start
    args.source = job.whole.source + start * args.step + column
    return start * args.spacing + column


cdef void fold_items(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef AxisJob* job = <AxisJob*> argument
    cdef FoldArgs args = job.whole
    cdef Py_ssize_t i
    if args.step == 1 or args.step < FEW_COLUMNS and args.length <= SHORT_COLUMN:
        for i in range(job.whole.step):
            args.out = job.whole.out + point_at_lines(job, start, end, i, &args)
            job.kernels.fold_rows(&args)
        return
    for i in range(start, end):
        args.out = job.whole.out + point_at_columns(job, i, &args)
        job.kernels.fold_columns(&args)


def reduce_axis(
    cnp.ndarray source not None, cnp.ndarray out not None, tuple shape not None, int fold, double scale,
    bint root,
):
    """Reduce float32 by one of FOLDS, and multiply the totals by `scale`, or else take their `root`."""
    cdef Context context
    cdef AxisJob job
    open_axis_job(&job, &context, source, shape)
    job.whole.fold, job.whole.scale, job.whole.root = <Fold> fold, scale, root
    job.whole.out = floats_of(out, job.outer * job.whole.step)
    cdef double nanoseconds = item_nanoseconds(&job, FOLD_NS_PER_VALUE)
    with nogil:
        for_ranges(&context, fold_items, &job, job.outer * job.parts, nanoseconds)
    check(&context)


cdef void locate_items(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef AxisJob* job = <AxisJob*> argument
    cdef FoldArgs args = job.whole
    cdef Py_ssize_t i, first
    if args.step < FEW_COLUMNS:
        for i in range(job.whole.step):
            first = point_at_lines(job, start, end, i, &args)
            job.kernels.locate_in_rows(&args, job.last, job.places + first)
        return
    for i in range(start, end):
        first = point_at_columns(job, i, &args)
        job.kernels.locate_in_columns(&args, job.last, job.places + first)


def locate_extremes(
    cnp.ndarray source not None, cnp.ndarray out not None, tuple shape not None, bint largest, bint last
):
    """Write to int64 `out` where the first or `last` extreme of float32 is. A NaN counts as the extreme."""
    cdef Context context
    cdef AxisJob job
    open_axis_job(&job, &context, source, shape)
    job.whole.fold, job.last = FOLD_MAXIMUM if largest else FOLD_MINIMUM, last
    job.places = places_of(out, job.outer * job.whole.step)
    cdef double nanoseconds = item_nanoseconds(&job, LOCATE_NS_PER_VALUE)
    with nogil:
        for_ranges(&context, locate_items, &job, job.outer * job.parts, nanoseconds)
    check(&context)
