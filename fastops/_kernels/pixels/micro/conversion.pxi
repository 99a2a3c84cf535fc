"""Steps that convert each pixel alone. A step's output lies apart from its source."""

from cython cimport floating
from libc.stdint cimport int16_t, int32_t, uint16_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.micro.convert cimport F32, F64, U16, U8
from fastops._kernels.pixels.micro.conversion cimport (
    COEFFICIENTS, FROM_FLOAT16, FROM_HSV, FROM_LAB, GRAY, MATRIX, SHUFFLE_PERIOD, TO_FLOAT16, TO_HSV, TO_LAB,
    ConversionKernels, RunStep, Step, StepKind,
)
from fastops._kernels.simd.compare cimport vbelow, vchoose, vwithin
from fastops._kernels.simd.pixels cimport (
    HALVES, SHUFFLES_BYTES, ByteShuffle, narrow_float16, vload_three, vload_three_of_four, vmagnitude,
    vrough_power, vstore_pixels, vwhole_part, widen_float16,
)
from fastops._kernels.simd.vector cimport (
    FLOATS, Vec, lanes, min_nan, splat, vfma, vkeep_nan, vload, vload_as, vmax, vmin, vround, vsqrt, vstore,
)


ctypedef fused colored:
    uint8_t
    uint16_t
    float
    double

ctypedef fused level:
    uint8_t
    float

cdef enum:
    MOST_TERMS = 24  # of a binomial series in an argument of up to 0.22, for float64
    # A formula's numbers are the step's coefficients, the reciprocals of those, and two series.
    RECIPROCALS = COEFFICIENTS
    GAMMA_SERIES = 2 * COEFFICIENTS
    ROOT_SERIES = GAMMA_SERIES + MOST_TERMS
    NUMBERS = ROOT_SERIES + MOST_TERMS


cdef inline Vec[floating] number(floating* _, double value) noexcept nogil:
    return splat(<floating> value)


cdef inline Vec[floating] dot(floating* weights, Vec[floating]* v) noexcept nogil:
    return vfma(v[2], splat(weights[2]), vfma(v[1], splat(weights[1]), v[0] * splat(weights[0])))


cdef inline Vec[floating] affine(floating* row, Vec[floating]* v) noexcept nogil:
    return vfma(v[2], splat(row[2]), vfma(v[1], splat(row[1]), vfma(v[0], splat(row[0]), splat(row[3]))))


cdef inline void multiply(floating* matrix, Vec[floating]* v) noexcept nogil:
    v[0], v[1], v[2] = dot(matrix, v), dot(matrix + 3, v), dot(matrix + 6, v)


cdef inline void to_hsv(floating* k, Vec[floating]* v, bint has_nans) noexcept nogil:
    if k[0] != 0:
        v[0], v[2] = v[2], v[0]
    cdef Vec[floating] red = v[0], green = v[1], blue = v[2], value, spread, hue
    cdef Vec[floating] tiny = number(k, 1e-37 if floating is float else 1e-300)  # so that 0 / 0 is 0
    value = vmax(vmax(red, green), blue)
    if has_nans:
        value = vkeep_nan(red + green + blue, value)
    spread = value - vmin(vmin(red, green), blue)
    hue = vchoose(
        vbelow(green, value), vfma(spread, number(k, 4), red - green), vfma(spread, number(k, 2), blue - red)
    )
    hue = vchoose(vbelow(red, value), hue, green - blue) / (spread + tiny) * splat(k[1])
    v[0] = hue + vchoose(vbelow(hue, splat(k[2])), splat(6 * k[1]), number(k, 0))
    v[1] = spread * splat(k[3]) / ((vmagnitude(value) if has_nans else value) + tiny)
    v[2] = value


cdef inline Vec[floating] share(floating* k, Vec[floating] value) noexcept nogil:
    """Limit to the range from 0 to 1. A NaN may be lost."""
    return vmin(vmax(value, number(k, 0)), number(k, 1))


