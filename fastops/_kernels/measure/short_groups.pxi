"""Normalizes or standardizes many groups of a few members each, a tile at a time.

Whole tables of their statistics, as `moments` and `rescale` keep, would be larger than the array.
"""

cimport numpy as cnp

from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport check, for_ranges, open_context, view_groups
from fastops._kernels.core.micro.convert cimport F32, F64, size_of
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.micro.short_groups cimport SHORT_COLUMNS, RescaleColumns
from fastops._kernels.measure.reduction_groups cimport GroupShape

cdef double SHORT_GROUP_MEMBER_NS = 0.8  # an estimate

cdef struct ShortGroupsJob:
    RescaleColumns kernel
    GroupShape shape
    View source, target
    bint to_range


cdef void rescale_tiles(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ShortGroupsJob* job = <ShortGroupsJob*> argument
    cdef GroupShape shape = job.shape
    cdef Py_ssize_t across = divide_up(shape.inner, SHORT_COLUMNS), tile, column, at
    for tile in range(start, end):
        column = tile % across * SHORT_COLUMNS
        at = tile // across * shape.length * shape.inner + column
        job.kernel(
            job.source.data + at * size_of(job.source.kind), job.target.data + at * size_of(job.target.kind),
            shape.length, shape.inner, min(<Py_ssize_t> SHORT_COLUMNS, shape.inner - column), job.to_range,
        )


def rescale_short_groups(
    cnp.ndarray source not None, cnp.ndarray target not None, tuple shape not None, bint to_range
):
    """Take each group to the range from 0 to 1, or else to unit variance. The arrays do not overlap."""
    cdef Context context
    cdef ShortGroupsJob job
    view_grouped(source, shape, &job.source, &job.shape)
    view_groups(target, &job.target, job.shape.outer, job.shape.length, job.shape.inner)
    open_context(&context)
    job.kernel, job.to_range = measure_kernels(&context).short_groups.rescale[<int> job.source.kind], to_range
    if job.kernel == NULL or job.target.kind != (F64 if job.source.kind == F64 else F32):
        raise ValueError("the target does not suit the source")
    cdef Py_ssize_t tiles = job.shape.outer * divide_up(job.shape.inner, SHORT_COLUMNS)
    cdef double each = SHORT_GROUP_MEMBER_NS * job.shape.length * min(job.shape.inner, SHORT_COLUMNS)
    with nogil:
        for_ranges(&context, rescale_tiles, &job, tiles, each)
    check(&context)
