"""Rows from one element type or arrangement to another. Any count; nothing overlaps unless stated.

The rare type pairs are plain loops, which the compiler vectorizes for each tier.
"""

from cython cimport floating
from libc.math cimport fabs, sqrt, sqrtf
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t

from fastops._kernels.core.micro.convert cimport (
    ADD, F32, F64, I16, I32, I64, I8, U16, U32, U64, U8, Combination, Combine, Convert, ConvertKernels, Split,
    Type,
)
from fastops._kernels.core.micro.dtypes cimport number
from fastops._kernels.simd.casts cimport to_int32, to_int64, vload_whole
from fastops._kernels.simd.vector cimport (
    Vec, lanes, splat, vand, vload, vload_as, vround, vstore, vstore_levels,
)


ctypedef fused level:
    uint8_t
    uint16_t

cdef enum:
    ROOTS = 256  # taken at a time


cdef inline void cast(double value, number* out) noexcept nogil:
    """Drop the fraction and wrap, through the same intermediate type as SciPy's compiled casts."""
    cdef double half_range = 9223372036854775808.0
    if number is float or number is double:
        out[0] = <number> value
    elif number is uint64_t:
        if fabs(value) >= half_range:
            out[0] = <uint64_t> to_int64(fabs(value) - half_range) ^ (<uint64_t> 1 << 63)
            out[0] = out[0] if value > 0 else 0 - out[0]
        else:
            out[0] = <uint64_t> to_int64(value)
    elif number is int64_t or number is uint32_t:
        out[0] = <number> to_int64(value)
    else:
        out[0] = <number> to_int32(value)


cdef void load(number* source, floating* out, Py_ssize_t count) noexcept nogil:
    cdef floating zero = 0
    cdef Py_ssize_t width = lanes(zero), x = 0, j
    if number is uint8_t or number is uint16_t or (number is float and floating is float) or (
        number is double and floating is double
    ):
        if count >= width:
            while x + 4 * width <= count:
                for j in range(4):
                    vstore(out + x + j * width, vload_as(source + x + j * width, zero))
                x += 4 * width
            while x + width < count:
                vstore(out + x, vload_as(source + x, zero))
                x += width
            vstore(out + count - width, vload_as(source + count - width, zero))
            return
    for x in range(count):
        out[x] = <floating> source[x]


cdef void truncate(floating* source, number* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t width = lanes(<int32_t> 0), x = 0, j
    cdef Vec[int32_t] whole[4]
    if number is uint8_t or number is int8_t or number is uint16_t or number is int16_t or number is int32_t:
        if count >= 4 * width:
            while x < count:
                x = min(x, count - 4 * width)
                for j in range(4):
                    whole[j] = vload_whole(source + x + j * width)
                    if number is int32_t:
                        vstore(out + x + j * width, whole[j])
                    else:
                        whole[j] = vand(whole[j], splat(<int32_t> (255 if sizeof(number) == 1 else 65535)))
                if sizeof(number) == 1:
                    vstore_levels(<uint8_t*> (out + x), whole)
                elif sizeof(number) == 2:
                    vstore_levels(<uint16_t*> (out + x), whole)
                x += 4 * width
            return
    for x in range(count):
        cast(source[x], out + x)


cdef void round_levels(floating* source, level* out, Py_ssize_t count) noexcept nogil:
    """Round to nearest, ties to even, and saturate. float32 must be below 2**22; a float64 NaN gives 0."""
    cdef floating zero = 0, top = <level> -1
    cdef double value, shifter = 6755399441055744.0  # 1.5 * 2**52 leaves no room for a fraction
    cdef Py_ssize_t width = lanes(zero), x = 0, j
    cdef Vec[int32_t] rounded[4]
    if floating is float:
        if count >= 4 * width:
            while x < count:
                x = min(x, count - 4 * width)
                for j in range(4):
                    rounded[j] = vround(vload(source + x + j * width))
                vstore_levels(out + x, rounded)
                x += 4 * width
            return
    for x in range(count):
        value = source[x] if source[x] > 0 else 0
        out[x] = <level> <int32_t> ((min(value, top) + shifter) - shifter)


cdef void combine(number* a, number* b, number* out, Py_ssize_t count, Combination how) noexcept nogil:
    """Combine two rows in their own type, as NumPy does: integers wrap before the square root."""
    cdef Py_ssize_t x, length
    cdef double roots[ROOTS]
    if how == ADD:
        for x in range(count):
            if number is float or number is double:
                out[x] = a[x] + b[x]
            else:
                out[x] = <number> (<uint64_t> a[x] + <uint64_t> b[x])
        return
    if number is float:
        for x in range(count):
            out[x] = sqrtf(a[x] * a[x] + b[x] * b[x])
    elif number is double:
        for x in range(count):
            out[x] = sqrt(a[x] * a[x] + b[x] * b[x])
    else:
        while count:
            length = min(count, <Py_ssize_t> ROOTS)
            for x in range(length):
                roots[x] = sqrt(
                    <number> (<uint64_t> a[x] * <uint64_t> a[x] + <uint64_t> b[x] * <uint64_t> b[x])
                )
            truncate(&roots[0], out, length)
            a, b, out, count = a + length, b + length, out + length, count - length


cdef void split(number* source, number** planes, Py_ssize_t channels, Py_ssize_t count) noexcept nogil:
    """planes[c][x] = source[x * channels + c]."""
    cdef Py_ssize_t x, c
    cdef number* red
    cdef number* green
    cdef number* blue
    if channels == 3:  # a constant stride lets the compiler use shuffles or structure loads
        red, green, blue = planes[0], planes[1], planes[2]
        for x in range(count):
            red[x], green[x], blue[x] = source[3 * x], source[3 * x + 1], source[3 * x + 2]
        return
    for c in range(channels):
        red = planes[c]
        if channels == 4:
            for x in range(count - 1):
                red[x] = source[4 * x + c]
            red[count - 1] = source[4 * (count - 1) + c]
        else:
            for x in range(count):
                red[x] = source[x * channels + c]


cdef ConvertKernels convert_table


cdef void register(Type kind, number* _) noexcept:
    convert_table.load[<int> kind][0] = <Convert> load[number, float]
    convert_table.load[<int> kind][1] = <Convert> load[number, double]
    convert_table.truncate[<int> kind][0] = <Convert> truncate[float, number]
    convert_table.truncate[<int> kind][1] = <Convert> truncate[double, number]
    convert_table.round[<int> kind] = convert_table.truncate[<int> kind]
    convert_table.combine[<int> kind] = <Combine> combine[number]
    if number is uint8_t or number is uint16_t:
        convert_table.round[<int> kind][0] = <Convert> round_levels[float, number]
        convert_table.round[<int> kind][1] = <Convert> round_levels[double, number]
    if number is uint8_t or number is uint16_t or number is float or number is double:
        convert_table.split[<int> kind] = <Split> split[number]


register(U8, <uint8_t*> NULL)
register(I8, <int8_t*> NULL)
register(U16, <uint16_t*> NULL)
register(I16, <int16_t*> NULL)
register(U32, <uint32_t*> NULL)
register(I32, <int32_t*> NULL)
register(U64, <uint64_t*> NULL)
register(I64, <int64_t*> NULL)
register(F32, <float*> NULL)
register(F64, <double*> NULL)
