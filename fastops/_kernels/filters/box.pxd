cdef enum:
    SUM_POINTERS = 64  # the most rows that `sum_windows` lists: three per level, and the last level's
