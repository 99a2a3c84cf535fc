"""Running sums along the middle axis of (outer, length, inner). Long ones of float32 are kept in float64."""

cimport numpy as cnp
from libc.stdint cimport uint32_t, uint64_t

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport check, for_ranges, open_context


cdef enum:
    SCAN_COLUMNS = 1024  # of one matrix make an item; their totals stay in the first-level cache
    SCAN_FEW_COLUMNS = 8  # fewer are summed one after another, with the total in a register
    LONG_SCAN = 512  # terms; a running float32 sum of more that are alike is off by over 1e-5

cdef double SCAN_NS_PER_VALUE = 0.5  # an estimate, which only decides the number of threads

ctypedef fused Summand:  # signed integers wrap around as unsigned ones do
    float
    double
    uint32_t
    uint64_t

ctypedef fused Total:
    double
    uint64_t

cdef struct ScanJob:
    Py_ssize_t length, inner, parts, size  # `size` is the bytes of a value
    char* source
    char* out
    bint is_float, exclusive, reverse


cdef inline void scan_lines(
    ScanJob job, Summand* source, Summand* out, Py_ssize_t matrices, Py_ssize_t step, Total zero
) noexcept nogil:
    cdef Py_ssize_t column, matrix, at, _
    cdef Total total, before
    for column in range(job.inner):
        for matrix in range(matrices):
            total, at = zero, matrix * job.length * job.inner + column
            for _ in range(job.length):
                before, total = total, total + <Total> source[at]
                out[at], at = <Summand> (before if job.exclusive else total), at + step


cdef inline void scan_columns(
    ScanJob job, Summand* source, Summand* out, Py_ssize_t count, Py_ssize_t step, Total zero
) noexcept nogil:
    cdef Total totals[SCAN_COLUMNS]
    cdef Py_ssize_t y, x
    for x in range(count):
        totals[x], out[x] = zero, 0
    out += step * job.exclusive
    for y in range(job.length - job.exclusive):
        if y and (Summand is not float or job.length <= LONG_SCAN):
            for x in range(count):
                out[y * step + x] = out[(y - 1) * step + x] + source[y * step + x]
            continue
        for x in range(count):
            totals[x] += <Total> source[y * step + x]
            out[y * step + x] = <Summand> totals[x]


cdef void scan_as(ScanJob* job, Py_ssize_t start, Py_ssize_t end, Summand* source, Total zero) noexcept nogil:
    cdef Py_ssize_t step = -job.inner if job.reverse else job.inner, item, column, at
    cdef Py_ssize_t first = (job.length - 1) * job.inner if job.reverse else 0
    cdef Summand* out = <Summand*> job.out
    if job.inner < SCAN_FEW_COLUMNS:
        at = first + start * job.length * job.inner
        scan_lines(job[0], source + at, out + at, end - start, step, zero)
        return
    for item in range(start, end):
        column = item % job.parts * SCAN_COLUMNS
        at = first + item // job.parts * job.length * job.inner + column
        scan_columns(job[0], source + at, out + at, min(job.inner - column, SCAN_COLUMNS), step, zero)


cdef void scan_items(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ScanJob* job = <ScanJob*> argument
    if job.is_float and job.size == 4:
        scan_as(job, start, end, <float*> job.source, <double> 0)
    elif job.is_float:
        scan_as(job, start, end, <double*> job.source, <double> 0)
    elif job.size == 4:
        scan_as(job, start, end, <uint32_t*> job.source, <uint64_t> 0)
    else:
        scan_as(job, start, end, <uint64_t*> job.source, <uint64_t> 0)


def running_sums(
    cnp.ndarray source not None, cnp.ndarray out not None, tuple shape not None, bint exclusive, bint reverse
):
    """Write the running sums of floats or integers of 4 or 8 bytes. `out` overlaps nothing."""
    cdef Context context
    cdef ScanJob job
    cdef Py_ssize_t outer
    outer, job.length, job.inner = shape
    job.size, job.is_float = cnp.PyArray_ITEMSIZE(source), cnp.PyArray_ISFLOAT(source)
    if out.dtype != source.dtype or source.dtype.kind not in "iuf" or job.size not in (4, 8):
        raise ValueError("the arrays must have one dtype, a float or an integer of 4 or 8 bytes")
    if not (cnp.PyArray_ISCARRAY_RO(source) and cnp.PyArray_ISCARRAY(out)):
        raise ValueError("the arrays must be contiguous and native")
    if not cnp.PyArray_SIZE(source) == cnp.PyArray_SIZE(out) == outer * job.length * job.inner:
        raise ValueError(f"the arrays do not both have the size of {shape}")
    job.source, job.out, job.exclusive, job.reverse = source.data, out.data, exclusive, reverse
    job.parts = divide_up(job.inner, SCAN_COLUMNS) if job.length else 0
    open_context(&context)
    cdef double nanoseconds = SCAN_NS_PER_VALUE * job.length * min(job.inner, SCAN_COLUMNS)
    with nogil:
        for_ranges(&context, scan_items, &job, outer * job.parts, nanoseconds)
    check(&context)
