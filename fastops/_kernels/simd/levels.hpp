// Arithmetic on quantized values. levels.pxd documents each function.
#pragma once

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

constexpr int TAP_CHANNELS = 16, TAP_VECTORS = TAP_CHANNELS / FLOATS;

FASTOPS_INLINE Vec<i32> vxor(Vec<i32> a, Vec<i32> b) { return a ^ b; }

FASTOPS_INLINE Vec<i32> vround_within(Vec<float> v, Vec<float> low, Vec<float> high) {
#if defined(FASTOPS_SCALAR)
    return vround(min_nan(v > low ? v : low, high));
#elif defined(FASTOPS_NEON)
    return vround(min_nan(Vec<float>(vmaxnmq_f32(v, low)), high));
#else  // MAXPS gives its second operand if either is a NaN
    return vround(min_nan(max_nan(low, v), high));
#endif
}

FASTOPS_INLINE Vec<i32> vround_below(Vec<float> v, Vec<float> low, Vec<float> high) {
#if defined(FASTOPS_SCALAR) || defined(FASTOPS_NEON)
    return vround_within(v, low, high);
#else  // CVTPS2DQ gives the least integer for a NaN, and for what it cannot hold
    return vround(min_nan(v, high));
#endif
}

FASTOPS_INLINE void add_two_taps(const u8* first, const u8* second, const std::int16_t* weights, Vec<i32>* sums) {
#if defined(FASTOPS_AVX512)
    const Vec<i32> pairs = widen(first, i32{}) | (widen(second, i32{}) << 16);
    sums[0] += Vec<i32>(_mm512_madd_epi16(pairs, vload(weights)));
#elif defined(FASTOPS_AVX2)
    // Both halves of a register get the same bytes, so that no shuffle need cross between them.
    const __m256i a = _mm256_broadcastsi128_si256(load_low<16>(first));
    const __m256i b = _mm256_broadcastsi128_si256(load_low<16>(second));
    const __m256i places = _mm256_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const __m256i spread = _mm256_or_si256(places, _mm256_set1_epi16(-256));  // a zero above each byte
    sums[0] += Vec<i32>(_mm256_madd_epi16(_mm256_shuffle_epi8(_mm256_unpacklo_epi8(a, b), spread), vload(weights)));
    sums[1] +=
        Vec<i32>(_mm256_madd_epi16(_mm256_shuffle_epi8(_mm256_unpackhi_epi8(a, b), spread), vload(weights + 16)));
#elif defined(FASTOPS_SSE2)
    for (int half = 0; half < 2; ++half) {
        const __m128i pairs = _mm_unpacklo_epi8(load_low<8>(first + 8 * half), load_low<8>(second + 8 * half));
        sums[2 * half] += Vec<i32>(_mm_madd_epi16(to_words(pairs), vload(weights + 16 * half)));
        sums[2 * half + 1] +=
            Vec<i32>(_mm_madd_epi16(_mm_unpackhi_epi8(pairs, _mm_setzero_si128()), vload(weights + 16 * half + 8)));
    }
#elif defined(FASTOPS_NEON)
    for (int half = 0; half < 2; ++half) {
        const int16x8x2_t w = vld2q_s16(weights + 16 * half);
        const int16x8_t a = vreinterpretq_s16_u16(vmovl_u8(vld1_u8(first + 8 * half)));
        const int16x8_t b = vreinterpretq_s16_u16(vmovl_u8(vld1_u8(second + 8 * half)));
        const int32x4_t low = vmlal_s16(sums[2 * half], vget_low_s16(a), vget_low_s16(w.val[0]));
        sums[2 * half] = vmlal_s16(low, vget_low_s16(b), vget_low_s16(w.val[1]));
        sums[2 * half + 1] = vmlal_high_s16(vmlal_high_s16(sums[2 * half + 1], a, w.val[0]), b, w.val[1]);
    }
#else
    for (int c = 0; c < TAP_CHANNELS; ++c) sums[c] += first[c] * weights[2 * c] + second[c] * weights[2 * c + 1];
#endif
}

}  // namespace fastops::FASTOPS_TIER
