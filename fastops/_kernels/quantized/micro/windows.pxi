"""Windows that treat each channel of bytes alone. A pixel's last vector overlaps the one before."""

from libc.stdint cimport int32_t, uint8_t

from fastops._kernels.core.context cimport divide_up
from fastops._kernels.nn.conv_geometry cimport ConvAxis, window_start
from fastops._kernels.quantized.micro.windows cimport PoolArgs, SlideArgs, TapArgs, WindowKernels
from fastops._kernels.simd.levels cimport TAP_CHANNELS, TAP_VECTORS, add_two_taps, vround_within, vxor
from fastops._kernels.simd.vector cimport (
    FLOATS, Vec, lanes, splat, vand, vfloat, vfma, vload, vload_as, vmax, vstore, vstore_as,
)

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


cdef inline Vec[int32_t] low_words(Vec[int32_t] pairs) noexcept nogil:
    """Return the signed lower half of each lane."""
    return vxor(vand(pairs, splati(0xFFFF)), splati(0x8000)) - splati(0x8000)


cdef inline void load_column(
    uint8_t** rows, Py_ssize_t x, Py_ssize_t width, Py_ssize_t channels, float zero, Vec[float]* column
) noexcept nogil:
    cdef int y
    if <size_t> x < <size_t> width:
        for y in range(3):
            column[y] = vload_as(rows[y] + x * channels, <float> 0)
    else:
        for y in range(3):
            column[y] = splatf(zero)


cdef inline Vec[float] add_column(Vec[float] sums, Vec[float]* column, Vec[float]* weights) noexcept nogil:
    return vfma(column[2], weights[6], vfma(column[1], weights[3], vfma(column[0], weights[0], sums)))


cdef inline void slide_channels(SlideArgs* args, Py_ssize_t c, Py_ssize_t stride) noexcept nogil:
    """Make a vector of channels. Each column of the source is loaded once for the windows that hold it.

    The sums are float32, where nine products of bytes are exact. So are an offset's lowest byte, which they
    start from, and its other three: adding those rounds just as converting the integer total would.
    """
    cdef ConvAxis down = args.shape.y, across = args.shape.x
    cdef Py_ssize_t channels = args.shape.channels, row, y, x, pixel
    cdef Vec[int32_t] pair, offsets = vload(args.recipe.offsets + c), lowest = vand(offsets, splati(255))
    cdef Vec[int32_t] out_zero = splati(args.recipe.out.zero)
    cdef Vec[float] start = vfloat(lowest), rest = vfloat(offsets - lowest), older, newer, total
    cdef Vec[float] factors = vload(args.recipe.factors + c), shifts = splatf(0)
    cdef Vec[float] low = splatf(args.recipe.clamp.low), high = splatf(args.recipe.clamp.high)
    cdef Vec[float] weights[2 * PAIRS_OF_3X3]
    cdef Vec[float] column[3]
    cdef uint8_t* rows[3]
    cdef uint8_t* out = args.out + c
    cdef float zero = args.padding[0]
    cdef int i
    if args.recipe.shifts != NULL:
        shifts = vload(args.recipe.shifts + c)
    for i in range(PAIRS_OF_3X3):
        pair = vload(<int32_t*> args.weights + i * channels + c)
        weights[2 * i], weights[2 * i + 1] = vfloat(low_words(pair)), vfloat(pair >> 16)
    for row in range(args.y, args.y + args.rows):
        for i in range(3):
            y = window_start(&down, row) + i * down.dilation
            rows[i] = args.image + y * across.size * channels + c if 0 <= y < down.size else args.padding
        x = -across.before
        load_column(rows, x, across.size, channels, zero, &column[0])
        older = newer = add_column(start, &column[0], &weights[0])
        if stride == 1:
            x += 1
            load_column(rows, x, across.size, channels, zero, &column[0])
            older = add_column(newer, &column[0], &weights[1])
            newer = add_column(start, &column[0], &weights[0])
        for pixel in range(across.out):
            x += stride
            if stride == 2:
                load_column(rows, x - 1, across.size, channels, zero, &column[0])
                older = add_column(newer, &column[0], &weights[1])
            load_column(rows, x, across.size, channels, zero, &column[0])
            total = add_column(older, &column[0], &weights[2])
            if stride == 1:
                older = add_column(newer, &column[0], &weights[1])
            newer = add_column(start, &column[0], &weights[0])
            vstore_as(out, vround_within((total + rest) * factors + shifts, low, high) + out_zero)
            out += channels


cdef void slide_3x3(SlideArgs* args) noexcept nogil:
    cdef Py_ssize_t channels = args.shape.channels, chunk, c
    for chunk in range(divide_up(channels, FLOATS)):
        c = min(chunk * FLOATS, channels - FLOATS)
        if args.shape.x.stride == 1:
            slide_channels(args, c, 1)
        else:
            slide_channels(args, c, 2)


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


cdef void pick_greatest(PoolArgs* shared, uint8_t* out) noexcept nogil:
    cdef PoolArgs args = shared[0]
    cdef Py_ssize_t width = lanes(<uint8_t> 0), pixel, chunk, c, y, x
    cdef Vec[uint8_t] greatest
    cdef uint8_t* source
    for pixel in range(args.pixels):
        for chunk in range(divide_up(args.channels, width)):
            c, greatest = min(chunk * width, args.channels - width), splat(<uint8_t> 0)
            source = <uint8_t*> args.source + pixel * args.pixel_step + c
            for y in range(args.height):
                for x in range(args.width):
                    greatest = vmax(greatest, vload(source + y * args.y_step + x * args.x_step))
            vstore(out + pixel * args.channels + c, greatest)


cdef WindowKernels windows_table = WindowKernels(sum_taps, slide_3x3, pool_levels, pick_greatest)
