"""Ranks in small footprints, by selection networks."""

cimport numpy as cnp
from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.context cimport LINE, MOST_AXES, Context, View, raise_flag
from fastops._kernels.core.drivers cimport (
    active_context, assign_roles, begin_pipeline, check, fill, open_context, plan_pipeline, run_pipeline_now,
    view_of,
)
from fastops._kernels.core.micro.convert cimport BLOCK, size_of
from fastops._kernels.core.row_io cimport Tile
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip, nothing
from fastops._kernels.morphology.dispatch cimport morphology_kernels
from fastops._kernels.morphology.footprints cimport Footprint, Selection
from fastops._kernels.morphology.micro.rank_network cimport (
    MOST_COMPARATORS, MOST_WIRES, WIRE_BYTES, Network, NetworkKernels, Select,
)
from fastops._kernels.simd.prefetch cimport Ahead


LARGEST = MOST_WIRES

cdef enum:
    NETWORK_TALLEST_BORROWED = 5
    MOST_AT_EDGES = 64  # outputs of one step whose windows cross a border

cdef struct Place:  # of a cell among the strip's rows, in rows and elements
    Py_ssize_t row, offset

cdef struct NetworkJob:
    Select select
    Network network
    Place places[<int> MOST_WIRES + 1]  # the last is the output's own, where every value is seen once
    bint found_nan


cdef inline void* at(Strip* strip, Place* place, Py_ssize_t i, Py_ssize_t x) noexcept nogil:
    return <char*> strip.rows[place.row + i] + (place.offset + x) * strip.pipeline.reader.size


cdef inline void run_network(
    Strip* strip, void* room, void* out, Py_ssize_t count, Ahead ahead
) noexcept nogil:
    cdef NetworkJob* job = <NetworkJob*> strip.pipeline.job
    if job.select(strip.pointers, &job.network, room, out, count, ahead):
        raise_flag(&job.found_nan)


