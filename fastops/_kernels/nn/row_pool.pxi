"""Pooling with vectors along the rows, for pixels that have too few channels to fill one.

Each row of outputs is a pass down the window's rows into a padded line, and a pass along that line at a
stride of 1, from which the wanted columns are taken.
"""

from libc.math cimport INFINITY

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.schedule cimport (
    Schedule, run_schedule, schedule_with_scratch, worker_part, workspace_for,
)
from fastops._kernels.nn.conv_geometry cimport (
    ConvAxis, ConvShape, Interval, conv_shape_of, dilated_size, inside, window_start,
)
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.layer_data cimport LayerData
from fastops._kernels.nn.micro.reduce cimport FOLD_MAXIMUM, FOLD_SUM, FoldArgs, ReduceKernels

# Estimates, which only decide the number of threads.
cdef double ROW_POOL_NS_PER_ROW = 20, ROW_POOL_NS_PER_TAP = 0.05

cdef enum:
    WIDE_STRIDE = 8  # from which it is cheaper to reduce each window alone
    LINE_VALUES = 1024  # in a group of lines, so that a pass does not wait for the stores of the last

cdef struct RowPoolPlan:
    Py_ssize_t channels, padded, starts  # pixels in the line, and the windows that start in it
    Py_ssize_t group  # lines at a time
    ConvAxis y, x
    bint largest, count_padding
    double divisor  # 0 for the number of taps
    float shrink  # a power of two by which a sum's terms are multiplied, so that it cannot overflow
    Schedule schedule

cdef struct RowPoolJob:
    RowPoolPlan* plan
    ReduceKernels* kernels
    LayerData* data
    char* workspace


cdef inline double share_of_tap(RowPoolPlan* plan, ConvAxis* axis, Py_ssize_t position) noexcept nogil:
    """Return one over the number of taps that a mean counts along one axis, or 1 if it has a divisor."""
    cdef Py_ssize_t start = window_start(axis, position)
    cdef Interval taps = inside(start, axis.dilation, axis.window, axis.size)
    if plan.count_padding:
        taps = inside(start + axis.before, axis.dilation, axis.window, axis.before + axis.size + axis.after)
    return 1 if plan.divisor != 0 else 1.0 / (taps.end - taps.start)


cdef inline void take_columns(
    float* line, Py_ssize_t stride, Py_ssize_t channels, Py_ssize_t count, float* out
) noexcept nogil:
    cdef Py_ssize_t channel, x
    if channels == 1 or stride == 1:
        gather_floats(line, stride, out, count * channels)
        return
    for channel in range(channels):
        for x in range(count):
            out[x * channels + channel] = line[x * stride * channels + channel]


cdef inline void pool_down(RowPoolJob* job, Py_ssize_t row, Py_ssize_t count, float* lines) noexcept nogil:
    """Fill the middles of `count` padded lines, for the rows of outputs from `row` on."""
    cdef RowPoolPlan* plan = job.plan
    cdef Py_ssize_t width = plan.x.size * plan.channels, image = row // plan.y.out, y = row % plan.y.out
    cdef Py_ssize_t top, i
    cdef Interval rows
    for i in range(count):
        top = window_start(&plan.y, y)
        rows = inside(top, plan.y.dilation, plan.y.window, plan.y.size)
        job.kernels.fold_taps(
            job.data.source + (image * plan.y.size + top + rows.start * plan.y.dilation) * width,
            rows.end - rows.start, plan.y.dilation * width, width, plan.largest, plan.shrink,
            lines + (i * plan.padded + plan.x.before) * plan.channels,
        )
        y += 1
        if y == plan.y.out:
            image, y = image + 1, 0


cdef inline void pool_across(
    RowPoolJob* job, float* lines, Py_ssize_t count, float* windows, float* out
) noexcept nogil:
    """Write the maximum or sum of each window in `count` padded lines."""
    cdef RowPoolPlan* plan = job.plan
    cdef Py_ssize_t channels = plan.channels, line = plan.padded * channels, made = plan.x.out * channels, i
    cdef FoldArgs each = FoldArgs(FOLD_SUM, NULL, plan.x.out, plan.x.window, plan.x.stride, 1, 1, False, NULL)
    if plan.x.stride >= WIDE_STRIDE and channels == plan.x.dilation == 1:
        each.fold = FOLD_MAXIMUM if plan.largest else FOLD_SUM
        for i in range(count):
            each.source, each.out = lines + i * line, out + i * made
            job.kernels.fold_rows(&each)
        return
    job.kernels.fold_taps(  # with the windows that straddle two lines, which nothing takes
        lines, plan.x.window, plan.x.dilation * channels, (count - 1) * line + plan.starts * channels,
        plan.largest, 1, windows,
    )
    if plan.padded == plan.x.out * plan.x.stride:
        take_columns(windows, plan.x.stride, channels, count * plan.x.out, out)
        return
    for i in range(count):
        take_columns(windows + i * line, plan.x.stride, channels, plan.x.out, out + i * made)


