// Comparisons of float64 vectors, and labels spread over their runs. regions.pxd documents each function.
#pragma once

#include "simd.hpp"
#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace fastops::FASTOPS_TIER {

#ifdef FASTOPS_SCALAR
FASTOPS_INLINE std::uint64_t which_less(double a, double b) { return a < b; }
#else
FASTOPS_INLINE std::uint64_t which_less(Vec<double> a, Vec<double> b) {
#ifdef FASTOPS_NEON
    const uint64x2_t less = vcltq_f64(a, b);
    return (vgetq_lane_u64(less, 0) & 1) | (vgetq_lane_u64(less, 1) & 2);
#else
    return (a < b).mask();
#endif
}
#endif

FASTOPS_INLINE int lowest_one(std::uint64_t bits) {
#ifdef _MSC_VER
    unsigned long place;
    _BitScanForward64(&place, bits);
    return int(place);
#else
    return __builtin_ctzll(bits);
#endif
}

template <class T> FASTOPS_INLINE void spread_runs(T* to, const T* run, std::uint64_t bits, std::uint64_t starts) {
#if defined(FASTOPS_AVX2) || defined(FASTOPS_AVX512)
    if constexpr (sizeof(T) == 4) {
        constexpr std::uint64_t EACH = 0x0101010101010101;
        const __m256i own = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
        for (int i = 0; i < 64; i += 8, bits >>= 8, starts >>= 8) {
            // Byte j counts the starts from bit 1 to bit j.
            const std::uint64_t apart = (starts & 0xFE) * EACH & 0x8040201008040201;
            const std::uint64_t counts = ((apart + 0x7F * EACH) >> 7 & EACH) * EACH;
            run += starts & 1;
            const __m256i labels = _mm256_permutevar8x32_epi32(
                _mm256_loadu_si256(reinterpret_cast<const __m256i*>(run)),
                _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(counts)));
            const __m256i set = _mm256_cmpeq_epi32(_mm256_and_si256(_mm256_set1_epi32(int(bits)), own), own);
            _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i), _mm256_and_si256(labels, set));
            run += counts >> 56;
        }
        return;
    }
#endif
#pragma GCC unroll 8
    for (int i = 0; i < 64; ++i, bits >>= 1, starts >>= 1) {
        run += starts & 1;
        to[i] = *run & -T(bits & 1);
    }
}

}  // namespace fastops::FASTOPS_TIER
