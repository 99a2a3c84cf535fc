from fastops._kernels.core.axes cimport Roles
from fastops._kernels.core.context cimport Context
from fastops._kernels.core.row_io cimport RowCodec
from fastops._kernels.morphology.footprints cimport Footprint, Selection


cdef struct Block:  # one worker's memory; each part starts on a cache line
    Blocks* blocks
    char* values  # slabs * rows * columns: all that the outputs' windows hold
    char* results  # height rows of `columns` places, of which the first `width` are to be filled
    char* room  # blocks.room bytes
    int worker

ctypedef void (*Solve)(Block* block) noexcept nogil

cdef struct Blocks:
    Context* context
    Selection selection
    Roles roles
    Footprint footprint
    # Set by `cut`:
    Py_ssize_t height, width, rows, columns
    # Set by the operator:
    void* job
    Solve solve
    double room, cost  # cost: a rough guess at the nanoseconds per output
    # Set by `run_blocks`:
    RowCodec reader, writer
    Py_ssize_t down, across
    Block* workers
