from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.context cimport Context
from fastops._kernels.core.micro.convert cimport Type
from fastops._kernels.core.schedule cimport Schedule
from fastops._kernels.pixels.batches cimport Batch
from fastops._kernels.pixels.micro.warp cimport Border, Map, MapKind, Sample, Source, WarpKernels


cdef struct WarpPlan:
    WarpKernels* kernels
    Batch source, target  # their `data` is not used
    MapKind map_kind
    Type kind  # of no meaning for one tap
    Mode mode
    int taps  # along each axis: 1, 2 or 4
    bint exact  # whether every output is made by `warp_exact`
    Sample sample, careful_sample
    Source window  # what `locate` knows of the source
    Border borders[2]  # along x and y
    Py_ssize_t tile_rows, tile_columns, bands, tiles_across  # an item of the schedule is a tile of one image
    Py_ssize_t patched  # groups whose windows are copied together at a time
    Schedule schedule
    double workspace

cdef struct Maps:  # of a batch
    Map first
    Py_ssize_t matrix_step, x_step, y_step  # from image to image, in doubles and bytes; 0 if they share one

cdef struct WarpJob:
    WarpPlan* plan
    Context* context
    char* source
    char* target
    Maps maps
    char* fill  # the constant, as one pixel
    char* workspace

cdef struct WarpImage:  # one image of a job
    WarpPlan* plan
    char* target
    Map map
    char* fill
    bint careful  # once the current tile has had a result that is not finite
