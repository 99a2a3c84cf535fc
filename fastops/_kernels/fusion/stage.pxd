# A stage's plan. Coordinates count from the tile's first output, unless they are called absolute.

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.micro.convert cimport Store, Type
from fastops._kernels.core.ufunc_loops cimport UfuncLoop
from fastops._kernels.filters.weights cimport PreparedWeights
from fastops._kernels.morphology.rank_filter cimport NetworkPlan
from fastops._kernels.tensor.micro.pointwise cimport Link


cdef enum:
    AXES = 6  # the most that a stage has; the least is two
    PIECE = 512  # elements in a register: eight of float64 fill the first-level cache
    WIDEST_VECTOR = 64  # elements; no tile or piece that is cut from a row is shorter
    IN_SCRATCH = -1  # in place of an array's number: the worker's own memory
    IN_SCALARS = -2  # the repeated scalars, which all workers share
    NO_BORDER = -1  # in place of a mode: the source goes on beyond the edge

cdef struct Operand:
    int array
    Py_ssize_t offset  # bytes from the memory's start to the first tile's element 0
    Py_ssize_t tile_strides[<int> AXES]  # from one tile to the next
    Py_ssize_t strides[<int> AXES]
    Py_ssize_t step  # from one element to the next; a register has one although it has no strides
    Py_ssize_t ring, phase  # slice z lies at (z + phase) % ring, unless the ring is 0

cdef struct Scalar:  # an element of an array, to be repeated
    int array
    Py_ssize_t offset, size

cdef enum StepKind:
    CHAIN, UFUNC_LOOP, UNARY_FUNCTION, BINARY_FUNCTION, CHOOSE, COPY, LOAD, TRUNCATE, ROUND, RESIZE

cdef struct Step:  # of a pointwise group
    int kind
    int index[2]  # into the table of that kind's kernels
    int operands[4]  # among the group's; the result comes last
    int operand_count
    Link* links
    Py_ssize_t link_count
    UfuncLoop loop

cdef enum Method:  # of a stencil; all from FOLD_COLUMNS on make BLOCK rows at once
    WEIGHTED_SUM, FOLD_ROW, MEAN, BOX_ROW, EXTREME, EXTREME_ROW, RANK, SOBEL
    FOLD_COLUMNS, BOX_COLUMNS, EXTREME_COLUMNS, DENSE

cdef struct StencilPlan:
    int method
    Type kind  # of the source
    int block_axis  # along which the BLOCK rows lie
    Py_ssize_t* cells  # for each of the kernel's row pointers, its offset along every axis
    Py_ssize_t cell_count
    Py_ssize_t size, height  # the window's length, or DENSE's width and height
    Py_ssize_t choice  # for the extremes, whether it is the largest; for SOBEL, which result
    const PreparedWeights* weights  # of a pass along one axis
    void* values  # otherwise the cells' weights or heights, or NULL
    NetworkPlan* network
    bint exact, divides  # divides: a box uses real divisions
    Store store
    int watched  # the floating-point exceptions after which the results do not count

cdef enum OperationKind:
    POINTWISE, STENCIL, PAD, WRAP_AROUND

cdef struct Region:  # what an operation computes: its tile with a halo, as far as that lies in its array
    Py_ssize_t low[<int> AXES]  # added to the tile's start
    Py_ssize_t high[<int> AXES]  # added to its end
    Py_ssize_t first[<int> AXES]  # the array's bounds, which are absolute
    Py_ssize_t end[<int> AXES]

cdef struct Borders:  # for all but POINTWISE
    int modes[<int> AXES]
    Py_ssize_t halo[<int> AXES]
    Py_ssize_t first[<int> AXES]  # the absolute bounds at which the modes apply
    Py_ssize_t end[<int> AXES]

cdef struct Operation:
    int kind
    Region region
    Py_ssize_t lead, period  # it makes `period` slices whenever the sweep comes within `lead` of the next
    # The dense kernel's float32 sums depend on a row's place in its block. So along this axis, unless it is
    # -1, blocks lie as the filter itself lays them: a multiple of BLOCK from this absolute coordinate.
    int grid_axis
    Py_ssize_t grid_origin
    Py_ssize_t first_operand, operand_count
    # All but POINTWISE have a source and then a target. A STENCIL may have two more, which it prefetches.
    Step* steps
    Py_ssize_t step_count
    Borders borders
    char* constant  # a row of the constant border's value
    StencilPlan stencil

cdef struct StagePlan:
    int ndim
    Py_ssize_t shape[<int> AXES]
    Py_ssize_t tile[<int> AXES]  # the last tile along an axis takes whatever is left
    Py_ssize_t tiles[<int> AXES]
    Operand* operands
    Operation* operations
    Py_ssize_t operand_count, operation_count
    Py_ssize_t scratch_bytes, row_bytes  # of all values, and of the longest row
    Py_ssize_t most_cells, longest_table

cdef struct Progress:  # of an operation in the present tile
    Py_ssize_t start[<int> AXES]
    Py_ssize_t stop[<int> AXES]
    Py_ssize_t next
    Py_ssize_t wanted[<int> AXES]  # the true start, if `start` was moved back to a grid

cdef struct Worker:  # one thread's state
    StagePlan* plan
    Context* context
    Py_ssize_t origin[<int> AXES]  # the tile's absolute start
    Py_ssize_t extent[<int> AXES]  # its lengths
    Progress* progress
    char** bases  # by operand: the address of the tile's element 0
    char** slices  # by operand of the present group: that of the present slice's element 0
    char** rows  # and that of the present piece
    Py_ssize_t* steps  # by operand
    void** pointers  # for a stencil's kernel
    Py_ssize_t* tables  # by axis, `longest_table` offsets in bytes
    char* spare  # SPARE_ROWS rows, and then the room of a selection network
    char* scratch
    bint out_of_range
