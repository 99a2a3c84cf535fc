"""Runs a chain of steps on each pixel, with what lies between them in the first-level cache."""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport check, for_ranges, open_context
from fastops._kernels.core.micro.convert cimport F32, F64, I16, U16, U8, Type
from fastops._kernels.pixels.batches cimport Batch
from fastops._kernels.pixels.micro.conversion cimport (
    COEFFICIENTS, FROM_FLOAT16, FROM_HSV, FROM_INTEGERS, FROM_LAB, GRAY, LUMINANCE, MATRIX, SHORTEST_RUN,
    SHUFFLE, SHUFFLE_PERIOD, TO_FLOAT16, TO_HSV, TO_INT16, TO_LAB, TO_UNSIGNED, ConversionKernels, Step,
    StepKind,
)

STEPS = {
    "gray": <int> GRAY,
    "matrix": <int> MATRIX,
    "to_hsv": <int> TO_HSV,
    "from_hsv": <int> FROM_HSV,
    "to_lab": <int> TO_LAB,
    "from_lab": <int> FROM_LAB,
    "shuffle": <int> SHUFFLE,
    "from_float16": <int> FROM_FLOAT16,
    "to_float16": <int> TO_FLOAT16,
    "to_int16": <int> TO_INT16,
    "from_integers": <int> FROM_INTEGERS,
    "to_unsigned": <int> TO_UNSIGNED,
    "luminance": <int> LUMINANCE,
}

cdef enum:
    MOST_STEPS = 6
    BETWEEN_BYTES = 8192  # of each of two buffers
    BETWEEN_DOUBLES = BETWEEN_BYTES // 8
    WIDEST_PIXEL = 32  # bytes
    PIECE = 8192  # pixels of a row that make an item for the threads

# Estimates, which decide only how the work is shared among threads.
cdef double NS_PER_MOVED_BYTE = 0.03, NS_PER_LAB_PIXEL = 1.5, NS_PER_HSV_PIXEL = 0.4


