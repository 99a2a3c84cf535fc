// Vectors of float32 whose lanes come from places that are known only at run time.
#pragma once

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

FASTOPS_INLINE Vec<float> vgather(const float* p, const i32* at) {
#if defined(FASTOPS_AVX512)
    return _mm512_setr_ps(p[at[0]], p[at[1]], p[at[2]], p[at[3]], p[at[4]], p[at[5]], p[at[6]], p[at[7]],
                          p[at[8]], p[at[9]], p[at[10]], p[at[11]], p[at[12]], p[at[13]], p[at[14]], p[at[15]]);
#elif defined(FASTOPS_AVX2)
    return _mm256_setr_ps(p[at[0]], p[at[1]], p[at[2]], p[at[3]], p[at[4]], p[at[5]], p[at[6]], p[at[7]]);
#elif defined(FASTOPS_SCALAR)
    return p[at[0]];
#else
    return {p[at[0]], p[at[1]], p[at[2]], p[at[3]]};
#endif
}

FASTOPS_INLINE Vec<float> vshuffle(const float* p, const i32* at, [[maybe_unused]] std::ptrdiff_t readable) {
#if defined(FASTOPS_AVX512)
    return _mm512_permutexvar_ps(vload(at), readable == FLOATS ? vload(p) : vload_some(p, readable, splat(0.0f)));
#elif defined(FASTOPS_AVX2)
    return readable == FLOATS ? Vec<float>(_mm256_permutevar8x32_ps(vload(p), vload(at))) : vgather(p, at);
#else
    return vgather(p, at);
#endif
}

}  // namespace fastops::FASTOPS_TIER
