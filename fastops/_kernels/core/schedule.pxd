# How a prepared operator shares items of equal cost among threads.

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport Range, for_ranges, threads_for


cdef struct Schedule:
    Py_ssize_t items
    double nanoseconds_each
    int threads  # that the workspace has room for


cdef inline Schedule schedule_for(Context* context, Py_ssize_t items, double nanoseconds_each) noexcept nogil:
    """Return a schedule with as many of the context's threads as the work is worth."""
    return Schedule(items, nanoseconds_each, threads_for(context, items * nanoseconds_each))


cdef inline void run_schedule(Schedule* schedule, Context* context, Range work, void* job) noexcept nogil:
    """Call `work` on ranges of the items. Workers are numbered below `schedule.threads` in any context."""
    cdef int allowed = context.threads
    context.threads = min(allowed, schedule.threads)
    for_ranges(context, work, job, schedule.items, schedule.nanoseconds_each)
    context.threads = allowed
