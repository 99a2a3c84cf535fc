"""Rows whose outputs are chosen, not computed: from a table, or by comparison with their neighbours."""

from byte_tables cimport LOOKED_UP, ByteTable
from comparisons cimport Mask, vbelow, vboth, vchoose
from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport uint16_t
from simd cimport Vec, lanes, splat, vload, vstore

from fastops._kernels.micro.convert cimport F32, F64, U8, U16

ctypedef fused pixel:
    uint8_t
    uint16_t
    float
    double


cdef void look_up(uint8_t* source, uint8_t* entries, uint8_t* out, Py_ssize_t count) noexcept nogil:
    """out[x] = entries[source[x]], for any count. `out` may be `source`."""
    cdef ByteTable loaded
    cdef Py_ssize_t x = 0, i
    loaded.load(entries)
    while x + LOOKED_UP <= count:
        loaded.look_up(source + x, out + x)
        x += LOOKED_UP
    for i in range(x, count):
        out[i] = entries[source[i]]


cdef void maxima(
    pixel* row, Py_ssize_t* offsets, Py_ssize_t neighbours, pixel* threshold, pixel* out, Py_ssize_t count
) noexcept nogil:
    """out[x] = row[x] if that exceeds the threshold and row[x + offset] for every offset, and else 0.

    `count` is at least 128, and `out` overlaps nothing.
    """
    cdef pixel zero = 0
    cdef Py_ssize_t width = lanes(zero), x = 0, k, j
    cdef Vec[pixel] centre[2]
    cdef Mask[pixel] kept[2]
    while x < count:
        x = min(x, count - 2 * width)
        for j in range(2):
            centre[j] = vload(row + x + j * width)
            kept[j] = vbelow(splat(threshold[0]), centre[j])
        for k in range(neighbours):
            for j in range(2):
                kept[j] = vboth(kept[j], vbelow(vload(row + offsets[k] + x + j * width), centre[j]))
        for j in range(2):
            vstore(out + x + j * width, vchoose(kept[j], centre[j], splat(zero)))
        x += 2 * width


cdef PixelKernels table
table.look_up = look_up
table.maxima[<int> U8], table.maxima[<int> U16] = <Maxima> maxima[uint8_t], <Maxima> maxima[uint16_t]
table.maxima[<int> F32], table.maxima[<int> F64] = <Maxima> maxima[float], <Maxima> maxima[double]
KERNELS = PyCapsule_New(&table, "pixels", NULL)