cdef inline void divide_rows(
    RowPoolPlan* plan, Py_ssize_t row, Py_ssize_t count, float* shares, float* out
) noexcept nogil:
    """Turn rows of sums into means, given each column's `share_of_tap`."""
    cdef Py_ssize_t made = plan.x.out * plan.channels, y = row % plan.y.out, i, x
    cdef double scale = 1 / (plan.shrink * (plan.divisor or 1))
    cdef float share
    for i in range(count):
        share, y = <float> (share_of_tap(plan, &plan.y, y) * scale), 0 if y + 1 == plan.y.out else y + 1
        for x in range(made):
            out[i * made + x] *= share * shares[x]


cdef void pool_rows(void* argument, Py_ssize_t row, Py_ssize_t end, int worker) noexcept nogil:
    """Make the rows of outputs from `row` to `end`, counted through all images."""
    cdef RowPoolJob* job = <RowPoolJob*> argument
    cdef RowPoolPlan* plan = job.plan
    cdef Py_ssize_t size = plan.group * plan.padded * plan.channels, made = plan.x.out * plan.channels
    cdef Py_ssize_t count, x, i
    cdef float* lines = <float*> worker_part(&plan.schedule, job.workspace, worker)
    cdef float* shares = lines + 2 * size
    cdef float share, padding = -INFINITY if plan.largest else 0
    for i in range(size):
        lines[i] = padding
    for x in range(0 if plan.largest else plan.x.out):
        share = <float> share_of_tap(plan, &plan.x, x)
        for i in range(plan.channels):
            shares[x * plan.channels + i] = share
    while row < end:
        count = min(plan.group, end - row)
        pool_down(job, row, count, lines)
        pool_across(job, lines, count, lines + size, job.data.out + row * made)
        if not plan.largest:
            divide_rows(plan, row, count, shares, job.data.out + row * made)
        row += count


cdef void prepare_row_pool(RowPoolPlan* plan, Context* context, ConvShape* shape) noexcept nogil:
    """Complete a plan whose kind of pooling is set, for images that are not empty and a small window."""
    cdef Py_ssize_t images = shape.images * (1 if shape.channels_last else shape.channels)
    plan.y, plan.x, plan.channels = shape.y, shape.x, shape.channels if shape.channels_last else 1
    plan.starts, plan.shrink = (plan.x.out - 1) * plan.x.stride + 1, 1
    plan.padded = max(plan.starts - 1 + dilated_size(&plan.x), plan.x.before + plan.x.size)
    plan.group = max(LINE_VALUES // (plan.padded * plan.channels), 1)
    while plan.shrink * plan.y.window * plan.x.window > 1:
        plan.shrink /= 2
    cdef double taps = <double> plan.padded * plan.channels * (plan.y.window + plan.x.window)
    plan.schedule = schedule_with_scratch(
        context, images * plan.y.out, ROW_POOL_NS_PER_ROW + ROW_POOL_NS_PER_TAP * taps,
        4.0 * plan.channels * (2 * plan.group * plan.padded + plan.x.out),
    )


cdef class PreparedRowPool(PreparedLayer):
    """A pooling that is made and called as `PreparedPool` is."""

    cdef RowPoolPlan plan

    def __cinit__(self, tuple shape not None, int pooling, bint count_padding, double divisor, /):
        cdef ConvShape converted = conv_shape_of(shape)
        self.plan.largest = pooling == MAX_POOL
        self.plan.count_padding, self.plan.divisor = count_padding, divisor
        prepare_row_pool(&self.plan, &self.context, &converted)
        self.expect_images(&converted)
        self.workspace = workspace_for(&self.plan.schedule)

    cdef void run(self, Context* context, LayerData* data, char* workspace) noexcept nogil:
        cdef RowPoolJob job = RowPoolJob(&self.plan, nn_kernels(context).reduce, data, workspace)
        run_schedule(&self.plan.schedule, context, pool_rows, &job)
