// A shuffle of two neighbouring vectors.
#pragma once

#include "gather.hpp"

namespace fastops::FASTOPS_TIER {

FASTOPS_INLINE Vec<float> vshuffle_two(const float* p, const i32* at) {
#if defined(FASTOPS_AVX512)
    return _mm512_permutex2var_ps(_mm512_loadu_ps(p), _mm512_loadu_si512(at), _mm512_loadu_ps(p + FLOATS));
#elif defined(FASTOPS_AVX2)
    const __m256i places = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(_mm256_loadu_ps(p), places),
                            _mm256_permutevar8x32_ps(_mm256_loadu_ps(p + FLOATS), places),
                            _mm256_castsi256_ps(_mm256_slli_epi32(places, 28)));  // bit 3 names the vector
#elif defined(FASTOPS_NEON)
    const uint8x16x2_t both = {{vreinterpretq_u8_f32(vld1q_f32(p)), vreinterpretq_u8_f32(vld1q_f32(p + FLOATS))}};
    return vreinterpretq_f32_u8(vqtbl2q_u8(both, bytes_of_lanes(at)));
#else
    return vgather(p, at);
#endif
}

}  // namespace fastops::FASTOPS_TIER
