"""RGB to and from HSV and Lab.

HSV is computed in the result's type, and has scikit-image's bits. Lab is always computed in float64, since
its differences of cube roots lose digits.
"""

cimport numpy as cnp
from cython cimport floating
from libc.stdint cimport int32_t, uint8_t

from fastops._kernels.core.context cimport Context, View, divide_up
from fastops._kernels.core.drivers cimport check, for_ranges, open_context
from fastops._kernels.core.micro.convert cimport F32, F64, I16, I32, I64, I8, U8, size_of
from fastops._kernels.tensor.dispatch cimport tensor_kernels
from fastops._kernels.tensor.micro.math cimport CBRT, EXP, LOG, MathKernels


cdef enum Conversion:
    HSV_FROM_RGB, RGB_FROM_HSV, LAB_FROM_RGB, RGB_FROM_LAB

CONVERSIONS = {
    "rgb2hsv": HSV_FROM_RGB, "hsv2rgb": RGB_FROM_HSV, "rgb2lab": LAB_FROM_RGB, "lab2rgb": RGB_FROM_LAB,
}

cdef enum:
    PIECE = 256  # pixels
cdef double HSV_NS = 5, LAB_NS = 15  # estimates for a pixel, which only choose the threads

cdef struct SpaceJob:
    Context* context
    View source, target
    Conversion conversion
    Py_ssize_t pixels
    double scale  # of an integer source
    double matrix[9]  # between linear RGB and XYZ relative to the white, row by row
    double light[256]  # the linear light of each uint8
    Py_ssize_t* clipped  # for each worker, the pixels with a negative Z


cdef inline void hsv_from_rgb(floating* rgb, floating* hsv, Py_ssize_t count) noexcept nogil:
    """Where channels tie for the largest, the last decides the hue. What would be NaN is 0."""
    cdef floating zero = 0, one = 1, six = 6, r, g, b, value, span, hue, saturation
    cdef floating rises[3]
    cdef Py_ssize_t i
    cdef int sector
    for i in range(0, 3 * count, 3):
        r, g, b = rgb[i], rgb[i + 1], rgb[i + 2]
        value = max(r, g, b)
        span = value - min(r, g, b)
        rises[0], rises[1], rises[2] = g - b, b - r, r - g
        sector = max(<int> (g == value), 2 * <int> (b == value))  # with no branch, which noise would defeat
        hue = (<floating> (2 * sector) + rises[sector] / span) / six
        hue += one if hue < zero else zero
        saturation = span / value
        if r != r or g != g or b != b:
            hue = saturation = value = zero
        hsv[i] = hue if hue == hue else zero
        hsv[i + 1] = saturation if span != zero and saturation == saturation else zero
        hsv[i + 2] = value


# Around the hue circle, red is at the top, falls, is at the bottom twice, rises, and is at the top again.
# Green and blue follow two and four sectors later.
cdef uint8_t[10] HUE_PHASES = [2, 2, 3, 0, 0, 1, 2, 2, 3, 0]


cdef inline void rgb_from_hsv(floating* hsv, floating* rgb, Py_ssize_t count) noexcept nogil:
    """A hue beyond 0 to 1 goes on around the circle, with its sector counted modulo 256."""
    cdef floating one = 1, six = 6, turn, part, saturation
    cdef floating phases[4]
    cdef Py_ssize_t i
    cdef int32_t whole
    cdef int sector
    for i in range(0, 3 * count, 3):
        turn, saturation, phases[0] = hsv[i] * six, hsv[i + 1], hsv[i + 2]
        if -2147483648.0 < turn < 2147483648.0:
            whole = <int32_t> turn
            whole -= <floating> whole > turn
            part, sector = turn - <floating> whole, <uint8_t> whole % 6
        else:
            part, sector = turn - turn, 0
        phases[1] = phases[0] * (one - part * saturation)
        phases[2] = phases[0] * (one - saturation)
        phases[3] = phases[0] * (one - (one - part) * saturation)
        rgb[i] = phases[HUE_PHASES[sector + 4]]
        rgb[i + 1] = phases[HUE_PHASES[sector + 2]]
        rgb[i + 2] = phases[HUE_PHASES[sector]]


