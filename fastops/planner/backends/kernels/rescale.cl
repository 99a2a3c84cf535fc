// Each row gets a frame (scale, centre, shift, divisor), and becomes ((x * scale - centre) - shift) / divisor.
// Stage 0 finds the extremes, which is all that normalize needs. Stage 1 moves the centre to the mean. Stage 2
// finds what rounding left of the mean, and the standard deviation.

typedef JOIN(T, 2) Pair;
typedef JOIN(T, 4) Frame;

// These keep a NaN.
#define LESSER(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))

INLINE Pair merge(Pair a, Pair b, long stage) {
    return stage == 0 ? (Pair)(LESSER(a.x, b.x), GREATER(a.y, b.y)) : a + b;
}

// The extremes, or the sum and the sum of squares, of PART vectors.
kernel void gather(long items, global Pair* partials, global const A* rows, global const Frame* frames,
                   long length, long parts, long stage) {
    CLAIM(item);
    const long row = item / parts, end = min((item % parts + 1) * PART * LANES, length);
    const Frame frame = stage == 0 ? (Frame)(1, 0, 0, 0) : frames[row];
    long x = item % parts * PART * LANES;
    rows += row * length;
    Pair found = stage == 0 ? (Pair)(INFINITY, -INFINITY) : (Pair)0;
    V first = found.x, second = found.y;
    for (; x + LANES <= end; x += LANES) {
        const V value = LOAD(rows + x) * frame.x - frame.y;
        first = stage == 0 ? LESSER(first, value) : first + value;
        second = stage == 0 ? GREATER(second, value) : second + value * value;
    }
    T firsts[LANES], seconds[LANES];
    WIDE(vstore)(first, 0, firsts);
    WIDE(vstore)(second, 0, seconds);
    for (int i = 0; i < LANES; ++i) found = merge(found, (Pair)(firsts[i], seconds[i]), stage);
    for (; x < end; ++x) {
        const T value = rows[x] * frame.x - frame.y;
        found = merge(found, (Pair)(value, stage == 0 ? value : value * value), stage);
    }
    partials[item] = found;
}

INLINE Pair merge_all(global const Pair* partials, long parts, long stage) {
    Pair found = partials[0], lost = 0;
    for (long i = 1; i < parts; ++i) {
        const Pair next = partials[i] + lost, merged = merge(found, next, stage);
        if (stage > 0) lost = next - (merged - found);  // Kahan's compensation
        found = merged;
    }
    return found;
}

// Merges FOLD partials into one: a GPU's single work-item would be slow over all those of a long row.
kernel void fold(long items, global Pair* fewer, global const Pair* partials, long parts, long stage) {
    CLAIM(item);
    const long across = parts_of(parts, FOLD), first = item % across * FOLD;
    fewer[item] = merge_all(partials + item / across * parts + first, min(parts - first, (long)FOLD), stage);
}

kernel void settle(long items, global Frame* frames, global const Pair* partials, long length, long parts,
                   long stage) {
    CLAIM(row);
    const Pair found = merge_all(partials + row * parts, parts, stage);
    const T mean = found.x / length;
    if (stage == 0) {
        // A power of two that keeps differences and squares in range.
        const T peak = fmax(-found.x, found.y);
        const int most = sizeof(T) == 8 ? 1000 : 120;
        const T scale = isfinite(peak) ? ldexp((T)1, -clamp(ilogb(peak), -most, most)) : 1;
        frames[row] = (Frame)(scale, found.x * scale, 0, found.y * scale - found.x * scale);
    } else if (stage == 1) {
        frames[row].y += mean;
    } else {
        frames[row].zw = (Pair)(mean, sqrt(found.y / length - mean * mean));
    }
}

kernel void apply(long items, global OUT* out, global const A* rows, global const Frame* frames, long length,
                  T if_constant) {
    CLAIM(item);
    const long across = parts_of(length, LANES), row = item / across, x = item % across * LANES;
    const Frame frame = frames[row];
    const V above = LOAD(rows + row * length + x) * frame.x - frame.y - frame.z;
    // Division need not be exact, but the maximum must become exactly 1.
    const V value = above - frame.w == 0 ? (V)1 : above / frame.w;
    store(out + row * length + x, frame.w == 0 ? (V)if_constant : value, length - x);
}
