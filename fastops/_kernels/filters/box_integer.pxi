"""The box filter of uint8 and uint16 images, on running integer sums, which leave no residue.

The sums of the box's columns slide down the image by BLOCK rows in each step, or *turn*. `sum_windows` then
adds them up along each row.
"""

cimport numpy as cnp
from libc.math cimport floor

from fastops._kernels.core.axes cimport Window, size_of_window
from fastops._kernels.core.borders cimport Mode
from fastops._kernels.core.context cimport LINE, Context, View, divide_up
from fastops._kernels.core.drivers cimport (
    assign_pair, begin_pipeline, check, fill_borders, open_context, plan_pipeline, release, reserve,
    view_pair,
)
from fastops._kernels.core.micro.convert cimport BLOCK, I32, U16, U32, U8, UNROUNDED, size_of
from fastops._kernels.core.row_io cimport RowCodec
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip
from fastops._kernels.core.strided_copy cimport Held
from fastops._kernels.core.workspace cimport Workspace, measuring, within
from fastops._kernels.filters.box cimport SUM_POINTERS
from fastops._kernels.filters.box_integer cimport IntegerBoxJob, IntegerBoxPlan
from fastops._kernels.filters.dispatch cimport filter_kernels
from fastops._kernels.filters.micro.box cimport U16_IN_I32, U8_IN_I32, U8_IN_U16, BoxKernels, Divisor


cdef enum:
    LARGEST_U16_AREA = 127  # its sum of uint8 values, and half of it for rounding, stays below 2**15
    LARGEST_I32_AREA = 32768  # its sum of uint16 values stays below 2**31

cdef enum:  # the spare rows
    ZERO_ROW
    SUM_ROWS  # BLOCK + 1 of them, as the last takes turns between two
    SUM_LEVEL_ROWS = SUM_ROWS + <int> BLOCK + 1

cdef double NS_PER_SUM_BYTE = 0.06  # an estimate, for each element and each byte of its lane


cdef inline char* column_sums(Strip* strip, Py_ssize_t i, Py_ssize_t turn) noexcept nogil:
    """Return the column sums of output row i, aligned where they are stored. The last outlive their turn."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Py_ssize_t left = pipeline.borrows * strip.tile.left * pipeline.roles.channel.length
    if i == BLOCK - 1:
        i += turn & 1
    return spare_row(strip, SUM_ROWS + i) + (-left * pipeline.spare_size & LINE - 1)


cdef void slide_sums(
    Strip* strip, Py_ssize_t first, Py_ssize_t end, bint leave, Py_ssize_t turn
) noexcept nogil:
    """Make a turn's column sums from the last of the turn before, or from zeros if `first` is 0.

    BLOCK of the strip's rows enter, from `first` on; those from `end` on count as zeros. With `leave`, as
    many leave from the top.
    """
    cdef RowPipeline* pipeline = strip.pipeline
    cdef Py_ssize_t channels = pipeline.roles.channel.length, i
    cdef Py_ssize_t left = pipeline.borrows * strip.tile.left * channels
    cdef char* before = spare_row(strip, ZERO_ROW)
    cdef void* entering[<int> BLOCK]
    cdef void* leaving[<int> BLOCK]
    cdef void* sums[<int> BLOCK]
    for i in range(BLOCK):
        entering[i] = leaving[i] = spare_row(strip, ZERO_ROW)
        if first + i < end:
            entering[i] = <char*> strip.rows[first + i] + left * pipeline.reader.work_size
            if leave:
                leaving[i] = <char*> strip.rows[i] + left * pipeline.reader.work_size
        sums[i] = column_sums(strip, i, turn) + left * pipeline.spare_size
    if first:
        before = column_sums(strip, BLOCK - 1, turn - 1) + left * pipeline.spare_size
    filter_kernels(pipeline.context).box.slide[<int> (<IntegerBoxJob*> pipeline.job).method](
        before, entering, leaving, sums, strip.tile.inside * channels if pipeline.borrows else strip.span
    )


cdef void integer_box_step(Strip* strip) noexcept nogil:
    """Make the strip's outputs. Its rows start one above the window, with the row that has just left it."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef IntegerBoxJob* job = <IntegerBoxJob*> pipeline.job
    cdef BoxKernels* box = filter_kernels(pipeline.context).box
    cdef int lanes = U16 if job.method == U8_IN_U16 else I32
    cdef Py_ssize_t turn = strip.y // BLOCK, turns = divide_up(job.height, BLOCK), i, n
    cdef RowCodec of_sums = pipeline.reader
    of_sums.work, of_sums.work_size = U16 if lanes == U16 else U32, pipeline.spare_size
    for i in range(turns if strip.fresh else 0):  # a band starts by adding up its first window
        slide_sums(strip, i * BLOCK, job.height, False, turn - turns + i)
    slide_sums(strip, job.height, job.height + strip.height, True, turn)
    for i in range(strip.height if pipeline.borrows else 0):
        fill_borders(&of_sums, &strip.tile, pipeline.cval * job.height, column_sums(strip, i, turn))
    for i in range(strip.height):
        n = sum_windows(
            strip, box.add_four[lanes], column_sums(strip, i, turn), pipeline.spare_size, job.width,
            spare_row(strip, SUM_LEVEL_ROWS),
        )
        box.mean_integers[<int> job.method](
            strip.pointers, n, &job.divisor, strip.out[i], strip.count, strip.ahead[i]
        )


