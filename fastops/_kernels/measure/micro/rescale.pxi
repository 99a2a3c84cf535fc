"""Shifts and scales a row of pixels into floats."""

from cython cimport floating
from libc.math cimport INFINITY
from libc.stdint cimport uint16_t, uint8_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8
from fastops._kernels.measure.micro.rescale cimport Affine, Rescale, RescaleKernels
from fastops._kernels.simd.prefetch cimport fetch
from fastops._kernels.simd.vector cimport Vec, lanes, min_nan, splat, vfma, vload, vload_as, vstore


ctypedef fused rescaled:
    uint8_t
    uint16_t
    float
    double

cdef enum:
    RESCALE_LANES = 16
    RESCALE_VECTORS = 8


cdef inline void rescale_vectors(
    rescaled* source, Affine by, floating* out, Py_ssize_t x, Py_ssize_t count, int vectors, bint uniform
) noexcept nogil:
    """Rescale a multiple of `vectors` vectors, by the coefficients from their element `x` on."""
    cdef floating zero = 0
    cdef Py_ssize_t width = lanes(zero), i = 0, _
    cdef Vec[floating] centre = splat((<floating*> by.centre)[0])
    cdef Vec[floating] scale = splat((<floating*> by.scale)[0])
    cdef Vec[floating] bias = splat((<floating*> by.bias)[0])
    cdef Vec[floating] top = splat(<floating> by.top), value
    if floating is double or rescaled is not double:
        while i < count:
            if vectors > 1 and by.later != NULL:
                fetch(by.later, i, sizeof(rescaled), vectors * width * sizeof(rescaled))
            for _ in range(vectors):
                if not uniform:
                    centre = vload(<floating*> by.centre + x + i)
                    scale = vload(<floating*> by.scale + x + i)
                    bias = vload(<floating*> by.bias + x + i)
                value = vfma(vload_as(source + i, zero) - centre, scale, bias)
                vstore(out + i, min_nan(value, top) if by.top < INFINITY else value)
                i += width


cdef inline void rescale_few(
    rescaled* source, Affine* by, floating* out, Py_ssize_t x, Py_ssize_t count
) noexcept nogil:
    """Rescale less than a vector, through buffers, so that it rounds as the rest of the row does."""
    cdef rescaled pixels[RESCALE_LANES]
    cdef floating results[RESCALE_LANES]
    if count:
        memset(pixels, 0, sizeof(pixels))
        memcpy(pixels, source + x, count * sizeof(rescaled))
        rescale_vectors(&pixels[0], by[0], &results[0], x, lanes(<floating> 0), 1, by.uniform)
        memcpy(out + x, results, count * sizeof(floating))


cdef void rescale(rescaled* source, Affine* by, floating* out, Py_ssize_t count) noexcept nogil:
    """Rescale any count. `out` may be `source`, and coefficients are read up to a vector past their count."""
    cdef Py_ssize_t width = lanes(<floating> 0)
    # A store that straddles two cache lines costs double, and NumPy aligns arrays to 16 bytes only.
    cdef Py_ssize_t head = min(count, <Py_ssize_t> (-<size_t> out // sizeof(floating) % width))
    cdef Py_ssize_t x = count - (count - head) % (RESCALE_VECTORS * width), tail = count - (count - x) % width
    rescale_few(source, by, out, 0, head)
    cdef Affine uncapped = Affine(by.centre, by.scale, by.bias, INFINITY, True, by.later)
    if by.uniform and by.top == INFINITY:
        rescale_vectors(source + head, uncapped, out + head, head, x - head, RESCALE_VECTORS, True)
    elif by.uniform:
        rescale_vectors(source + head, by[0], out + head, head, x - head, RESCALE_VECTORS, True)
    else:
        rescale_vectors(source + head, by[0], out + head, head, x - head, RESCALE_VECTORS, False)
    rescale_vectors(source + x, by[0], out + x, x, tail - x, 1, by.uniform)
    rescale_few(source, by, out, tail, count - tail)


cdef RescaleKernels rescale_table
rescale_table.rescale[<int> U8] = <Rescale> rescale[uint8_t, float]
rescale_table.rescale[<int> U16] = <Rescale> rescale[uint16_t, float]
rescale_table.rescale[<int> F32] = <Rescale> rescale[float, float]
rescale_table.rescale[<int> F64] = <Rescale> rescale[double, double]
