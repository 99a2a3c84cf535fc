# `for_ranges` in two steps, so that scratch memory for each worker can be planned ahead of the run.

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport Range, for_ranges, threads_for


cdef struct RangePlan:
    Py_ssize_t count
    double nanoseconds_each
    int threads


cdef inline RangePlan plan_ranges(Context* context, Py_ssize_t count, double nanoseconds_each) noexcept nogil:
    """Return the plan for sharing `count` items of equal cost among the context's threads."""
    return RangePlan(count, nanoseconds_each, threads_for(context, count * nanoseconds_each))


cdef inline void run_ranges(RangePlan* plan, Context* context, Range work, void* job) noexcept nogil:
    """Do the plan's items on workers numbered below plan.threads, however many threads the context allows."""
    cdef int allowed = context.threads
    context.threads = plan.threads
    for_ranges(context, work, job, plan.count, plan.nanoseconds_each)
    context.threads = allowed
