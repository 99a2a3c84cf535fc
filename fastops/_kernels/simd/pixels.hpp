// Interleaved pixels as one vector for each channel, and back. pixels.pxd documents each function.
//
// A module that includes this header, which must be its first, has 256-bit vectors on the AVX-512 tier too.
// Its time goes into single loads and shuffles within 128 bits, and more lanes would meet a border more often.
#pragma once

#ifdef FASTOPS_AVX512
#undef FASTOPS_AVX512
#define FASTOPS_AVX2 1
#endif

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

static_assert(FLOATS <= 8, "pixels.hpp must be included before simd.hpp");
constexpr int HALVES = FLOATS / lanes(0.0);
constexpr double FIXED_POINT = 1572864.0;  // 1.5 * 2^20, beside which a float64 has 32 bits of fraction
constexpr i32 FIXED_POINT_BITS = 0x41380000;  // its upper half

template <class T> FASTOPS_INLINE T read_as(const void* p) {
    T value;
    std::memcpy(&value, p, sizeof value);
    return value;
}

#ifdef FASTOPS_SCALAR

FASTOPS_INLINE float as_floats(i32 v) { return read_as<float>(&v); }
FASTOPS_INLINE i32 as_ints(float v) { return read_as<i32>(&v); }
FASTOPS_INLINE i32 vtruncate(float v) { return static_cast<i32>(v); }
FASTOPS_INLINE i32 vor(i32 a, i32 b) { return a | b; }
FASTOPS_INLINE int vsigns(i32 v) { return v < 0; }
template <class T> FASTOPS_INLINE T vwhole_part(T v) { return std::floor(v); }
template <class T> FASTOPS_INLINE T vmagnitude(T v) { return std::fabs(v); }

#else

FASTOPS_INLINE Vec<float> as_floats(Vec<i32> v) { return xsimd::bitwise_cast<float>(v); }
FASTOPS_INLINE Vec<i32> as_ints(Vec<float> v) { return xsimd::bitwise_cast<i32>(v); }
FASTOPS_INLINE Vec<i32> vtruncate(Vec<float> v) { return xsimd::batch_cast<i32>(v); }
FASTOPS_INLINE Vec<i32> vor(Vec<i32> a, Vec<i32> b) { return a | b; }
#ifdef FASTOPS_SSE2  // xsimd goes through integers there, so it must not see a NaN or a huge value
template <class T> FASTOPS_INLINE Vec<T> vwhole_part(Vec<T> v) {
    const auto fractional = xsimd::abs(v) < Vec<T>(sizeof(T) == 4 ? T(0x1p23) : T(0x1p52));
    return xsimd::select(fractional, xsimd::floor(xsimd::select(fractional, v, Vec<T>(T(0)))), v);
}
#else
template <class T> FASTOPS_INLINE Vec<T> vwhole_part(Vec<T> v) { return xsimd::floor(v); }
#endif
template <class T> FASTOPS_INLINE Vec<T> vmagnitude(Vec<T> v) { return xsimd::abs(v); }
FASTOPS_INLINE int vsigns(Vec<i32> v) {
#if defined(FASTOPS_AVX2)
    return _mm256_movemask_ps(as_floats(v));
#elif defined(FASTOPS_SSE2)
    return _mm_movemask_ps(as_floats(v));
#else
    return vaddvq_s32((v >> 31) & Vec<i32>(1, 2, 4, 8));
#endif
}

#endif

// The bits of a float are nearly a linear function of its logarithm; 0.043 centres the error of that.
FASTOPS_INLINE Vec<float> vrough_power(Vec<float> x, float exponent) {
    const float one = (127 - 0.043f) * 8388608.0f;
    return as_floats(vtruncate(vfma(vfloat(as_ints(vmagnitude(x))), splat(exponent), splat(one - one * exponent))));
}
FASTOPS_INLINE Vec<double> vrough_power(Vec<double> x, float exponent) {
    double wide[FLOATS];
    float narrow[FLOATS] = {};
    vstore(wide, x);
    for (int i = 0; i < lanes(0.0); ++i) narrow[i] = static_cast<float>(wide[i]);
    vstore(narrow, vrough_power(vload(narrow), exponent));
    return vload_as(narrow, 0.0);
}

// Coordinates. AVX2 keeps lanes 0, 1, 4 and 5 in the first half, so that no shuffle crosses 128 bits.

template <class T> FASTOPS_INLINE void vload_halves(const T* p, Vec<double>* halves) {
#ifdef FASTOPS_AVX2
    for (int i = 0; i < 2; ++i)
        halves[i] = _mm256_insertf128_pd(
            _mm256_castpd128_pd256(_mm_loadu_pd(p + 2 * i)), _mm_loadu_pd(p + 2 * i + 4), 1);
#else
    for (int i = 0; i < HALVES; ++i) halves[i] = vload_as(p + i * lanes(0.0), 0.0);
#endif
}

