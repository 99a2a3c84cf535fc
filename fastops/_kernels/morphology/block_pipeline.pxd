from fastops._kernels.core.axes cimport Roles
from fastops._kernels.core.context cimport Context
from fastops._kernels.core.row_io cimport RowCodec
from fastops._kernels.morphology.footprints cimport Footprint


cdef struct BlockWorker:  # one worker's arrays and memory; each part of the memory starts on a cache line
    BlockPipeline* pipeline
    Context* context
    void* job  # what the step needs
    char* source
    char* target
    char* values  # slabs * rows * columns: all that the outputs' windows hold
    char* results  # height rows of `columns` places, of which the first `width` are to be filled
    char* spare  # pipeline.spare_bytes, for the step
    char** planes  # one for each slab
    Py_ssize_t* borders  # for the block's Tile
    int worker

ctypedef void (*BlockStep)(BlockWorker* block) noexcept nogil

# The plan of a filter over blocks. It may be moved, and run on any arrays of the planned layout.
cdef struct BlockPipeline:
    # Set by `begin_blocks`:
    Roles roles
    Footprint footprint
    RowCodec reader, writer
    double cval
    # Set by `cut_blocks`:
    Py_ssize_t height, width  # of a block's outputs
    Py_ssize_t rows, columns  # of its values, halo included
    # Set by the operator:
    BlockStep step  # fills block.results from block.values
    double spare_bytes
    double cost  # a rough guess at the nanoseconds per output
    # Set by `plan_blocks`:
    Py_ssize_t down, across, tasks
    int threads
