// The part of xsimd's interface that this folder uses, written for NEON.
//
// xsimd's own NEON reaches most instructions through a table of function pointers, so that GCC 12 makes calls
// of additions and products. It also only estimates quotients and roots, and has no floor or fused `fnma`.
#pragma once

#include <arm_neon.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace fastops::FASTOPS_TIER::xsimd {

struct neon64 {};

template <class T, class One, class Two, class Four, class Eight>
using BySize = std::conditional_t<
    sizeof(T) == 1, One, std::conditional_t<sizeof(T) == 2, Two, std::conditional_t<sizeof(T) == 4, Four, Eight>>>;
template <class T> using UnsignedLanes = BySize<T, uint8x16_t, uint16x8_t, uint32x4_t, uint64x2_t>;
template <class T>
using Lanes = std::conditional_t<
    std::is_floating_point_v<T>, BySize<T, void, void, float32x4_t, float64x2_t>,
    std::conditional_t<std::is_signed_v<T>, BySize<T, int8x16_t, int16x8_t, int32x4_t, int64x2_t>, UnsignedLanes<T>>>;

template <class T, class Arch> struct batch_bool {
    UnsignedLanes<T> data;  // all ones where true
    FASTOPS_INLINE operator UnsignedLanes<T>() const { return data; }
    friend FASTOPS_INLINE batch_bool operator&(batch_bool a, batch_bool b) { return {a.data & b.data}; }
    friend FASTOPS_INLINE batch_bool operator&&(batch_bool a, batch_bool b) { return {a.data & b.data}; }
    friend FASTOPS_INLINE batch_bool operator||(batch_bool a, batch_bool b) { return {a.data | b.data}; }
};

template <class T, class Arch> struct batch {
    using value_type = T;
    using register_type = Lanes<T>;
    using Bits = UnsignedLanes<T>;
    static constexpr std::size_t size = 16 / sizeof(T);
    register_type data;

    batch() = default;
    FASTOPS_INLINE batch(register_type lanes) : data(lanes) {}
    FASTOPS_INLINE batch(T value) : data(value - register_type{}) {}  // which keeps the sign of a zero
    FASTOPS_INLINE batch(T a, T b) : data{a, b} {}
    FASTOPS_INLINE batch(T a, T b, T c, T d) : data{a, b, c, d} {}
    FASTOPS_INLINE operator register_type() const { return data; }

    static FASTOPS_INLINE batch load_unaligned(const T* p) {
        return register_type(vld1q_u8(reinterpret_cast<const std::uint8_t*>(p)));
    }
    FASTOPS_INLINE void store_unaligned(T* p) const { vst1q_u8(reinterpret_cast<std::uint8_t*>(p), uint8x16_t(data)); }

#define FASTOPS_OPERATOR(op, Operand)                                      \
    friend FASTOPS_INLINE batch operator op(batch a, batch b) {            \
        return register_type(Operand(a.data) op Operand(b.data));          \
    }                                                                      \
    FASTOPS_INLINE batch& operator op##=(batch other) { return *this = *this op other; }
    FASTOPS_OPERATOR(+, register_type)
    FASTOPS_OPERATOR(-, register_type)
    FASTOPS_OPERATOR(*, register_type)
    FASTOPS_OPERATOR(/, register_type)
    FASTOPS_OPERATOR(&, Bits)
    FASTOPS_OPERATOR(|, Bits)
    FASTOPS_OPERATOR(^, Bits)
#undef FASTOPS_OPERATOR
    FASTOPS_INLINE batch operator-() const { return -data; }
    FASTOPS_INLINE batch operator<<(int count) const { return register_type(Bits(data) << count); }
    FASTOPS_INLINE batch operator>>(int count) const { return data >> count; }

    friend FASTOPS_INLINE batch_bool<T, Arch> operator<(batch a, batch b) { return {Bits(a.data < b.data)}; }
    friend FASTOPS_INLINE batch_bool<T, Arch> operator<=(batch a, batch b) { return {Bits(a.data <= b.data)}; }
    friend FASTOPS_INLINE batch_bool<T, Arch> operator==(batch a, batch b) { return {Bits(a.data == b.data)}; }
    friend FASTOPS_INLINE batch_bool<T, Arch> operator!=(batch a, batch b) { return {Bits(a.data != b.data)}; }
};

