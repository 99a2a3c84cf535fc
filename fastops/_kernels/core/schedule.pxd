# How a plan's work is shared among threads, each of which may have an equal part of the workspace.

from libc.math cimport ceil

from fastops._kernels.core.context cimport LINE, Context
from fastops._kernels.core.drivers cimport Range, for_ranges, threads_for


cdef struct Schedule:
    Py_ssize_t items
    double nanoseconds_each
    int threads
    double worker_bytes  # in whole cache lines


cdef inline Schedule schedule_with_scratch(
    Context* context, Py_ssize_t items, double nanoseconds_each, double worker_bytes
) noexcept nogil:
    """Return the schedule for so many items of equal cost, with scratch memory for each worker."""
    cdef int threads = threads_for(context, items * nanoseconds_each)
    return Schedule(items, nanoseconds_each, threads, ceil(worker_bytes / <int> LINE) * <int> LINE)


cdef inline Schedule schedule_for(Context* context, Py_ssize_t items, double nanoseconds_each) noexcept nogil:
    """Return the schedule for an operator that needs no scratch memory, or lays it out by itself."""
    return schedule_with_scratch(context, items, nanoseconds_each, 0)


cdef inline double workspace_for(Schedule* schedule) noexcept nogil:
    return schedule.threads * schedule.worker_bytes


cdef inline char* worker_part(Schedule* schedule, char* workspace, int worker) noexcept nogil:
    return workspace + worker * <size_t> schedule.worker_bytes


cdef inline void run_schedule(Schedule* schedule, Context* context, Range work, void* job) noexcept nogil:
    """Do all items, on no more threads than the workspace was measured for."""
    cdef int allowed = context.threads
    context.threads = min(allowed, schedule.threads)
    for_ranges(context, work, job, schedule.items, schedule.nanoseconds_each)
    context.threads = allowed
