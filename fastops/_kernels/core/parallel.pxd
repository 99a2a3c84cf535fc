# Keeps long work open to Ctrl-C, which only the caller's thread can notice.

from fastops._kernels.core.context cimport Context, load_flag
from fastops._kernels.core.drivers cimport keep_going
from fastops.runtime._pool cimport Task, watched_for


cdef struct Pieces:  # of the numbers below `count`; the present one is from `start` to `end`
    Context* context
    int worker
    Py_ssize_t count, length, start, end


cdef inline void look_for_signals(void* context) noexcept nogil:
    keep_going(<Context*> context, 0)


cdef inline void share_tasks(
    Context* context, Task task, void* argument, Py_ssize_t tasks, int threads
) noexcept nogil:
    """`parallel_for`, for tasks that may be long and so ask `keep_going` themselves."""
    watched_for(task, argument, tasks, threads, look_for_signals, context)


cdef inline Pieces pieces_of(
    Context* context, int worker, Py_ssize_t count, Py_ssize_t elements_each
) noexcept nogil:
    return Pieces(context, worker, count, 1 + (1 << 18) // elements_each, 0, 0)


cdef inline bint another(Pieces* pieces) noexcept nogil:
    """Move on to the next piece. False after the last, when they start anew, and in a cancelled call."""
    if pieces.end == pieces.count or load_flag(&pieces.context.cancelled) or (
        pieces.end and not keep_going(pieces.context, pieces.worker)
    ):
        pieces.end = 0
        return False
    pieces.start, pieces.end = pieces.end, min(pieces.end + pieces.length, pieces.count)
    return True


cdef inline bint still_wanted(
    Context* context, int worker, Py_ssize_t task, Py_ssize_t elements
) noexcept nogil:
    """`keep_going`, for tasks that may be too short to pay for reading the clock."""
    if elements > 4096 or task % 256 == 255:
        return keep_going(context, worker)
    return not load_flag(&context.cancelled)
