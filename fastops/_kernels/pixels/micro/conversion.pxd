from libc.stdint cimport int32_t, uint8_t

from fastops._kernels.core.micro.convert cimport TYPES


cdef enum:
    SHORTEST_RUN = 8  # pixels that a step must be given
    COEFFICIENTS = 12
    SHUFFLE_PERIOD = 96  # bytes, which hold whole pixels of three or four channels of any dtype

# What each step does, and its coefficients. RGB is in any range unless one is given.
cdef enum StepKind:
    GRAY  # three weights; all but float64 may have a fourth channel
    MATRIX  # three rows of three weights and an offset
    TO_HSV  # whether blue is first; a sixth of the circle; the least hue that is not wrapped; full saturation
    FROM_HSV  # the same
    TO_LAB  # the matrix from linear RGB to XYZ over white; white in RGB; white in L; the offset of a and b
    FROM_LAB  # the same, with the inverse matrix
    SHUFFLE  # each output channel's source, or -1 for alpha; from the fifth on, the bytes of alpha
    FROM_FLOAT16, TO_FLOAT16, TO_INT16  # values from or to float32
    FROM_INTEGERS, TO_UNSIGNED  # the same, by the micro-kernels of `core`
    # From uint8 or float32 to float64: a scale for the levels, three weights, and the order of the terms
    LUMINANCE

cdef struct BytePattern:  # a `ByteShuffle` for each third of a period
    int32_t offsets[3][4]
    uint8_t tables[3][96]

cdef struct Step:
    StepKind kind
    Py_ssize_t channels_in, channels_out, size_in, size_out  # the sizes are those of a value
    double coefficients[<int> COEFFICIENTS]
    BytePattern pattern  # of SHUFFLE

ctypedef void (*RunStep)(Step* step, void* source, void* out, Py_ssize_t pixels) noexcept nogil

cdef struct ConversionKernels:
    RunStep colors[<int> TYPES]  # the steps before SHUFFLE for U8, F32 and F64; up to MATRIX for U16
    RunStep shuffle, values, luminance