cdef inline Vec[floating] clipped(floating* k, Vec[floating] value) noexcept nogil:
    """Limit to the range from 0 to 1. A NaN stays."""
    return min_nan(vchoose(vbelow(value, number(k, 0)), number(k, 0), value), number(k, 1))


cdef inline void from_hsv(floating* k, Vec[floating]* v, bint has_nans) noexcept nogil:
    """Each channel falls short of the value by a share of the spread, which is a trapezoid over the hue."""
    cdef Vec[floating] value = v[2], fall = v[1] * splat(-k[RECIPROCALS + 3]) * value, one = number(k, 1)
    cdef Vec[floating] hue = v[0] * splat(k[RECIPROCALS + 1])
    hue = vfma(vwhole_part(hue * number(k, 1 / 6.0)), number(k, -6), hue)
    if has_nans:
        fall = vfma(hue, number(k, 0), fall)
    v[0] = vfma(fall, share(k, number(k, 2) - vmagnitude(hue - number(k, 3))), value)
    v[1] = vfma(fall, share(k, vmagnitude(hue - number(k, 2)) - one), value)
    v[2] = vfma(fall, share(k, vmagnitude(hue - number(k, 4)) - one), value)
    if k[0] != 0:
        v[0], v[2] = v[2], v[0]


cdef inline void fill_series(floating* terms, int count, double exponent) noexcept nogil:
    """Store the Taylor series of (1 - e) ** -exponent."""
    cdef double term = 1
    cdef int i
    for i in range(count):
        terms[i] = <floating> term
        term *= (exponent + i) / (i + 1)


cdef inline Vec[floating] corrected(
    floating* terms, int count, Vec[floating] x, Vec[floating] y
) noexcept nogil:
    """Return (x * y) ** -exponent, by the series for that exponent. The product must be near 1."""
    cdef Vec[floating] error = number(terms, 1) - x * y, total = splat(terms[count - 1])
    cdef int i
    for i in range(count - 2, -1, -1):
        total = vfma(total, error, splat(terms[i]))
    return total


cdef inline Vec[floating] without_gamma(floating* k, int terms, Vec[floating] level) noexcept nogil:
    """Return the light of an sRGB level. With r near x ** -0.2, x ** 2.4 is (x r) ** 3 (x r ** 5) ** -0.6."""
    cdef Vec[floating] x = vfma(level, number(k, 1 / 1.055), number(k, 0.055 / 1.055))
    cdef Vec[floating] r = vrough_power(x, <float> -0.2), rough = x * r, square = r * r
    cdef Vec[floating] power = corrected(k + GAMMA_SERIES, terms, rough, square * square)
    power = rough * rough * rough * power
    return vchoose(vbelow(number(k, 0.04045), level), power, level * number(k, 1 / 12.92))


cdef inline Vec[floating] with_gamma(floating* k, int terms, Vec[floating] light) noexcept nogil:
    """Return the sRGB level. With r near x ** (-1 / 6), x ** (5 / 6) is x r (x r ** 6) ** (-1 / 6)."""
    cdef Vec[floating] x = vsqrt(light), r = vrough_power(x, <float> (-1 / 6.0)), cube = r * r * r
    cdef Vec[floating] power = x * r * corrected(k + GAMMA_SERIES, terms, x * cube, cube)
    power = vfma(power, number(k, 1.055), number(k, -0.055))
    return vchoose(vbelow(number(k, 0.0031308), light), power, light * number(k, 12.92))


cdef inline Vec[floating] lab_root(floating* k, int terms, Vec[floating] x) noexcept nogil:
    """Return CIE's cube root with its straight foot, less the 4 / 29 that black has."""
    cdef Vec[floating] r = vrough_power(x, <float> (-1 / 3.0)), rough = x * r * r
    cdef Vec[floating] root = vfma(rough, corrected(k + ROOT_SERIES, terms, rough, r), number(k, -4 / 29.0))
    return vchoose(vbelow(number(k, 216 / 24389.0), x), root, x * number(k, 841 / 108.0))


