from libc.stdint cimport int32_t, uint16_t, uint32_t, uint8_t


# The tables are indexed by the pixels' type: 0 for uint8, 1 for uint16.
ctypedef void (*CountTiles)(void* row, Py_ssize_t tiles, Py_ssize_t width, int32_t* counts) noexcept nogil
ctypedef void (*LookUpCorners)(
    void* row, Py_ssize_t count, void** tables, uint32_t* upper, uint32_t* lower
) noexcept nogil
ctypedef void (*BlendCorners)(
    uint32_t* upper, uint32_t* lower, float* across, float down, void* out, Py_ssize_t count
) noexcept nogil

cdef struct ClaheKernels:
    CountTiles count[2]
    void (*make_table)(
        int32_t* counts, Py_ssize_t levels, int32_t limit, float scale, uint16_t* table
    ) noexcept nogil
    void (*join_tables)(uint16_t** corners, uint32_t* joined) noexcept nogil
    LookUpCorners look_up[2]
    BlendCorners blend[2]
    # For floats from 0 to 1, which count as uint8. Rows have room for a count rounded up to four vectors.
    bint (*to_levels)(float* values, uint8_t* out, Py_ssize_t count) noexcept nogil
    BlendCorners blend_floats
