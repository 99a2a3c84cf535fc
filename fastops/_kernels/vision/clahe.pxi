"""Contrast-limited adaptive histogram equalization.

Each tile gets a table from its clipped histogram. A cell lies between the centres of four tiles, and blends
their tables. A task goes down some rows of cells, and keeps only the two rows of tables that it is between.
"""

cimport numpy as cnp
from libc.math cimport floorf
from libc.stdint cimport INT32_MAX, int32_t, uint16_t, uint32_t, uint8_t

from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.borders cimport MIRROR
from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport (
    check, keep_going, open_context, place_tile, release, reserve, write_row,
)
from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.row_io cimport Tile
from fastops._kernels.core.workspace cimport Workspace, carve, carve_zeros, measuring, within
from fastops._kernels.vision.micro.clahe cimport BlendCorners, ClaheKernels


cdef double CLAHE_NS = 1.0  # an estimate, for each pixel and for each entry of a table

cdef struct GridAxis:
    Py_ssize_t tiles, size  # the second is a tile's
    Py_ssize_t* starts  # of each of the tiles + 1 cells, and the end of the last
    float* weights  # for each pixel, that of the later tile

cdef struct ClaheWorker:
    int32_t* counts  # for a row of tiles
    uint16_t* tables  # for two rows of tiles
    uint32_t* joined  # for a row of cells
    uint32_t* upper
    uint32_t* lower
    char* row
    char* raw
    float* values  # a row of floats
    bint refused  # one of those
    Tile tile

cdef struct ClahePlan:
    ClaheKernels* kernels
    Planes source, target
    GridAxis down, across
    Bands bands  # of rows of cells
    Py_ssize_t levels
    int32_t limit
    bint wide, floats  # uint16; values from 0 to 1, which count as uint8
    ClaheWorker* workers


cdef void lay_out_grid_axis(GridAxis* axis, Py_ssize_t length, Workspace* workspace) noexcept nogil:
    """Carve the axis's tables, and fill them unless the workspace is only measured."""
    cdef Py_ssize_t cell = 0, i
    cdef float step = <float> 1 / <float> axis.size, place
    axis.starts = <Py_ssize_t*> carve(workspace, (axis.tiles + 2.0) * sizeof(Py_ssize_t))
    axis.weights = <float*> carve_zeros(workspace, 4.0 * length + <int> SLACK_BYTES)
    if workspace.block == NULL:
        return
    axis.starts[0] = 0
    for i in range(length):
        place = <float> i * step - <float> 0.5
        while cell <= place and cell < axis.tiles:
            cell += 1
            axis.starts[cell] = i
        axis.weights[i] = place - floorf(place)
    for i in range(cell + 1, axis.tiles + 2):
        axis.starts[i] = length


cdef inline uint16_t* table_of(
    ClahePlan* plan, ClaheWorker* worker, Py_ssize_t down, Py_ssize_t across
) noexcept nogil:
    """Return a tile's table. Beyond the grid, that is the nearest tile's."""
    down, across = max(0, min(down, plan.down.tiles - 1)), max(0, min(across, plan.across.tiles - 1))
    return worker.tables + (down % 2 * plan.across.tiles + across) * plan.levels


cdef void load_levels(ClahePlan* plan, ClaheWorker* worker, char* plane, Py_ssize_t y) noexcept nogil:
    """Put a row of levels, with its border, in the worker's row."""
    if not plan.floats:
        load_row(&plan.source, &worker.tile, plane, y, worker.raw, worker.row)
        return
    load_row(&plan.source, &worker.tile, plane, y, worker.raw, <char*> worker.values)
    worker.refused |= not plan.kernels.to_levels(
        worker.values, <uint8_t*> worker.row, plan.across.tiles * plan.across.size
    )


cdef void make_tables(ClahePlan* plan, ClaheWorker* worker, char* plane, Py_ssize_t down) noexcept nogil:
    """Make the tables of one row of tiles."""
    cdef float scale = <float> (plan.levels - 1) / <float> (plan.down.size * plan.across.size)
    cdef Py_ssize_t y, tile
    for y in range(down * plan.down.size, (down + 1) * plan.down.size):
        load_levels(plan, worker, plane, y)
        plan.kernels.count[plan.wide](worker.row, plan.across.tiles, plan.across.size, worker.counts)
    for tile in range(plan.across.tiles):
        plan.kernels.make_table(
            worker.counts + tile * plan.levels, plan.levels, plan.limit, scale,
            table_of(plan, worker, down, tile),
        )