cdef inline void to_light(floating* k, int terms, Vec[floating]* v, bint clips) noexcept nogil:
    """The first half of TO_LAB, as far as XYZ."""
    cdef int c
    for c in range(3):
        v[c] = v[c] * splat(k[RECIPROCALS + 9])
        v[c] = without_gamma(k, terms, clipped(k, v[c]) if clips else v[c])
    multiply(k, v)


cdef inline void to_lab(floating* k, int terms, Vec[floating]* v) noexcept nogil:
    cdef Vec[floating] x = lab_root(k, terms, v[0]), y = lab_root(k, terms, v[1])
    cdef Vec[floating] z = lab_root(k, terms, v[2])
    v[0] = y * splat(<floating> 1.16 * k[10])
    v[1], v[2] = vfma(x - y, number(k, 500), splat(k[11])), vfma(y - z, number(k, 200), splat(k[11]))


cdef inline void from_lab(floating* k, Vec[floating]* v) noexcept nogil:
    """The first half of FROM_LAB, as far as linear RGB."""
    cdef Vec[floating] y = v[0] * splat(k[RECIPROCALS + 10] / <floating> 1.16), root
    cdef int c
    v[0] = vfma(v[1] - splat(k[11]), number(k, 1 / 500.0), y)
    v[1], v[2] = y, vfma(v[2] - splat(k[11]), number(k, -1 / 200.0), y)
    for c in range(3):
        root = v[c] + number(k, 4 / 29.0)
        v[c] = vchoose(vbelow(number(k, 6 / 29.0), root), root * root * root, v[c] * number(k, 108 / 841.0))
    multiply(k, v)


cdef inline void convert_as(
    StepKind kind, floating* k, colored* source, colored* out, Py_ssize_t count
) noexcept nogil:
    """Convert by a short formula, whose latency is hidden by loading early and storing late."""
    cdef Py_ssize_t width = lanes(k[0]), last = count - width, x = 0, before = 0
    cdef int channels = 1 if kind == GRAY else 3, c
    cdef Vec[floating] v[3]
    cdef Vec[floating] coming[3]
    cdef Vec[floating] done[3]
    if (floating is double and colored is double) or (floating is float and colored is not double):
        vload_three(source, &coming[0])
        for c in range(3):
            done[c] = coming[c]
        while x < count:
            x = min(x, last)
            for c in range(3):
                v[c] = coming[c]
            vload_three(source + 3 * min(x + width, last), &coming[0])
            if kind == GRAY:
                v[0] = dot(k, v)
            elif kind == MATRIX:
                v[0], v[1], v[2] = affine(k, v), affine(k + 4, v), affine(k + 8, v)
            elif kind == TO_HSV:
                to_hsv(k, v, sizeof(colored) > 1)
            else:
                from_hsv(k, v, sizeof(colored) > 1)
            vstore_pixels(out + channels * before, channels, &done[0])
            for c in range(channels):
                done[c] = v[c]
            before, x = x, x + width
        vstore_pixels(out + channels * before, channels, &done[0])


cdef inline void gray_of_four(float* k, colored* source, colored* out, Py_ssize_t count) noexcept nogil:
    cdef Vec[float] v[3]
    cdef Py_ssize_t x = 0
    if colored is not double:
        while x < count:
            x = min(x, count - <int> FLOATS)
            vload_three_of_four(source + 4 * x, v)
            v[0] = dot(k, v)
            vstore_pixels(out + x, 1, &v[0])
            x += <int> FLOATS


