"""Overlap-save: cuts planes into tiles, and moves pixels and kernels into them."""

from libc.float cimport DBL_MAX
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.context cimport LINE, Context, divide_up
from fastops._kernels.core.drivers cimport fill, place_tile, threads_for, write_row
from fastops._kernels.core.micro.convert cimport F32, F64
from fastops._kernels.core.row_io cimport Tile
from fastops._kernels.core.workspace cimport Workspace, carve
from fastops._kernels.vision.micro.correlation cimport (
    DIRECT_VECTORS, CorrelationKernels, Part, Selection,
)
from fastops._kernels.vision.micro.kernels cimport VisionKernels


cdef enum:
    SLACK_BYTES = DIRECT_VECTORS * LINE  # that micro-kernels may pass the end of a scratch row by

cdef struct Tiling:
    Context* context
    CorrelationKernels* kernels
    Planes source, target
    TileFFT fft
    Py_ssize_t above  # the rows that a window has before its output's
    Py_ssize_t rows, columns  # the outputs of a whole tile
    Py_ssize_t down, across, tasks  # a task is a tile with all its channels
    int threads

cdef struct TileWorker:  # one thread's memory, and the tile that it is at
    char* tile
    char* line
    char* row
    char* raw
    Tile reading, writing
    Py_ssize_t image, top, rows, columns
    int number


cdef void plan_tiling(
    Tiling* tiling, Context* context, VisionKernels* kernels, bint in_float64, Py_ssize_t height,
    Py_ssize_t width, Py_ssize_t above, Py_ssize_t left, Mode mode, double tolerance,
) noexcept nogil:
    """Plan the tiles for a kernel of this size, between a source and a target that are already viewed."""
    cdef Planes* target = &tiling.target
    cdef double nanoseconds = plan_tile(
        &tiling.fft, kernels.fft, in_float64, height, width, target.height, target.width,
        <double> target.images * tiling.source.channels, tolerance,
    )
    tiling.context, tiling.kernels, tiling.above = context, kernels.correlation, above
    tiling.source.roles.x.window = Window(left, width - 1 - left, mode, True)
    read_as(&tiling.source, context, F64 if in_float64 else F32)
    write_from(target, context, F64 if in_float64 else F32)
    tiling.rows, tiling.columns = tiling.fft.height - height + 1, tiling.fft.width - width + 1
    tiling.down = divide_up(target.height, tiling.rows)
    tiling.across = divide_up(target.width, tiling.columns)
    tiling.tasks = target.images * tiling.down * tiling.across
    tiling.threads = <int> min(<Py_ssize_t> threads_for(context, nanoseconds), tiling.tasks)


cdef inline double plane_bytes(Tiling* tiling) noexcept nogil:
    """Return the size of a tile of float64 in plain rows."""
    return 8.0 * tiling.fft.height * tiling.fft.width + <int> SLACK_BYTES


cdef inline double row_bytes(Tiling* tiling) noexcept nogil:
    return 8.0 * tiling.fft.width + <int> SLACK_BYTES


cdef void lay_out_tile_worker(
    Tiling* tiling, Workspace* workspace, TileWorker* worker, int number
) noexcept nogil:
    worker.tile = carve(workspace, tile_bytes(&tiling.fft))
    worker.line = carve(workspace, line_bytes(&tiling.fft))
    worker.row, worker.raw = carve(workspace, row_bytes(tiling)), carve(workspace, row_bytes(tiling))
    worker.reading.borders = <Py_ssize_t*> carve(workspace, row_bytes(tiling))
    worker.number = number


cdef void go_to_tile(Tiling* tiling, TileWorker* worker, Py_ssize_t task) noexcept nogil:
    cdef Py_ssize_t left = task % tiling.across * tiling.columns
    worker.image = task // tiling.across // tiling.down
    worker.top = task // tiling.across % tiling.down * tiling.rows
    worker.rows = min(tiling.rows, tiling.target.height - worker.top)
    worker.columns = min(tiling.columns, tiling.target.width - left)
    place_tile(&worker.reading, &tiling.source.roles, left, worker.columns)
    worker.writing.start, worker.writing.pixels = left, worker.columns


