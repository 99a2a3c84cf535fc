"""Labels connected components, and finds the bounding boxes of labels."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t

from fastops._kernels.core.context cimport MOST_AXES, Context, View, divide_up
from fastops._kernels.core.drivers cimport (
    allocate, check, keep_going, open_context, release, reserve, threads_for, view_of,
)
from fastops._kernels.core.micro.convert cimport size_of
from fastops._kernels.core.parallel cimport share_tasks
from fastops._kernels.core.schedule cimport Schedule, run_schedule, schedule_for
from fastops._kernels.core.workspace cimport Workspace, carve, carve_zeros, measuring, within
from fastops._kernels.measure.dispatch cimport measure_kernels
from fastops._kernels.measure.label cimport BoundingBoxesPlan, FindRunsPlan, LabelPlan
from fastops._kernels.measure.micro.label cimport ALL_THREE, SPARE_LABELS, LabelKernels, Link, Runs


cdef extern from "Python.h":
    int PyGC_Disable()
    int PyGC_Enable()


cdef enum:
    LABEL_PIECE = 1 << 15  # the most pixels of a row that are taken at a time
    STEPS_PER_POLL = 1 << 18  # steps of a few nanoseconds between two looks at the clock
    STEPS_PER_LINK = 16  # to follow one link from one word; an estimate

# Estimates, which only decide how many threads are used. The first two are for each link.
cdef double JOINED_WORD_NS = 2, JOINED_RUN_NS = 4, LABEL_PIECE_NS = 10, LABEL_PIXEL_NS = 0.5

EVERY_SHIFT = ALL_THREE

cdef struct LabelJob:
    LabelPlan* plan
    Context* context
    Runs runs
    Link* links
    View* words
    View* target

cdef struct BoxesJob:
    BoundingBoxesPlan* plan
    View labels
    Py_ssize_t* first  # the boxes of worker 0, which are the result
    Py_ssize_t* further  # those of each other worker in turn


cdef inline Py_ssize_t pieces_in_row(View* view) noexcept nogil:
    return divide_up(view.shape[view.ndim - 1], LABEL_PIECE)


cdef Py_ssize_t count_elements(View* view) noexcept nogil:
    cdef Py_ssize_t count = 1
    cdef int axis
    for axis in range(view.ndim):
        count *= view.shape[axis]
    return count


cdef Schedule schedule_pieces(Context* context, View* labels) noexcept nogil:
    """Return the schedule of one pass over the pieces of the labels' rows."""
    cdef Py_ssize_t width = labels.shape[labels.ndim - 1], pieces = pieces_in_row(labels)
    return schedule_for(
        context, count_elements(labels) // width * pieces, LABEL_PIECE_NS + LABEL_PIXEL_NS * width / pieces
    )


cdef void locate_piece(View* view, Py_ssize_t piece, Py_ssize_t* place) noexcept nogil:
    """Set `place` to the coordinates of a piece's first pixel."""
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


cdef void carve_runs(Runs* runs, Py_ssize_t words, Workspace* workspace) noexcept nogil:
    runs.starts = <uint64_t*> carve(workspace, <double> words * sizeof(uint64_t))
    runs.before = <Py_ssize_t*> carve(workspace, <double> words * sizeof(Py_ssize_t))


cdef void prepare_find_runs(
    FindRunsPlan* plan, Context* context, Py_ssize_t words, bint long_runs
) noexcept nogil:
    """Plan to number the runs in a bitmap of so many words. Without `long_runs`, each bit is a run."""
    cdef Workspace workspace = measuring()
    cdef Runs runs
    plan.count_runs, plan.words, plan.long_runs = measure_kernels(context).label.count_runs, words, long_runs
    carve_runs(&runs, words, &workspace)
    plan.workspace = workspace.size


cdef Py_ssize_t run_find_runs(
    FindRunsPlan* plan, Context* context, Runs* runs, char* workspace
) noexcept nogil:
    """Number the runs in runs.bits, and return how many there are.

    runs.starts and runs.before then lie in the workspace, which must be kept until `run_label` has returned.
    """
    cdef Workspace parts = within(workspace)
    cdef Py_ssize_t count = 0, start = 1
    carve_runs(runs, plan.words, &parts)
    while start < plan.words and keep_going(context, 0):
        count = plan.count_runs(runs, start, min(start + STEPS_PER_POLL, plan.words), count, plan.long_runs)
        start += STEPS_PER_POLL
    return count