cdef inline void convert_lab(
    StepKind kind, floating* k, colored* source, colored* out, Py_ssize_t count
) noexcept nogil:
    """Convert a few vectors by one half of the formula and then the other, so that short chains overlap."""
    cdef Py_ssize_t width = lanes(k[0]), first = 0, vectors, i
    cdef int terms = 5 if sizeof(colored) == 1 else 8 if sizeof(colored) == 4 else MOST_TERMS, c
    cdef Vec[floating] v[3]
    cdef Vec[floating] between[16][3]
    if (floating is double and colored is double) or (floating is float and colored is not double):
        fill_series(k + GAMMA_SERIES, terms, 0.6 if kind == TO_LAB else 1 / 6.0)
        fill_series(k + ROOT_SERIES, terms, 2 / 3.0)
        while first < count:
            vectors = min((count - first + width - 1) // width, 16)
            for i in range(vectors):
                vload_three(source + 3 * min(first + i * width, count - width), &v[0])
                if kind == TO_LAB:
                    to_light(k, terms, v, sizeof(colored) > 1)
                else:
                    from_lab(k, v)
                for c in range(3):
                    between[i][c] = v[c]
            for i in range(vectors):
                for c in range(3):
                    v[c] = between[i][c]
                    if kind == FROM_LAB:
                        v[c] = with_gamma(k, terms, clipped(k, v[c])) * splat(k[9])
                if kind == TO_LAB:
                    to_lab(k, terms, v)
                vstore_pixels(out + 3 * min(first + i * width, count - width), 3, &v[0])
            first += vectors * width


cdef inline void convert_colors(
    Step* step, colored* source, colored* out, Py_ssize_t count, floating _
) noexcept nogil:
    cdef floating k[<int> NUMBERS]
    cdef int i
    for i in range(<int> COEFFICIENTS):
        k[i] = <floating> step.coefficients[i]
        k[RECIPROCALS + i] = 1 / k[i] if k[i] != 0 else 0
    if step.channels_in == 4:
        if floating is float:
            gray_of_four(k, source, out, count)
    elif step.kind == GRAY:
        convert_as(GRAY, &k[0], source, out, count)
    elif step.kind == MATRIX or colored is uint16_t:  # which has no other steps
        convert_as(MATRIX, &k[0], source, out, count)
    elif step.kind == TO_HSV:
        convert_as(TO_HSV, &k[0], source, out, count)
    elif step.kind == FROM_HSV:
        convert_as(FROM_HSV, &k[0], source, out, count)
    elif step.kind == TO_LAB:
        convert_lab(TO_LAB, &k[0], source, out, count)
    else:
        convert_lab(FROM_LAB, &k[0], source, out, count)


cdef void colors(Step* step, colored* source, colored* out, Py_ssize_t count) noexcept nogil:
    if colored is double:
        convert_colors(step, source, out, count, <double> 0)
    else:
        convert_colors(step, source, out, count, <float> 0)


cdef inline void luminance_of(Step* step, level* source, double* out, Py_ssize_t count) noexcept nogil:
    """Round each scaled level, and then add the weighted channels in the step's order."""
    cdef float planes[3][8]
    cdef float* ordered[3]
    cdef double weights[3]
    cdef Vec[float] levels[3]
    cdef Vec[double] terms[3]
    cdef Vec[double] scale = splat(step.coefficients[0])
    cdef Py_ssize_t x = 0, half, at, c
    for c in range(3):
        at = <Py_ssize_t> step.coefficients[4 + c]
        ordered[c], weights[c] = planes[at], step.coefficients[1 + at]
    while x < count:
        x = min(x, count - <int> FLOATS)
        vload_three(source + 3 * x, &levels[0])
        for c in range(3):
            vstore(&planes[c][0], levels[c])
        for half in range(<int> HALVES):
            at = half * lanes(weights[0])
            for c in range(3):
                terms[c] = vload_as(ordered[c] + at, weights[0]) * scale
            vstore(out + x + at, dot(&weights[0], &terms[0]))
        x += <int> FLOATS


cdef void luminance(Step* step, void* source, void* out, Py_ssize_t count) noexcept nogil:
    if step.size_in == 1:
        luminance_of(step, <uint8_t*> source, <double*> out, count)
    else:
        luminance_of(step, <float*> source, <double*> out, count)


cdef inline Py_ssize_t shuffle_vectors(
    Step* step, uint8_t* source, uint8_t* out, Py_ssize_t count, bint twice
) noexcept nogil:
    """Shuffle whole periods, as long as no load passes the source's end. Return how many pixels are done."""
    cdef ByteShuffle thirds[3]
    cdef Py_ssize_t read = step.channels_in * step.size_in
    cdef Py_ssize_t each = SHUFFLE_PERIOD // (step.channels_out * step.size_in)
    cdef Py_ssize_t periods = max(count * read - 16, 0) // (each * read), _, i
    if periods < 2:
        return 0
    for i in range(3):
        thirds[i].load(step.pattern.offsets[i], step.pattern.tables[i])
        thirds[i].read(source, twice)
    for _ in range(periods - 1):  # reading ahead, or a load would wait for a store 4096 bytes away
        source += each * read
        for i in range(3):
            thirds[i].write(out + 32 * i)
            thirds[i].read(source, twice)
        out += <int> SHUFFLE_PERIOD
    for i in range(3):
        thirds[i].write(out + 32 * i)
    return periods * each


cdef inline void shuffle_values(
    Step* step, uint8_t* source, uint8_t* out, Py_ssize_t count, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t read = step.channels_in * size, written = step.channels_out * size, advance, c, x
    cdef uint8_t alpha[8]
    cdef uint8_t* value
    for c in range(size):
        alpha[c] = <uint8_t> step.coefficients[4 + c]
    for c in range(step.channels_out):
        value, advance = &alpha[0], 0
        if step.coefficients[c] >= 0:
            value, advance = source + <Py_ssize_t> step.coefficients[c] * size, read
        for x in range(count):
            memcpy(out + x * written + c * size, value + x * advance, size)


cdef void shuffle(Step* step, uint8_t* source, uint8_t* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t size = step.size_in, done = 0
    if SHUFFLES_BYTES and step.channels_out > step.channels_in:  # then 16 bytes come from no more than 16
        done = shuffle_vectors(step, source, out, count, False)
    elif SHUFFLES_BYTES:
        done = shuffle_vectors(step, source, out, count, True)
    source, out = source + done * step.channels_in * size, out + done * step.channels_out * size
    count -= done
    if size == 1:
        shuffle_values(step, source, out, count, 1)
    elif size == 2:
        shuffle_values(step, source, out, count, 2)
    elif size == 4:
        shuffle_values(step, source, out, count, 4)
    else:
        shuffle_values(step, source, out, count, 8)


cdef inline void round_to_int16(float* source, int16_t* out, Py_ssize_t count) noexcept nogil:
    """Round to nearest, ties to even, and saturate. A NaN gives 0."""
    cdef Vec[float] value
    cdef int32_t whole[8]
    cdef Py_ssize_t x = 0, i
    while x < count:
        x = min(x, count - <int> FLOATS)
        value = vload(source + x)
        value = vchoose(vwithin(value, value, value), value, number(source, 0))
        vstore(&whole[0], vround(vmin(vmax(value, number(source, -32768)), number(source, 32767))))
        for i in range(<int> FLOATS):
            out[x + i] = <int16_t> whole[i]
        x += <int> FLOATS


cdef void convert_values(Step* step, void* source, void* out, Py_ssize_t pixels) noexcept nogil:
    cdef Py_ssize_t count = pixels * step.channels_in, x = 0
    cdef StepKind kind = step.kind
    if kind != FROM_FLOAT16 and kind != TO_FLOAT16:
        round_to_int16(<float*> source, <int16_t*> out, count)
        return
    while x < count:
        x = min(x, count - <int> FLOATS)
        if kind == FROM_FLOAT16:
            widen_float16(<uint16_t*> source + x, <float*> out + x)
        else:
            narrow_float16(<float*> source + x, <uint16_t*> out + x)
        x += <int> FLOATS


cdef ConversionKernels conversion_table
conversion_table.colors[<int> U8] = <RunStep> colors[uint8_t]
conversion_table.colors[<int> U16] = <RunStep> colors[uint16_t]
conversion_table.colors[<int> F32] = <RunStep> colors[float]
conversion_table.colors[<int> F64] = <RunStep> colors[double]
conversion_table.shuffle = <RunStep> shuffle
conversion_table.values = convert_values
conversion_table.luminance = luminance
