"""Ranks in small footprints, by selection networks."""

from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.axes cimport Roles, Window, copy_roles, size_of_window
from fastops._kernels.core.context cimport LINE, Context, View, raise_flag
from fastops._kernels.core.drivers cimport begin_pipeline, fill, plan_pipeline, run_pipeline
from fastops._kernels.core.micro.convert cimport BLOCK, Type, size_of
from fastops._kernels.core.row_io cimport Tile
from fastops._kernels.core.row_pipeline cimport RowPipeline, Strip, nothing
from fastops._kernels.morphology.dispatch cimport morphology_kernels
from fastops._kernels.morphology.footprints cimport BitwiseViews, Footprint, Slab, cell_at, slab_of
from fastops._kernels.morphology.micro.rank_network cimport (
    MOST_WIRES, WIRE_BYTES, Network, NetworkKernels, Select,
)
from fastops._kernels.morphology.rank_filter cimport CellPlace, NetworkPlan
from fastops._kernels.simd.prefetch cimport Ahead


cdef enum:  # estimates of where borrowing the source's rows stops paying
    TALLEST_BORROWED_NETWORK = 5
    MOST_AT_EDGES = 64  # outputs of one step whose windows cross a border

# Estimates of the nanoseconds, which choose the threads and the tiles.
cdef double NETWORK_NS_PER_BYTE = 0.05, NS_PER_COMPARATOR = 0.7  # the latter for a whole vector

cdef struct NetworkJob:
    Select select
    Network network
    CellPlace* places
    bint found_nan


cdef inline void select_row(
    Strip* strip, void* room, void* out, Py_ssize_t count, Ahead ahead
) noexcept nogil:
    """Run the network on the rows in strip.pointers, and note a NaN."""
    cdef NetworkJob* job = <NetworkJob*> strip.pipeline.job
    if job.select(strip.pointers, &job.network, room, out, count, ahead):
        raise_flag(&job.found_nan)


