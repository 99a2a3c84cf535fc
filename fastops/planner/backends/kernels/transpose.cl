kernel void gather(long items, global const long* walk, long axes, global OUT* out, global const T* source) {
    CLAIM(item);
    const long across = parts_of(walk[0], LANES), row = item / across, first = item % across * LANES;
    const long step = walk[1], end = min(first + LANES, walk[0]);
    source += locate(row, walk + 3, axes - 1).x;
    out += row * walk[0];
    for (long x = first; x < end; ++x) out[x] = source[x * step];
}
