"""Makes single outputs of a warp in float64, for any coordinates, sizes and values."""

from libc.math cimport isfinite
from libc.stdint cimport int32_t, uint16_t, uint8_t
from libc.string cimport memcpy

from fastops._kernels.core.borders cimport Mode, border_index
from fastops._kernels.core.micro.convert cimport F32, F64, U8
from fastops._kernels.pixels.micro.warp cimport AFFINE, FLOAT32_MAPS, FLOAT64_MAPS, MOST_TAPS, Map, MapKind
from fastops._kernels.pixels.warp cimport WarpImage, WarpPlan


ctypedef fused stored:
    uint8_t
    uint16_t
    float
    double

# A coordinate this near a whole number, or for "nearest" a half, is taken to be on it: cos(90 degrees) is
# not quite 0. It is 16 times the rounding of the vector loops.
cdef double SNAP = 1.0 / (1 << 28)
cdef double FARTHEST = 4e18  # where coordinates are clamped, so that they fit an index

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


cdef inline void place_window(
    double x, int taps, Py_ssize_t length, Mode mode, AxisWindow* window
) noexcept nogil:
    """Find the taps around a finite coordinate, and their weights."""
    x = min(max(x, -FARTHEST), FARTHEST)
    cdef double shifted = x + (SNAP + 0.5 * (taps == 1))
    cdef Py_ssize_t whole = <Py_ssize_t> shifted
    whole -= whole > shifted
    cdef double t = x - whole if x - whole >= SNAP else 0, bend = 0.5 * t * (t - 1)
    cdef int k
    for k in range(taps):
        window.index[k] = border_index(whole + k - (taps == 4), length, mode)
    if taps == 2:
        window.weights[0], window.weights[1] = 1 - t, t
    elif taps == 4:
        window.weights[0], window.weights[1] = bend * (1 - t), 1 - t + bend * (3 * t - 2)
        window.weights[2], window.weights[3] = t + bend * (1 - 3 * t), bend * t


cdef inline double weighted_mean(double* values, double* weights, int taps) noexcept nogil:
    """Interpolate so that a plateau is kept, an infinity stays one, and no tap of weight 0 counts."""
    cdef int centre = taps == 4, k
    cdef double total = values[centre]
    for k in range(taps):
        if k != centre:
            total += weights[k] * (values[k] - values[centre])
    if not isfinite(total):
        total = 0
        for k in range(taps):
            total += weights[k] * values[k] if weights[k] != 0 else 0
    return total


cdef inline char* pixel_at(WarpImage* image, Py_ssize_t y, Py_ssize_t x) noexcept nogil:
    if x < 0 or y < 0:
        return image.fill
    return image.source + y * image.plan.source.step + x * image.plan.source.pixel


cdef inline void interpolate_exactly(
    WarpImage* image, AxisWindow* x, AxisWindow* y, int taps, stored* out
) noexcept nogil:
    cdef stored* pixels[<int> MOST_TAPS][<int> MOST_TAPS]
    cdef double values[<int> MOST_TAPS]
    cdef double rows[<int> MOST_TAPS]
    cdef double value
    cdef Py_ssize_t c
    cdef int r, k
    for r in range(taps):
        for k in range(taps):
            pixels[r][k] = <stored*> pixel_at(image, y.index[r], x.index[k])
    rows[0] = rows[1] = 0
    for c in range(image.plan.source.channels):
        for r in range(taps):
            for k in range(taps):
                values[k] = pixels[r][k][c]
            rows[r] = weighted_mean(values, x.weights, taps)
        value = weighted_mean(rows, y.weights, taps)
        if stored is float or stored is double:
            out[c] = <stored> value
        else:
            out[c] = <stored> <int32_t> (min(max(value, 0.0), <double> <stored> -1) + 0.5)


cdef inline void warp_run(
    WarpImage* image, Py_ssize_t row, Py_ssize_t left, Py_ssize_t count, int taps, stored* _
) noexcept nogil:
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
        place_window(x, taps, plan.source.width, plan.mode, &across)
        place_window(y, taps, plan.source.height, plan.mode, &down)
        if taps == 1:
            memcpy(out, pixel_at(image, down.index[0], across.index[0]), plan.target.pixel)
        else:
            interpolate_exactly(image, &across, &down, taps, <stored*> out)


cdef void warp_exactly(WarpImage* image, Py_ssize_t row, Py_ssize_t left, Py_ssize_t count) noexcept nogil:
    """Make `count` outputs of a row. One whose coordinate is not finite gets the constant."""
    cdef int taps = image.plan.taps
    if taps == 1 or image.plan.kind == U8:
        warp_run(image, row, left, count, taps, <uint8_t*> NULL)
    elif image.plan.kind == F32:
        warp_run(image, row, left, count, taps, <float*> NULL)
    elif image.plan.kind != F64:
        warp_run(image, row, left, count, taps, <uint16_t*> NULL)
    elif taps == 2:
        warp_run(image, row, left, count, 2, <double*> NULL)
    else:
        warp_run(image, row, left, count, 4, <double*> NULL)
