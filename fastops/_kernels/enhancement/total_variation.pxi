"""One iteration of Chambolle's total variation denoising, in one sweep over memory.

A slice is denoised just before the field of the slice above it changes. So that bands of slices are
independent, each band's first slice is denoised beforehand.
"""

cimport numpy as cnp

from fastops._kernels.enhancement.micro.total_variation cimport (
    VARIATION_AXES, VariationKernels, VariationRow,
)


cdef double VARIATION_NS = 2  # an estimate, for each pixel

MOST_VARIATION_AXES = VARIATION_AXES

cdef struct VariationJob:
    VariationKernels* kernels
    char* image
    char* denoised
    char* field
    char* terms  # two arrays like the image, or NULL
    double* sums  # two for each row
    Py_ssize_t* shape
    Py_ssize_t rows, width, size, slice_rows, slices, bands  # size: of an element
    int axes
    double step, damping


cdef void place_row(
    VariationJob* job, Py_ssize_t number, int half, char* scratch, VariationRow* row
) noexcept nogil:
    """Point at all of a row but its neighbours, for the first or second half of the iteration."""
    cdef Py_ssize_t row_bytes = job.width * job.size, at = number * row_bytes, axis
    row.axes, row.step, row.damping = job.axes, job.step, job.damping
    row.ahead = (job.slice_rows + 1) * row_bytes
    row.image, row.denoised = job.image + at, job.denoised + at
    row.terms = job.terms + half * job.rows * row_bytes + at if job.terms != NULL else scratch + row_bytes
    for axis in range(job.axes):
        row.field[axis] = job.field + axis * job.rows * row_bytes + at


cdef void denoise_row(VariationJob* job, Py_ssize_t number, char* scratch) noexcept nogil:
    """Do a row's first half. The scratch memory starts with a row of zeros, the field beyond an edge."""
    cdef VariationRow row
    cdef Py_ssize_t rest = number, stride = job.width * job.size, last = job.axes - 1, axis
    place_row(job, number, 0, scratch, &row)
    for axis in range(last - 1, -1, -1):
        row.neighbours[axis] = <char*> row.field[axis] - stride if rest % job.shape[axis] else scratch
        rest, stride = rest // job.shape[axis], stride * job.shape[axis]
    row.neighbours[last] = scratch
    job.sums[number] = job.kernels.denoise[job.size == 8](&row, 0, 1)
    row.neighbours[last] = <char*> row.field[last] - job.size
    job.sums[number] += job.kernels.denoise[job.size == 8](&row, 1, job.width)


cdef void project_row(VariationJob* job, Py_ssize_t number, char* scratch) noexcept nogil:
    """Do a row's second half. At an edge a pixel is its own neighbour."""
    cdef VariationRow row
    cdef Py_ssize_t rest = number, stride = job.width * job.size, last = job.axes - 1, axis
    place_row(job, number, 1, scratch, &row)
    for axis in range(last - 1, -1, -1):
        row.neighbours[axis] = <char*> row.denoised + (stride if (rest + 1) % job.shape[axis] else 0)
        rest, stride = rest // job.shape[axis], stride * job.shape[axis]
    row.neighbours[last] = <char*> row.denoised + job.size
    job.sums[job.rows + number] = job.kernels.project[job.size == 8](&row, 0, job.width - 1)
    row.neighbours[last] = row.denoised
    job.sums[job.rows + number] += job.kernels.project[job.size == 8](&row, job.width - 1, job.width)


cdef inline Py_ssize_t first_row_of(VariationJob* job, Py_ssize_t band) noexcept nogil:
    return band * job.slices // job.bands * job.slice_rows


cdef void open_bands(void* argument, Py_ssize_t start, Py_ssize_t end, Worker* worker) noexcept nogil:
    cdef VariationJob* job = <VariationJob*> argument
    cdef Py_ssize_t band, row
    for band in range(start, end):
        for row in range(job.slice_rows):
            denoise_row(job, first_row_of(job, band) + row, worker.scratch)


cdef void sweep_bands(void* argument, Py_ssize_t start, Py_ssize_t end, Worker* worker) noexcept nogil:
    cdef VariationJob* job = <VariationJob*> argument
    cdef Py_ssize_t band, row, stop
    for band in range(start, end):
        stop = first_row_of(job, band + 1)
        for row in range(first_row_of(job, band), stop):
            if row + job.slice_rows < stop:
                denoise_row(job, row + job.slice_rows, worker.scratch)
            project_row(job, row, worker.scratch)


def total_variation_step(
    cnp.ndarray image not None, denoised, field, double step, double damping, sums, terms, Py_ssize_t bands
):
    """Fill `denoised` from the image and the field, which has an array for each axis, and update the field.

    The energy has two kinds of terms: the squared changes and the gradient's norms. `sums` gets each row's
    sum of either, and `terms`, unless it is None, the terms themselves.
    """
    cdef VariationJob job
    cdef Py_ssize_t pixels = cnp.PyArray_SIZE(image)
    cdef int number = float_number(is_single(image))
    if not 1 <= image.ndim <= VARIATION_AXES or pixels == 0:
        raise ValueError("the image is empty, or has too many axes")
    job.kernels, job.step, job.damping = enhancement_kernels().total_variation, step, damping
    job.axes, job.shape, job.size = image.ndim, <Py_ssize_t*> image.shape, cnp.PyArray_ITEMSIZE(image)
    job.width, job.slices = job.shape[job.axes - 1], job.shape[0] if job.axes > 1 else 1
    job.rows = pixels // job.width
    job.slice_rows, job.bands = job.rows // job.slices, min(max(bands, 1), job.slices)
    job.image, job.denoised = data_of(image, number, pixels), data_of(denoised, number, pixels)
    job.field = data_of(field, number, job.axes * pixels)
    job.sums = <double*> data_of(sums, cnp.NPY_DOUBLE, 2 * job.rows)
    job.terms = <char*> NULL if terms is None else data_of(terms, number, 2 * pixels)
    cdef double scratch = 2.0 * job.width * job.size
    share_items(open_bands, &job, job.bands, VARIATION_NS * job.slice_rows * job.width, scratch)
    share_items(sweep_bands, &job, job.bands, VARIATION_NS * pixels / job.bands, scratch)
