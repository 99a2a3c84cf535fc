"""B-splines along one axis, in float64: their weights, weighted sums of rows, and the prefilter."""

from libc.math cimport INFINITY, NAN, copysign, fabs, fma
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t

from fastops._kernels.core.borders cimport MIRROR, WRAP
from fastops._kernels.core.micro.convert cimport F32, F64, I16, I32, I64, I8, U16, U32, U64, U8, Convert, Type
from fastops._kernels.core.micro.dtypes cimport number
from fastops._kernels.interpolation.micro.bspline cimport (
    CONSECUTIVE, GROUP, MOST_TAPS, NEAR, SCATTERED, BlendRows, Continuation, GatherElements, LocateTaps,
    ResampleRow, SplineKernels, TapTable,
)
from fastops._kernels.interpolation.micro.bspline_orders cimport Five, Four, One, Six, Three, Two, tap_count
from fastops._kernels.simd.compare cimport vchoose, vwithin
from fastops._kernels.simd.gather cimport DOUBLES, vfloor, vload_each, vload_near
from fastops._kernels.simd.plateaus cimport snap, vsnap
from fastops._kernels.simd.vector cimport HAS_FMA, Vec, splat, vfma, vload, vload_as, vstore


ctypedef fused element:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef double NEGLIGIBLE = 1e-24  # a power of a pole, below which a sample no longer moves a line's end
cdef double BELOW_HALF = 0.49999999999999994  # adding 0.5 itself would round odd numbers from 2**52 on up


