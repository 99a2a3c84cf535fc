from fastops._kernels.core.axes cimport Window
from fastops._kernels.filters.micro.box cimport Divisor


cdef enum:
    BYTES_PER_WEIGHT = 12  # that `prepare_weights` needs: a float64 and a float32

cdef struct PreparedWeights:  # along one axis; the arrays of two have float32 first and float64 second
    Py_ssize_t size
    void* values[2]  # in the order in which they are added; NULL for a box
    Divisor divisors[2]  # of a box
    int symmetry  # 1 if the weights are even about their centre, -1 if they are odd, and otherwise 0
    double gain  # how much a partial sum can exceed the pixels
    bint fits_float32

cdef struct AxisPass:  # one link of a separable filter
    const PreparedWeights* weights
    Window window
    int axis
