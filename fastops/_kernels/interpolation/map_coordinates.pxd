from fastops._kernels.core.context cimport MOST_AXES
from fastops._kernels.core.row_io cimport RowCodec
from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.interpolation.micro.map_coordinates cimport MapKernels, SamplePoints
from fastops._kernels.interpolation.spline_sampler cimport Sampler


cdef struct MapPlan:
    Sampler sampler
    MapKernels* kernels
    SamplePoints sample  # NULL if every point is summed from a list of its taps
    bint in_bytes  # whether `sample_bytes` comes first
    Py_ssize_t patch_bytes  # of a point's taps, if `sample` must be given native copies of them; otherwise 0
    int rank, out_rank, order  # the ranks of source and target, without the channels
    int along, down  # the target's axes of a batch and of a band; down is -1 if there is only one
    Py_ssize_t tiles, bands
    double padding  # added to every coordinate
    double damping  # see plateaus.pxd
    bint affine  # whether a matrix gives the coordinates; if not, these two describe their array:
    Py_ssize_t coordinate_strides[<int> MOST_AXES]
    RowCodec reader
    RowCodec writer
    Schedule schedule  # an item is one band of batches
    double workspace
