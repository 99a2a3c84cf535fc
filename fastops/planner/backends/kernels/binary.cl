// PoCL 3.1 mixes up the lanes in pow of wide vectors of doubles.
INLINE V power(V x, V y) {
    if (sizeof(T) == 4) return pow(x, y);
    T bases[LANES], exponents[LANES];
    WIDE(vstore)(x, 0, bases);
    WIDE(vstore)(y, 0, exponents);
    for (int i = 0; i < LANES; ++i) bases[i] = pow(bases[i], exponents[i]);
    return LOAD(bases);
}

// `how` is one of the OP_ macros, which opencl.py defines.
kernel void combine(long items, global const long* walk, long axes, global OUT* out, global const A* a,
                    global const B* b, long how) {
    CLAIM(item);
    const long across = parts_of(walk[0], LANES), row = item / across, x = item % across * LANES;
    const long2 at = locate(row, walk + 3, axes - 1);
    const V left = walk[1] ? LOAD(a + at.x + x) : (V)((T)a[at.x]);
    const V right = walk[2] ? LOAD(b + at.y + x) : (V)((T)b[at.y]);
    V value;
    if (how == OP_ADD) value = left + right;
    else if (how == OP_SUBTRACT) value = left - right;
    else if (how == OP_MULTIPLY) value = left * right;
    else if (how == OP_DIVIDE) value = left / right;
    else if (how == OP_POWER) value = power(left, right);
    else if (how == OP_EQUAL) value = left == right ? (V)1 : (V)0;
    else value = left != right ? (V)1 : (V)0;
    store(out + row * walk[0] + x, value, walk[0] - x);
}
