cdef enum:
    SUM_POINTERS = 64  # that a window can take: three per level, and the last level's
