# What native code outside `filters` may call.
#
# An operator's source and target have the same shape and are not empty. The source is either the target
# itself, element on element, or apart from it. A plan runs on any arrays that have the layout, alignment and
# overlap of those that it was prepared for. It points at its weights, which must outlive it. A `run` that
# returns an int returns the row pipeline's OVERFLOWED and UNDERFLOWED.

from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.micro.convert cimport Combination
from fastops._kernels.filters.arithmetic cimport SumOptions
from fastops._kernels.filters.box_integer cimport IntegerBoxPlan
from fastops._kernels.filters.correlate_nd cimport CorrelatePlan
from fastops._kernels.filters.separable cimport SeparablePlan
from fastops._kernels.filters.sobel cimport SobelPlan
from fastops._kernels.filters.two_terms cimport TwoTermsPlan
from fastops._kernels.filters.weights cimport AxisPass, PreparedWeights


# windows.pxi
cpdef double longest_window(Py_ssize_t length) noexcept nogil
cdef bint place_window(Window* window, Py_ssize_t size, Py_ssize_t origin, Mode mode) noexcept nogil

# weights.pxi
cdef void prepare_box_weights(PreparedWeights* prepared, Py_ssize_t size) noexcept nogil
cdef void prepare_weights(
    PreparedWeights* prepared, const double* weights, Py_ssize_t size, char* memory
) noexcept nogil
cdef const PreparedWeights* prepared_weights_of(object weights) except NULL
cdef void list_edge_passes(
    AxisPass* passes, int ndim, int axis, const Mode* modes, bint prewitt
) noexcept nogil

# gaussian.pxi
cpdef bint gaussian_smooths(double sigma) noexcept nogil
cpdef Py_ssize_t gaussian_radius(double sigma, double truncate, Py_ssize_t length) noexcept nogil
cdef void fill_gaussian(double* weights, double sigma, Py_ssize_t radius) noexcept nogil

# separable.pxi
cdef void prepare_separable(
    SeparablePlan* plan, Context* context, View* source, View* target, AxisPass* passes, int count,
    SumOptions* options,
) noexcept nogil
cdef int run_separable(
    SeparablePlan* plan, Context* context, View* source, View* target, char* workspace
) noexcept nogil

# two_terms.pxi
cdef bint prepare_two_terms(
    TwoTermsPlan* plan, Context* context, View* source, View* target, AxisPass* passes, int count,
    Combination combination, SumOptions* options,
) noexcept nogil
cdef int run_two_terms(
    TwoTermsPlan* plan, Context* context, char* source, char* target, char* workspace
) noexcept nogil

# correlate_nd.pxi
cdef void prepare_correlate(
    CorrelatePlan* plan, Context* context, View* source, View* target, const double* weights,
    const Window* windows, SumOptions* options,
) noexcept nogil
cdef int run_correlate(
    CorrelatePlan* plan, Context* context, View* source, View* target, char* workspace
) noexcept nogil

# box_integer.pxi
cdef bint prepare_integer_box(
    IntegerBoxPlan* plan, Context* context, View* source, View* target, Py_ssize_t height, Py_ssize_t width,
    Mode mode, double cval,
) noexcept nogil
cdef void run_integer_box(
    IntegerBoxPlan* plan, Context* context, View* source, View* target, char* workspace
) noexcept nogil

# sobel.pxi
cdef void prepare_sobel(
    SobelPlan* plan, Context* context, View* source, View* target, Mode mode, double cval, bint in_float64
) noexcept nogil
cdef int run_sobel(
    SobelPlan* plan, Context* context, char* source, char** targets, char* workspace
) noexcept nogil
