# How an array continues past its edges.

cdef enum Mode:  # here for a b c; the C interface has the same values
    REFLECT  # c b a
    MIRROR  # b a
    NEAREST  # c c c
    WRAP  # a b c
    CONSTANT  # cval


cdef inline Py_ssize_t border_index(Py_ssize_t i, Py_ssize_t length, Mode mode) noexcept nogil:
    """Return the index below `length` that stands for `i`, however far outside; -1 for the constant."""
    cdef Py_ssize_t period
    if 0 <= i < length:
        return i
    if mode == CONSTANT:
        return -1
    if mode == NEAREST or length == 1:
        return 0 if i < 0 else length - 1
    period = length if mode == WRAP else 2 * length if mode == REFLECT else 2 * length - 2
    i %= period
    i += period if i < 0 else 0
    return i if i < length else period - i - (mode == REFLECT)
