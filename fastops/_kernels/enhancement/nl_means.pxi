"""Non-local means of images and volumes, shift by shift over tiles (Darbon and others, 2008).

The weight between two pixels serves both, so only half of the shifts are computed. As in scikit-image, a
patch of radius r is 2 r pixels wide, from r - 1 before its pixel to r after it.
"""

cimport numpy as cnp
from libc.string cimport memset

from fastops._kernels.core.borders cimport MIRROR
from fastops._kernels.core.context cimport round_up
from fastops._kernels.core.drivers cimport keep_going
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.enhancement.micro.nl_means cimport (
    OVERRUN, SHIFTS, Blend, NonLocalKernels, Patches, rough_one,
)


cdef enum:  # a tile's sides; the rows of SHIFTS shifts then fit the first-level cache
    NONLOCAL_PLANES = 32
    NONLOCAL_ROWS = 128
    NONLOCAL_COLUMNS = 128

cdef double NONLOCAL_NS = 0.4  # an estimate, for each pixel and shift

cdef struct NonLocalJob:
    NonLocalKernels* kernels
    double* source
    double* target
    Tiling tiling
    Halo halo
    Patches patches
    Py_ssize_t search[3]  # the largest shift along each axis
    Py_ssize_t patch_planes, pitch  # pitch: of the rows of totals, rings, columns and weights
    double block_values

cdef struct NonLocalTile:
    Box box
    Patches patches
    double* block
    double* origin  # the tile's first pixel in the block
    double* totals  # for each row, a row of weights and one for each channel
    double* sums  # for each shift, a row of the columns' sums and then the ring of their terms
    double* weights  # a row for each shift, and one of zeros

cdef struct ShiftGroup:  # up to SHIFTS shifts that differ only in x
    Py_ssize_t z, y, x, count


cdef void carve_nonlocal(NonLocalJob* job, NonLocalTile* tile, Workspace* workspace) noexcept nogil:
    cdef double row = 8.0 * job.pitch
    tile.patches = job.patches
    tile.patches.terms = <Py_ssize_t*> carve(workspace, <double> job.patches.term_count * sizeof(Py_ssize_t))
    tile.block = <double*> carve(workspace, 8 * job.block_values)
    tile.totals = <double*> carve(
        workspace, row * job.tiling.side[0] * job.tiling.side[1] * (job.halo.channels + 1)
    )
    tile.sums = <double*> carve(workspace, row * SHIFTS * (job.patches.side + 1))
    tile.weights = <double*> carve(workspace, row * (SHIFTS + 1))


cdef inline double* pixel_at(NonLocalJob* job, NonLocalTile* tile, Py_ssize_t z, Py_ssize_t y) noexcept nogil:
    return tile.origin + z * job.halo.plane_pitch + y * job.halo.row_pitch


cdef inline double* totals_at(
    NonLocalJob* job, NonLocalTile* tile, Py_ssize_t z, Py_ssize_t y
) noexcept nogil:
    return tile.totals + (z * tile.box.length[1] + y) * (job.halo.channels + 1) * job.pitch


cdef void blend_group(
    NonLocalJob* job, NonLocalTile* tile, ShiftGroup* group, Py_ssize_t z, Py_ssize_t y, Py_ssize_t sign
) noexcept nogil:
    """Add the pixels at `sign` times the group's shifts to a row's totals, if it is one of the tile's."""
    if not (0 <= z < tile.box.length[0] and 0 <= y < tile.box.length[1]):
        return
    cdef double* others = pixel_at(job, tile, z + sign * group.z, y + sign * group.y)
    cdef Blend blend
    cdef Py_ssize_t shift, k
    blend.totals, blend.totals_pitch = totals_at(job, tile, z, y), job.pitch
    blend.channels, blend.channel_pitch = job.halo.channels, job.halo.channel_pitch
    for k in range(SHIFTS):
        shift = sign * (group.x + k) if k < group.count else 0
        blend.weights[k] = tile.weights + (k if k < group.count else <int> SHIFTS) * job.pitch + max(shift, 0)
        blend.values[k] = others + shift
    job.kernels.blend(&blend, tile.box.length[2])


cdef void sweep_plane(NonLocalJob* job, NonLocalTile* tile, ShiftGroup* group, Py_ssize_t z) noexcept nogil:
    """Weigh the pixels of a plane that lie in the tile, or that the group's shifts take into it."""
    cdef Py_ssize_t side = job.patches.side, radius = side // 2, first = -max(group.y, 0)
    cdef Py_ssize_t step = group.z * job.halo.plane_pitch + group.y * job.halo.row_pitch
    cdef Py_ssize_t slot = 0, y, k, shift, count
    cdef double* columns
    cdef double* newest
    memset(tile.sums, 0, SHIFTS * (side + 1) * job.pitch * sizeof(double))
    for y in range(first - side + 1, tile.box.length[1] - min(group.y, 0)):
        newest, slot = pixel_at(job, tile, z, y + radius) - radius + 1, slot + 1 if slot < side else 1
        for k in range(group.count):
            shift, columns = group.x + k, tile.sums + k * (side + 1) * job.pitch
            count = tile.box.length[2] + max(shift, -shift)
            job.kernels.slide(
                &tile.patches, newest - max(shift, 0), step + shift, columns + slot * job.pitch, columns,
                count + side - 1,
            )
        if y >= first:
            for k in range(group.count):
                shift, columns = group.x + k, tile.sums + k * (side + 1) * job.pitch
                count = tile.box.length[2] + max(shift, -shift)
                job.kernels.weigh(&tile.patches, columns, tile.weights + k * job.pitch, count)
            blend_group(job, tile, group, z, y, 1)
            blend_group(job, tile, group, z + group.z, y + group.y, -1)


