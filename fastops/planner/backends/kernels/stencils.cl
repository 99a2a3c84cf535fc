// On a padded image, whose rows are `line` long. A row of the result has `width` values, channels included.

kernel void correlate(long items, global OUT* out, global const T* padded, long width, long line,
                      global const long* offsets, global const T* weights, long taps, T factor) {
    CLAIM(item);
    const long across = parts_of(width, LANES), y = item / across, x = item % across * LANES;
    padded += y * line + x;
    V total = 0;
    for (long first = 0; first < taps; first += 128) {  // in parts, which bounds the rounding error
        V part = 0;
        for (long i = first; i < min(first + 128, taps); ++i) part += weights[i] * LOAD(padded + offsets[i]);
        total += part;
    }
    store(out + y * width + x, total * factor, width - x);
}

kernel void sobel(long items, global OUT* gx, global const T* padded, long width, long line, global OUT* gy,
                  global OUT* magnitude, long channels) {
    CLAIM(item);
    const long across = parts_of(width, LANES), y = item / across, x = item % across * LANES;
    // An eighth, so that no partial sum overflows.
#define AT(row, column) ((T)0.125f * LOAD(padded + (y + row) * line + x + column * channels))
    const V dx = 8 * (AT(0, 2) - AT(0, 0) + (AT(2, 2) - AT(2, 0)) + 2 * (AT(1, 2) - AT(1, 0)));
    const V dy = 8 * (AT(2, 0) - AT(0, 0) + (AT(2, 2) - AT(0, 2)) + 2 * (AT(2, 1) - AT(0, 1)));
    // Powers of two keep the squares in range.
    const T far = ldexp((T)1, sizeof(T) == 8 ? 600 : 90), edge = ldexp((T)1, sizeof(T) == 8 ? 300 : 50);
    const V larger = fmax(fabs(dx), fabs(dy));
    const V scale = larger > edge ? (V)(1 / far) : larger * edge < 1 ? (V)far : (V)1;
    const V a = dx * scale, b = dy * scale;
    store(gx + y * width + x, dx, width - x);
    store(gy + y * width + x, dy, width - x);
    store(magnitude + y * width + x, sqrt(a * a + b * b) / scale, width - x);
}
