from fastops._kernels.core.micro.convert cimport TYPES


cdef enum:
    PANEL = 128  # bytes in a row of a panel, which has one descriptor in each column
    MOST_COLUMNS = 32
    MR = 4  # the rows of a tile of distances, which is two vectors wide

cdef struct PanelSearch:  # some descriptors of `a` against one panel. Bit strings are read as int32.
    void* a
    void* panel
    Py_ssize_t rows, depth
    Py_ssize_t first_column  # the index of the panel's first descriptor
    # The best match so far of each row, which only a nearer one, or as near with a lower index, replaces.
    double* row_distance
    Py_ssize_t* row_index
    # Set to the best match of each column among these rows, or to infinity and -1.
    double* column_distance
    Py_ssize_t* column_index

ctypedef void (*Nearest)(PanelSearch* search) noexcept nogil

cdef struct DescriptorKernels:
    Nearest nearest[<int> TYPES]  # F32 and F64 by squared L2 distance, and I32 by Hamming distance
