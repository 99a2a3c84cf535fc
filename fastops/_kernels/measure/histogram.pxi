"""Counts the values of a plane by bin, and replaces them by their bin's entry in a table."""

cimport numpy as cnp
from libc.math cimport isfinite, rint, rintf
from libc.stdint cimport int64_t, uint16_t, uint8_t
from libc.string cimport memset

from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport (
    check, open_context, release, reserve, view_groups, view_of, view_pair,
)
from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8, Type
from fastops._kernels.core.schedule cimport Schedule, run_schedule, schedule_for
from fastops._kernels.core.workspace cimport Workspace, carve_zeros, measuring, within
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.histogram cimport BinLookupPlan, BinnedPlane, BinRule, HistogramPlan


ctypedef fused pixel:
    uint8_t
    uint16_t
    float
    double

cdef enum:
    HISTOGRAM_PIECE = 4096  # values of a row
    WAYS = 8  # copies of a small histogram, so that equal neighbours do not wait for one counter
    BYTE_LEVELS = 256  # also the most bins of a small histogram

# Estimates, which only decide how many threads are used.
cdef double BINNED_PIECE_NS = 10, BINNED_BYTE_NS = 0.5, BINNED_VALUE_NS = 2

cdef struct HistogramJob:
    HistogramPlan* plan
    char* source
    int64_t* result
    int64_t* copies  # the histograms in the workspace

cdef struct BinLookupJob:
    BinLookupPlan* plan
    char* source
    char* entries
    char* target

cdef struct RowPiece:
    Py_ssize_t y, x, length


cdef BinRule bins_for(Type kind, Py_ssize_t count, double low, double high) noexcept nogil:
    """Return `count` equal bins from `low` to `high` for floats, and one bin for each level for integers."""
    if kind == U8 or kind == U16:
        return BinRule(BYTE_LEVELS if kind == U8 else 65536, 0, 0, 0)
    cdef double factor = 1.0 if isfinite(high - low) else 0.5
    return BinRule(count, factor, low * factor, high * factor - low * factor)


cdef inline Py_ssize_t bin_of(pixel value, BinRule* bins) noexcept nogil:
    """Return the value's bin, which for a NaN is one past the last."""
    cdef double place
    if pixel is uint8_t or pixel is uint16_t:
        return value
    else:
        if value != value:
            return bins.count
        place = (value * bins.factor - bins.low) / bins.span * bins.count
        return <Py_ssize_t> min(max(place, 0.0), bins.count - 1.0)


cdef Schedule cut_plane(BinnedPlane* plane, Context* context, View* source, BinRule bins) noexcept nogil:
    """Describe the source in `plane`, and return the schedule of its pieces."""
    plane.kind, plane.bins, plane.width = source.kind, bins, source.shape[1]
    plane.strides[0], plane.strides[1] = source.strides[0], source.strides[1]
    plane.pieces_in_row = divide_up(plane.width, HISTOGRAM_PIECE)
    cdef double value_ns = BINNED_BYTE_NS if plane.kind == U8 else BINNED_VALUE_NS
    cdef double piece_ns = BINNED_PIECE_NS + min(plane.width, <int> HISTOGRAM_PIECE) * value_ns
    return schedule_for(context, source.shape[0] * plane.pieces_in_row, piece_ns)


