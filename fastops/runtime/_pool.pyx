"""Holds the one instance of pool.hpp, which every driver reaches through _pool.pxd."""

cdef extern from "pool.hpp" namespace "fastops" nogil:
    void run "fastops::Pool::run"(Task task, void* argument, Py_ssize_t tasks, int threads, Watch, void*)
    void handle_forks "fastops::Pool::handle_forks"()
    double monotonic_seconds()


cdef void parallel_for(Task task, void* argument, Py_ssize_t tasks, int threads) noexcept nogil:
    """Call task(argument, i, worker) for each i below `tasks`, with worker below `threads`."""
    run(task, argument, tasks, threads, NULL, NULL)


cdef void watched_for(
    Task task, void* argument, Py_ssize_t tasks, int threads, Watch watch, void* state
) noexcept nogil:
    """Share tasks as `parallel_for` does, and keep calling watch(state) while waiting for the others."""
    run(task, argument, tasks, threads, watch, state)


cdef double now() noexcept nogil:
    return monotonic_seconds()


handle_forks()
