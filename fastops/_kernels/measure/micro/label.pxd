from libc.stdint cimport uint64_t


# A bitmap's runs are numbered from 1 in the order of their first bits.
cdef struct Runs:
    uint64_t* bits
    uint64_t* starts
    Py_ssize_t* before  # for each word, how many runs start in earlier ones
    void* parents  # for each run an earlier one of its component, or itself; in the end its label

# Bit x of a word touches bit x + `shift` of the word that lies `back` words before it.
cdef struct Link:
    Py_ssize_t back
    Py_ssize_t shift  # -1, 0, 1, or ALL_THREE if the runs are as long as they can be

cdef enum:
    ALL_THREE = 2
    SPARE_LABELS = 8  # after the last run's, which `paint` may read

ctypedef Py_ssize_t (*CountRuns)(
    Runs* runs, Py_ssize_t start, Py_ssize_t end, Py_ssize_t before, bint long_runs
) noexcept nogil
ctypedef void (*Join)(
    Runs* runs, Link* links, Py_ssize_t count, Py_ssize_t start, Py_ssize_t end
) noexcept nogil
ctypedef Py_ssize_t (*Number)(void* parents, Py_ssize_t start, Py_ssize_t end, Py_ssize_t used) noexcept nogil
ctypedef void (*Paint)(Runs* runs, Py_ssize_t word, void* out, Py_ssize_t count) noexcept nogil
ctypedef void (*Enclose)(
    void* labels, Py_ssize_t count, uint64_t most, Py_ssize_t* place, int ndim, Py_ssize_t* boxes
) noexcept nogil

# The arrays are indexed by the bytes in a label.
cdef struct LabelKernels:
    CountRuns count_runs
    Join join[9]  # 4 and 8
    Number number[9]
    Paint paint[9]
    Enclose enclose[9]  # 1, 2, 4 and 8
