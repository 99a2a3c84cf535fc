"""Makes single outputs of a warp in float64, for any coordinates, sizes and values."""

from libc.math cimport isfinite
from libc.stdint cimport uint16_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.borders cimport CONSTANT, Mode, border_index
from fastops._kernels.core.micro.convert cimport F32, F64, U8, Type
from fastops._kernels.pixels.batches cimport Batch
from fastops._kernels.pixels.micro.warp cimport (
    AFFINE, FLOAT32_MAPS, FLOAT64_MAPS, MOST_TAPS, ROWS_AHEAD, Map, MapKind, bytes_ahead,
)
from fastops._kernels.pixels.warp cimport WarpImage, WarpPlan
from fastops._kernels.simd.prefetch cimport prefetch


cdef enum:
    DOUBLES_RUN = 64  # outputs that are placed before any is blended, as short chains overlap better

# A coordinate this near a whole number, or for "nearest" a half, is taken to be on it: cos(90 degrees) is
# not quite 0. It is 16 times the rounding of the vector loops.
cdef double SNAP = 1.0 / (1 << 28)
cdef double FARTHEST = 4e18  # where coordinates are clamped, so that they fit an index

cdef struct Place:  # of an output of float64
    char* window  # its first pixel if it lies inside, the constant if it sees only that, and otherwise NULL
    double x, y  # the fractions

cdef struct AxisWindow:
    Py_ssize_t index[<int> MOST_TAPS]  # -1 for the constant
    double weights[<int> MOST_TAPS]


cdef inline void map_point(
    MapKind kind, Map* map, Py_ssize_t row, Py_ssize_t column, double* x, double* y
) noexcept nogil:
    cdef double* m = map.matrix
    cdef double depth
    if kind == FLOAT32_MAPS:
        x[0] = (<float*> (map.x + row * map.x_step))[column]
        y[0] = (<float*> (map.y + row * map.y_step))[column]
    elif kind == FLOAT64_MAPS:
        x[0] = (<double*> (map.x + row * map.x_step))[column]
        y[0] = (<double*> (map.y + row * map.y_step))[column]
    else:
        x[0], y[0] = m[0] * column + (m[1] * row + m[2]), m[3] * column + (m[4] * row + m[5])
        if kind != AFFINE:
            depth = m[6] * column + (m[7] * row + m[8])
            x[0], y[0] = x[0] / depth, y[0] / depth


cdef inline double fraction_past(double x, Py_ssize_t whole) noexcept nogil:
    return (x - whole) * (x - whole >= SNAP)


cdef inline void weigh_taps(double t, int taps, double* weights) noexcept nogil:
    cdef double bend = 0.5 * t * (t - 1)
    if taps == 4:
        weights[0], weights[1] = bend * (1 - t), 1 - t + bend * (3 * t - 2)
        weights[2], weights[3] = t + bend * (1 - 3 * t), bend * t
    else:
        weights[0], weights[1] = 1 - t, t


cdef void place_window(double x, int taps, Py_ssize_t length, Mode mode, AxisWindow* window) noexcept nogil:
    """Find the taps around a finite coordinate, and their weights."""
    x = min(max(x, -FARTHEST), FARTHEST)
    cdef double shifted = x + (SNAP + 0.5 * (taps == 1))
    cdef Py_ssize_t whole = <Py_ssize_t> shifted
    cdef int k
    whole -= whole > shifted
    weigh_taps(fraction_past(x, whole), taps, window.weights)
    for k in range(taps):
        window.index[k] = border_index(whole + k - (taps == 4), length, mode)


cdef inline double by_differences(double* values, Py_ssize_t step, double* weights, int taps) noexcept nogil:
    """Interpolate by differences from the tap before the coordinate, which keeps a plateau exactly."""
    cdef int centre = taps == 4, k
    cdef double total = values[centre * step]
    for k in range(taps):
        if k != centre:
            total += weights[k] * (values[k * step] - values[centre * step])
    return total


cdef inline double weighted_mean(double* values, double* weights, int taps) noexcept nogil:
    """Interpolate so that a plateau is kept, an infinity stays one, and no tap of weight 0 counts."""
    cdef double total = by_differences(values, 1, weights, taps)
    cdef int k
    if not isfinite(total):
        total = 0
        for k in range(taps):
            total += weights[k] * values[k] if weights[k] != 0 else 0
    return total


cdef inline char* pixel_at(WarpImage* image, Py_ssize_t y, Py_ssize_t x) noexcept nogil:
    if x < 0 or y < 0:
        return image.fill
    return image.map.source + y * image.plan.source.step + x * image.plan.source.pixel


cdef inline double value_of(char* pixel, Py_ssize_t c, Type kind) noexcept nogil:
    if kind == F32 or kind == F64:
        return (<float*> pixel)[c] if kind == F32 else (<double*> pixel)[c]
    return (<uint8_t*> pixel)[c] if kind == U8 else (<uint16_t*> pixel)[c]


cdef inline void store_value(char* pixel, Py_ssize_t c, Type kind, double value) noexcept nogil:
    if kind == F64:
        (<double*> pixel)[c] = value
    elif kind == F32:
        (<float*> pixel)[c] = <float> value
    elif kind == U8:
        (<uint8_t*> pixel)[c] = <uint8_t> (min(max(value, 0.0), 255.0) + 0.5)
    else:
        (<uint16_t*> pixel)[c] = <uint16_t> (min(max(value, 0.0), 65535.0) + 0.5)