cdef void load_tile_row(
    Tiling* tiling, TileWorker* worker, Py_ssize_t channel, Py_ssize_t y, char* row, double beyond
) noexcept nogil:
    """Load a row of the tile. Where none of the tile's outputs looks, it gets the value `beyond`."""
    cdef TileFFT* fft = &tiling.fft
    cdef Planes* source = &tiling.source
    cdef Py_ssize_t loaded = 0
    if y < worker.rows + fft.kernel_height - 1:
        loaded, y = worker.columns + fft.kernel_width - 1, worker.top - tiling.above + y
        load_row(source, &worker.reading, plane_of(source, worker.image, channel), y, worker.raw, row)
    if loaded < fft.width:
        fill(row + loaded * fft.size, fft.width - loaded, source.codec.work, beyond)


cdef void store_tile_row(
    Tiling* tiling, TileWorker* worker, Py_ssize_t channel, Py_ssize_t y, void* row
) noexcept nogil:
    cdef char* plane = plane_of(&tiling.target, worker.image, channel)
    cdef char* target = row_of(&tiling.target, plane, worker.top + y)
    write_row(&tiling.target.codec, &worker.writing, <char*> row, worker.raw, target)


cdef double convolve_part(
    Tiling* tiling, TileWorker* worker, double* pixels, Selection* how, char* spectrum
) noexcept nogil:
    """Fill the worker's tile with a part of some pixels and convolve it. Return the part's norm."""
    cdef TileFFT* fft = &tiling.fft
    cdef Py_ssize_t i
    for i in range(fft.height):
        tiling.kernels.select(pixels + nth_row(fft, i) * fft.width, <double*> worker.row, fft.width, how)
        put_row(fft, worker.tile, nth_row(fft, i), worker.row)
    return convolve_tile(fft, worker.tile, spectrum, worker.line, True)


cdef double transform_kernel(
    Tiling* tiling, TileWorker* worker, double* weights, Part part, double quantum, char* spectrum
) noexcept nogil:
    """Make the spectrum of a part of the weights in the worker's memory, and return that part's norm."""
    cdef TileFFT* fft = &tiling.fft
    cdef Selection how = Selection(part, 0, DBL_MAX, 1, quantum)
    cdef Py_ssize_t width = fft.kernel_width, x, y, i
    cdef double* row = <double*> worker.raw
    cdef double scale = 1.0 / (fft.down.points if fft.down.passes else 1), energy = 0
    scale /= fft.width if fft.across.passes else 1
    memset(worker.tile, 0, <size_t> tile_bytes(fft))
    for y in range(fft.kernel_height):
        memset(row, 0, <size_t> row_bytes(tiling))
        memcpy(row, weights + y * width, width * sizeof(double))
        tiling.kernels.select(row, row, width, &how)
        for x in range(width):
            energy += row[x] * row[x]
            row[x] *= scale
        for x in range(1, 0 if fft.across.passes else fft.lanes):  # lanes that do not mix each need it
            row[x] = row[0]
        tiling.context.convert.load[<int> F64][fft.in_float64](row, worker.row, fft.width)
        for i in range(1 if fft.down.passes else fft.lanes):
            put_row(fft, worker.tile, y + i, worker.row)
    make_spectrum(fft, worker.tile, spectrum)
    return sqrt(energy)


def fft_nanoseconds(
    bint in_float64, tuple kernel not None, tuple outputs not None, double planes, double tolerance
):
    """Return an estimate of the time to convolve planes of a shape by FFT, and the pixels in a tile."""
    cdef TileFFT fft
    if min(kernel + outputs) < 1:
        raise ValueError("a shape is empty")
    nanoseconds = plan_tile(
        &fft, vision_kernels().fft, in_float64, kernel[0], kernel[1], outputs[0], outputs[1], planes,
        tolerance,
    )
    return nanoseconds, fft.height * fft.width


def vector_lanes():
    """Return how many float32 a vector of the caller's tier holds."""
    return vision_kernels().fft.lanes[0]