FASTOPS_INLINE void vsplit_fixed(const Vec<double>* halves, Vec<i32>* whole, Vec<i32>* fraction) {
#if defined(FASTOPS_SCALAR)
    const auto bits = read_as<std::uint64_t>(halves);
    const bool near = std::fabs(halves[0] - FIXED_POINT) < 524288.0;
    *whole = near ? static_cast<i32>(bits >> 32) - FIXED_POINT_BITS : 1 << 30;
    *fraction = static_cast<i32>(static_cast<std::uint32_t>(bits));
#else
    const Vec<float> a = xsimd::bitwise_cast<float>(halves[0]), b = xsimd::bitwise_cast<float>(halves[1]);
#if defined(FASTOPS_AVX2)
    const Vec<float> low = _mm256_shuffle_ps(a, b, 0x88), high = _mm256_shuffle_ps(a, b, 0xDD);
#elif defined(FASTOPS_SSE2)
    const Vec<float> low = _mm_shuffle_ps(a, b, 0x88), high = _mm_shuffle_ps(a, b, 0xDD);
#else
    const Vec<float> low = vuzp1q_f32(a, b), high = vuzp2q_f32(a, b);
#endif
    *whole = as_ints(high) - FIXED_POINT_BITS;
    *fraction = as_ints(low);
#endif
}

FASTOPS_INLINE void vsplit_floats(const float* p, double bias, Vec<i32>* whole, Vec<i32>* fraction) {
#ifdef FASTOPS_AVX2  // whose conversion gives the least integer for a NaN or a value out of range
    const Vec<float> x = vload(p), below = vwhole_part(x + (bias > 0.25 ? 0.5f : 0.0f));
    *whole = vtruncate(below) - i32{bias < 0};
    *fraction = vtruncate(vmin(x - below, splat(0.99999994f)) * 2147483648.0f) << 1;
#else
    Vec<double> halves[HALVES];
    vload_halves(p, halves);
    for (auto& half : halves) half = half + (FIXED_POINT + bias);
    vsplit_fixed(halves, whole, fraction);
#endif
}

FASTOPS_INLINE Vec<float> vfraction(Vec<i32> bits) {
#ifdef FASTOPS_SCALAR
    const i32 upper = static_cast<i32>(static_cast<std::uint32_t>(bits) >> 8);
#else
    const Vec<i32> upper = xsimd::bitwise_cast<i32>(xsimd::bitwise_cast<std::uint32_t>(bits) >> 8);
#endif
    return vfloat(upper) * splat(1 / 16777216.0f);
}

// Loads of 1, 2 or 4 words of 32 bits from each lane's own place. Single loads, as in gather.hpp.

#if defined(FASTOPS_AVX2)

FASTOPS_INLINE __m256i load_apart(const void* low, const void* high) {
    return _mm256_inserti128_si256(_mm256_castsi128_si256(load_low<16>(low)), load_low<16>(high), 1);
}
FASTOPS_INLINE Vec<i32> zip_low(Vec<i32> a, Vec<i32> b) { return _mm256_unpacklo_epi32(a, b); }
FASTOPS_INLINE Vec<i32> zip_high(Vec<i32> a, Vec<i32> b) { return _mm256_unpackhi_epi32(a, b); }
FASTOPS_INLINE Vec<i32> load_quads(const char* p, const i32* at) { return load_apart(p + at[0], p + at[4]); }

// A broadcast from memory is only a load, and a blend runs on any port.
FASTOPS_INLINE __m256i four_places(const char* p, const i32* at) {
    const auto two = [p](i32 offset) { return _mm256_set1_epi64x(read_as<std::int64_t>(p + offset)); };
    return _mm256_blend_epi32(
        _mm256_blend_epi32(two(at[0]), two(at[1]), 0xCC), _mm256_blend_epi32(two(at[4]), two(at[5]), 0xCC), 0xF0);
}
FASTOPS_INLINE void load_two_words(const char* p, const i32* at, Vec<i32>* words) {
    const __m256 a = _mm256_castsi256_ps(four_places(p, at)), b = _mm256_castsi256_ps(four_places(p, at + 2));
    words[0] = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88));
    words[1] = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xDD));
}
FASTOPS_INLINE Vec<i32> load_word(const char* p, const i32* at) {
    const auto one = [p](i32 offset) { return _mm256_castps_si256(_mm256_set1_ps(read_as<float>(p + offset))); };
    __m256i pairs[4];
    for (int i = 0; i < 4; ++i) pairs[i] = _mm256_blend_epi32(one(at[2 * i]), one(at[2 * i + 1]), 0xAA);
    return _mm256_blend_epi32(
        _mm256_blend_epi32(pairs[0], pairs[1], 0xCC), _mm256_blend_epi32(pairs[2], pairs[3], 0xCC), 0xF0);
}