cdef void raise_to(MathKernels* math, double* values, double exponent, Py_ssize_t count) noexcept nogil:
    """Raise positive values to a power. Near 1 the logarithm's error is small, and this is quicker."""
    cdef Py_ssize_t i
    math.unary[<int> LOG][1](values, values, count)
    for i in range(count):
        values[i] *= exponent
    math.unary[<int> EXP][1](values, values, count)


cdef void linearize(MathKernels* math, double* values, double* spare, Py_ssize_t count) noexcept nogil:
    """Undo sRGB's transfer curve."""
    cdef Py_ssize_t i
    for i in range(count):
        spare[i] = (max(values[i], 0.0) + 0.055) * (1 / 1.055)
    raise_to(math, spare, 2.4, count)
    for i in range(count):
        values[i] = spare[i] if values[i] > 0.04045 else values[i] * (1 / 12.92)


cdef inline void multiply_pixels(double* matrix, double* values, Py_ssize_t count) noexcept nogil:
    cdef double m[9]  # a copy, which no store can change
    cdef double a, b, c
    cdef Py_ssize_t i, k
    for k in range(9):
        m[k] = matrix[k]
    for i in range(0, 3 * count, 3):
        a, b, c = values[i], values[i + 1], values[i + 2]
        for k in range(3):
            values[i + k] = m[3 * k] * a + m[3 * k + 1] * b + m[3 * k + 2] * c


cdef void lab_from_light(SpaceJob* job, double* values, double* lab, Py_ssize_t count) noexcept nogil:
    """Take linear RGB to Lab, with the CIE's constants rounded as they were in 1976."""
    cdef double roots[3 * <int> PIECE]
    cdef Py_ssize_t i
    multiply_pixels(job.matrix, values, count)
    tensor_kernels(job.context).math.unary[<int> CBRT][1](values, roots, 3 * count)
    for i in range(3 * count):
        roots[i] = roots[i] if values[i] > 0.008856 else 7.787 * values[i] + 16.0 / 116
    for i in range(0, 3 * count, 3):
        lab[i] = 116 * roots[i + 1] - 16
        lab[i + 1] = 500 * (roots[i] - roots[i + 1])
        lab[i + 2] = 200 * (roots[i + 1] - roots[i + 2])


cdef Py_ssize_t rgb_from_lab(SpaceJob* job, double* values, double* rgb, Py_ssize_t count) noexcept nogil:
    """Take Lab to sRGB from 0 to 1. Return the number of pixels whose Z was negative, and was taken as 0."""
    cdef double curved[3 * <int> PIECE]
    cdef double y, z, value
    cdef Py_ssize_t clipped = 0, i
    for i in range(0, 3 * count, 3):
        y = (values[i] + 16) / 116
        z = y - values[i + 2] / 200
        clipped += z < 0
        values[i], values[i + 1], values[i + 2] = y + values[i + 1] * 0.002, y, 0 if z < 0 else z
    for i in range(3 * count):
        value = values[i]
        values[i] = value * value * value if value > 0.2068966 else (value - 16.0 / 116) * (1 / 7.787)
    multiply_pixels(job.matrix, values, count)
    for i in range(3 * count):
        curved[i] = max(values[i], 0.003)
    raise_to(tensor_kernels(job.context).math, curved, 1 / 2.4, 3 * count)
    for i in range(3 * count):
        value = 1.055 * curved[i] - 0.055 if values[i] > 0.0031308 else 12.92 * values[i]
        rgb[i] = 0 if value < 0 else 1 if value > 1 else value
    return clipped


cdef void load_piece(SpaceJob* job, char* source, double* values, Py_ssize_t count) noexcept nogil:
    """Load values as float64, with an integer type's largest as 1 and its least as no less than -1."""
    cdef double scale = job.scale
    cdef Py_ssize_t i
    job.context.convert.load[<int> job.source.kind][1](source, values, count)
    if job.source.kind in (I8, I16, I32, I64):
        for i in range(count):
            values[i] = max(values[i] * scale, -1.0)
    elif scale != 1:
        for i in range(count):
            values[i] *= scale


