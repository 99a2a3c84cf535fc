"""Cuts a volume into tiles, and copies one with its halo into a plane for each channel."""

from cython cimport floating

from fastops._kernels.core.borders cimport Mode, border_index
from fastops._kernels.core.context cimport divide_up


cdef struct Box:  # along z, y and x
    Py_ssize_t start[3]
    Py_ssize_t length[3]

cdef struct Tiling:
    Box whole
    Py_ssize_t side[3]
    Py_ssize_t count

cdef struct Halo:  # how a tile of a contiguous (z, y, x, channel) array lies in scratch memory
    Py_ssize_t radius[3]
    Py_ssize_t channels, row_pitch, plane_pitch, channel_pitch
    Mode mode
    double cval


cdef Tiling cut_tiles(Box whole, Py_ssize_t depth, Py_ssize_t height, Py_ssize_t width) noexcept:
    """Return tiles of at most this size."""
    cdef Tiling tiling
    cdef int axis
    tiling.whole, tiling.count = whole, 1
    tiling.side[0], tiling.side[1], tiling.side[2] = depth, height, width
    for axis in range(3):
        tiling.side[axis] = max(1, min(tiling.side[axis], whole.length[axis]))
        tiling.count *= divide_up(whole.length[axis], tiling.side[axis])
    return tiling


cdef Box box_of(Py_ssize_t depth, Py_ssize_t height, Py_ssize_t width) noexcept:
    cdef Box box
    box.start[0] = box.start[1] = box.start[2] = 0
    box.length[0], box.length[1], box.length[2] = depth, height, width
    return box


cdef Box tile_at(Tiling* tiling, Py_ssize_t number) noexcept nogil:
    cdef Box tile
    cdef Py_ssize_t count, skipped
    cdef int axis
    for axis in range(2, -1, -1):
        count = divide_up(tiling.whole.length[axis], tiling.side[axis])
        skipped, number = number % count * tiling.side[axis], number // count
        tile.start[axis] = tiling.whole.start[axis] + skipped
        tile.length[axis] = min(tiling.side[axis], tiling.whole.length[axis] - skipped)
    return tile


cdef double lay_out_halo(Halo* halo, Tiling* tiling, Py_ssize_t slack) noexcept:
    """Set the pitches, with `slack` more values in each row. Return the number of values in all."""
    halo.row_pitch = tiling.side[2] + 2 * halo.radius[2] + slack
    halo.plane_pitch = halo.row_pitch * (tiling.side[1] + 2 * halo.radius[1])
    halo.channel_pitch = halo.plane_pitch * (tiling.side[0] + 2 * halo.radius[0])
    return <double> halo.plane_pitch * (tiling.side[0] + 2 * halo.radius[0]) * halo.channels


cdef void load_tile(floating* source, Box* whole, Box* tile, Halo* halo, floating* out) noexcept nogil:
    """Copy a tile and its halo. Beyond the array's edges the values follow the halo's mode."""
    cdef Py_ssize_t channels = halo.channels, z, y, x, channel, plane, line, at
    cdef floating* row
    for z in range(tile.length[0] + 2 * halo.radius[0]):
        plane = border_index(tile.start[0] - halo.radius[0] + z, whole.length[0], halo.mode)
        for y in range(tile.length[1] + 2 * halo.radius[1]):
            line = border_index(tile.start[1] - halo.radius[1] + y, whole.length[1], halo.mode)
            row = out + z * halo.plane_pitch + y * halo.row_pitch
            for x in range(tile.length[2] + 2 * halo.radius[2]):
                at = border_index(tile.start[2] - halo.radius[2] + x, whole.length[2], halo.mode)
                if min(plane, line, at) >= 0:
                    at = ((plane * whole.length[1] + line) * whole.length[2] + at) * channels
                else:
                    at = -1
                for channel in range(channels):
                    row[channel * halo.channel_pitch + x] = (
                        source[at + channel] if at >= 0 else <floating> halo.cval
                    )


cdef void store_means(
    floating* totals, Py_ssize_t pitch, Py_ssize_t channels, floating* out, Py_ssize_t count
) noexcept nogil:
    """Divide each channel's row of weighted sums by the row of weights before them, and interleave them."""
    cdef Py_ssize_t channel, x
    for channel in range(channels):
        for x in range(count):
            out[x * channels + channel] = totals[(channel + 1) * pitch + x] / totals[x]