cdef void blend_cells(
    ClahePlan* plan, ClaheWorker* worker, char* plane, char* target, Py_ssize_t down
) noexcept nogil:
    """Make the outputs of one row of cells."""
    cdef Py_ssize_t* starts = plan.across.starts
    cdef Py_ssize_t cell, y, k
    cdef void* tables[4]
    cdef BlendCorners blend = plan.kernels.blend_floats if plan.floats else plan.kernels.blend[plan.wide]
    for cell in range(0 if plan.wide else plan.across.tiles + 1):
        for k in range(4):
            tables[k] = table_of(plan, worker, down - 1 + k // 2, cell - 1 + k % 2)
        plan.kernels.join_tables(<uint16_t**> tables, worker.joined + 256 * cell)
    for y in range(plan.down.starts[down], plan.down.starts[down + 1]):
        load_levels(plan, worker, plane, y)
        for cell in range(plan.across.tiles + 1):
            tables[0] = worker.joined + 256 * cell
            for k in range(4 if plan.wide else 0):
                tables[k] = table_of(plan, worker, down - 1 + k // 2, cell - 1 + k % 2)
            plan.kernels.look_up[plan.wide](
                worker.row + (starts[cell] << plan.wide), starts[cell + 1] - starts[cell], tables,
                worker.upper + starts[cell], worker.lower + starts[cell],
            )
        blend(
            worker.upper, worker.lower, plan.across.weights, plan.down.weights[y], worker.row,
            plan.source.width,
        )
        write_row(&plan.target.codec, &worker.tile, worker.row, worker.raw, row_of(&plan.target, target, y))


cdef void clahe_task(void* job, Py_ssize_t task, int number) noexcept nogil:
    cdef ClahePlan* plan = <ClahePlan*> job
    cdef ClaheWorker* worker = plan.workers + number
    cdef Band band = band_of(&plan.bands, task)
    cdef Py_ssize_t channel, down
    cdef char* plane
    place_tile(&worker.tile, &plan.source.roles, 0, plan.source.width)
    for channel in range(plan.source.channels):
        plane = plane_of(&plan.source, band.image, channel)
        for down in range(max(band.start - 1, 0), band.end):
            if not keep_going(plan.bands.context, number):
                return
            if down < plan.down.tiles:
                make_tables(plan, worker, plane, down)
            if down >= band.start:
                blend_cells(plan, worker, plane, plane_of(&plan.target, band.image, channel), down)


cdef double lay_out_clahe(ClahePlan* plan, Workspace workspace) noexcept nogil:
    """Carve the memory of a run, and return its size."""
    cdef double entries = <double> plan.across.tiles * plan.levels
    cdef double row = 4.0 * plan.across.tiles * plan.across.size + <int> SLACK_BYTES
    cdef ClaheWorker unplaced
    cdef ClaheWorker* worker
    cdef int number
    lay_out_grid_axis(&plan.down, plan.source.height, &workspace)
    lay_out_grid_axis(&plan.across, plan.source.width, &workspace)
    plan.workers = <ClaheWorker*> carve(&workspace, plan.bands.threads * sizeof(ClaheWorker))
    for number in range(plan.bands.threads):
        worker = plan.workers + number if plan.workers else &unplaced
        worker.counts = <int32_t*> carve_zeros(&workspace, 4 * entries)
        worker.tables = <uint16_t*> carve(&workspace, 4 * entries)
        worker.joined = <uint32_t*> carve(&workspace, 1024 * (plan.across.tiles + 1.0))
        worker.upper = <uint32_t*> carve_zeros(&workspace, row)
        worker.lower = <uint32_t*> carve_zeros(&workspace, row)
        worker.row, worker.raw = carve(&workspace, row), carve(&workspace, 2 * row)
        worker.values, worker.refused = <float*> carve(&workspace, row), False
        worker.tile.borders = <Py_ssize_t*> carve(&workspace, 8.0 * plan.across.tiles)
    return workspace.size


cdef void prepare_clahe(
    ClahePlan* plan, Context* context, Py_ssize_t down, Py_ssize_t across, double clip_limit
) noexcept nogil:
    """Plan a grid on a source and a target that are already viewed."""
    cdef Planes* source = &plan.source
    # As in OpenCV, a grid that does not divide both sides makes the tiles larger along both.
    cdef bint uneven = source.height % down != 0 or source.width % across != 0
    plan.down.tiles, plan.down.size = down, source.height // down + uneven
    plan.across.tiles, plan.across.size = across, source.width // across + uneven
    plan.wide, plan.floats = source.view.kind == U16, source.view.kind in (F32, F64)
    plan.levels = 65536 if plan.wide else 256
    cdef double area = <double> plan.down.size * plan.across.size, limit = clip_limit * area / plan.levels
    plan.limit = <int32_t> max(1.0, limit) if 0 < limit < INT32_MAX else INT32_MAX
    source.roles.x.window = Window(0, across * plan.across.size - source.width, MIRROR, True)
    read_as(source, context, F32 if plan.floats else source.view.kind)
    write_from(&plan.target, context, source.codec.work)
    plan.bands = plan_bands(
        context, source.images, down + 1, 8, CLAHE_NS * source.channels * across * (area + plan.levels)
    )


def equalize_tiles(
    cnp.ndarray source, cnp.ndarray target, Py_ssize_t down, Py_ssize_t across, double clip_limit
):
    """Equalize (N, H, W, C) images of uint8, uint16 or floats on a grid, into an array apart from them.

    Returns False, with a target of no use, if a float does not lie between 0 and 1.
    """
    cdef Context context
    cdef ClahePlan plan
    cdef bint refused = False
    cdef int number
    view_planes(source, &plan.source, False)
    view_planes(target, &plan.target, True)
    if not cnp.PyArray_SAMESHAPE(source, target) or plan.source.view.kind != plan.target.view.kind:
        raise ValueError("the target must have the source's shape and type")
    if plan.source.view.kind not in (U8, U16, F32, F64) or down < 1 or across < 1:
        raise ValueError("the source is not uint8, uint16 or floats, or the grid is empty")
    open_context(&context)
    prepare_clahe(&plan, &context, down, across, clip_limit)
    if <double> plan.down.size * plan.across.size > INT32_MAX:
        raise ValueError("grid makes tiles of 2**31 pixels or more; give it more tiles")
    plan.kernels = vision_kernels().clahe
    cdef char* workspace = reserve(&context, lay_out_clahe(&plan, measuring()))
    if workspace != NULL:
        with nogil:
            lay_out_clahe(&plan, within(workspace))
            share_tasks(&context, clahe_task, &plan, plan.bands.tasks, plan.bands.threads)
        for number in range(plan.bands.threads):
            refused |= plan.workers[number].refused
        release(workspace)
    check(&context)
    return not refused
