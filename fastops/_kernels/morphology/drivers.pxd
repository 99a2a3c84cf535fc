# What native code outside `morphology` may call. No array may be empty.

from libc.stdint cimport int32_t, uint64_t, uint8_t

from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.micro.convert cimport Type
from fastops._kernels.morphology.binary_morphology cimport BlendPlan, ConvertBitsPlan, FloodPlan, GatherPlan
from fastops._kernels.morphology.edt cimport EdtPlan
from fastops._kernels.morphology.minmax_filter cimport MinMaxPlan
from fastops._kernels.morphology.rank_filter cimport NetworkPlan, RankMethod, RankPlan


# minmax_filter.pxi
cdef bint prepare_minmax_box(
    MinMaxPlan* plan, Context* context, View* source, View* target, Window* windows, void* constant,
    bint largest,
) noexcept nogil
cdef void run_minmax_box(
    MinMaxPlan* plan, Context* context, char* source, char* target, char* workspace
) noexcept nogil
cdef bint prepare_minmax_footprint(
    MinMaxPlan* plan, Context* context, View* source, View* target, Window* windows, View* cells,
    bint has_heights, void* constant, bint largest,
) noexcept nogil
cdef void run_minmax_footprint(
    MinMaxPlan* plan, Context* context, char* source, View* cells, View* heights, char* target,
    char* workspace,
) noexcept nogil

# radix_sort.pxi
cdef bint make_keys(char* values, Type kind, Py_ssize_t count, uint64_t* keys) noexcept nogil

# rank_network.pxi
cdef void plan_selection(
    NetworkPlan* plan, Context* context, Type kind, Py_ssize_t wires, Py_ssize_t rank
) noexcept nogil

# rank_filter.pxi
cdef bint prepare_rank_filter(
    RankPlan* plan, Context* context, View* source, View* target, Window* windows, View* cells,
    void* constant, Py_ssize_t rank, RankMethod method,
) noexcept nogil
cdef bint run_rank_filter(
    RankPlan* plan, Context* context, char* source, View* cells, char* target, char* workspace
) noexcept nogil

# binary_morphology.pxi
cdef void prepare_convert_bits(
    ConvertBitsPlan* plan, Context* context, View* pixels, View* words, bint invert, bint packing
) noexcept nogil
cdef void run_convert_bits(
    ConvertBitsPlan* plan, Context* context, uint8_t* pixels, char* words, char* _workspace
) noexcept nogil
cdef void prepare_gather_bits(
    GatherPlan* plan, Context* context, Py_ssize_t words, Py_ssize_t terms, bint add
) noexcept nogil
cdef void run_gather_bits(
    GatherPlan* plan, Context* context, uint64_t* source, Py_ssize_t* offsets, uint64_t* target,
    char* _workspace,
) noexcept nogil
cdef void prepare_blend_bits(BlendPlan* plan, Context* context, Py_ssize_t words) noexcept nogil
cdef bint run_blend_bits(
    BlendPlan* plan, Context* context, uint64_t* source, uint64_t* free, uint64_t* target, char* _workspace
) noexcept nogil
cdef void prepare_flood_bits(
    FloodPlan* plan, Context* context, Py_ssize_t words, Py_ssize_t* chords, Py_ssize_t chord_count,
    Py_ssize_t steps,
) noexcept nogil
cdef void run_flood_bits(
    FloodPlan* plan, Context* context, uint64_t* dry, uint64_t* fresh, Py_ssize_t* chords, char* workspace
) noexcept nogil

# edt.pxi
cdef void prepare_edt(
    EdtPlan* plan, Context* context, int ndim, Py_ssize_t* shape, double* spacings, bint has_indices
) noexcept nogil
cdef void run_edt(
    EdtPlan* plan, Context* context, uint8_t* pixels, double* distances, int32_t* indices, char* workspace
) noexcept nogil