cdef inline void convert_hsv(SpaceJob* job, floating* source, floating* out, Py_ssize_t count) noexcept nogil:
    if job.conversion == HSV_FROM_RGB:
        hsv_from_rgb(source, out, count)
    else:
        rgb_from_hsv(source, out, count)


cdef void convert_lab(SpaceJob* job, char* source, char* target, Py_ssize_t count, int worker) noexcept nogil:
    cdef double values[3 * <int> PIECE]
    cdef double spare[3 * <int> PIECE]
    cdef double* result = <double*> target if job.target.kind == F64 else &spare[0]
    cdef Py_ssize_t i
    if job.conversion == RGB_FROM_LAB:
        load_piece(job, source, values, 3 * count)
        job.clipped[worker] += rgb_from_lab(job, values, result, count)
    elif job.source.kind == U8:
        for i in range(3 * count):
            values[i] = job.light[(<uint8_t*> source)[i]]
        lab_from_light(job, values, result, count)
    else:
        load_piece(job, source, values, 3 * count)
        linearize(tensor_kernels(job.context).math, values, spare, 3 * count)
        lab_from_light(job, values, result, count)
    if job.target.kind == F32:
        job.context.convert.truncate[<int> F32][1](result, target, 3 * count)


cdef void convert_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef SpaceJob* job = <SpaceJob*> argument
    cdef double values[3 * <int> PIECE]
    cdef Py_ssize_t piece, count
    cdef char* source
    cdef char* target
    for piece in range(start, end):
        count = min(job.pixels - piece * PIECE, <Py_ssize_t> PIECE)
        source = job.source.data + 3 * piece * PIECE * size_of(job.source.kind)
        target = job.target.data + 3 * piece * PIECE * size_of(job.target.kind)
        if job.conversion >= LAB_FROM_RGB:
            convert_lab(job, source, target, count, worker)
        elif job.source.kind == F32:
            convert_hsv(job, <float*> source, <float*> target, count)
        elif job.source.kind == F64:
            convert_hsv(job, <double*> source, <double*> target, count)
        else:
            load_piece(job, source, values, 3 * count)
            convert_hsv(job, &values[0], <double*> target, count)


def convert_space(
    cnp.ndarray source not None, cnp.ndarray target not None, Conversion conversion, double scale,
    cnp.ndarray matrix=None,
):
    """Make one of the CONVERSIONS of pixels with three channels, and return the count of `rgb_from_lab`.

    The target is float32 for a source of that type, and else float64. It is the source, or lies apart.
    """
    cdef Context context
    cdef SpaceJob job
    cdef double spare[256]
    cdef Py_ssize_t i
    job.pixels, job.conversion, job.scale = cnp.PyArray_SIZE(source) // 3, conversion, scale
    view_flat(source, 3 * job.pixels, False, &job.source)
    view_flat(target, 3 * job.pixels, True, &job.target)
    if job.target.kind != (F32 if job.source.kind == F32 else F64):
        raise TypeError(f"the target has the wrong dtype, {target.dtype}")
    open_context(&context)
    cdef cnp.npy_intp threads = context.threads
    cdef cnp.ndarray clipped = cnp.PyArray_ZEROS(1, &threads, cnp.NPY_INTP, 0)
    job.context, job.clipped = &context, <Py_ssize_t*> cnp.PyArray_DATA(clipped)
    if conversion >= LAB_FROM_RGB:
        if matrix is None:
            raise ValueError("Lab needs a matrix")
        job.matrix = doubles_of(matrix, 9)
        for i in range(256):
            job.light[i] = i * scale
        linearize(tensor_kernels(&context).math, job.light, spare, 256)
    cdef double nanoseconds = PIECE * (LAB_NS if conversion >= LAB_FROM_RGB else HSV_NS)
    with nogil:
        for_ranges(&context, convert_pieces, &job, divide_up(job.pixels, PIECE), nanoseconds)
    check(&context)
    return sum(clipped.tolist())
