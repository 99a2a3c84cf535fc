# A line is a run of points. A point is a vector of real parts and then one of imaginary parts, so each lane
# has a transform of its own. The tables are indexed by the arithmetic: 0 for float32, 1 for float64.

cdef enum:
    MOST_PASSES = 40

cdef struct Transform:
    Py_ssize_t points
    int passes
    char radices[<int> MOST_PASSES]  # 2, 3 or 4
    void* twiddles  # for each block of each pass, the cosines and sines of t, t**2 ... t**(radix - 1)

ctypedef void (*TransformLine)(void* line, Transform* transform) noexcept nogil
ctypedef void (*Multiply)(void* line, void* spectrum, Py_ssize_t points) noexcept nogil
ctypedef void (*MoveVectors)(
    void* source, Py_ssize_t source_step, void* target, Py_ssize_t target_step, Py_ssize_t count
) noexcept nogil
ctypedef double (*Energy)(void* values, Py_ssize_t vectors) noexcept nogil

cdef struct FFTKernels:
    Py_ssize_t lanes[2]
    TransformLine forward[2]
    TransformLine inverse[2]
    Multiply multiply[2]
    MoveVectors transpose[2]
    MoveVectors copy[2]
    Energy energy[2]
