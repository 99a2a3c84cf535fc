// Eight bytes from each of many places, as two vectors of words. word_pairs.pxd documents the function.
#pragma once

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

#if defined(FASTOPS_SCALAR)
FASTOPS_INLINE void vload_word_pairs(const u8* p, const i32* at, i32* words) { std::memcpy(words, p + at[0], 8); }
#elif defined(FASTOPS_NEON)
FASTOPS_INLINE void vload_word_pairs(const u8* p, const i32* at, Vec<i32>* words) {
    const int32x4_t a = vreinterpretq_s32_u8(vcombine_u8(vld1_u8(p + at[0]), vld1_u8(p + at[1])));
    const int32x4_t b = vreinterpretq_s32_u8(vcombine_u8(vld1_u8(p + at[2]), vld1_u8(p + at[3])));
    words[0] = vuzp1q_s32(a, b);
    words[1] = vuzp2q_s32(a, b);
}
#else
FASTOPS_INLINE __m128 two_pairs(const u8* p, const i32* at) {
    return _mm_loadh_pi(_mm_castsi128_ps(load_low<8>(p + at[0])), reinterpret_cast<const __m64*>(p + at[1]));
}
#if !defined(FASTOPS_SSE2)
// The shuffles work within each 128 bits, so those take every other two places.
FASTOPS_INLINE __m256 four_pairs(const u8* p, const i32* at) {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(two_pairs(p, at)), two_pairs(p, at + 4), 1);
}
#endif
FASTOPS_INLINE void vload_word_pairs(const u8* p, const i32* at, Vec<i32>* words) {
#if defined(FASTOPS_AVX512)
    const auto eight_pairs = [p](const i32* from) {
        const __m512d low = _mm512_castpd256_pd512(_mm256_castps_pd(four_pairs(p, from)));
        return _mm512_castpd_ps(_mm512_insertf64x4(low, _mm256_castps_pd(four_pairs(p, from + 8)), 1));
    };
    const __m512 a = eight_pairs(at), b = eight_pairs(at + 2);
    words[0] = _mm512_castps_si512(_mm512_shuffle_ps(a, b, 0x88));
    words[1] = _mm512_castps_si512(_mm512_shuffle_ps(a, b, 0xDD));
#elif defined(FASTOPS_AVX2)
    const __m256 a = four_pairs(p, at), b = four_pairs(p, at + 2);
    words[0] = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88));
    words[1] = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xDD));
#else
    const __m128 a = two_pairs(p, at), b = two_pairs(p, at + 2);
    words[0] = _mm_castps_si128(_mm_shuffle_ps(a, b, 0x88));
    words[1] = _mm_castps_si128(_mm_shuffle_ps(a, b, 0xDD));
#endif
}
#endif

}  // namespace fastops::FASTOPS_TIER
