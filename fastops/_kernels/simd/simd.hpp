// Vectors for the micro-kernels. Only this folder knows an instruction set.
//
// The build defines FASTOPS_TIER as the tier's name and FASTOPS_<NAME> as 1. Everything lives in a
// namespace of that name, so no two tiers share a symbol. xsimd supplies the types and arithmetic, or
// on Arm neon.hpp; intrinsics fill in where they have no good instruction. vector.pxd documents each function.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#ifdef _MSC_VER
#pragma fp_contract(off)
#define FASTOPS_INLINE __forceinline
#else
#define FASTOPS_INLINE inline __attribute__((always_inline))
#endif
#if defined(FASTOPS_AVX512) && defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"  // GCC 12 warns inside its own intrinsics
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#if defined(FASTOPS_NEON)
#include "neon.hpp"
#elif !defined(FASTOPS_SCALAR)
#include <xsimd/xsimd.hpp>
#endif

namespace fastops::FASTOPS_TIER {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using i32 = std::int32_t;

#if defined(FASTOPS_AVX512)
using Arch = xsimd::avx512bw;
constexpr int REGISTERS = 32, HAS_FMA = 1;
#elif defined(FASTOPS_AVX2)
using Arch = xsimd::fma3<xsimd::avx2>;
constexpr int REGISTERS = 16, HAS_FMA = 1;
#elif defined(FASTOPS_SSE2)
using Arch = xsimd::sse2;
constexpr int REGISTERS = 16, HAS_FMA = 0;
#elif defined(FASTOPS_NEON)
using Arch = xsimd::neon64;
constexpr int REGISTERS = 32, HAS_FMA = 1;
#else
constexpr int REGISTERS = 16, HAS_FMA = 0;
#endif

template <class A, class B> constexpr bool same = std::is_same_v<std::remove_const_t<A>, B>;

#ifdef FASTOPS_SCALAR

template <class T> using Vec = T;
template <class T> constexpr std::ptrdiff_t lanes(T) { return 1; }
template <class T> FASTOPS_INLINE T vload(const T* p) { return *p; }
template <class T> FASTOPS_INLINE void vstore(T* p, T v) { *p = v; }
template <class T> FASTOPS_INLINE T splat(T x) { return x; }
template <class T> FASTOPS_INLINE T vfma(T a, T b, T c) { return a * b + c; }
template <class T> FASTOPS_INLINE T vsqrt(T v) { return std::sqrt(v); }
template <class T> FASTOPS_INLINE T vmin(T a, T b) { return a < b ? a : b; }
template <class T> FASTOPS_INLINE T vmax(T a, T b) { return a > b ? a : b; }
template <class S, class T> FASTOPS_INLINE T vload_as(const S* p, T) { return static_cast<T>(*p); }
template <class D, class T> FASTOPS_INLINE void vstore_as(D* p, T v) { *p = static_cast<D>(v); }
FASTOPS_INLINE float vfloat(i32 v) { return static_cast<float>(v); }
// Adding 1.5 * 2^23 pushes the fraction out of the mantissa; lrint would be a library call.
FASTOPS_INLINE i32 vround(float v) { return static_cast<i32>((v + 12582912.0f) - 12582912.0f); }
FASTOPS_INLINE u16 vmulhi(u16 a, u16 b) { return static_cast<u16>(std::uint32_t{a} * b >> 16); }
FASTOPS_INLINE i32 vdot(u16 a, u16 b) { return a * b; }
FASTOPS_INLINE u16 vload_pairs(const void* p) {
    u16 pair;
    std::memcpy(&pair, p, 2);
    return pair;
}
template <class D> FASTOPS_INLINE void vstore_levels(D* p, const i32* v) {
    for (int i = 0; i < 4; ++i) p[i] = static_cast<D>(vmin(vmax(v[i], 0), i32{D(-1)}));
}
template <class T> FASTOPS_INLINE T vand(T a, T b) { return a & b; }
template <class T> FASTOPS_INLINE T min_nan(T v, T top) { return v > top ? top : v; }
template <class T> FASTOPS_INLINE T vkeep_nan(T v, T otherwise) { return v != v ? v : otherwise; }
FASTOPS_INLINE float max_nan(float v, float bottom) { return v < bottom ? bottom : v; }
FASTOPS_INLINE float vabs(float v) { return std::fabs(v); }
FASTOPS_INLINE float vcopysign(float v, float sign) { return std::copysign(v, sign); }
FASTOPS_INLINE float vsum(float v) { return v; }
FASTOPS_INLINE float vlargest(float v) { return v; }
FASTOPS_INLINE float vexponent(float v) {
    std::uint32_t bits;
    std::memcpy(&bits, &v, 4);
    bits <<= 23;
    std::memcpy(&v, &bits, 4);
    return v;
}
FASTOPS_INLINE float vload_some(const float* p, std::ptrdiff_t, float) { return *p; }
FASTOPS_INLINE void vstore_some(float* p, float v, std::ptrdiff_t) { *p = v; }

#else

template <class T> using Vec = xsimd::batch<T, Arch>;
template <class T> constexpr std::ptrdiff_t lanes(T) { return Vec<T>::size; }
template <class T> FASTOPS_INLINE Vec<T> vload(const T* p) { return Vec<T>::load_unaligned(p); }
template <class T> FASTOPS_INLINE void vstore(T* p, Vec<T> v) { v.store_unaligned(p); }
template <class T> FASTOPS_INLINE Vec<T> splat(T x) { return Vec<T>(x); }
template <class T> FASTOPS_INLINE Vec<T> vfma(Vec<T> a, Vec<T> b, Vec<T> c) { return xsimd::fma(a, b, c); }
template <class T> FASTOPS_INLINE Vec<T> vsqrt(Vec<T> v) { return xsimd::sqrt(v); }
template <class T> FASTOPS_INLINE Vec<T> vmin(Vec<T> a, Vec<T> b) { return xsimd::min(a, b); }
template <class T> FASTOPS_INLINE Vec<T> vmax(Vec<T> a, Vec<T> b) { return xsimd::max(a, b); }
FASTOPS_INLINE Vec<float> vfloat(Vec<i32> v) { return xsimd::batch_cast<float>(v); }
template <class T> FASTOPS_INLINE Vec<T> vand(Vec<T> a, Vec<T> b) { return a & b; }
FASTOPS_INLINE Vec<u16> vload_pairs(const void* p) {
    return xsimd::bitwise_cast<u16>(vload(static_cast<const u8*>(p)));
}
template <class T> FASTOPS_INLINE Vec<T> vkeep_nan(Vec<T> v, Vec<T> otherwise) {
    return xsimd::select(v == v, otherwise, v);
}
FASTOPS_INLINE Vec<float> vabs(Vec<float> v) { return xsimd::abs(v); }
FASTOPS_INLINE Vec<float> vcopysign(Vec<float> v, Vec<float> sign) { return xsimd::copysign(v, sign); }
FASTOPS_INLINE float vsum(Vec<float> v) { return xsimd::reduce_add(v); }
FASTOPS_INLINE Vec<float> vexponent(Vec<float> v) {
    return xsimd::bitwise_cast<float>(xsimd::bitwise_cast<i32>(v) << 23);
}

#if defined(FASTOPS_AVX512)

FASTOPS_INLINE Vec<float> max_nan(Vec<float> v, Vec<float> bottom) { return _mm512_max_ps(bottom, v); }
FASTOPS_INLINE float vlargest(Vec<float> v) { return _mm512_reduce_max_ps(v); }
FASTOPS_INLINE Vec<float> vload_some(const float* p, std::ptrdiff_t n, Vec<float> rest) {
    return _mm512_mask_loadu_ps(rest, static_cast<__mmask16>((1u << n) - 1), p);
}
FASTOPS_INLINE void vstore_some(float* p, Vec<float> v, std::ptrdiff_t n) {
    _mm512_mask_storeu_ps(p, static_cast<__mmask16>((1u << n) - 1), v);
}

#elif defined(FASTOPS_NEON)  // by lanes, since a load would wait for narrower pieces to be stored

FASTOPS_INLINE Vec<float> max_nan(Vec<float> v, Vec<float> bottom) { return vmaxq_f32(bottom, v); }
FASTOPS_INLINE float vlargest(Vec<float> v) { return vmaxvq_f32(v); }
FASTOPS_INLINE Vec<float> vload_some(const float* p, std::ptrdiff_t n, Vec<float> rest) {
    if (n == 4) return vload(p);
    if (n < 2) return vld1q_lane_f32(p, rest, 0);
    const float32x4_t two = vcombine_f32(vld1_f32(p), vget_high_f32(rest));
    return n == 2 ? two : vld1q_lane_f32(p + 2, two, 2);
}
FASTOPS_INLINE void vstore_some(float* p, Vec<float> v, std::ptrdiff_t n) {
    if (n == 4) return vstore(p, v);
    if (n < 2) return vst1q_lane_f32(p, v, 0);
    vst1_f32(p, vget_low_f32(v));
    if (n == 3) vst1q_lane_f32(p + 2, v, 2);
}

#else  // through memory: only AVX2 has masked moves besides, and its stores are slow on AMD

template <int Piece> FASTOPS_INLINE void copy_bits(float* to, const float* from, std::ptrdiff_t n) {
    if (n & Piece) std::memcpy(to + (n & -2 * Piece), from + (n & -2 * Piece), Piece * sizeof(float));
    if constexpr (Piece > 1) copy_bits<Piece / 2>(to, from, n);
}
FASTOPS_INLINE Vec<float> vload_some(const float* p, std::ptrdiff_t n, Vec<float> rest) {
    if (n == lanes(0.0f)) return vload(p);
    float all[lanes(0.0f)];
    vstore(all, rest);
    copy_bits<lanes(0.0f) / 2>(all, p, n);
    return vload(all);
}
FASTOPS_INLINE void vstore_some(float* p, Vec<float> v, std::ptrdiff_t n) {
    if (n == lanes(0.0f)) return vstore(p, v);
    float all[lanes(0.0f)];
    vstore(all, v);
    copy_bits<lanes(0.0f) / 2>(p, all, n);
}
FASTOPS_INLINE float largest_of_four(__m128 v) {
    v = _mm_max_ps(v, _mm_movehl_ps(v, v));
    return _mm_cvtss_f32(_mm_max_ss(v, _mm_shuffle_ps(v, v, 1)));
}
#if defined(FASTOPS_AVX2)
FASTOPS_INLINE Vec<float> max_nan(Vec<float> v, Vec<float> bottom) { return _mm256_max_ps(bottom, v); }
FASTOPS_INLINE float vlargest(Vec<float> v) {
    return largest_of_four(_mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1)));
}
#else
FASTOPS_INLINE Vec<float> max_nan(Vec<float> v, Vec<float> bottom) { return _mm_max_ps(bottom, v); }
FASTOPS_INLINE float vlargest(Vec<float> v) { return largest_of_four(v); }
#endif

