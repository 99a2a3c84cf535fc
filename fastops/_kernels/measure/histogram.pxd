from fastops._kernels.core.micro.convert cimport Type
from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.measure.micro.histogram cimport LookUpBytes


# An integer is its own bin. A float's is (value * factor - low) / span * count, kept within the count,
# and a NaN has none.
cdef struct BinRule:
    Py_ssize_t count
    double factor, low, span

cdef struct BinnedPlane:  # 2-D, aligned and native, with any strides; its rows are cut into pieces
    Type kind
    BinRule bins
    Py_ssize_t width, pieces_in_row
    Py_ssize_t strides[2]

cdef struct HistogramPlan:
    BinnedPlane source
    Py_ssize_t ways, pitch  # each worker has `ways` histograms, which lie `pitch` counts apart
    bint in_result  # whether worker 0 counts straight into the result, which saves a large histogram
    Py_ssize_t copies  # the histograms in the workspace
    Schedule schedule  # an item is a piece
    double workspace

cdef struct BinLookupPlan:
    BinnedPlane source
    Py_ssize_t target_strides[2]
    LookUpBytes look_up_bytes
    Schedule schedule  # an item is a piece
    double workspace  # always 0
