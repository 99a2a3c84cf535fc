ctypedef void (*Task)(void* argument, Py_ssize_t task, int worker) noexcept nogil

cdef void parallel_for(Task task, void* argument, Py_ssize_t tasks, int threads) noexcept nogil
cdef double now() noexcept nogil
