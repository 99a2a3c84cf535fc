"""What the interpolating drivers share: coordinates beyond the borders, and the way in and out of scratch."""

cimport numpy as cnp
from libc.math cimport fabs, fmod
from libc.string cimport memcpy, memset
from numpy cimport ndarray

from fastops._kernels.core.axes cimport Axis, Window
from fastops._kernels.core.borders cimport CONSTANT, MIRROR, NEAREST, REFLECT, WRAP, Mode
from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.drivers cimport view_of, write_row
from fastops._kernels.core.micro.convert cimport F64, size_of
from fastops._kernels.core.row_io cimport RowCodec, Tile
from fastops._kernels.interpolation.dispatch cimport interpolation_kernels
from fastops._kernels.interpolation.spline_sampler cimport (
    CUT_OFF, ENDS_SHARED, MOST_CHANNELS, Cuts, Sampler, SourceCut, SplineOptions, TargetCut,
)

# The modes that interpolation tells from their grid forms, which are those of borders.pxd.
SPLINE_MODES = {"constant": <int> CUT_OFF, "wrap": <int> ENDS_SHARED}
CHANNEL_LIMIT = <int> MOST_CHANNELS


cdef int view_samples(ndarray source, ndarray target, View* reading, View* writing) except -1:
    """View and check the arrays of an interpolation. The last axis of both holds the channels."""
    view_of(source, reading)
    view_of(target, writing)
    if reading.ndim < 2 or writing.ndim < 2:
        raise ValueError("each array needs an axis beside that of the channels")
    if not reading.shape[reading.ndim - 1] == writing.shape[writing.ndim - 1] <= MOST_CHANNELS:
        raise ValueError("source and target must have the same few channels")
    if not cnp.PyArray_ISWRITEABLE(target):
        raise ValueError("the target must be writable")
    if cnp.PyArray_SIZE(source) == 0 or cnp.PyArray_SIZE(target) == 0:
        raise ValueError("neither array may be empty")
    return 0


cdef SplineOptions spline_options(ndarray source, ndarray target, int mode, double cval, bint snaps) except *:
    """Check the mode, and return the options for these arrays."""
    if not 0 <= mode <= ENDS_SHARED:
        raise ValueError("the mode is out of range")
    return SplineOptions(mode, cval, snaps, source.descr.kind == c'b', target.descr.kind == c'b', NULL)


cdef int read_cuts(tuple given, View* source, View* target, Cuts* cuts) except -1:
    """Read the fields of a `SourceCut` and of a `TargetCut` for each axis but the channels'."""
    cdef int axis
    for axis in range(source.ndim - 1):
        missing, split, near, far = given[0][axis]
        cuts.source[axis] = SourceCut(max(missing, 0), split, near, far)
    for axis in range(target.ndim - 1):
        start, missing = given[1][axis]
        cuts.target[axis] = TargetCut(start, missing)
    return 0


cdef void plan_sampler(
    Sampler* sampler, Context* context, View* source, View* target, int order, SplineOptions* options
) noexcept nogil:
    """Note the arrays' layout, and choose how values enter and leave the scratch rows."""
    cdef Window window = Window(0, 0, MIRROR if options.mode > CONSTANT else <Mode> options.mode, True)
    cdef int axis
    for axis in range(source.ndim):
        sampler.axes[axis] = Axis(source.shape[axis], source.strides[axis], 0, window, axis)
    for axis in range(target.ndim):
        sampler.target_shape[axis], sampler.target_strides[axis] = target.shape[axis], target.strides[axis]
    if options.cuts != NULL:
        sampler.cuts = options.cuts[0]
    else:
        memset(sampler.cuts.source, 0, source.ndim * sizeof(SourceCut))
        memset(sampler.cuts.target, 0, target.ndim * sizeof(TargetCut))
    sampler.kernels = interpolation_kernels(context).bspline
    sampler.source_kind, sampler.size = source.kind, size_of(source.kind)
    sampler.channels, sampler.mode, sampler.cval = source.shape[source.ndim - 1], options.mode, options.cval
    sampler.foreign, sampler.swapped = source.swapped or not source.aligned, source.swapped
    sampler.copies = order == 0 and source.kind == target.kind and (
        options.boolean_source == options.boolean_target
    )
    sampler.gather = sampler.kernels.gather[sampler.size]
    sampler.load = sampler.finish = NULL
    if source.kind != F64:
        sampler.load = context.convert.load[<int> source.kind][1]
    if options.boolean_target:
        sampler.finish = sampler.kernels.finish_boolean
    elif target.kind != F64:
        sampler.finish = sampler.kernels.finish[<int> target.kind]
    sampler.work_size = sampler.size if sampler.copies else 8
    cdef double converted = options.cval
    if sampler.copies and sampler.finish != NULL:
        sampler.finish(&options.cval, &converted, 1)
        sampler.load = sampler.finish = NULL
    memcpy(sampler.constant, &converted, 8)


cdef RowCodec target_writer(Sampler* sampler, View* target, int along) noexcept nogil:
    """Return the codec that stores scratch rows along one axis of the target."""
    cdef Py_ssize_t size = size_of(target.kind), step = target.strides[along]
    cdef Py_ssize_t channels = sampler.channels, channel_step = target.strides[target.ndim - 1]
    cdef bint packed = target.aligned and not target.swapped and step == channels * size and (
        channels == 1 or channel_step == size
    )
    return RowCodec(
        step, channel_step, channels, size, sampler.work_size, target.swapped, packed, sampler.finish, F64
    )


cdef inline double whole_periods(double distance, double period) noexcept nogil:
    return period * <Py_ssize_t> (distance / period) if distance >= period else 0


cdef double fold_coordinate(double at, Py_ssize_t length, int mode) noexcept nogil:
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
        return fold_coordinate(fmod(at, period), length, mode)
    if at > 0:
        at -= whole_periods(at, period)
        return at if at < length else period - at - (mode == REFLECT)
    if mode == MIRROR:
        at += whole_periods(-at, period)
        return at + period if at <= -last else -at
    if mode == REFLECT:
        at += whole_periods(-at, period) if at < -period else 0
        return at + period if at < -length else max(-at, 1e-15) - 1
    return at + (whole_periods(-1 - at if mode == WRAP else -at, period) + period)


cdef void copy_native(Sampler* sampler, char* source, char* target, Py_ssize_t count) noexcept nogil:
    """Copy so many neighbouring elements of the source in native byte order."""
    cdef Py_ssize_t flip = sampler.size - 1 if sampler.swapped else 0, i
    for i in range(count * sampler.size):
        target[i] = source[i ^ flip]


cdef void load_elements(
    Sampler* sampler, char* source, Py_ssize_t* offsets, Py_ssize_t count, char* raw, char* row
) noexcept nogil:
    """Load the elements at these offsets into a scratch row."""
    cdef char* elements = row if sampler.load == NULL else raw
    cdef Py_ssize_t i
    if sampler.foreign:
        for i in range(count):
            copy_native(sampler, source + offsets[i], elements + i * sampler.size, 1)
    elif count:
        sampler.gather(source, offsets, elements, count)
    if count and sampler.load != NULL:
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
    """Store a scratch row, which may be changed, as so many pixels from `target` on."""
    cdef Tile tile
    tile.start, tile.pixels = 0, pixels
    write_row(codec, &tile, row, raw, target)
