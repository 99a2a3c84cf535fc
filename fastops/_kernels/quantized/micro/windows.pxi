"""Windows that treat each channel of bytes alone. A pixel's last vector overlaps the one before."""

from libc.stdint cimport int32_t, uint8_t

from fastops._kernels.core.context cimport divide_up
from fastops._kernels.quantized.micro.windows cimport PoolArgs, TapArgs, WindowKernels
from fastops._kernels.simd.levels cimport TAP_CHANNELS, TAP_VECTORS, add_two_taps
from fastops._kernels.simd.vector cimport FLOATS, Vec, vfloat, vmax, vstore

cdef enum:
    PAIRS_OF_3X3 = 5


cdef inline void sum_pairs(TapArgs args, uint8_t** taps, Py_ssize_t pairs) noexcept nogil:
    cdef Vec[int32_t] sums[TAP_VECTORS]
    cdef Py_ssize_t chunk, c, pixel, at, pair, v
    for chunk in range(divide_up(args.channels, TAP_CHANNELS)):
        c = min(chunk * TAP_CHANNELS, args.channels - TAP_CHANNELS)
        for pixel in range(args.pixels):
            at = pixel * args.pixel_step + c
            for v in range(TAP_VECTORS):
                sums[v] = splati(0)
            for pair in range(pairs):
                add_two_taps(
                    taps[2 * pair] + at, taps[2 * pair + 1] + at,
                    args.weights + 2 * (pair * args.channels + c), &sums[0],
                )
            for v in range(TAP_VECTORS):
                vstore(args.sums + pixel * args.channels + c + v * FLOATS, sums[v])


cdef void sum_few_channels(TapArgs* args) noexcept nogil:
    cdef Py_ssize_t pixel, c, tap
    cdef int32_t total
    for pixel in range(args.pixels):
        for c in range(args.channels):
            total = 0
            for tap in range(2 * args.pairs):
                total += (
                    args.taps[tap][pixel * args.pixel_step + c]
                    * args.weights[2 * ((tap >> 1) * args.channels + c) + (tap & 1)]
                )
            args.sums[pixel * args.channels + c] = total


cdef void sum_taps(TapArgs* args) noexcept nogil:
    cdef uint8_t* taps[2 * PAIRS_OF_3X3]  # a copy, which stays in registers
    cdef int tap
    if args.channels < TAP_CHANNELS:
        sum_few_channels(args)
    elif args.pairs == PAIRS_OF_3X3:
        for tap in range(2 * PAIRS_OF_3X3):
            taps[tap] = args.taps[tap]
        sum_pairs(args[0], taps, PAIRS_OF_3X3)
    else:
        sum_pairs(args[0], args.taps, args.pairs)


cdef inline Vec[float] pool_vector(PoolArgs* args, char* source, bint maximum) noexcept nogil:
    """Pool one window. Only a row's sum is an integer, so that a large window cannot overflow."""
    cdef Vec[float] total = splatf(0)
    cdef Vec[int32_t] found = splati(0), levels
    cdef Py_ssize_t y, x
    for y in range(args.height):
        if not maximum:
            found = splati(<int32_t> (-args.zero * args.width))
        for x in range(args.width):
            levels = load_levels(source + y * args.y_step + x * args.x_step, args.flip)
            if maximum:
                found = vmax(found, levels)
            else:
                found = found + levels
        if not maximum:
            total = total + vfloat(found)
    if maximum:
        return vfloat(found - splati(args.zero))
    return total


cdef float pool_channel(PoolArgs* args, char* source) noexcept nogil:
    cdef float total = 0
    cdef int32_t greatest = 0, row, level
    cdef Py_ssize_t y, x
    for y in range(args.height):
        row = 0
        for x in range(args.width):
            level = (<uint8_t*> source)[y * args.y_step + x * args.x_step] ^ args.flip
            row, greatest = row + level - args.zero, max(greatest, level)
        total += <float> row
    return <float> (greatest - args.zero) if args.maximum else total


cdef void pool_levels(PoolArgs* shared) noexcept nogil:
    cdef PoolArgs args = shared[0]
    cdef Py_ssize_t pixel, chunk, c
    cdef char* source
    cdef float* out
    for pixel in range(args.pixels):
        source, out = args.source + pixel * args.pixel_step, args.out + pixel * args.channels
        if args.channels < FLOATS:
            for c in range(args.channels):
                out[c] = pool_channel(shared, source + c)
            continue
        for chunk in range(divide_up(args.channels, FLOATS)):
            c = min(chunk * FLOATS, args.channels - FLOATS)
            if args.maximum:
                vstore(out + c, pool_vector(&args, source + c, True))
            else:
                vstore(out + c, pool_vector(&args, source + c, False))


cdef WindowKernels windows_table = WindowKernels(sum_taps, pool_levels)
