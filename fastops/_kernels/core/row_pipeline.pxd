from fastops._kernels.core.axes cimport Roles
from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.micro.convert cimport BLOCK, Type
from fastops._kernels.core.row_io cimport RowCodec, Tile
from fastops._kernels.simd.prefetch cimport Ahead


cdef enum:
    MOST_TARGETS = 3

cdef enum:  # the floating-point exceptions that `run_pipeline` reports, from any thread
    OVERFLOWED = 1
    UNDERFLOWED = 2

cdef struct Strip:  # one worker's place in the array, and its memory
    RowPipeline* pipeline
    Tile tile
    # rows[k] is source row y - before + k, from the left end of the window on, for k up to
    # before + after + BLOCK - 1. The rows of the next slab start pipeline.slab_step further on.
    void** rows
    Py_ssize_t y, height  # the first output row, and how many of the BLOCK are wanted
    bint fresh  # the step before this one was not the one above it
    Py_ssize_t count, span  # elements in an output row and in a source row; at least a vector
    void* out[<int> MOST_TARGETS * <int> BLOCK]  # BLOCK rows for each target
    Ahead ahead[<int> BLOCK]  # what to fetch while making each output row
    char* spare  # pipeline.spare_rows rows, pipeline.pitch bytes apart, that keep their values between steps
    void** pointers  # pipeline.spare_pointers of them
    # The pipeline's own:
    char* ring
    char* results
    char* raw
    char** planes
    void** table
    double unpolled
    int worker, raised

ctypedef void (*Step)(Strip* strip) noexcept nogil
ctypedef void (*RowStep)(Strip* strip, char* row, char* out) noexcept nogil

# The plan of one pass of a windowed filter. Once planned it may be moved, and run on any arrays that have the
# layout, alignment and overlap of those that it was planned for.
cdef struct RowPipeline:
    Context* context  # these three need to last only until `plan_pipeline` returns
    View* source
    View* target
    Roles roles
    # Set by the operator, after `begin_pipeline`:
    void* job  # what the step needs; `run_pipeline` sets it anew
    Step step  # fills strip.out from strip.rows
    RowStep row_step  # optional: turns each source row, which it may change, into strip.count elements
    Type work, result  # of strip.rows and strip.out: F32, F64 or the array's own type
    Py_ssize_t spare_rows, spare_size, spare_pointers  # spare_size: bytes per element, if above work's
    Py_ssize_t slack_rows  # tiles are as narrow as for so many more spare rows, to leave room in the cache
    double cval
    double cost  # a rough guess at the nanoseconds per output element
    bint rounds  # to integer targets, instead of truncating
    # The step can do without the borders of strip.rows. If `plan_pipeline` leaves this set, they are the
    # source's own rows: only the tile's inside, at least a vector, may be read, and the tile is `near`.
    bint borrows
    int targets  # arrays with the strides of `target`
    # Set by `plan_pipeline`:
    RowCodec reader, writer
    Type target_kind
    double workspace  # bytes
    bint in_place, resident
    int threads
    Py_ssize_t planes, slabs, tiles, tile_pixels, bands, band_rows, ring_rows, stored_rows, slab_step, pitch
    # Set by `run_pipeline`, in its own copy:
    char* source_data
    char* target_data[<int> MOST_TARGETS]
    Strip* strips
    char* halos


cdef inline Ahead nothing(Strip* strip) noexcept nogil:
    """Return a request to prefetch only what is in cache anyway."""
    return Ahead(strip.results, strip.results, 0, 0)
