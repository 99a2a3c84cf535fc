"""Reads planes of up to three axes between their pixels, at points that all channels share.

The taps of a block of points are listed once. One that stands for a zero outside the image is left out.
"""

cimport numpy as cnp
from cython cimport floating
from libc.math cimport rint

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport check, for_ranges, open_context


cdef enum Padding:
    PAD_ZEROS, PAD_BORDER, PAD_REFLECTION

cdef enum Units:  # -1 and 1 are the outer edges of the outer pixels, or their centres; or whole pixels count
    EDGE_UNITS, CENTRE_UNITS, PIXEL_UNITS

cdef enum:
    BLOCK_TAPS = 1024  # whose lists stay in the first-level cache
    FAR_PIXELS = 1 << 30  # coordinates are clipped to this, so that they convert to integers
    CHANNELS_AT_ONCE = 4

PADDINGS = {"zeros": PAD_ZEROS, "border": PAD_BORDER, "reflection": PAD_REFLECTION}
UNITS = {"edges": EDGE_UNITS, "centres": CENTRE_UNITS, "pixels": PIXEL_UNITS}

cdef double KEYS_PARAMETER = -0.75
cdef double SAMPLE_NS_PER_TAP = 0.4  # an estimate, which only decides the number of threads

cdef struct SampleJob:  # an item is a block of one image's points
    char* source
    char* points
    char* out
    Py_ssize_t lengths[3]
    Py_ssize_t strides[3]  # of the points, in bytes
    Py_ssize_t channels, size, count, block, blocks
    int rank, taps
    Padding padding
    Units units
    bint doubles


cdef inline Py_ssize_t padded_pixel(SampleJob* job, Py_ssize_t pixel, Py_ssize_t length) noexcept nogil:
    """Return the pixel that stands for one outside, or -1 for a zero."""
    if job.padding == PAD_ZEROS:
        return -1
    if job.padding == PAD_BORDER:
        return min(max(pixel, 0), length - 1)
    cdef Py_ssize_t repeated = job.units != CENTRE_UNITS  # whether the edge's pixel is seen twice
    cdef Py_ssize_t period = max(2 * (length - 1 + repeated), 1)
    pixel = (pixel % period + period) % period
    return pixel if pixel < length else period - repeated - pixel


cdef inline floating near_cubic(floating distance) noexcept nogil:
    cdef floating a = <floating> KEYS_PARAMETER
    return ((a + 2) * distance - (a + 3)) * distance * distance + <floating> 1


cdef inline int axis_taps(
    SampleJob* job, int taps, floating place, Py_ssize_t length, Py_ssize_t* pixels, floating* weights
) noexcept nogil:
    """List the taps of one coordinate, and return their number. A NaN is far outside, with NaN weights."""
    cdef floating one = 1, half = 0.5, far = <int> FAR_PIXELS
    if job.units == EDGE_UNITS:
        place = ((place + one) * length - one) * half
    elif job.units == CENTRE_UNITS:
        place = (place + one) * half * (length - 1)
    cdef floating near = min(place, far) if place > -far else -far
    cdef Py_ssize_t first = <Py_ssize_t> (rint(near) if taps == 1 else near), pixel
    first -= taps > 1 and near < first
    cdef floating t = near - first if place == place else place, u = one - t
    cdef int i, count = 0
    if taps == 4:
        first, weights[1], weights[2] = first - 1, near_cubic(t), near_cubic(u)
        weights[0], weights[3] = <floating> KEYS_PARAMETER * t * u * u, <floating> KEYS_PARAMETER * u * t * t
    else:
        weights[0], weights[1] = one if taps == 1 else u, t
    for i in range(taps):
        pixel = first + i
        if <size_t> pixel >= <size_t> length:
            pixel = padded_pixel(job, pixel, length) if taps == 1 or t == t else 0
        if pixel >= 0:
            pixels[count], weights[count], count = pixel, weights[i], count + 1
    return count


cdef inline int point_taps(
    SampleJob* job, int taps, char* point, Py_ssize_t* pixels, floating* weights
) noexcept nogil:
    """List a point's taps in the flattened plane, and return their number."""
    cdef Py_ssize_t along[4]
    cdef floating shares[4]
    cdef Py_ssize_t pixel
    cdef floating weight
    cdef int count = axis_taps(job, taps, (<floating*> point)[0], job.lengths[0], pixels, weights)
    cdef int axis, more, i, j
    for axis in range(1, job.rank):
        point += job.strides[2]
        more = axis_taps(job, taps, (<floating*> point)[0], job.lengths[axis], &along[0], &shares[0])
        for i in range(count - 1, -1, -1):
            pixel, weight = pixels[i] * job.lengths[axis], weights[i]
            for j in range(min(more, taps)):
                pixels[i * more + j], weights[i * more + j] = pixel + along[j], weight * shares[j]
        count *= more
    return count


