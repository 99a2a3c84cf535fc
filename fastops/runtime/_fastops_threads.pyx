"""The process's thread count, where code without the GIL can read it.

threadpoolctl recognizes a library by the name of its file, so this one's is unmistakable.
"""

from libcpp.atomic cimport atomic


cdef atomic[int] count


cdef int process_threads() noexcept nogil:
    return count.load()


def get():
    return count.load()


def put(int n):
    count.store(n)
