# Two vectors that are computed side by side, which is what the elementary functions take.

cdef extern from "twin.hpp" namespace "simd" nogil:
    cdef cppclass Twin[T]:
        Twin()

    Twin[T] twin_splat[T](T value)
    # Only the first `count` lanes touch memory, for any count from 1. A load fills the others with 1.
    Twin[T] twin_load[T](T* source, Py_ssize_t count)
    Py_ssize_t twin_store[T](T* target, Twin[T] value, Py_ssize_t count)  # returns a twin's lanes
    Twin[T] square_root[T](Twin[T] x)
