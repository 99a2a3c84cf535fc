from libc.stdint cimport int32_t, uint8_t


cdef enum:
    MARGIN = 64  # elements on either side of a line
    ABSENT = -1  # the row of a zero that does not exist

# One line of squared distances, and what is needed to extend them along it.
cdef struct EdtLine:
    Py_ssize_t length
    double spacing
    bint root  # whether the results are distances rather than their squares
    double* places  # 0, 1, 2, ..., to length + MARGIN
    double* heights  # the three scratch arrays have length + MARGIN elements
    double* chosen
    int32_t* hull

cdef struct EdtKernels:
    void (*note_zeros)(
        uint8_t* pixels, int32_t row, int32_t* known, int32_t* latest, Py_ssize_t count
    ) noexcept nogil
    void (*choose_zeros)(
        int32_t* above, int32_t* below, int32_t row, double spacing, double* squares, int32_t* nearest,
        Py_ssize_t count,
    ) noexcept nogil
    void (*extend)(EdtLine* line, double* squares, double* out, int32_t* nearest) noexcept nogil
