"""Labels connected components, and finds the boxes around labels."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.stdint cimport int32_t, int64_t, uint64_t

from fastops._kernels.core.context cimport MOST_AXES, Context, View, divide_up
from fastops._kernels.core.drivers cimport (
    active_context, allocate, check, for_ranges, keep_going, open_context, release, reserve, threads_for,
    view_of,
)
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.micro.label cimport ALL_THREE, ComponentKernels, Link, Runs


cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()


cdef enum:
    LABEL_PIECE = 1 << 15  # the most pixels of a row that are taken at a time
    STINT = 1 << 18  # steps of a few nanoseconds between two looks at the clock

EVERY_SHIFT = ALL_THREE

cdef struct Labelling:
    Context* context
    ComponentKernels* kernels
    Runs runs
    Link* links
    Py_ssize_t link_count
    Py_ssize_t start, end, part  # in words; a thread takes a part, which is whole rows
    View words, target
    Py_ssize_t size  # of a label

cdef struct Boxing:
    ComponentKernels* kernels
    View labels
    Py_ssize_t size, most
    Py_ssize_t* boxes  # a set for each worker


cdef inline Py_ssize_t pieces_in_row(View* view) noexcept nogil:
    return divide_up(view.shape[view.ndim - 1], LABEL_PIECE)


cdef void locate(View* view, Py_ssize_t piece, Py_ssize_t* place) noexcept nogil:
    cdef int axis
    place[view.ndim - 1] = piece % pieces_in_row(view) * LABEL_PIECE
    piece //= pieces_in_row(view)
    for axis in range(view.ndim - 2, -1, -1):
        place[axis], piece = piece % view.shape[axis], piece // view.shape[axis]


cdef inline void next_piece(View* view, Py_ssize_t* place) noexcept nogil:
    cdef int axis = view.ndim - 1
    place[axis] += LABEL_PIECE
    while axis and place[axis] >= view.shape[axis]:
        place[axis] = 0
        axis -= 1
        place[axis] += 1


cdef inline char* row_at(View* view, Py_ssize_t* place) noexcept nogil:
    cdef char* row = view.data
    cdef int axis
    for axis in range(view.ndim - 1):
        row += place[axis] * view.strides[axis]
    return row


cdef void join_words(
    Labelling* job, Link* links, Py_ssize_t count, Py_ssize_t start, Py_ssize_t end, int worker
) noexcept nogil:
    cdef Py_ssize_t stint = 1 + STINT // (16 * count + 1)
    while start < end and keep_going(job.context, worker):
        job.kernels.join[job.size](&job.runs, links, count, start, min(start + stint, end))
        start += stint


cdef void join_part(void* argument, Py_ssize_t part, int worker) noexcept nogil:
    """Follow the links that stay within the part. They are sorted, so more and more of them do."""
    cdef Labelling* job = <Labelling*> argument
    cdef Py_ssize_t start = job.start + part * job.part, end = min(start + job.part, job.end), run, k, stop
    if job.size == 4:
        for run in range(job.runs.before[start] + 1, job.runs.before[end] + 1):
            (<int32_t*> job.runs.parents)[run] = run
    else:
        for run in range(job.runs.before[start] + 1, job.runs.before[end] + 1):
            (<int64_t*> job.runs.parents)[run] = run
    for k in range(job.link_count):
        stop = min(start + job.links[k + 1].back, end) if k + 1 < job.link_count else end
        join_words(job, job.links, k + 1, start + job.links[k].back, stop, worker)


cdef void paint_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef Labelling* job = <Labelling*> argument
    cdef Py_ssize_t place[MOST_AXES]
    cdef Py_ssize_t last = job.target.ndim - 1, x, _
    locate(&job.target, start, place)
    for _ in range(start, end):
        x = place[last]
        job.kernels.paint[job.size](
            &job.runs, <uint64_t*> row_at(&job.words, place) - job.runs.bits + x // 64,
            row_at(&job.target, place) + x * job.size, min(<Py_ssize_t> LABEL_PIECE, job.target.shape[last] - x),
        )
        next_piece(&job.target, place)


cdef Py_ssize_t label_runs(Labelling* job, Py_ssize_t runs, Py_ssize_t rows) noexcept nogil:
    cdef Py_ssize_t last = job.target.ndim - 1, pitch = job.words.shape[last], used = 0, start, k
    cdef Py_ssize_t words = job.end - job.start, pieces = pieces_in_row(&job.target)
    cdef int threads = threads_for(job.context, (2.0 * words + 4.0 * runs) * job.link_count)
    job.part = divide_up(words // pitch, threads) * pitch
    share_tasks(job.context, join_part, job, divide_up(words, job.part), threads)
    start = job.start + job.part
    while start < job.end:  # the seams
        for k in range(job.link_count):
            join_words(
                job, job.links + k, 1, start, min(start + min(job.links[k].back, job.part), job.end), 0
            )
        start += job.part
    start = 1
    while start <= runs and keep_going(job.context, 0):
        used = job.kernels.number[job.size](job.runs.parents, start, min(start + STINT, runs + 1), used)
        start += STINT
    for_ranges(job.context, paint_pieces, job, rows * pieces, 10 + 0.5 * job.target.shape[last] / pieces)
    return used


def label(
    cnp.ndarray bits not None, cnp.ndarray words not None, cnp.ndarray links not None, bint long_runs,
    cnp.ndarray target not None,
):
    """Number the components of a bitmap in `target`, whose integers have 4 or 8 bytes. Returns their number.

    `words` is the part of `bits` that holds the target's rows, each with a bit to spare. The rest is zeros:
    a row or plane to spare along each axis, more than any link goes back at the start, and a word at the end.
    `links` has a row for each `Link`, in the order of how far they go back.
    """
    cdef Context context
    cdef Labelling job
    cdef Py_ssize_t size = cnp.PyArray_SIZE(bits), runs = 0, used = 0, start = 1, k
    open_context(&context)
    view_of(words, &job.words)
    view_of(target, &job.target)
    shape, job.size = (<object> target).shape, target.itemsize
    if len(shape) < 2 or 0 in shape or (<object> words).shape != (*shape[:-1], shape[-1] // 64 + 1):
        raise ValueError("the arrays must have the same rows, and some")
    if not cnp.PyArray_ISCARRAY(target) or not (job.size == 8 or job.size == 4 and target.size < 2**31 - 1):
        raise ValueError("the target must be contiguous, native and wide enough to count its pixels")
    if links.itemsize != sizeof(Py_ssize_t) or not cnp.PyArray_ISCARRAY_RO(links):
        raise ValueError("the links must be intp, contiguous and native")
    job.context, job.kernels = &context, measure_kernels(active_context()).label
    job.links, job.link_count = <Link*> cnp.PyArray_DATA(links), cnp.PyArray_SIZE(links) // 2
    job.runs.bits, job.runs.parents = <uint64_t*> cnp.PyArray_DATA(bits), NULL
    job.start, job.end = <uint64_t*> job.words.data - job.runs.bits, size - 1
    if (<object> words).base is not bits or bits.itemsize != 8 or job.start < 1:
        raise ValueError("the words must lie within the bitmap")
    for k in range(job.link_count):
        if not 0 < job.links[k].back < job.start - 1:
            raise ValueError("a link leads out of the bitmap")
    cdef Py_ssize_t rows = target.size // shape[-1]
    with nogil:
        job.runs.starts = <uint64_t*> reserve(&context, 8.0 * size)
        job.runs.before = <Py_ssize_t*> reserve(&context, <double> sizeof(Py_ssize_t) * size)
        if not context.out_of_memory:
            while start < size and keep_going(&context, 0):
                runs = job.kernels.count_runs(&job.runs, start, min(start + STINT, size), runs, long_runs)
                start += STINT
            job.runs.parents = reserve(&context, (runs + 9.0) * job.size)
        if job.runs.parents != NULL and not context.cancelled:
            used = label_runs(&job, runs, rows)
        release(<char*> job.runs.starts)
        release(<char*> job.runs.before)
        release(<char*> job.runs.parents)
    check(&context)
    return used


cdef void enclose_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef Boxing* job = <Boxing*> argument
    cdef Py_ssize_t place[MOST_AXES]
    cdef Py_ssize_t ndim = job.labels.ndim, x, _
    locate(&job.labels, start, place)
    for _ in range(start, end):
        x = place[ndim - 1]
        job.kernels.enclose[job.size](
            row_at(&job.labels, place) + x * job.size,
            min(<Py_ssize_t> LABEL_PIECE, job.labels.shape[ndim - 1] - x), job.most, place, ndim,
            job.boxes + worker * job.most * 2 * ndim,
        )
        next_piece(&job.labels, place)


cdef list_boxes(Boxing* job, int workers, list found, tuple rest):
    cdef Py_ssize_t sides = 2 * job.labels.ndim, index, worker, k
    cdef Py_ssize_t* box
    for index in range(job.most):
        box = job.boxes + index * sides
        for worker in range(1, workers):
            for k in range(sides):
                box[k] = max(box[k], box[worker * job.most * sides + k])
        if box[1]:
            found[index] = tuple(
                [slice(PY_SSIZE_T_MAX - box[2 * k], box[2 * k + 1]) for k in range(job.labels.ndim)]
            ) + rest
        if index % 4096 == 0:
            PyErr_CheckSignals()


def find_boxes(cnp.ndarray labels not None, Py_ssize_t most, list found not None):
    """Put the slices around each label from 1 to `most` in `found`. The labels are read without a sign."""
    cdef Context context
    cdef Boxing job
    open_context(&context)
    view_of(labels, &job.labels)
    if not cnp.PyArray_ISCARRAY_RO(labels) or not labels.ndim or not labels.size or most < 0:
        raise ValueError("the labels must be contiguous, native and not empty")
    job.kernels, job.size, job.most = measure_kernels(active_context()).label, labels.itemsize, most
    while job.labels.ndim > 1 and job.labels.shape[job.labels.ndim - 1] == 1:
        job.labels.ndim -= 1
    cdef Py_ssize_t size = cnp.PyArray_SIZE(labels)
    cdef Py_ssize_t pieces = size // job.labels.shape[job.labels.ndim - 1] * pieces_in_row(&job.labels)
    cdef double each = 10 + 0.5 * size / pieces, set_size = 2.0 * sizeof(Py_ssize_t) * job.labels.ndim * most
    # Further sets of boxes may take a byte for each pixel.
    context.threads = <int> min(<double> context.threads, 1 + size / (1 + set_size))
    cdef int workers = threads_for(&context, pieces * each)
    job.boxes = <Py_ssize_t*> allocate(&context, set_size * workers)
    if job.boxes != NULL:
        with nogil:
            for_ranges(&context, enclose_pieces, &job, pieces, each)
    cdef bint collecting = False
    try:
        check(&context)
        collecting = PyGC_Disable()  # the collector would search the new slices for cycles again and again
        list_boxes(&job, workers, found, (slice(0, 1),) * (labels.ndim - job.labels.ndim))
    finally:
        if collecting:
            PyGC_Enable()
        release(<char*> job.boxes)
