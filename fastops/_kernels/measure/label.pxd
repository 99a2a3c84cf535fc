from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.measure.micro.label cimport CountRuns, Enclose, Join, Number, Paint


# Labelling takes two prepared steps, since the memory of the second depends on the runs that the first finds.
cdef struct FindRunsPlan:
    CountRuns count_runs
    Py_ssize_t words
    bint long_runs
    double workspace

cdef struct LabelPlan:
    Join join
    Number number
    Paint paint
    Py_ssize_t label_size, links, runs
    Py_ssize_t start, end  # the words of the bitmap that hold the image
    Py_ssize_t part_words  # each of `threads` joins the runs in a part of whole rows
    int threads
    Schedule painting  # an item is a piece of a row
    double workspace

cdef struct BoundingBoxesPlan:
    Enclose enclose
    Py_ssize_t label_size, most
    int ndim  # of the boxes: the labels' last axes of length 1 are left out
    Schedule schedule  # an item is a piece of a row
    double workspace
