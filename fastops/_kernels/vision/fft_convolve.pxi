"""Convolution with a large kernel, by FFT over tiles.

An FFT's rounding error is about the same for all outputs of a tile, while each is promised a share of its own
sum of |weight * value|. That sum is at least |output|. So a tile whose outputs are all large beside the error
is done, and any other goes on to `fft_repair.pxi`.
"""

cimport numpy as cnp
from libc.math cimport fabs, sqrt

from fastops._kernels.core.borders cimport CONSTANT, REFLECT, Mode
from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport check, keep_going, open_context, release, reserve
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.vision.micro.correlation cimport PARTS, WHOLE, Tap


# An output's error over the product of the tile's and the kernel's norms. The most seen is under 6 roundoffs.
cdef double FFT_ERROR = 12 * 2.0 ** -53
cdef double LEAST_NORM = 1e-140  # below it, squares may have been lost to underflow

cdef struct ConvolveWorker:
    TileWorker at
    # For repairs, of which only `pixels` has the tile's borders. Their rows are as wide as the tile's.
    double* pixels
    double* results
    double* sizes  # no more than each output's sum of |weight * value|
    char* states
    char* spectra[<int> PARTS]
    double norms[<int> PARTS]  # of the kernel's parts; negative until the spectrum is made
    Tap* taps  # the weights that are not 0
    Py_ssize_t tap_count  # negative until they are listed
    bint one_sign  # of the weights

cdef struct ConvolvePlan:
    Tiling tiling
    double* weights
    double tolerance  # as a share of the sum of |weight * value|; 0 if the caller knows the error to be small
    char* spectrum
    double norm  # of the kernel
    ConvolveWorker* workers


cdef void convolve_channel(ConvolvePlan* plan, ConvolveWorker* worker, Py_ssize_t channel) noexcept nogil:
    cdef Tiling* tiling = &plan.tiling
    cdef TileFFT* fft = &tiling.fft
    cdef TileWorker* at = &worker.at
    cdef bint checks = plan.tolerance > 0
    cdef Py_ssize_t i
    cdef char* row
    for i in range(fft.height):
        load_tile_row(tiling, at, channel, nth_row(fft, i), at.row, 0)
        put_row(fft, at.tile, nth_row(fft, i), at.row)
    cdef double norm = convolve_tile(fft, at.tile, plan.spectrum, at.line, checks)
    if checks and not norm > LEAST_NORM:
        repair_tile(plan, worker, channel, 0)
        return
    cdef double error = FFT_ERROR * norm * plan.norm
    for i in range(at.rows):
        row = take_row(fft, at.tile, i, at.row)
        if checks and not tiling.kernels.all_beyond(<double*> row, at.columns, error / plan.tolerance):
            repair_tile(plan, worker, channel, error)
            return
        store_tile_row(tiling, at, channel, i, row)


cdef void convolve_task(void* job, Py_ssize_t task, int number) noexcept nogil:
    cdef ConvolvePlan* plan = <ConvolvePlan*> job
    cdef Py_ssize_t channel
    go_to_tile(&plan.tiling, &plan.workers[number].at, task)
    for channel in range(plan.tiling.source.channels):
        if keep_going(plan.tiling.context, number):
            convolve_channel(plan, &plan.workers[number], channel)


cdef double lay_out_convolve(ConvolvePlan* plan, Workspace workspace) noexcept nogil:
    """Carve the memory of a run, and return its size. What only repairs need comes last."""
    cdef Tiling* tiling = &plan.tiling
    cdef ConvolveWorker unplaced
    cdef ConvolveWorker* worker
    cdef int number
    lay_out_twiddles(&tiling.fft, &workspace)
    plan.spectrum = carve(&workspace, tile_bytes(&tiling.fft))
    plan.workers = <ConvolveWorker*> carve(&workspace, tiling.threads * sizeof(ConvolveWorker))
    for number in range(tiling.threads):
        worker = plan.workers + number if plan.workers else &unplaced
        lay_out_tile_worker(tiling, &workspace, &worker.at, number)
    for number in range(tiling.threads if plan.tolerance > 0 else 0):
        lay_out_repairs(plan, &workspace, plan.workers + number if plan.workers else &unplaced)
    return workspace.size


cdef void run_convolve(ConvolvePlan* plan, char* workspace) noexcept nogil:
    cdef Tiling* tiling = &plan.tiling
    lay_out_convolve(plan, within(workspace))
    plan.norm = transform_kernel(tiling, &plan.workers.at, plan.weights, WHOLE, 0, plan.spectrum)
    share_tasks(tiling.context, convolve_task, plan, tiling.tasks, tiling.threads)


cdef double* weights_of(cnp.ndarray weights, int ndim) except NULL:
    if cnp.PyArray_TYPE(weights) != cnp.NPY_DOUBLE or not cnp.PyArray_ISCARRAY_RO(weights):
        raise ValueError("the weights must be float64, contiguous and native")
    if weights.ndim != ndim or cnp.PyArray_SIZE(weights) == 0:
        raise ValueError(f"the weights must have {ndim} axes and not be empty")
    return <double*> weights.data


def survey_kernel(cnp.ndarray kernel):
    """Return how many weights are not 0, the sum of their magnitudes, and their norm."""
    cdef double* weights = weights_of(kernel, 2)
    cdef double gain = 0, energy = 0
    cdef Py_ssize_t taps = 0, i
    for i in range(cnp.PyArray_SIZE(kernel)):
        taps += weights[i] != 0
        gain += fabs(weights[i])
        energy += weights[i] * weights[i]
    return taps, gain, sqrt(energy)


def convolve_by_fft(
    cnp.ndarray source, cnp.ndarray target, cnp.ndarray kernel, Py_ssize_t above, Py_ssize_t left, int mode,
    double cval, bint in_float64, double tolerance,
):
    """Convolve (N, H, W, C) images into an array apart from them, which may have another height and width.

    An output's window starts so many rows `above` it and columns to its `left`. The kernel's magnitudes
    add up to between 1e-100 and 1e100. A `tolerance` other than 0 needs `in_float64`.
    """
    cdef Context context
    cdef ConvolvePlan plan
    cdef Planes* reading = &plan.tiling.source
    cdef Planes* writing = &plan.tiling.target
    plan.weights, plan.tolerance = weights_of(kernel, 2), tolerance
    view_planes(source, reading, False)
    view_planes(target, writing, True)
    cdef Py_ssize_t height = kernel.shape[0], width = kernel.shape[1]
    if reading.images != writing.images or reading.channels != writing.channels:
        raise ValueError("the target must have the source's images and channels")
    if not (0 <= above < height and 0 <= left < width and writing.width <= reading.width + left):
        raise ValueError("every window must meet the source")
    if not <int> REFLECT <= mode <= <int> CONSTANT or tolerance > 0 and not in_float64:
        raise ValueError("the mode is out of range, or float32 was given a tolerance")
    reading.cval = cval
    open_context(&context)
    plan_tiling(
        &plan.tiling, &context, vision_kernels(), in_float64, height, width, above, left, <Mode> mode,
        tolerance,
    )
    cdef char* workspace = reserve(&context, lay_out_convolve(&plan, measuring()))
    if workspace != NULL:
        with nogil:
            run_convolve(&plan, workspace)
        release(workspace)
    check(&context)
