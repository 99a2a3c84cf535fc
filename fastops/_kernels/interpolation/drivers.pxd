# What native code outside `interpolation` may call.
#
# A `prepare` reads only the types, shapes and strides of its views, and a `run` takes arrays of that layout.
# The workspace has `plan.workspace` bytes, starts on a cache line and may hold anything. No array is empty,
# and a source is native, aligned and apart from its target.

from fastops._kernels.core.context cimport Context, View
from fastops._kernels.interpolation.map_coordinates cimport MapPlan
from fastops._kernels.interpolation.prefilter cimport PrefilterPlan
from fastops._kernels.interpolation.resize cimport ResizePlan
from fastops._kernels.interpolation.resize_weights cimport ResampleFilter
from fastops._kernels.interpolation.spline_sampler cimport SplineOptions
from fastops._kernels.interpolation.zoom_shift cimport AxisScale, ZoomPlan


# prefilter.pxi
cdef void prepare_prefilter(
    PrefilterPlan* plan, Context* context, View* array, int axis, int order, int mode
) noexcept nogil
cdef void run_prefilter(PrefilterPlan* plan, Context* context, double* data, char* workspace) noexcept nogil

# zoom_shift.pxi
cdef void prepare_zoom_shift(
    ZoomPlan* plan, Context* context, View* source, View* target, AxisScale* scales, SplineOptions* options
) noexcept nogil
cdef void run_zoom_shift(
    ZoomPlan* plan, Context* context, char* source, char* target, char* workspace
) noexcept nogil

# map_coordinates.pxi
cdef void prepare_map_coordinates(
    MapPlan* plan, Context* context, View* source, View* target, View* coordinates, int order, double padding,
    SplineOptions* options,
) noexcept nogil
cdef void run_map_coordinates(
    MapPlan* plan, Context* context, char* source, char* places, char* target, char* workspace
) noexcept nogil

# resize.pxi
cdef bint prepare_resize(
    ResizePlan* plan, Context* context, View* source, View* target, ResampleFilter filter, bint antialias
) noexcept nogil
cdef void run_resize(
    ResizePlan* plan, Context* context, char* source, char* target, char* workspace
) noexcept nogil
cdef void release_resize(ResizePlan* plan) noexcept nogil