#else

FASTOPS_INLINE Vec<i32> load_word(const char* p, const i32* at) {
#ifdef FASTOPS_SCALAR
    return read_as<i32>(p + at[0]);
#else
    return {read_as<i32>(p + at[0]), read_as<i32>(p + at[1]), read_as<i32>(p + at[2]), read_as<i32>(p + at[3])};
#endif
}
#ifdef FASTOPS_NEON
FASTOPS_INLINE uint8x16_t two_places(const char* p, const i32* at) {
    return vcombine_u8(read_as<uint8x8_t>(p + at[0]), read_as<uint8x8_t>(p + at[1]));
}
#endif
FASTOPS_INLINE void load_two_words(const char* p, const i32* at, Vec<i32>* words) {
#ifdef FASTOPS_NEON
    const int32x4_t a = vreinterpretq_s32_u8(two_places(p, at)), b = vreinterpretq_s32_u8(two_places(p, at + 2));
    words[0] = vuzp1q_s32(a, b);
    words[1] = vuzp2q_s32(a, b);
#else
    for (int i = 0; i < 2; ++i) words[i] = load_word(p + 4 * i, at);
#endif
}
#ifndef FASTOPS_SCALAR
FASTOPS_INLINE Vec<i32> zip_low(Vec<i32> a, Vec<i32> b) { return xsimd::zip_lo(a, b); }
FASTOPS_INLINE Vec<i32> zip_high(Vec<i32> a, Vec<i32> b) { return xsimd::zip_hi(a, b); }
FASTOPS_INLINE Vec<i32> load_quads(const char* p, const i32* at) {
    return xsimd::bitwise_cast<i32>(vload_pairs(p + at[0]));
}
#endif

#endif

FASTOPS_INLINE void load_four_words(const char* p, const i32* at, Vec<i32>* words) {
#ifdef FASTOPS_SCALAR
    for (int i = 0; i < 4; ++i) words[i] = load_word(p + 4 * i, at);
#else
    const Vec<i32> a = load_quads(p, at), b = load_quads(p, at + 1);
    const Vec<i32> c = load_quads(p, at + 2), d = load_quads(p, at + 3);
    words[0] = zip_low(zip_low(a, c), zip_low(b, d));
    words[1] = zip_high(zip_low(a, c), zip_low(b, d));
    words[2] = zip_low(zip_high(a, c), zip_high(b, d));
    words[3] = zip_high(zip_high(a, c), zip_high(b, d));
#endif
}

#ifdef FASTOPS_AVX2
// Byte `low` of the lower 128 bits, and those `step` further on, as int32; the same from `high` in the upper.
FASTOPS_INLINE Vec<i32> pick_bytes(__m256i bytes, int low, int high, int step) {
    const int a = low - 256, b = high - 256;  // the sign bits of the other bytes clear them
    return _mm256_shuffle_epi8(
        bytes, _mm256_setr_epi32(a, a + step, a + 2 * step, a + 3 * step, b, b + step, b + 2 * step, b + 3 * step));
}
#endif

// Value number `i` of each lane's words. Every CPU that has a tier is little-endian, but the scalar tier's may not be.
template <class T> FASTOPS_INLINE Vec<float> value_in(const Vec<i32>* words, int i) {
#ifdef FASTOPS_SCALAR
    return read_as<T>(reinterpret_cast<const char*>(words) + i * sizeof(T));
#else
    if constexpr (same<T, float>) return as_floats(words[i]);
    else {
        constexpr int EACH = 4 / sizeof(T);
#ifdef FASTOPS_AVX2
        if (EACH == 4 && i % 4) return vfloat(pick_bytes(words[i / 4], i % 4, i % 4, 4));
#elif defined(FASTOPS_NEON)
        if (EACH == 4 && i % 4) return vfloat(pick_bytes(vreinterpretq_u8_s32(words[i / 4]), i % 4, 4));
#endif
        return vfloat((words[i / EACH] >> (i % EACH * (32 / EACH))) & i32{T(-1)});
    }
#endif
}

