// Values of any type from scattered places, as float64. widening_gather.pxd documents it.
#pragma once

#include "gather.hpp"

namespace fastops::FASTOPS_TIER {

template <class S> FASTOPS_INLINE Vec<double> vgather_as_double(const S* p, const i32* at) {
    if constexpr (same<S, double>) return vload_each(p, at);
#if defined(FASTOPS_AVX512)
    else if constexpr (same<S, float>)
        return _mm512_cvtps_pd(
            _mm256_setr_ps(p[at[0]], p[at[1]], p[at[2]], p[at[3]], p[at[4]], p[at[5]], p[at[6]], p[at[7]]));
    else
        return _mm512_cvtepi32_pd(
            _mm256_setr_epi32(p[at[0]], p[at[1]], p[at[2]], p[at[3]], p[at[4]], p[at[5]], p[at[6]], p[at[7]]));
#elif defined(FASTOPS_AVX2)
    else if constexpr (same<S, float>) return _mm256_cvtps_pd(_mm_setr_ps(p[at[0]], p[at[1]], p[at[2]], p[at[3]]));
    else {  // one move from an integer register, where an insertion for each lane would take twice as long
        const auto word = [&](int lane) { return std::uint64_t{p[at[lane]]} << 16 * lane; };
        const std::uint64_t words = word(0) | word(1) | word(2) | word(3);
        return _mm256_cvtepi32_pd(_mm_cvtepu16_epi32(_mm_cvtsi64_si128(static_cast<long long>(words))));
    }
#elif defined(FASTOPS_SCALAR)
    else return p[at[0]];
#else
    else return {double(p[at[0]]), double(p[at[1]])};
#endif
}

}  // namespace fastops::FASTOPS_TIER
