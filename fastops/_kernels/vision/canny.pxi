"""Canny's edge detector.

Bands of rows find the gradients and mark their ridges in two bitmaps, the strong and the weak. Each image's
strong ridges then spread over the weak ones that they touch, 64 pixels at a time.
"""

cimport numpy as cnp
from libc.math cimport nextafterf
from libc.stdint cimport uint64_t, uint8_t
from libc.string cimport memset

from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.borders cimport NEAREST
from fastops._kernels.core.context cimport LINE, Context, divide_up
from fastops._kernels.core.drivers cimport check, open_context, place_tile, release, reserve
from fastops._kernels.core.micro.convert cimport F32, F64, U8
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.row_io cimport Tile
from fastops._kernels.core.workspace cimport Workspace, carve, carve_zeros, measuring, within
from fastops._kernels.vision.micro.canny cimport CannyKernels, GradientRow


cdef double CANNY_NS = 0.6  # an estimate, for each element

cdef struct CannyWorker:
    char* pixels  # a ring of three rows for each channel
    char* raw
    GradientRow gradients[4]  # a ring of three, and a row of zeros
    Tile tile

cdef struct Ridges:  # an image's bitmaps, with an empty row above and below, and an empty word between rows
    uint64_t* strong
    uint64_t* weak
    char* queued  # the words whose strong ridges have yet to spread
    Py_ssize_t* stack  # those of them that the sweep has passed
    Py_ssize_t waiting

cdef struct CannyPlan:
    CannyKernels* kernels
    Planes source, target
    Bands bands
    bint in_float64
    double limits[2]  # the squares of the thresholds
    float limits32[2]
    Py_ssize_t pitch  # bytes in a row of pixels or gradients
    Py_ssize_t row_words, image_words
    Ridges ridges  # of all images
    CannyWorker* workers


cdef void next_gradients(
    CannyPlan* plan, CannyWorker* worker, Py_ssize_t image, Py_ssize_t y, bint fresh
) noexcept nogil:
    """Put row y's gradients in their ring. Unless it is `fresh`, the row above came just before."""
    cdef Planes* source = &plan.source
    cdef GradientRow* out = &worker.gradients[y % 3]
    cdef Py_ssize_t channel, k
    cdef void* rows[3]
    cdef char* ring[3]
    for k in range(3):
        ring[k] = worker.pixels + (y + k) % 3 * source.channels * plan.pitch
        if fresh or k == 2:
            load_channels(source, &worker.tile, image, y + k - 1, worker.raw, ring[k], plan.pitch)
    for channel in range(source.channels):
        for k in range(3):
            rows[k] = ring[k] + channel * plan.pitch
        plan.kernels.gradients[plan.in_float64](rows, out, source.width, channel == 0)
    memset(<char*> out.energy + source.width * source.codec.work_size, 0, <int> LINE)


cdef void mark_ridges(void* job, Py_ssize_t task, int number) noexcept nogil:
    cdef CannyPlan* plan = <CannyPlan*> job
    cdef CannyWorker* worker = plan.workers + number
    cdef Band band = band_of(&plan.bands, task)
    cdef Py_ssize_t height = plan.source.height, first = max(band.start - 1, 0), at, y, k
    cdef void* limits = <void*> plan.limits if plan.in_float64 else <void*> plan.limits32
    cdef GradientRow* rows[3]
    place_tile(&worker.tile, &plan.source.roles, 0, plan.source.width)
    for y in range(first, band.end + 1):
        if not row_is_wanted(&plan.bands, number, y - first):
            return
        if y < height:
            next_gradients(plan, worker, band.image, y, y == first)
        if y <= band.start:
            continue
        for k in range(3):
            rows[k] = &worker.gradients[(y - 2 + k) % 3 if 0 <= y - 2 + k < height else 3]
        at = band.image * plan.image_words + y * plan.row_words + 1
        plan.kernels.ridges[plan.in_float64](
            rows, plan.source.width, limits, plan.ridges.weak + at, plan.ridges.strong + at
        )


cdef inline void strengthen(Ridges* ridges, Py_ssize_t word, uint64_t touched) noexcept nogil:
    """Turn the weak ridges among some bits of a word into strong ones."""
    touched &= ridges.weak[word]
    if touched:
        ridges.weak[word] ^= touched
        ridges.strong[word] |= touched
        if not ridges.queued[word]:
            ridges.queued[word], ridges.stack[ridges.waiting] = True, word
            ridges.waiting += 1


cdef inline void spread_word(Ridges* ridges, Py_ssize_t word, Py_ssize_t row_words) noexcept nogil:
    """Spread a word's strong ridges along their runs, and to the eight words around."""
    cdef uint64_t strong = ridges.strong[word], weak = ridges.weak[word], near = strong << 1 | strong >> 1
    cdef Py_ssize_t k
    while near & weak:
        strong, weak = strong | near & weak, weak & ~near
        near = strong << 1 | strong >> 1
    ridges.strong[word], ridges.weak[word], ridges.queued[word] = strong, weak, False
    strengthen(ridges, word - row_words, strong | near)
    strengthen(ridges, word + row_words, strong | near)
    if strong << 63 | strong >> 63:
        for k in range(-1, 2):
            strengthen(ridges, word + k * row_words - 1, strong << 63)
            strengthen(ridges, word + k * row_words + 1, strong >> 63)


