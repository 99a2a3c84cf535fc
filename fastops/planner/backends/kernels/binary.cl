// PoCL 3.1 mixes up the lanes in pow of wide vectors of doubles.
INLINE V power(V x, V y) {
    if (sizeof(T) == 4) return pow(x, y);
    T bases[LANES], exponents[LANES];
    WIDE(vstore)(x, 0, bases);
    WIDE(vstore)(y, 0, exponents);
    for (int i = 0; i < LANES; ++i) bases[i] = pow(bases[i], exponents[i]);
    return LOAD(bases);
}

// `how` counts in the order of BINARY in planner/_jobs.py.
kernel void combine(long items, global const long* walk, long axes, global OUT* out, global const A* a,
                    global const B* b, long how) {
    CLAIM(item);
    const long across = parts_of(walk[0], LANES), row = item / across, x = item % across * LANES;
    const long2 at = locate(row, walk + 3, axes - 1);
    const V left = walk[1] ? LOAD(a + at.x + x) : (V)((T)a[at.x]);
    const V right = walk[2] ? LOAD(b + at.y + x) : (V)((T)b[at.y]);
    V value;
    if (how == 0) value = left + right;
    else if (how == 1) value = left - right;
    else if (how == 2) value = left * right;
    else if (how == 3) value = left / right;
    else if (how == 4) value = power(left, right);
    else if (how == 5) value = left == right ? (V)1 : (V)0;
    else value = left != right ? (V)1 : (V)0;
    store(out + row * walk[0] + x, value, walk[0] - x);
}