template <class T> using Batch = batch<T, neon64>;
template <class T> using Flags = batch_bool<T, neon64>;

template <class To, class T> FASTOPS_INLINE Batch<To> bitwise_cast(Batch<T> v) { return Lanes<To>(v.data); }
template <class To, class T> FASTOPS_INLINE Batch<To> batch_cast(Batch<T> v) {  // between float32 and int32
    if constexpr (std::is_same_v<To, float>) return vcvtq_f32_s32(v.data);
    else return vcvtq_s32_f32(v.data);
}

template <class T> FASTOPS_INLINE bool any(Flags<T> flags) { return vmaxvq_u32(uint32x4_t(flags.data)) != 0; }
template <class T> FASTOPS_INLINE bool all(Flags<T> flags) { return vminvq_u8(uint8x16_t(flags.data)) != 0; }
template <class T> FASTOPS_INLINE Batch<T> select(Flags<T> flags, Batch<T> yes, Batch<T> no) {
    if constexpr (std::is_same_v<T, float>) return vbslq_f32(flags.data, yes.data, no.data);
    else if constexpr (std::is_same_v<T, double>) return vbslq_f64(flags.data, yes.data, no.data);
    else return Lanes<T>((flags.data & UnsignedLanes<T>(yes.data)) | (~flags.data & UnsignedLanes<T>(no.data)));
}

// A NaN in either argument is the result. There is no instruction for integers of 64 bits.
template <class T> FASTOPS_INLINE Batch<T> min(Batch<T> a, Batch<T> b) { return select(a < b, a, b); }
template <class T> FASTOPS_INLINE Batch<T> max(Batch<T> a, Batch<T> b) { return select(b < a, a, b); }
#define FASTOPS_EXTREMES(T, suffix)                                                                \
    FASTOPS_INLINE Batch<T> min(Batch<T> a, Batch<T> b) { return vminq_##suffix(a.data, b.data); } \
    FASTOPS_INLINE Batch<T> max(Batch<T> a, Batch<T> b) { return vmaxq_##suffix(a.data, b.data); }
FASTOPS_EXTREMES(std::uint8_t, u8)
FASTOPS_EXTREMES(std::int8_t, s8)
FASTOPS_EXTREMES(std::uint16_t, u16)
FASTOPS_EXTREMES(std::int16_t, s16)
FASTOPS_EXTREMES(std::uint32_t, u32)
FASTOPS_EXTREMES(std::int32_t, s32)
FASTOPS_EXTREMES(float, f32)
FASTOPS_EXTREMES(double, f64)
#undef FASTOPS_EXTREMES

#define FASTOPS_FLOATS(T, suffix)                                                                                    \
    FASTOPS_INLINE Batch<T> abs(Batch<T> v) { return vabsq_##suffix(v.data); }                                       \
    FASTOPS_INLINE Batch<T> sqrt(Batch<T> v) { return vsqrtq_##suffix(v.data); }                                     \
    FASTOPS_INLINE Batch<T> floor(Batch<T> v) { return vrndmq_##suffix(v.data); }                                    \
    FASTOPS_INLINE T reduce_add(Batch<T> v) { return vaddvq_##suffix(v.data); }                                      \
    FASTOPS_INLINE Batch<T> fma(Batch<T> a, Batch<T> b, Batch<T> c) { return vfmaq_##suffix(c.data, a.data, b.data); } \
    FASTOPS_INLINE Batch<T> fnma(Batch<T> a, Batch<T> b, Batch<T> c) { return vfmsq_##suffix(c.data, a.data, b.data); }
FASTOPS_FLOATS(float, f32)
FASTOPS_FLOATS(double, f64)
#undef FASTOPS_FLOATS

FASTOPS_INLINE Batch<float> copysign(Batch<float> v, Batch<float> sign) {
    return vbslq_f32(vdupq_n_u32(0x80000000), sign.data, v.data);
}
FASTOPS_INLINE Batch<std::int32_t> zip_lo(Batch<std::int32_t> a, Batch<std::int32_t> b) { return vzip1q_s32(a, b); }
FASTOPS_INLINE Batch<std::int32_t> zip_hi(Batch<std::int32_t> a, Batch<std::int32_t> b) { return vzip2q_s32(a, b); }

}  // namespace fastops::FASTOPS_TIER::xsimd
