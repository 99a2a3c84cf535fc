"""The distances between shifted patches, their weights, and the weighted sums."""

from fastops._kernels.enhancement.micro.nl_means cimport SHIFTS, Blend, NonLocalKernels, Patches
from fastops._kernels.simd.compare cimport vbelow, vchoose
from fastops._kernels.simd.gather cimport vfloor
from fastops._kernels.simd.schraudolph cimport vfrom_upper_word
from fastops._kernels.simd.vector cimport Vec, lanes, vfma, vload, vmax, vstore


cdef enum:
    PATCH_VECTORS = 4
    # Schraudolph (1999): exp(x) is about the float64 whose upper word is x * 2**20 / log(2) + ROUGH_BIAS.
    ROUGH_BIAS = (1023 << 20) - 60801
    FARTHEST = 5  # a larger exponent gives the weight 0


cdef void slide_row(
    Patches* patches, double* row, Py_ssize_t shift, double* oldest, double* columns, Py_ssize_t count
) noexcept nogil:
    """Add a row's squared differences to the columns' sums, in exchange for those in `oldest`.

    They are capped, so that a huge value or a NaN leaves nothing behind in the running sums.
    """
    cdef Vec[double] squares[PATCH_VECTORS]
    cdef Vec[double] apart, cap = all_of(patches.cap)
    cdef Py_ssize_t width = lanes(<double> 0), term_count = patches.term_count, x = 0, j, k
    cdef Py_ssize_t* terms = patches.terms
    cdef double* here
    while x < count:
        for j in range(PATCH_VECTORS):
            squares[j] = all_of(0)
        for k in range(term_count):
            here = row + terms[k] + x
            for j in range(PATCH_VECTORS):
                apart = vload(here + j * width) - vload(here + shift + j * width)
                squares[j] = vfma(apart, apart, squares[j])
        for j in range(PATCH_VECTORS):
            apart = vchoose(vbelow(squares[j], cap), squares[j], cap)
            vstore(columns + x, vload(columns + x) + (apart - vload(oldest + x)))
            vstore(oldest + x, apart)
            x += width


cdef void weigh_row(Patches* patches, double* columns, double* out, Py_ssize_t count) noexcept nogil:
    """Store the weight of each patch from the sums of its columns, of which there is an even number."""
    cdef Vec[double] sums[PATCH_VECTORS]
    cdef Vec[double] drop, zero = all_of(0), start = all_of(-patches.noise)
    cdef double units = (1 << 20) / 0.6931471805599453
    cdef Vec[double] scale = all_of(patches.scale * units), limit = all_of(FARTHEST * units)
    cdef Py_ssize_t width = lanes(<double> 0), side = patches.side, x = 0, j, k
    cdef double* first
    while x < count:
        for j in range(PATCH_VECTORS):
            sums[j] = start
        for k in range(0, side, 2):
            for j in range(PATCH_VECTORS):
                first = columns + x + k + j * width
                sums[j] = sums[j] + (vload(first) + vload(first + 1))
        for j in range(PATCH_VECTORS):
            drop = vmax(sums[j], zero) * scale
            sums[j] = vfrom_upper_word(all_of(ROUGH_BIAS) - vfloor(drop))
            vstore(out + x, vchoose(vbelow(limit, drop), zero, sums[j]))
            x += width


cdef void blend_row(Blend* given, Py_ssize_t count) noexcept nogil:
    """Add the weights of SHIFTS shifts, and their products with the shifted pixels, to the totals."""
    cdef Blend blend = given[0]
    cdef Vec[double] weights[<int> SHIFTS]
    cdef Vec[double] total
    cdef Py_ssize_t x = 0, at, channel, k
    cdef double* sums
    while x < count:
        sums, at = blend.totals + x, x
        total = vload(sums)
        for k in range(SHIFTS):
            weights[k] = vload(blend.weights[k] + x)
            total = total + weights[k]
        vstore(sums, total)
        for channel in range(blend.channels):
            sums += blend.totals_pitch
            total = vload(sums)
            for k in range(SHIFTS):
                total = vfma(weights[k], vload(blend.values[k] + at), total)
            vstore(sums, total)
            at += blend.channel_pitch
        x += lanes(<double> 0)


cdef NonLocalKernels nl_means_table = NonLocalKernels(slide_row, weigh_row, blend_row)