template <class T> FASTOPS_INLINE void vload_scattered(const T* origin, const i32* at, int count, Vec<float>* values) {
    constexpr int EACH = 16 / sizeof(T);
    const char* p = reinterpret_cast<const char*>(origin);
#if defined(FASTOPS_NEON) && defined(__clang__)  // which would unroll before it knows the count, and spill
#pragma clang loop unroll(full)
#else
#pragma GCC unroll 4
#endif
    for (int first = 0; first < count; first += EACH, p += 16) {
        const int bytes = (count - first) * static_cast<int>(sizeof(T));
        Vec<i32> words[4] = {};
        if (bytes <= 4) words[0] = load_word(p, at);
        else if (bytes <= 8) load_two_words(p, at, words);
        else load_four_words(p, at, words);
#pragma GCC unroll 16
        for (int i = 0; i < EACH; ++i)
            if (first + i < count) values[first + i] = value_in<T>(words, i);
    }
}

// Neighbouring pixels. Where a tier has no shuffles for a case, the values pass through memory.

#ifdef FASTOPS_AVX2
FASTOPS_INLINE __m256i in_order(__m256i bytes, __m128i order) {
    return _mm256_shuffle_epi8(bytes, _mm256_broadcastsi128_si256(order));
}
// In each 128 bits of three vectors, a takes lanes 0 and 3, b lane 1 and c lane 2.
FASTOPS_INLINE __m256 thirds(__m256 a, __m256 b, __m256 c) {
    return _mm256_blend_ps(_mm256_blend_ps(a, b, 0x22), c, 0x44);
}
#endif

template <class T, class F> FASTOPS_INLINE void vload_three(const T* p, Vec<F>* v) {
#if defined(FASTOPS_AVX2)
    if constexpr (same<T, u8>) {
        const __m256i bytes = load_apart(p, p + 8);
        for (int c = 0; c < 3; ++c) v[c] = vfloat(pick_bytes(bytes, c, c + 4, 3));
        return;
    } else if constexpr (same<T, u16>) {
        const __m256i early = load_apart(p, p + 12), late = load_apart(p + 4, p + 16);  // two pixels from each
        for (int c = 0; c < 3; ++c) {
            const int a = 0x0100 + 0x0202 * c - 65536;  // the sign bits of the other bytes clear them
            const __m128i order = _mm_setr_epi32(a, a + 0x0606, a + 0x0404, a + 0x0A0A);
            v[c] = vfloat(Vec<i32>(_mm256_blend_epi32(in_order(early, order), in_order(late, order), 0xCC)));
        }
        return;
    } else if constexpr (same<T, float>) {
        __m256 m[3];
        for (int i = 0; i < 3; ++i) m[i] = _mm256_castsi256_ps(load_apart(p + 4 * i, p + 4 * i + 12));
        v[0] = _mm256_permute_ps(thirds(m[0], m[2], m[1]), 0x6C);
        v[1] = _mm256_permute_ps(thirds(m[1], m[0], m[2]), 0xB1);
        v[2] = _mm256_permute_ps(thirds(m[2], m[1], m[0]), 0xC6);
        return;
    }
#elif defined(FASTOPS_NEON)
    if constexpr (same<T, float>) {
        const float32x4x3_t planes = vld3q_f32(p);
        for (int c = 0; c < 3; ++c) v[c] = planes.val[c];
        return;
    } else if constexpr (same<T, u16>) {
        const uint16x4x3_t planes = vld3_u16(p);
        for (int c = 0; c < 3; ++c) v[c] = vcvtq_f32_u32(vmovl_u16(planes.val[c]));
        return;
    } else if constexpr (same<T, u8>) {
        const uint8x16_t first = load_lane<float64x2_t>(p);
        const uint8x16_t bytes = uint8x16_t(vsetq_lane_s32(read_as<i32>(p + 8), int32x4_t(first), 2));
        for (int c = 0; c < 3; ++c) v[c] = vfloat(pick_bytes(bytes, c, 3));
        return;
    }
#elif defined(FASTOPS_SSE2)
    if constexpr (same<T, u8>) {
        const Vec<i32> words(read_as<i32>(p), read_as<i32>(p + 3), read_as<i32>(p + 6), read_as<i32>(p + 8) >> 8);
        for (int c = 0; c < 3; ++c) v[c] = value_in<u8>(&words, c);
        return;
    }
#endif
    for (int c = 0; c < 3; ++c) {
        F plane[lanes(F{})];
        for (int i = 0; i < lanes(F{}); ++i) plane[i] = p[3 * i + c];
        v[c] = vload(plane);
    }
}

template <class T> FASTOPS_INLINE void vload_three_of_four(const T* p, Vec<float>* v) {
    if constexpr (sizeof(T) > 1) {
        i32 at[FLOATS];
        for (int i = 0; i < FLOATS; ++i) at[i] = i * static_cast<int>(4 * sizeof(T));
        vload_scattered(p, at, 3, v);
    } else {
#ifdef FASTOPS_SCALAR
        const i32 words = read_as<i32>(p);
#else
        const Vec<i32> words = xsimd::bitwise_cast<i32>(vload(p));
#endif
        for (int c = 0; c < 3; ++c) v[c] = value_in<u8>(&words, c);
    }
}

