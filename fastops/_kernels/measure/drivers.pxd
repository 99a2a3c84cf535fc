# What native code outside `measure` may call. Each function's contract is in its .pxi file.

from libc.stdint cimport int64_t, uint64_t

from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.micro.convert cimport Type
from fastops._kernels.measure.descriptor_match cimport DescriptorMatchPlan
from fastops._kernels.measure.histogram cimport BinLookupPlan, BinRule, HistogramPlan
from fastops._kernels.measure.label cimport BoundingBoxesPlan, FindRunsPlan, LabelPlan
from fastops._kernels.measure.label_statistics cimport LabelStatisticsBuffers, LabelStatisticsPlan, TableShape
from fastops._kernels.measure.micro.label cimport Link, Runs
from fastops._kernels.measure.moments cimport MomentsPlan
from fastops._kernels.measure.nms cimport NmsPlan
from fastops._kernels.measure.reduction_groups cimport GroupShape
from fastops._kernels.measure.rescale cimport RescalePlan
from fastops._kernels.measure.segment_median cimport SegmentMedianPlan


# Python imports these values. The enums have no names, which would each become a class at import.
ctypedef int Statistic
cpdef enum:  # what a pass keeps for each slot; micro/label_statistics.pxd describes the cells
    TOTALS, SUMS, SAMPLED_SUMS, HALVES, DEVIATIONS, MOMENTS  # sums, which may round or overflow
    EXTREMES, BINS, COUNTS, KEYS

ctypedef int SlotRule
cpdef enum:  # how a label becomes a slot; the last slot takes all labels that the rule leaves out
    APART  # each of a range of labels has its own
    TOGETHER  # all of a range of labels share slot 0
    LISTED  # each label of a list has the slot that is listed for it

# label.pxi
cdef void prepare_find_runs(
    FindRunsPlan* plan, Context* context, Py_ssize_t words, bint long_runs
) noexcept nogil
cdef Py_ssize_t run_find_runs(
    FindRunsPlan* plan, Context* context, Runs* runs, char* workspace
) noexcept nogil
cdef void prepare_label(
    LabelPlan* plan, Context* context, View* target, Py_ssize_t start, Py_ssize_t end, Py_ssize_t links,
    Py_ssize_t runs,
) noexcept nogil
cdef Py_ssize_t run_label(
    LabelPlan* plan, Context* context, Runs* runs, Link* links, View* words, View* target, char* workspace
) noexcept nogil
cdef void prepare_bounding_boxes(
    BoundingBoxesPlan* plan, Context* context, View* labels, Py_ssize_t most
) noexcept nogil
cdef void run_bounding_boxes(
    BoundingBoxesPlan* plan, Context* context, View* labels, Py_ssize_t* boxes, char* workspace
) noexcept nogil

# label_statistics.pxi
cdef Py_ssize_t bands_for(
    Context* context, Statistic statistic, Py_ssize_t pixels, Py_ssize_t slots, Py_ssize_t cells
) noexcept nogil
cdef bint prepare_label_statistics(
    LabelStatisticsPlan* plan, Context* context, Statistic statistic, View* values, bint has_bases,
    View* labels, SlotRule rule, uint64_t low, uint64_t span, TableShape tables,
) noexcept nogil
cdef void run_label_statistics(
    LabelStatisticsPlan* plan, Context* context, LabelStatisticsBuffers* buffers, char* workspace
) noexcept nogil

# segment_median.pxi
cdef void prepare_segment_median(
    SegmentMedianPlan* plan, Context* context, Py_ssize_t segments, Py_ssize_t keys, Py_ssize_t key_size
) noexcept nogil
cdef void run_segment_median(
    SegmentMedianPlan* plan, Context* context, void* keys, int64_t* counts, uint64_t* out, char* workspace
) noexcept nogil

# moments.pxi
cdef void prepare_moments(
    MomentsPlan* plan, Context* context, Type kind, GroupShape shape, bint extremes, bint moments
) noexcept nogil
cdef bint run_moments(
    MomentsPlan* plan, Context* context, char* source, double* result, char* workspace
) noexcept nogil

# rescale.pxi
cdef double to_unit_range(double* moments, Py_ssize_t groups, Type kind, double* coefficients) noexcept nogil
cdef void to_unit_variance(double* moments, Py_ssize_t groups, double* coefficients) noexcept nogil
cdef bint prepare_rescale(
    RescalePlan* plan, Context* context, Type source, Type target, GroupShape shape, Py_ssize_t sets,
    bint planar,
) noexcept nogil
cdef void run_rescale(
    RescalePlan* plan, Context* context, char* source, char* target, double* coefficients, double top,
    char* workspace,
) noexcept nogil

# histogram.pxi
cdef BinRule bins_for(Type kind, Py_ssize_t count, double low, double high) noexcept nogil
cdef void prepare_histogram(HistogramPlan* plan, Context* context, View* source, BinRule bins) noexcept nogil
cdef void run_histogram(
    HistogramPlan* plan, Context* context, char* source, int64_t* counts, char* workspace
) noexcept nogil
cdef void prepare_bin_lookup(
    BinLookupPlan* plan, Context* context, View* source, View* target, BinRule bins
) noexcept nogil
cdef void run_bin_lookup(
    BinLookupPlan* plan, Context* context, char* source, char* entries, char* target, char* workspace
) noexcept nogil

# nms.pxi
cdef void prepare_nms(
    NmsPlan* plan, Context* context, View* source, double threshold, Py_ssize_t radius
) noexcept nogil
cdef void run_nms(NmsPlan* plan, Context* context, char* source, char* target, char* workspace) noexcept nogil

# descriptor_match.pxi
cdef void prepare_descriptor_match(
    DescriptorMatchPlan* plan, Context* context, Type kind, Py_ssize_t rows, Py_ssize_t columns,
    Py_ssize_t depth,
) noexcept nogil
cdef void run_descriptor_match(
    DescriptorMatchPlan* plan, Context* context, char* a, char* b, double* distances, Py_ssize_t* indices,
    char* workspace,
) noexcept nogil