cdef void plan_shuffle(Step* step) noexcept:
    """Let each 16 bytes of a period come from two loads: from its lowest source, and up to its highest."""
    cdef Py_ssize_t size = step.size_in, written = step.channels_out * size, half, channel, low, high, at, i
    cdef Py_ssize_t sources[16]
    cdef uint8_t* tables
    cdef int32_t* offsets
    for half in range(<int> SHUFFLE_PERIOD // 16):
        tables, low, high = step.pattern.tables[half // 2] + half % 2 * 16, 1 << 20, 0
        for i in range(16):
            at = 16 * half + i
            channel = <Py_ssize_t> step.coefficients[at % written // size]
            sources[i] = (at // written * step.channels_in + channel) * size + at % size
            tables[64 + i] = <uint8_t> step.coefficients[4 + at % size] if channel < 0 else 0
            if channel < 0:
                sources[i] = -1
            else:
                low, high = min(low, sources[i]), max(high, sources[i] - 15)
        offsets = step.pattern.offsets[half // 2] + half % 2 * 2
        offsets[0], offsets[1] = low, high
        for i in range(16):
            tables[i] = sources[i] - low if low <= sources[i] < low + 16 else 255
            tables[32 + i] = sources[i] - high if sources[i] >= low + 16 else 255


cdef class Conversion:
    """A chain of (name, channels and dtype's size after it, coefficients), for pixels of the given kind.

    `micro/conversion.pxd` describes the steps. Only an int16 source is signed.
    """

    cdef Step steps[<int> MOST_STEPS]
    cdef int count
    cdef bint signed
    cdef Py_ssize_t between  # pixels that fit a buffer
    cdef double nanoseconds  # for each pixel

    def __init__(self, Py_ssize_t channels, Py_ssize_t size, bint signed, steps):
        cdef Step* step
        cdef Py_ssize_t widest = channels * size, i
        if not 1 <= len(steps) <= MOST_STEPS:
            raise ValueError("there are no steps, or too many")
        self.signed, self.count, self.nanoseconds = signed, 0, 0
        for name, channels_out, size_out, coefficients in steps:
            step = &self.steps[self.count]
            step.kind, step.channels_in, step.size_in = <StepKind> <int> STEPS[name], channels, size
            step.channels_out, step.size_out = channels, size = channels_out, size_out
            for i in range(<int> COEFFICIENTS):
                step.coefficients[i] = coefficients[i] if i < len(coefficients) else 0
            if step.kind == SHUFFLE:
                plan_shuffle(step)
            widest = max(widest, channels * size)
            self.nanoseconds += NS_PER_MOVED_BYTE * (step.channels_in * step.size_in + channels * size)
            self.nanoseconds += NS_PER_LAB_PIXEL * (step.kind in (TO_LAB, FROM_LAB))
            self.nanoseconds += NS_PER_HSV_PIXEL * (step.kind in (TO_HSV, FROM_HSV))
            self.count += 1
        if widest > WIDEST_PIXEL:
            raise ValueError("the pixels are too wide")
        self.between = <int> BETWEEN_BYTES // widest


cdef struct ConversionJob:
    Context* context
    ConversionKernels* kernels
    Step* steps
    int count
    bint signed
    Py_ssize_t between, pieces  # in a row
    Batch source, target


cdef void run_step(ConversionJob* job, Step* step, char* source, char* out, Py_ssize_t pixels) noexcept nogil:
    cdef Type kind
    if step.kind == FROM_INTEGERS:
        kind = U8 if step.size_in == 1 else I16 if job.signed else U16
        job.context.convert.load[<int> kind][0](source, out, pixels * step.channels_in)
    elif step.kind == TO_UNSIGNED:
        kind = U8 if step.size_out == 1 else U16
        job.context.convert.round[<int> kind][0](source, out, pixels * step.channels_in)
    elif step.kind == SHUFFLE:
        job.kernels.shuffle(step, source, out, pixels)
    elif step.kind == LUMINANCE:
        job.kernels.luminance(step, source, out, pixels)
    elif step.kind > SHUFFLE:
        job.kernels.values(step, source, out, pixels)
    else:
        kind = U8 if step.size_in == 1 else U16 if step.size_in == 2 else F32 if step.size_in == 4 else F64
        job.kernels.colors[<int> kind](step, source, out, pixels)


cdef void run_steps(ConversionJob* job, char* source, char* out, Py_ssize_t pixels) noexcept nogil:
    """Convert pixels that fit a buffer, or any number by a single step. Too few for a step are padded."""
    cdef double buffers[2][BETWEEN_DOUBLES]
    cdef bint padded = pixels < SHORTEST_RUN
    cdef char* result
    cdef int i
    if padded:
        memset(buffers[1], 0, <int> SHORTEST_RUN * <int> WIDEST_PIXEL)
        source = <char*> memcpy(buffers[1], source, pixels * job.source.pixel)
    for i in range(job.count):
        result = out if i == job.count - 1 and not padded else <char*> buffers[i % 2]
        run_step(job, &job.steps[i], source, result, <Py_ssize_t> SHORTEST_RUN if padded else pixels)
        source = result
    if padded:
        memcpy(out, source, pixels * job.target.pixel)


cdef void convert_pieces(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef ConversionJob* job = <ConversionJob*> argument
    cdef Py_ssize_t run = <Py_ssize_t> PIECE if job.count == 1 else job.between, item, image, row, x, stop
    cdef char* source
    cdef char* out
    for item in range(start, end):
        row, x = item // job.pieces, item % job.pieces * PIECE
        image, row, stop = row // job.source.height, row % job.source.height, min(x + PIECE, job.source.width)
        source = job.source.data + image * job.source.image_step + row * job.source.step
        out = job.target.data + image * job.target.image_step + row * job.target.step
        while x < stop:
            run_steps(job, source + x * job.source.pixel, out + x * job.target.pixel, min(run, stop - x))
            x += run


cdef void join_rows(Batch* a, Batch* b) noexcept nogil:
    """See the rows of each image as one, and then the images, as far as both batches allow."""
    if a.height == 1 or a.step == a.width * a.pixel and b.step == b.width * b.pixel:
        a.width, a.height = a.width * a.height, 1
        if a.image_step == a.width * a.pixel and b.image_step == a.width * b.pixel:
            a.width, a.count = a.width * a.count, 1
        b.count, b.height, b.width = a.count, a.height, a.width


def convert(cnp.ndarray source not None, cnp.ndarray target not None, Conversion conversion not None):
    """Convert an image or a batch into `target`, which lies apart. Both have contiguous rows."""
    cdef Context context
    cdef ConversionJob job
    cdef Step* last = &conversion.steps[conversion.count - 1]
    view_batch(source, &job.source)
    view_batch(target, &job.target)
    job.steps, job.count, job.signed = &conversion.steps[0], conversion.count, conversion.signed
    if (
        job.source.count != job.target.count or job.source.height != job.target.height
        or job.source.width != job.target.width
        or job.source.pixel != job.steps.channels_in * job.steps.size_in
        or job.target.pixel != last.channels_out * last.size_out
    ):
        raise ValueError("the arrays do not suit each other or the steps")
    open_context(&context)
    join_rows(&job.source, &job.target)
    job.context, job.kernels = &context, pixel_kernels().conversion
    job.between, job.pieces = conversion.between, divide_up(job.source.width, PIECE)
    cdef double each = conversion.nanoseconds * job.source.width / job.pieces
    with nogil:
        for_ranges(&context, convert_pieces, &job, job.source.count * job.source.height * job.pieces, each)
    check(&context)
