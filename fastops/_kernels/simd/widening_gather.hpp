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

template <class S> FASTOPS_INLINE void vgather_two(const S* p, std::ptrdiff_t step, const i32* at, Vec<double>* out) {
#if defined(FASTOPS_AVX2)
    if constexpr (std::is_floating_point_v<S>) {
        if (step == 1) {
            const auto pairs = [&](int low, int high) {
                if constexpr (same<S, double>)
                    return _mm256_set_m128d(_mm_loadu_pd(p + at[high]), _mm_loadu_pd(p + at[low]));
                else
                    return _mm256_cvtps_pd(
                        _mm_castsi128_ps(_mm_unpacklo_epi64(load_low<8>(p + at[low]), load_low<8>(p + at[high]))));
            };
            const __m256d even = pairs(0, 2), odd = pairs(1, 3);
            out[0] = _mm256_unpacklo_pd(even, odd);
            out[1] = _mm256_unpackhi_pd(even, odd);
            return;
        }
    }
#elif defined(FASTOPS_NEON)
    if (step == 1) {
        const Vec<double> first = vload_as(p + at[0], 0.0), second = vload_as(p + at[1], 0.0);
        out[0] = vzip1q_f64(first, second);
        out[1] = vzip2q_f64(first, second);
        return;
    }
#endif
    out[0] = vgather_as_double(p, at);
    out[1] = vgather_as_double(p + step, at);
}

}  // namespace fastops::FASTOPS_TIER
