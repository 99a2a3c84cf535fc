"""Sums, products and extremes of the rows or columns of a float32 matrix.

Sums and products are kept in float64, so they neither drift nor overflow on the way. An extreme is NaN if any
of its values is. The loops over columns carry nothing from one to the next, and the compiler vectorizes them.
"""

from cython cimport floating
from libc.math cimport INFINITY, NAN, fabs, sqrt
from libc.stdint cimport int32_t, int64_t

from fastops._kernels.nn.micro.reduce cimport (
    FOLD_COLUMNS, FOLD_MAGNITUDES, FOLD_MAXIMUM, FOLD_MINIMUM, FOLD_PRODUCT, FOLD_SQUARES, FOLD_SUM, Fold,
    FoldArgs, ReduceKernels,
)
from fastops._kernels.simd.compare cimport Mask, vany_within, vboth, vchoose, vwithin
from fastops._kernels.simd.masked cimport load, splatf, store
from fastops._kernels.simd.order cimport vany_nan, vextreme, vload_once
from fastops._kernels.simd.vector cimport (
    FLOATS, Vec, lanes, splat, vfma, vlargest, vload, vload_as, vmax, vmin, vstore,
)


cdef enum:
    FOLD_CHAINS = 4  # vectors whose totals do not wait for each other
    LEAST_FOLDED_ROW = 8  # values that repay adding up a vector's lanes
    LONGEST_SEARCHED_ROW = 1 << 24  # whose places are exact in float32
    FOLD_ROWS = 4  # that are taken in for each load and store of the columns' totals
    FOLD_NARROW = 128  # columns; with fewer, several rows are taken as one


cdef inline double fold_start(Fold fold) noexcept nogil:
    if fold == FOLD_MAXIMUM or fold == FOLD_MINIMUM:
        return -INFINITY if fold == FOLD_MAXIMUM else INFINITY
    return fold == FOLD_PRODUCT


cdef inline Fold fold_of_totals(Fold fold) noexcept nogil:
    """Return the fold that joins the totals of parts."""
    return FOLD_SUM if fold == FOLD_SQUARES or fold == FOLD_MAGNITUDES else fold


cdef inline floating fold_value(floating total, floating value, Fold fold) noexcept nogil:
    if fold == FOLD_MAXIMUM:
        total = value if value > total else total
    elif fold == FOLD_MINIMUM:
        total = value if value < total else total
    elif fold == FOLD_PRODUCT:
        return total * value
    elif fold == FOLD_SQUARES:
        return total + value * value
    else:
        return total + (<floating> fabs(value) if fold == FOLD_MAGNITUDES else value)
    return value if value != value else total


cdef inline Vec[double] fold_vector(Vec[double] total, Vec[double] value, Fold fold) noexcept nogil:
    if fold == FOLD_PRODUCT:
        return total * value
    if fold == FOLD_SQUARES:
        return vfma(value, value, total)
    if fold == FOLD_MAGNITUDES:
        return total + vmax(value, splat(<double> 0) - value)
    return total + value