cdef void link_ridges(void* job, Py_ssize_t image, int number) noexcept nogil:
    """Make one image's edges from its ridges."""
    cdef CannyPlan* plan = <CannyPlan*> job
    cdef Py_ssize_t first = image * plan.image_words, row_words = plan.row_words, word, y
    cdef Ridges ridges = Ridges(
        plan.ridges.strong + first, plan.ridges.weak + first, plan.ridges.queued + first,
        plan.ridges.stack + first, 0,
    )
    memset(ridges.queued, True, plan.image_words)
    for y in range(1, plan.source.height + 1):
        if not row_is_wanted(&plan.bands, number, y - 1):
            return
        for word in range(y * row_words + 1, (y + 1) * row_words):
            if not ridges.strong[word]:
                ridges.queued[word] = False
                continue
            spread_word(&ridges, word, row_words)
            while ridges.waiting:
                ridges.waiting -= 1
                spread_word(&ridges, ridges.stack[ridges.waiting], row_words)
    cdef char* target = plane_of(&plan.target, image, 0)
    for y in range(plan.source.height):
        plan.kernels.unpack(
            ridges.strong + (y + 1) * row_words + 1, <uint8_t*> row_of(&plan.target, target, y),
            plan.source.width,
        )


cdef double lay_out_canny(CannyPlan* plan, Workspace workspace) noexcept nogil:
    """Carve the memory of a run, and return its size."""
    cdef double words = <double> plan.source.images * plan.image_words
    cdef CannyWorker unplaced
    cdef CannyWorker* worker
    cdef GradientRow* row
    cdef int number, k
    plan.ridges.strong = <uint64_t*> carve_zeros(&workspace, 8 * words)
    plan.ridges.weak = <uint64_t*> carve_zeros(&workspace, 8 * words)
    plan.ridges.queued = carve(&workspace, words)
    plan.ridges.stack = <Py_ssize_t*> carve(&workspace, 8 * words)
    plan.workers = <CannyWorker*> carve(&workspace, plan.bands.threads * sizeof(CannyWorker))
    for number in range(plan.bands.threads):
        worker = plan.workers + number if plan.workers else &unplaced
        worker.pixels = carve_zeros(&workspace, 3.0 * plan.source.channels * plan.pitch)
        worker.raw = carve(&workspace, raw_bytes(&plan.source))
        worker.tile.borders = <Py_ssize_t*> carve(&workspace, 2 * sizeof(Py_ssize_t))
        for k in range(4):
            row = &worker.gradients[k]
            row.across, row.down = carve_zeros(&workspace, plan.pitch), carve_zeros(&workspace, plan.pitch)
            row.energy = <void*> (<size_t> carve_zeros(&workspace, plan.pitch) + <int> LINE)
    return workspace.size


cdef void prepare_canny(CannyPlan* plan, Context* context, double low, double high) noexcept nogil:
    """Plan the detector for a source that is already viewed, in the plan's arithmetic."""
    cdef Planes* source = &plan.source
    cdef int k
    source.roles.x.window = Window(1, 1, NEAREST, True)
    read_as(source, context, F64 if plan.in_float64 else F32)
    plan.limits[0], plan.limits[1] = low * low, high * high
    for k in range(0 if plan.in_float64 else 2):  # rounded down, so that the same energies exceed them
        plan.limits32[k] = <float> plan.limits[k]
        if plan.limits32[k] > plan.limits[k]:
            plan.limits32[k] = nextafterf(plan.limits32[k], 0)
    plan.row_words = divide_up(source.width, 64) + 1
    plan.image_words = (source.height + 2) * plan.row_words + 1
    plan.pitch = (plan.row_words - 1) * 64 * source.codec.work_size + 3 * <int> LINE
    plan.bands = plan_bands(
        context, source.images, source.height, 64, CANNY_NS * source.width * source.channels
    )


def find_edges(cnp.ndarray source, cnp.ndarray target, double low, double high, bint in_float64):
    """Mark the edges of (N, H, W, C) images in contiguous booleans (N, H, W, 1). 0 <= low <= high."""
    cdef Context context
    cdef CannyPlan plan
    cdef Planes* reading = &plan.source
    cdef Planes* writing = &plan.target
    view_planes(source, reading, False)
    view_planes(target, writing, True)
    if (reading.images, reading.height, reading.width) != (writing.images, writing.height, writing.width):
        raise ValueError("the target must have the source's images, height and width")
    if writing.view.kind != U8 or not cnp.PyArray_ISCARRAY(target) or not 0 <= low <= high:
        raise ValueError("the target is not contiguous booleans, or the thresholds are out of order")
    open_context(&context)
    plan.kernels, plan.in_float64 = vision_kernels().canny, in_float64
    prepare_canny(&plan, &context, low, high)
    cdef char* workspace = reserve(&context, lay_out_canny(&plan, measuring()))
    if workspace != NULL:
        with nogil:
            lay_out_canny(&plan, within(workspace))
            share_tasks(&context, mark_ridges, &plan, plan.bands.tasks, plan.bands.threads)
            share_tasks(&context, link_ridges, &plan, reading.images, plan.bands.threads)
        release(workspace)
    check(&context)
