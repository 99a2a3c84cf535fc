"""Replaces a row of bytes by their entries in a table."""

from libc.stdint cimport uint8_t

from fastops._kernels.measure.micro.histogram cimport HistogramKernels
from fastops._kernels.simd.byte_lut cimport LOOKED_UP, ByteTable


cdef void look_up(uint8_t* source, uint8_t* entries, uint8_t* out, Py_ssize_t count) noexcept nogil:
    """Set out[x] to entries[source[x]], for any count. `out` may be `source`."""
    cdef ByteTable loaded
    cdef Py_ssize_t x = 0, i
    loaded.load(entries)
    while x + LOOKED_UP <= count:
        loaded.look_up(source + x, out + x)
        x += LOOKED_UP
    for i in range(x, count):
        out[i] = entries[source[i]]


cdef HistogramKernels histogram_table
histogram_table.look_up = look_up