#ifdef FASTOPS_AVX2
// These two store the first 4 or 12 bytes of each 128 bits.
FASTOPS_INLINE void store_fours(u8* p, __m256i bytes) {
    store_low(p, _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)), 8);
}
FASTOPS_INLINE void store_twelves(u8* p, __m256i bytes) {
    const __m128i low = _mm256_castsi256_si128(bytes), high = _mm256_extracti128_si256(bytes, 1);
    store_low(p, _mm_blend_epi32(low, _mm_slli_si128(high, 12), 8), 16);
    store_low(p + 16, _mm_srli_si128(high, 4), 8);
}
FASTOPS_INLINE void store_bytes(u8* p, int channels, const Vec<i32>* v) {
    const __m256i first = _mm256_packs_epi32(v[0], v[channels > 1]);
    const __m256i second = channels == 1 ? first : _mm256_packs_epi32(v[2], v[channels - 1]);
    const __m256i planes = _mm256_packus_epi16(first, second);
    if (channels == 1) {
        store_fours(p, planes);
    } else if (channels == 4) {
        vstore(p, Vec<u8>(in_order(planes, _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15))));
    } else {
        store_twelves(p, in_order(planes, _mm_setr_epi8(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11, 0, 0, 0, 0)));
    }
}
#elif defined(FASTOPS_NEON)
// FCVTNU saturates, and takes a NaN to 0.
FASTOPS_INLINE uint16x4_t to_levels(Vec<float> v) { return vqmovn_u32(vcvtnq_u32_f32(v)); }
FASTOPS_INLINE void store_bytes(u8* p, int channels, const Vec<float>* v) {
    const uint16x8_t first = vcombine_u16(to_levels(v[0]), to_levels(v[channels > 1]));
    if (channels == 1) {
        const std::uint32_t four = vget_lane_u32(vreinterpret_u32_u8(vqmovn_u16(first)), 0);
        std::memcpy(p, &four, 4);
        return;
    }
    const uint16x8_t second = vcombine_u16(to_levels(v[2]), channels == 4 ? to_levels(v[3]) : vdup_n_u16(0));
    const uint8x16_t planes = vqmovn_high_u16(vqmovn_u16(first), second);
    if (channels == 4)
        return vst1q_u8(p, vqtbl1q_u8(planes, uint8x16_t{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}));
    const uint8x16_t bytes = vqtbl1q_u8(planes, uint8x16_t{0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11});
    const std::uint32_t last = vgetq_lane_u32(vreinterpretq_u32_u8(bytes), 2);
    vst1_u8(p, vget_low_u8(bytes));
    std::memcpy(p + 8, &last, 4);
}
#endif

template <class T, class F> FASTOPS_INLINE void vstore_pixels(T* p, int channels, const Vec<F>* v) {
#if defined(FASTOPS_AVX2)
    if constexpr (same<T, u8>) {
        Vec<i32> rounded[4] = {};
        for (int c = 0; c < channels; ++c) rounded[c] = vround(v[c]);
        return store_bytes(p, channels, rounded);
    }
    if constexpr (same<T, u16>) {
        if (channels == 3) {  // each 128 bits make 16 bytes and then 8
            const __m256i two = _mm256_packus_epi32(vround(v[0]), vround(v[1])), last = vround(v[2]);
            const __m256i third = _mm256_packus_epi32(last, last);
            const __m256i head = _mm256_blend_epi16(
                in_order(two, _mm_setr_epi8(0, 1, 8, 9, 0, 0, 2, 3, 10, 11, 0, 0, 4, 5, 12, 13)),
                in_order(third, _mm_setr_epi8(0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 2, 3, 0, 0, 0, 0)), 0x24);
            const __m256i tail = _mm256_blend_epi16(
                in_order(two, _mm_setr_epi8(0, 0, 6, 7, 14, 15, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)),
                _mm256_shufflelo_epi16(third, 0xC2), 0x09);
            store_low(p, _mm256_castsi256_si128(head), 16);
            store_low(p + 8, _mm256_castsi256_si128(tail), 8);
            store_low(p + 12, _mm256_extracti128_si256(head, 1), 16);
            store_low(p + 20, _mm256_extracti128_si256(tail, 1), 8);
            return;
        }
    }
    if constexpr (same<T, float>) {
        if (channels == 3) {
            const __m256 r = _mm256_permute_ps(v[0], 0x6C), g = _mm256_permute_ps(v[1], 0xB1);
            const __m256 b = _mm256_permute_ps(v[2], 0xC6), m[3] = {thirds(r, g, b), thirds(g, b, r), thirds(b, r, g)};
            for (int i = 0; i < 3; ++i) _mm_storeu_ps(p + 4 * i, _mm256_castps256_ps128(m[i]));
            for (int i = 0; i < 3; ++i) _mm_storeu_ps(p + 4 * i + 12, _mm256_extractf128_ps(m[i], 1));
            return;
        }
    }
#elif defined(FASTOPS_NEON)
    if constexpr (same<T, u8>) return store_bytes(p, channels, v);
    if constexpr (same<T, u16>) {
        if (channels == 1) return vst1_u16(p, to_levels(v[0]));
        uint16x4_t levels[4] = {};
        for (int c = 0; c < channels; ++c) levels[c] = to_levels(v[c]);
        const uint16x4x3_t three = {{levels[0], levels[1], levels[2]}};
        const uint16x4x4_t four = {{levels[0], levels[1], levels[2], levels[3]}};
        if (channels == 3) vst3_u16(p, three);
        else vst4_u16(p, four);
        return;
    }
    if constexpr (same<T, float>) {
        if (channels == 3) {
            const float32x4x3_t planes = {{v[0], v[1], v[2]}};
            vst3q_f32(p, planes);
            return;
        }
    }
#endif
    T planes[4][lanes(F{})];
    for (int c = 0; c < channels; ++c) {
        T* plane = channels == 1 ? p : planes[c];
        if constexpr (same<T, F>) vstore(plane, v[c]);
        else vstore_as(plane, vround(vmin(vmax(v[c], splat(0.0f)), splat(float{T(-1)}))));
    }
    for (int i = 0; channels > 1 && i < lanes(F{}); ++i)
        for (int c = 0; c < channels; ++c) p[i * channels + c] = planes[c][i];
}

