from libc.stdint cimport uint32_t, uint64_t

from fastops._kernels.core.context cimport View
from fastops._kernels.core.micro.convert cimport Convert, Type
from fastops._kernels.core.row_io cimport RowCodec
from fastops._kernels.measure.micro.label_statistics cimport Accumulate, Assign, Mark


cdef enum ValueForm:  # in which a micro-kernel takes the values
    NOT_AT_ALL, AS_THEY_ARE, AS_DOUBLES, AS_KEYS
    LESS_BASES  # as doubles, after the exact subtraction of their slot's base

cdef struct TableShape:
    Py_ssize_t bands, slots, cells  # a cell has 8 bytes

cdef struct FlatReader:  # how an array of any strides and byte order is read in C order
    Type kind
    RowCodec codec
    bint in_a_row

cdef struct LabelStatisticsPlan:
    FlatReader values, labels
    Py_ssize_t pixels, band_pixels
    TableShape tables
    # Slots come from `assign`, or else from a hash table of 2**hash_bits entries; with neither, all are 0.
    Assign assign
    Mark mark  # finds the pixels that have a slot of their own; NULL unless there is `assign`
    int hash_bits
    uint64_t low, span
    ValueForm form
    bint needs_rows, has_places  # whether the kernel needs its pixels in order, and whether it notes places
    Convert to_doubles
    Accumulate accumulate
    int threads
    double workspace

cdef struct LabelStatisticsBuffers:  # what the plan has no use for is ignored
    View values, labels
    void* tables
    void* given  # the centres for DEVIATIONS, the edges for BINS, or where KEYS go
    Py_ssize_t room  # for so many keys
    uint64_t* bases  # one for each slot
    char* listed_labels  # of the labels' type, in native byte order
    uint32_t* listed_slots
