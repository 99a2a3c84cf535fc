"""What the interpolating drivers share: coordinates beyond the borders, and the way in and out of scratch."""

cimport numpy as cnp
from libc.math cimport fabs, fmod
from libc.string cimport memcpy
from numpy cimport ndarray

from fastops._kernels.core.axes cimport Axis, Window
from fastops._kernels.core.borders cimport CONSTANT, MIRROR, NEAREST, REFLECT, WRAP, Mode
from fastops._kernels.core.context cimport View
from fastops._kernels.core.drivers cimport active_context, open_context, view_of, write_row
from fastops._kernels.core.micro.convert cimport F64, size_of
from fastops._kernels.core.row_io cimport RowCodec, Tile
from fastops._kernels.interpolation.dispatch cimport interpolation_kernels
from fastops._kernels.interpolation.micro.bspline cimport MOST_TAPS
from fastops._kernels.interpolation.spline_sampler cimport CUT_OFF, ENDS_SHARED, MOST_CHANNELS, Sampler


cdef int open_sampler(
    Sampler* sampler, ndarray source, ndarray target, int order, int mode, double cval
) except -1:
    """The last axis of both arrays holds the channels."""
    cdef View* reading = &sampler.source
    cdef View* writing = &sampler.target
    view_of(source, reading)
    view_of(target, writing)
    if not (0 <= order < MOST_TAPS and 0 <= mode <= ENDS_SHARED and reading.ndim > 1 and writing.ndim > 1):
        raise ValueError("the order, the mode or the number of axes is out of range")
    if not reading.shape[reading.ndim - 1] == writing.shape[writing.ndim - 1] <= MOST_CHANNELS:
        raise ValueError("source and target must have the same few channels")
    if reading.swapped or not reading.aligned or not cnp.PyArray_ISWRITEABLE(target):
        raise ValueError("the source must be native and aligned, and the target writable")
    if cnp.PyArray_SIZE(source) == 0 or cnp.PyArray_SIZE(target) == 0:
        raise ValueError("neither array may be empty")
    open_context(&sampler.context)
    sampler.kernels = interpolation_kernels(active_context()).bspline
    sampler.mode, sampler.cval, sampler.size = mode, cval, size_of(reading.kind)
    sampler.copies = order == 0 and reading.kind == writing.kind and source.descr.kind == target.descr.kind
    sampler.take = sampler.kernels.take[sampler.size]
    sampler.load = sampler.finish = NULL
    if reading.kind != F64:
        sampler.load = sampler.context.convert.load[<int> reading.kind][1]
    if target.descr.kind == c'b':
        sampler.finish = sampler.kernels.finish_boolean
    elif writing.kind != F64:
        sampler.finish = sampler.kernels.finish[<int> writing.kind]
    sampler.work_size = sampler.size if sampler.copies else 8
    cdef double converted = cval
    if sampler.copies and sampler.finish != NULL:
        sampler.finish(&cval, &converted, 1)
        sampler.load = sampler.finish = NULL
    memcpy(sampler.constant, &converted, 8)
    return 0


cdef Axis source_axis(Sampler* sampler, int index) noexcept nogil:
    """An axis on which `resolve` finds the taps."""
    cdef Window window = Window(0, 0, MIRROR if sampler.mode > CONSTANT else <Mode> sampler.mode, True)
    return Axis(sampler.source.shape[index], sampler.source.strides[index], 0, window, index)


cdef RowCodec target_port(Sampler* sampler, int along) noexcept nogil:
    cdef View* view = &sampler.target
    cdef Py_ssize_t size = size_of(view.kind), step = view.strides[along]
    cdef Py_ssize_t channels = view.shape[view.ndim - 1], channel_step = view.strides[view.ndim - 1]
    cdef bint packed = view.aligned and not view.swapped and step == channels * size and (
        channels == 1 or channel_step == size
    )
    return RowCodec(
        step, channel_step, channels, size, sampler.work_size, view.swapped, packed, sampler.finish, F64
    )


cdef inline double periods(double distance, double period) noexcept nogil:
    return period * <Py_ssize_t> (distance / period) if distance >= period else 0


cdef double fold(double at, Py_ssize_t length, int mode) noexcept nogil:
    """Bring a coordinate to within one sample of the axis, rounding as SciPy does. See `is_constant`."""
    cdef double last = length - 1
    if 0 <= at <= last or at != at or mode == NEAREST or mode == CONSTANT:
        return at
    if mode == CUT_OFF or length == 1:
        return -1 if mode == CUT_OFF else 0
    cdef double period = (length if mode == REFLECT or mode == WRAP else last) * (
        2 if mode == REFLECT or mode == MIRROR else 1
    )
    if fabs(at) > 2.0 ** 52:
        return fold(fmod(at, period), length, mode)
    if at > 0:
        at -= periods(at, period)
        return at if at < length else period - at - (mode == REFLECT)
    if mode == MIRROR:
        at += periods(-at, period)
        return at + period if at <= -last else -at
    if mode == REFLECT:
        at += periods(-at, period) if at < -period else 0
        return at + period if at < -length else max(-at, 1e-15) - 1
    return at + (periods(-1 - at if mode == WRAP else -at, period) + period)


cdef void pick(
    Sampler* sampler, char* source, Py_ssize_t* offsets, Py_ssize_t count, char* raw, char* row
) noexcept nogil:
    """Load the elements at these offsets into a scratch row."""
    if count:
        sampler.take(source, offsets, row if sampler.load == NULL else raw, count)
        if sampler.load != NULL:
            sampler.load(raw, row, count)


cdef inline void set_sized(
    char* row, Py_ssize_t* places, Py_ssize_t count, char* value, size_t size
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(row + (i if places == NULL else places[i]) * size, value, size)


cdef void set_constant(Sampler* sampler, char* row, Py_ssize_t* places, Py_ssize_t count) noexcept nogil:
    """Put the constant at these places of a scratch row, or with NULL at the first ones."""
    cdef char value[8]
    memcpy(value, sampler.constant, 8)
    if sampler.work_size == 8:
        set_sized(row, places, count, value, 8)
    elif sampler.work_size == 4:
        set_sized(row, places, count, value, 4)
    elif sampler.work_size == 2:
        set_sized(row, places, count, value, 2)
    else:
        set_sized(row, places, count, value, 1)


cdef void store_samples(
    RowCodec* codec, char* row, Py_ssize_t pixels, char* raw, char* target
) noexcept nogil:
    """`row` may be changed."""
    cdef Tile tile
    tile.start, tile.pixels = 0, pixels
    write_row(codec, &tile, row, raw, target)
