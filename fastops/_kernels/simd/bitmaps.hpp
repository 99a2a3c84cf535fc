// Booleans as bits, 64 to a word, with the first in the lowest bit. bitmaps.pxd documents each function.
#pragma once

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

using Word = std::uint64_t;

FASTOPS_INLINE Vec<Word> veither(Vec<Word> a, Vec<Word> b) { return a | b; }
FASTOPS_INLINE Vec<Word> vdiffer(Vec<Word> a, Vec<Word> b) { return a ^ b; }
FASTOPS_INLINE Vec<Word> vload_bits(const Word* p, int first) {
#if defined(FASTOPS_AVX512)
    return _mm512_or_si512(_mm512_srlv_epi64(vload(p), _mm512_set1_epi64(first)),
                           _mm512_sllv_epi64(vload(p + 1), _mm512_set1_epi64(64 - first)));
#elif defined(FASTOPS_AVX2)
    return _mm256_or_si256(_mm256_srlv_epi64(vload(p), _mm256_set1_epi64x(first)),
                           _mm256_sllv_epi64(vload(p + 1), _mm256_set1_epi64x(64 - first)));
#elif defined(FASTOPS_SSE2)
    return _mm_or_si128(_mm_srl_epi64(vload(p), _mm_cvtsi32_si128(first)),
                        _mm_sll_epi64(vload(p + 1), _mm_cvtsi32_si128(64 - first)));
#elif defined(FASTOPS_NEON)
    return vorrq_u64(vshlq_u64(vld1q_u64(p), vdupq_n_s64(-first)),
                     vshlq_u64(vld1q_u64(p + 1), vdupq_n_s64(64 - first)));
#else
    return p[0] >> first | p[1] << (64 - first);
#endif
}

#if defined(FASTOPS_AVX512)

FASTOPS_INLINE Word pack_word(const u8* p) { return _mm512_test_epi8_mask(vload(p), vload(p)); }
FASTOPS_INLINE void unpack_word(u8* p, Word bits) {
    _mm512_storeu_si512(p, _mm512_maskz_mov_epi8(bits, _mm512_set1_epi8(1)));
}

#elif defined(FASTOPS_AVX2)

FASTOPS_INLINE Word pack_word(const u8* p) {
    Word zeros = 0;
    for (int i = 0; i < 64; i += 32)
        zeros |= Word{std::uint32_t(_mm256_movemask_epi8(_mm256_cmpeq_epi8(vload(p + i), splat(u8{0}))))} << i;
    return ~zeros;
}
FASTOPS_INLINE void unpack_word(u8* p, Word bits) {
    constexpr long long EACH = 0x0101010101010101;
    const __m256i all = _mm256_set1_epi64x(bits), own = _mm256_set1_epi64x(0x8040201008040201);
    for (int i = 0; i < 8; i += 4) {
        const __m256i order = _mm256_setr_epi64x(i * EACH, (i + 1) * EACH, (i + 2) * EACH, (i + 3) * EACH);
        vstore(p + 8 * i, vmin(Vec<u8>(_mm256_and_si256(_mm256_shuffle_epi8(all, order), own)), splat(u8{1})));
    }
}

#elif defined(FASTOPS_SSE2)

FASTOPS_INLINE Word pack_word(const u8* p) {
    Word zeros = 0;
    for (int i = 0; i < 64; i += 16)
        zeros |= Word(_mm_movemask_epi8(_mm_cmpeq_epi8(vload(p + i), _mm_setzero_si128()))) << i;
    return ~zeros;
}
FASTOPS_INLINE void unpack_word(u8* p, Word bits) {
    const __m128i once = _mm_cvtsi64_si128(bits), twice = _mm_unpacklo_epi8(once, once);
    const __m128i own = _mm_set1_epi64x(0x8040201008040201);
    for (int i = 0; i < 64; i += 32) {
        const __m128i four = i ? _mm_unpackhi_epi16(twice, twice) : _mm_unpacklo_epi16(twice, twice);
        vstore(p + i, vmin(Vec<u8>(_mm_and_si128(_mm_unpacklo_epi32(four, four), own)), splat(u8{1})));
        vstore(p + i + 16, vmin(Vec<u8>(_mm_and_si128(_mm_unpackhi_epi32(four, four), own)), splat(u8{1})));
    }
}

#elif defined(FASTOPS_NEON)

FASTOPS_INLINE uint8x16_t own_bits() { return vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201)); }
FASTOPS_INLINE Word pack_word(const u8* p) {
    uint8x16_t bits[4];
    for (int i = 0; i < 4; ++i) {
        const uint8x16_t bytes = vld1q_u8(p + 16 * i);
        bits[i] = vandq_u8(vtstq_u8(bytes, bytes), own_bits());
    }
    const uint8x16_t fours = vpaddq_u8(vpaddq_u8(bits[0], bits[1]), vpaddq_u8(bits[2], bits[3]));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)), 0);
}
FASTOPS_INLINE void unpack_word(u8* p, Word bits) {
    const uint8x16_t all = vreinterpretq_u8_u64(vdupq_n_u64(bits));
    for (int i = 0; i < 8; i += 2) {
        const uint8x16_t bytes = vqtbl1q_u8(all, vcombine_u8(vdup_n_u8(i), vdup_n_u8(i + 1)));
        vst1q_u8(p + 8 * i, vminq_u8(vandq_u8(bytes, own_bits()), vdupq_n_u8(1)));
    }
}

#else  // eight bytes at a time, in either byte order

constexpr Word LOW_SEVEN = 0x7F7F7F7F7F7F7F7F, LOWEST = 0x0101010101010101;
FASTOPS_INLINE Word load_eight(const u8* p) {
    Word bytes;
    std::memcpy(&bytes, p, 8);
    return bytes;
}
FASTOPS_INLINE Word own_bits() {
    const u8 bits[8] = {1, 2, 4, 8, 16, 32, 64, 128};
    return load_eight(bits);
}
FASTOPS_INLINE Word ones_where_set(Word bytes) { return (((bytes & LOW_SEVEN) + LOW_SEVEN) | bytes) >> 7 & LOWEST; }
FASTOPS_INLINE Word pack_word(const u8* p) {
    Word bits = 0;  // a product with LOWEST has the sum of the bytes in its highest
    for (int i = 0; i < 64; i += 8) bits |= (ones_where_set(load_eight(p + i)) * 255 & own_bits()) * LOWEST >> 56 << i;
    return bits;
}
FASTOPS_INLINE void unpack_word(u8* p, Word bits) {
    for (int i = 0; i < 64; i += 8) {
        const Word bytes = (((bits >> i & 255) * LOWEST & own_bits()) + LOW_SEVEN) >> 7 & LOWEST;
        std::memcpy(p + i, &bytes, 8);
    }
}

#endif

}  // namespace fastops::FASTOPS_TIER
