"""Linear resizing to a smaller size without antialiasing, which reads four pixels for each output."""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from fastops._kernels.core.context cimport LINE, Context, divide_up
from fastops._kernels.core.drivers cimport check, open_context, release, reserve
from fastops._kernels.core.schedule cimport (
    Schedule, run_schedule, schedule_with_scratch, worker_part, workspace_for,
)
from fastops._kernels.pixels.batches cimport Batch
from fastops._kernels.pixels.micro.shrink cimport Columns, RowPair, ShrinkRow
from fastops._kernels.pixels.micro.warp cimport GROUP


cdef double NS_PER_SHRUNK_VALUE = 0.4  # an estimate

cdef struct ShrinkJob:
    Batch source, target
    ShrinkRow kernel
    Columns* columns
    Py_ssize_t groups
    Schedule schedule  # of the rows of all images
    char* workspace


cdef inline Py_ssize_t place_output(
    Py_ssize_t output, Py_ssize_t outputs, Py_ssize_t sources, int32_t* fraction, float* before, float* after
) noexcept nogil:
    """Return the pixel at or before an output's centre, and store where that lies between it and the next."""
    cdef double whole = 2.0 * outputs, scaled = (2.0 * output + 1) * sources - outputs
    cdef Py_ssize_t first = <Py_ssize_t> (scaled / whole)
    cdef double t = (scaled - first * whole) / whole
    fraction[0], before[0], after[0] = <int32_t> <uint32_t> (t * 4294967296.0), <float> (1 - t), <float> t
    return first


cdef void place_columns(ShrinkJob* job) noexcept nogil:
    """Fill the table of groups, of which the last overlaps its neighbour."""
    cdef Columns* group
    cdef Py_ssize_t i, lane
    for i in range(job.groups):
        group = job.columns + i
        group.first = min(i * GROUP, job.target.width - GROUP)
        for lane in range(<int> GROUP):
            group.offsets[lane] = <int32_t> (job.source.pixel * place_output(
                group.first + lane, job.target.width, job.source.width, &group.fractions[lane],
                &group.weights[0][lane], &group.weights[1][lane],
            ))


cdef void shrink_rows(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef ShrinkJob* job = <ShrinkJob*> argument
    cdef Batch* source = &job.source
    cdef Py_ssize_t height = job.target.height, last_in_memory = source.height - 1 if source.step > 0 else 0
    cdef Py_ssize_t item, image, row, first, r
    cdef RowPair pair, following
    cdef char* scratch = worker_part(&job.schedule, job.workspace, worker)
    for item in range(start, end):
        image, row = item // height, item % height
        first = place_output(row, height, source.height, &pair.fraction, &pair.weights[0], &pair.weights[1])
        pair.later = source.step * (place_output(
            row + 1, height, source.height, &following.fraction, &following.weights[0], &following.weights[1]
        ) - first)
        for r in range(2):
            pair.rows[r] = source.data + image * source.image_step + (first + r) * source.step
            if source.size == 1 and first + r == last_in_memory:  # after which nothing may be read
                pair.rows[r] = <char*> memcpy(scratch, pair.rows[r], source.width * source.pixel)
        job.kernel(
            &pair, job.columns, job.groups, source.channels,
            job.target.data + image * job.target.image_step + row * job.target.step,
        )


def shrink(cnp.ndarray source not None, cnp.ndarray target not None):
    """Resize into `target`, which lies apart. Return False, with nothing written, if the images do not suit.

    They do if both axes shrink, and both hold 1, 3 or 4 channels of uint8, or 1 or 3 of float32.
    """
    cdef Context context
    cdef ShrinkJob job
    cdef int kind = cnp.PyArray_TYPE(source)
    view_batch(source, &job.source)
    view_batch(target, &job.target)
    cdef double row = <double> job.source.width * job.source.pixel
    if not (
        kind == cnp.PyArray_TYPE(target) and kind in (cnp.NPY_UINT8, cnp.NPY_FLOAT)
        and (job.source.channels in (1, 3) or job.source.pixel == 4) and job.source.pixel == job.target.pixel
        and job.source.count == job.target.count and job.target.height < job.source.height < 1 << 24
        and GROUP <= job.target.width < job.source.width < 1 << 24 and abs(job.source.step) >= row
    ):
        return False
    open_context(&context)
    job.kernel = pixel_kernels().shrink.bytes if kind == cnp.NPY_UINT8 else pixel_kernels().shrink.floats
    job.groups = divide_up(job.target.width, GROUP)
    job.schedule = schedule_with_scratch(
        &context, job.target.count * job.target.height,
        NS_PER_SHRUNK_VALUE * job.target.width * job.target.channels,
        row + LINE if job.source.size == 1 else 0,
    )
    job.workspace = reserve(&context, workspace_for(&job.schedule) + <double> job.groups * sizeof(Columns))
    if job.workspace != NULL:
        with nogil:
            job.columns = <Columns*> (job.workspace + <size_t> workspace_for(&job.schedule))
            place_columns(&job)
            run_schedule(&job.schedule, &context, shrink_rows, &job)
        release(job.workspace)
    check(&context)
    return True