cdef void begin_totals(NonLocalJob* job, NonLocalTile* tile) noexcept nogil:
    """Start with each pixel's own weight."""
    cdef Py_ssize_t z, y, x, channel
    cdef double* totals
    cdef double* pixels
    for z in range(tile.box.length[0]):
        for y in range(tile.box.length[1]):
            totals, pixels = totals_at(job, tile, z, y), pixel_at(job, tile, z, y)
            for x in range(tile.box.length[2]):
                totals[x] = rough_one()
                for channel in range(job.halo.channels):
                    totals[(channel + 1) * job.pitch + x] = (
                        rough_one() * pixels[channel * job.halo.channel_pitch + x]
                    )


cdef void sweep_shifts(NonLocalJob* job, NonLocalTile* tile, Worker* worker) noexcept nogil:
    """Add up all shifts that come after zero in C's order, and their opposites."""
    cdef ShiftGroup group
    cdef Py_ssize_t z, y, x, plane
    for z in range(job.search[0] + 1):
        for y in range(-job.search[1] if z else 0, job.search[1] + 1):
            x = -job.search[2] if z or y else 1
            while x <= job.search[2] and keep_going(worker.context, worker.number):
                group = ShiftGroup(z, y, x, min(<Py_ssize_t> SHIFTS, job.search[2] + 1 - x))
                for plane in range(-z, tile.box.length[0]):
                    if plane >= 0 or plane + z < tile.box.length[0]:
                        sweep_plane(job, tile, &group, plane)
                x += SHIFTS


cdef void average_tiles(void* argument, Py_ssize_t start, Py_ssize_t end, Worker* worker) noexcept nogil:
    cdef NonLocalJob* job = <NonLocalJob*> argument
    cdef Halo* halo = &job.halo
    cdef Box* whole = &job.tiling.whole
    cdef Workspace workspace = within(worker.scratch)
    cdef NonLocalTile tile
    cdef Py_ssize_t number, k, z, y, at
    carve_nonlocal(job, &tile, &workspace)
    tile.origin = tile.block + halo.radius[0] * halo.plane_pitch + halo.radius[1] * halo.row_pitch
    tile.origin += halo.radius[2]
    for k in range(job.patches.term_count):
        z = k // halo.channels - (job.patch_planes - 1) // 2
        tile.patches.terms[k] = z * halo.plane_pitch + k % halo.channels * halo.channel_pitch
    for number in range(start, end):
        tile.box = tile_at(&job.tiling, number)
        load_tile(job.source, whole, &tile.box, halo, tile.block)
        begin_totals(job, &tile)
        sweep_shifts(job, &tile, worker)
        for z in range(tile.box.length[0]):
            for y in range(tile.box.length[1]):
                at = ((tile.box.start[0] + z) * whole.length[1] + tile.box.start[1] + y) * whole.length[2]
                store_means(
                    totals_at(job, &tile, z, y), job.pitch, halo.channels,
                    job.target + (at + tile.box.start[2]) * halo.channels, tile.box.length[2],
                )


def nl_means(
    cnp.ndarray source not None, target, bint volume, Py_ssize_t radius, Py_ssize_t search, double noise,
    double scale,
):
    """Denoise float64 of shape (z, y, x, channels). Patches and shifts extend along z only in a `volume`.

    Two patches whose squared differences add up to s have the weight exp((noise - s) * scale), roughly.
    """
    cdef NonLocalJob job
    cdef NonLocalTile tile
    cdef Workspace workspace = measuring()
    cdef Py_ssize_t size = cnp.PyArray_SIZE(source), axis
    cdef double shifts = 1
    if source.ndim != 4 or not 1 <= radius <= 1024 or not 0 <= search <= 1024:
        raise ValueError("the source needs four axes, and the patches and shifts a size of up to 1024")
    job.kernels = enhancement_kernels().nl_means
    job.source = <double*> data_of(source, cnp.NPY_DOUBLE, size)
    job.target = <double*> data_of(target, cnp.NPY_DOUBLE, size)
    cdef Box whole = box_of(source.shape[0], source.shape[1], source.shape[2])
    job.tiling = cut_tiles(whole, NONLOCAL_PLANES, NONLOCAL_ROWS >> volume, NONLOCAL_COLUMNS)
    for axis in range(3):
        job.search[axis] = search if axis or volume else 0
        job.halo.radius[axis] = search + radius if axis or volume else 0
        shifts *= (2 * job.search[axis] + 1) * job.tiling.side[axis]
    job.halo.channels, job.halo.mode, job.halo.cval = source.shape[3], MIRROR, 0
    job.block_values = lay_out_halo(&job.halo, &job.tiling, 0) + <int> OVERRUN
    job.patch_planes = 2 * radius if volume else 1
    job.patches = Patches(
        NULL, job.patch_planes * job.halo.channels, 2 * radius, 2 * noise + 10 / scale, noise, scale
    )
    job.pitch = round_up(job.tiling.side[2] + search + 2 * radius + OVERRUN, 8)
    carve_nonlocal(&job, &tile, &workspace)
    share_items(average_tiles, &job, job.tiling.count, NONLOCAL_NS * shifts, workspace.size)