cdef inline void select_at_edges(Strip* strip, void* room, Py_ssize_t size) noexcept nogil:
    """Borrowed rows have no borders. The windows that cross one are gathered into the lanes of spare rows."""
    cdef RowPipeline* pipeline = strip.pipeline
    cdef NetworkJob* job = <NetworkJob*> pipeline.job
    cdef Tile* tile = &strip.tile
    cdef Py_ssize_t channels = pipeline.roles.channel.length, left = tile.left * channels
    cdef Py_ssize_t both = left + tile.right * channels, inside = tile.inside * channels, k, e, i, x
    cdef Py_ssize_t pitch = MOST_AT_EDGES * size, wires = job.network.wires + 1
    cdef char* gathered = <char*> room + wires * WIRE_BYTES
    cdef char* results = gathered + wires * pitch
    cdef char* lane
    cdef void** rows
    for k in range(wires):
        lane = strip.pointers[k] = gathered + k * pitch
        rows = strip.rows + job.places[k].row
        if tile.constant:
            fill(lane, both * BLOCK, pipeline.work, pipeline.cval)
        for e in range(both):
            x = job.places[k].offset + (e if e < left else strip.count - both + e)
            if not left <= x < left + inside:
                x = -1 if tile.constant else tile.borders[x if x < left else x - inside]
            for i in range(BLOCK if x >= 0 else 0):
                memcpy(lane + (e * BLOCK + i) * size, <char*> rows[i] + x * size, size)
    run_network(strip, room, results, max(both * BLOCK, LINE // size), nothing(strip))
    for e in range(both):
        x = e if e < left else strip.count - both + e
        for i in range(BLOCK):
            memcpy(<char*> strip.out[i] + x * size, results + (e * BLOCK + i) * size, size)


cdef void step(Strip* strip) noexcept nogil:
    cdef NetworkJob* job = <NetworkJob*> strip.pipeline.job
    cdef size_t after = <size_t> (strip.pointers + job.network.wires + 1)
    cdef void* room = <void*> (after + -after % WIRE_BYTES)
    cdef Py_ssize_t channels = strip.pipeline.borrows * strip.pipeline.roles.channel.length, i, k
    cdef Py_ssize_t first = strip.tile.left * channels, size = strip.pipeline.reader.size
    cdef Py_ssize_t count = strip.count - first - strip.tile.right * channels
    for i in range(strip.height):
        for k in range(job.network.wires + 1):
            strip.pointers[k] = at(strip, &job.places[k], i, first)
        run_network(strip, room, <char*> strip.out[i] + first * size, count, strip.ahead[i])
    if count == strip.count:
        return
    if size == 1:
        select_at_edges(strip, room, 1)
    elif size == 2:
        select_at_edges(strip, room, 2)
    elif size == 4:
        select_at_edges(strip, room, 4)
    else:
        select_at_edges(strip, room, 8)


cdef void prune(Network* network) noexcept nogil:
    """Keep the comparators that the result depends on."""
    cdef bint needed[<int> MOST_WIRES]
    cdef uint16_t* kept = network.comparators + 2 * network.length
    cdef uint16_t low, high
    cdef Py_ssize_t k
    memset(needed, 0, sizeof(needed))
    needed[network.result] = True
    for k in range(network.length - 1, -1, -1):
        low, high = network.comparators[2 * k], network.comparators[2 * k + 1]
        if needed[low] or needed[high]:
            needed[low] = needed[high] = True
            kept -= 2
            kept[0], kept[1] = low, high
        else:
            network.length -= 1
    network.comparators = kept


cdef void place_cells(RowPipeline* pipeline, Footprint* footprint, NetworkJob* job) noexcept nogil:
    cdef Py_ssize_t pixel = pipeline.roles.channel.length, n = 0, slab = 0, line, row, x
    cdef Window* window
    cdef int i
    for line in range(footprint.slabs * footprint.height):
        row = line // footprint.height * pipeline.slab_step + line % footprint.height
        for x in range(footprint.width):
            if footprint.cells[line * footprint.width + x]:
                job.places[n] = Place(row, x * pixel)
                n += 1
    for i in range(pipeline.roles.outer_count):
        window = &pipeline.roles.outer[i].window
        slab = slab * (window.before + window.after + 1) + window.before
    row = slab * pipeline.slab_step + pipeline.roles.y.window.before
    job.places[n] = Place(row, pipeline.roles.x.window.before * pixel)


def network_lanes(cnp.ndarray array not None):
    """How many of its elements a network takes at once."""
    cdef View view
    view_of(array, &view)
    return morphology_kernels(active_context()).rank_network.lanes[<int> view.kind]


def rank_by_network(
    cnp.ndarray source, cnp.ndarray target, list given, cnp.ndarray cells not None,
    cnp.ndarray constant not None, Py_ssize_t rank,
):
    """The arguments are as in `extrema`, but the arrays lie apart. Returns False only if there is no NaN."""
    cdef NetworkKernels* kernels = morphology_kernels(active_context()).rank_network
    cdef Context context
    cdef Selection selection
    cdef Footprint footprint
    cdef RowPipeline pipeline
    cdef NetworkJob job
    cdef Window windows[<int> MOST_AXES]
    cdef uint16_t comparators[2 * <int> MOST_COMPARATORS]
    unpack_windows(given, source.ndim, windows)
    if not view_selection(source, target, constant, &selection):
        return False
    open_context(&context)
    assign_roles(&selection.source, &selection.target, windows, -1, &pipeline.roles)
    cells = arranged(cells, &pipeline.roles)
    view_footprint(cells, &pipeline.roles, &footprint)
    cdef int kind = selection.kind
    cdef Py_ssize_t wires = footprint.members
    if not 0 <= rank < wires <= MOST_WIRES:
        raise ValueError("the rank is out of range, or the footprint too large for a network")
    job.network = Network(&comparators[0], kernels.sorting_network(wires, comparators), wires, rank)
    prune(&job.network)
    job.found_nan, job.select = False, kernels.select[kind]
    if (wires == 9 or wires == 25) and rank == wires // 2 and kernels.median9[kind] != NULL:
        job.select = kernels.median9[kind] if wires == 9 else kernels.median25[kind]
    begin_pipeline(&pipeline, &context, &selection.source, &selection.target, selection.source.kind)
    pipeline.job, pipeline.step, pipeline.cval = &job, step, selection.cval
    pipeline.borrows = footprint.slabs == 1 and footprint.height <= NETWORK_TALLEST_BORROWED and (
        (footprint.width - 1) * pipeline.roles.channel.length * BLOCK <= MOST_AT_EDGES
    )
    cdef Py_ssize_t room = WIRE_BYTES + pipeline.borrows * MOST_AT_EDGES * size_of(pipeline.work)
    pipeline.spare_pointers = wires + 1 + (wires + 2) * room // sizeof(void*)
    pipeline.cost = 0.05 * size_of(pipeline.work) + 0.7 * job.network.length / kernels.lanes[kind]
    plan_pipeline(&pipeline)
    place_cells(&pipeline, &footprint, &job)
    with nogil:
        run_pipeline_now(&pipeline)
    check(&context)
    return job.found_nan