cdef inline double total_of_row(float* row, Py_ssize_t length, Fold fold) noexcept nogil:
    """Return the sum or product of contiguous values."""
    cdef Vec[double] chains[FOLD_CHAINS]
    cdef double parts[FLOATS]
    cdef double zero = 0, total
    cdef Py_ssize_t width = lanes(zero), x = 0, j
    for j in range(FOLD_CHAINS):
        chains[j] = splat(fold_start(fold))
    while x + FOLD_CHAINS * width <= length:
        for j in range(FOLD_CHAINS):
            chains[j] = fold_vector(chains[j], vload_as(row + x + j * width, zero), fold)
        x += FOLD_CHAINS * width
    while x + width <= length:
        chains[0], x = fold_vector(chains[0], vload_as(row + x, zero), fold), x + width
    for j in range(FOLD_CHAINS // 2):
        chains[j] = fold_vector(chains[j], chains[j + FOLD_CHAINS // 2], fold_of_totals(fold))
    vstore(&parts[0], fold_vector(chains[0], chains[1], fold_of_totals(fold)))
    total = parts[0]
    for j in range(1, width):
        total = fold_value(total, parts[j], fold_of_totals(fold))
    for j in range(x, length):
        total = fold_value(total, <double> row[j], fold)
    return total


cdef inline Vec[float] better_of(Vec[float] a, Vec[float] b, bint largest) noexcept nogil:
    if largest:
        return vmax(a, b)
    return vmin(a, b)


cdef inline float extreme_of_row(float* row, Py_ssize_t length, bint largest) noexcept nogil:
    """Return the extreme of at least a vector of contiguous values.

    Their sum shows whether one may be NaN, which is cheaper than carrying NaNs through the comparisons.
    """
    cdef Vec[float] best[FOLD_CHAINS]
    cdef Vec[float] witness[FOLD_CHAINS]
    cdef Vec[float] value = vload(row + length - <int> FLOATS)
    cdef Py_ssize_t x = 0, j
    best[0] = witness[0] = value
    if length >= 2 * FOLD_CHAINS * FLOATS:
        for j in range(FOLD_CHAINS):
            best[j] = witness[j] = value
        while x + FOLD_CHAINS * FLOATS <= length:
            for j in range(FOLD_CHAINS):
                value = vload_once(row + x + j * FLOATS)
                best[j], witness[j] = better_of(best[j], value, largest), witness[j] + value
            x += FOLD_CHAINS * FLOATS
        for j in range(1, FOLD_CHAINS):
            best[0], witness[0] = better_of(best[0], best[j], largest), witness[0] + witness[j]
    while x + <int> FLOATS < length:
        value, x = vload(row + x), x + FLOATS
        best[0], witness[0] = better_of(best[0], value, largest), witness[0] + value
    if vany_nan(witness[0]):
        for x in range(length):
            if row[x] != row[x]:
                return row[x]
    return vlargest(best[0]) if largest else -vlargest(best[0] * splatf(-1))


cdef inline void fold_rows_as(FoldArgs args, Fold fold, floating zero) noexcept nogil:
    cdef bint in_vectors = args.spacing == 1 and args.length >= max(<int> FLOATS, LEAST_FOLDED_ROW)
    cdef Py_ssize_t y, x
    cdef floating total = zero
    cdef float* row
    for y in range(args.count):
        row = args.source + y * args.step
        if not in_vectors:
            total = <floating> (fabs(row[0]) if fold == FOLD_MAGNITUDES else row[0])
            total = total * total if fold == FOLD_SQUARES else total
            for x in range(1, args.length):
                total = fold_value(total, <floating> row[x * args.spacing], fold)
        elif floating is float:
            total = extreme_of_row(row, args.length, fold == FOLD_MAXIMUM)
        else:
            total = total_of_row(row, args.length, fold)
        if floating is double:
            total = sqrt(total) if args.root else total * args.scale
        args.out[y * args.spacing] = <float> total


cdef inline void fold_columns_as(FoldArgs args, Fold fold, floating zero) noexcept nogil:
    cdef floating totals[FOLD_COLUMNS]
    cdef floating total = zero
    cdef Py_ssize_t together = 1, y, x, i
    if args.count == args.step:
        together = max(min(FOLD_NARROW // args.count, args.length // (2 * FOLD_ROWS)), 1)
    cdef Py_ssize_t width = together * args.count, step = together * args.step, rows = args.length // together
    cdef float* row = args.source
    for x in range(width):
        totals[x] = <floating> fold_start(fold)
    for y in range(rows // FOLD_ROWS):
        for x in range(width):
            total = totals[x]
            for i in range(FOLD_ROWS):
                total = fold_value(total, <floating> row[i * step + x], fold)
            totals[x] = total
        row += FOLD_ROWS * step
    for y in range(rows % FOLD_ROWS + 1):  # the last holds what `together` leaves over
        for x in range(width if y < rows % FOLD_ROWS else args.length % together * args.count):
            totals[x] = fold_value(totals[x], <floating> row[y * step + x], fold)
    for i in range(1, together):
        for x in range(args.count):
            totals[x] = fold_value(totals[x], totals[i * args.count + x], fold_of_totals(fold))
    if args.root:
        for x in range(args.count):
            args.out[x] = <float> sqrt(totals[x])
    else:
        for x in range(args.count):
            args.out[x] = <float> (totals[x] * <floating> args.scale)


cdef void fold_rows(FoldArgs* args) noexcept nogil:
    """Reduce each row."""
    if args.fold == FOLD_MAXIMUM:
        fold_rows_as(args[0], FOLD_MAXIMUM, <float> 0)
    elif args.fold == FOLD_MINIMUM:
        fold_rows_as(args[0], FOLD_MINIMUM, <float> 0)
    elif args.fold == FOLD_PRODUCT:
        fold_rows_as(args[0], FOLD_PRODUCT, <double> 0)
    elif args.fold == FOLD_SQUARES:
        fold_rows_as(args[0], FOLD_SQUARES, <double> 0)
    elif args.fold == FOLD_MAGNITUDES:
        fold_rows_as(args[0], FOLD_MAGNITUDES, <double> 0)
    else:
        fold_rows_as(args[0], FOLD_SUM, <double> 0)


cdef void fold_columns(FoldArgs* args) noexcept nogil:
    """Reduce each of 1 to FOLD_COLUMNS columns."""
    if args.fold == FOLD_MAXIMUM:
        fold_columns_as(args[0], FOLD_MAXIMUM, <float> 0)
    elif args.fold == FOLD_MINIMUM:
        fold_columns_as(args[0], FOLD_MINIMUM, <float> 0)
    elif args.fold == FOLD_PRODUCT:
        fold_columns_as(args[0], FOLD_PRODUCT, <double> 0)
    elif args.fold == FOLD_SQUARES:
        fold_columns_as(args[0], FOLD_SQUARES, <double> 0)
    elif args.fold == FOLD_MAGNITUDES:
        fold_columns_as(args[0], FOLD_MAGNITUDES, <double> 0)
    else:
        fold_columns_as(args[0], FOLD_SUM, <double> 0)


cdef inline void fold_tap_vectors(
    float* source, Py_ssize_t taps, Py_ssize_t step, bint largest, float weight, float* out, int vectors,
    Py_ssize_t count,
) noexcept nogil:
    cdef Vec[float] total[FOLD_CHAINS]
    cdef Vec[float] value
    cdef Py_ssize_t tap, j
    for j in range(vectors):
        total[j] = splatf(-INFINITY if largest else 0)
    for tap in range(taps):
        for j in range(vectors):
            value = load(source + tap * step + j * FLOATS, count)
            if largest:
                total[j] = vextreme(total[j], value, True)
            else:
                total[j] = vfma(splatf(weight), value, total[j])
    for j in range(vectors):
        store(out + j * FLOATS, total[j], count)


cdef inline void fold_taps_as(
    float* source, Py_ssize_t taps, Py_ssize_t step, Py_ssize_t count, bint largest, float weight, float* out
) noexcept nogil:
    cdef Py_ssize_t x = 0
    if count < <int> FLOATS:
        fold_tap_vectors(source, taps, step, largest, weight, out, 1, count)
        return
    while x + FOLD_CHAINS * FLOATS <= count:
        fold_tap_vectors(source + x, taps, step, largest, weight, out + x, FOLD_CHAINS, FLOATS)
        x += FOLD_CHAINS * FLOATS
    while x < count:
        x = min(x, count - <int> FLOATS)
        fold_tap_vectors(source + x, taps, step, largest, weight, out + x, 1, FLOATS)
        x += FLOATS


cdef void fold_taps(
    float* source, Py_ssize_t taps, Py_ssize_t step, Py_ssize_t count, bint largest, float weight, float* out
) noexcept nogil:
    """Set out[x] to the largest source[x + tap * step], or to `weight` times their sum in float32.

    `count` is at least 1, the taps may overlap each other, and `out` overlaps nothing.
    """
    if largest:
        fold_taps_as(source, taps, step, count, True, weight, out)
    else:
        fold_taps_as(source, taps, step, count, False, weight, out)


cdef void locate_in_columns(FoldArgs* given, bint last, int64_t* places) noexcept nogil:
    """Find the row of the first or `last` extreme in each of up to FOLD_COLUMNS columns. A NaN beats all."""
    cdef FoldArgs args = given[0]
    cdef float best[FOLD_COLUMNS]
    cdef int32_t found[FOLD_COLUMNS]
    cdef float sign = 1 if args.fold == FOLD_MAXIMUM else -1, value, held
    cdef int32_t y, better
    cdef Py_ssize_t i, x
    for x in range(args.count):
        best[x], found[x] = -INFINITY, <int32_t> (args.length - 1 if last else 0)
    for i in range(args.length):
        y = <int32_t> (args.length - 1 - i if last else i)
        for x in range(args.count):
            value, held = sign * args.source[y * args.step + x], best[x]
            better = -(<int32_t> (not value <= held) & <int32_t> (held == held))
            best[x], found[x] = fold_value(held, value, FOLD_MAXIMUM), (y & better) | (found[x] & ~better)
    for x in range(args.count):
        places[x] = found[x]


cdef Py_ssize_t count_within(
    float* source, Py_ssize_t count, Py_ssize_t step, float low, float high
) noexcept nogil:
    """Return how many of `count` values, `step` apart, come before the first that is outside a range."""
    cdef Mask[float] inside
    cdef Py_ssize_t x = 0
    while step == 1 and x + 2 * FLOATS <= count:
        inside = vboth(
            vwithin(vload(source + x), splatf(low), splatf(high)),
            vwithin(vload(source + x + FLOATS), splatf(low), splatf(high)),
        )
        if vany_within(vchoose(inside, splatf(1), splatf(0)), splatf(0)):
            break
        x += 2 * FLOATS
    while x < count and low <= source[x * step] <= high:
        x += 1
    return x


cdef inline Py_ssize_t search_row(
    float* row, Py_ssize_t length, Py_ssize_t step, bint largest
) noexcept nogil:
    """Return the place of the first extreme or NaN, in one pass with no branch on the order of the values."""
    cdef float sign = 1 if largest else -1, best = -INFINITY, value
    cdef Py_ssize_t found = 0, x
    for x in range(length):
        value = sign * row[x * step]
        if value != value:
            return x
        found, best = max(found, x & -<Py_ssize_t> (value > best)), best if best > value else value
    return found


cdef inline Py_ssize_t place_of(float* row, Py_ssize_t length, float wanted, bint last) noexcept nogil:
    """Return the first or `last` place of a number that occurs among at least a vector of values."""
    cdef float[16] numbers = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
    cdef Vec[float] sign = splatf(1 if last else -1), none = splatf(-INFINITY), equal = splatf(wanted)
    cdef Vec[float] ranks = vload(&numbers[0]) * sign, best
    cdef Py_ssize_t end = length - <int> FLOATS, x = 0
    best = vchoose(vwithin(vload(row + end), equal, equal), ranks + splatf(end) * sign, none)
    while x < end:
        best = vmax(best, vchoose(vwithin(vload(row + x), equal, equal), ranks, none))
        ranks, x = ranks + splatf(FLOATS) * sign, x + FLOATS
    return <Py_ssize_t> fabs(vlargest(best))


cdef inline void locate_in_rows_as(FoldArgs args, bint largest, bint last, int64_t* places) noexcept nogil:
    cdef bint in_vectors = args.spacing == 1
    cdef Py_ssize_t end = args.length - 1, found, y
    cdef float best
    cdef float* row
    in_vectors &= max(<int> FLOATS, LEAST_FOLDED_ROW) <= args.length <= LONGEST_SEARCHED_ROW
    for y in range(args.count):
        row = args.source + y * args.step
        best = extreme_of_row(row, args.length, largest) if in_vectors else NAN
        if best == best:
            found = place_of(row, args.length, best, last)
        elif last:
            found = end - search_row(row + end * args.spacing, args.length, -args.spacing, largest)
        else:
            found = search_row(row, args.length, args.spacing, largest)
        places[y * args.spacing] = found


cdef void locate_in_rows(FoldArgs* args, bint last, int64_t* places) noexcept nogil:
    """Find the place of the first or `last` extreme in each row. A NaN beats all."""
    if args.fold == FOLD_MAXIMUM:
        locate_in_rows_as(args[0], True, last, places)
    else:
        locate_in_rows_as(args[0], False, last, places)


cdef ReduceKernels reduce_table = ReduceKernels(
    fold_rows, fold_columns, fold_taps, locate_in_rows, locate_in_columns, count_within
)
