# Keeps long work open to Ctrl-C, which only the caller's thread can notice.

from fastops._kernels.core.context cimport Context, load_flag
from fastops._kernels.core.drivers cimport keep_going
from fastops.runtime._pool cimport Task, watched_for


cdef enum:  # estimates that keep the polls for Ctrl-C about a millisecond apart
    ELEMENTS_PER_PIECE = 1 << 18
    SHORT_TASK = 4096  # elements
    TASKS_PER_POLL = 256

cdef struct Pieces:  # of the numbers below `count`; the present one is from `start` to `end`
    Context* context
    int worker
    Py_ssize_t count, length, start, end


cdef inline void look_for_signals(void* context) noexcept nogil:
    keep_going(<Context*> context, 0)


cdef inline void share_tasks(
    Context* context, Task task, void* argument, Py_ssize_t tasks, int threads
) noexcept nogil:
    """Share tasks among threads and watch for Ctrl-C meanwhile. Long tasks ask `keep_going` themselves."""
    watched_for(task, argument, tasks, threads, look_for_signals, context)


cdef inline Pieces pieces_of(
    Context* context, int worker, Py_ssize_t count, Py_ssize_t elements_each
) noexcept nogil:
    return Pieces(context, worker, count, 1 + ELEMENTS_PER_PIECE // elements_each, 0, 0)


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
    """Return whether the call is still wanted, without reading the clock for every short task."""
    if elements > SHORT_TASK or task % TASKS_PER_POLL == TASKS_PER_POLL - 1:
        return keep_going(context, worker)
    return not load_flag(&context.cancelled)