#endif

#if defined(FASTOPS_NEON)

// Loads one lane's worth of bytes straight into a vector register. The other lanes mean nothing.
template <class Register> FASTOPS_INLINE uint8x16_t load_lane(const void* p) {
    std::remove_reference_t<decltype(Register{}[0])> lane;
    std::memcpy(&lane, p, sizeof lane);
    Register lanes;
#if defined(__GNUC__) && !defined(__clang__)  // which would clear the register, and then insert the lane
    __asm__("" : "=w"(lanes) : "0"(lane));
#else
    lanes[0] = lane;
#endif
    return uint8x16_t(lanes);
}
// Byte `first` and those `step` further on, as int32. An index out of range gives a zero.
FASTOPS_INLINE Vec<i32> pick_bytes(uint8x16_t bytes, int first, int step) {
    const int a = first - 256;
    return vreinterpretq_s32_u8(vqtbl1q_u8(bytes, uint8x16_t(int32x4_t{a, a + step, a + 2 * step, a + 3 * step})));
}

FASTOPS_INLINE Vec<u16> widen(const u8* p, u16) { return vmovl_u8(vld1_u8(p)); }
FASTOPS_INLINE Vec<i32> widen(const u16* p, i32) { return vreinterpretq_s32_u32(vmovl_u16(vld1_u16(p))); }
FASTOPS_INLINE Vec<i32> widen(const u8* p, i32) { return pick_bytes(load_lane<float32x4_t>(p), 0, 1); }
FASTOPS_INLINE Vec<double> widen(const float* p, double) { return vcvt_f64_f32(vld1_f32(p)); }
FASTOPS_INLINE Vec<double> widen(const u8* p, double) {
    return vcvtq_f64_u64(uint64x2_t(vqtbl1q_u8(load_lane<uint16x8_t>(p), uint8x16_t(int64x2_t{-256, 1 - 256}))));
}
FASTOPS_INLINE Vec<double> widen(const u16* p, double) {
    const int64x2_t places = {0x0100 - 65536, 0x0302 - 65536};
    return vcvtq_f64_u64(uint64x2_t(vqtbl1q_u8(load_lane<float32x4_t>(p), uint8x16_t(places))));
}
FASTOPS_INLINE void narrow(u8* p, Vec<u16> v) { vst1_u8(p, vmovn_u16(v)); }
FASTOPS_INLINE void narrow(u16* p, Vec<i32> v) { vst1_u16(p, vqmovun_s32(v)); }
FASTOPS_INLINE void narrow(u8* p, Vec<i32> v) {
    const uint16x4_t words = vqmovun_s32(v);
    const std::uint32_t bytes = vget_lane_u32(vreinterpret_u32_u8(vmovn_u16(vcombine_u16(words, words))), 0);
    std::memcpy(p, &bytes, 4);
}
FASTOPS_INLINE void vstore_levels(u16* p, const Vec<i32>* v) {
    for (int i = 0; i < 4; i += 2) vst1q_u16(p + 4 * i, vqmovun_high_s32(vqmovun_s32(v[i]), v[i + 1]));
}
FASTOPS_INLINE void vstore_levels(u8* p, const Vec<i32>* v) {
    const uint16x8_t low = vqmovun_high_s32(vqmovun_s32(v[0]), v[1]);
    vst1q_u8(p, vqmovn_high_u16(vqmovn_u16(low), vqmovun_high_s32(vqmovun_s32(v[2]), v[3])));
}
FASTOPS_INLINE Vec<float> min_nan(Vec<float> v, Vec<float> top) { return vminq_f32(top, v); }
FASTOPS_INLINE Vec<double> min_nan(Vec<double> v, Vec<double> top) { return vminq_f64(top, v); }
FASTOPS_INLINE Vec<i32> vround(Vec<float> v) { return vcvtnq_s32_f32(v); }
FASTOPS_INLINE Vec<u16> vmulhi(Vec<u16> a, Vec<u16> b) {
    const uint32x4_t low = vmull_u16(vget_low_u16(a), vget_low_u16(b)), high = vmull_high_u16(a, b);
    return vuzp2q_u16(vreinterpretq_u16_u32(low), vreinterpretq_u16_u32(high));
}
FASTOPS_INLINE Vec<i32> vdot(Vec<u16> a, Vec<u16> b) {
    return vreinterpretq_s32_u32(vmlal_high_u16(vmull_u16(vget_low_u16(a), vget_low_u16(b)), a, b));
}