FASTOPS_INLINE void copy_eight(const char* p, const i32* at, int size, u8* out) {
#ifdef FASTOPS_AVX2
    const Vec<i32> words = load_word(p, at);
    if (size == 4) vstore(out, xsimd::bitwise_cast<u8>(words));
    else if (size == 1) store_fours(out, in_order(words, _mm_set1_epi32(0x0C080400)));
    else if (size == 2) {
        const __m256i halves = in_order(words, _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 0, 0, 0, 0, 0, 0, 0, 0));
        store_low(out, _mm256_castsi256_si128(_mm256_permute4x64_epi64(halves, 0x08)), 16);
    } else store_twelves(out, in_order(words, _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0)));
#else
    if (size == 1) {
        for (int i = 0; i < 8; ++i) out[i] = p[at[i]];
        return;
    }
    if (size == 2) {
        for (int i = 0; i < 8; ++i) std::memcpy(out + 2 * i, p + at[i], 2);
        return;
    }
    for (int i = 0; i < 7; ++i) std::memcpy(out + i * size, p + at[i], 4);
    for (int i = 0; i < size; ++i) out[7 * size + i] = p[at[7] + i];
#endif
}

#ifdef FASTOPS_AVX2

constexpr int BLENDS_BYTES = 1;

// Each lane's two neighbouring values of a channel, as its two halves.
FASTOPS_INLINE void load_byte_pairs(const char* p, const i32* at, int channels, __m256i* pairs) {
    if (channels == 1) {
        const __m128i order = _mm_setr_epi8(0, -1, 1, -1, 4, -1, 5, -1, 8, -1, 9, -1, 12, -1, 13, -1);
        pairs[0] = in_order(load_word(p, at), order);
        return;
    }
    const __m256i order = _mm256_broadcastsi128_si256(
        channels == 3 ? _mm_setr_epi8(0, 1, 3, 4, 2, -1, 5, -1, 8, 9, 11, 12, 10, -1, 13, -1)
                      : _mm_setr_epi8(0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15));
    const __m256 a = _mm256_castsi256_ps(_mm256_shuffle_epi8(four_places(p, at), order));
    const __m256 b = _mm256_castsi256_ps(_mm256_shuffle_epi8(four_places(p, at + 2), order));
    const __m256i first = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88)), low = _mm256_set1_epi16(255);
    const __m256i second = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xDD));
    pairs[0] = _mm256_and_si256(first, low);
    pairs[1] = _mm256_srli_epi16(first, 8);
    pairs[2] = channels == 3 ? second : _mm256_and_si256(second, low);
    pairs[3] = _mm256_srli_epi16(second, 8);
}

