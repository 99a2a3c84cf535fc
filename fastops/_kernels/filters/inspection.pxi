"""Says how a filter would round, for `fastops.fuse`, which must do the same on arrays that do not exist.

A layout is (shape, strides, dtype). The source and the target are taken to lie apart.
"""

cimport numpy as cnp

from fastops._kernels.core.axes cimport Roles, Window
from fastops._kernels.core.context cimport MOST_AXES, Context
from fastops._kernels.core.drivers cimport open_context, view_of
from fastops._kernels.core.row_pipeline cimport RowPipeline
from fastops._kernels.core.strided_copy cimport Held
from fastops._kernels.filters.arithmetic cimport SumOptions
from fastops._kernels.filters.correlate_nd cimport CorrelatePlan
from fastops._kernels.filters.separable cimport KEPT_STAGES, SeparablePlan
from fastops._kernels.filters.weights cimport AxisPass

import numpy as np


cdef int view_layout(tuple layout, Held* held, size_t address) except -1:
    """Describe an array that no one will read, at an address of the caller's choice."""
    cdef Py_ssize_t axis
    shape, strides, dtype = layout
    if not 0 < len(shape) == len(strides) <= MOST_AXES:
        raise ValueError("a layout needs a length and a stride for each of its axes")
    view_of(np.empty(0, dtype), &held.view)
    for axis in range(len(shape)):
        held.shape[axis], held.strides[axis] = shape[axis], strides[axis]
    held.view.data, held.view.ndim = <char*> address, len(shape)
    held.view.shape, held.view.strides = &held.shape[0], &held.strides[0]
    return 0


cdef int view_layouts(tuple source, tuple target, Held* reading, Held* writing) except -1:
    view_layout(source, reading, <size_t> 1 << 60)
    return view_layout(target, writing, <size_t> 1 << 61)


def inspect_separable(tuple source, tuple target, list passes not None, double cval, bint rounds, bint fast):
    """Return whether `correlate_separable` would sum in float64, and its passes in their order, by stage.

    The result of each stage is stored in the target's type. None stands for a chain of very many.
    """
    cdef Context context
    cdef Held reading, writing
    cdef SeparablePlan plan
    cdef RowPipeline* pipeline
    cdef SumOptions options = SumOptions(cval, rounds, fast, False)
    cdef AxisPass unpacked[<int> MOST_AXES]
    cdef int count = unpack_passes(passes, len(source[0]), unpacked), done = 0, index
    view_layouts(source, target, &reading, &writing)
    open_context(&context)
    prepare_separable(&plan, &context, &reading.view, &writing.view, unpacked, count, &options)
    stages = []
    for index in range(KEPT_STAGES):
        pipeline = &plan.stages[index].filter.pipeline
        stage = passes[done:done + plan.stages[index].count]
        swaps = pipeline.step == one_term and unpacked[done].axis == pipeline.roles.x.index
        stages.append(stage[::-1] if swaps else stage)
        done += len(stage)
        if done == count:
            return plan.arithmetic.in_float64, stages
    return None


def inspect_correlate(tuple source, tuple target, tuple window not None, double cval, bint rounds, bint fast):
    """Return whether `correlate_nd` would sum in float64, which weights it would skip, and how it would add.

    Weights up to the second result's magnitude are skipped. The third is the axis down which the dense kernel
    would run, -1 if the terms are added in C's order, and None for any other order.
    """
    cdef Context context
    cdef Held reading, writing
    cdef CorrelatePlan plan
    cdef SumOptions options = SumOptions(cval, rounds, fast, False)
    cdef Window windows[<int> MOST_AXES]
    cdef cnp.ndarray weights = unpack_window(window, len(source[0]), windows)
    view_layouts(source, target, &reading, &writing)
    open_context(&context)
    prepare_correlate(
        &plan, &context, &reading.view, &writing.view, <double*> weights.data, windows, &options
    )
    cdef Roles* roles = &plan.stage.pipeline.roles
    down = -1 if not plan.dense else roles.y.index if in_raster_order(roles) else None
    return plan.arithmetic.in_float64, plan.negligible, down