cdef inline void sum_taps(
    SampleJob* job, floating* planes, int channels, Py_ssize_t* pixels, floating* weights, int* ends,
    Py_ssize_t points, floating* out,
) noexcept nogil:
    """Make the points of up to CHANNELS_AT_ONCE planes. With fewer, the last is made again."""
    cdef Py_ssize_t b = min(1, channels - 1), c = min(2, channels - 1), d = min(3, channels - 1), point
    cdef Py_ssize_t size = job.size, count = job.count
    cdef floating first, second, third, fourth, weight
    cdef floating* pixel
    cdef int tap = 0
    for point in range(points):
        first = second = third = fourth = 0
        while tap < ends[point]:
            pixel, weight, tap = planes + pixels[tap], weights[tap], tap + 1
            first, second = first + weight * pixel[0], second + weight * pixel[b * size]
            third, fourth = third + weight * pixel[c * size], fourth + weight * pixel[d * size]
        out[point], out[b * count + point] = first, second
        out[c * count + point], out[d * count + point] = third, fourth


cdef void sample_block(SampleJob* job, Py_ssize_t item, floating* source) noexcept nogil:
    cdef Py_ssize_t pixels[BLOCK_TAPS + 1]
    cdef floating weights[BLOCK_TAPS + 1]
    cdef int ends[BLOCK_TAPS]
    cdef Py_ssize_t image = item // job.blocks, first = item % job.blocks * job.block, i
    cdef Py_ssize_t points = min(job.block, job.count - first), plane = image * job.channels
    cdef char* point = job.points + image * job.strides[0] + first * job.strides[1]
    cdef int listed = 0
    for i in range(points):
        if job.taps == 2:
            listed += point_taps(job, 2, point + i * job.strides[1], &pixels[listed], &weights[listed])
        else:
            listed += point_taps(job, job.taps, point + i * job.strides[1], &pixels[listed], &weights[listed])
        ends[i] = listed
    while plane < (image + 1) * job.channels:
        sum_taps(
            job, source + plane * job.size, <int> min((image + 1) * job.channels - plane, CHANNELS_AT_ONCE),
            &pixels[0], &weights[0], &ends[0], points, <floating*> job.out + plane * job.count + first,
        )
        plane += CHANNELS_AT_ONCE


cdef void sample_blocks(void* argument, Py_ssize_t start, Py_ssize_t end, int _worker) noexcept nogil:
    cdef SampleJob* job = <SampleJob*> argument
    cdef Py_ssize_t item
    for item in range(start, end):
        if job.doubles:
            sample_block(job, item, <double*> job.source)
        else:
            sample_block(job, item, <float*> job.source)


def sample_points(
    cnp.ndarray source not None, cnp.ndarray points not None, cnp.ndarray out not None, int taps, int padding,
    int units,
):
    """Sample (images, channels, ...) at (images, points, axes), with 1, 2 or 4 `taps` along each axis.

    The three have one dtype, and `points` may have any strides.
    """
    cdef Context context
    cdef SampleJob job
    cdef Py_ssize_t images, volume = 1, axis
    images, job.count, job.rank = (<object> points).shape
    if not (1 <= job.rank == source.ndim - 2 <= 3 and taps in (1, 2, 4)) or 0 in (<object> source).shape[2:]:
        raise ValueError("the images must have one to three axes, none empty, and the points as many")
    if points.dtype != source.dtype or not cnp.PyArray_ISALIGNED(points):
        raise ValueError("the points must be aligned, and have the images' dtype")
    job.doubles, job.channels, job.size, job.points = is_double(source), source.shape[1], 1, points.data
    job.taps, job.padding, job.units = taps, <Padding> padding, <Units> units
    for axis in range(3):
        job.strides[axis] = points.strides[axis]
    for axis in range(job.rank):
        job.lengths[axis] = source.shape[2 + axis]
        job.size, volume = job.size * job.lengths[axis], volume * taps
    job.source = data_of(source, source.dtype, images * job.channels * job.size)
    job.out = data_of(out, source.dtype, images * job.channels * job.count)
    job.block = <int> BLOCK_TAPS // volume
    job.blocks = divide_up(job.count, job.block)
    open_context(&context)
    cdef double nanoseconds = SAMPLE_NS_PER_TAP * <int> BLOCK_TAPS * (job.channels + 2 * CHANNELS_AT_ONCE)
    with nogil:
        for_ranges(&context, sample_blocks, &job, images * job.blocks, nanoseconds)
    check(&context)
