// Counting, for ranks in large windows. tallies.pxd documents each function.
#pragma once

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

using u64 = std::uint64_t;
constexpr u64 EACH_BYTE = 0x0101010101010101;

FASTOPS_INLINE u64 ones_per_byte(u64 bits) {
    bits -= bits >> 1 & 0x55 * EACH_BYTE;
    bits = (bits & 0x33 * EACH_BYTE) + (bits >> 2 & 0x33 * EACH_BYTE);
    return (bits + (bits >> 4)) & 0x0F * EACH_BYTE;
}

FASTOPS_INLINE int count_ones(u64 bits) {
#if defined(FASTOPS_AVX2) || defined(FASTOPS_AVX512)
    return int(_mm_popcnt_u64(bits));
#else
    return int(ones_per_byte(bits) * EACH_BYTE >> 56);
#endif
}

// How many of eight counts, each below 128, are at most n.
FASTOPS_INLINE int bytes_up_to(u64 counts, u64 n) {
    return int((((n * EACH_BYTE | 0x80 * EACH_BYTE) - counts) >> 7 & EACH_BYTE) * EACH_BYTE >> 56);
}

FASTOPS_INLINE int nth_one(u64 bits, int n) {
#ifdef FASTOPS_AVX512  // PDEP takes hundreds of cycles on some CPUs of the AVX2 tier
    return int(_tzcnt_u64(_pdep_u64(u64{1} << n, bits)));
#else
    const u64 totals = ones_per_byte(bits) * EACH_BYTE;
    const int skipped = 8 * bytes_up_to(totals, n);
    const u64 apart = (bits >> skipped & 0xFF) * EACH_BYTE & 0x8040201008040201;  // bit i in byte i
    const u64 ones = (apart + 0x7F * EACH_BYTE) >> 7 & EACH_BYTE;
    return skipped + bytes_up_to(ones * EACH_BYTE, n - (totals << 8 >> skipped & 0xFF));
#endif
}

#if defined(FASTOPS_AVX512)
FASTOPS_INLINE u64 pack_flags(const u8* p) { return _mm512_movepi8_mask(vload(p)); }
#elif defined(FASTOPS_AVX2)
FASTOPS_INLINE u64 pack_flags(const u8* p) {
    return unsigned(_mm256_movemask_epi8(vload(p))) | u64(_mm256_movemask_epi8(vload(p + 32))) << 32;
}
#elif defined(FASTOPS_SSE2)
FASTOPS_INLINE u64 pack_flags(const u8* p) {
    u64 bits = 0;
    for (int i = 0; i < 64; i += 16) bits |= u64(_mm_movemask_epi8(vload(p + i))) << i;
    return bits;
}
#elif defined(FASTOPS_NEON)
FASTOPS_INLINE u64 pack_flags(const u8* p) {
    const uint8x16_t places = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    const auto part = [&](int i) { return vandq_u8(vld1q_u8(p + i), places); };
    const uint8x16_t pairs = vpaddq_u8(vpaddq_u8(part(0), part(16)), vpaddq_u8(part(32), part(48)));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(pairs, pairs)), 0);
}
#else
FASTOPS_INLINE u64 pack_flags(const u8* p) {
    u64 bits = 0;
    for (int i = 0; i < 64; i += 8) {
        u64 eight = 0;
        for (int j = 0; j < 8; ++j) eight |= u64{p[i + j]} << 8 * j;
        bits |= (eight & 0x8040201008040201) * EACH_BYTE >> 56 << i;
    }
    return bits;
}
#endif

#if defined(FASTOPS_AVX2) || defined(FASTOPS_AVX512)

struct Bins {
    __m256i counts;
};
FASTOPS_INLINE Bins load_bins(const u16* p) { return {_mm256_loadu_si256(reinterpret_cast<const __m256i*>(p))}; }
FASTOPS_INLINE void store_bins(u16* p, Bins a) { _mm256_storeu_si256(reinterpret_cast<__m256i*>(p), a.counts); }
FASTOPS_INLINE Bins operator+(Bins a, Bins b) { return {_mm256_add_epi16(a.counts, b.counts)}; }
FASTOPS_INLINE Bins operator-(Bins a, Bins b) { return {_mm256_sub_epi16(a.counts, b.counts)}; }
FASTOPS_INLINE int bins_up_to(Bins a, int n) {
    const __m256i capped = _mm256_min_epu16(a.counts, _mm256_set1_epi16(short(n)));
    return count_ones(unsigned(_mm256_movemask_epi8(_mm256_cmpeq_epi16(capped, a.counts)))) >> 1;
}

#else

constexpr int BIN_VECTORS = 16 / lanes(u16{});
struct Bins {
    Vec<u16> counts[BIN_VECTORS];
};
FASTOPS_INLINE Bins load_bins(const u16* p) {
    Bins a;
    for (int i = 0; i < BIN_VECTORS; ++i) a.counts[i] = vload(p + i * lanes(u16{}));
    return a;
}
FASTOPS_INLINE void store_bins(u16* p, const Bins& a) {
    for (int i = 0; i < BIN_VECTORS; ++i) vstore(p + i * lanes(u16{}), a.counts[i]);
}
FASTOPS_INLINE Bins operator+(Bins a, const Bins& b) {
    for (int i = 0; i < BIN_VECTORS; ++i) a.counts[i] += b.counts[i];
    return a;
}
FASTOPS_INLINE Bins operator-(Bins a, const Bins& b) {
    for (int i = 0; i < BIN_VECTORS; ++i) a.counts[i] -= b.counts[i];
    return a;
}
FASTOPS_INLINE int bins_up_to(const Bins& a, int n) {
#if defined(FASTOPS_SSE2)
    const auto within = [&](int i) {
        return _mm_cmpeq_epi16(_mm_subs_epu16(a.counts[i], _mm_set1_epi16(short(n))), _mm_setzero_si128());
    };
    const __m128i ones = _mm_sub_epi16(_mm_sub_epi16(_mm_setzero_si128(), within(0)), within(1));
    return _mm_cvtsi128_si32(_mm_sad_epu8(_mm_packus_epi16(ones, _mm_setzero_si128()), _mm_setzero_si128()));
#elif defined(FASTOPS_NEON)
    const uint16x8_t limit = vdupq_n_u16(u16(n));
    return u16(-vaddvq_u16(vaddq_u16(vcleq_u16(a.counts[0], limit), vcleq_u16(a.counts[1], limit))));
#else
    int count = 0;
    for (int i = 0; i < 16; ++i) count += a.counts[i] <= n;
    return count;
#endif
}

#endif

}  // namespace fastops::FASTOPS_TIER
