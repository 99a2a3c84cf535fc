// Goes before every program. T is the type of the arithmetic, OUT that of the result, and A and B those of inputs.
// A work-item makes LANES neighbouring values. A vector may be loaded whole even where its array ends.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define WIDE(name) JOIN(name, LANES)
#define CONVERT(type) JOIN(convert_, WIDE(type))
#define LOAD(pointer) CONVERT(T)(WIDE(vload)(0, pointer))
#define INLINE static inline __attribute__((always_inline))
// Work-groups are whole, so the last has idle items.
#define CLAIM(item)                     \
    const long item = get_global_id(0); \
    if (item >= items) return

#ifdef LEVELS
#define NARROW JOIN(CONVERT(OUT), _sat_rte)
#else
#define NARROW CONVERT(OUT)
#endif

typedef WIDE(T) V;

INLINE long parts_of(long length, long size) { return (length + size - 1) / size; }

// Stores the first `count` lanes, or all.
INLINE void store(global OUT* out, V value, long count) {
    if (count >= LANES) {
        WIDE(vstore)(NARROW(value), 0, out);
    } else {
        OUT lanes[LANES];
        WIDE(vstore)(NARROW(value), 0, lanes);
        for (int i = 0; i < count; ++i) out[i] = lanes[i];
    }
}

// Where an index lies in two arrays. `walk` has a length and their two steps for each axis, innermost first.
INLINE long2 locate(long index, global const long* walk, long axes) {
    long2 at = 0;
    for (; axes > 0; --axes, walk += 3) {
        at += index % walk[0] * (long2)(walk[1], walk[2]);
        index /= walk[0];
    }
    return at;
}
