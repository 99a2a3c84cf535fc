# The scratch memory of a prepared operator: one block, which the caller owns.
#
# A driver describes its parts once, in a function that takes a Workspace. `prepare` calls that function on
# `measuring()` to learn the size, and `run` calls it on `within(block)` to get the pointers. The block starts
# on a cache line and may hold anything, so `run` clears what must be zero.

from libc.math cimport ceil
from libc.string cimport memset

from fastops._kernels.core.context cimport LINE


cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #include <sanitizer/asan_interface.h>
    #define FASTOPS_GUARD_BYTES 64
    #else
    #define FASTOPS_GUARD_BYTES 0
    #define ASAN_POISON_MEMORY_REGION(start, size)
    #define ASAN_UNPOISON_MEMORY_REGION(start, size)
    #endif
    """
    int GUARD_BYTES "FASTOPS_GUARD_BYTES"  # after each part, so that AddressSanitizer sees it overrun
    void forbid "ASAN_POISON_MEMORY_REGION"(char* start, size_t size) nogil
    void permit "ASAN_UNPOISON_MEMORY_REGION"(char* start, size_t size) nogil

cdef struct Workspace:
    char* block  # NULL while it is only measured
    double size  # of the parts so far; a double, so that a product of lengths cannot wrap around


cdef inline Workspace measuring() noexcept nogil:
    return Workspace(NULL, 0)


cdef inline Workspace within(char* block) noexcept nogil:
    return Workspace(block, 0)


cdef inline char* carve(Workspace* workspace, double size) noexcept nogil:
    """Return the next part, of `size` bytes from the start of a cache line; NULL while measuring."""
    cdef double start = workspace.size
    workspace.size += ceil(size / <int> LINE) * <int> LINE + GUARD_BYTES
    if workspace.block == NULL:
        return NULL
    cdef char* part = workspace.block + <size_t> start
    permit(part, <size_t> size)
    forbid(part + <size_t> size, <size_t> (workspace.size - start - size))
    return part


cdef inline char* carve_zeros(Workspace* workspace, double size) noexcept nogil:
    """Return the next part as `carve` does, but cleared."""
    cdef char* part = carve(workspace, size)
    if part != NULL:
        memset(part, 0, <size_t> size)
    return part
