"""Tries one of SLIC's centres on a tile of pixels. The driver is segmentation/slic.pxi."""

from cython cimport floating

from fastops._kernels.measure.micro.slic cimport (
    TILE_PIXELS, TILE_ROWS, TILE_WIDTH, Contend, Contender, SlicKernels,
)
from fastops._kernels.simd.compare cimport vbelow, vchoose
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vload, vmax, vmin, vstore


cdef inline double contend_on(
    Contender* centre, floating* planes, floating* state, Py_ssize_t channels, bint scaled
) noexcept nogil:
    cdef floating zero = 0, top = 0
    cdef floating tops[TILE_WIDTH]
    cdef floating* colour = <floating*> centre.colour
    cdef floating* rows = <floating*> centre.rows
    cdef floating* columns = <floating*> centre.columns
    cdef Py_ssize_t width = lanes(zero), row, k, at, c
    cdef Vec[floating] weight = splat(<floating> centre.weight), number = splat(<floating> centre.number)
    cdef Vec[floating] scale = splat(<floating> centre.colour_scale), largest = splat(zero)
    cdef Vec[floating] apart, distance, least, held
    for row in range(TILE_ROWS):
        for k in range(TILE_WIDTH // width):
            at = row * TILE_WIDTH + k * width
            apart = vload(planes + at) - splat(colour[0])
            distance = apart * apart
            for c in range(1, channels):
                apart = vload(planes + c * TILE_PIXELS + at) - splat(colour[c])
                distance = distance + apart * apart
            if scaled:
                distance = distance / scale
            distance = (splat(rows[row]) + vload(columns + k * width)) * weight + distance
            least, held = vload(state + at), vload(state + TILE_PIXELS + at)
            held = vchoose(vbelow(least, distance), held, vmin(held, number))
            vstore(state + TILE_PIXELS + at, vchoose(vbelow(distance, least), number, held))
            least = vmin(least, distance)
            vstore(state + at, least)
            largest = vmax(largest, least)
    vstore(&tops[0], largest)
    for k in range(width):
        top = max(top, tops[k])
    return top


cdef double contend(Contender* centre, floating* planes, floating* state) noexcept nogil:
    """Give a centre the pixels that it wins, and return the largest distance that is left in the tile.

    `planes` has the tile's channels one after another. `state` has each pixel's least distance so far, and
    then the number of its centre. The lower number wins a tie, and nothing is NaN.
    """
    if centre.channels == 3 and centre.colour_scale == 1:
        return contend_on(centre, planes, state, 3, False)
    return contend_on(centre, planes, state, centre.channels, centre.colour_scale != 1)


cdef SlicKernels slic_table = SlicKernels(<Contend> contend[float], <Contend> contend[double])
