ctypedef void (*Task)(void* argument, Py_ssize_t task, int worker) noexcept nogil
ctypedef void (*Watch)(void* state) noexcept nogil

cdef void parallel_for(Task task, void* argument, Py_ssize_t tasks, int threads) noexcept nogil
cdef void watched_for(
    Task task, void* argument, Py_ssize_t tasks, int threads, Watch watch, void* state
) noexcept nogil
cdef double now() noexcept nogil