cdef void interpolate_exactly(WarpImage* image, AxisWindow* x, AxisWindow* y, char* out) noexcept nogil:
    cdef double values[<int> MOST_TAPS]
    cdef double rows[<int> MOST_TAPS]
    cdef Py_ssize_t c
    cdef int taps = image.plan.taps, r, k
    rows[0] = rows[1] = values[0] = values[1] = 0
    for c in range(image.plan.source.channels):
        for r in range(taps):
            for k in range(taps):
                values[k] = value_of(pixel_at(image, y.index[r], x.index[k]), c, image.plan.kind)
            rows[r] = weighted_mean(values, x.weights, taps)
        store_value(out, c, image.plan.kind, weighted_mean(rows, y.weights, taps))


cdef void warp_exactly(WarpImage* image, Py_ssize_t row, Py_ssize_t left, Py_ssize_t count) noexcept nogil:
    """Make `count` outputs of a row. One whose coordinate is not finite gets the constant."""
    cdef WarpPlan* plan = image.plan
    cdef AxisWindow across, down
    cdef Py_ssize_t column
    cdef double x, y
    cdef char* out
    for column in range(left, left + count):
        out = image.target + row * plan.target.step + column * plan.target.pixel
        map_point(plan.map_kind, &image.map, row, column, &x, &y)
        if not (isfinite(x) and isfinite(y)):
            memcpy(out, image.fill, plan.target.pixel)
            continue
        place_window(x, plan.taps, plan.source.width, plan.mode, &across)
        place_window(y, plan.taps, plan.source.height, plan.mode, &down)
        if plan.taps == 1:
            memcpy(out, pixel_at(image, down.index[0], across.index[0]), plan.target.pixel)
        else:
            interpolate_exactly(image, &across, &down, out)


cdef inline void place_doubles(
    MapKind kind, WarpImage* image, Py_ssize_t row, Py_ssize_t left, Py_ssize_t count, Place* places
) noexcept nogil:
    cdef Batch source = image.plan.source
    cdef Map map = image.map
    cdef double width = source.width, height = source.height, x, y
    cdef Py_ssize_t before = image.plan.taps == 4, i, column, line
    cdef double first = before, after = 1 + before, end_x = width - after, end_y = height - after
    cdef bint constant = image.plan.mode == CONSTANT
    cdef double matrix[9]
    if kind == AFFINE:  # a copy, which no store can change
        map.matrix = <double*> memcpy(matrix, map.matrix, sizeof(matrix))
    for i in range(count):
        map_point(kind, &map, row, left + i, &x, &y)
        if first <= x and x + SNAP < end_x and first <= y and y + SNAP < end_y:
            column, line = <Py_ssize_t> (x + SNAP), <Py_ssize_t> (y + SNAP)
            places[i].window = map.source + (line - before) * source.step + (column - before) * source.pixel
            places[i].x, places[i].y = fraction_past(x, column), fraction_past(y, line)
        elif constant and not (-after < x < width + first and -after < y < height + first):
            places[i].window = image.fill
        else:
            places[i].window = NULL


cdef inline bint blend_doubles(
    Place* place, Py_ssize_t step, int taps, Py_ssize_t channels, double* out
) noexcept nogil:
    """Interpolate one pixel. Return whether it is finite."""
    cdef double across[<int> MOST_TAPS]
    cdef double down[<int> MOST_TAPS]
    cdef double rows[<int> MOST_TAPS]
    cdef double doubt = 0, value
    cdef Py_ssize_t c
    cdef int r
    weigh_taps(place.x, taps, across)
    weigh_taps(place.y, taps, down)
    for c in range(channels):
        for r in range(taps):
            rows[r] = by_differences(<double*> (place.window + r * step) + c, channels, across, taps)
        out[c] = value = by_differences(rows, 1, down, taps)
        doubt = doubt + value if c else value
    return isfinite(doubt)


cdef inline void blend_run(
    WarpImage* image, Place* places, Py_ssize_t row, Py_ssize_t left, Py_ssize_t count, int taps,
    Py_ssize_t channels,
) noexcept nogil:
    cdef double* out = <double*> (image.target + row * image.plan.target.step) + left * channels
    cdef char* fill = image.fill
    cdef Py_ssize_t step = image.plan.source.step, below = ROWS_AHEAD * image.plan.target.step, i, c
    cdef Py_ssize_t later = bytes_ahead(image.plan.map_kind, &image.map, step, image.plan.source.pixel)
    for i in range(count):
        prefetch(<char*> (<size_t> places[i].window + later))
        prefetch(<char*> out + below)
        if places[i].window == fill:
            for c in range(channels):
                out[c] = (<double*> fill)[c]
        elif places[i].window == NULL or not blend_doubles(&places[i], step, taps, channels, out):
            warp_exactly(image, row, left + i, 1)
        out += channels


cdef void warp_doubles(WarpImage* image, Py_ssize_t row, Py_ssize_t left, Py_ssize_t count) noexcept nogil:
    """Do as `warp_exactly` for float64, and leave to it only edges and results that are not finite."""
    cdef Py_ssize_t channels = image.plan.source.channels, some
    cdef Place places[<int> DOUBLES_RUN]
    while count:
        some = min(count, <Py_ssize_t> DOUBLES_RUN)
        if image.plan.map_kind == AFFINE:
            place_doubles(AFFINE, image, row, left, some, places)
        else:
            place_doubles(image.plan.map_kind, image, row, left, some, places)
        if image.plan.taps == 4:
            blend_run(image, places, row, left, some, 4, channels)
        elif channels == 1:
            blend_run(image, places, row, left, some, 2, 1)
        elif channels == 3:
            blend_run(image, places, row, left, some, 2, 3)
        else:
            blend_run(image, places, row, left, some, 2, channels)
        left, count = left + some, count - some