cdef inline void select_at_edges(Strip* strip, void* room, Py_ssize_t size) noexcept nogil:
    """Make the outputs whose windows cross a border, which borrowed rows do not have.

    Their values are gathered into the lanes of one spare row for each wire, go through the network together,
    and are then scattered to the output rows.
    """
    cdef RowPipeline* pipeline = strip.pipeline
    cdef NetworkJob* job = <NetworkJob*> pipeline.job
    cdef Tile* tile = &strip.tile
    cdef Py_ssize_t channels = pipeline.roles.channel.length, left = tile.left * channels
    cdef Py_ssize_t both = left + tile.right * channels, inside = tile.inside * channels, k, e, i, x
    cdef Py_ssize_t pitch = MOST_AT_EDGES * size, wires = job.network.wires + 1
    cdef char* gathered = <char*> room + wires * WIRE_BYTES
    cdef char* results = gathered + wires * pitch
    cdef char* lane
    cdef char* rows[<int> BLOCK]  # copies, which need no reloading after each store of bytes
    cdef CellPlace place
    cdef Py_ssize_t* borders = tile.borders
    cdef Py_ssize_t skipped = strip.count - both
    cdef bint constant = tile.constant
    for k in range(wires):
        lane = strip.pointers[k] = gathered + k * pitch
        place = job.places[k]
        if k == wires - 1 and size < 4:  # it is only searched for a NaN
            break
        for i in range(BLOCK):
            rows[i] = <char*> strip.rows[place.row + i]
        if constant:
            fill(lane, both * BLOCK, pipeline.work, pipeline.cval)
        for e in range(both):
            x = place.offset + (e if e < left else skipped + e)
            if not left <= x < left + inside:
                if constant:
                    continue
                x = borders[x if x < left else x - inside]
            for i in range(BLOCK):
                memcpy(lane + (e * BLOCK + i) * size, rows[i] + x * size, size)
    select_row(strip, room, results, max(both * BLOCK, LINE // size), nothing(strip))
    for i in range(BLOCK):
        rows[i] = <char*> strip.out[i]
    for e in range(both):
        x = e if e < left else skipped + e
        for i in range(BLOCK):
            memcpy(rows[i] + x * size, results + (e * BLOCK + i) * size, size)


cdef void network_step(Strip* strip) noexcept nogil:
    """Make the strip's output rows: the inside of each from the rows as they lie, and then the edges."""
    cdef NetworkJob* job = <NetworkJob*> strip.pipeline.job
    cdef size_t after = <size_t> (strip.pointers + job.network.wires + 1)
    cdef void* room = <void*> (after + -after % WIRE_BYTES)
    cdef Py_ssize_t channels = strip.pipeline.borrows * strip.pipeline.roles.channel.length, i, k
    cdef Py_ssize_t first = strip.tile.left * channels, size = strip.pipeline.reader.size
    cdef Py_ssize_t count = strip.count - first - strip.tile.right * channels
    cdef void** pointers = strip.pointers
    cdef void** rows = strip.rows
    cdef CellPlace* places = job.places
    for i in range(strip.height):
        for k in range(job.network.wires + 1):
            pointers[k] = <char*> rows[places[k].row + i] + (places[k].offset + first) * size
        select_row(strip, room, <char*> strip.out[i] + first * size, count, strip.ahead[i])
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


cdef void prune_network(NetworkPlan* plan) noexcept nogil:
    """Keep the comparators of a sorting network that the rank depends on. They move to the list's end."""
    cdef bint needed[<int> MOST_WIRES]
    cdef uint16_t* pairs = plan.comparators
    cdef uint16_t low, high
    cdef Py_ssize_t first = plan.length, k
    memset(needed, 0, sizeof(needed))
    needed[plan.rank] = True
    for k in range(plan.length - 1, -1, -1):
        low, high = pairs[2 * k], pairs[2 * k + 1]
        if needed[low] or needed[high]:
            needed[low] = needed[high] = True
            first -= 1
            pairs[2 * first], pairs[2 * first + 1] = low, high
    plan.first, plan.length = first, plan.length - first


cdef void place_cells(NetworkPlan* plan, View* cells, Footprint* footprint) noexcept nogil:
    """List where each member of the footprint lies among a strip's rows, and then the output's own pixel."""
    cdef Roles* roles = &plan.pipeline.roles
    cdef Py_ssize_t channels = roles.channel.length, slab_step = plan.pipeline.slab_step
    cdef Py_ssize_t wire = 0, own_slab = 0, i, y, x
    cdef Window* window
    cdef Slab slab
    for i in range(footprint.slabs):
        slab = slab_of(cells, roles, i)
        for y in range(footprint.height):
            for x in range(footprint.width):
                if cell_at(&slab, y, x)[0]:
                    plan.places[wire] = CellPlace(i * slab_step + y, x * channels)
                    wire += 1
    for i in range(roles.outer_count):
        window = &roles.outer[i].window
        own_slab = own_slab * size_of_window(window) + window.before
    y, x = roles.y.window.before, roles.x.window.before
    plan.places[wire] = CellPlace(own_slab * slab_step + y, x * channels)


cdef void plan_selection(
    NetworkPlan* plan, Context* context, Type kind, Py_ssize_t wires, Py_ssize_t rank
) noexcept nogil:
    """Plan only the comparators and the kernel that select a rank among at most MOST_WIRES values."""
    cdef NetworkKernels* kernels = morphology_kernels(context).rank_network
    plan.wires, plan.rank, plan.length = wires, rank, kernels.sorting_network(wires, plan.comparators)
    prune_network(plan)
    plan.select = kernels.select[<int> kind]
    if (wires == 9 or wires == 25) and rank == wires // 2 and kernels.median9[<int> kind] != NULL:
        plan.select = kernels.median9[<int> kind] if wires == 9 else kernels.median25[<int> kind]


cdef void plan_network(
    NetworkPlan* plan, Context* context, BitwiseViews* views, Roles* roles, View* cells, Footprint* footprint,
    Py_ssize_t rank,
) noexcept nogil:
    """Plan the network and the pipeline for a footprint of at most MOST_WIRES members."""
    cdef NetworkKernels* kernels = morphology_kernels(context).rank_network
    cdef RowPipeline* pipeline = &plan.pipeline
    cdef Py_ssize_t wires = footprint.members, size = size_of(views.kind)
    cdef int kind = views.kind
    plan_selection(plan, context, views.kind, wires, rank)
    copy_roles(roles, &pipeline.roles)
    begin_pipeline(pipeline, context, &views.source, &views.target, views.source.kind)
    pipeline.step, pipeline.cval = network_step, views.cval
    pipeline.borrows = footprint.slabs == 1 and footprint.height <= TALLEST_BORROWED_NETWORK and (
        (footprint.width - 1) * roles.channel.length * BLOCK <= MOST_AT_EDGES
    )
    # After a pointer to each wire's row comes the room for its vectors and for its lanes at the edges.
    cdef Py_ssize_t room = WIRE_BYTES + pipeline.borrows * MOST_AT_EDGES * size
    pipeline.spare_pointers = wires + 1 + (wires + 2) * room // sizeof(void*)
    pipeline.cost = NETWORK_NS_PER_BYTE * size + NS_PER_COMPARATOR * plan.length / kernels.lanes[kind]
    plan_pipeline(pipeline)
    place_cells(plan, cells, footprint)


cdef bint run_network(
    NetworkPlan* plan, Context* context, char* source, char* target, char* workspace
) noexcept nogil:
    """Filter `source` into `target`. Return whether the source holds a NaN."""
    cdef Network network = Network(&plan.comparators[2 * plan.first], plan.length, plan.wires, plan.rank)
    cdef NetworkJob job = NetworkJob(plan.select, network, &plan.places[0], False)
    run_pipeline(&plan.pipeline, context, &job, source, &target, workspace)
    return job.found_nan