cdef void join_words(
    LabelJob* job, Link* links, Py_ssize_t count, Py_ssize_t start, Py_ssize_t end, int worker
) noexcept nogil:
    """Unite the runs in a range of words with those that `count` links lead to."""
    cdef Py_ssize_t words = 1 + STEPS_PER_POLL // (STEPS_PER_LINK * count + 1)
    while start < end and keep_going(job.context, worker):
        job.plan.join(&job.runs, links, count, start, min(start + words, end))
        start += words


cdef void join_part(void* argument, Py_ssize_t part, int worker) noexcept nogil:
    """Follow the links that stay within the part. They are sorted, so more and more of them do."""
    cdef LabelJob* job = <LabelJob*> argument
    cdef LabelPlan* plan = job.plan
    cdef Py_ssize_t start = plan.start + part * plan.part_words, end = min(start + plan.part_words, plan.end)
    cdef Py_ssize_t run, k, stop
    if plan.label_size == 4:
        for run in range(job.runs.before[start] + 1, job.runs.before[end] + 1):
            (<int32_t*> job.runs.parents)[run] = run
    else:
        for run in range(job.runs.before[start] + 1, job.runs.before[end] + 1):
            (<int64_t*> job.runs.parents)[run] = run
    for k in range(plan.links):
        stop = min(start + job.links[k + 1].back, end) if k + 1 < plan.links else end
        join_words(job, job.links, k + 1, start + job.links[k].back, stop, worker)


cdef void join_seams(LabelJob* job) noexcept nogil:
    """Follow the links that lead from one part into an earlier one."""
    cdef LabelPlan* plan = job.plan
    cdef Py_ssize_t start = plan.start + plan.part_words, end, k
    while start < plan.end:
        for k in range(plan.links):
            end = min(start + min(job.links[k].back, plan.part_words), plan.end)
            join_words(job, job.links + k, 1, start, end, 0)
        start += plan.part_words


cdef Py_ssize_t number_components(LabelJob* job) noexcept nogil:
    """Replace each run's parent by its label, and return the number of labels."""
    cdef Py_ssize_t start = 1, end = job.plan.runs + 1, used = 0
    while start < end and keep_going(job.context, 0):
        used = job.plan.number(job.runs.parents, start, min(start + STEPS_PER_POLL, end), used)
        start += STEPS_PER_POLL
    return used


cdef void paint_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef LabelJob* job = <LabelJob*> argument
    cdef Py_ssize_t place[MOST_AXES]
    cdef Py_ssize_t last = job.target.ndim - 1, x, _
    locate_piece(job.target, start, place)
    for _ in range(start, end):
        x = place[last]
        job.plan.paint(
            &job.runs, <uint64_t*> row_at(job.words, place) - job.runs.bits + x // 64,
            row_at(job.target, place) + x * job.plan.label_size,
            min(<Py_ssize_t> LABEL_PIECE, job.target.shape[last] - x),
        )
        next_piece(job.target, place)


cdef char* carve_parents(LabelPlan* plan, Workspace* workspace) noexcept nogil:
    return carve(workspace, <double> (1 + plan.runs + SPARE_LABELS) * plan.label_size)