// The four weights have 14 bits, and add up to exactly 1.
struct ByteBlend {
    Vec<i32> sums[4] = {};
    FASTOPS_INLINE void read(const char* top, const char* bottom, const i32* at, int channels, i32* xs, i32* ys) {
        blend(top, bottom, at, channels, vload(xs), vload(ys));
    }
    FASTOPS_INLINE void read_row(const char* top, const char* bottom, const i32* at, int channels, i32* xs, i32 y) {
        blend(top, bottom, at, channels, vload(xs), splat(y));
    }
    FASTOPS_INLINE void blend(
        const char* top, const char* bottom, const i32* at, int channels, Vec<i32> x, Vec<i32> y
    ) {
        const Vec<i32> right = _mm256_srli_epi32(x, 18), across = (right << 16) + (16384 - right);
        const __m128i upper = _mm_setr_epi8(2, 3, 2, 3, 6, 7, 6, 7, 10, 11, 10, 11, 14, 15, 14, 15);
        const __m256i down = _mm256_srli_epi16(in_order(y, upper), 1);
        const __m256i below = _mm256_mulhrs_epi16(across, down), above = _mm256_sub_epi16(across, below);
        __m256i a[4] = {}, b[4] = {};
        load_byte_pairs(top, at, channels, a);
        load_byte_pairs(bottom, at, channels, b);
        for (int c = 0; c < channels; ++c)
            sums[c] = _mm256_add_epi32(_mm256_madd_epi16(a[c], above), _mm256_madd_epi16(b[c], below));
    }
    FASTOPS_INLINE void write(u8* out, int channels) const {
        Vec<i32> rounded[4] = {};
        for (int c = 0; c < channels; ++c) rounded[c] = (sums[c] + 8192) >> 14;
        store_bytes(out, channels, rounded);
    }
};

#elif defined(FASTOPS_NEON)

constexpr int BLENDS_BYTES = 1;

// bytes[i] is byte i after each of eight offsets, for two neighbouring pixels.
FASTOPS_INLINE void load_byte_planes(const char* p, const i32* at, int channels, uint8x8_t* bytes) {
    if (channels == 1) {
        const auto pair = [&](int i) { return read_as<u16>(p + at[i]); };
        const uint16x8_t pairs = {pair(0), pair(1), pair(2), pair(3), pair(4), pair(5), pair(6), pair(7)};
        bytes[0] = vmovn_u16(pairs);
        bytes[1] = vshrn_n_u16(pairs, 8);
        return;
    }
    const uint8x16_t a = two_places(p, at), b = two_places(p, at + 2);
    const uint8x16_t c = two_places(p, at + 4), d = two_places(p, at + 6);
    const auto split = [bytes](int first, uint8x16_t early, uint8x16_t late) {  // of every other byte
        const uint8x16_t low = vuzp1q_u8(early, late), high = vuzp2q_u8(early, late);
        bytes[first] = vmovn_u16(uint16x8_t(low)), bytes[first + 4] = vshrn_n_u16(uint16x8_t(low), 8);
        bytes[first + 2] = vmovn_u16(uint16x8_t(high)), bytes[first + 6] = vshrn_n_u16(uint16x8_t(high), 8);
    };
    split(0, vuzp1q_u8(a, b), vuzp1q_u8(c, d));
    split(1, vuzp2q_u8(a, b), vuzp2q_u8(c, d));
}

// Levels have 7 bits of fraction, and the weights 15. SQRDMULH rounds their product.
struct ByteBlend {
    uint8x8_t levels[4] = {};
    static FASTOPS_INLINE int16x8_t weights(const i32* fractions) {
        const uint16x8_t upper = vuzp2q_u16(uint16x8_t(vld1q_s32(fractions)), uint16x8_t(vld1q_s32(fractions + 4)));
        return int16x8_t(vshrq_n_u16(upper, 1));
    }
    static FASTOPS_INLINE int16x8_t between(int16x8_t a, int16x8_t b, int16x8_t weight) {
        return vaddq_s16(a, vqrdmulhq_s16(vsubq_s16(b, a), weight));
    }
    FASTOPS_INLINE void read(const char* top, const char* bottom, const i32* at, int channels, i32* xs, i32* ys) {
        blend(top, bottom, at, channels, weights(xs), weights(ys));
    }
    FASTOPS_INLINE void read_row(const char* top, const char* bottom, const i32* at, int channels, i32* xs, i32 y) {
        blend(top, bottom, at, channels, weights(xs), vdupq_n_s16(static_cast<std::uint32_t>(y) >> 17));
    }
    FASTOPS_INLINE void blend(
        const char* top, const char* bottom, const i32* at, int channels, int16x8_t x, int16x8_t y
    ) {
        uint8x8_t above[8], below[8];
        load_byte_planes(top, at, channels, above);
        load_byte_planes(bottom, at, channels, below);
        const auto across = [&](const uint8x8_t* left) {
            return between(int16x8_t(vshll_n_u8(left[0], 7)), int16x8_t(vshll_n_u8(left[channels], 7)), x);
        };
        for (int c = 0; c < channels; ++c)
            levels[c] = vqrshrun_n_s16(between(across(above + c), across(below + c), y), 7);
    }
    FASTOPS_INLINE void write(u8* out, int channels) const {
        const uint8x8x3_t three = {{levels[0], levels[1], levels[2]}};
        const uint8x8x4_t four = {{levels[0], levels[1], levels[2], levels[3]}};
        if (channels == 1) vst1_u8(out, levels[0]);
        else if (channels == 3) vst3_u8(out, three);
        else vst4_u8(out, four);
    }
};