#else  // x86-64

template <int Bytes> FASTOPS_INLINE __m128i load_low(const void* p) {
    if constexpr (Bytes == 16) return _mm_loadu_si128(static_cast<const __m128i*>(p));
    if constexpr (Bytes == 8) return _mm_loadl_epi64(static_cast<const __m128i*>(p));
    i32 word = 0;
    std::memcpy(&word, p, Bytes < 4 ? Bytes : 4);
    return _mm_cvtsi32_si128(word);
}
template <class R> FASTOPS_INLINE void store_low(void* p, R v, int bytes) { std::memcpy(p, &v, bytes); }

#if defined(FASTOPS_AVX512)

FASTOPS_INLINE __m256i load_half(const void* p) { return _mm256_loadu_si256(static_cast<const __m256i*>(p)); }
FASTOPS_INLINE Vec<u16> widen(const u8* p, u16) { return _mm512_cvtepu8_epi16(load_half(p)); }
FASTOPS_INLINE Vec<i32> widen(const u8* p, i32) { return _mm512_cvtepu8_epi32(load_low<16>(p)); }
FASTOPS_INLINE Vec<i32> widen(const u16* p, i32) { return _mm512_cvtepu16_epi32(load_half(p)); }
FASTOPS_INLINE Vec<double> widen(const float* p, double) { return _mm512_cvtps_pd(_mm256_loadu_ps(p)); }
FASTOPS_INLINE Vec<double> widen(const u8* p, double) {
    return _mm512_cvtepi32_pd(_mm256_cvtepu8_epi32(load_low<8>(p)));
}
FASTOPS_INLINE Vec<double> widen(const u16* p, double) {
    return _mm512_cvtepi32_pd(_mm256_cvtepu16_epi32(load_low<16>(p)));
}
FASTOPS_INLINE void narrow(u8* p, Vec<u16> v) { store_low(p, _mm512_cvtepi16_epi8(v), 32); }
FASTOPS_INLINE void narrow(u8* p, Vec<i32> v) { store_low(p, _mm512_cvtepi32_epi8(v), 16); }
FASTOPS_INLINE void narrow(u16* p, Vec<i32> v) { store_low(p, _mm512_cvtepi32_epi16(v), 32); }
// The packs work within each 128 bits, and a permutation puts their pieces back in order.
FASTOPS_INLINE void vstore_levels(u16* p, const Vec<i32>* v) {
    const __m512i order = _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7);
    for (int i = 0; i < 4; i += 2)
        _mm512_storeu_si512(p + 16 * i, _mm512_permutexvar_epi64(order, _mm512_packus_epi32(v[i], v[i + 1])));
}
FASTOPS_INLINE void vstore_levels(u8* p, const Vec<i32>* v) {
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    const __m512i bytes = _mm512_packus_epi16(_mm512_packs_epi32(v[0], v[1]), _mm512_packs_epi32(v[2], v[3]));
    _mm512_storeu_si512(p, _mm512_permutexvar_epi32(order, bytes));
}
FASTOPS_INLINE Vec<float> min_nan(Vec<float> v, Vec<float> top) { return _mm512_min_ps(top, v); }
FASTOPS_INLINE Vec<double> min_nan(Vec<double> v, Vec<double> top) { return _mm512_min_pd(top, v); }
FASTOPS_INLINE Vec<i32> vround(Vec<float> v) { return _mm512_cvtps_epi32(v); }
FASTOPS_INLINE Vec<u16> vmulhi(Vec<u16> a, Vec<u16> b) { return _mm512_mulhi_epu16(a, b); }
FASTOPS_INLINE Vec<i32> vdot(Vec<u16> a, Vec<u16> b) { return _mm512_madd_epi16(a, b); }