cdef void locate(
    double* coordinates, Py_ssize_t count, double length, double stride, double* offsets, double* weights,
    Py_ssize_t pitch, tap_count* _,
) noexcept nogil:
    """Set weights[t * pitch + x] to the weight of tap t at coordinates[x], by de Boor's recurrence.

    offsets[x] grows by `stride` times the first tap's index, by infinity if the coordinate lies outside
    `length`, and by NaN if only a tap does. It works on whole vectors.
    """
    cdef int order = sizeof(tap_count) - 1, degree, t
    cdef Py_ssize_t x = 0
    cdef Vec[double] at, knot, part, share, carried, first, zero = splat(0.0)
    cdef Vec[double] basis[MOST_TAPS]
    while x < count:
        at = vload(coordinates + x)
        knot = vfloor(at if order % 2 else at + splat(0.5))
        part = at - knot if order % 2 else at - knot + splat(0.5)
        basis[0] = splat(1.0)
        for degree in range(1, order + 1):
            carried = zero
            for t in range(degree):
                share = basis[t] * splat(1.0 / degree)
                basis[t] = vfma(splat(<double> (t + 1)) - part, share, carried)
                carried = (part + splat(<double> (degree - t - 1))) * share
            basis[degree] = carried
        for t in range(order + 1):
            vstore(weights + t * pitch + x, basis[t])
        first = knot - splat(<double> (order // 2))
        first = vchoose(vwithin(first, zero, splat(length - 1 - order)), first, splat(<double> NAN))
        first = vchoose(vwithin(at, zero, splat(length - 1)), first, splat(<double> INFINITY))
        vstore(offsets + x, vfma(first, splat(stride), vload(offsets + x)))
        x += DOUBLES


cdef inline Vec[double] load_tap(double* line, int32_t* places, int32_t low, int kind) noexcept nogil:
    if kind == CONSECUTIVE:
        return vload(line + places[0])
    return vload_each(line, places) if kind == SCATTERED else vload_near(line, places, low)


cdef inline Vec[double] sum_taps(
    double* line, TapTable* taps, Py_ssize_t x, int32_t low, int kind, Py_ssize_t count
) noexcept nogil:
    """Return the vector of outputs from x on, whose group is CONSECUTIVE, SCATTERED or NEAR."""
    cdef Vec[double] first = load_tap(line, taps.places + x, low, kind)
    cdef Vec[double] last = first
    cdef Vec[double] total = vfma(vload(taps.weights + x), first, splat(0.0))
    cdef Py_ssize_t t
    for t in range(1, count):
        last = load_tap(line + t * taps.step, taps.places + x, low, kind)
        total = vfma(vload(taps.weights + t * taps.pitch + x), last, total)
    if taps.damping == 0:
        return total
    return vsnap(total, first, last, splat(taps.damping))


cdef void resample(
    double* line, TapTable* given, double* out, Py_ssize_t count, tap_count* _
) noexcept nogil:
    """Make the outputs that a `TapTable` describes, in whole groups. It may read NEAR elements past a tap."""
    cdef TapTable taps = given[0]  # a copy stays in registers
    cdef Py_ssize_t x = 0
    cdef int32_t low
    while x < count:
        low = taps.lows[<size_t> x // GROUP]
        if low >= 0:
            vstore(out + x, sum_taps(line, &taps, x, low, NEAR, sizeof(tap_count)))
        elif low == CONSECUTIVE:
            vstore(out + x, sum_taps(line, &taps, x, low, CONSECUTIVE, sizeof(tap_count)))
        else:
            vstore(out + x, sum_taps(line, &taps, x, low, SCATTERED, sizeof(tap_count)))
        x += DOUBLES


cdef inline Vec[double] widened(number* source) noexcept nogil:
    cdef double zero = 0
    cdef double values[GROUP]
    cdef int lane
    if number is uint8_t or number is uint16_t or number is float or number is double:
        return vload_as(source, zero)
    else:
        for lane in range(<int> DOUBLES):
            values[lane] = <double> source[lane]
        return vload(&values[0])


cdef inline void blend_vectors(
    number** rows, double* weights, Py_ssize_t terms, bint adds, double* out, Py_ssize_t x, int vectors,
    number* first, double damping,
) noexcept nogil:
    cdef Vec[double] totals[4]
    cdef Py_ssize_t i, j
    for j in range(vectors):
        totals[j] = vload(out + x + j * DOUBLES) if adds else splat(0.0)
    for i in range(terms):
        for j in range(vectors):
            totals[j] = vfma(splat(weights[i]), widened(rows[i] + x + j * DOUBLES), totals[j])
    if damping != 0:
        for j in range(vectors):
            i = x + j * DOUBLES
            totals[j] = vsnap(totals[j], widened(first + i), widened(rows[terms - 1] + i), splat(damping))
    for j in range(vectors):
        vstore(out + x + j * DOUBLES, totals[j])


cdef void blend(
    number** rows, double* weights, Py_ssize_t terms, bint adds, double* out, Py_ssize_t count, number* first,
    double damping,
) noexcept nogil:
    """Store in out[x], or with `adds` add to it, the sum of weights[i] * rows[i][x], for any count.

    A `damping` other than 0 says that this completes a mean, whose first row was `first`. See plateaus.pxd.
    """
    cdef Py_ssize_t x = 0, i
    cdef double total
    while x + 4 * DOUBLES <= count:
        blend_vectors(rows, weights, terms, adds, out, x, 4, first, damping)
        x += 4 * DOUBLES
    while x + DOUBLES <= count:
        blend_vectors(rows, weights, terms, adds, out, x, 1, first, damping)
        x += DOUBLES
    while x < count:
        total = out[x] if adds else 0
        for i in range(terms):
            total += weights[i] * <double> rows[i][x]
        if damping != 0:
            total = snap(total, <double> first[x], damping, first[x] == rows[terms - 1][x])
        out[x] = total
        x += 1


cdef void gather(char* source, Py_ssize_t* offsets, element* out, Py_ssize_t count) noexcept nogil:
    """Set out[x] to the element that lies offsets[x] bytes from `source`."""
    cdef Py_ssize_t x = 0, j
    while x + 8 <= count:
        for j in range(8):
            out[x + j] = (<element*> (source + offsets[x + j]))[0]
        x += 8
    for j in range(x, count):
        out[j] = (<element*> (source + offsets[j]))[0]


cdef void finish(double* source, number* out, Py_ssize_t count) noexcept nogil:
    """Convert to the target's type. Integers round halves away from zero and saturate; a NaN gives 0."""
    cdef bint signed_type = <number> -1 < 0
    cdef uint64_t largest = <uint64_t> -1 >> (64 - 8 * sizeof(number) + signed_type)
    cdef double top = <double> largest, bottom = -top - 1 if signed_type else 0, half = BELOW_HALF, value
    cdef Py_ssize_t x
    for x in range(count):
        if number is float or number is double:
            out[x] = <number> source[x]
        else:
            value = source[x] + (copysign(half, source[x]) if signed_type else half)
            if signed_type:
                value = value if value == value else 0
            value = value if value > bottom else bottom
            if sizeof(number) == 8:  # `top` is one more than the type holds
                out[x] = <number> value if value < top else <number> largest
            else:
                value = value if value < top else top
                out[x] = <number> value


cdef void finish_boolean(double* source, uint8_t* out, Py_ssize_t count) noexcept nogil:
    """Truncate to booleans, except that a one that has lost its last digits is still true."""
    cdef Py_ssize_t x
    for x in range(count):
        out[x] = fabs(source[x]) > 1 - 1e-12


cdef void start_sweep(
    double* lines, Py_ssize_t step, Py_ssize_t count, double pole, Continuation* continuation
) noexcept nogil:
    """Set the first row to what the recursion would have reached over the line's endless continuation."""
    cdef Py_ssize_t term, x, done, width
    cdef double power
    cdef double totals[64]
    cdef double* first
    cdef double* row
    for done in range(0, count, 64):
        width, first, power = min(64, count - done), lines + done, 1
        for x in range(width):
            totals[x] = 0
        for term in range(continuation.count):
            row, power = first + continuation.rows[term] * step, power * pole
            for x in range(width):
                totals[x] += power * (row[x] - first[x])
            if fabs(power) < NEGLIGIBLE:
                break
        for x in range(width):
            first[x] += totals[x] * ((1 - pole) / (1 - power))


cdef void turn_sweep(
    double* end, Py_ssize_t step, Py_ssize_t count, double pole, Continuation* continuation
) noexcept nogil:
    """Make the last row final, which follows from the result having the line's symmetry.

    In REFLECT that row equals the one beyond it, so the recursion leaves it as it is.
    """
    cdef Py_ssize_t x
    if continuation.mode == WRAP:
        start_sweep(end, -step, count, pole, continuation)
    elif continuation.mode == MIRROR:
        for x in range(count):
            end[x] += (end[x - step] - end[x]) * (pole / (1 + pole))


cdef inline double advanced(double before, double value, double pole) noexcept nogil:
    """Return one step of the recursion, rounded as in the vectors."""
    return fma(pole, before - value, value) if HAS_FMA else pole * (before - value) + value


cdef inline void sweep_held(
    double* row, Py_ssize_t steps, Py_ssize_t step, double pole, int vectors
) noexcept nogil:
    """Run the recursion down a few columns, whose last results stay in registers."""
    cdef Vec[double] held[4]
    cdef Vec[double] value
    cdef Py_ssize_t _, j
    for j in range(vectors):
        held[j] = vload(row + j * DOUBLES)
    for _ in range(steps):
        row += step
        for j in range(vectors):
            value = vload(row + j * DOUBLES)
            held[j] = vfma(splat(pole), held[j] - value, value)
            vstore(row + j * DOUBLES, held[j])


cdef void sweep(double* row, Py_ssize_t steps, Py_ssize_t step, Py_ssize_t count, double pole) noexcept nogil:
    cdef Py_ssize_t _, x
    cdef double held = row[0]
    if count == 1:
        for _ in range(steps):
            row += step
            held = advanced(held, row[0], pole)
            row[0] = held
    elif count == 2 * DOUBLES:
        sweep_held(row, steps, step, pole, 2)
    elif count == 4 * DOUBLES:
        sweep_held(row, steps, step, pole, 4)
    else:
        for _ in range(steps):
            x = 0
            while x + DOUBLES <= count:
                sweep_held(row + x, 1, step, pole, 1)
                x += DOUBLES
            row += step
            while x < count:
                row[x] = advanced(row[x - step], row[x], pole)
                x += 1


cdef void recurse(
    double* lines, Py_ssize_t length, Py_ssize_t step, Py_ssize_t count, double pole,
    Continuation* continuation, Py_ssize_t start, Py_ssize_t end,
) noexcept nogil:
    """Apply one pole of Unser's prefilter, in place, down `count` columns of two or more rows `step` apart.

    It takes length - 1 steps down and as many back up, of which this call makes those from `start` to `end`.
    Each step is y[k] = x[k] + pole * (y[k - 1] - x[k]), which has a gain of 1 and keeps a constant exactly.
    """
    cdef Py_ssize_t turn = length - 1
    if start == 0:
        start_sweep(lines, step, count, pole, continuation)
    if start < turn:
        sweep(lines + start * step, min(end, turn) - start, step, count, pole)
    if start <= turn < end:
        turn_sweep(lines + turn * step, step, count, pole, continuation)
    if turn < end:
        start = max(start, turn)
        sweep(lines + (2 * turn - start) * step, end - start, -step, count, pole)


cdef SplineKernels bspline_table


cdef void register_order(tap_count* _) noexcept:
    bspline_table.locate[sizeof(tap_count) - 1] = <LocateTaps> locate[tap_count]
    bspline_table.resample[sizeof(tap_count) - 1] = <ResampleRow> resample[tap_count]


cdef void register_bspline(Type kind, number* _) noexcept:
    bspline_table.blend[<int> kind] = <BlendRows> blend[number]
    bspline_table.finish[<int> kind] = <Convert> finish[number]


register_order(<One*> NULL)
register_order(<Two*> NULL)
register_order(<Three*> NULL)
register_order(<Four*> NULL)
register_order(<Five*> NULL)
register_order(<Six*> NULL)
register_bspline(U8, <uint8_t*> NULL)
register_bspline(I8, <int8_t*> NULL)
register_bspline(U16, <uint16_t*> NULL)
register_bspline(I16, <int16_t*> NULL)
register_bspline(U32, <uint32_t*> NULL)
register_bspline(I32, <int32_t*> NULL)
register_bspline(U64, <uint64_t*> NULL)
register_bspline(I64, <int64_t*> NULL)
register_bspline(F32, <float*> NULL)
register_bspline(F64, <double*> NULL)
bspline_table.gather[1] = <GatherElements> gather[uint8_t]
bspline_table.gather[2] = <GatherElements> gather[uint16_t]
bspline_table.gather[4] = <GatherElements> gather[uint32_t]
bspline_table.gather[8] = <GatherElements> gather[uint64_t]
bspline_table.finish_boolean = <Convert> finish_boolean
bspline_table.recurse = recurse
