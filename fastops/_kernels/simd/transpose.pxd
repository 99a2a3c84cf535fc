# Steps are in elements. A square has rows of 128 bits, or is one element on the scalar tier.

cdef extern from "transpose.hpp" namespace "simd" nogil:
    enum:
        SQUARES  # how many squares, one below the other, fill a vector

    int square_side[T](T* any_pointer)
    void transpose_square[T](T* source, Py_ssize_t source_step, T* target, Py_ssize_t target_step)
    void transpose_squares[T](T* source, Py_ssize_t source_step, T* target, Py_ssize_t target_step)