cdef void prepare_label(
    LabelPlan* plan, Context* context, View* target, Py_ssize_t start, Py_ssize_t end, Py_ssize_t links,
    Py_ssize_t runs,
) noexcept nogil:
    """Plan to label so many `runs`, which lie in the words of a bitmap from `start` to `end`.

    The target is contiguous, with at least two axes and integers of 4 or 8 bytes. In the bitmap each of its
    rows has a bit to spare. The rest is zeros: a row or plane to spare along each inner axis, more words than
    any link goes back before `start`, and the word at `end`.
    """
    cdef LabelKernels* kernels = measure_kernels(context).label
    cdef Py_ssize_t size = size_of(target.kind), row_words = target.shape[target.ndim - 1] // 64 + 1
    cdef Workspace workspace = measuring()
    plan.join, plan.number, plan.paint = kernels.join[size], kernels.number[size], kernels.paint[size]
    plan.label_size, plan.links, plan.runs, plan.start, plan.end = size, links, runs, start, end
    plan.threads = threads_for(context, (JOINED_WORD_NS * (end - start) + JOINED_RUN_NS * runs) * links)
    plan.part_words = divide_up((end - start) // row_words, plan.threads) * row_words
    plan.painting = schedule_pieces(context, target)
    carve_parents(plan, &workspace)
    plan.workspace = workspace.size


cdef Py_ssize_t run_label(
    LabelPlan* plan, Context* context, Runs* runs, Link* links, View* words, View* target, char* workspace
) noexcept nogil:
    """Number the components in `target`, and return how many there are.

    `runs` is from `run_find_runs`, and `words` views the part of its bitmap that holds the target's rows.
    The links are in the order of how far they go back.
    """
    cdef Workspace parts = within(workspace)
    cdef LabelJob job = LabelJob(plan, context, runs[0], links, words, target)
    job.runs.parents = carve_parents(plan, &parts)
    share_tasks(context, join_part, &job, divide_up(plan.end - plan.start, plan.part_words), plan.threads)
    join_seams(&job)
    cdef Py_ssize_t count = number_components(&job)
    run_schedule(&plan.painting, context, paint_pieces, &job)
    return count


cdef bint have_same_rows(View* words, View* target) noexcept nogil:
    """Whether `words` has a row of bits, with one to spare, for each row of the target."""
    cdef int last = target.ndim - 1, axis
    if last < 1 or words.ndim != target.ndim:
        return False
    for axis in range(last):
        if words.shape[axis] != target.shape[axis]:
            return False
    return words.shape[last] == target.shape[last] // 64 + 1


def label(
    cnp.ndarray bits not None, cnp.ndarray words not None, cnp.ndarray links not None, bint long_runs,
    cnp.ndarray target not None,
):
    """Number the components of a bitmap in `target`, and return how many there are.

    The bitmap is as `prepare_label` describes, and ends at `end`. `links` has a row for each `Link`.
    """
    cdef Context context
    cdef View rows, out
    cdef FindRunsPlan finding
    cdef LabelPlan plan
    cdef Runs runs = Runs(<uint64_t*> cnp.PyArray_DATA(bits), NULL, NULL, NULL)
    cdef Link* link = <Link*> cnp.PyArray_DATA(links)
    cdef Py_ssize_t size = cnp.PyArray_SIZE(bits), pixels = cnp.PyArray_SIZE(target), count = 0, k
    cdef Py_ssize_t link_count = cnp.PyArray_SIZE(links) // 2, label_size = cnp.PyArray_ITEMSIZE(target)
    view_of(words, &rows)
    view_of(target, &out)
    cdef Py_ssize_t start = <uint64_t*> rows.data - runs.bits
    if pixels == 0 or not have_same_rows(&rows, &out):
        raise ValueError("the arrays must have the same rows, and some")
    if not cnp.PyArray_ISCARRAY(target) or not (label_size == 8 or label_size == 4 and pixels < INT32_MAX):
        raise ValueError("the target must be contiguous, native and wide enough to count its pixels")
    if cnp.PyArray_ITEMSIZE(links) != sizeof(Py_ssize_t) or not cnp.PyArray_ISCARRAY_RO(links):
        raise ValueError("the links must be intp, contiguous and native")
    if <void*> cnp.PyArray_BASE(words) != <void*> bits or cnp.PyArray_ITEMSIZE(bits) != 8 or start < 1:
        raise ValueError("the words must lie within the bitmap")
    for k in range(link_count):
        if not 0 < link[k].back < start - 1:
            raise ValueError("a link leads out of the bitmap")
    open_context(&context)
    prepare_find_runs(&finding, &context, size, long_runs)
    cdef char* run_index = reserve(&context, finding.workspace)
    cdef char* workspace = NULL
    with nogil:
        if run_index != NULL:
            count = run_find_runs(&finding, &context, &runs, run_index)
            prepare_label(&plan, &context, &out, start, size - 1, link_count, count)
            workspace = reserve(&context, plan.workspace)
        if workspace != NULL and not context.cancelled:
            count = run_label(&plan, &context, &runs, link, &rows, &out, workspace)
        release(run_index)
        release(workspace)
    check(&context)
    return count


cdef inline Py_ssize_t* boxes_of(BoxesJob* job, int worker) noexcept nogil:
    return job.further + (worker - 1) * job.plan.most * 2 * job.plan.ndim if worker else job.first


cdef void enclose_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef BoxesJob* job = <BoxesJob*> argument
    cdef BoundingBoxesPlan* plan = job.plan
    cdef Py_ssize_t* boxes = boxes_of(job, worker)
    cdef Py_ssize_t place[MOST_AXES]
    cdef Py_ssize_t last = plan.ndim - 1, x, _
    locate_piece(&job.labels, start, place)
    for _ in range(start, end):
        x = place[last]
        plan.enclose(
            row_at(&job.labels, place) + x * plan.label_size,
            min(<Py_ssize_t> LABEL_PIECE, job.labels.shape[last] - x), plan.most, place, plan.ndim, boxes,
        )
        next_piece(&job.labels, place)


cdef inline double bytes_of_boxes(BoundingBoxesPlan* plan) noexcept nogil:
    return 2.0 * sizeof(Py_ssize_t) * plan.ndim * plan.most


cdef Py_ssize_t* carve_further_boxes(BoundingBoxesPlan* plan, Workspace* workspace) noexcept nogil:
    return <Py_ssize_t*> carve_zeros(workspace, (plan.schedule.threads - 1) * bytes_of_boxes(plan))


cdef void prepare_bounding_boxes(
    BoundingBoxesPlan* plan, Context* context, View* labels, Py_ssize_t most
) noexcept nogil:
    """Plan for the labels from 1 to `most` in contiguous integers, which are read without a sign."""
    cdef View trimmed = labels[0]
    cdef Workspace workspace = measuring()
    while trimmed.ndim > 1 and trimmed.shape[trimmed.ndim - 1] == 1:
        trimmed.ndim -= 1
    plan.label_size, plan.most, plan.ndim = size_of(labels.kind), most, trimmed.ndim
    plan.enclose = measure_kernels(context).label.enclose[plan.label_size]
    plan.schedule = schedule_pieces(context, &trimmed)
    # Further sets of boxes may take a byte for each pixel.
    cdef double sets = 1 + count_elements(labels) / (1 + bytes_of_boxes(plan))
    plan.schedule.threads = <int> min(<double> plan.schedule.threads, sets)
    carve_further_boxes(plan, &workspace)
    plan.workspace = workspace.size


cdef void run_bounding_boxes(
    BoundingBoxesPlan* plan, Context* context, View* labels, Py_ssize_t* boxes, char* workspace
) noexcept nogil:
    """Widen the box of each label to take in its pixels.

    For each of plan.ndim axes a box has PY_SSIZE_T_MAX less its start, and its stop. So empty boxes are
    zeros, and fresh pages for labels that do not occur need never be written.
    """
    cdef Workspace parts = within(workspace)
    cdef BoxesJob job = BoxesJob(plan, labels[0], boxes, carve_further_boxes(plan, &parts))
    cdef Py_ssize_t* other
    cdef Py_ssize_t i
    cdef int worker
    job.labels.ndim = plan.ndim
    run_schedule(&plan.schedule, context, enclose_pieces, &job)
    for worker in range(1, plan.schedule.threads):
        other = boxes_of(&job, worker)
        for i in range(plan.most * 2 * plan.ndim):
            boxes[i] = max(boxes[i], other[i])


cdef list_boxes(BoundingBoxesPlan* plan, Py_ssize_t* boxes, int ndim, list found, bint turned):
    """Put a tuple of `ndim` slices in `found` for each box that is not empty."""
    cdef tuple rest = (slice(0, 1),) * (ndim - plan.ndim)
    cdef Py_ssize_t index, k
    cdef Py_ssize_t* box
    for index in range(plan.most):
        box = boxes + index * 2 * plan.ndim
        if box[1]:
            slices = [slice(PY_SSIZE_T_MAX - box[2 * k], box[2 * k + 1]) for k in range(plan.ndim)]
            if turned:
                slices.reverse()
            found[index] = rest + tuple(slices) if turned else tuple(slices) + rest
        if index % 4096 == 0:
            PyErr_CheckSignals()


def find_boxes(cnp.ndarray labels not None, Py_ssize_t most, list found not None, bint turned=False):
    """Put the slices around each label from 1 to `most` in `found`, in reverse order if they are `turned`.

    The labels are read without a sign.
    """
    cdef Context context
    cdef View view
    cdef BoundingBoxesPlan plan
    view_of(labels, &view)
    if not cnp.PyArray_ISCARRAY_RO(labels) or view.ndim == 0 or cnp.PyArray_SIZE(labels) == 0 or most < 0:
        raise ValueError("the labels must be contiguous, native and not empty")
    open_context(&context)
    prepare_bounding_boxes(&plan, &context, &view, most)
    cdef Py_ssize_t* boxes = <Py_ssize_t*> allocate(&context, bytes_of_boxes(&plan))
    cdef char* workspace = reserve(&context, plan.workspace) if plan.workspace else NULL
    if not context.out_of_memory:
        with nogil:
            run_bounding_boxes(&plan, &context, &view, boxes, workspace)
    release(workspace)
    cdef bint collecting = False
    try:
        check(&context)
        collecting = PyGC_Disable()  # the collector would search the new slices for cycles again and again
        list_boxes(&plan, boxes, view.ndim, found, turned)
    finally:
        if collecting:
            PyGC_Enable()
        release(<char*> boxes)
