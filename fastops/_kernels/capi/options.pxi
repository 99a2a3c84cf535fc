"""Makes a `Context` for a C caller, which has no GIL and so cannot ask Python for its tier and threads."""

cimport cython

cimport fastops.capi as c
from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport open_context
from fastops.runtime._fastops_threads cimport process_threads

import contextvars

from fastops.runtime.threads import MAX_THREADS
from fastops.runtime.tiers import Tier, active_tier


cdef extern from "Python.h" nogil:
    void* PyGILState_GetThisThreadState()

cdef enum:
    SLOTS = 32

# The process's tier, and then each of `Tier` once it has been asked for. A slot is written only once.
cdef Context slots[SLOTS]
cdef object slots_guard = object()  # without the GIL, another thread could find a slot half written
cdef int most_threads = MAX_THREADS


cdef bint never() noexcept nogil:
    return False


cdef int signalled() noexcept nogil:
    """Whether a signal has stopped the call.

    A thread that Python has never seen gets no signals, and must not wait for the GIL.
    """
    return PyGILState_GetThisThreadState() != NULL and slots[0].interrupted()


cdef int python_options(c.fastops_options* options) except -1:
    """Fill `options` with the tier and threads that a Python operator would use here."""
    cdef Context context
    cdef int slot = 1 + list(Tier).index(active_tier())
    if options == NULL:
        raise ValueError("options is NULL")
    open_context(&context)
    with cython.critical_section(slots_guard):
        if slots[slot].convert == NULL:
            slots[slot] = context
    options.tier, options.threads, options.interrupted = slot, context.threads, signalled
    return 0


cdef int open_call(const c.fastops_options* options, Context* context) noexcept nogil:
    """Fill `context` from the caller's options, which may be NULL. Returns a status."""
    cdef c.fastops_options chosen = c.fastops_options(0, 0, NULL)
    if options != NULL:
        chosen = options[0]
    if not (0 <= chosen.tier < SLOTS and 0 <= chosen.threads <= most_threads):
        return c.FASTOPS_BAD_OPTIONS
    context[0] = slots[chosen.tier]
    context.threads = chosen.threads or process_threads()
    context.interrupted = never
    if chosen.interrupted != NULL:
        context.interrupted = <bint (*)() noexcept nogil> chosen.interrupted
    return c.FASTOPS_BAD_OPTIONS if context.convert == NULL else c.FASTOPS_OK


def _open_default():
    open_context(slots)


contextvars.Context().run(_open_default)  # outside any `use_tier` block that the import is in
