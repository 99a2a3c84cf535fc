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
FASTOPS_INLINE std::uint64_t vbits(Mask<float> mask) {
    const std::uint32_t own[] = {1, 2, 4, 8};
    return vaddvq_u32(vandq_u32(mask, vld1q_u32(own)));
}
FASTOPS_INLINE std::uint64_t vbits(Mask<double> mask) {
    const std::uint64_t own[] = {1, 2};
    return vaddvq_u64(vandq_u64(mask, vld1q_u64(own)));
}
#else
template <class T> FASTOPS_INLINE std::uint64_t vbits(Mask<T> mask) { return mask.mask(); }
#endif
FASTOPS_INLINE Vec<double> vexponent(Vec<double> v) {
    return xsimd::bitwise_cast<double>(xsimd::bitwise_cast<std::int64_t>(v) << 52);
}

#endif

template <class V> FASTOPS_INLINE V vexp2_negative(V x) {
    using T = std::conditional_t<std::is_same_v<V, Vec<float>>, float, double>;
    constexpr bool single = same<T, float>;
    // Adding 1.5 times the first number without a fraction leaves the nearest whole number in the lowest bits.
    constexpr T bias = single ? 127 : 1023, magic = (single ? 0x1.8p23 : 0x1.8p52) + bias;
    x = vmax(x, splat<T>(-bias));
    const V shifted = x + splat(magic), f = x - (shifted - splat(magic));
    V p;
    if constexpr (single) {  // the least relative error for |f| <= 0.5 with p(0) = 1
        p = vfma(vfma(splat(0.00958285f), f, splat(0.05590643f)), f, splat(0.24024099f));
        p = vfma(vfma(p, f, splat(0.69312419f)), f, splat(1.0f));
    } else {  // Taylor's series of exp(f log 2)
        p = splat(1.0);
#pragma GCC unroll 12
        for (int k = 12; k > 0; --k) p = vfma(p, f * splat(0.6931471805599453 / k), splat(1.0));
    }
    return p * vexponent(shifted);
}

}  // namespace fastops::FASTOPS_TIER
