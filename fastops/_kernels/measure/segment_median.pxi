"""Finds the middle keys of many segments by radix selection, which takes linear time on any input."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from fastops._kernels.core.context cimport Context, View, bit_length
from fastops._kernels.core.drivers cimport check, keep_going, open_context, release, reserve, view_of
from fastops._kernels.core.micro.convert cimport I64, U32, U64, size_of
from fastops._kernels.core.schedule cimport run_schedule, schedule_for
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.measure.segment_median cimport SegmentMedianPlan


ctypedef fused key:
    uint32_t
    uint64_t

cdef enum:
    DIGIT_BITS = 11
    FEW_KEYS = 8  # insertion sorts so many quicker
    MANY_KEYS = 1 << 18  # so many take long enough to look for Ctrl-C

cdef double SEGMENT_NS = 30, SELECTED_KEY_NS = 4  # estimates

cdef struct MedianJob:
    Context* context
    Py_ssize_t key_size
    void* keys
    int64_t* starts  # of each segment among the keys, and then the end of the last
    uint64_t* out


cdef inline void range_of(key* keys, Py_ssize_t count, uint64_t* ends) noexcept nogil:
    """Set ends[0] to the least of the keys and ends[1] to the greatest."""
    cdef key least = keys[0], most = keys[0]
    cdef Py_ssize_t i
    for i in range(count):
        least, most = min(least, keys[i]), max(most, keys[i])
    ends[0], ends[1] = least, most


cdef inline void insertion_sort(key* keys, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef key value
    for i in range(1, count):
        value, j = keys[i], i
        while j > 0 and keys[j - 1] > value:
            keys[j] = keys[j - 1]
            j -= 1
        keys[j] = value


cdef void radix_select(
    Context* context, int worker, key* keys, Py_ssize_t count, uint64_t* out
) noexcept nogil:
    """Set `out` to the lower and upper middle key, the least and the greatest. The keys are overwritten.

    Each round counts the keys by their range's leading bits, and keeps those around the middle.
    """
    cdef Py_ssize_t counts[1 << DIGIT_BITS]
    cdef Py_ssize_t lower = (count - 1) // 2, upper = count // 2, i, kept
    cdef uint64_t ends[2]
    cdef key least, value, digit, first
    cdef int width, shift
    range_of(keys, count, out + 2)
    ends[0], ends[1] = out[2], out[3]
    while count > FEW_KEYS and ends[0] != ends[1]:
        if count > MANY_KEYS and not keep_going(context, worker):
            return
        least, width = <key> ends[0], min(bit_length(count) - 1, DIGIT_BITS)
        shift = max(bit_length(ends[1] - least) - width, 0)
        memset(counts, 0, sizeof(Py_ssize_t) << width)
        for i in range(count):
            counts[(keys[i] - least) >> shift] += 1
        first = 0
        while counts[first] <= lower:
            lower, upper, first = lower - counts[first], upper - counts[first], first + 1
        if upper == counts[first]:  # the two are the last of this digit and the first beyond it
            out[0], out[1] = ends[0], ends[1]
            for i in range(count):
                digit = (keys[i] - least) >> shift
                out[0] = max(out[0], <uint64_t> (keys[i] if digit <= first else least))
                out[1] = min(out[1], <uint64_t> keys[i] if digit > first else ends[1])
            return
        kept = 0
        for i in range(count):
            value = keys[i]
            keys[kept] = value
            kept += (value - least) >> shift == first
        count = kept
        range_of(keys, count, ends)
    if ends[0] != ends[1]:
        insertion_sort(keys, count)
    out[0], out[1] = keys[lower], keys[upper]


cdef void select_in_segments(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef MedianJob* job = <MedianJob*> argument
    cdef Py_ssize_t i, at, count
    for i in range(start, end):
        at, count = job.starts[i], job.starts[i + 1] - job.starts[i]
        if count == 0:
            memset(job.out + 4 * i, 0, 4 * sizeof(uint64_t))
        elif job.key_size == 8:
            radix_select(job.context, worker, <uint64_t*> job.keys + at, count, job.out + 4 * i)
        else:
            radix_select(job.context, worker, <uint32_t*> job.keys + at, count, job.out + 4 * i)


cdef int64_t* carve_starts(SegmentMedianPlan* plan, Workspace* workspace) noexcept nogil:
    return <int64_t*> carve(workspace, (plan.schedule.items + 1.0) * sizeof(int64_t))


cdef void prepare_segment_median(
    SegmentMedianPlan* plan, Context* context, Py_ssize_t segments, Py_ssize_t keys, Py_ssize_t key_size
) noexcept nogil:
    """Plan for segments that hold so many unsigned `keys` between them."""
    cdef Workspace workspace = measuring()
    plan.key_size = key_size
    plan.schedule = schedule_for(context, segments, SEGMENT_NS + SELECTED_KEY_NS * keys / max(segments, 1))
    carve_starts(plan, &workspace)
    plan.workspace = workspace.size


cdef void run_segment_median(
    SegmentMedianPlan* plan, Context* context, void* keys, int64_t* counts, uint64_t* out, char* workspace
) noexcept nogil:
    """Write four keys for each segment: the lower and upper middle one, the least and the greatest.

    The segments follow each other and have `counts` keys, which are overwritten. An empty one gets zeros.
    """
    cdef Workspace parts = within(workspace)
    cdef MedianJob job = MedianJob(context, plan.key_size, keys, carve_starts(plan, &parts), out)
    cdef Py_ssize_t i
    job.starts[0] = 0
    for i in range(plan.schedule.items):
        job.starts[i + 1] = job.starts[i] + counts[i]
    run_schedule(&plan.schedule, context, select_in_segments, &job)


cdef bint add_up_to(int64_t* counts, Py_ssize_t segments, int64_t total) noexcept nogil:
    """Whether the counts add up to `total`, with none of them negative."""
    cdef Py_ssize_t i
    for i in range(segments):
        if not 0 <= counts[i] <= total:
            return False
        total -= counts[i]
    return total == 0


def segment_median(cnp.ndarray keys not None, cnp.ndarray counts not None):
    """Return what `run_segment_median` finds, with a row for each segment. The keys are overwritten."""
    cdef Context context
    cdef View data, lengths
    cdef SegmentMedianPlan plan
    cdef Py_ssize_t segments = cnp.PyArray_SIZE(counts), total = cnp.PyArray_SIZE(keys)
    view_of(keys, &data)
    view_of(counts, &lengths)
    if data.kind not in (U32, U64) or not cnp.PyArray_ISCARRAY(keys):
        raise ValueError("the keys must be contiguous and writable uint32 or uint64")
    if lengths.kind != I64 or not cnp.PyArray_ISCARRAY_RO(counts):
        raise ValueError("the counts must be contiguous int64")
    if not add_up_to(<int64_t*> lengths.data, segments, total):
        raise ValueError("the counts must add up to the keys")
    cdef cnp.npy_intp[2] dimensions = [segments, 4]
    cdef cnp.ndarray out = cnp.PyArray_EMPTY(2, dimensions, cnp.NPY_UINT64, 0)
    open_context(&context)
    prepare_segment_median(&plan, &context, segments, total, size_of(data.kind))
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            run_segment_median(
                &plan, &context, data.data, <int64_t*> lengths.data, <uint64_t*> cnp.PyArray_DATA(out),
                workspace,
            )
    release(workspace)
    check(&context)
    return out