#elif defined(FASTOPS_AVX2)

FASTOPS_INLINE Vec<u16> widen(const u8* p, u16) { return _mm256_cvtepu8_epi16(load_low<16>(p)); }
FASTOPS_INLINE Vec<i32> widen(const u8* p, i32) { return _mm256_cvtepu8_epi32(load_low<8>(p)); }
FASTOPS_INLINE Vec<i32> widen(const u16* p, i32) { return _mm256_cvtepu16_epi32(load_low<16>(p)); }
FASTOPS_INLINE Vec<double> widen(const float* p, double) { return _mm256_cvtps_pd(_mm_loadu_ps(p)); }
FASTOPS_INLINE Vec<double> widen(const u8* p, double) {
    return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(load_low<4>(p)));
}
FASTOPS_INLINE Vec<double> widen(const u16* p, double) {
    return _mm256_cvtepi32_pd(_mm_cvtepu16_epi32(load_low<8>(p)));
}
FASTOPS_INLINE __m128i pack_words(Vec<i32> v) {
    return _mm_packus_epi32(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1));
}
FASTOPS_INLINE void narrow(u8* p, Vec<u16> v) {
    store_low(p, _mm_packus_epi16(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1)), 16);
}
FASTOPS_INLINE void narrow(u8* p, Vec<i32> v) { store_low(p, _mm_packus_epi16(pack_words(v), pack_words(v)), 8); }
FASTOPS_INLINE void narrow(u16* p, Vec<i32> v) { store_low(p, pack_words(v), 16); }
// The packs work within each 128 bits, and a permutation puts their pieces back in order.
FASTOPS_INLINE void vstore_levels(u16* p, const Vec<i32>* v) {
    for (int i = 0; i < 4; i += 2)
        vstore(p + 8 * i, Vec<u16>(_mm256_permute4x64_epi64(_mm256_packus_epi32(v[i], v[i + 1]), 0xD8)));
}
FASTOPS_INLINE void vstore_levels(u8* p, const Vec<i32>* v) {
    const __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(v[0], v[1]), _mm256_packs_epi32(v[2], v[3]));
    vstore(p, Vec<u8>(_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))));
}
FASTOPS_INLINE Vec<float> min_nan(Vec<float> v, Vec<float> top) { return _mm256_min_ps(top, v); }
FASTOPS_INLINE Vec<double> min_nan(Vec<double> v, Vec<double> top) { return _mm256_min_pd(top, v); }
FASTOPS_INLINE Vec<i32> vround(Vec<float> v) { return _mm256_cvtps_epi32(v); }
FASTOPS_INLINE Vec<u16> vmulhi(Vec<u16> a, Vec<u16> b) { return _mm256_mulhi_epu16(a, b); }
FASTOPS_INLINE Vec<i32> vdot(Vec<u16> a, Vec<u16> b) { return _mm256_madd_epi16(a, b); }