cdef Divisor integer_divisor(int area) noexcept nogil:
    """Return the divisor of a box, with the multiplier and shift that divide its uint16 sums."""
    cdef int shift = 0
    while 2 << shift < area:
        shift += 1
    cdef int multiplier = ((<long long> 1 << 16 + shift) + area - 1) // area
    return Divisor(area, 1.0 / area, 0, multiplier, shift, UNROUNDED)


cdef void plan_integer_box_pipeline(
    IntegerBoxPlan* plan, Context* context, View* source, View* target, Window* windows, double cval
) noexcept nogil:
    """Plan the pipeline, for a job whose method is chosen."""
    cdef RowPipeline* pipeline = &plan.stage.pipeline
    cdef IntegerBoxJob* job = &plan.job
    assign_pair(source, target, windows, 1 + (source.ndim == 4), &pipeline.roles)
    job.height, job.width = size_of_window(&pipeline.roles.y.window), size_of_window(&pipeline.roles.x.window)
    pipeline.roles.y.window.before += 1  # for the row that leaves
    begin_pipeline(pipeline, context, source, target, source.kind)
    pipeline.step, pipeline.borrows, pipeline.cval = integer_box_step, True, cval
    pipeline.spare_size = 2 if job.method == U8_IN_U16 else 4
    pipeline.spare_rows, pipeline.spare_pointers = SUM_LEVEL_ROWS + levels_of(job.width), SUM_POINTERS
    pipeline.cost = NS_PER_SUM_BYTE * pipeline.spare_size
    plan_pipeline(pipeline)


cdef bint prepare_integer_box(
    IntegerBoxPlan* plan, Context* context, View* source, View* target, Py_ssize_t height, Py_ssize_t width,
    Mode mode, double cval,
) noexcept nogil:
    """Plan the rounded mean of a box over an image or a batch. Return whether integer sums suit it.

    They do if both images are uint8 or both uint16, `cval` is one of their values, and the box has from 2 to
    LARGEST_I32_AREA pixels. Any other box is for `prepare_separable`.
    """
    cdef Window windows[4]
    cdef Window* box = &windows[source.ndim == 4]
    cdef Workspace parts = measuring()
    cdef Held copy
    windows[0] = box[2] = Window(0, 0, mode, False)
    if source.kind != target.kind or source.kind != U8 and source.kind != U16:
        return False
    if not (0 <= cval < 1 << 8 * size_of(source.kind) and cval == floor(cval)):
        return False
    if not (place_window(&box[0], height, 0, mode) and place_window(&box[1], width, 0, mode)):
        return False
    if not 2 <= <double> height * width <= LARGEST_I32_AREA:
        return False
    cdef int area = height * width
    plan.halo[0], plan.halo[1] = halo_of(&box[0]), halo_of(&box[1])
    plan.job.divisor = integer_divisor(area)
    if source.kind == U16:
        plan.job.method = U16_IN_I32
    else:
        plan.job.method = U8_IN_U16 if area <= LARGEST_U16_AREA else U8_IN_I32
    plan_integer_box_pipeline(plan, context, source, target, windows, cval)
    if plan_copy(&plan.stage, source, &copy):
        plan_integer_box_pipeline(plan, context, &copy.view, target, windows, cval)
    lay_out_stage(&plan.stage, &parts)
    plan.workspace, plan.threads = parts.size, plan.stage.pipeline.threads
    return True


cdef void run_integer_box(
    IntegerBoxPlan* plan, Context* context, View* source, View* target, char* workspace
) noexcept nogil:
    """Store the rounded mean of each of the plan's boxes."""
    cdef Workspace parts = within(workspace)
    run_stage(&plan.stage, context, &plan.job, source, target, &parts)


def integer_box(
    cnp.ndarray source, cnp.ndarray target, Py_ssize_t height, Py_ssize_t width, int mode, double cval
):
    """Store the rounded mean of each box. Return False, with nothing written, if integer sums do not suit."""
    cdef Context context
    cdef View reading, writing
    cdef IntegerBoxPlan plan
    if not 2 <= source.ndim <= 4:
        raise ValueError("the source is not an image")
    if not view_pair(source, target, &reading, &writing):
        return True
    open_context(&context)
    if not prepare_integer_box(&plan, &context, &reading, &writing, height, width, <Mode> mode, cval):
        return False
    cdef char* workspace = reserve(&context, plan.workspace)
    if workspace != NULL:
        with nogil:
            run_integer_box(&plan, &context, &reading, &writing, workspace)
        release(workspace)
    check(&context)
    return True
