cdef int process_threads() noexcept nogil