#else  // SSE2

FASTOPS_INLINE __m128i to_words(__m128i bytes) { return _mm_unpacklo_epi8(bytes, _mm_setzero_si128()); }
FASTOPS_INLINE __m128i to_ints(__m128i words) { return _mm_unpacklo_epi16(words, _mm_setzero_si128()); }
FASTOPS_INLINE Vec<u16> widen(const u8* p, u16) { return to_words(load_low<8>(p)); }
FASTOPS_INLINE Vec<i32> widen(const u8* p, i32) { return to_ints(to_words(load_low<4>(p))); }
FASTOPS_INLINE Vec<i32> widen(const u16* p, i32) { return to_ints(load_low<8>(p)); }
FASTOPS_INLINE Vec<double> widen(const float* p, double) { return _mm_cvtps_pd(_mm_castsi128_ps(load_low<8>(p))); }
FASTOPS_INLINE Vec<double> widen(const u8* p, double) { return _mm_cvtepi32_pd(to_ints(to_words(load_low<2>(p)))); }
FASTOPS_INLINE Vec<double> widen(const u16* p, double) { return _mm_cvtepi32_pd(to_ints(load_low<4>(p))); }
FASTOPS_INLINE void narrow(u8* p, Vec<u16> v) { store_low(p, _mm_packus_epi16(v, v), 8); }
FASTOPS_INLINE void narrow(u8* p, Vec<i32> v) {
    const __m128i words = _mm_packs_epi32(v, v);
    store_low(p, _mm_packus_epi16(words, words), 4);
}
FASTOPS_INLINE void narrow(u16* p, Vec<i32> v) {  // SSE2 packs only signed words, so sign-extend first
    const __m128i extended = _mm_srai_epi32(_mm_slli_epi32(v, 16), 16);
    store_low(p, _mm_packs_epi32(extended, extended), 8);
}
FASTOPS_INLINE void vstore_levels(u16* p, const Vec<i32>* v) {  // saturates as signed, about the midpoint
    for (int i = 0; i < 4; i += 2)
        vstore(p + 4 * i, Vec<u16>(_mm_packs_epi32(v[i] - 32768, v[i + 1] - 32768)) ^ Vec<u16>(32768));
}
FASTOPS_INLINE void vstore_levels(u8* p, const Vec<i32>* v) {
    vstore(p, Vec<u8>(_mm_packus_epi16(_mm_packs_epi32(v[0], v[1]), _mm_packs_epi32(v[2], v[3]))));
}
FASTOPS_INLINE Vec<float> min_nan(Vec<float> v, Vec<float> top) { return _mm_min_ps(top, v); }
FASTOPS_INLINE Vec<double> min_nan(Vec<double> v, Vec<double> top) { return _mm_min_pd(top, v); }
FASTOPS_INLINE Vec<i32> vround(Vec<float> v) { return _mm_cvtps_epi32(v); }
FASTOPS_INLINE Vec<u16> vmulhi(Vec<u16> a, Vec<u16> b) { return _mm_mulhi_epu16(a, b); }
FASTOPS_INLINE Vec<i32> vdot(Vec<u16> a, Vec<u16> b) { return _mm_madd_epi16(a, b); }

#endif
#endif  // x86-64

template <class S, class T> FASTOPS_INLINE Vec<T> vload_as(const S* p, T) {
    if constexpr (same<S, T>) return vload(p);
    else if constexpr (same<T, float>) return vfloat(widen(p, i32{}));
    else return widen(p, T{});
}
template <class D, class T> FASTOPS_INLINE void vstore_as(D* p, Vec<T> v) { narrow(p, v); }

#endif  // FASTOPS_SCALAR

constexpr int FLOATS = lanes(0.0f);

}  // namespace fastops::FASTOPS_TIER

namespace simd = fastops::FASTOPS_TIER;
