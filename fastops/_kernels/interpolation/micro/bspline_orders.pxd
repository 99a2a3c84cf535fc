# Cython specializes on types alone. The size of each of these is the number of taps of a spline.
cdef struct One:
    char _[1]
cdef struct Two:
    char _[2]
cdef struct Three:
    char _[3]
cdef struct Four:
    char _[4]
cdef struct Five:
    char _[5]
cdef struct Six:
    char _[6]

ctypedef fused tap_count:
    One
    Two
    Three
    Four
    Five
    Six