cdef inline RowPiece piece_at(BinnedPlane* plane, Py_ssize_t item) noexcept nogil:
    cdef Py_ssize_t x = item % plane.pieces_in_row * HISTOGRAM_PIECE
    return RowPiece(item // plane.pieces_in_row, x, min(plane.width - x, <int> HISTOGRAM_PIECE))


cdef inline void count_values(
    pixel* row, Py_ssize_t stride, Py_ssize_t length, BinRule bins, int64_t* counts, Py_ssize_t pitch
) noexcept nogil:
    """Count `length` values, `stride` bytes apart, in turn into histograms that lie `pitch` apart."""
    cdef Py_ssize_t step = stride // <Py_ssize_t> sizeof(pixel), x = 0, j
    while x + WAYS <= length:
        for j in range(WAYS):
            counts[j * pitch + bin_of(row[(x + j) * step], &bins)] += 1
        x += WAYS
    for j in range(x, length):
        counts[bin_of(row[j * step], &bins)] += 1


cdef void count_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef HistogramJob* job = <HistogramJob*> argument
    cdef HistogramPlan* plan = job.plan
    cdef BinnedPlane* plane = &plan.source
    cdef int64_t* counts = job.result
    cdef Py_ssize_t stride = plane.strides[1], pitch = plan.pitch if plan.ways > 1 else 0, item
    cdef RowPiece piece
    cdef char* row
    if worker or not plan.in_result:
        counts = job.copies + (worker * plan.ways - plan.in_result) * plan.pitch
    for item in range(start, end):
        piece = piece_at(plane, item)
        row = job.source + piece.y * plane.strides[0] + piece.x * stride
        if plane.kind == U8 and stride == 1:  # constants save an instruction or two out of four
            count_values(<uint8_t*> row, 1, piece.length, plane.bins, counts, BYTE_LEVELS + WAYS)
        elif plane.kind == U8:
            count_values(<uint8_t*> row, stride, piece.length, plane.bins, counts, BYTE_LEVELS + WAYS)
        elif plane.kind == U16:
            count_values(<uint16_t*> row, stride, piece.length, plane.bins, counts, 0)
        elif plane.kind == F32:
            count_values(<float*> row, stride, piece.length, plane.bins, counts, pitch)
        else:
            count_values(<double*> row, stride, piece.length, plane.bins, counts, pitch)


cdef int64_t* carve_histograms(HistogramPlan* plan, Workspace* workspace) noexcept nogil:
    return <int64_t*> carve_zeros(workspace, <double> plan.copies * plan.pitch * sizeof(int64_t))


cdef void prepare_histogram(HistogramPlan* plan, Context* context, View* source, BinRule bins) noexcept nogil:
    """Plan to count a plane of U8, U16, F32 or F64 into the bins that `bins_for` gave for its type."""
    cdef Workspace workspace = measuring()
    plan.schedule = cut_plane(&plan.source, context, source, bins)
    plan.ways, plan.pitch = WAYS if bins.count <= BYTE_LEVELS else 1, bins.count + WAYS
    plan.in_result = plan.ways == 1
    plan.copies = plan.schedule.threads * plan.ways - plan.in_result
    carve_histograms(plan, &workspace)
    plan.workspace = workspace.size


cdef void run_histogram(
    HistogramPlan* plan, Context* context, char* source, int64_t* counts, char* workspace
) noexcept nogil:
    """Set `counts` to the number of values in each bin, and then to that of the NaNs."""
    cdef Workspace parts = within(workspace)
    cdef HistogramJob job = HistogramJob(plan, source, counts, carve_histograms(plan, &parts))
    cdef Py_ssize_t length = plan.source.bins.count + 1, pitch = plan.pitch, copy, i
    memset(counts, 0, length * sizeof(int64_t))
    run_schedule(&plan.schedule, context, count_pieces, &job)
    for copy in range(plan.copies):
        for i in range(length):
            counts[i] += job.copies[copy * pitch + i]


cdef inline void look_up_values(
    BinLookupJob* job, pixel* row, char* target, Py_ssize_t length
) noexcept nogil:
    cdef Py_ssize_t size = sizeof(pixel), i
    cdef Py_ssize_t step = job.plan.source.strides[1] // size, out_step = job.plan.target_strides[1] // size
    cdef BinRule bins = job.plan.source.bins
    cdef pixel* entries = <pixel*> job.entries
    cdef pixel* out = <pixel*> target
    if pixel is uint8_t and step == 1 and out_step == 1:
        job.plan.look_up_bytes(<uint8_t*> row, <uint8_t*> entries, <uint8_t*> out, length)
        return
    for i in range(length):
        out[i * out_step] = entries[bin_of(row[i * step], &bins)]


cdef void look_up_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef BinLookupJob* job = <BinLookupJob*> argument
    cdef BinnedPlane* plane = &job.plan.source
    cdef Py_ssize_t item
    cdef RowPiece piece
    cdef char* row
    cdef char* out
    for item in range(start, end):
        piece = piece_at(plane, item)
        row = job.source + piece.y * plane.strides[0] + piece.x * plane.strides[1]
        out = job.target + piece.y * job.plan.target_strides[0] + piece.x * job.plan.target_strides[1]
        if plane.kind == U8:
            look_up_values(job, <uint8_t*> row, out, piece.length)
        elif plane.kind == U16:
            look_up_values(job, <uint16_t*> row, out, piece.length)
        elif plane.kind == F32:
            look_up_values(job, <float*> row, out, piece.length)
        else:
            look_up_values(job, <double*> row, out, piece.length)


cdef void prepare_bin_lookup(
    BinLookupPlan* plan, Context* context, View* source, View* target, BinRule bins
) noexcept nogil:
    """Plan to look up a source as `prepare_histogram` takes it, into a plane of the same shape and type."""
    plan.schedule = cut_plane(&plan.source, context, source, bins)
    plan.target_strides[0], plan.target_strides[1] = target.strides[0], target.strides[1]
    plan.look_up_bytes, plan.workspace = measure_kernels(context).histogram.look_up, 0


cdef void run_bin_lookup(
    BinLookupPlan* plan, Context* context, char* source, char* entries, char* target, char* _workspace
) noexcept nogil:
    """Write each value's entry. One more entry follows the bins', for NaN. `target` may be `source`."""
    cdef BinLookupJob job = BinLookupJob(plan, source, entries, target)
    run_schedule(&plan.schedule, context, look_up_pieces, &job)


cdef int read_bins(View* plane, tuple given, BinRule* bins) except -1:
    """Check the plane, and set `bins` from (count, low, high) for floats or from None for integers."""
    if plane.ndim != 2 or plane.swapped or not plane.aligned or plane.kind not in (U8, U16, F32, F64):
        raise ValueError("the source must be a plane")
    if given is None:
        bins[0] = bins_for(plane.kind, 0, 0, 0)
    else:
        bins[0] = bins_for(plane.kind, given[0], given[1], given[2])
    if bins.count < 1:
        raise ValueError("floats need at least one bin")
    return 0


def count_bins(cnp.ndarray source not None, tuple bins):
    """Return the count in each bin. `bins` is (count, low, high) for floats, and None for integers."""
    cdef Context context
    cdef View plane
    cdef BinRule rule
    cdef HistogramPlan plan
    view_of(source, &plane)
    read_bins(&plane, bins, &rule)
    cdef cnp.npy_intp length = rule.count + 1
    cdef cnp.ndarray counts = cnp.PyArray_EMPTY(1, &length, cnp.NPY_INT64, 0)
    open_context(&context)
    prepare_histogram(&plan, &context, &plane, rule)
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            run_histogram(&plan, &context, plane.data, <int64_t*> cnp.PyArray_DATA(counts), workspace)
    release(workspace)
    check(&context)
    return counts[:rule.count]


def look_up_bins(
    cnp.ndarray source not None, tuple bins, cnp.ndarray entries not None, cnp.ndarray target not None
):
    """Fill `target` as `run_bin_lookup` does. `bins` is that of `count_bins`; the dtypes are all one."""
    cdef Context context
    cdef View plane, table, out
    cdef BinRule rule
    cdef BinLookupPlan plan
    view_pair(source, target, &plane, &out)
    read_bins(&plane, bins, &rule)
    view_groups(entries, &table, 1, rule.count + 1, 1)
    if not plane.kind == table.kind == out.kind or out.swapped or not out.aligned:
        raise ValueError("the target must be a plane, and all arrays have one dtype")
    open_context(&context)
    prepare_bin_lookup(&plan, &context, &plane, &out, rule)
    with nogil:
        run_bin_lookup(&plan, &context, plane.data, table.data, out.data, NULL)
    check(&context)


def equalizing_levels(cnp.ndarray counts not None, Py_ssize_t num_bins, cnp.ndarray entries not None):
    """Write each used level's equalized one to `entries`, which has one more; False if only one is used.

    A level ranks as the highest in its bin. The entries are uint8 or uint16, as `counts` has 256 or 65536.
    """
    cdef Py_ssize_t levels = cnp.PyArray_SIZE(counts), low = 0, high = levels - 1, start, end, x
    if levels not in (256, 65536) or num_bins < 2:
        raise ValueError("there must be a count for each level, and at least two bins")
    cdef int64_t* found = <int64_t*> data_of(counts, levels, 8)
    cdef void* table = data_of(entries, levels + 1, 1 if levels == 256 else 2)
    cdef int64_t rank = 0, total = 0
    while low < high and found[low] == 0:
        low += 1
    while low < high and found[high] == 0:
        high -= 1
    if low == high:
        return False
    cdef Py_ssize_t span = high - low + 1, bins = min(num_bins, span), number
    start = low + divide_up(span, bins)  # the first bin stays 0
    for x in range(start, high + 1):
        total += found[x]
    cdef float single = <float> (levels - 1) / <float> total  # for uint8, which then rounds as OpenCV does
    cdef double scale = <double> (levels - 1) / total
    for number in range(2, bins + 1):
        end = start + 1 if bins == span else low + <Py_ssize_t> ((<int64_t> number * span - 1) // bins + 1)
        for x in range(start, end):
            rank += found[x]
        for x in range(start, end):
            if levels == 256:
                (<uint8_t*> table)[x] = <uint8_t> rintf(<float> rank * single)
            else:
                (<uint16_t*> table)[x] = <uint16_t> rint(rank * scale)
        start = end
    return True
