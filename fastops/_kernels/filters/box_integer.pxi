"""The box filter of uint8 and uint16 images, on running integer sums, which leave no residue."""

cimport numpy as cnp

from fastops._kernels.core.axes cimport Window, size_of_window
from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.context cimport LINE, Context, View, divide_up
from fastops._kernels.core.drivers cimport (
    assign_pair, begin_pipeline, check, fill_borders, needs_copy, open_context, plan_pipeline,
    run_pipeline_now, view_pair,
)
from fastops._kernels.core.micro.convert cimport BLOCK, I32, U16, U32, U8, UNROUNDED
from fastops._kernels.core.row_io cimport RowCodec
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip
from fastops._kernels.filters.box cimport SUM_POINTERS
from fastops._kernels.filters.dispatch cimport filter_kernels
from fastops._kernels.filters.micro.box cimport U16_IN_I32, U8_IN_I32, U8_IN_U16, BoxKernels, Divisor, Levels


cdef enum:
    LARGEST_U16_AREA = 127  # its sum of uint8 values, and half of it for rounding, stays below 2**15

LARGEST_AREA = 32768  # its sum of uint16 values stays below 2**31

cdef enum:  # the spare rows
    ZEROS, SUMS
    PARTS = SUMS + <int> BLOCK + 1

cdef struct IntegerBoxJob:
    Levels levels
    Divisor divisor
    Py_ssize_t height, width


cdef inline char* box_spare(Strip* strip, Py_ssize_t row) noexcept nogil:
    return strip.spare + row * strip.pipeline.pitch


cdef inline char* sums_of(Strip* strip, Py_ssize_t i, Py_ssize_t turn) noexcept nogil:
    """The column sums of output row i, aligned where they are stored. The last row's outlive their step."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Py_ssize_t left = pipeline.borrows * strip.tile.left * pipeline.roles.channel.length
    if i == BLOCK - 1:
        i += turn & 1
    return box_spare(strip, SUMS + i) + (-left * pipeline.spare_size & LINE - 1)


cdef void slide(Strip* strip, Py_ssize_t first, Py_ssize_t end, bint leave, Py_ssize_t turn) noexcept nogil:
    """Move the sums of the turn before on by BLOCK rows from `first`. Those from `end` on count as zeros."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Py_ssize_t channels = pipeline.roles.channel.length, left = pipeline.borrows * strip.tile.left * channels, i
    cdef void* entering[<int> BLOCK]
    cdef void* leaving[<int> BLOCK]
    cdef void* sums[<int> BLOCK]
    for i in range(BLOCK):
        entering[i] = leaving[i] = box_spare(strip, ZEROS)
        if first + i < end:
            entering[i] = <char*> strip.rows[first + i] + left * pipeline.reader.work_size
            if leave:
                leaving[i] = <char*> strip.rows[i] + left * pipeline.reader.work_size
        sums[i] = sums_of(strip, i, turn) + left * pipeline.spare_size
    filter_kernels(pipeline.context).box.slide[<int> (<IntegerBoxJob*> pipeline.job).levels](
        sums_of(strip, BLOCK - 1, turn - 1) + left * pipeline.spare_size if first else box_spare(strip, ZEROS),
        entering, leaving, sums, strip.tile.inside * channels if pipeline.borrows else strip.span,
    )


cdef void integer_box_step(Strip* strip) noexcept nogil:
    """strip.rows starts one row above the window, at the row that has just left it."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef IntegerBoxJob* job = <IntegerBoxJob*> pipeline.job
    cdef BoxKernels* box = filter_kernels(pipeline.context).box
    cdef int lanes = U16 if job.levels == U8_IN_U16 else I32
    cdef Py_ssize_t turn = strip.y // BLOCK, turns = divide_up(job.height, BLOCK), i, n
    cdef RowCodec codec = pipeline.reader
    codec.work, codec.work_size = U16 if lanes == U16 else U32, pipeline.spare_size
    for i in range(turns if strip.fresh else 0):
        slide(strip, i * BLOCK, job.height, False, turn - turns + i)
    slide(strip, job.height, job.height + strip.height, True, turn)
    for i in range(strip.height if pipeline.borrows else 0):
        fill_borders(&codec, &strip.tile, pipeline.cval * job.height, sums_of(strip, i, turn))
    for i in range(strip.height):
        n = sum_windows(
            strip, box.add_four[lanes], sums_of(strip, i, turn), pipeline.spare_size, job.width,
            box_spare(strip, PARTS),
        )
        box.mean_levels[<int> job.levels](
            strip.pointers, n, &job.divisor, strip.out[i], strip.count, strip.ahead[i]
        )


cdef void plan_integer_box(
    RowPipeline* pipeline, Context* context, View* source, View* target, IntegerBoxJob* job, Window* windows
) noexcept nogil:
    cdef int area, shift = 0
    assign_pair(source, target, windows, 1, &pipeline.roles)
    job.height, job.width = size_of_window(&pipeline.roles.y.window), size_of_window(&pipeline.roles.x.window)
    area = job.height * job.width
    job.levels = U16_IN_I32 if source.kind == U16 else U8_IN_U16 if area <= LARGEST_U16_AREA else U8_IN_I32
    while 2 << shift < area:
        shift += 1
    cdef int multiplier = ((<long long> 1 << 16 + shift) + area - 1) // area
    job.divisor = Divisor(area, 1.0 / area, 0, multiplier, shift, UNROUNDED)
    pipeline.roles.y.window.before += 1
    begin_pipeline(pipeline, context, source, target, source.kind)
    pipeline.job, pipeline.step, pipeline.borrows = job, integer_box_step, True
    pipeline.spare_size = 2 if job.levels == U8_IN_U16 else 4
    pipeline.spare_rows, pipeline.spare_pointers = PARTS + levels_of(job.width), SUM_POINTERS
    pipeline.cost = 0.06 * pipeline.spare_size
    plan_pipeline(pipeline)


def integer_box(
    cnp.ndarray source, cnp.ndarray target, Py_ssize_t height, Py_ssize_t width, int mode, int cval
):
    """The rounded mean of 2 to LARGEST_AREA pixels, between images of one type that holds `cval`."""
    cdef Context context
    cdef View reading, writing
    cdef Window windows[3]
    cdef RowPipeline pipeline
    cdef IntegerBoxJob job
    if not (2 <= source.ndim <= 3 and height > 0 and 2 <= <double> height * width <= LARGEST_AREA):
        raise ValueError("the source is not an image, or the box is out of range")
    windows[0] = Window(height // 2, (height - 1) // 2, <Mode> mode, True)
    windows[1] = Window(width // 2, (width - 1) // 2, <Mode> mode, True)
    windows[2] = Window(0, 0, <Mode> mode, False)
    open_context(&context)
    while view_pair(source, target, &reading, &writing):
        if reading.kind != writing.kind or reading.kind != U8 and reading.kind != U16:
            raise TypeError("source and target must both be uint8 or uint16")
        plan_integer_box(&pipeline, &context, &reading, &writing, &job, windows)
        if needs_copy(&pipeline):
            source = source.copy("K")
            continue
        pipeline.cval = cval
        with nogil:
            run_pipeline_now(&pipeline)
        check(&context)
        return
