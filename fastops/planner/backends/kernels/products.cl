// A work-item makes ROWS rows of one vector. Rows past the end repeat the last, and are not stored.

#define EACH_ROW _Pragma("unroll") for (int r = 0; r < ROWS; ++r)
#define CHUNK 512  // products summed before their total is put aside, which bounds the rounding error

kernel void matmul(long items, global const long* walk, long axes, global OUT* out, global const T* a,
                   global const T* b, long rows, long depth, long columns) {
    CLAIM(item);
    const long across = parts_of(columns, LANES), down = parts_of(rows, ROWS), matrix = item / (across * down);
    const long x = item % across * LANES, y = item / across % down * ROWS;
    const long2 at = locate(matrix, walk, axes);
    global const T* left[ROWS];
    V total[ROWS], part[ROWS];
    EACH_ROW left[r] = a + at.x + min(y + r, rows - 1) * depth;
    EACH_ROW total[r] = 0;
    for (long first = 0; first < depth; first += CHUNK) {
        EACH_ROW part[r] = 0;
        for (long k = first; k < min(first + CHUNK, depth); ++k) {
            const V right = LOAD(b + at.y + k * columns + x);
            EACH_ROW part[r] += left[r][k] * right;
        }
        EACH_ROW total[r] += part[r];
    }
    EACH_ROW if (y + r < rows) store(out + (matrix * rows + y + r) * columns + x, total[r], columns - x);
}

// opencl.py defines a macro for each member of nn.Activation. A NaN stays.
INLINE V activate(V x, long activation) {
    const V positive = x < 0 ? (V)0 : x, gate = x < -3 ? (V)0 : x > 3 ? (V)6 : x + 3;
    switch (activation) {
        case RELU: return positive;
        case RELU6: return x > 6 ? (V)6 : positive;
        case LEAKY_RELU: return x < 0 ? 0.01f * x : x;
        case SIGMOID: return 1 / (1 + exp(-x));
        case TANH: return tanh(x);
        case SILU: return x / (1 + exp(-x));
        case HARDSWISH: return x * (gate / 6);
        case GELU: return 0.5f * x * (1 + erf(M_SQRT1_2_F * x));
        case GELU_TANH: return x / (1 + exp(-x * (1.59576912f + 0.0713548163f * x * x)));
        case HARDSIGMOID: return gate / 6;
        default: return x;
    }
}

typedef struct {  // as in nn/_geometry.py
    long size, out, window, stride, dilation, before, after;
} Axis;

// The rows are pixels and the lanes are filters. `weights` are laid out as [row][column][channel][filter].
// `channels` and `filters` are those of one group; `bias` and `residual` may be null.
kernel void conv2d(long items, global const Axis* axes, global OUT* out, global const T* source,
                   global const T* weights, global const T* bias, global const T* residual, long groups,
                   long channels, long filters, long channels_last, long activation) {
    CLAIM(item);
    const Axis y = axes[0], x = axes[1];
    const long area = y.size * x.size, pixels = y.out * x.out, all_filters = groups * filters;
    const long across = parts_of(filters, LANES), down = parts_of(pixels, ROWS);
    const long own = item % across * LANES, group = item / across % groups, filter = group * filters + own;
    const long first = item / (across * groups) % down * ROWS, image = item / (across * groups * down);
    const long pixel_step = channels_last ? groups * channels : 1, channel_step = channels_last ? 1 : area;
    source += image * area * groups * channels + group * channels * channel_step;
    weights += filter;
    long top[ROWS], left[ROWS], at[ROWS];
    V total[ROWS], part[ROWS];
    EACH_ROW {
        const long pixel = min(first + r, pixels - 1);
        top[r] = pixel / x.out * y.stride - y.before;
        left[r] = pixel % x.out * x.stride - x.before;
        total[r] = bias ? LOAD(bias + filter) : (V)0;
    }
    for (long i = 0; i < y.window; ++i) {
        for (long j = 0; j < x.window; ++j) {
            EACH_ROW {
                const long row = top[r] + i * y.dilation, column = left[r] + j * x.dilation;
                const bool inside = row >= 0 && row < y.size && column >= 0 && column < x.size;
                at[r] = inside ? (row * x.size + column) * pixel_step : -1;
                part[r] = 0;
            }
            for (long c = 0; c < channels; ++c, weights += all_filters) {
                const V weight = LOAD(weights);
                EACH_ROW part[r] += source[max(at[r], 0L) + c * channel_step] * weight;
            }
            EACH_ROW if (at[r] >= 0) total[r] += part[r];
        }
    }
    T sums[ROWS][LANES];
    EACH_ROW WIDE(vstore)(total[r], 0, sums[r]);
    const long count = min(filters - own, (long)LANES), step = channels_last ? 1 : pixels;
    for (int r = 0; r < min(pixels - first, (long)ROWS); ++r) {
        const long to = image * pixels * all_filters + (first + r) * (channels_last ? all_filters : 1) + filter * step;
        for (int i = 0; residual && i < count; ++i) sums[r][i] += residual[to + i * step];
        if (activation != IDENTITY) WIDE(vstore)(activate(WIDE(vload)(0, sums[r]), activation), 0, sums[r]);
        for (int i = 0; i < count; ++i) out[to + i * step] = sums[r][i];
    }
}
