"""The box filter of uint8 and uint16 images, on running integer sums, which leave no residue."""

cimport numpy as cnp

from fastops._kernels.drivers.axes cimport Mode, Window, assign_pair, size_of_window
from fastops._kernels.drivers.box_sums cimport SUM_POINTERS, levels_of, sum_windows
from fastops._kernels.drivers.context cimport LINE, Context, View, check, divide_up, open_context, view_pair
from fastops._kernels.drivers.rows cimport Port, fill_borders
from fastops._kernels.drivers.strips cimport Strip, Walk, begin, needs_copy, plan, run
from fastops._kernels.micro.box cimport U8_IN_I32, U8_IN_U16, U16_IN_I32, BoxKernels, Divisor, Levels
from fastops._kernels.micro.convert cimport I32, U8, U16, U32, UNROUNDED
from fastops._kernels.micro.linear cimport BLOCK

cnp.import_array()

cdef enum:
    LARGEST_U16_AREA = 127  # its sum of uint8 values, and half of it for rounding, stays below 2**15

LARGEST_AREA = 32768  # its sum of uint16 values stays below 2**31

cdef enum:  # the spare rows
    ZEROS, SUMS
    PARTS = SUMS + <int> BLOCK + 1

cdef struct Job:
    Levels levels
    Divisor divisor
    Py_ssize_t height, width


cdef inline char* spare(Strip* strip, Py_ssize_t row) noexcept nogil:
    return strip.spare + row * strip.walk.pitch


cdef inline char* sums_of(Strip* strip, Py_ssize_t i, Py_ssize_t turn) noexcept nogil:
    """The column sums of output row i, aligned where they are stored. The last row's outlive their step."""
    cdef Walk* walk = strip.walk
    cdef Py_ssize_t left = walk.borrows * strip.tile.left * walk.roles.channel.length
    if i == BLOCK - 1:
        i += turn & 1
    return spare(strip, SUMS + i) + (-left * walk.spare_size & LINE - 1)


cdef void slide(Strip* strip, Py_ssize_t first, Py_ssize_t end, bint leave, Py_ssize_t turn) noexcept nogil:
    """Move the sums of the turn before on by BLOCK rows from `first`. Those from `end` on count as zeros."""
    cdef Walk* walk = strip.walk
    cdef Py_ssize_t channels = walk.roles.channel.length, left = walk.borrows * strip.tile.left * channels, i
    cdef void* entering[<int> BLOCK]
    cdef void* leaving[<int> BLOCK]
    cdef void* sums[<int> BLOCK]
    for i in range(BLOCK):
        entering[i] = leaving[i] = spare(strip, ZEROS)
        if first + i < end:
            entering[i] = <char*> strip.rows[first + i] + left * walk.reader.work_size
            if leave:
                leaving[i] = <char*> strip.rows[i] + left * walk.reader.work_size
        sums[i] = sums_of(strip, i, turn) + left * walk.spare_size
    walk.context.box.slide[<int> (<Job*> walk.job).levels](
        sums_of(strip, BLOCK - 1, turn - 1) + left * walk.spare_size if first else spare(strip, ZEROS),
        entering, leaving, sums, strip.tile.inside * channels if walk.borrows else strip.span,
    )


cdef void step(Strip* strip) noexcept nogil:
    """strip.rows starts one row above the window, at the row that has just left it."""
    cdef Walk* walk = strip.walk
    cdef Job* job = <Job*> walk.job
    cdef BoxKernels* box = walk.context.box
    cdef int lanes = U16 if job.levels == U8_IN_U16 else I32
    cdef Py_ssize_t turn = strip.y // BLOCK, turns = divide_up(job.height, BLOCK), i, n
    cdef Port port = walk.reader
    port.work, port.work_size = U16 if lanes == U16 else U32, walk.spare_size
    for i in range(turns if strip.fresh else 0):
        slide(strip, i * BLOCK, job.height, False, turn - turns + i)
    slide(strip, job.height, job.height + strip.height, True, turn)
    for i in range(strip.height if walk.borrows else 0):
        fill_borders(&port, &strip.tile, walk.cval * job.height, sums_of(strip, i, turn))
    for i in range(strip.height):
        n = sum_windows(
            strip, box.add_four[lanes], sums_of(strip, i, turn), walk.spare_size, job.width,
            spare(strip, PARTS),
        )
        box.mean_levels[<int> job.levels](
            strip.pointers, n, &job.divisor, strip.out[i], strip.count, strip.ahead[i]
        )


cdef void plan_walk(
    Walk* walk, Context* context, View* source, View* target, Job* job, Window* windows
) noexcept nogil:
    cdef int area, shift = 0
    assign_pair(source, target, windows, 1, &walk.roles)
    job.height, job.width = size_of_window(&walk.roles.y.window), size_of_window(&walk.roles.x.window)
    area = job.height * job.width
    job.levels = U16_IN_I32 if source.kind == U16 else U8_IN_U16 if area <= LARGEST_U16_AREA else U8_IN_I32
    while 2 << shift < area:
        shift += 1
    cdef int multiplier = ((<long long> 1 << 16 + shift) + area - 1) // area
    job.divisor = Divisor(area, 1.0 / area, 0, multiplier, shift, UNROUNDED)
    walk.roles.y.window.before += 1
    begin(walk, context, source, target, source.kind)
    walk.job, walk.step, walk.borrows = job, step, True
    walk.spare_size = 2 if job.levels == U8_IN_U16 else 4
    walk.spare_rows, walk.spare_pointers = PARTS + levels_of(job.width), SUM_POINTERS
    walk.cost = 0.06 * walk.spare_size
    plan(walk)


def box(cnp.ndarray source, cnp.ndarray target, Py_ssize_t height, Py_ssize_t width, int mode, int cval):
    """The rounded mean of 2 to LARGEST_AREA pixels, between images of one type that holds `cval`."""
    cdef Context context
    cdef View reading, writing
    cdef Window windows[3]
    cdef Walk walk
    cdef Job job
    if not (2 <= source.ndim <= 3 and height > 0 and 2 <= <double> height * width <= LARGEST_AREA):
        raise ValueError("the source is not an image, or the box is out of range")
    windows[0] = Window(height // 2, (height - 1) // 2, <Mode> mode, True)
    windows[1] = Window(width // 2, (width - 1) // 2, <Mode> mode, True)
    windows[2] = Window(0, 0, <Mode> mode, False)
    open_context(&context)
    while view_pair(source, target, &reading, &writing):
        if reading.kind != writing.kind or reading.kind != U8 and reading.kind != U16:
            raise TypeError("source and target must both be uint8 or uint16")
        plan_walk(&walk, &context, &reading, &writing, &job, windows)
        if needs_copy(&walk):
            source = source.copy("K")
            continue
        walk.cval = cval
        with nogil:
            run(&walk)
        check(&context)
        return
