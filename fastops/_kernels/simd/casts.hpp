// Floats to integers and to narrower floats. C++ leaves a value out of range undefined; these give what the
// CPU's own instruction does, and so what SciPy's compiled casts do. casts.pxd documents each function.
#pragma once

#include <limits>

#include "simd.hpp"

namespace fastops::FASTOPS_TIER {

template <class I> FASTOPS_INLINE I whole(double value) {
    using Limits = std::numeric_limits<I>;
    if (std::fabs(value) < -static_cast<double>(Limits::min())) return static_cast<I>(value);
#if defined(__aarch64__) || defined(_M_ARM64)
    if (!(value < 0)) return value > 0 ? Limits::max() : 0;
#endif
    return Limits::min();
}
FASTOPS_INLINE i32 to_int32(double value) { return whole<i32>(value); }
FASTOPS_INLINE std::int64_t to_int64(double value) { return whole<std::int64_t>(value); }

#if defined(FASTOPS_AVX512)
FASTOPS_INLINE Vec<i32> vload_whole(const float* p) { return _mm512_cvttps_epi32(vload(p)); }
FASTOPS_INLINE Vec<i32> vload_whole(const double* p) {
    const __m512i low = _mm512_castsi256_si512(_mm512_cvttpd_epi32(vload(p)));
    return _mm512_inserti64x4(low, _mm512_cvttpd_epi32(vload(p + 8)), 1);
}
#elif defined(FASTOPS_AVX2)
FASTOPS_INLINE Vec<i32> vload_whole(const float* p) { return _mm256_cvttps_epi32(vload(p)); }
FASTOPS_INLINE Vec<i32> vload_whole(const double* p) {
    return _mm256_set_m128i(_mm256_cvttpd_epi32(vload(p + 4)), _mm256_cvttpd_epi32(vload(p)));
}
#elif defined(FASTOPS_SSE2)
FASTOPS_INLINE Vec<i32> vload_whole(const float* p) { return _mm_cvttps_epi32(vload(p)); }
FASTOPS_INLINE Vec<i32> vload_whole(const double* p) {
    return _mm_unpacklo_epi64(_mm_cvttpd_epi32(vload(p)), _mm_cvttpd_epi32(vload(p + 2)));
}
#elif defined(FASTOPS_NEON)
FASTOPS_INLINE Vec<i32> vload_whole(const float* p) { return vcvtq_s32_f32(vload(p)); }
FASTOPS_INLINE Vec<i32> vload_whole(const double* p) {
    return vqmovn_high_s64(vqmovn_s64(vcvtq_s64_f64(vload(p))), vcvtq_s64_f64(vload(p + 2)));
}
#else
template <class T> FASTOPS_INLINE i32 vload_whole(const T* p) { return to_int32(*p); }
#endif

#if defined(FASTOPS_AVX512)
FASTOPS_INLINE Vec<double> vround_to_float(Vec<double> v) { return _mm512_cvtps_pd(_mm512_cvtpd_ps(v)); }
FASTOPS_INLINE void vstore_floats(float* p, Vec<double> v) { _mm256_storeu_ps(p, _mm512_cvtpd_ps(v)); }
#elif defined(FASTOPS_AVX2)
FASTOPS_INLINE Vec<double> vround_to_float(Vec<double> v) { return _mm256_cvtps_pd(_mm256_cvtpd_ps(v)); }
FASTOPS_INLINE void vstore_floats(float* p, Vec<double> v) { _mm_storeu_ps(p, _mm256_cvtpd_ps(v)); }
#elif defined(FASTOPS_SSE2)
FASTOPS_INLINE Vec<double> vround_to_float(Vec<double> v) { return _mm_cvtps_pd(_mm_cvtpd_ps(v)); }
FASTOPS_INLINE void vstore_floats(float* p, Vec<double> v) { store_low(p, _mm_cvtpd_ps(v), 8); }
#elif defined(FASTOPS_NEON)
FASTOPS_INLINE Vec<double> vround_to_float(Vec<double> v) { return vcvt_f64_f32(vcvt_f32_f64(v)); }
FASTOPS_INLINE void vstore_floats(float* p, Vec<double> v) { vst1_f32(p, vcvt_f32_f64(v)); }
#else
FASTOPS_INLINE double vround_to_float(double v) { return static_cast<float>(v); }
FASTOPS_INLINE void vstore_floats(float* p, double v) { *p = static_cast<float>(v); }
#endif

}  // namespace fastops::FASTOPS_TIER
