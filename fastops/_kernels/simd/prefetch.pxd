# Passes over scratch rows touch no new memory, and the passes that do have too little arithmetic to hide
# the wait. So the former fetch, as they go, the rows that the latter will want.

cdef extern from * nogil:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #define prefetch_near(address) __builtin_prefetch(address)
    #define prefetch_far(address) __builtin_prefetch(address, 0, 2)
    #define keep_loop() __asm__ volatile("")
    #elif defined(_M_X64)
    #include <xmmintrin.h>
    #define prefetch_near(address) _mm_prefetch((const char*) (address), _MM_HINT_T0)
    #define prefetch_far(address) _mm_prefetch((const char*) (address), _MM_HINT_T1)
    #define keep_loop() ((void) 0)
    #else
    #define prefetch_near(address) ((void) 0)
    #define prefetch_far(address) ((void) 0)
    #define keep_loop() ((void) 0)
    #endif
    """
    void prefetch "prefetch_near"(void* address)  # a hint: any address will do
    void prefetch_far(void* address)  # only as far as the second-level cache
    void keep_loop()  # GCC deletes a loop that only prefetches

cdef struct Ahead:
    char* source
    char* target
    Py_ssize_t source_size, target_size  # bytes per element


cdef inline void fetch(char* row, Py_ssize_t x, Py_ssize_t size, Py_ssize_t span) noexcept nogil:
    """Fetch a constant `span` of bytes from element x on."""
    cdef Py_ssize_t line
    for line in range(0, span, 64):
        prefetch(<void*> (<size_t> row + x * size + line))


cdef inline void fetch_block(char* start, Py_ssize_t step, Py_ssize_t rows, Py_ssize_t size) noexcept nogil:
    """Fetch `size` bytes of each row, in the order of memory."""
    cdef Py_ssize_t row, x
    for row in range(rows):
        for x in range(0, size + 63, 64):
            prefetch_far(start + row * step + min(x, size - 1))
            keep_loop()


cdef inline void fetch_both(Ahead* ahead, Py_ssize_t x, Py_ssize_t span) noexcept nogil:
    fetch(ahead.source, x, ahead.source_size, span)
    fetch(ahead.target, x, ahead.target_size, span)
