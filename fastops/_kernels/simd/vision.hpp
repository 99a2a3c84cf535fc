// What the FFT, the bilateral filter and Canny's detector need beyond simd.hpp. vision.pxd documents each function.
#pragma once

#include "compare.hpp"

namespace fastops::FASTOPS_TIER {

#ifdef FASTOPS_SCALAR

template <class T> FASTOPS_INLINE T vfnma(T a, T b, T c) { return c - a * b; }
template <class T> FASTOPS_INLINE T vmagnitude(T v) { return std::fabs(v); }
template <class T> FASTOPS_INLINE std::uint64_t vbits(Mask<T> mask) { return mask.set; }
FASTOPS_INLINE double vexponent(double v) {
    std::uint64_t bits;
    std::memcpy(&bits, &v, 8);
    bits <<= 52;
    std::memcpy(&v, &bits, 8);
    return v;
}

#else

template <class T> FASTOPS_INLINE Vec<T> vfnma(Vec<T> a, Vec<T> b, Vec<T> c) {
    if constexpr (HAS_FMA) return xsimd::fnma(a, b, c);
    else return c - a * b;
}
template <class T> FASTOPS_INLINE Vec<T> vmagnitude(Vec<T> v) { return xsimd::abs(v); }
#ifdef FASTOPS_NEON
template <class T> FASTOPS_INLINE std::uint64_t vbits(Mask<T> mask) {
    if constexpr (same<T, float>) {
        const std::uint32_t own[] = {1, 2, 4, 8};
        return vaddvq_u32(vandq_u32(mask, vld1q_u32(own)));
    } else {
        const std::uint64_t own[] = {1, 2};
        return vaddvq_u64(vandq_u64(mask, vld1q_u64(own)));
    }
}
#else
template <class T> FASTOPS_INLINE std::uint64_t vbits(Mask<T> mask) { return mask.mask(); }
#endif
FASTOPS_INLINE Vec<double> vexponent(Vec<double> v) {
    return xsimd::bitwise_cast<double>(xsimd::bitwise_cast<std::int64_t>(v) << 52);
}

#endif

// Step by step over all n, so that their chains of dependent instructions overlap.
template <class V> FASTOPS_INLINE void vexp2_negative(V* x, int n) {
    using T = std::conditional_t<std::is_same_v<V, Vec<float>>, float, double>;
    constexpr bool single = same<T, float>;
    // Adding 1.5 times the first number without a fraction leaves the nearest whole number in the lowest bits.
    constexpr T bias = single ? 127 : 1023, magic = T(single ? 0x1.8p23 : 0x1.8p52) + bias;
    // For |f| <= 0.5: the polynomial with p(0) = 1 and the least relative error, or Taylor's of exp(f log 2).
    constexpr float fitted[] = {1.0f, 0.693124187f, 0.240240986f, 0.0559064813f, 0.00958287326f};
    constexpr int degree = single ? 4 : 12;
    V shifted[4], p[4];
    for (int i = 0; i < n; ++i) x[i] = vmax(x[i], splat(-bias));
    for (int i = 0; i < n; ++i) shifted[i] = x[i] + splat(magic);
    for (int i = 0; i < n; ++i) x[i] = x[i] - (shifted[i] - splat(magic)), p[i] = splat(T(single ? fitted[4] : 1));
    for (int k = degree; k > 0; --k)
        for (int i = 0; i < n; ++i)
            if constexpr (single) p[i] = vfma(p[i], x[i], splat(fitted[k - 1]));
            else p[i] = vfma(p[i], x[i] * splat(0.6931471805599453 / k), splat(1.0));
    for (int i = 0; i < n; ++i) x[i] = p[i] * vexponent(shifted[i]);
}

}  // namespace fastops::FASTOPS_TIER
