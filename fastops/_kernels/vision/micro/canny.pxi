"""The gradients of Canny's detector, and their ridges as rows of bits."""

from cython cimport floating
from libc.stdint cimport uint64_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.simd.bitmaps cimport unpack_word
from fastops._kernels.simd.compare cimport Mask, vbelow, vboth, vchoose, vwithin
from fastops._kernels.simd.vector cimport Vec, lanes, splat, vfma, vkeep_nan, vload, vmax, vstore
from fastops._kernels.simd.vision cimport vbits, vmagnitude
from fastops._kernels.vision.micro.canny cimport CannyKernels, FindGradients, FindRidges, GradientRow


cdef void find_gradients(floating** rows, GradientRow* out, Py_ssize_t count, bint first) noexcept nogil:
    """Store Sobel's gradients of three rows that start a pixel early. Unless `first`, keep stronger ones."""
    cdef floating* above = rows[0]
    cdef floating* middle = rows[1]
    cdef floating* below = rows[2]
    cdef floating* across = <floating*> out.across
    cdef floating* down = <floating*> out.down
    cdef floating* energies = <floating*> out.energy
    cdef Vec[floating] two = splat(<floating> 2), falling, rising, gx, gy, energy, before
    cdef Mask[floating] stronger
    cdef Py_ssize_t x = 0
    while x < count:
        falling, rising = vload(below + x + 2) - vload(above + x), vload(above + x + 2) - vload(below + x)
        gx = vfma(two, vload(middle + x + 2) - vload(middle + x), falling + rising)
        gy = vfma(two, vload(below + x + 1) - vload(above + x + 1), falling - rising)
        energy = gx * gx + gy * gy  # unfused, so that all tiers break ties alike
        if not first:
            before = vload(energies + x)
            stronger = vbelow(before, energy)
            gx, gy = vchoose(stronger, gx, vload(across + x)), vchoose(stronger, gy, vload(down + x))
            energy = vkeep_nan(energy, vchoose(stronger, energy, before))
        vstore(across + x, gx)
        vstore(down + x, gy)
        vstore(energies + x, energy)
        x += lanes(<floating> 0)


cdef inline Mask[floating] is_ridge(
    floating* above, floating* here, floating* below, Vec[floating] gx, Vec[floating] gy
) noexcept nogil:
    """Compare with the two neighbours along the gradient. Of two equal ones on an axis, the first wins."""
    cdef Vec[floating] zero = splat(<floating> 0), wide = vmagnitude(gx), tall = vmagnitude(gy)
    cdef Vec[floating] bound = wide * splat(<floating> (13573.0 / 32768))  # tan 22.5 degrees; exact on uint8
    cdef Mask[floating] is_level = vbelow(tall, bound), is_steep = vbelow(bound, tall - (wide + wide))
    cdef Mask[floating] rises = vbelow(gx * gy, zero)
    cdef Vec[floating] first = vchoose(rises, vload(above + 1), vload(above - 1))
    cdef Vec[floating] second = vchoose(rises, vload(below - 1), vload(below + 1))
    first = vfma(zero, first, vmax(first, second))  # the product keeps a NaN
    first = vchoose(is_level, vload(here - 1), vchoose(is_steep, vload(above), first))
    second = vchoose(is_level, vload(here + 1), vchoose(is_steep, vload(below), second))
    return vboth(vbelow(first, vload(here)), vwithin(second, zero, vload(here)))


cdef void find_ridges(
    GradientRow** rows, Py_ssize_t count, floating* limits, uint64_t* weak, uint64_t* strong
) noexcept nogil:
    """Mark the middle row's ridges as strong above an energy of limits[1], or as weak above limits[0]."""
    cdef floating* above = <floating*> rows[0].energy
    cdef floating* here = <floating*> rows[1].energy
    cdef floating* below = <floating*> rows[2].energy
    cdef floating* across = <floating*> rows[1].across
    cdef floating* down = <floating*> rows[1].down
    cdef Vec[floating] low = splat(limits[0]), high = splat(limits[1]), energy
    cdef Py_ssize_t width = lanes(<floating> 0), word, x, start
    cdef uint64_t over_low, over_high, ridges
    for word in range((count + 63) // 64):
        start, over_low, over_high, ridges = 64 * word, 0, 0, 0
        for x in range(64 // width):
            over_low |= vbits(vbelow(low, vload(here + start + x * width))) << x * width
        x = start
        while x - start < 64 and over_low >> (x - start):
            energy = vload(here + x)
            over_high |= vbits(vbelow(high, energy)) << (x - start)
            ridges |= vbits(
                is_ridge(above + x, here + x, below + x, vload(across + x), vload(down + x))
            ) << (x - start)
            x += width
        weak[word], strong[word] = ridges & over_low & ~over_high, ridges & over_high


cdef void unpack_bits(uint64_t* words, uint8_t* out, Py_ssize_t count) noexcept nogil:
    """Store exactly `count` bits as bytes of 0 or 1."""
    cdef uint8_t last[64]
    cdef Py_ssize_t word
    for word in range(count // 64):
        unpack_word(out + 64 * word, words[word])
    if count % 64:
        unpack_word(last, words[count // 64])
        memcpy(out + count - count % 64, last, count % 64)


cdef CannyKernels canny_table
canny_table.gradients[:] = [<FindGradients> find_gradients[float], <FindGradients> find_gradients[double]]
canny_table.ridges[:] = [<FindRidges> find_ridges[float], <FindRidges> find_ridges[double]]
canny_table.unpack = unpack_bits
