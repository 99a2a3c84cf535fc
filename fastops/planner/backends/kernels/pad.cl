// `rows` and `columns` say which row and column of the image each one copies; -1 stands for `cval`.
kernel void pad(long items, global OUT* out, global const A* image, global const long* rows,
                global const long* columns, long before, long width, long padded_width, long channels, T cval) {
    CLAIM(item);
    const long line = padded_width * channels, across = parts_of(line, LANES);
    const long y = item / across, x = item % across * LANES, inside = x - before * channels;
    image += max(rows[y], 0L) * width * channels;
    out += y * line;
    if (rows[y] < 0) {
        store(out + x, (V)cval, line - x);
    } else if (inside >= 0 && inside + LANES <= width * channels) {
        store(out + x, LOAD(image + inside), LANES);
    } else {
        for (long i = x; i < min(x + LANES, line); ++i) {
            const long column = columns[i / channels];
            out[i] = column < 0 ? cval : (T)image[column * channels + i % channels];
        }
    }
}