#else

constexpr int BLENDS_BYTES = 0;

struct ByteBlend {
    void read(const char*, const char*, const i32*, int, i32*, i32*) {}
    void read_row(const char*, const char*, const i32*, int, i32*, i32) {}
    void write(u8*, int) const {}
};

#endif

#if defined(FASTOPS_AVX2) || defined(FASTOPS_NEON)
constexpr int SHUFFLES_BYTES = 1;
#else
constexpr int SHUFFLES_BYTES = 0;
#endif

struct ByteShuffle {
#if defined(FASTOPS_AVX2) || defined(FASTOPS_NEON)
    static constexpr int WIDTH = lanes(u8{}), PARTS = 32 / WIDTH;
    std::ptrdiff_t at[4];
    Vec<u8> tables[3][PARTS], result[PARTS];
    FASTOPS_INLINE void load(const i32* offsets, const u8* bytes) {
        for (int i = 0; i < 4; ++i) at[i] = offsets[i];
        for (int i = 0; i < 3 * PARTS; ++i) tables[i / PARTS][i % PARTS] = vload(bytes + i * WIDTH);
    }
    FASTOPS_INLINE Vec<u8> pick(const u8* source, int load, int part) const {
#ifdef FASTOPS_AVX2
        return _mm256_shuffle_epi8(load_apart(source + at[load], source + at[load + 2]), tables[load][part]);
#else
        return vqtbl1q_u8(vld1q_u8(source + at[2 * part + load]), tables[load][part]);
#endif
    }
    FASTOPS_INLINE void read(const u8* source, bool twice) {
        for (int i = 0; i < PARTS; ++i) result[i] = pick(source, 0, i) | (twice ? pick(source, 1, i) : tables[2][i]);
    }
    FASTOPS_INLINE void write(u8* out) const {
        for (int i = 0; i < PARTS; ++i) vstore(out + i * WIDTH, result[i]);
    }
#else
    void load(const i32*, const u8*) {}
    void read(const u8*, bool) {}
    void write(u8*) const {}
#endif
};

// float16. Without an instruction, the exponent's bias changes by 112, and a float addition handles subnormals.

FASTOPS_INLINE void widen_float16(const u16* p, float* out) {
#if defined(FASTOPS_AVX2)
    _mm256_storeu_ps(out, _mm256_cvtph_ps(load_low<16>(p)));
#elif defined(FASTOPS_NEON)
    vst1q_f32(out, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p))));
#else
    for (int i = 0; i < FLOATS; ++i) {
        const std::uint32_t size = p[i] & 0x7FFFu, normal = (size << 13) + (size < 0x7C00 ? 112u << 23 : 224u << 23);
        const float value = size < 0x400 ? static_cast<float>(size) / 16777216.0f : read_as<float>(&normal);
        out[i] = std::copysign(value, p[i] & 0x8000 ? -1.0f : 1.0f);
    }
#endif
}

FASTOPS_INLINE void narrow_float16(const float* p, u16* out) {
#if defined(FASTOPS_AVX2)
    store_low(out, _mm256_cvtps_ph(_mm256_loadu_ps(p), _MM_FROUND_TO_NEAREST_INT), 16);
#elif defined(FASTOPS_NEON)
    vst1_u16(out, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(p))));
#else
    for (int i = 0; i < FLOATS; ++i) {
        const auto bits = read_as<std::uint32_t>(p + i), size = bits & 0x7FFFFFFF;
        const float shifted = std::fabs(p[i]) + 0.5f;  // whose last place is a subnormal float16's
        const std::uint32_t normal = (size - (112u << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
        const std::uint32_t capped = normal < 0x7C00 ? normal : 0x7C00;
        const std::uint32_t finite = size < 113u << 23 ? read_as<std::uint32_t>(&shifted) : capped;
        out[i] = static_cast<u16>((size > 0x7F800000 ? 0x7E00 : finite) | (bits >> 16 & 0x8000));
    }
#endif
}

}  // namespace fastops::FASTOPS_TIER
