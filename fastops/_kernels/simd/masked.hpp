// The load behind masked.pxd.
#pragma once

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

// As `vload_some`, but with AVX2 not through memory, where a vector must wait for its narrower pieces to be stored.
FASTOPS_INLINE Vec<float> vload_first(const float* p, std::ptrdiff_t n, Vec<float> rest) {
#if defined(FASTOPS_AVX2)
    const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(int(n)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return _mm256_blendv_ps(rest, _mm256_maskload_ps(p, mask), _mm256_castsi256_ps(mask));
#else
    return vload_some(p, n, rest);
#endif
}

}  // namespace fastops::FASTOPS_TIER
