// Two vectors that are computed side by side, with operators and mixed with plain numbers.
//
// An elementary function is one long chain of dependent instructions, and the CPU looks too few instructions
// ahead to overlap it with the next vector's. Two interleaved chains fill the gaps.
//
// Do not declare a struct of several twins `const`: GCC then keeps it in memory, at a third of the speed.
#pragma once

#include <limits>

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

template <class T> using Unsigned = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

#ifdef FASTOPS_SCALAR

template <class T> using Condition = bool;
template <class T> FASTOPS_INLINE T select_lanes(bool mask, T yes, T no) { return mask ? yes : no; }
FASTOPS_INLINE bool all_lanes(bool mask) { return mask; }
FASTOPS_INLINE bool any_lane(bool mask) { return mask; }
template <class To, class From> FASTOPS_INLINE To cast_bits(From value) {
    To result;
    std::memcpy(&result, &value, sizeof result);
    return result;
}

#else

template <class T> using Condition = xsimd::batch_bool<T, Arch>;
template <class T> FASTOPS_INLINE Vec<T> select_lanes(Condition<T> mask, Vec<T> yes, Vec<T> no) {
    return xsimd::select(mask, yes, no);
}
template <class T> FASTOPS_INLINE bool all_lanes(Condition<T> mask) { return xsimd::all(mask); }
template <class T> FASTOPS_INLINE bool any_lane(Condition<T> mask) { return xsimd::any(mask); }
template <class To, class From> FASTOPS_INLINE Vec<To> cast_bits(Vec<From> value) {
    return xsimd::bitwise_cast<To>(value);
}

#endif

// A number that differs between the two precisions.
struct Constant {
    float float32;
    double float64;
    constexpr Constant operator-() const { return {-float32, -float64}; }
};

template <class T> struct TwinMask {
    Condition<T> first, second;
    FASTOPS_INLINE TwinMask operator&(TwinMask other) const { return {first && other.first, second && other.second}; }
    FASTOPS_INLINE TwinMask operator|(TwinMask other) const { return {first || other.first, second || other.second}; }
};

template <class T> struct Twin {
    static constexpr std::ptrdiff_t HALF = lanes(T{}), LANES = 2 * HALF;
    Vec<T> first, second;

    Twin() = default;
    FASTOPS_INLINE Twin(Vec<T> one, Vec<T> other) : first(one), second(other) {}
    template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
    FASTOPS_INLINE Twin(Number value) : first(static_cast<T>(value)), second(first) {}
    FASTOPS_INLINE Twin(Constant value) : Twin(same<T, float> ? value.float32 : value.float64) {}

#define FASTOPS_TWIN_OPERATOR(Result, op) \
    friend FASTOPS_INLINE Result operator op(Twin a, Twin b) { return {a.first op b.first, a.second op b.second}; }
    FASTOPS_TWIN_OPERATOR(Twin, +)
    FASTOPS_TWIN_OPERATOR(Twin, -)
    FASTOPS_TWIN_OPERATOR(Twin, *)
    FASTOPS_TWIN_OPERATOR(Twin, /)
    FASTOPS_TWIN_OPERATOR(Twin, &)
    FASTOPS_TWIN_OPERATOR(Twin, |)
    FASTOPS_TWIN_OPERATOR(Twin, ^)
    FASTOPS_TWIN_OPERATOR(TwinMask<T>, <)
    FASTOPS_TWIN_OPERATOR(TwinMask<T>, <=)
    FASTOPS_TWIN_OPERATOR(TwinMask<T>, ==)
#undef FASTOPS_TWIN_OPERATOR
    FASTOPS_INLINE Twin operator-() const { return {-first, -second}; }
    FASTOPS_INLINE Twin operator<<(int count) const { return {first << count, second << count}; }
    FASTOPS_INLINE Twin operator>>(int count) const { return {first >> count, second >> count}; }
    friend FASTOPS_INLINE Twin multiply_add(Twin a, Twin b, Twin c) {  // rounds twice unless HAS_FMA
        return {vfma(a.first, b.first, c.first), vfma(a.second, b.second, c.second)};
    }
};

template <class T> using Bits = Twin<Unsigned<T>>;
template <class T> using TwinOrNumber = std::common_type_t<Twin<T>>;  // takes no part in deducing T

template <class T> FASTOPS_INLINE Bits<T> bits_of(Twin<T> x) {
    return {cast_bits<Unsigned<T>>(x.first), cast_bits<Unsigned<T>>(x.second)};
}
template <class T> FASTOPS_INLINE Twin<T> from_bits(Bits<T> bits) {
    return {cast_bits<T>(bits.first), cast_bits<T>(bits.second)};
}
template <class T> FASTOPS_INLINE Twin<T> choose(TwinMask<T> mask, TwinOrNumber<T> yes, TwinOrNumber<T> no) {
    return {select_lanes<T>(mask.first, yes.first, no.first), select_lanes<T>(mask.second, yes.second, no.second)};
}
template <class T> FASTOPS_INLINE bool all(TwinMask<T> mask) { return all_lanes(mask.first && mask.second); }
template <class T> FASTOPS_INLINE bool any(TwinMask<T> mask) { return any_lane(mask.first || mask.second); }
template <class T> FASTOPS_INLINE Twin<T> square_root(Twin<T> x) { return {vsqrt(x.first), vsqrt(x.second)}; }
template <class T> FASTOPS_INLINE Twin<T> at_most(Twin<T> x, TwinOrNumber<T> top) {  // a NaN stays
    return {min_nan(x.first, top.first), min_nan(x.second, top.second)};
}

template <class T> FASTOPS_INLINE Twin<T> twin_splat(T value) { return value; }

template <class T> FASTOPS_INLINE Twin<T> twin_load(const T* source, std::ptrdiff_t count) {
    if (count >= Twin<T>::LANES) return {vload(source), vload(source + Twin<T>::HALF)};
    T padded[Twin<T>::LANES];
    for (std::ptrdiff_t i = 0; i < Twin<T>::LANES; ++i) padded[i] = i < count ? source[i] : 1;
    return {vload(padded), vload(padded + Twin<T>::HALF)};
}

template <class T> FASTOPS_INLINE std::ptrdiff_t twin_store(T* target, Twin<T> value, std::ptrdiff_t count) {
    if (count >= Twin<T>::LANES) {
        vstore(target, value.first);
        vstore(target + Twin<T>::HALF, value.second);
    } else {
        T padded[Twin<T>::LANES];
        vstore(padded, value.first);
        vstore(padded + Twin<T>::HALF, value.second);
        for (std::ptrdiff_t i = 0; i < Twin<T>::LANES; ++i)
            if (i < count) target[i] = padded[i];
    }
    return Twin<T>::LANES;
}

}  // namespace fastops::FASTOPS_TIER
